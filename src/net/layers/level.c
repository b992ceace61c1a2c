/* Sub and relevel: take another output off the input, and put one back on. A list counts for every
 * step of a sequence, which is how a window loses its level and a forecast gets it again. */
#include "net/layer.h"

static bool is_broadcast(const layer *self)
{
    return !shape_equal(self->input, self->other);
}

static xarxa_status configure(layer *self, layer_options *options)
{
    if (!is_broadcast(self))
        return XARXA_OK;
    self->looks_ahead = "shifts all steps by one value of them all";
    if (self->input.kind == SHAPE_SEQUENCE && self->other.kind == SHAPE_FLAT &&
        self->input.channels == self->other.channels)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s cannot join %s and %s; give them one shape, or name a list with a value for "
                "each of a sequence's features",
                options->layer, shape_text(self->input).text, shape_text(self->other).text);
}

static tensor sign(const layer *self, layer_pass *pass, tensor values)
{
    if (self->kind->restores_level)
        return values;
    op *map = layer_apply(self, pass, OP_MAP, &values);
    map->input = map->output = self->other;
    map->epilogue.activation = (activation){ACTIVATION_TIMES, -1};
    return values;
}

/* The sum of the steps, or its gradient: a copy for each. */
static tensor across_steps(const layer *self, layer_pass *pass, op_kind kind, tensor values)
{
    if (!is_broadcast(self))
        return values;
    op *sum = layer_op(self, pass, kind);
    sum->output = self->other;
    sum->pick = PICK_SUM;
    sum->tensors[kind == OP_PICK ? SLOT_INPUT : SLOT_GRADIENT] = values;
    return sum->tensors[SLOT_OUTPUT] = program_tensor(pass->program, values.type);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    const tensor shift =
        across_steps(self, pass, OP_PICK_BACKWARD, sign(self, pass, pass->inputs[1]));
    layer_forward_op(self, pass, OP_MAP)->tensors[SLOT_RESIDUAL] = shift;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    pass->gradients[0] = pass->gradient;
    if (pass->wanted[1])
        pass->gradients[1] = sign(self, pass, across_steps(self, pass, OP_PICK, pass->gradient));
}

const layer_kind sub_layer = {
    .name = "sub",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .joins = true,
};

const layer_kind relevel_layer = {
    .name = "relevel",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .joins = true,
    .restores_level = true,
};
