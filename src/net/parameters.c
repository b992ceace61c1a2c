/* Declares a layer's tensors, and reads the options on how they start. */
#include "net/layer.h"

/* GPT-2's, and near Keras's for an embedding. PyTorch's 1 would take Adam long to outgrow, and
 * would give a tied output huge logits. */
static const float usual_deviation = 0.02f;

xarxa_status layer_add_parameter(layer *self, parameter added)
{
    const size_t stride = parameter_stride(added.columns);
    const size_t rows = size_multiply((size_t)added.taps, (size_t)added.channels);
    if (size_multiply(size_add(rows, 1), stride) > INT32_MAX && added.rank > 1)
        return FAIL(XARXA_ERROR_INPUT, "%zu x %d weights are more than the limit of 2^31 a layer",
                    rows, added.columns);
    size_t *size = added.is_statistic ? &self->statistics_size : &self->weights_size;
    added.offset = *size;
    *size += rows * stride;
    self->parameters[self->parameter_count++] = added;
    return XARXA_OK;
}

void layer_add_vector(layer *self, const char *suffix, parameter_init init, bool is_statistic)
{
    const int columns = self->output.channels;
    (void)layer_add_parameter(
        self, (parameter){suffix, columns, 1, 1, 1, {columns}, init, .is_statistic = is_statistic});
}

static xarxa_status read_deviation(parameter *self, layer_options *options)
{
    self->init = INIT_NORMAL;
    self->spread = usual_deviation;
    return options_real(options, "std", 0, 1e6, &self->spread);
}

static xarxa_status read_init(parameter *self, layer_options *options)
{
    static const parameter_init inits[] = {INIT_KAIMING, INIT_XAVIER, INIT_NORMAL, INIT_IDENTITY,
                                           INIT_WHITEN};
    static const char *const names[] = {"kaiming", "xavier", "normal", "identity", "whiten", NULL};
    int chosen = -1;
    TRY(options_choice(options, "init", names, &chosen));
    self->init = chosen < 0 ? INIT_AUTOMATIC : inits[chosen];
    if (self->init == INIT_NORMAL)
        return read_deviation(self, options);
    return options_text(options, "std") ? FAIL(XARXA_ERROR_INPUT, "std goes with init=normal")
                                        : XARXA_OK;
}

static xarxa_status check_init(const layer *self, const parameter *weight)
{
    const bool is_whole_conv = weight->rank == 4 && weight->channels == self->input.channels;
    if (self->kind->is_transposed && (weight->init == INIT_IDENTITY || weight->init == INIT_WHITEN))
        return FAIL(XARXA_ERROR_INPUT, "the init of a %s is kaiming, xavier or normal",
                    self->kind->name);
    if (weight->init == INIT_IDENTITY && weight->rank > 2 &&
        weight->channels != self->input.channels)
        return FAIL(XARXA_ERROR_INPUT, "init=identity is not for groups; leave one of them out");
    if (weight->init != INIT_WHITEN)
        return XARXA_OK;
    const size_t patch = size_multiply((size_t)weight->taps, (size_t)weight->channels);
    if (!is_whole_conv || self->sources[0] != NETWORK_INPUT || self->input.kind != SHAPE_IMAGE)
        return FAIL(XARXA_ERROR_INPUT,
                    "init=whiten is for a conv that reads the input's pictures, without groups");
    if (patch > MAX_WHITENED_PATCH)
        return FAIL(XARXA_ERROR_INPUT,
                    "init=whiten takes patches of up to %d values, and these have %zu; use a "
                    "smaller kernel",
                    MAX_WHITENED_PATCH, patch);
    if (weight->columns % 2 != 0 || (size_t)weight->columns > 2 * patch)
        return FAIL(XARXA_ERROR_INPUT,
                    "init=whiten gives up to %zu filters, each beside its negative; ask for an "
                    "even number of channels, up to %zu",
                    patch, 2 * patch);
    return XARXA_OK;
}

xarxa_status layer_add_matrix(layer *self, layer_options *options, parameter weight)
{
    self->has_bias = true;
    TRY(options_flag(options, "bias", &self->has_bias));
    weight.suffix = "weight";
    if (!self->is_tied) {
        TRY(read_init(&weight, options));
        TRY(check_init(self, &weight));
        TRY(layer_add_parameter(self, weight));
    }
    if (self->has_bias)
        layer_add_vector(self, "bias", INIT_ZERO, false);
    else if (!self->is_tied)
        self->weights_size += parameter_stride(self->output.channels);
    return XARXA_OK;
}

xarxa_status layer_add_table(layer *self, layer_options *options, int rows, int rank)
{
    const int columns = self->output.channels;
    parameter table = {
        "weight", columns, rows, 1, rank, {rank == 1 ? columns : rows, columns}, .is_table = true};
    TRY(read_deviation(&table, options));
    return layer_add_parameter(self, table);
}

/* A table then lies as the matrix does. Looking up its columns costs little beside the product. */
static xarxa_status transpose_table(layer *owner)
{
    parameter transposed = owner->parameters[0];
    transposed.columns = transposed.channels;
    transposed.channels = owner->output.channels;
    transposed.is_table = false;
    const size_t size =
        size_multiply((size_t)transposed.channels, parameter_stride(transposed.columns));
    if (size > INT32_MAX)
        return FAIL(XARXA_ERROR_INPUT, "the tied weights are more than the limit of 2^31 a layer");
    owner->parameters[0] = transposed;
    owner->weights_size = size;
    return XARXA_OK;
}

xarxa_status layer_tie(const layer *self, layer *owner)
{
    if (!owner->kind->can_be_shared)
        return FAIL(XARXA_ERROR_INPUT, "tie should name an embedding or a linear, and %s is a %s",
                    owner->name, owner->kind->name);
    if (owner->reuses || owner->is_reused)
        return FAIL(XARXA_ERROR_INPUT, "%s is reused, and so cannot be tied to as well",
                    owner->name);
    if (self->input.kind == SHAPE_IMAGE || owner->input.kind == SHAPE_IMAGE)
        return FAIL(XARXA_ERROR_INPUT, "tied layers cannot read images; put 'flatten' before each");
    const int64_t *sizes = owner->parameters[0].dimensions;
    if (sizes[0] != self->output.channels || sizes[1] != self->input.channels)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s.weight is %s, but this layer's would be %dx%d; give it %lld outputs and "
                    "%lld inputs",
                    owner->name, text_sizes(2, sizes).text, self->output.channels,
                    self->input.channels, (long long)sizes[0], (long long)sizes[1]);
    owner->is_shared = true;
    return owner->parameters[0].is_table ? transpose_table(owner) : XARXA_OK;
}
