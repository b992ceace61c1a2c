/* Judges what a device left in a trial's memory.
 *
 * `reference` gives a 16-bit OUTPUT unrounded, in F32, so a device may be off by half a unit in the
 * last place beyond its FP32 tolerance, and no more. cuDNN alone is allowed a second rounding. */
#include "conformance/compare.h"

#include "base/precision.h"

#include <math.h>
#include <string.h>

static double greatest_of(const float *values, size_t count)
{
    double greatest = 1;
    for (size_t i = 0; i < count; i++)
        greatest = fmax(greatest, fabsf(values[i]));
    return greatest;
}

/* A product of bf16 pairs, or on tensor cores, rounds what it reads from a fused norm or conv, as
 * that one's own op would have in storing it. */
static bool rounds_its_terms(const trial *self, const char *kernel)
{
    return (strstr(kernel, "in pairs") || strstr(kernel, "tensor_product")) &&
           (op_reads_through_norm(&self->op) || op_has(&self->op, SLOT_PROJECTION));
}

/* The terms of each sum. Where sums feed one another, each further weight has a variance of 1/3. */
static double terms_of(const op *self)
{
    if (op_operand_of(self, SLOT_WEIGHTS)->size != SIZE_OF_MATRIX && self->kind != OP_SEPARABLE)
        return 1; /* attention and a time loop keep their sums near 1 */
    if (op_has(self, SLOT_GRADIENT))
        return (double)self->output.channels * MAX(self->window.kernel.height, 1) *
               MAX(self->window.kernel.width, 1);
    return (double)op_weight_rows(self) *
           (op_has(self, SLOT_EXPANSION) ? self->input.channels / 3.0 : 1) *
           (op_has(self, SLOT_PROJECTION) ? self->separable.channels / 3.0 : 1);
}

static double error_share(const trial *self, const char *kernel)
{
    if (rounds_its_terms(self, kernel))
        return op_precision(&self->op) == TYPE_BF16 ? 0x1p-7 : 0x1p-10;
    return strstr(kernel, "winograd") ? 5e-5 : 1e-5;
}

/* Errors are measured against the tensor's greatest value, since a sum that cancels is no more
 * exact than its terms. A float has 6e-8, and a sum of n terms loses about sqrt(n) times that.
 * Winograd's transforms multiply by up to 8 on each side before they cancel again. An activation
 * that saturates keeps the error of its much larger argument. An oracle that sums in FP32 adds its
 * own. */
double tolerance_of(const trial *self, const float *expected, size_t count)
{
    const op *op = &self->op;
    double scale = greatest_of(expected, count);
    if (op_flops(op) > 0)
        scale = fmax(scale, sqrt(terms_of(op)) / (1 - op->epilogue.dropout));
    return scale *
           (error_share(self, self->kernel) + (self->oracle ? error_share(self, self->oracle) : 0));
}

double rounding_of(element_type type, double value)
{
    if (type == TYPE_F32 || value == 0)
        return 0;
    return type == TYPE_F16 ? ldexp(1, MAX(ilogb(value), -14) - 11) : ldexp(1, ilogb(value) - 8);
}

bool rounds_early(const trial *self)
{
    return type_is_half(self->op.tensors[SLOT_WEIGHTS].type) && strstr(self->kernel, "cudnn");
}

static double early_rounding(const trial *self, op_slot slot, size_t index, double magnitude)
{
    const op *op = &self->op;
    if (slot == SLOT_OUTPUT)
        return self->leeway ? self->leeway[index] : 0;
    const bool from_library = slot == SLOT_WEIGHT_GRADIENT && rounds_early(self) &&
                              index / parameter_stride(op->output.channels) < op_weight_rows(op);
    return from_library ? rounding_of(op->tensors[SLOT_WEIGHTS].type, magnitude) : 0;
}

static void compare_floats(trial *self, op_slot slot)
{
    const float *expected = (const float *)(self->expected + self->offsets[slot]);
    const element_type type = self->op.tensors[slot].type;
    const size_t count = op_elements(&self->op, slot);
    /* The sizes of a mean and a variance are unrelated, and so are those of a scaler's parts. */
    const size_t run = slot == SLOT_MOMENTS || slot == SLOT_AFTER_MOMENTS ? count / 2
                       : slot == SLOT_SCALER                              ? 1
                                                                          : count;
    for (size_t first = 0; first < count; first += run) {
        const double tolerance = slot == SLOT_SCALER ? 1e-5 * expected[first] + 1e-30
                                 : slot == SLOT_OUTPUT || slot == SLOT_UNACTIVATED ||
                                         slot == SLOT_WEIGHT_GRADIENT || !op_has_norms(&self->op)
                                     ? tolerance_of(self, expected + first, run)
                                     : 1e-5 * greatest_of(expected + first, run);
        for (size_t i = first; i < first + run && !self->failure[0]; i++) {
            const double actual = element_load(type, self->actual + self->offsets[slot], i);
            if (slot == SLOT_LOSSES && isnan(expected[i]) && isnan(actual))
                continue; /* another batch's */
            const double magnitude = fabsf(expected[i]) + tolerance;
            const double early = early_rounding(self, slot, i, magnitude);
            const double rounding = early + rounding_of(type, magnitude + early);
            const double error = (fabs(actual - expected[i]) - rounding) / tolerance;
            self->worst = fmax(self->worst, error);
            if (!(error <= 1))
                snprintf(self->failure, sizeof self->failure, "value %zu of %s is %g, not %g", i,
                         op_slot_names[slot], actual, expected[i]);
        }
    }
}

/* In a fused pool, rounding can tip a near tie. So another place is right too, if the value there
 * is within the tolerance of the greatest. An exact tie must go to the first place, unless
 * Winograd's rounding has separated it, or an oracle's has made it. */
static bool is_as_great(const trial *self, size_t index, int wanted, int given, double tolerance)
{
    const shape whole = self->op.output, pooled = shape_pooled(whole);
    const size_t pixel = index / whole.channels, row = pixel / pooled.width;
    const size_t corner =
        (row / pooled.height * whole.height + row % pooled.height * 2) * whole.width +
        pixel % pooled.width * 2;
    float values[4];
    for (size_t i = 0; i < 4; i++)
        values[i] = self->unpooled[(corner + i / 2 * whole.width + i % 2) * whole.channels +
                                   index % whole.channels];
    return given < 4 && values[wanted] - values[given] <= tolerance &&
           (values[wanted] != values[given] || strstr(self->kernel, "winograd") || self->oracle);
}

static void compare_indices(trial *self)
{
    const op *op = &self->op;
    const unsigned char *expected = self->expected + self->offsets[SLOT_INDICES];
    const unsigned char *actual = self->actual + self->offsets[SLOT_INDICES];
    const size_t values = self->unpooled ? (size_t)op->batch * shape_size(op->output) : 0;
    const double tolerance = tolerance_of(self, self->unpooled, values);
    for (size_t i = 0; i < op_bytes(op, SLOT_INDICES) && !self->failure[0]; i++)
        if (actual[i] != expected[i] &&
            !(self->unpooled && is_as_great(self, i, expected[i], actual[i], tolerance)))
            snprintf(self->failure, sizeof self->failure, "byte %zu of the indices is %d, not %d",
                     i, actual[i], expected[i]);
}

static void compare_choices(trial *self)
{
    const int32_t *expected = (const int32_t *)(self->expected + self->offsets[SLOT_CHOICES]);
    const int32_t *actual = (const int32_t *)(self->actual + self->offsets[SLOT_CHOICES]);
    for (size_t i = 0; i < op_elements(&self->op, SLOT_CHOICES) && !self->failure[0]; i++)
        if (actual[i] != expected[i])
            snprintf(self->failure, sizeof self->failure, "value %zu of CHOICES is %d, not %d", i,
                     actual[i], expected[i]);
}

static void compare_with_master(trial *self)
{
    const element_type type = self->op.tensors[SLOT_WEIGHTS].type;
    const float *master = (const float *)(self->actual + self->offsets[SLOT_MASTER]);
    const uint16_t *weights = (const uint16_t *)(self->actual + self->offsets[SLOT_WEIGHTS]);
    for (size_t i = 0; i < op_elements(&self->op, SLOT_WEIGHTS) && !self->failure[0]; i++) {
        if (weights[i] != half_from_float(type, master[i]))
            snprintf(self->failure, sizeof self->failure, "weight %zu is %g, but its master is %g",
                     i, element_load(type, weights, i), master[i]);
    }
}

void compare_trial(trial *self)
{
    _Static_assert(SLOT_WEIGHTS < SLOT_MASTER, "an operand is put back once it is compared");
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (!op_writes(&self->op, slot))
            continue;
        if (slot == SLOT_INDICES)
            compare_indices(self);
        else if (slot == SLOT_CHOICES)
            compare_choices(self);
        else if (slot == SLOT_WEIGHTS && op_has(&self->op, SLOT_MASTER))
            compare_with_master(self);
        else
            compare_floats(self, slot);
        memcpy(self->actual + self->offsets[slot], self->start + self->offsets[slot],
               op_bytes(&self->op, slot));
    }
    if (!self->failure[0] && memcmp(self->actual, self->start, self->bytes) != 0)
        snprintf(self->failure, sizeof self->failure, "a guard or an input was overwritten");
}
