/* Drafts layers, and finds a place in them for arithmetic with constants. */
#include "base/system.h"
#include "onnx/importer.h"

#include <float.h>
#include <math.h>

xarxa_status sample_shape(shape *result, const integer_list *sizes)
{
    const int rank = sizes->count;
    if (rank < 2 || rank > 4)
        return REFUSE("the samples have %d ax%ss with the batch's, and xarxa has 2 (features), 3 "
                      "(rows) or 4 (images)",
                      rank, rank == 1 ? "i" : "e");
    const size_t size = list_product(sizes, 1, rank);
    if (size == 0 || size > SHAPE_MAX_SIZE)
        return REFUSE("a sample should have from 1 to 2^30 values");
    *result = (shape){(int)sizes->at[1], rank == 4 ? (int)sizes->at[2] : 1,
                      rank > 2 ? (int)sizes->at[rank - 1] : 1, rank == 2};
    return XARXA_OK;
}

const draft *draft_at(const importer *self, int index)
{
    static const layer_kind input_kind = {.name = "input"};
    static const draft input = {.kind = &input_kind, .position = NETWORK_INPUT};
    return index == NETWORK_INPUT ? &input : &self->drafts[index];
}

static shape shape_of_source(const importer *self, int source)
{
    return source == NETWORK_INPUT ? self->input : self->drafts[source].output;
}

/* The layer itself checks the words, and works out the shape. */
static xarxa_status configure(const importer *self, draft *added)
{
    layer trial = {.sources = {added->sources[0], added->sources[1]}};
    layer_options options = {0};
    TRY(options_add_all(&options, added->words, added->word_count));
    TRY(layer_configure(&trial, added->kind, &options, shape_of_source(self, added->sources[0]),
                        shape_of_source(self, added->sources[1])));
    added->output = trial.output;
    added->activation = trial.activation;
    return XARXA_OK;
}

static xarxa_status add(importer *self, const layer_kind *kind, const value *input, int other,
                        const layer_word *words, size_t count)
{
    if (self->draft_count == MAX_LAYERS)
        return REFUSE("there are more layers than the limit of 4,096");
    draft *added = &self->drafts[self->draft_count];
    *added = (draft){.kind = kind,
                     .sources = {input->source, other},
                     .word_count = count,
                     .sole_reader = input->exclusive && input->readers == 1};
    TRY(SCRATCH(&self->memory, added->words, count));
    for (size_t i = 0; i < count; i++)
        added->words[i] = words[i];
    TRY(scope_of_node(self, &added->scope));
    TRY(configure(self, added));

    const int rank = kind->flattens || kind->is_dense ? 2 : input->sizes.count;
    integer_list sizes = {rank, {self->batch, added->output.channels, added->output.height}};
    if (rank > 2)
        sizes.at[rank - 1] = added->output.width;
    *self->result = (value){.kind = VALUE_SAMPLES,
                            .readers = 1, /* until the node is done: its own next layer */
                            .sizes = sizes,
                            .source = self->draft_count++,
                            .exclusive = true};
    return XARXA_OK;
}

xarxa_status draft_add(importer *self, const layer_kind *kind, const value *input,
                       const layer_word *words, size_t count)
{
    return add(self, kind, input, NETWORK_INPUT, words, count);
}

xarxa_status draft_join(importer *self, const layer_kind *kind, const value *input,
                        const value *other)
{
    return add(self, kind, input, other->source, NULL, 0);
}

xarxa_status draft_parameter(importer *self, int which, const float *values, size_t count)
{
    draft *latest = draft_latest(self);
    TRY(SCRATCH(&self->memory, latest->parameters[which], count));
    if (values)
        memcpy(latest->parameters[which], values, count * sizeof(float));
    if (which == 0)
        latest->weights_per_channel = count / (size_t)latest->output.channels;
    latest->has_bias |= which == 1 && values;
    return XARXA_OK;
}

void draft_view(importer *self, const value *input)
{
    *self->result = *input;
    self->result->exclusive = input->exclusive && input->readers == 1;
}

static void fold_into_layer(draft *target, const affine *pending)
{
    float *weights = target->parameters[0], *bias = target->parameters[1];
    for (size_t channel = 0; channel < (size_t)target->output.channels; channel++) {
        const double scale = pending->scale[channel % pending->count];
        const double shift = pending->shift[channel % pending->count];
        for (size_t i = 0; i < target->weights_per_channel; i++, weights++)
            *weights = (float)(*weights * scale);
        bias[channel] = (float)(bias[channel] * scale + shift);
    }
    target->has_bias |= pending->count > 1 || pending->scale[0] == 1 || pending->shift[0] != 0;
}

static xarxa_status fold_into_input(importer *self, const affine *pending)
{
    scaling *inputs = &self->content->inputs;
    if (inputs->count == 0) {
        /* One number in the file may scale any number of channels. */
        const size_t bytes = size_multiply((size_t)self->input.channels, 2 * sizeof(double));
        if (system_lacks_memory(bytes))
            return FAIL(XARXA_ERROR_MEMORY,
                        "the scaling of %d channels takes %s, but this machine has %s",
                        self->input.channels, text_bytes(bytes).text,
                        text_bytes(system_memory_bytes()).text);
        TRY(ALLOCATE(inputs->mean, (size_t)self->input.channels));
        TRY(ALLOCATE(inputs->deviation, (size_t)self->input.channels));
        while (inputs->count < self->input.channels)
            inputs->deviation[inputs->count++] = 1;
    }
    for (size_t channel = 0; channel < (size_t)inputs->count; channel++) {
        const double scale = pending->scale[channel % pending->count];
        const bool is_ignored = scale == 0 || scaling_ignores(inputs, channel);
        /* An ignored channel is a constant: the shift, and whatever it was before, scaled. */
        if (is_ignored)
            inputs->mean[channel] *= scale;
        inputs->deviation[channel] =
            is_ignored ? SCALING_IGNORES : inputs->deviation[channel] / scale;
        inputs->mean[channel] -=
            pending->shift[channel % pending->count] * inputs->deviation[channel];
        const double deviation = fabs(inputs->deviation[channel]);
        if (!((is_ignored || deviation <= FLT_MAX) && 1 / deviation <= FLT_MAX &&
              fabs(inputs->mean[channel]) / deviation <= FLT_MAX))
            return REFUSE("the input's scaling is beyond the range of a float");
    }
    return XARXA_OK;
}

static xarxa_status fold_pending(importer *self, const value *samples)
{
    int source = samples->source;
    while (samples->pending.count == 1 && draft_at(self, source)->kind->flattens &&
           self->drafts[source].sole_reader)
        source = self->drafts[source].sources[0];
    if (!samples->exclusive || (source != NETWORK_INPUT && !self->drafts[source].parameters[0]))
        return REFUSE("'%s' comes from %s with a constant, which xarxa has only as the one reader "
                      "of the input, a Gemm, a MatMul, a Conv or a BatchNormalization",
                      samples->name, samples->made_by);
    if (source == NETWORK_INPUT)
        return fold_into_input(self, &samples->pending);
    fold_into_layer(&self->drafts[source], &samples->pending);
    return XARXA_OK;
}

xarxa_status draft_settle(importer *self, value *samples)
{
    if (samples->part)
        return REFUSE("'%s' comes from %s, which xarxa has only as a part of %s", samples->name,
                      samples->part->type, samples->part->whole);
    if (any_pad(samples->pads))
        return REFUSE("'%s' comes from Pad, which xarxa has only before a Conv or an AveragePool",
                      samples->name);
    if (samples->pending.count > 0)
        TRY(fold_pending(self, samples));
    samples->pending = (affine){0};
    return XARXA_OK;
}
