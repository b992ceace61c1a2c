/* The values of the conformance suite's operands. */
#include "conformance/cases.h"

#include "base/precision.h"

#include <math.h>
#include <string.h>

static int32_t integer_bound(const op *self, op_slot slot)
{
    if (slot == SLOT_ORDER)
        return (int32_t)self->data.rows;
    if (slot == SLOT_BEFORE_INDICES)
        return 4;
    if (slot == SLOT_INDICES)
        return self->pooled ? 4 : self->window.kernel.height * self->window.kernel.width;
    return slot == SLOT_TARGETS ? MAX(self->input.channels, 2) : 256;
}

/* The columns of an operand whose rows are padded; else 0. */
static int columns_of(const op *self, op_slot slot)
{
    const operand_size size = op_operand_of(self, slot)->size;
    if (size == SIZE_OF_RECURRENCE)
        return self->input.channels;
    if (size == SIZE_OF_TABLE)
        return self->table.by_columns ? self->table.rows : self->output.channels;
    const bool is_padded = size == SIZE_OF_MATRIX || size == SIZE_OF_ROW ||
                           size == SIZE_OF_TWO_ROWS || size == SIZE_OF_SAMPLE_ROWS;
    return is_padded ? self->output.channels : 0;
}

/* One place in six of a sequence's or a picture's targets is to be ignored. */
static bool is_ignored(const op *self, op_slot slot, uint64_t key, size_t place)
{
    return slot == SLOT_TARGETS && self->input.kind != SHAPE_FLAT &&
           random_at(~key, place) % 6 == 0;
}

/* The values of the ops on sequences that are not just any number. False for the others. */
static bool sequence_value(float *value, const op *self, op_slot slot, uint64_t key, size_t index)
{
    const int channels = self->input.channels;
    const float unit = (float)random_unit(key, index);
    if (slot == SLOT_LENGTHS) /* some reach beyond the room */
        *value = (float)(1 + random_below(key, index,
                                          self->input.width * self->length_rule.divisor + 2));
    else if (slot == SLOT_INPUT && self->input.kind == SHAPE_FLAT &&
             self->output.kind == SHAPE_SEQUENCE) /* tokens, and a few numbers that are none */
        *value = (float)(random_below(key, index, self->table.rows + 2) - 1);
    else if (slot == SLOT_LOG_SUMS)
        *value = logf((float)self->input.width) + unit;
    else if (slot == SLOT_GATES)
        *value = unit;
    else if (op_operand_of(self, slot)->size == SIZE_OF_RECURRENCE) /* larger ones are chaotic */
        *value = (2 * unit - 1) / sqrtf((float)self->output.channels);
    else if (channels > 0 && index % (size_t)channels == 0 &&
             is_ignored(self, slot, key, index / (size_t)channels))
        *value = NAN;
    else
        return false;
    return true;
}

/* The norm that a conv reads through gives odd multiples of 1/256. Those keep clear of where an
 * activation's slope jumps, which rounding would otherwise put on either side. */
static float before_norm_at(const op *self, op_slot slot, uint64_t key, size_t index)
{
    const uint64_t bits = random_at(key, index);
    const float grid = (float)((int)(bits % 129) - 64) / 32;
    if (slot == SLOT_INPUT)
        return grid;
    const size_t stride = parameter_stride(self->input.channels);
    if (index % stride >= (size_t)self->input.channels)
        return 0;
    if (slot == SLOT_BEFORE_WEIGHTS)
        return index < stride ? (float)((int)(bits % 5) - 2) : grid + 1.0f / 256;
    return index < stride ? grid / 2 : (bits % 2 ? 4.0f : 1.0f) - self->norms.before.epsilon;
}

static float float_at(const op *self, op_slot slot, uint64_t key, size_t index)
{
    if (op_operand_of(self, slot)->size == SIZE_OF_TWO_INPUT_ROWS ||
        (slot == SLOT_INPUT && op_has(self, SLOT_BEFORE_WEIGHTS)))
        return before_norm_at(self, slot, key, index);
    const size_t stride = parameter_stride(MAX(self->output.channels, 1));
    const int columns = columns_of(self, slot);
    if (columns > 0 && index % parameter_stride(columns) >= (size_t)columns)
        return 0;
    float special;
    if (sequence_value(&special, self, slot, key, index))
        return special;
    const float unit = (float)random_unit(key, index);
    if (slot == SLOT_SQUARED_NORM && self->kind == OP_LOSS_SCALE)
        return key % 4 == 0 ? INFINITY : key % 4 == 1 ? NAN : 1e30f * unit;
    if (slot == SLOT_CLASS_WEIGHTS && self->data.loss == LOSS_PINBALL)
        return unit;
    const bool is_variance =
        (slot == SLOT_MOMENTS || slot == SLOT_AFTER_MOMENTS) && index / stride % 2 == 1;
    if (is_variance || slot == SLOT_SQUARES || slot == SLOT_SQUARED_NORM ||
        slot == SLOT_CLASS_WEIGHTS || slot == SLOT_SAMPLE_WEIGHTS)
        return 0.25f + unit;
    /* Sometimes most inputs are zeros, as after a rectifier; sometimes they lie far from zero,
     * which strains exponentials and variances. */
    const uint64_t style = key % 4;
    if ((slot == SLOT_INPUT || slot == SLOT_SAVED) && style == 0)
        return unit < 0.6f ? 0 : 5 * unit - 4;
    if (slot == SLOT_INPUT && style == 1 && self->kind == OP_NORM_STATISTICS)
        return 300 + unit;
    if (slot == SLOT_INPUT && style == 1 && self->kind == OP_ATTENTION)
        return (2 * unit - 1) * 3;
    const bool wide =
        (slot == SLOT_INPUT || slot == SLOT_SAVED) && style == 1 && op_flops(self) == 0;
    return (2 * unit - 1) * (wide ? 12.0f : 1.0f);
}

/* The op that judges a step meets every limit; the others get scales that keep errors comparable.
 */
static loss_scaler scaler_for(const op *self, uint64_t key)
{
    static const float scales[] = {0, LOSS_SCALE_LEAST, 1, 1024, 65536, LOSS_SCALE_GREATEST};
    static const float counts[] = {0, 1, 7, LOSS_SCALE_STREAK - 1, LOSS_SCALE_STREAK - 1};
    const bool judges = self->kind == OP_LOSS_SCALE;
    return (loss_scaler){.scale = judges ? scales[random_at(key, 0) % COUNT_OF(scales)] : 4,
                         .unscale = key % 4 == 0 ? 0 : 0.5f,
                         .first_correction = 1.75f,
                         .second_correction = 1.125f,
                         .taken = counts[random_at(key, 1) % COUNT_OF(counts)],
                         .skipped = counts[random_at(key, 2) % COUNT_OF(counts)],
                         .streak = counts[random_at(key, 3) % COUNT_OF(counts)]};
}

/* Numbers, which in some cases come in long runs; a few categories; and hundreds. */
int case_field_inputs(const op *self, int field)
{
    const uint64_t key = random_at((uint64_t)self->batch, (uint64_t)self->fields);
    const uint64_t bits = random_at(key, (uint64_t)field);
    if (bits % 16 >= (key % 3 == 0 ? 1 : 10))
        return 1;
    return 2 + (int)(bits / 16 % (bits % 16 == 0 ? 1500 : 20));
}

static void fill_bounds(const op *self, int32_t *bounds)
{
    bounds[0] = 0;
    for (int field = 0; field < self->fields; field++)
        bounds[field + 1] = bounds[field] + case_field_inputs(self, field);
}

/* One category in eight is missing. */
static void fill_fields(const op *self, uint64_t key, float *values)
{
    for (size_t i = 0, count = op_elements(self, SLOT_INPUT); i < count; i++) {
        const uint64_t inputs = (uint64_t)case_field_inputs(self, (int)(i % (size_t)self->fields));
        const uint64_t bits = random_at(~key, i), category = bits / 8 % inputs;
        values[i] = inputs == 1     ? float_at(self, SLOT_INPUT, key, i)
                    : bits % 8 == 0 ? -1
                                    : (float)category;
    }
}

/* Staircases of `bins` ramps on one input, some with gaps; and among them ramps that overlap, ones
 * that do not rise, and numbers that are no input's. */
static void fill_ramps(const op *self, uint64_t key, float *values)
{
    const size_t stride = parameter_stride(self->input.channels), bins = (size_t)self->ramps.bins;
    const float width = 4 / (float)MIN(bins, 16);
    memset(values, 0, RAMP_ROWS * stride * sizeof *values);
    for (size_t i = 0; i < (size_t)self->input.channels; i++) {
        const uint64_t kind = random_at(~key, i) % (4 * bins + 4);
        const size_t stair = i / bins, step = i % bins, middle = bins / 2;
        const float place = (float)step - (float)middle + 0.3125f, start = place * width;
        float *ramp = values + i;
        ramp[RAMP_INPUT * stride] = (float)(random_below(key, stair, self->ramps.inputs + 2) - 1);
        ramp[RAMP_START * stride] = start;
        ramp[RAMP_END * stride] = kind == 0   ? start - 1
                                  : kind == 1 ? start + 2 * width
                                  : kind == 2 ? start + width / 2
                                              : (place + 1) * width;
        ramp[RAMP_HEIGHT * stride] = 2 * (float)random_unit(key, stride + i) - 1;
        ramp[RAMP_SHIFT * stride] = (float)random_unit(key, 2 * stride + i) - 0.5f;
    }
}

void case_fill(const op *self, op_slot slot, uint64_t key, void *values)
{
    if (slot == SLOT_STEP) {
        const size_t room = op_has(self, SLOT_ORDER) ? self->data.positions - (size_t)self->batch
                            : self->kind == OP_CACHED_ATTENTION
                                ? (size_t)(self->attention.capacity - self->input.width)
                                : 99;
        const step_state step = {key, (uint32_t)(key % (room + 1)), 0.25f, 0.5f, 1.25f, 1.5f, 0};
        memcpy(values, &step, sizeof step);
        return;
    }
    if (slot == SLOT_SCALER) {
        *(loss_scaler *)values = scaler_for(self, key);
        return;
    }
    if (slot == SLOT_RAMPS) {
        fill_ramps(self, key, values);
        return;
    }
    if (slot == SLOT_FIELDS) {
        fill_bounds(self, values);
        return;
    }
    if (slot == SLOT_INPUT && op_has(self, SLOT_FIELDS)) {
        fill_fields(self, key, values);
        return;
    }
    const element_type type = self->tensors[slot].type;
    const bool is_real = type == TYPE_F32 || type_is_half(type);
    const uint64_t bound = is_real ? 1 : (uint64_t)integer_bound(self, slot);
    for (size_t i = 0, count = op_elements(self, slot); i < count; i++) {
        if (is_real)
            element_store(type, values, i, float_at(self, slot, key, i));
        else if (type == TYPE_U8)
            ((uint8_t *)values)[i] = (uint8_t)(random_at(key, i) % bound);
        else
            ((int32_t *)values)[i] =
                is_ignored(self, slot, key, i) ? -100 : (int32_t)(random_at(key, i) % bound);
    }
}
