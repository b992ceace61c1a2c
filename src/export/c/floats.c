/* Lowers each op of a prediction plan to kernels of floats. */
#include "export/c/lowering.h"

/* A block of patches repays the pass over the weights. It is kept to a share of the output, so that
 * it adds little to the workspace. */
enum { TILE_ROWS = 4, MOST_PATCHES = 32, OUTPUTS_A_PATCH_VALUE = 4 };

bool floats_support(const device *self, const op *fused)
{
    (void)self;
    if (fused->pooled && (fused->kind != OP_CONV || op_is_depthwise(fused)))
        return false;
    return fused->kind != OP_SEPARABLE && fused->kind != OP_BLEND && !op_has_norms(fused) &&
           !op_has(fused, SLOT_UNACTIVATED);
}

argument steps_expression(routine *self, length_rule rule, int room)
{
    return routine_expression(self, "steps_left(length, %d, %d, %d)", rule.added, rule.divisor,
                              room);
}

static argument steps_of(lowering *self)
{
    const op *op = self->op;
    return op_has(op, SLOT_LENGTHS)
               ? steps_expression(self->routine, op->length_rule, op->input.width)
               : NUMBER(op->input.width);
}

static argument scratch(lowering *self, size_t count)
{
    return routine_tensor(self->routine, count, sizeof(float));
}

/* Rows of WEIGHTS, from `first` on. */
static argument weight_rows(lowering *self, const char *role, size_t first, size_t rows,
                            size_t columns)
{
    float *dense = rows_of(self->routine->source, self->op, SLOT_WEIGHTS, first + rows, columns);
    const argument constant =
        routine_floats(self->routine, role, dense ? dense + first * columns : NULL, rows * columns);
    free(dense);
    return constant;
}

/* Of a sequence with a `length`, nothing beyond that is read. */
static void lower_gather(lowering *self)
{
    routine *routine = self->routine;
    const xarxa_model *model = routine->source->model;
    const shape input = self->op->input;
    const int steps = network_steps(model->network);
    const bool has_length = tensor_present(self->plan->request.data->lengths);
    const size_t channels = model->network->tokens > 0 ? 1 : (size_t)input.channels;
    const argument pixels = has_length ? steps_expression(routine, (length_rule){0, 1}, steps)
                                       : NUMBER(shape_size(input) / channels);
    const argument out = lowering_result(self);
    argument in = INPUTS(float);
    if (self->op->data.planar) {
        CALL(routine, "transpose", out, in, NUMBER(1), NUMBER(channels), pixels);
        in = out;
    }
    if (model->inputs.count > 0 && model->network->tokens == 0) {
        CALL(routine, "standardize", out, in, input_scaling(routine), pixels, NUMBER(channels));
    } else if (!self->op->data.planar) {
        CALL(routine, "copy_runs", out, in, pixels, NUMBER(channels), NUMBER(channels),
             NUMBER(channels));
    }
}

static bool reads_own_pixel(const geometry *of)
{
    return of->y.taps * of->x.taps == 1 && of->y.inputs == of->y.outputs &&
           of->x.inputs == of->x.outputs && of->y.stride * of->x.stride == 1 &&
           of->y.divisor * of->x.divisor == 1 && of->y.padding == 0 && of->x.padding == 0;
}

static void call_convolve(lowering *self, const product *of, argument weights, argument bias)
{
    const size_t affordable =
        op_elements(self->op, SLOT_OUTPUT) / OUTPUTS_A_PATCH_VALUE / of->depth;
    const size_t pixels = (size_t)of->geometry.y.outputs * (size_t)of->geometry.x.outputs;
    const size_t block = MIN(MAX(MIN(affordable, MOST_PATCHES) / TILE_ROWS, 1) * TILE_ROWS, pixels);
    const argument geometry = lowering_geometry(self, of->geometry), out = lowering_result(self);
    const argument patches = scratch(self, block * of->depth);
    CALL(self->routine, "convolve", out, lowering_operand(self, of->input), weights, bias, geometry,
         NUMBER(block), patches, self->op->pooled ? scratch(self, block * of->columns) : NO_ARRAY);
}

static void call_product(lowering *self, const product *of)
{
    routine *routine = self->routine;
    const size_t size = of->depth * of->columns;
    const argument in = lowering_operand(self, of->input), columns = NUMBER(of->columns);
    const argument pixels = NUMBER(of->geometry.y.outputs * of->geometry.x.outputs);
    const bool is_local = reads_own_pixel(&of->geometry) && !self->op->pooled;
    const bool only_scales = is_local && of->is_depthwise && of->input == SLOT_INPUT;
    const argument weights = routine_floats(routine, "weights", of->matrix, size);
    const argument bias = routine_floats(
        routine, "bias", of->has_bias || only_scales ? of->matrix + size : NULL, of->columns);
    if (only_scales) {
        CALL(routine, "rescale", lowering_result_over_input(self), in, weights, bias, pixels,
             columns);
    } else if (of->is_depthwise) {
        const argument geometry = lowering_geometry(self, of->geometry);
        CALL(routine, "filter_channels", lowering_result(self), in, weights, bias, geometry);
    } else if (!is_local || of->geometry.groups > 1) {
        call_convolve(self, of, weights, bias);
    } else if (pixels.number == 1) {
        CALL(routine, "multiply_vector", lowering_result(self), in, weights, bias,
             NUMBER(of->depth), columns, columns);
    } else {
        CALL(routine, "multiply", lowering_result(self), in, weights, bias, pixels,
             NUMBER(of->depth), columns, columns);
    }
}

static void lower_product(lowering *self)
{
    product found;
    if (source_try(self->routine->source, product_of(&found, self->op)))
        call_product(self, &found);
    free(found.matrix);
}

static void lower_mean_pool(lowering *self)
{
    const op *op = self->op;
    const argument geometry = lowering_geometry(self, op_geometry(op));
    CALL(self->routine, "pool_mean", lowering_result(self), lowering_operand(self, SLOT_INPUT),
         geometry, pool_padding(op, op->window.pad_bottom), pool_padding(op, op->window.pad_right));
}

static void lower_resize(lowering *self)
{
    const argument geometry = lowering_geometry(self, op_geometry(self->op));
    CALL(self->routine, "resize_linear", lowering_result(self), lowering_operand(self, SLOT_INPUT),
         geometry);
}

static void lower_map(lowering *self)
{
    lowering_result_from_input(self);
}

static void lower_softmax(lowering *self)
{
    const op *op = self->op;
    CALL(self->routine, "softmax", lowering_result_from_input(self),
         NUMBER(shape_pixels(op->input)), NUMBER(op->input.channels), NUMBER(op->is_logarithm));
}

static void lower_multiply(lowering *self)
{
    const shape input = self->op->input;
    const bool broadcast = self->op->broadcast;
    CALL(self->routine, "multiply_runs", lowering_result_from_input(self),
         lowering_operand(self, SLOT_OTHER), NUMBER(broadcast ? shape_pixels(input) : 1),
         NUMBER(broadcast ? (size_t)input.channels : shape_size(input)));
}

static void lower_concat(lowering *self)
{
    const op *op = self->op;
    const int first = op->input.channels, both = op->output.channels;
    const argument out = lowering_result(self), pixels = NUMBER(shape_pixels(op->output));
    CALL(self->routine, "copy_runs", out, lowering_operand(self, SLOT_INPUT), pixels, NUMBER(first),
         NUMBER(first), NUMBER(both));
    CALL(self->routine, "copy_runs", argument_from(out, (size_t)first),
         lowering_operand(self, SLOT_OTHER), pixels, NUMBER(both - first), NUMBER(both - first),
         NUMBER(both));
}

/* A row norm is a group norm of images of one pixel. */
static void lower_norm(lowering *self)
{
    const op *op = self->op;
    const bool of_rows = op->kind == OP_ROW_NORM;
    const size_t channels = (size_t)op->input.channels, pixels = shape_pixels(op->input);
    const argument scale = weight_rows(self, "scale", 0, 1, channels);
    const argument shift =
        op->has_bias || !of_rows ? weight_rows(self, "shift", 1, 1, channels) : NO_ARRAY;
    CALL(self->routine, "normalize", lowering_result_from_input(self), scale, shift,
         NUMBER(of_rows ? pixels : 1), NUMBER(of_rows ? 1 : pixels), NUMBER(channels),
         NUMBER(of_rows ? 1 : op->group_norm.groups),
         REAL(of_rows ? op->row_norm.epsilon : op->group_norm.epsilon),
         NUMBER(!of_rows || op->row_norm.centers));
}

/* By columns, it is the constant of the linear layer that is tied to it. */
static void lower_embedding(lowering *self)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, tokens = (size_t)op->table.rows;
    const bool by_columns = op->table.by_columns;
    const argument table = weight_rows(self, "table", 0, by_columns ? channels : tokens,
                                       by_columns ? tokens : channels);
    CALL(self->routine, "embed", lowering_result(self), lowering_operand(self, SLOT_INPUT), table,
         NUMBER(op->output.width), NUMBER(channels), NUMBER(tokens),
         NUMBER(by_columns ? 1 : channels), NUMBER(by_columns ? tokens : 1));
}

static void lower_add_rows(lowering *self)
{
    routine *routine = self->routine;
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, rows = (size_t)op->table.rows;
    const size_t before = (size_t)(op->output.width - op->input.width) * channels;
    argument table = weight_rows(self, "table", 0, rows, channels);
    if (op_has(op, SLOT_STEP) && routine->source->status == XARXA_OK)
        table = routine_expression(routine, "%s + state->position * %zu",
                                   routine->source->constants[table.number].name.text, channels);
    const argument out = before > 0 ? lowering_result(self) : lowering_result_from_input(self);
    if (before > 0) {
        CALL(routine, "fill", out, NUMBER(before), NUMBER(0));
        CALL(routine, "copy_runs", argument_from(out, before), lowering_operand(self, SLOT_INPUT),
             NUMBER(1), NUMBER(shape_size(op->input)), NUMBER(0), NUMBER(0));
    }
    CALL(routine, "add", out, table, NUMBER(MIN(rows, (size_t)op->output.width) * channels));
}

static void pad_steps(lowering *self, argument values, bool repeats)
{
    const shape output = self->op->output;
    if (op_has(self->op, SLOT_LENGTHS))
        CALL(self->routine, "pad_steps", values, steps_of(self), NUMBER(output.width),
             NUMBER(output.channels), NUMBER(0), NUMBER(repeats));
}

static void lower_mask(lowering *self)
{
    pad_steps(self, lowering_result_from_input(self), self->op->repeats_last);
}

static void lower_sum_of_steps(lowering *self)
{
    const argument steps = steps_of(self);
    CALL(self->routine, "sum_runs", lowering_result(self), lowering_operand(self, SLOT_INPUT),
         steps, NUMBER(self->op->input.channels), self->op->pick == PICK_MEAN ? steps : NUMBER(1));
}

static void lower_attention(lowering *self)
{
    const op *op = self->op;
    const int channels = op->output.channels, heads = op->attention.heads, room = op->input.width;
    const argument out = lowering_result(self), steps = steps_of(self);
    CALL(self->routine, "attention", out, lowering_operand(self, SLOT_INPUT), steps, NUMBER(room),
         NUMBER(channels), NUMBER(heads), NUMBER(op->attention.causal),
         scratch(self, (size_t)room * (size_t)(channels / heads + 1)));
    pad_steps(self, out, false);
}

static void lower_cached_attention(lowering *self)
{
    const op *op = self->op;
    const argument out = lowering_result(self);
    CALL(self->routine, "cached_attention", out, lowering_operand(self, SLOT_INPUT),
         lowering_operand(self, SLOT_STATE), routine_expression(self->routine, "state->position"),
         NUMBER(op->attention.capacity), NUMBER(op->output.channels), NUMBER(op->attention.heads),
         scratch(self, (size_t)op->attention.capacity));
}

static void lower_recurrent(lowering *self)
{
    const op *op = self->op;
    const size_t units = (size_t)op->output.channels, gates = (size_t)op->input.channels;
    const argument weights = weight_rows(self, "hidden_weights", 0, units, gates);
    const argument bias = weight_rows(self, "hidden_bias", units, 1, gates);
    const argument out = lowering_result(self), steps = steps_of(self);
    const argument state =
        self->state ? lowering_operand(self, SLOT_STATE) : scratch(self, op_state_size(op));
    if (!self->state)
        CALL(self->routine, "fill", state, NUMBER(op_state_size(op)), NUMBER(0));
    CALL(self->routine, op->recurrent.cell == CELL_LSTM ? "lstm" : "gru", out,
         lowering_operand(self, SLOT_INPUT), weights, bias, steps, NUMBER(units),
         NUMBER(op->recurrent.reverse), state, scratch(self, gates));
    pad_steps(self, out, false);
}

static void lower_ramps(lowering *self)
{
    const size_t count = (size_t)self->op->input.channels;
    float *rows = rows_of(self->routine->source, self->op, SLOT_RAMPS, RAMP_ROWS, count);
    for (size_t i = 0; rows && i < count; i++)
        rows[i] = (float)ramp_input(rows[i], self->op->ramps.inputs);
    const argument table = routine_floats(self->routine, "table", rows, RAMP_ROWS * count);
    free(rows);
    CALL(self->routine, "ramps", lowering_result(self), lowering_operand(self, SLOT_INPUT), table,
         NUMBER(count));
}

/* For the ops that are neither a product nor a move. */
static void (*const lowerers[OP_KIND_COUNT])(lowering *self) = {
    [OP_GATHER] = lower_gather,
    [OP_POOL] = lower_mean_pool,
    [OP_RESIZE] = lower_resize,
    [OP_MAP] = lower_map,
    [OP_SOFTMAX] = lower_softmax,
    [OP_MULTIPLY] = lower_multiply,
    [OP_CONCAT] = lower_concat,
    [OP_GROUP_NORM] = lower_norm,
    [OP_ROW_NORM] = lower_norm,
    [OP_EMBEDDING] = lower_embedding,
    [OP_ADD_ROWS] = lower_add_rows,
    [OP_MASK] = lower_mask,
    [OP_PICK] = lower_sum_of_steps,
    [OP_ATTENTION] = lower_attention,
    [OP_CACHED_ATTENTION] = lower_cached_attention,
    [OP_RECURRENT] = lower_recurrent,
    [OP_RAMPS] = lower_ramps,
};

static void lower_epilogue(lowering *self)
{
    const op *op = self->op;
    const argument out = lowering_operand(self, SLOT_OUTPUT);
    const size_t count = op_elements(op, SLOT_OUTPUT);
    if (op_has(op, SLOT_RESIDUAL))
        CALL(self->routine, "add", out, lowering_operand(self, SLOT_RESIDUAL), NUMBER(count));
    call_activation(self->routine, op->epilogue.activation, out, count);
}

argument lower_floats(lowering *self)
{
    while (lowering_next(self)) {
        const op *op = self->op;
        if (op_is_product(op))
            lower_product(self);
        else if (op_only_moves(op))
            lower_move(self, NUMBER(0));
        else if (lowerers[op->kind])
            lowerers[op->kind](self);
        else
            source_try(self->routine->source,
                       FAIL(XARXA_ERROR_INPUT,
                            "layer '%s' needs the op '%s', which has no C kernel", op->layer,
                            op_name(op->kind)));
        lower_epilogue(self);
    }
    return self->tensors[self->plan->output.id];
}
