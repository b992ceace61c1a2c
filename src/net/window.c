/* Reads a window's strides and pads, and counts the places that it takes. */
#include "net/window.h"

/* As ONNX's SAME_UPPER: an odd pixel goes at the end. */
static void pad_to_same(window_axis axis)
{
    const int64_t last = (int64_t)(DIVIDE_UP(axis.input, axis.stride) - 1) * axis.stride;
    const int64_t total = MAX(last + axis.span - axis.input, 0);
    *axis.before = (int)(total / 2);
    *axis.after = (int)(total - total / 2);
}

/* Pads that depended on the length would make a sequence's result depend on its batch's. These are
 * those of a length that the stride divides, with enough after it for any other. */
static void pad_steps_to_same(window_axis axis)
{
    *axis.before = (int)(MAX(axis.span - axis.stride, 0) / 2);
    *axis.after = (int)(axis.span - 1 - *axis.before);
}

/* 0 when the window does not fit. */
static int count_outputs(window_axis axis, bool round_up)
{
    const int64_t slack = (int64_t)axis.input + *axis.before + *axis.after - axis.span +
                          (round_up ? axis.stride - 1 : 0);
    if (slack < 0)
        return 0;
    const int64_t count = slack / axis.stride + 1;
    /* As in PyTorch, rounding up adds no window that would start beyond the image. */
    return (int)(count - (round_up && (count - 1) * axis.stride >= axis.input + *axis.before));
}

static xarxa_status read_step_pads(const char *text, window_axis axis)
{
    int pads[2] = {(int)MIN(axis.span - 1, MAX_WINDOW), 0};
    const int count = text_same_word(text, "causal") && axis.span <= MAX_WINDOW
                          ? 2
                          : parse_sizes(text, pads, 2, 0, MAX_WINDOW);
    if (count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "on a sequence, pad=%s should be like 1, 2x0 (before, after), 'same' or "
                    "'causal', each from 0 to %d",
                    text, MAX_WINDOW);
    *axis.before = pads[0];
    *axis.after = pads[count - 1];
    return XARXA_OK;
}

xarxa_status window_read_pads(layer *owner, layer_options *options, const window_axis axes[2],
                              bool *round_up)
{
    window *self = &owner->window;
    const char *text = options_text(options, "pad");
    if (!text)
        return XARXA_OK;
    if (text_same_word(text, "same") && owner->input.kind == SHAPE_SEQUENCE) {
        pad_steps_to_same(axes[1]);
        *round_up = false; /* the pads do that */
        return XARXA_OK;
    }
    if (text_same_word(text, "same")) {
        pad_to_same(axes[0]);
        pad_to_same(axes[1]);
        return XARXA_OK;
    }
    if (owner->input.kind == SHAPE_SEQUENCE)
        return read_step_pads(text, axes[1]);
    int pads[4];
    const int count = parse_sizes(text, pads, 4, 0, MAX_WINDOW);
    if (count == 0 || count == 3)
        return FAIL(XARXA_ERROR_INPUT,
                    "pad=%s should be like 1, 1x2 (height by width), 0x0x1x1 (top, left, bottom, "
                    "right) or 'same', each from 0 to %d",
                    text, MAX_WINDOW);
    self->pad_top = pads[0];
    self->pad_left = pads[1 % count];
    self->pad_bottom = pads[2 % count];
    self->pad_right = pads[3 % count];
    return XARXA_OK;
}

xarxa_status layer_read_extent(const layer *self, const char *text, const char *what, extent *size)
{
    if (self->input.kind != SHAPE_SEQUENCE)
        return text ? parse_extent(text, what, size) : XARXA_OK;
    size->height = 1;
    if (text && parse_sizes(text, &size->width, 1, 1, MAX_WINDOW) == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "on a sequence, %s should be one number of steps, from 1 to %d, not '%s'", what,
                    MAX_WINDOW, text);
    return XARXA_OK;
}

/* As count_outputs(), for a sequence of any length. */
static void follow_steps(layer *self, window_axis axis, bool round_up)
{
    int64_t slack = *axis.before + *axis.after - axis.span;
    if (round_up)
        slack = MIN(slack + axis.stride - 1, *axis.before - 1);
    layer_change_length(self, slack + axis.stride, axis.stride);
    if (axis.stride > 1)
        self->looks_ahead = "has a stride";
    else if (*axis.before != axis.span - 1 || *axis.after != 0)
        self->looks_ahead = "is not causal; give it pad=causal";
}

xarxa_status layer_need_places(const layer *self)
{
    if (self->input.kind != SHAPE_FLAT)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s needs an image (channels x height x width) or a sequence, but its input is a "
                "list of %d",
                self->kind->name, self->input.channels);
}

xarxa_status window_read_axes(layer *self, layer_options *options, window_axis axes[2])
{
    TRY(layer_need_places(self));
    window *window = &self->window;
    TRY(layer_read_extent(self, options_text(options, "stride"), "stride", &window->stride));
    axes[0] = (window_axis){self->input.height, window->stride.height,
                            (int64_t)(window->kernel.height - 1) * window->dilation.height + 1,
                            &window->pad_top, &window->pad_bottom};
    axes[1] = (window_axis){self->input.width, window->stride.width,
                            (int64_t)(window->kernel.width - 1) * window->dilation.width + 1,
                            &window->pad_left, &window->pad_right};
    return XARXA_OK;
}

xarxa_status window_check_padded(const window *self, shape image)
{
    const shape padded = {image.channels, image.height + self->pad_top + self->pad_bottom,
                          image.width + self->pad_left + self->pad_right, SHAPE_IMAGE};
    if (shape_size(padded) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "the padded input, %s, is beyond the limit of 2^30 values",
                    shape_text(padded).text);
    return XARXA_OK;
}

xarxa_status layer_configure_window(layer *self, layer_options *options, bool round_up)
{
    window_axis axes[2];
    TRY(window_read_axes(self, options, axes));
    TRY(window_read_pads(self, options, axes, &round_up));
    self->output.height = count_outputs(axes[0], round_up);
    self->output.width = count_outputs(axes[1], round_up);
    if (self->input.kind == SHAPE_SEQUENCE && self->output.width == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "the window of this %s spans %lld steps, but its input has %d; pad it, or pool "
                    "less before it",
                    self->kind->name, (long long)axes[1].span, self->input.width);
    if (self->input.kind == SHAPE_SEQUENCE)
        follow_steps(self, axes[1], round_up);
    if (self->output.height == 0 || self->output.width == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "the %lldx%lld window of this %s is larger than its input, %s; pad it, or "
                    "pool less before it",
                    (long long)axes[0].span, (long long)axes[1].span, self->kind->name,
                    shape_text(self->input).text);
    return window_check_padded(&self->window, self->input);
}

xarxa_status layer_enlarge(layer *self, int64_t height, int64_t width)
{
    TRY(layer_need_places(self));
    if (size_multiply((size_t)height, (size_t)width) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "the output is beyond the limit of 2^30 values a sample");
    self->output.height = (int)height;
    self->output.width = (int)width;
    self->output_lengths = (length_rule){0};
    if (self->input.kind == SHAPE_SEQUENCE)
        self->looks_ahead = "makes further steps";
    return XARXA_OK;
}
