/* Lowers each op of a prediction plan to kernels of integers. */
#include "device/reference/reference.h"
#include "export/int8/int8.h"

#include <math.h>

/* A result of 16 bits has room for values this many times as large as any that was seen. */
static const double headroom = 4;

static const op *sole_reader(const plan *self, int id)
{
    const op *reader = id == self->output.id ? NULL : plan_next_reader(self, id, NULL);
    return reader && !plan_next_reader(self, id, reader) ? reader : NULL;
}

static bool becomes_result(const plan *self, int id)
{
    const op *reader = sole_reader(self, id);
    if (reader && (op_only_moves(reader) || reader->kind == OP_RESIZE))
        return becomes_result(self, reader->tensors[SLOT_OUTPUT].id);
    return id == self->output.id;
}

/* Moves keep their input's grid, so that is chosen for what they leave of it. A result is never
 * clipped: its extremes are what it is for. */
grid integers_choose_grid(integer_lowering *self, const op *writer)
{
    const plan *plan = self->lowering.plan;
    int id = writer->tensors[SLOT_OUTPUT].id;
    const op *reader = sole_reader(plan, id);
    for (; reader && op_only_moves(reader); reader = sole_reader(plan, id))
        id = reader->tensors[SLOT_OUTPUT].id;
    const histogram *seen = &self->calibration->tensors[id];
    grid chosen = grid_covering(seen);
    const bool activates = reader && reader->kind == OP_MAP && !op_has(reader, SLOT_RESIDUAL);
    if (!becomes_result(plan, id))
        source_try(
            self->lowering.routine->source,
            grid_fit(&chosen, seen, activates ? reader->epilogue.activation : (activation){0}));
    return chosen;
}

static grid grid_at(const integer_lowering *self, op_slot slot)
{
    return self->grids[self->lowering.op->tensors[slot].id];
}

static grid set_grid(integer_lowering *self, grid output)
{
    return self->grids[self->lowering.op->tensors[SLOT_OUTPUT].id] = output;
}

static grid new_grid(integer_lowering *self)
{
    return set_grid(self, integers_choose_grid(self, self->lowering.op));
}

/* The output's limits include any activation that only clamps. The factors are the inputs' steps,
 * times whatever else the op multiplies by. */
static argument levels_of(integer_lowering *self, grid output, grid input, grid other,
                          double input_factor, double other_factor)
{
    const double ceiling = activations[self->lowering.op->epilogue.activation.kind].ceiling;
    const levels with = {(short)input.zero,
                         (short)other.zero,
                         (short)output.zero,
                         (short)(ceiling > 0 ? output.zero : output.low),
                         (short)(ceiling > 0 ? grid_level(output, ceiling) : output.high),
                         ratio_near(input_factor / output.step),
                         ratio_near(other_factor / output.step)};
    return routine_constant(self->lowering.routine, "levels", CONSTANT_LEVELS, &with, 1);
}

static bool gives_wide_result(const integer_lowering *self, const product *of)
{
    const op *op = self->lowering.op;
    return op->tensors[SLOT_OUTPUT].id == self->lowering.plan->output.id && !of->is_depthwise &&
           !op->pooled;
}

static grid product_grid(integer_lowering *self, const product *of)
{
    if (!gives_wide_result(self, of))
        return new_grid(self);
    const histogram *seen = &self->calibration->tensors[self->lowering.plan->output.id];
    return set_grid(self, grid_wide(headroom * MAX(-seen->least, seen->greatest), SHRT_MAX));
}

static void call_product(integer_lowering *self, const product *of, const integer_product *rounded)
{
    lowering *lowering = &self->lowering;
    routine *routine = lowering->routine;
    const grid input = grid_at(self, of->input), output = grid_at(self, SLOT_OUTPUT);
    const argument in = lowering_operand(lowering, of->input);
    const argument weights = routine_constant(routine, "weights", CONSTANT_BYTES, rounded->weights,
                                              of->depth * of->columns);
    const argument channels =
        routine_constant(routine, "channels", CONSTANT_CHANNELS, rounded->channels, of->columns);
    const argument with = levels_of(self, output, input, (grid){0}, 0, 0);
    const argument out = grid_is_wide(output) ? NO_ARRAY : lowering_result(lowering);
    const argument wide = grid_is_wide(output) ? OUTPUTS(short) : NO_ARRAY;
    if (grid_is_wide(input)) {
        CALL(routine, "dense_integers", out, wide, in, weights, channels, with, NUMBER(of->depth),
             NUMBER(of->columns), NUMBER(false));
        return;
    }
    const argument geometry = lowering_geometry(lowering, of->geometry);
    if (of->is_depthwise)
        CALL(routine, "filter_integers", out, in, weights, channels, with, geometry);
    else
        CALL(routine, "convolve_integers", out, wide, in, weights, channels, with, geometry,
             NUMBER(lowering->op->pooled ? 2 : 1),
             routine_tensor(routine, of->depth, sizeof(short)));
}

static void lower_product(integer_lowering *self)
{
    c_source *source = self->lowering.routine->source;
    product found;
    integer_product rounded = {0};
    if (source_try(source, product_of(&found, self->lowering.op)) &&
        source_try(source, quantize_product(&rounded, &found, grid_at(self, found.input),
                                            product_grid(self, &found))))
        call_product(self, &found, &rounded);
    free(found.matrix);
    free(rounded.weights);
    free(rounded.channels);
}

static void lower_activation(integer_lowering *self)
{
    lowering *lowering = &self->lowering;
    const grid input = grid_at(self, SLOT_INPUT), output = new_grid(self);
    signed char table[UCHAR_MAX + 1];
    for (int level = SCHAR_MIN; level <= SCHAR_MAX; level++)
        table[level - SCHAR_MIN] =
            (signed char)grid_level(output, reference_activate(lowering->op->epilogue.activation,
                                                               (level - input.zero) * input.step));
    const argument in = lowering_operand(lowering, SLOT_INPUT);
    const argument out = lowering_result_over_input(lowering);
    CALL(lowering->routine, "look_up", out, in,
         routine_constant(lowering->routine, "table", CONSTANT_BYTES, table, sizeof table),
         NUMBER(op_elements(lowering->op, SLOT_OUTPUT)));
}

static void lower_sum(integer_lowering *self)
{
    lowering *lowering = &self->lowering;
    const grid input = grid_at(self, SLOT_INPUT), other = grid_at(self, SLOT_RESIDUAL);
    const argument with = levels_of(self, new_grid(self), input, other, input.step, other.step);
    CALL(lowering->routine, "add_integers", lowering_result_over_input(lowering),
         lowering_operand(lowering, SLOT_INPUT), lowering_operand(lowering, SLOT_RESIDUAL), with,
         NUMBER(op_elements(lowering->op, SLOT_OUTPUT)));
}

static void lower_map(integer_lowering *self)
{
    (op_has(self->lowering.op, SLOT_RESIDUAL) ? lower_sum : lower_activation)(self);
}

static void lower_multiply(integer_lowering *self)
{
    lowering *lowering = &self->lowering;
    const shape sample = lowering->op->input;
    const bool broadcast = lowering->op->broadcast;
    const grid input = grid_at(self, SLOT_INPUT), other = grid_at(self, SLOT_OTHER);
    const argument with = levels_of(self, new_grid(self), input, other, input.step * other.step, 0);
    CALL(lowering->routine, "multiply_integers", lowering_result_over_input(lowering),
         lowering_operand(lowering, SLOT_INPUT), lowering_operand(lowering, SLOT_OTHER), with,
         NUMBER(broadcast ? shape_pixels(sample) : 1),
         NUMBER(broadcast ? (size_t)sample.channels : shape_size(sample)));
}

static void lower_concat(integer_lowering *self)
{
    lowering *lowering = &self->lowering;
    const op *op = lowering->op;
    const grid output = new_grid(self);
    const argument out = lowering_result(lowering);
    const int first = op->input.channels, both = op->output.channels;
    for (int which = 0; which < 2; which++) {
        const op_slot slot = which == 0 ? SLOT_INPUT : SLOT_OTHER;
        const grid input = grid_at(self, slot);
        CALL(lowering->routine, "requantize", argument_from(out, (size_t)(which * first)), NO_ARRAY,
             lowering_operand(lowering, slot),
             levels_of(self, output, input, (grid){0}, input.step, 0),
             NUMBER(shape_pixels(op->output)), NUMBER(which == 0 ? first : both - first),
             NUMBER(both));
    }
}

static void call_mean(integer_lowering *self, geometry of, double factor, argument below,
                      argument right)
{
    lowering *lowering = &self->lowering;
    const grid input = grid_at(self, SLOT_INPUT);
    const argument with =
        levels_of(self, new_grid(self), input, (grid){0}, factor * input.step / 256, 0);
    const argument geometry = lowering_geometry(lowering, of);
    CALL(lowering->routine, "mean_integers", lowering_result(lowering),
         lowering_operand(lowering, SLOT_INPUT), with, geometry, below, right);
}

static void lower_mean_pool(integer_lowering *self)
{
    const op *op = self->lowering.op;
    call_mean(self, op_geometry(op), 1, pool_padding(op, op->window.pad_bottom),
              pool_padding(op, op->window.pad_right));
}

static void lower_sum_of_steps(integer_lowering *self)
{
    const op *op = self->lowering.op;
    const int steps = op->input.width, channels = op->input.channels;
    const geometry of = {
        {1, 1, 1, 1, 1, 0, 1}, {steps, 1, steps, 1, 1, 0, 1}, channels, channels, 1};
    call_mean(self, of, op->pick == PICK_SUM ? steps : 1, NUMBER(-1), NUMBER(-1));
}

static void lower_resize(integer_lowering *self)
{
    lowering *lowering = &self->lowering;
    set_grid(self, grid_at(self, SLOT_INPUT));
    const argument geometry = lowering_geometry(lowering, op_geometry(lowering->op));
    CALL(lowering->routine, "resize_integers", lowering_result(lowering),
         lowering_operand(lowering, SLOT_INPUT), geometry);
}

static void lower_integer_move(integer_lowering *self)
{
    const grid kept = set_grid(self, grid_at(self, op_moved_slot(self->lowering.op)));
    lower_move(&self->lowering, NUMBER(kept.zero));
}

/* For the ops that are neither a product nor a move. */
static void (*const lowerers[OP_KIND_COUNT])(integer_lowering *self) = {
    [OP_MAP] = lower_map,        [OP_MULTIPLY] = lower_multiply, [OP_CONCAT] = lower_concat,
    [OP_POOL] = lower_mean_pool, [OP_PICK] = lower_sum_of_steps, [OP_RESIZE] = lower_resize,
};

/* Every model gives the same type, whichever op is its last. */
static void widen_result(integer_lowering *self, grid result, argument values)
{
    routine *routine = self->lowering.routine;
    const levels with = {.input_zero = (short)result.zero,
                         .low = -SHRT_MAX,
                         .high = SHRT_MAX,
                         .input = ratio_near(1)};
    const argument size = NUMBER(shape_size(self->model->result));
    routine_begin_layer(routine, "output", self->model->result);
    CALL(routine, "requantize", NO_ARRAY, OUTPUTS(short), values,
         routine_constant(routine, "levels", CONSTANT_LEVELS, &with, 1), NUMBER(1), size, size);
}

void lower_integers(integer_lowering *self)
{
    lowering *lowering = &self->lowering;
    while (lowering_next(lowering))
        if (op_is_product(lowering->op))
            lower_product(self);
        else if (op_only_moves(lowering->op))
            lower_integer_move(self);
        else if (!op_takes_floats(lowering->op))
            lowerers[lowering->op->kind](self);
    const int result = lowering->plan->output.id;
    self->model->output_step = self->grids[result].step;
    if (!grid_is_wide(self->grids[result]))
        widen_result(self, self->grids[result], lowering->tensors[result]);
}
