/* A conv's library wants the weights transposed, and gives their gradient so. One launch moves
 * those of many layers: the weights as early as they are final, and the gradients as late as they
 * can wait. Meanwhile they lie in the scratch, beyond what any one op takes. */
#include "device/gpu/lowering.h"

#include <string.h>

static size_t bytes_of(const filter_layer *layer, element_type type)
{
    return (size_t)layer->length / layer->padded_inputs * layer->inputs * layer->stride *
           type_size(type);
}

static bool overlaps(const op *self, op_slot slot, tensor matrix, size_t bytes)
{
    const tensor *operand = &self->tensors[slot];
    return op_has(self, slot) && operand->buffer == matrix.buffer &&
           operand->offset < matrix.offset + bytes &&
           matrix.offset < operand->offset + op_bytes(self, slot);
}

static bool is_written(const op *first, const op *end, tensor matrix, size_t bytes)
{
    for (; first < end; first++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (op_writes(first, slot) && overlaps(first, slot, matrix, bytes))
                return true;
    return false;
}

static xarxa_status begin_move(lowering *self, filter_move **move, const char *kernel, op_slot slot)
{
    gpu_routine *routine = self->routine;
    short_text defines;
    snprintf(defines.text, sizeof defines.text, "#define PRECISION %d\n", op_precision(self->op));
    gpu_kernel *found;
    TRY(gpu_find_kernel(routine->gpu, &found,
                        &(gpu_unit){gpu_source_of("filters"), defines.text, GPU_NO_OP}, kernel));
    TRY(ALLOCATE(*move, 1));
    **move = (filter_move){.next = routine->moves,
                           .first = self->op,
                           .kernel = found,
                           .ours = &self->op->tensors[slot]};
    routine->moves = *move;
    return XARXA_OK;
}

static bool has_room(const filter_move *self, tensor matrix)
{
    return self && self->count < MOST_LAYERS && self->ours->buffer == matrix.buffer &&
           self->ours->type == matrix.type;
}

static void join(lowering *self, filter_move *move, filter_layer layer)
{
    layer.theirs = self->routine->filter_bytes;
    self->routine->filter_bytes +=
        ROUND_UP((size_t)layer.filters * layer.length * type_size(op_precision(self->op)),
                 SCRATCH_ALIGNMENT);
    move->list.layers[move->count++] = layer;
}

xarxa_status pack_filters(lowering *self, filter_layer layer, size_t *offset)
{
    gpu_routine *routine = self->routine;
    const tensor weights = self->op->tensors[SLOT_WEIGHTS];
    const size_t bytes = bytes_of(&layer, weights.type);
    layer.ours = weights.offset;
    for (const filter_move *move = routine->moves; move; move = move->next)
        for (const filter_layer *packed = move->list.layers;
             packed < move->list.layers + move->count; packed++) {
            *offset = layer.theirs = packed->theirs;
            if (move->packs && move->ours->buffer == weights.buffer &&
                memcmp(packed, &layer, sizeof layer) == 0 &&
                !is_written(move->first, self->op, weights, bytes))
                return XARXA_OK;
        }
    if (!has_room(routine->packing, weights) ||
        is_written(routine->packing->first, self->op, weights, bytes)) {
        TRY(begin_move(self, &routine->packing, "pack_filters", SLOT_WEIGHTS));
        routine->packing->packs = true;
        TRY(add_step(self, &(gpu_step){.op = self->op, .move = routine->packing}));
    }
    *offset = routine->filter_bytes;
    join(self, routine->packing, layer);
    return XARXA_OK;
}

static xarxa_status launch_unpacking(gpu_routine *self, const op *latest)
{
    const gpu_step step = {.op = latest, .move = self->unpacking};
    self->unpacking = NULL;
    return add_step(&(lowering){.routine = self}, &step);
}

xarxa_status unpack_filters(lowering *self, filter_layer layer, size_t *offset)
{
    gpu_routine *routine = self->routine;
    const tensor gradient = self->op->tensors[SLOT_WEIGHT_GRADIENT];
    if (routine->unpacking && !has_room(routine->unpacking, gradient))
        TRY(launch_unpacking(routine, self->op));
    if (!routine->unpacking)
        TRY(begin_move(self, &routine->unpacking, "unpack_filters", SLOT_WEIGHT_GRADIENT));
    layer.ours = gradient.offset;
    *offset = routine->filter_bytes;
    join(self, routine->unpacking, layer);
    return XARXA_OK;
}

xarxa_status flush_filters(gpu_routine *self, const op *latest, const op *next)
{
    const filter_move *move = self->unpacking;
    bool is_due = move && !next;
    for (int i = 0; move && next && i < move->count; i++) {
        const tensor matrix = {.buffer = move->ours->buffer, .offset = move->list.layers[i].ours};
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            is_due |= overlaps(next, slot, matrix, bytes_of(&move->list.layers[i], TYPE_F32));
    }
    return is_due ? launch_unpacking(self, latest) : XARXA_OK;
}

void place_filters(gpu_routine *self)
{
    const size_t start = ROUND_UP(self->scratch_bytes, SCRATCH_ALIGNMENT);
    for (filter_move *move = self->moves; move; move = move->next)
        for (int i = 0; i < move->count; i++)
            move->list.layers[i].theirs += COUNTER_BYTES + start;
    for (gpu_step *step = self->steps; step < self->steps + self->step_count; step++)
        if (step->call && !is_dense(step->op))
            filters_of(&step->product)->offset += start;
    self->scratch_bytes = start + self->filter_bytes;
}

xarxa_status move_filters(const gpu_routine *self, const filter_move *move)
{
    gpu *gpu = self->gpu;
    size_t squares = 0;
    for (const filter_layer *layer = move->list.layers; layer < move->list.layers + move->count;
         layer++)
        squares +=
            (size_t)DIVIDE_UP(layer->filters, gpu->side) * DIVIDE_UP(layer->length, gpu->side);
    const gpu_argument arguments[] = {GPU_BUFFER(move->ours->buffer), GPU_BUFFER(gpu->scratch),
                                      GPU_VALUE(move->list)};
    const gpu_launch launch = {
        move->kernel, {squares, 1}, gpu->side * gpu->side, arguments, COUNT_OF(arguments)};
    return gpu->driver->launch(gpu, gpu->stream, &launch);
}

void free_filter_moves(gpu_routine *self)
{
    while (self->moves) {
        filter_move *move = self->moves;
        self->moves = move->next;
        free(move);
    }
}
