/* The options and the weights that a convolution and its transpose share. */
#include "net/window.h"

xarxa_status layer_read_filters(layer *self, layer_options *options)
{
    self->window = (window){.kernel = {3, 3}, .stride = {1, 1}, .dilation = {1, 1}};
    self->groups = 1;
    TRY(options_count_argument(options, "the number of output channels", &self->output.channels));
    TRY(layer_read_extent(self, options_text(options, "kernel"), "kernel", &self->window.kernel));
    TRY(layer_read_extent(self, options_text(options, "dilation"), "dilation",
                          &self->window.dilation));
    TRY(options_count(options, "groups", &self->groups));
    TRY(layer_need_places(self));
    const int inputs = self->input.channels, outputs = self->output.channels;
    if (inputs % self->groups != 0 || outputs % self->groups != 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "groups=%d should divide both the %d input and the %d output channels",
                    self->groups, inputs, outputs);
    return XARXA_OK;
}

parameter layer_filters(const layer *self, int inputs, int outputs)
{
    const extent kernel = self->window.kernel;
    const bool has_steps = self->input.kind == SHAPE_SEQUENCE;
    return (parameter){.columns = outputs,
                       .channels = inputs / self->groups,
                       .taps = kernel.height * kernel.width,
                       .rank = 4 - has_steps,
                       .dimensions = {outputs, inputs / self->groups,
                                      has_steps ? kernel.width : kernel.height, kernel.width}};
}
