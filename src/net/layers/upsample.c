/* Upsample: an image or a sequence at another size, from the nearest pixels or between them. */
#include "net/window.h"

static xarxa_status read_size(layer *self, layer_options *options)
{
    const char *text = options_text(options, "size");
    const bool is_factor = !text;
    extent size = {1, 1};
    if (is_factor)
        TRY(options_argument(options, "the factor, or size=", &text));
    TRY(layer_read_extent(self, text, is_factor ? "the factor" : "size", &size));
    return layer_enlarge(self, (int64_t)size.height * (is_factor ? self->input.height : 1),
                         (int64_t)size.width * (is_factor ? self->input.width : 1));
}

static xarxa_status configure(layer *self, layer_options *options)
{
    static const char *const modes[] = {"nearest", "bilinear", "linear", NULL};
    int mode = 0;
    bool corners = false;
    TRY(read_size(self, options));
    TRY(options_choice(options, "mode", modes, &mode));
    TRY(options_flag(options, "corners", &corners));
    if (corners && mode == 0)
        return FAIL(XARXA_ERROR_INPUT, "corners=yes goes with mode=bilinear");
    self->resize = mode == 0 ? RESIZE_NEAREST : corners ? RESIZE_LINEAR_CORNERS : RESIZE_LINEAR;
    return XARXA_OK;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    layer_forward_op(self, pass, OP_RESIZE)->resize = self->resize;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    layer_backward_op(self, pass, OP_RESIZE_BACKWARD, 0)->resize = self->resize;
}

const layer_kind upsample_layer = {
    .name = "upsample",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_equal_lengths = true,
};
