/* Shuffle and rearrange: the same values in another order, or of another shape. Both see a sample
 * as it lies, with its channels last. */
#include "net/layer.h"

static xarxa_status configure_shuffle(layer *self, layer_options *options)
{
    TRY(options_count_argument(options, "the number of groups", &self->groups));
    if (self->input.channels % self->groups != 0)
        return FAIL(XARXA_ERROR_INPUT, "the %d groups should divide the input's %d channels",
                    self->groups, self->input.channels);
    return XARXA_OK;
}

axis_order layer_shuffled_axes(const layer *self)
{
    const int pixels = (int)shape_pixels(self->input);
    return (axis_order){3, {pixels, self->groups, self->input.channels / self->groups}, {0, 2, 1}};
}

static void emit_shuffle(const layer *self, layer_pass *pass)
{
    const axis_order axes = layer_shuffled_axes(self);
    pass->output = layer_permute(self, pass, pass->inputs[0], &axes);
}

static void emit_shuffle_backward(const layer *self, layer_pass *pass)
{
    const axis_order axes = layer_shuffled_axes(self), inverse = axis_order_inverse(&axes);
    pass->gradients[0] = layer_permute(self, pass, pass->gradient, &inverse);
}

static xarxa_status read_shape(layer *self, layer_options *options)
{
    const char *text;
    TRY(options_argument(options, "the new shape", &text));
    if (!parse_shape(text, &self->output))
        return FAIL(XARXA_ERROR_INPUT,
                    "the new shape should be like 784, 96x7 or 3x32x32, not '%s'", text);
    if (shape_size(self->output) != shape_size(self->input))
        return FAIL(XARXA_ERROR_INPUT, "%s cannot become %s; give a shape of %zu values",
                    shape_text(self->input).text, text, shape_size(self->input));
    return XARXA_OK;
}

static xarxa_status configure_rearrange(layer *self, layer_options *options)
{
    TRY(read_shape(self, options));
    self->output_lengths = (length_rule){0};
    self->looks_ahead = "rearranges all steps";
    const char *sizes = options_text(options, "axes"), *order = options_text(options, "order");
    if (!sizes && !order)
        return XARXA_OK;
    axis_order *axes = &self->axes;
    axes->count = sizes ? parse_sizes(sizes, axes->sizes, MAX_AXES, 1, SHAPE_MAX_SIZE) : 0;
    const int ordered = order ? parse_sizes(order, axes->order, MAX_AXES, 0, MAX_AXES - 1) : 0;
    size_t product = 1;
    unsigned named = 0;
    for (int i = 0; i < MIN(axes->count, ordered); i++) {
        product = size_multiply(product, (size_t)axes->sizes[i]);
        named |= 1u << axes->order[i];
    }
    if (ordered == 0 || ordered != axes->count || named != (1u << ordered) - 1)
        return FAIL(XARXA_ERROR_INPUT,
                    "axes= should have up to %d sizes, and order= each one's number once, as in "
                    "axes=4x2x8 order=1x0x2",
                    MAX_AXES);
    if (product != shape_size(self->input))
        return FAIL(XARXA_ERROR_INPUT, "axes=%s should multiply to the %zu values of the input, %s",
                    sizes, shape_size(self->input), shape_text(self->input).text);
    return XARXA_OK;
}

static void emit_rearrange(const layer *self, layer_pass *pass)
{
    pass->output =
        layer_permute(self, pass, layer_mask(self, pass, pass->inputs[0], false), &self->axes);
}

static void emit_rearrange_backward(const layer *self, layer_pass *pass)
{
    const axis_order inverse = axis_order_inverse(&self->axes);
    pass->gradients[0] =
        layer_mask(self, pass, layer_permute(self, pass, pass->gradient, &inverse), false);
}

const layer_kind shuffle_layer = {
    .name = "shuffle",
    .configure = configure_shuffle,
    .forward = emit_shuffle,
    .backward = emit_shuffle_backward,
};

const layer_kind rearrange_layer = {
    .name = "rearrange",
    .configure = configure_rearrange,
    .forward = emit_rearrange,
    .backward = emit_rearrange_backward,
    .makes_sequence = true,
};
