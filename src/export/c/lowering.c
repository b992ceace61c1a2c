/* What lowering does alike for floats and integers: it finds room, and moves values. */
#include "export/c/lowering.h"

xarxa_status lowering_open(lowering *self, routine *routine, const planner *planner,
                           const plan_data *data)
{
    *self = (lowering){routine, .state = data->stream_state.buffer};
    TRY(plan_create(&self->plan, &planner->engine.setting, (plan_request){PLAN_PREDICT, 1, data}));
    const program *program = &self->plan->program;
    TRY(ALLOCATE(self->tensors, (size_t)program->tensor_count + 1));
    TRY(ALLOCATE(self->last_readers, (size_t)program->tensor_count + 1));
    for (size_t i = 0; i < program->count; i++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (op_reads(&program->ops[i], slot))
                self->last_readers[program->ops[i].tensors[slot].id] = i;
    self->last_readers[self->plan->output.id] = program->count;
    return XARXA_OK;
}

void lowering_close(lowering *self)
{
    plan_free(self->plan, NULL);
    free(self->tensors);
    free(self->last_readers);
    *self = (lowering){0};
}

bool lowering_next(lowering *self)
{
    const program *program = &self->plan->program;
    self->op = self->op ? self->op + 1 : program->ops;
    if (self->op == program->ops + program->count || self->routine->source->status != XARXA_OK)
        return false;
    routine_begin_layer(self->routine, self->op->layer, op_result_shape(self->op));
    return true;
}

argument lowering_operand(const lowering *self, op_slot slot)
{
    const tensor operand = self->op->tensors[slot];
    if (operand.id != 0 || !self->state)
        return self->tensors[operand.id];
    return argument_from(routine_expression(self->routine, "state->values"),
                         operand.offset / sizeof(float));
}

argument lowering_result(lowering *self)
{
    const int id = self->op->tensors[SLOT_OUTPUT].id;
    if (id == 0)
        return lowering_operand(self, SLOT_OUTPUT);
    const size_t element = self->routine->source->has_integers ? 1 : sizeof(float);
    return self->tensors[id] =
               routine_tensor(self->routine, op_elements(self->op, SLOT_OUTPUT), element);
}

static bool input_is_spent(const lowering *self)
{
    const op *op = self->op;
    const int id = op->tensors[SLOT_INPUT].id;
    return self->tensors[id].kind == ARGUMENT_TENSOR &&
           self->last_readers[id] == (size_t)(op - self->plan->program.ops) &&
           op->tensors[SLOT_RESIDUAL].id != id && op->tensors[SLOT_OTHER].id != id;
}

argument lowering_result_over_input(lowering *self)
{
    if (!input_is_spent(self))
        return lowering_result(self);
    return self->tensors[self->op->tensors[SLOT_OUTPUT].id] = lowering_operand(self, SLOT_INPUT);
}

static void copy_runs(lowering *self, argument out, argument in, size_t count, size_t length,
                      size_t from, size_t to)
{
    CALL(self->routine, "copy_runs", out, in, NUMBER(count), NUMBER(length), NUMBER(from),
         NUMBER(to));
}

argument lowering_result_from_input(lowering *self)
{
    const argument result = lowering_result_over_input(self);
    if (!input_is_spent(self))
        copy_runs(self, result, lowering_operand(self, SLOT_INPUT), 1,
                  op_elements(self->op, SLOT_OUTPUT), 0, 0);
    return result;
}

static int common_divisor(int a, int b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static axis resized_axis(resize_kind kind, int inputs, int outputs)
{
    const int common = common_divisor(inputs, outputs), from = inputs / common,
              to = outputs / common;
    axis along = {inputs, outputs, 1, from, 1, 0, to};
    if (kind == RESIZE_LINEAR)
        along = (axis){inputs, outputs, 1, 2 * from, 1, to - from, 2 * to};
    if (kind == RESIZE_LINEAR_CORNERS)
        along = (axis){inputs, outputs, 1, inputs - 1, 1, 0, MAX(outputs - 1, 1)};
    return along;
}

geometry op_geometry(const op *self)
{
    const shape in = self->input, out = self->output;
    const window *moves = &self->window;
    if (self->kind == OP_RESIZE)
        return (geometry){resized_axis(self->resize, in.height, out.height),
                          resized_axis(self->resize, in.width, out.width), in.channels,
                          out.channels, 1};
    return (geometry){{in.height, out.height, moves->kernel.height, moves->stride.height,
                       moves->dilation.height, moves->pad_top, 1},
                      {in.width, out.width, moves->kernel.width, moves->stride.width,
                       moves->dilation.width, moves->pad_left, 1},
                      in.channels,
                      out.channels,
                      self->kind == OP_POOL ? 1 : self->groups};
}

argument lowering_geometry(lowering *self, geometry of)
{
    return routine_constant(self->routine, "geometry", CONSTANT_GEOMETRY, &of, 1);
}

argument pool_padding(const op *pool, int size)
{
    return NUMBER(pool->pool == POOL_AVERAGE_PADDED ? size : -1);
}

static void lower_slice(lowering *self, argument out, argument in, argument zero)
{
    const op *op = self->op;
    const int from = op->input.channels, to = op->output.channels, first = op->first_channel;
    const int start = MAX(0, -first), end = MIN(to, from - first);
    const size_t count = op_elements(op, SLOT_OUTPUT);
    if (start > 0 || end < to)
        CALL(self->routine, "fill", out, NUMBER(count), zero);
    if (start < end)
        copy_runs(self, argument_from(out, (size_t)start), argument_from(in, (size_t)MAX(first, 0)),
                  count / (size_t)to, (size_t)(end - start), (size_t)from, (size_t)to);
}

static void lower_pick(lowering *self, argument out, argument in)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    if (op->pick == PICK_LAST && op_has(op, SLOT_LENGTHS))
        CALL(self->routine, "copy_nth_run", out, in,
             steps_expression(self->routine, op->length_rule, op->input.width), NUMBER(channels));
    else
        copy_runs(self, out,
                  argument_from(in, (size_t)op_picked(op, op->input.width).first * channels), 1,
                  channels, 0, 0);
}

bool op_only_moves(const op *self)
{
    return self->kind == OP_SLICE || self->kind == OP_TRANSPOSE || self->kind == OP_MIRROR ||
           self->kind == OP_PICK_BACKWARD || (self->kind == OP_POOL && self->pool == POOL_MAX) ||
           (self->kind == OP_RESIZE && self->resize == RESIZE_NEAREST) ||
           (self->kind == OP_PICK && (self->pick == PICK_FIRST || self->pick == PICK_LAST));
}

op_slot op_moved_slot(const op *self)
{
    return self->kind == OP_PICK_BACKWARD ? SLOT_GRADIENT : SLOT_INPUT;
}

void lower_move(lowering *self, argument zero)
{
    const op *op = self->op;
    const shape input = op->input;
    const argument out = lowering_result(self);
    const argument in = lowering_operand(self, op_moved_slot(op));
    if (op->kind == OP_SLICE)
        lower_slice(self, out, in, zero);
    else if (op->kind == OP_PICK)
        lower_pick(self, out, in);
    else if (op->kind == OP_PICK_BACKWARD) /* of a sum, in a forward pass: a copy for each step */
        copy_runs(self, out, in, (size_t)input.width, (size_t)input.channels, 0,
                  (size_t)input.channels);
    else if (op->kind == OP_TRANSPOSE)
        CALL(self->routine, "transpose", out, in, NUMBER(op->batch), NUMBER(shape_pixels(input)),
             NUMBER(input.channels));
    else if (op->kind == OP_MIRROR)
        CALL(self->routine, "mirror", out, in, NUMBER(input.height), NUMBER(input.width),
             NUMBER(input.channels));
    else
        CALL(self->routine, op->kind == OP_POOL ? "pool_greatest" : "resize_nearest", out, in,
             lowering_geometry(self, op_geometry(op)));
}
