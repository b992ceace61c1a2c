/* Fuses the four ops of a batch norm into the convolutions around it, as `fused_norms` describes.
 * Between two convolutions it then makes no pass of its own, and its result is never stored.
 *
 * Three of the four take part in the ranks' exchanges, and fuse only into the op next to them, so
 * that those keep their order whatever each rank's device accepts. */
#include "device/norm_view.h"
#include "plan/fuser.h"

/* A norm and the activation after it. One that does not rise is an op apart, since its derivative
 * reads the norm's result. */
typedef struct {
    const op *norm;
    size_t last; /* the index of the op that applies `activation` */
    activation activation;
    int result, saved; /* tensor numbers: what convs read, and where the derivative is taken */
} normalization;

static bool only_activates(const op *self)
{
    return !self->pooled && !op_has(self, SLOT_RESIDUAL) && self->epilogue.dropout == 0 &&
           self->epilogue.derivative.kind == ACTIVATION_NONE;
}

static normalization normalization_at(const fuser *self, size_t index)
{
    const op *norm = &self->ops[index], *next = norm + 1;
    const int output = norm->tensors[SLOT_OUTPUT].id;
    if (!op_has_epilogue(norm) && index + 1 < self->count && next->kind == OP_MAP &&
        next->tensors[SLOT_INPUT].id == output && only_activates(next))
        return (normalization){norm, index + 1, next->epilogue.activation,
                               next->tensors[SLOT_OUTPUT].id, output};
    return (normalization){norm, index, norm->epilogue.activation, output, output};
}

/* Makes `conv` read the norm's input in place of its result. Returns the reads that this ends. */
static int read_through(const fuser *self, op *conv, normalization from)
{
    const bool is_backward = conv->kind == OP_CONV_BACKWARD;
    const bool derives = is_backward && conv->tensors[SLOT_SAVED].id == from.saved &&
                         conv->epilogue.derivative.kind == from.activation.kind;
    if ((conv->kind != OP_CONV && !is_backward) || conv->tensors[SLOT_INPUT].id != from.result ||
        !shape_equal(conv->input, from.norm->input) ||
        (is_backward && (conv->epilogue.dropout > 0 || op_has(conv, SLOT_SAVED) != derives)))
        return 0;
    conv->tensors[SLOT_INPUT] = from.norm->tensors[SLOT_INPUT];
    conv->tensors[SLOT_BEFORE_MOMENTS] = from.norm->tensors[SLOT_MOMENTS];
    conv->tensors[SLOT_BEFORE_WEIGHTS] = from.norm->tensors[SLOT_WEIGHTS];
    conv->norms.before = from.norm->norm;
    conv->norms.activation = from.activation;
    if (derives)
        conv->tensors[SLOT_SAVED] = (tensor){0};
    return fuser_allows(self, conv) ? 1 + derives : 0;
}

void fuse_norm_forward(fuser *self, size_t index)
{
    if (self->ops[index].kind != OP_NORM || !only_activates(&self->ops[index]))
        return;
    const normalization from = normalization_at(self, index);
    int reads = self->usages[from.result].readers;
    if (from.saved != from.result)
        reads += self->usages[from.saved].readers - 1;
    size_t end = from.last + 1;
    for (; end < self->count && reads > 0; end++) {
        if (self->ops[end].tensors[SLOT_INPUT].id != from.result)
            continue;
        op tried = self->ops[end];
        reads -= read_through(self, &tried, from);
    }
    if (reads > 0)
        return;
    tensor running = from.norm->tensors[SLOT_RUNNING];
    for (op *reader = self->ops + from.last + 1; reader < self->ops + end; reader++)
        if (read_through(self, reader, from) > 0 && reader->kind == OP_CONV) {
            reader->tensors[SLOT_RUNNING] = running;
            running = (tensor){0};
        }
    self->removed[index] = self->removed[from.last] = true;
}

void fuse_norm_sums(fuser *self, size_t index)
{
    const op *sums = &self->ops[index];
    const bool is_forward = sums->kind == OP_NORM_STATISTICS;
    if ((!is_forward && sums->kind != OP_NORM_WEIGHT_GRADIENT) || index == 0)
        return;
    op fused = self->ops[index - 1];
    if (sums->pooled)
        fused.tensors[SLOT_BEFORE_INDICES] = sums->tensors[SLOT_INDICES];
    if (fused.kind != (is_forward ? OP_CONV : OP_CONV_BACKWARD) || (is_forward && fused.pooled) ||
        fused.tensors[SLOT_OUTPUT].id !=
            sums->tensors[is_forward ? SLOT_INPUT : SLOT_GRADIENT].id ||
        !shape_equal(op_reduced_shape(&fused), sums->input))
        return;
    if (is_forward) {
        fused.tensors[SLOT_AFTER_MOMENTS] = sums->tensors[SLOT_MOMENTS];
    } else {
        const bool reads_through = op_has(&fused, SLOT_BEFORE_WEIGHTS);
        if (reads_through &&
            fused.tensors[SLOT_BEFORE_MOMENTS].id != sums->tensors[SLOT_MOMENTS].id)
            return;
        fused.tensors[SLOT_BEFORE_INPUT] = reads_through ? (tensor){0} : sums->tensors[SLOT_INPUT];
        fused.tensors[SLOT_BEFORE_MOMENTS] = sums->tensors[SLOT_MOMENTS];
        fused.tensors[SLOT_BEFORE_SUMS] = sums->tensors[SLOT_WEIGHT_GRADIENT];
        fused.norms.before = sums->norm;
    }
    if (!fuser_allows(self, &fused))
        return;
    self->ops[index - 1] = fused;
    self->removed[index] = true;
}

void fuse_norm_backward(fuser *self, size_t index)
{
    const op *norm = &self->ops[index];
    if (norm->kind != OP_NORM_BACKWARD || op_has_epilogue(norm) || index + 1 == self->count)
        return;
    op fused = self->ops[index + 1];
    const int id = norm->tensors[SLOT_OUTPUT].id;
    if (fused.kind != OP_CONV_BACKWARD || fused.pooled || fused.tensors[SLOT_GRADIENT].id != id ||
        self->usages[id].readers != 1 || !shape_equal(fused.output, norm->input))
        return;
    static const op_slot carried[][2] = {
        {SLOT_GRADIENT, SLOT_GRADIENT},     {SLOT_INDICES, SLOT_INDICES},
        {SLOT_AFTER_INPUT, SLOT_INPUT},     {SLOT_AFTER_MOMENTS, SLOT_MOMENTS},
        {SLOT_AFTER_WEIGHTS, SLOT_WEIGHTS}, {SLOT_AFTER_SUMS, SLOT_WEIGHT_GRADIENT}};
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        fused.tensors[carried[i][0]] = norm->tensors[carried[i][1]];
    fused.pooled = norm->pooled;
    fused.norms.after = norm->norm;
    if (!fuser_allows(self, &fused))
        return;
    self->ops[index + 1] = fused;
    self->removed[index] = true;
}
