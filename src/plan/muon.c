/* Muon: a matrix moves along its momentum, made nearly orthogonal by Newton-Schulz iterations.
 * Those are a linear layer's own products, always in FP32, with weighted sums between them. A
 * matrix's padding is zeros, which the products keep, so all of its `stride` columns take part. */
#include "plan/plan.h"

#include <math.h>

/* K. Jordan's polynomial, X' = a X + (b A + c A^2) X with A = X X^T. Three rounds lift a singular
 * value of a fortieth of the norm to about 1. */
enum { ROUNDS = 3 };
static const double linear_term = 3.4445, cubic_term = -4.775, quintic_term = 2.0315;

typedef struct {
    program *program;
    int rows, columns; /* as the matrix lies: a row an input */
} orthogonalizer;

static bool is_last_matrix(const network *self, const layer *trained)
{
    for (const layer *later = trained + 1; later < self->layers + self->count; later++)
        if (later->kind->has_matrix)
            return false;
    return true;
}

size_t plan_muon_size(const plan_setting *setting, const layer *trained)
{
    const parameter *matrix = trained->parameters;
    if (setting->optimizer.kind != OPTIMIZER_MUON || !trained->kind->has_matrix ||
        layer_shares_weights(trained) || matrix->is_fixed ||
        is_last_matrix(setting->network, trained))
        return 0;
    /* The groups of a conv are separate matrices, side by side. */
    if (matrix->rank > 2 && trained->groups > 1)
        return 0;
    return (size_t)matrix->taps * (size_t)matrix->channels * parameter_stride(matrix->columns);
}

/* Whether the output of layer `index` meets nothing but batch norms that learn, perhaps after
 * maxima. Its size then makes no difference. */
static bool is_normalized(const network *self, int index)
{
    const layer *reader = NULL;
    for (const layer *each = self->layers + index + 1; each < self->layers + self->count; each++) {
        if (!layer_reads(each, index))
            continue;
        if (reader)
            return false;
        reader = each;
    }
    if (reader && reader->kind->takes_maxima)
        return is_normalized(self, (int)(reader - self->layers));
    return reader && layer_learns_from_batch(reader);
}

static op *add_op(program *self, op added, op_slot result)
{
    added.layer = "optimizer";
    added.backward = true;
    added.batch = MAX(added.batch, 1);
    added.tensors[result] = program_tensor(self, TYPE_F32);
    return program_add(self, added);
}

static tensor squared_norm_of(program *self, tensor values, size_t count)
{
    const op sum = {
        .kind = OP_SQUARED_NORM, .count = count, .tensors = {[SLOT_WEIGHT_GRADIENT] = values}};
    return add_op(self, sum, SLOT_OUTPUT)->tensors[SLOT_OUTPUT];
}

static op sum_of(size_t count, double own, tensor input, double factor, tensor other)
{
    return (op){.kind = OP_WEIGHTED_SUM,
                .layer = "optimizer",
                .backward = true,
                .batch = 1,
                .count = count,
                .factors = {(float)own, (float)factor},
                .tensors = {[SLOT_INPUT] = input, [SLOT_OTHER] = other}};
}

static tensor result_of(program *self, op added)
{
    return add_op(self, added, SLOT_OUTPUT)->tensors[SLOT_OUTPUT];
}

/* `left` is dense, of `rows` by `terms`, and `right` has the matrix's columns. */
static tensor multiply(const orthogonalizer *self, tensor left, int rows, int terms, tensor right,
                       tensor added)
{
    return result_of(
        self->program,
        (op){.kind = OP_LINEAR,
             .batch = rows,
             .input = shape_flat(terms),
             .output = shape_flat(self->columns),
             .tensors = {[SLOT_INPUT] = left, [SLOT_WEIGHTS] = right, [SLOT_RESIDUAL] = added}});
}

/* Y + Y (b A + c A^2) with A = Y^T Y, which is the gradient of a layer's weights. */
static tensor round_by_columns(const orthogonalizer *self, tensor y, double b, double c)
{
    const int rows = self->rows, side = self->columns;
    const op gram = {.kind = OP_LINEAR_BACKWARD,
                     .batch = rows,
                     .input = shape_flat(side),
                     .output = shape_flat(side),
                     .tensors = {[SLOT_INPUT] = y, [SLOT_GRADIENT] = y, [SLOT_WEIGHTS] = y}};
    const tensor a =
        add_op(self->program, gram, SLOT_WEIGHT_GRADIENT)->tensors[SLOT_WEIGHT_GRADIENT];
    const tensor square = multiply(self, a, side, side, a, (tensor){0});
    const tensor sum = result_of(self->program, sum_of((size_t)side * side, b, a, c, square));
    return multiply(self, y, rows, side, sum, y);
}

/* The same as Y + A (b Y + c A Y) with A = Y Y^T, which is the gradient of a layer's input. */
static tensor round_by_rows(const orthogonalizer *self, tensor y, double b, double c)
{
    const int side = self->rows;
    const tensor a =
        result_of(self->program,
                  (op){.kind = OP_LINEAR_BACKWARD,
                       .batch = side,
                       .input = shape_flat(side),
                       .output = shape_flat(self->columns),
                       .tensors = {[SLOT_INPUT] = y, [SLOT_GRADIENT] = y, [SLOT_WEIGHTS] = y}});
    const tensor cube = multiply(self, a, side, side, y, (tensor){0});
    const size_t count = (size_t)side * (size_t)self->columns;
    return multiply(self, a, side, side, result_of(self->program, sum_of(count, b, y, c, cube)), y);
}

/* The result is short of a factor, `*scale`: leaving out the linear term's lets a product's
 * epilogue add that term. */
static tensor orthogonalize(const orthogonalizer *self, tensor direction, double *scale)
{
    const size_t count = (size_t)self->rows * (size_t)self->columns;
    op normalizing = sum_of(count, 1, direction, 0, (tensor){0});
    normalizing.tensors[SLOT_SQUARED_NORM] = squared_norm_of(self->program, direction, count);
    tensor y = result_of(self->program, normalizing);
    *scale = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const double b = cubic_term / linear_term * pow(*scale, 2);
        const double c = quintic_term / linear_term * pow(*scale, 4);
        y = self->rows >= self->columns ? round_by_columns(self, y, b, c)
                                        : round_by_rows(self, y, b, c);
        *scale *= linear_term;
    }
    return y;
}

static tensor emit_direction(program *self, const plan_setting *setting, size_t offset,
                             size_t count, tensor squared_norm)
{
    const plan_state *state = &setting->state;
    return result_of(self,
                     (op){.kind = OP_MOMENTUM,
                          .count = count,
                          .optimizer = {.momentum = setting->optimizer.momentum,
                                        .clip = setting->optimizer.clip},
                          .tensors = {[SLOT_WEIGHT_GRADIENT] = tensor_from(state->gradient, offset),
                                      [SLOT_VELOCITY] = tensor_from(state->velocity, offset),
                                      [SLOT_SQUARED_NORM] = squared_norm,
                                      [SLOT_SCALER] = state->scaler}});
}

static void emit_rounding(const orthogonalizer *self, tensor rounded, tensor weights)
{
    program_add(self->program, (op){.kind = OP_MAP,
                                    .layer = "optimizer",
                                    .backward = true,
                                    .batch = self->rows,
                                    .input = shape_flat(self->columns),
                                    .output = shape_flat(self->columns),
                                    .tensors = {[SLOT_INPUT] = weights, [SLOT_OUTPUT] = rounded}});
}

void plan_emit_muon(program *self, const plan_setting *setting, const layer *trained,
                    tensor squared_norm)
{
    const plan_state *state = &setting->state;
    const size_t count = plan_muon_size(setting, trained), offset = trained->weights_offset;
    const int outputs = trained->parameters[0].columns, stride = (int)parameter_stride(outputs);
    const orthogonalizer matrix = {self, (int)(count / (size_t)stride), stride};
    const tensor weights = tensor_from(state->weights, offset);
    double scale;
    tensor change =
        orthogonalize(&matrix, emit_direction(self, setting, offset, count, squared_norm), &scale);
    scale *= setting->muon_rate;

    /* Where the weights' size does not matter it is held, in the place of decay, so that a rate is
     * always the same share of it. */
    const bool holds = is_normalized(setting->network, (int)(trained - setting->network->layers));
    const float decay = setting->optimizer.weight_decay;
    if (!holds && decay > 0) {
        change = result_of(self, sum_of(count, scale, change, decay, weights));
        scale = 1;
    }
    op step = sum_of(count, holds ? sqrt(outputs) : 1, weights, -scale, change);
    if (holds)
        step.tensors[SLOT_SQUARED_NORM] = squared_norm_of(self, weights, count);
    step.tensors[SLOT_STEP] = state->step;
    step.tensors[SLOT_SCALER] = state->scaler;
    step.tensors[SLOT_OUTPUT] = weights;
    program_add(self, step);
    if (tensor_present(state->rounded))
        emit_rounding(&matrix, tensor_from(state->rounded, offset), weights);
}
