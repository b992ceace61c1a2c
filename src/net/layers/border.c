/* Pad and crop: zeros around an image or a sequence, or pixels and steps off its edges. Each is the
 * other's gradient. */
#include "net/layer.h"

/* `window` has what is added at each side, which for a crop is negative. */
static xarxa_status configure(layer *self, layer_options *options, int sign)
{
    const char *text;
    TRY(options_argument(options, "the size at each side", &text));
    if (self->input.kind == SHAPE_FLAT)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s needs an image or a sequence, but its input is a list of %d",
                    options->layer, self->input.channels);
    const bool has_steps = self->input.kind == SHAPE_SEQUENCE;
    int sides[4];
    const int count = parse_sizes(text, sides, has_steps ? 2 : 4, 0, SHAPE_MAX_SIZE);
    if (count == 0 || count == 3)
        return FAIL(XARXA_ERROR_INPUT, "%s should be followed by %s, not '%s'", options->layer,
                    has_steps ? "steps like 1 or 2x0 (before, after)"
                              : "sizes like 1, 1x2 (height by width) or 0x0x1x1 (top, left, "
                                "bottom, right)",
                    text);
    window *border = &self->window;
    border->pad_top = has_steps ? 0 : sign * sides[0];
    border->pad_left = sign * sides[has_steps ? 0 : 1 % count];
    border->pad_bottom = has_steps ? 0 : sign * sides[2 % count];
    border->pad_right = sign * sides[3 % count];
    const int64_t height = (int64_t)self->input.height + border->pad_top + border->pad_bottom;
    const int64_t width = (int64_t)self->input.width + border->pad_left + border->pad_right;
    if (height < 1 || width < 1)
        return FAIL(XARXA_ERROR_INPUT, "crop %s leaves nothing of %s; take less off", text,
                    shape_text(self->input).text);
    if (MAX(height, width) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "the output is beyond the limit of 2^30 values a sample");
    self->output.height = (int)height;
    self->output.width = (int)width;
    if (has_steps) {
        layer_change_length(self, width - self->input.width, 1);
        self->looks_ahead = "changes the number of steps";
    }
    return XARXA_OK;
}

static xarxa_status configure_pad(layer *self, layer_options *options)
{
    return configure(self, options, 1);
}

static xarxa_status configure_crop(layer *self, layer_options *options)
{
    return configure(self, options, -1);
}

/* The result's corner is at row `top` and column `left` of the values. */
static tensor reframe(const layer *self, layer_pass *pass, tensor values, shape from, shape to,
                      int top, int left)
{
    const int channels = from.channels, row = to.width * channels;
    values = layer_take_runs(
        self, pass, values, (value_runs){from.height, from.width * channels, row, left * channels});
    return layer_take_runs(self, pass, values,
                           (value_runs){1, from.height * row, to.height * row, top * row});
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    pass->output = reframe(self, pass, layer_mask(self, pass, pass->inputs[0], false), self->input,
                           self->output, -self->window.pad_top, -self->window.pad_left);
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    const tensor gradient = reframe(self, pass, pass->gradient, self->output, self->input,
                                    self->window.pad_top, self->window.pad_left);
    pass->gradients[0] = layer_mask(self, pass, gradient, false);
}

const layer_kind pad_layer = {
    .name = "pad",
    .configure = configure_pad,
    .forward = emit_forward,
    .backward = emit_backward,
};

const layer_kind crop_layer = {
    .name = "crop",
    .configure = configure_crop,
    .forward = emit_forward,
    .backward = emit_backward,
};
