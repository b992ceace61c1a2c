/* Decides whether a step is a chain, and divides it among blocks. */
#include "device/gpu/chain.h"

#include <math.h>
#include <string.h>

enum {
    MAX_WORK_SIZE = (48 << 10) / sizeof(float), /* the shared memory that any card gives a block */
    MAX_BLOCKS = 64,                            /* they all read all the partial sums */
};

/* Work is counted in passes: a multiply-add out of shared memory by each thread of a team, which is
 * 16 cycles for 256 threads, or about 10 ns. The rest is reasoned from that, and not measured. */
enum {
    OP_PASSES = 12,  /* the barriers and the epilogue */
    LOAD_PASSES = 2, /* a load from the L2 cache, among others under way */
    SGD_PASSES = 2,
    ADAM_PASSES = 6, /* with a root and a division */
    EXP_PASSES = 3,
    GRID_BARRIER_PASSES = 150,
    LAUNCH_PASSES = 250, /* a short kernel in a graph, from the end of the one before */
};

static const op_slot activation_slots[] = {SLOT_INPUT, SLOT_GRADIENT, SLOT_OUTPUT, SLOT_RESIDUAL,
                                           SLOT_SAVED};

static bool is_same(tensor first, tensor second)
{
    return first.buffer == second.buffer && first.offset == second.offset;
}

static bool is_of_first_layer(const op *ops, const op *self)
{
    return op_has(self, SLOT_WEIGHTS) &&
           is_same(self->tensors[SLOT_WEIGHTS], ops[1].tensors[SLOT_WEIGHTS]);
}

/* No block has the whole batch, so only the first layer may read it. */
static bool is_link(const op *ops, const op *self)
{
    if ((!op_is_linear(self) && self->kind != OP_MAP && self->kind != OP_LOSS) ||
        op_precision(self) != TYPE_F32 || op_has(self, SLOT_WEIGHT_GRADIENT))
        return false;
    for (size_t i = 0; i < COUNT_OF(activation_slots); i++) {
        const op_slot slot = activation_slots[i];
        const int id = self->tensors[slot].id;
        const bool is_batch = slot == SLOT_INPUT && is_of_first_layer(ops, self);
        if (op_has(self, slot) && (id == 0 || (id == ops[0].tensors[SLOT_OUTPUT].id) != is_batch))
            return false;
    }
    return !op_is_linear(self) ||
           self->tensors[SLOT_WEIGHTS].buffer == ops[1].tensors[SLOT_WEIGHTS].buffer;
}

/* A chain has one target for each sample, and a copy of its own of each layer's weights. */
static bool is_simple(const op *ops, const op *self)
{
    if (self->kind == OP_LOSS)
        return shape_pixels(self->input) == 1 && self->data.place_weight == 1 &&
               self->data.overlap == 0 && !op_has(self, SLOT_CHOICES) &&
               !op_has(self, SLOT_SAMPLE_WEIGHTS);
    for (const op *earlier = ops + 1; self->kind == OP_LINEAR && earlier < self; earlier++)
        if (is_same(earlier->tensors[SLOT_WEIGHTS], self->tensors[SLOT_WEIGHTS]))
            return false;
    return true;
}

static bool is_chain(const op *ops, size_t count)
{
    if (count < 4 || count > MAX_LINKS || ops[0].kind != OP_GATHER || ops[1].kind != OP_LINEAR ||
        !op_takes_rows(&ops[0]) || augmentation_is_on(&ops[0].data.augmentation) ||
        !ops[count - 1].updates)
        return false;
    for (size_t i = 1; i < count; i++)
        if (!is_link(ops, &ops[i]) || !is_simple(ops, &ops[i]))
            return false;
    return true;
}

/* Whatever is too large has been refused before its place is used. */
static int take(chain_layout *self, size_t floats)
{
    const size_t place = MIN(self->work_size, MAX_WORK_SIZE);
    self->work_size = size_add(self->work_size, floats);
    return (int)place;
}

static int *place_of(chain_link *link, size_t activation)
{
    int *const places[] = {&link->input, &link->gradient, &link->output, &link->residual,
                           &link->saved};
    return places[activation];
}

/* Each tensor has a place of its own, since the arena's would leave room for the whole batch. */
static int find_place(chain_layout *self, const op *ops, size_t index, op_slot slot)
{
    for (size_t i = 1; i < index; i++)
        if (op_has(&ops[i], SLOT_OUTPUT) &&
            ops[i].tensors[SLOT_OUTPUT].id == ops[index].tensors[slot].id)
            return self->links[i].output;
    return slot == SLOT_OUTPUT ? take(self, op_elements(&ops[index], slot)) : 0;
}

static op_arguments arguments_of_link(const op *self)
{
    op_arguments arguments = gpu_arguments_of(self);
    memset(arguments.offsets, 0, sizeof arguments.offsets);
    arguments.present = arguments.bytes = arguments.words = 0;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        arguments.present |= op_has(self, slot) ? gpu_operand_bit(OP_LINEAR_BACKWARD, slot) : 0;
    return arguments;
}

static void hold_layer(chain_layout *self, const op *ops, size_t index)
{
    const op *forward = &ops[index];
    chain_link *link = &self->links[index];
    link->inputs = (int)op_weight_rows(forward);
    link->outputs = forward->output.channels;
    link->flat = (int)(forward->tensors[SLOT_WEIGHTS].offset / sizeof(float));
    link->is_sliced = index == 1;
    link->held_rows = link->is_sliced ? self->slice : link->inputs + forward->has_bias;
    /* An odd pitch spreads a column over all the banks, for the input's gradient. */
    link->pitch = link->outputs | !link->is_sliced;
    link->arrays = 1;
    for (const op *later = forward; later < ops + self->count; later++)
        if (later->updates &&
            is_same(later->tensors[SLOT_WEIGHTS], forward->tensors[SLOT_WEIGHTS])) {
            link->learns = true;
            link->arrays += op_has(later, SLOT_VELOCITY) + op_has(later, SLOT_SQUARES);
        }
    link->matrix = take(self, (size_t)link->arrays * link->held_rows * link->pitch);
}

/* A backward op starts as its layer's forward one. */
static chain_link layer_of(const chain_layout *self, const op *ops, const op *backward)
{
    size_t i = 1;
    while (!is_same(ops[i].tensors[SLOT_WEIGHTS], backward->tensors[SLOT_WEIGHTS]))
        i++;
    return self->links[i];
}

/* A thread adds a part's terms and then all the parts, so more than the root of the terms is loss.
 */
static double count_sums(chain_link *link, double results, double terms, int threads)
{
    link->parts = (int)MAX(1, MIN(threads / results, sqrt(terms)));
    return ceil(results / threads) * ceil(terms / link->parts) + link->parts + OP_PASSES;
}

static double count_link(chain_layout *self, const op *counted, chain_link *link, int threads)
{
    const double batch = counted->batch, size = link->arguments.sample_size;
    const double turns = ceil(batch * size / threads);
    if (counted->kind == OP_MAP)
        return turns + OP_PASSES;
    if (counted->kind == OP_LOSS)
        return EXP_PASSES * (ceil(batch / threads) * size + turns) + OP_PASSES;
    if (counted->kind == OP_LINEAR && link->is_sliced)
        return LOAD_PASSES * (ceil(batch * self->slice / threads) +
                              count_sums(link, batch * size, self->blocks, threads)) +
               turns * self->slice;
    if (counted->kind == OP_LINEAR)
        return count_sums(link, batch * size, link->inputs, threads);
    double passes =
        op_has(counted, SLOT_OUTPUT) ? count_sums(link, batch * size, link->outputs, threads) : 0;
    if (counted->updates)
        passes += ceil((double)link->held_rows * link->outputs / threads) *
                  (batch + (op_has(counted, SLOT_SQUARES) ? ADAM_PASSES : SGD_PASSES));
    return passes;
}

/* Returns the passes of a step; infinity if a block cannot hold its share. */
static double divide(chain_layout *self, const op *ops, size_t count, int threads, int blocks)
{
    const int rows = (int)op_weight_rows(&ops[1]) + ops[1].has_bias;
    const size_t batch = (size_t)ops[0].batch;
    memset(self, 0, sizeof *self); /* the links' padding is part of the program's text */
    self->count = count;
    self->slice = DIVIDE_UP(rows, blocks);
    self->blocks = DIVIDE_UP(rows, self->slice);
    self->work_size = (size_t)threads;
    self->links[0].arguments = arguments_of_link(&ops[0]);
    self->links[0].arguments.has_bias = ops[1].has_bias;
    double passes = self->blocks > 1 ? GRID_BARRIER_PASSES : 0;
    for (size_t i = 1; i < count; i++) {
        chain_link *link = &self->links[i];
        if (ops[i].kind == OP_LINEAR)
            hold_layer(self, ops, i);
        if (ops[i].kind == OP_LINEAR_BACKWARD)
            *link = layer_of(self, ops, &ops[i]);
        link->arguments = arguments_of_link(&ops[i]);
        for (size_t j = 0; j < COUNT_OF(activation_slots); j++)
            *place_of(link, j) = op_has(&ops[i], activation_slots[j])
                                     ? find_place(self, ops, i, activation_slots[j])
                                     : 0;
        if (ops[i].kind == OP_LOSS) {
            self->loss = i;
            link->spare = take(self, batch * (shape_size(ops[i].input) + 3));
        }
        passes += count_link(self, &ops[i], link, threads);
    }
    /* Even, because a step_state holds 64-bit words. */
    (void)take(self, self->work_size % 2);
    self->feed_size =
        ROUND_UP(CHAIN_STATE_FLOATS + batch * (self->slice + shape_size(ops[self->loss].input)), 2);
    self->feeds = (size_t)take(self, 2 * self->feed_size);
    return self->work_size <= MAX_WORK_SIZE ? passes : INFINITY;
}

bool chain_lay_out(chain_layout *self, const op *ops, size_t count, int threads)
{
    if (!is_chain(ops, count))
        return false;
    int best = 1;
    double least = INFINITY;
    for (int blocks = 1; blocks <= MAX_BLOCKS; blocks++) {
        const double passes = divide(self, ops, count, threads, blocks);
        best = passes < least ? blocks : best;
        least = MIN(least, passes);
    }
    /* The launches are one for each op and one to advance, and their own work is counted as
     * nothing. The chain is charged one, which it needs where its blocks cannot run together. */
    return divide(self, ops, count, threads, best) + LAUNCH_PASSES <
           (double)(count + 1) * LAUNCH_PASSES;
}
