/* Pick: the features of a sequence's first or last step. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    const char *text;
    int chosen;
    TRY(options_argument(options, "'first' or 'last'", &text));
    if (text_choose(&chosen, text, (const char *const[]){"first", "last", NULL}, "step") !=
        XARXA_OK)
        return XARXA_ERROR_INPUT;
    TRY(layer_need_sequence(self));
    self->pick = chosen == 0 ? PICK_FIRST : PICK_LAST;
    self->output = shape_flat(self->input.channels);
    self->looks_ahead = self->pick == PICK_FIRST ? "takes the first step; use 'pick last'" : NULL;
    return XARXA_OK;
}

/* Each step of a stream is the last so far. */
static void emit_forward(const layer *self, layer_pass *pass)
{
    if (pass->streams)
        pass->output = pass->inputs[0];
    else
        layer_emit_pick(self, pass, self->pick);
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    layer_emit_pick_backward(self, pass, self->pick);
}

const layer_kind pick_layer = {
    .name = "pick",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
};
