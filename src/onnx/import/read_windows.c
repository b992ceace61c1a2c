/* The operators with a sliding window: convolutions and pools. */
#include "onnx/import/drafts.h"
#include "onnx/import/geometry.h"

static const int64_t ones[] = {1, 1}, zeros[] = {0, 0};

static xarxa_status read_input(importer *self, node *node, geometry *window, view *samples)
{
    TRY(geometry_read(window, node));
    TRY(node_view(node, 0, samples));
    const bool rows_matter =
        window->kernel[0] > 1 || window->pads[0] || window->pads[2] || window->output[0] > 1;
    return view_planar(self, samples, 1, rows_matter);
}

static xarxa_status give(importer *self, node *node, view *samples, const geometry *window)
{
    const shape output = draft_at(self, samples->source)->output;
    if (output.height != window->output[0] || output.width != window->output[1])
        return REFUSE("these pads and strides give another size in xarxa");
    samples->layout = layout_planar(&node->outputs[0]->sizes, 1);
    return node_give(node, samples);
}

/* Reads from before a `pad`, whose zeros the window then has. False if there is none to take. */
static bool take_pads(const importer *self, view *samples, int64_t *pads)
{
    const draft *before = draft_at(self, samples->source);
    const window *sides = &before->window;
    const int64_t more[] = {sides->pad_top, sides->pad_left, sides->pad_bottom, sides->pad_right};
    for (int i = 0; i < 4; i++)
        if (before->kind != &pad_layer || pads[i] + more[i] > MAX_WINDOW)
            return false;
    for (int i = 0; i < 4; i++)
        pads[i] += more[i];
    samples->source = before->sources[0];
    return true;
}

static xarxa_status read_bias(importer *self, const node *node, int64_t channels)
{
    const value *bias = node->inputs[2];
    if (!bias)
        return XARXA_OK;
    TRY(node_reals(node, 2));
    if (value_size(bias) != (size_t)channels)
        return REFUSE("the bias should have %" PRId64 " values", channels);
    draft_latest(self)->has_bias = true;
    return draft_copy(self, 1, &bias->constant);
}

static xarxa_status read_conv(importer *self, node *node)
{
    const bool is_transposed = node_is(node, "ConvTranspose");
    const value *weights = node->inputs[1];
    geometry window;
    view samples;
    TRY(node_reals(node, 1));
    TRY(read_input(self, node, &window, &samples));
    if (!is_transposed)
        take_pads(self, &samples, window.pads);
    const shape input = source_shape(self, samples.source);
    TRY(draft_add(self, &samples, is_transposed ? &convtranspose_layer : &conv_layer,
                  WORDS(word_count(NULL, window.channels),
                        word_extent("kernel", input, window.kernel, NULL),
                        word_extent("stride", input, window.stride, ones),
                        word_sides("pad", input, window.pads),
                        word_extent("dilation", input, window.dilation, ones),
                        window.groups > 1 ? word_count("groups", window.groups) : NO_WORD,
                        word_extent("outpad", input, window.added, zeros))));
    draft_latest(self)->weights_name = value_origin(weights);
    TRY(draft_copy(self, 0, &weights->constant));
    TRY(draft_open_bias(self, is_transposed ? 0 : value_size(weights) / (size_t)window.channels));
    TRY(read_bias(self, node, window.channels));
    return give(self, node, &samples, &window);
}

static xarxa_status read_pool_input(importer *self, node *node, geometry *window, view *samples)
{
    TRY(read_input(self, node, window, samples));
    if (window->dilation[0] != 1 || window->dilation[1] != 1)
        return REFUSE("dilations other than 1 are not supported in a pool");
    if (window->rounds_up && window->is_automatic)
        return REFUSE("ceil_mode=1 is not supported with auto_pad, where runtimes disagree");
    return XARXA_OK;
}

static xarxa_status add_pool(importer *self, view *samples, const layer_kind *kind,
                             const geometry *window, layer_word more)
{
    const shape input = source_shape(self, samples->source);
    return draft_add(self, samples, kind,
                     WORDS(word_extent(NULL, input, window->kernel, NULL),
                           word_extent("stride", input, window->stride, window->kernel),
                           word_sides("pad", input, window->pads),
                           window->rounds_up ? word_text("ceil", "yes") : NO_WORD, more));
}

static xarxa_status read_maxpool(importer *self, node *node)
{
    geometry window;
    view samples;
    TRY(read_pool_input(self, node, &window, &samples));
    node_integer(node, "storage_order", 0); /* of the indices, which nothing may read */
    TRY(add_pool(self, &samples, &maxpool_layer, &window, NO_WORD));
    return give(self, node, &samples, &window);
}

/* Early opsets spell counted padding as a Pad, and rounding up as uncounted padding at the end. */
static xarxa_status add_padded_average(importer *self, node *node, view samples, geometry window,
                                       bool counts)
{
    const bool rounds = !counts && any_pad(window.pads);
    const bool leads = rounds && (window.pads[0] || window.pads[1]);
    if (rounds)
        memset(window.pads, 0, sizeof window.pads);
    window.rounds_up |= rounds;
    if (leads || !take_pads(self, &samples, window.pads))
        return XARXA_ERROR_INPUT;
    TRY(add_pool(self, &samples, &avgpool_layer, &window, NO_WORD));
    return give(self, node, &samples, &window);
}

static xarxa_status read_avgpool(importer *self, node *node)
{
    geometry window;
    view samples;
    TRY(read_pool_input(self, node, &window, &samples));
    const bool counts = node_integer(node, "count_include_pad", 0) != 0;
    const xarxa_status status = add_padded_average(self, node, samples, window, counts);
    if (status != XARXA_ERROR_INPUT)
        return status;
    TRY(add_pool(self, &samples, &avgpool_layer, &window,
                 !counts && any_pad(window.pads) ? word_text("countpad", "no") : NO_WORD));
    return give(self, node, &samples, &window);
}

const onnx_operator window_operators[] = {
    {"Conv", 2, 3, measure_window, .read = read_conv},
    {"ConvTranspose", 2, 3, measure_window, .read = read_conv},
    {"MaxPool", 1, 1, measure_window, .read = read_maxpool},
    {"AveragePool", 1, 1, measure_window, .read = read_avgpool},
    {0},
};
