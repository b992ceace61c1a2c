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

/* A pick's mean, and so its gradient, divides by the steps. This undoes that, with the sign. */
static float factor_of(const layer *self)
{
    return (self->kind->restores_level ? 1.0f : -1.0f) *
           (is_broadcast(self) ? (float)self->input.width : 1);
}

static tensor scale(const layer *self, layer_pass *pass, tensor values, shape sample)
{
    if (factor_of(self) == 1)
        return values;
    op *map = layer_op(self, pass, OP_MAP);
    map->input = map->output = sample;
    map->epilogue.activation = (activation){ACTIVATION_TIMES, factor_of(self)};
    map->tensors[SLOT_INPUT] = values;
    return map->tensors[SLOT_OUTPUT] = program_tensor(pass->program, values.type);
}

/* The mean of the steps, or its gradient: a share for each. */
static tensor across_steps(const layer *self, layer_pass *pass, op_kind kind, tensor values)
{
    if (!is_broadcast(self))
        return values;
    op *mean = layer_op(self, pass, kind);
    mean->output = self->other;
    mean->pick = PICK_MEAN;
    mean->tensors[kind == OP_PICK ? SLOT_INPUT : SLOT_GRADIENT] = values;
    return mean->tensors[SLOT_OUTPUT] = program_tensor(pass->program, values.type);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    const tensor shares = across_steps(self, pass, OP_PICK_BACKWARD, pass->inputs[1]);
    const tensor shift = scale(self, pass, shares, self->input);
    layer_forward_op(self, pass, OP_MAP)->tensors[SLOT_RESIDUAL] = shift;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    pass->gradients[0] = pass->gradient;
    if (pass->wanted[1])
        pass->gradients[1] =
            scale(self, pass, across_steps(self, pass, OP_PICK, pass->gradient), self->other);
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
