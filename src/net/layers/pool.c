/* Pooling: the maximum or the average of each window, channel by channel. */
#include "net/window.h"

static xarxa_status configure_window(layer *self, layer_options *options, const char *size)
{
    window *window = &self->window;
    TRY(layer_read_extent(self, size, "the window's size", &window->kernel));
    window->stride = window->kernel;
    window->dilation = (extent){1, 1};
    bool round_up = false;
    TRY(options_flag(options, "ceil", &round_up));
    TRY(layer_configure_window(self, options, round_up));
    if (MAX(window->pad_top, window->pad_bottom) >= window->kernel.height ||
        MAX(window->pad_left, window->pad_right) >= window->kernel.width)
        return FAIL(XARXA_ERROR_INPUT,
                    "the padding should be less than the %dx%d window, or some windows are empty",
                    window->kernel.height, window->kernel.width);
    if (self->input.kind == SHAPE_SEQUENCE)
        self->looks_ahead = "pools several steps";
    return XARXA_OK;
}

static xarxa_status configure_maximum(layer *self, layer_options *options)
{
    const char *size;
    TRY(options_argument(options, "the window's size", &size));
    self->pool = POOL_MAX;
    return configure_window(self, options, size);
}

static xarxa_status configure_average(layer *self, layer_options *options)
{
    const char *size;
    TRY(options_argument(options, "the window's size, or 'global'", &size));
    if (text_same_word(size, "global") && self->input.kind == SHAPE_SEQUENCE) {
        self->output = shape_flat(self->input.channels);
        self->looks_ahead = "takes the mean of all steps; use 'pick last'";
        return XARXA_OK;
    }
    if (text_same_word(size, "global")) {
        const extent image = {self->input.height, self->input.width};
        self->window = (window){.kernel = image, .stride = image, .dilation = {1, 1}};
        self->pool = POOL_AVERAGE;
        return layer_configure_window(self, &(layer_options){0}, false);
    }
    bool counts_padding = true;
    TRY(options_flag(options, "countpad", &counts_padding));
    self->pool = counts_padding ? POOL_AVERAGE_PADDED : POOL_AVERAGE;
    return configure_window(self, options, size);
}

static bool is_mean_of_steps(const layer *self)
{
    return self->output.kind == SHAPE_FLAT;
}

/* Windows beyond a sequence's length hold copies of its last step, which must not be seen. */
static tensor mask_maxima(const layer *self, layer_pass *pass, tensor values)
{
    layer after = *self;
    after.input = self->output;
    after.input_lengths = self->output_lengths;
    return self->pool == POOL_MAX ? layer_mask(&after, pass, values, false) : values;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    if (is_mean_of_steps(self)) {
        layer_emit_pick(self, pass, PICK_MEAN);
        return;
    }
    /* A copy of the last step is never a window's first greatest value, so it gets no gradient. */
    const tensor input = layer_mask(self, pass, pass->inputs[0], self->pool == POOL_MAX);
    const int taps = self->window.kernel.height * self->window.kernel.width;
    if (self->pool == POOL_MAX && pass->training)
        pass->kept[0] = program_tensor(pass->program, taps <= 256 ? TYPE_U8 : TYPE_I32);
    op *forward = layer_forward_op(self, pass, OP_POOL);
    forward->pool = self->pool;
    forward->tensors[SLOT_INPUT] = input;
    forward->tensors[SLOT_INDICES] = pass->kept[0];
    pass->output = mask_maxima(self, pass, pass->output);
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (is_mean_of_steps(self)) {
        layer_emit_pick_backward(self, pass, PICK_MEAN);
        return;
    }
    pass->gradient = mask_maxima(self, pass, pass->gradient);
    op *backward = layer_backward_op(self, pass, OP_POOL_BACKWARD, 0);
    backward->pool = self->pool;
    backward->tensors[SLOT_INDICES] = pass->kept[0];
    if (self->pool != POOL_MAX)
        pass->gradients[0] = layer_mask(self, pass, pass->gradients[0], false);
}

const layer_kind maxpool_layer = {
    .name = "maxpool",
    .configure = configure_maximum,
    .forward = emit_forward,
    .backward = emit_backward,
    .takes_maxima = true,
};

const layer_kind avgpool_layer = {
    .name = "avgpool",
    .configure = configure_average,
    .forward = emit_forward,
    .backward = emit_backward,
};
