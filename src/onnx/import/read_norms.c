/* The norms, the softmaxes, PRelu and dropout: layers that keep the sizes, and work along an axis.
 */
#include "onnx/import/drafts.h"

#include <math.h>

/* The layers take no 0, and this changes no sum that is not 0. */
static layer_word epsilon_word(float epsilon)
{
    return epsilon == 1e-5f ? NO_WORD : word_real("eps", epsilon == 0 ? 2e-30f : epsilon);
}

static xarxa_status expect_channels(const node *node)
{
    return node->inputs[0]->sizes.count >= 2 ? XARXA_OK
                                             : REFUSE("its input should have a batch and channels");
}

static xarxa_status read_batchnorm(importer *self, node *node)
{
    if (node_integer(node, "training_mode", 0) != 0 || node->output_count > 1 ||
        (self->opset < 7 && node_integer(node, "is_test", 0) == 0))
        return REFUSE("it is in training_mode; export the model after model.eval()");
    if (node_integer(node, "spatial", 1) != 1)
        return REFUSE("spatial=0 is not supported");
    view samples;
    TRY(expect_channels(node));
    TRY(node_view(node, 0, &samples));
    TRY(view_along(self, &samples, 1u << 1));
    /* ONNX's momentum is the share of the old average, and PyTorch's that of the new batch. */
    const double momentum = round(1e6 * (1.0 - node_real(node, "momentum", 0.9f))) / 1e6;
    TRY(draft_add(self, &samples, &batchnorm_layer,
                  WORDS(word_real("eps", node_real(node, "epsilon", 1e-5f)),
                        word_real("momentum", (float)momentum))));
    draft *added = draft_latest(self);
    for (int i = 1; i <= 4; i++) { /* the scale, the shift, the mean and the variance */
        TRY(node_reals(node, i));
        if (value_size(node->inputs[i]) != (size_t)added->output.channels)
            return REFUSE("its input '%s' should have %d values", node->inputs[i]->name,
                          added->output.channels);
        TRY(draft_copy(self, i - 1, &node->inputs[i]->constant));
    }
    added->weights_name = value_origin(node->inputs[1]);
    added->weights_per_channel = 1;
    added->takes_shift = true;
    return node_give(node, &samples);
}

/* It starts with ones and zeros, into which the graph's own weights then go. */
static xarxa_status add_norm(importer *self, view *samples, const layer_kind *kind, int64_t groups,
                             float epsilon)
{
    TRY(draft_add(self, samples, kind,
                  WORDS(groups > 0 ? word_count(NULL, groups) : NO_WORD, epsilon_word(epsilon))));
    draft *added = draft_latest(self);
    added->is_norm = true;
    added->weights_per_channel = 1;
    TRY(draft_fill(self, 0, (size_t)added->output.channels, 1));
    if (kind != &rmsnorm_layer)
        TRY(draft_open_bias(self, 1));
    added->may_lack_bias = kind == &layernorm_layer;
    return XARXA_OK;
}

static xarxa_status add_row_norm(importer *self, view *samples, fusion norm)
{
    TRY(view_along(self, samples, norm.axes));
    return add_norm(self, samples, norm.centers ? &layernorm_layer : &rmsnorm_layer, 0,
                    norm.epsilon);
}

/* How many runs of the source's channels the other axes count; 0 if they are anything else. */
static int64_t count_groups(const importer *self, const view *samples, axis_set axes)
{
    const layout kept = layout_stored_part(&samples->layout, ~axes);
    const int channels = source_shape(self, samples->source).channels;
    return kept.count == 0                                                      ? 1
           : kept.count == 1 && kept.at[0].size * kept.at[0].stride == channels ? kept.at[0].size
                                                                                : 0;
}

/* The weights are `inputs` 1 and 2, each of them for axis 1 if `trailing` axes follow that. */
static xarxa_status apply_weights(importer *self, node *node, view *samples, int trailing)
{
    for (int i = 1; i <= 2; i++) {
        if (!node->inputs[i])
            continue;
        TRY(node_reals(node, i));
        value weights = *node->inputs[i];
        double number;
        if (trailing >= 0) {
            weights.sizes =
                (integer_list){1 + trailing, {(int64_t)value_size(&weights), 1, 1, 1, 1, 1, 1}};
            (void)layout_reshape(&weights.constant.layout, &weights.sizes);
        }
        integer_list sizes = samples->layout.sizes;
        TRY(sizes_broadcast(&sizes, &weights.sizes));
        if (!list_equal(&sizes, &samples->layout.sizes))
            return REFUSE("its input '%s' is larger than the samples", weights.name);
        /* PyTorch's group norm has such, and its own weights after them. */
        if (!node_is(node, "InstanceNormalization") || !value_is_uniform(&weights, &number) ||
            number != 2 - i || text_ends_with(weights.name, ".weight"))
            TRY(view_apply_constant(self, samples, i == 1 ? '*' : '+', &weights, 1));
    }
    return view_settle(self, samples);
}

static xarxa_status read_standardize(importer *self, node *node)
{
    const fusion norm = node->fused;
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_refuse_batch(&samples, norm.axes));
    TRY(view_fill(self, &samples));
    const int64_t groups = norm.centers ? count_groups(self, &samples, norm.axes) : 0;
    const bool has_places = shape_pixels(source_shape(self, samples.source)) > 1;
    TRY(groups > 0 && has_places && __builtin_popcount(norm.axes) > 1
            ? add_norm(self, &samples, &groupnorm_layer, groups, norm.epsilon)
            : add_row_norm(self, &samples, norm));
    TRY(view_apply(self, &samples, '*', norm.factor));
    TRY(apply_weights(self, node, &samples, -1));
    return node_give(node, &samples);
}

static xarxa_status read_row_norm(importer *self, node *node)
{
    const int rank = node->inputs[0]->sizes.count;
    int axis;
    view samples;
    TRY(node_axis(node, &axis, -1, rank));
    node_integer(node, "stash_type", 1);
    TRY(node_view(node, 0, &samples));
    TRY(add_row_norm(self, &samples,
                     (fusion){.epsilon = node_real(node, "epsilon", 1e-5f),
                              .axes = axes_from(axis, rank),
                              .centers = node_is(node, "LayerNormalization")}));
    TRY(apply_weights(self, node, &samples, -1));
    return node_give(node, &samples);
}

/* An instance is a group of the source's channels, if a Reshape has made it of one. */
static xarxa_status read_instance_norm(importer *self, node *node)
{
    const integer_list *sizes = &node->inputs[0]->sizes;
    view samples;
    TRY(expect_channels(node));
    const fusion norm = {.epsilon = node_real(node, "epsilon", 1e-5f),
                         .axes = axes_from(2, sizes->count),
                         .centers = true};
    TRY(node_view(node, 0, &samples));
    TRY(view_refuse_batch(&samples, norm.axes));
    TRY(view_fill(self, &samples));
    const int64_t groups = count_groups(self, &samples, norm.axes);
    TRY(groups > 0 ? add_norm(self, &samples, &groupnorm_layer, groups, norm.epsilon)
                   : add_row_norm(self, &samples, norm));
    TRY(apply_weights(self, node, &samples, sizes->count - 2));
    return node_give(node, &samples);
}

/* Before opset 21 it has weights for each group, not for each channel. */
static xarxa_status read_group_norm(importer *self, node *node)
{
    const integer_list *sizes = &node->inputs[0]->sizes;
    const int64_t groups = node_integer(node, "num_groups", 0);
    view samples;
    TRY(expect_channels(node));
    node_integer(node, "stash_type", 1);
    TRY(node_view(node, 0, &samples));
    if (groups < 1 || sizes->at[1] % groups != 0)
        return REFUSE("num_groups should divide the %" PRId64 " channels", sizes->at[1]);
    if (sizes->at[0] != self->batch)
        return REFUSE("its input's first axis is not the batch");
    TRY(view_refuse_batch(&samples, axes_from(1, sizes->count)));
    TRY(view_along(self, &samples, 1u << 1));
    TRY(add_norm(self, &samples, &groupnorm_layer, groups, node_real(node, "epsilon", 1e-5f)));
    const bool by_group = value_size(node->inputs[1]) != (size_t)sizes->at[1];
    if (by_group)
        TRY(view_reshape(
            self, &samples,
            LIST(self->batch, groups, (int64_t)list_product(sizes, 1, sizes->count) / groups)));
    TRY(apply_weights(self, node, &samples, samples.layout.sizes.count - 2));
    TRY(view_reshape(self, &samples, sizes));
    return node_give(node, &samples);
}

xarxa_status view_softmax(importer *self, view *samples, axis_set axes, bool is_logarithm)
{
    TRY(view_along(self, samples, axes));
    return draft_add(self, samples, is_logarithm ? &logsoftmax_layer : &softmax_layer, NULL, 0);
}

/* Before opset 13 it runs over every axis from that one on. */
static xarxa_status read_softmax(importer *self, node *node)
{
    const int rank = node->inputs[0]->sizes.count;
    int axis;
    view samples;
    TRY(node_axis(node, &axis, self->opset < 13 ? 1 : -1, rank));
    TRY(node_view(node, 0, &samples));
    TRY(view_softmax(self, &samples, axes_from(axis, self->opset < 13 ? rank : axis + 1),
                     node_is(node, "LogSoftmax")));
    return node_give(node, &samples);
}

static xarxa_status read_prelu(importer *self, node *node)
{
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(node_reals(node, 1));
    constant slopes = node->inputs[1]->constant;
    const integer_list *sizes = &samples.layout.sizes;
    const int64_t count = (int64_t)value_size(node->inputs[1]);
    /* Before opset 7 a list of slopes is for the channels, without axes to say so. */
    if (self->opset < 7 && slopes.layout.sizes.count == 1 && sizes->count > 2)
        (void)layout_reshape(&slopes.layout,
                             &(integer_list){sizes->count - 1, {count, 1, 1, 1, 1, 1, 1}});
    integer_list both = *sizes;
    TRY(sizes_broadcast(&both, &slopes.layout.sizes));
    if (!list_equal(&both, sizes))
        return REFUSE("its slopes are larger than the samples");
    TRY(view_trim(self, &samples));
    if (count > 1)
        TRY(view_align(self, &samples, &slopes));
    if (count > 1 && layout_varying_axes(&slopes.layout) & 1)
        TRY(view_relabel(self, &samples, shape_flat((int)list_size(&slopes.layout.sizes))));
    else if (count > 1)
        (void)layout_slice(&slopes.layout, 0, 0, 1, 1);
    TRY(draft_add(self, &samples, &prelu_layer,
                  WORDS(count == 1 ? word_text("shared", "yes") : NO_WORD)));
    draft_latest(self)->weights_name = value_origin(node->inputs[1]);
    TRY(draft_copy(self, 0, &slopes));
    return node_give(node, &samples);
}

static xarxa_status read_dropout(importer *self, node *node)
{
    float ratio = 0.5f;
    TRY(node_scalar(node, &ratio, "ratio", 1));
    node_integer(node, "seed", 0);
    integer_list training = {0};
    TRY(node_list(node, &training, "training_mode", 2));
    const bool is_test = self->opset >= 7 || node_integer(node, "is_test", 0) != 0;
    if (ratio != 0 && (training.at[0] || !is_test))
        return REFUSE("it is in training_mode; export the model after model.eval()");
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_fill(self, &samples));
    TRY(draft_add(self, &samples, &dropout_layer, WORDS(word_real(NULL, ratio))));
    return node_give(node, &samples);
}

const onnx_operator standardize_operator = {"a norm", .read = read_standardize};

const onnx_operator norm_operators[] = {
    {"BatchNormalization", 5, 5, measure_same, .read = read_batchnorm},
    {"LayerNormalization", 2, 3, measure_broadcast, .read = read_row_norm},
    {"RMSNormalization", 2, 2, measure_broadcast, .read = read_row_norm},
    {"InstanceNormalization", 3, 3, measure_same, .read = read_instance_norm},
    {"GroupNormalization", 3, 3, measure_same, .read = read_group_norm},
    {"Softmax", 1, 1, measure_same, .read = read_softmax},
    {"LogSoftmax", 1, 1, measure_same, .read = read_softmax},
    {"PRelu", 2, 2, measure_same, .read = read_prelu},
    {"Dropout", 1, 3, measure_same, .read = read_dropout},
    {0},
};
