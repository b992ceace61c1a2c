/* Fuses the 1x1 convolutions around a depthwise one with it, where no other op reads the tensors
 * between them. A backward pass does, so this happens in prediction and in frozen layers. */
#include "plan/fuser.h"

static bool is_plain(const op *conv)
{
    return conv && conv->kind == OP_CONV && !conv->pooled && !op_has_norms(conv);
}

static bool ends_with_activation(const op *conv)
{
    op rest = *conv;
    rest.epilogue.activation = (activation){0};
    return !op_has_epilogue(&rest);
}

static bool suits(const op *pointwise, const op *depthwise)
{
    return is_plain(pointwise) && pointwise->groups == 1 && op_is_pointwise(pointwise) &&
           pointwise->has_bias == depthwise->has_bias;
}

/* The op that alone reads the result of op `index`, as its INPUT. */
static op *sole_reader(const fuser *self, size_t index)
{
    for (op *reader = self->ops + index + 1; reader < self->ops + self->count; reader++)
        if (fuser_sole_producer(self, reader) == &self->ops[index])
            return reader;
    return NULL;
}

/* The fused op takes the place of the last, since that may add a residual that is made late. */
void fuse_separable(fuser *self, size_t index)
{
    op *depthwise = &self->ops[index];
    if (!is_plain(depthwise) || !op_is_depthwise(depthwise))
        return;
    const op *before = fuser_sole_producer(self, depthwise);
    op *after = sole_reader(self, index);
    const bool expands = suits(before, depthwise) && ends_with_activation(before) &&
                         shape_equal(before->output, depthwise->input);
    const bool projects = suits(after, depthwise) && ends_with_activation(depthwise) &&
                          shape_equal(depthwise->output, after->input);

    op *last = projects ? after : depthwise;
    op fused = *last;
    fused.kind = OP_SEPARABLE;
    fused.layer = depthwise->layer;
    fused.window = depthwise->window;
    fused.input = (expands ? before : depthwise)->input;
    fused.separable = (separable_setting){.channels = depthwise->input.channels};
    fused.tensors[SLOT_INPUT] = (expands ? before : depthwise)->tensors[SLOT_INPUT];
    fused.tensors[SLOT_WEIGHTS] = depthwise->tensors[SLOT_WEIGHTS];
    if (expands) {
        fused.tensors[SLOT_EXPANSION] = before->tensors[SLOT_WEIGHTS];
        fused.separable.expanded = before->epilogue.activation;
    }
    if (projects) {
        fused.tensors[SLOT_PROJECTION] = after->tensors[SLOT_WEIGHTS];
        fused.separable.filtered = depthwise->epilogue.activation;
    }
    if (!(expands || projects) || !fuser_allows(self, &fused))
        return;
    *last = fused;
    self->removed[index] = projects;
    if (expands)
        self->removed[before - self->ops] = true;
}
