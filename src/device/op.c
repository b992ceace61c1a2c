/* The sizes, directions and costs of an op's operands, as its row in operands.c has them. */
#include "device/norm_view.h"
#include "device/operands.h"

bool op_takes_epilogue(op_kind kind)
{
    return op_definitions[kind].operands[SLOT_RESIDUAL].access != ACCESS_NONE;
}

bool op_has_epilogue(const op *self)
{
    const op_epilogue *epilogue = &self->epilogue;
    return op_has(self, SLOT_RESIDUAL) || epilogue->activation.kind != ACTIVATION_NONE ||
           epilogue->dropout > 0 || epilogue->derivative.kind != ACTIVATION_NONE;
}

bool op_is_flat(op_kind kind)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (op_definitions[kind].operands[slot].size == SIZE_OF_RANGE)
            return true;
    return false;
}

element_type op_precision(const op *self)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (type_is_half(self->tensors[slot].type))
            return self->tensors[slot].type;
    return TYPE_F32;
}

static bool is_allowed(element_type type, operand_type rule, element_type precision)
{
    const element_type allowed[][2] = {
        [HOLDS_F32] = {TYPE_F32},
        [HOLDS_PRECISION] = {precision},
        [HOLDS_EITHER] = {precision, TYPE_F32},
        [HOLDS_U8] = {TYPE_U8},
        [HOLDS_I32] = {TYPE_I32},
        [HOLDS_U8_OR_F32] = {TYPE_U8, TYPE_F32},
        [HOLDS_U8_OR_I32] = {TYPE_U8, TYPE_I32},
        [HOLDS_I32_OR_F32] = {TYPE_I32, TYPE_F32},
    };
    return type == allowed[rule][0] || type == allowed[rule][1];
}

bool op_can_store(const op *self, element_type type)
{
    return is_allowed(type, op_operand_of(self, SLOT_OUTPUT)->type, op_precision(self));
}

static const char *fault_of(const op *self, op_slot slot, element_type precision)
{
    const op_operand *operand = op_operand_of(self, slot);
    if (!op_has(self, slot))
        return operand->access == ACCESS_NONE || operand->is_optional ? NULL : "is missing";
    if (operand->access == ACCESS_NONE)
        return "is not one of its operands";
    return is_allowed(self->tensors[slot].type, operand->type, precision) ? NULL
                                                                          : "has the wrong type";
}

xarxa_status op_check(const op *self)
{
    const element_type precision = op_precision(self);
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const char *fault = fault_of(self, slot, precision);
        if (fault)
            return FAIL(XARXA_ERROR_DEVICE, "layer %s, %s: %s %s; this is a fault in xarxa",
                        self->layer, op_name(self->kind), op_slot_names[slot], fault);
    }
    return XARXA_OK;
}

size_t op_weight_rows(const op *self)
{
    const size_t taps = (size_t)self->window.kernel.height * self->window.kernel.width;
    if (op_is_conv(self))
        return taps * (self->input.channels / self->groups);
    return self->kind == OP_SEPARABLE ? taps : shape_size(self->input);
}

static shape stored_output(const op *self)
{
    return self->pooled ? shape_pooled(self->output) : self->output;
}

shape op_result_shape(const op *self)
{
    return op_operand_of(self, SLOT_OUTPUT)->size == SIZE_OF_INPUT ? self->input
                                                                   : stored_output(self);
}

static size_t batch_of(const op *self, shape sample)
{
    return size_multiply((size_t)self->batch, shape_size(sample));
}

static size_t matrix_of(const op *self, size_t rows, int columns)
{
    return size_multiply(rows + self->has_bias, parameter_stride(columns));
}

size_t op_state_size(const op *self)
{
    const size_t channels = (size_t)self->output.channels;
    if (self->kind == OP_RECURRENT)
        return 2 * channels;
    const int capacity = self->attention.capacity;
    return size_multiply(channels, parameter_stride(capacity) + (size_t)capacity);
}

static size_t table_size(const op *self)
{
    const int rows = self->table.rows, channels = self->output.channels;
    return self->table.by_columns ? size_multiply((size_t)channels, parameter_stride(rows))
                                  : size_multiply((size_t)rows, parameter_stride(channels));
}

size_t op_elements(const op *self, op_slot slot)
{
    if (!op_has(self, slot))
        return 0;
    const size_t stride = parameter_stride(self->output.channels);
    switch (op_operand_of(self, slot)->size) {
    case SIZE_OF_INPUT:
        return batch_of(self, self->input);
    case SIZE_OF_OUTPUT:
        return batch_of(self, stored_output(self));
    case SIZE_OF_REST:
        return batch_of(self, self->output) - batch_of(self, self->input);
    case SIZE_OF_FACTOR:
        return batch_of(self, self->broadcast ? shape_flat(self->input.channels) : self->input);
    case SIZE_OF_MATRIX:
        return matrix_of(self, op_weight_rows(self), self->output.channels);
    case SIZE_OF_ROW:
        return stride;
    case SIZE_OF_TWO_ROWS:
        return 2 * stride;
    case SIZE_OF_TWO_INPUT_ROWS:
        return 2 * parameter_stride(self->input.channels);
    case SIZE_OF_NORM_INPUT:
        return batch_of(self, op_reduced_shape(self));
    case SIZE_OF_UNPOOLED:
        return batch_of(self, self->output);
    case SIZE_OF_RANGE:
        return self->count;
    case SIZE_OF_ONE:
        return 1;
    case SIZE_OF_SAMPLES:
        return size_add(size_multiply(op_takes_rows(self) ? self->data.rows : (size_t)self->batch,
                                      op_sample_step(self)),
                        self->data.overlap);
    case SIZE_OF_TARGETS:
        return size_add(size_multiply(self->data.staged ? (size_t)self->batch : self->data.rows,
                                      op_target_step(self)),
                        self->data.overlap);
    case SIZE_OF_EPOCH:
        return self->data.positions;
    case SIZE_OF_STEP:
        return sizeof(step_state);
    case SIZE_OF_SCALER:
        return LOSS_SCALER_FLOATS;
    case SIZE_OF_FIELDS:
        return batch_of(self, shape_flat(self->fields));
    case SIZE_OF_BOUNDS:
        return (size_t)self->fields + 1;
    case SIZE_OF_ENCODING:
        return 3 * parameter_stride(op_encoded_inputs(self));
    case SIZE_OF_RAMPS:
        return RAMP_ROWS * parameter_stride(self->input.channels);
    case SIZE_OF_SAMPLE_ROWS:
        return size_multiply(2 * stride, (size_t)self->batch);
    case SIZE_OF_EXPANSION:
        return matrix_of(self, (size_t)self->input.channels, self->separable.channels);
    case SIZE_OF_FILTERS:
        return matrix_of(self, op_weight_rows(self), self->separable.channels);
    case SIZE_OF_PROJECTION:
        return matrix_of(self, (size_t)self->separable.channels, self->output.channels);
    case SIZE_OF_BATCH:
        return (size_t)self->batch;
    case SIZE_OF_CHOICES:
        return size_multiply(2 * (size_t)self->batch, shape_pixels(self->input));
    case SIZE_OF_TABLE:
        return table_size(self);
    case SIZE_OF_QUERIES:
        return batch_of(self, shape_sequence(self->input.width, self->attention.heads));
    case SIZE_OF_RECURRENCE:
        return matrix_of(self, (size_t)self->output.channels, self->input.channels);
    case SIZE_OF_GATES:
        return size_add(batch_of(self, self->input), batch_of(self, self->output));
    case SIZE_OF_STATE:
        return op_state_size(self);
    }
    return 0;
}

size_t op_bytes(const op *self, op_slot slot)
{
    return size_multiply(op_elements(self, slot), type_size(self->tensors[slot].type));
}

bool op_reads(const op *self, op_slot slot)
{
    return op_has(self, slot) && op_operand_of(self, slot)->access != ACCESS_WRITE;
}

bool op_writes(const op *self, op_slot slot)
{
    const operand_access access = op_operand_of(self, slot)->access;
    return op_has(self, slot) &&
           (access == ACCESS_READ_OR_UPDATE ? self->updates : access != ACCESS_READ);
}

bool op_spans_data(const op *self, op_slot slot)
{
    const operand_size size = op_operand_of(self, slot)->size;
    return op_takes_rows(self) && (size == SIZE_OF_SAMPLES || size == SIZE_OF_TARGETS);
}

static double separable_flops(const op *self)
{
    const double terms = (double)(op_has(self, SLOT_EXPANSION) ? shape_size(self->input) : 0) +
                         (double)shape_pixels(self->output) * (double)op_weight_rows(self) +
                         (double)(op_has(self, SLOT_PROJECTION) ? shape_size(self->output) : 0);
    return 2.0 * self->batch * self->separable.channels * terms;
}

/* Two products forward and four backward, over the pairs of steps that see each other. A cache is
 * taken to be half full. */
static double attention_flops(const op *self)
{
    const double steps = self->input.width;
    const double seen = self->kind == OP_CACHED_ATTENTION ? self->attention.capacity / 2.0
                        : self->attention.causal          ? (steps + 1) / 2
                                                          : steps;
    return (op_has(self, SLOT_GRADIENT) ? 8 : 4) * seen * (double)batch_of(self, self->output);
}

double op_flops(const op *self)
{
    if (self->kind == OP_ATTENTION || self->kind == OP_ATTENTION_BACKWARD ||
        self->kind == OP_CACHED_ATTENTION)
        return attention_flops(self);
    if (op_operand_of(self, SLOT_WEIGHTS)->size == SIZE_OF_RECURRENCE)
        return 2.0 * (1 + op_has(self, SLOT_WEIGHT_GRADIENT)) * self->output.channels *
               (double)batch_of(self, self->input);
    if (self->kind == OP_SEPARABLE)
        return separable_flops(self);
    if (op_operand_of(self, SLOT_WEIGHTS)->size != SIZE_OF_MATRIX)
        return 0;
    const int products = op_has(self, SLOT_OUTPUT) + op_learns(self);
    /* A lookup takes a row for each field of each sample, and the inputs' shifts once. */
    const double rows = (double)op_weight_rows(self);
    const bool looks_up = op_has(self, SLOT_FIELDS) || op_has(self, SLOT_RAMPS);
    const double terms = looks_up ? (double)self->batch * self->fields + rows : self->batch * rows;
    return 2.0 * products * (double)shape_size(self->output) * terms;
}

double op_traffic(const op *self)
{
    double bytes = 0;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (!op_has(self, slot))
            continue;
        double size = (double)op_bytes(self, slot);
        if (op_operand_of(self, slot)->size == SIZE_OF_SAMPLES)
            size = (double)(type_size(self->tensors[slot].type) * batch_of(self, self->input));
        else if (op_spans_data(self, slot))
            size *= self->batch / (double)self->data.rows;
        else if (op_operand_of(self, slot)->size == SIZE_OF_EPOCH)
            size = (double)type_size(self->tensors[slot].type) * self->batch;
        else if (slot == SLOT_WEIGHTS && self->kind == OP_EMBEDDING)
            size = (double)(sizeof(float) * batch_of(self, self->output));
        bytes += size * (op_reads(self, slot) + op_writes(self, slot));
    }
    return bytes;
}
