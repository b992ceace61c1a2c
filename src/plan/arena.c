/* Gives each intermediate tensor a place in one arena. Tensors that are never alive together share
 * memory, which keeps the arena small and what it holds in cache. */
#include "plan/arena.h"

#include "plan/plan.h"

/* What GPU libraries assume of their operands. */
enum { ALIGNMENT = 256 };

static void measure(const plan *self, lifetime *lifetimes)
{
    for (size_t i = 0; i < self->program.count; i++) {
        const op *user = &self->program.ops[i];
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
            lifetime *life = &lifetimes[user->tensors[slot].id];
            life->last = i;
            if (op_writes(user, slot)) {
                life->first = i;
                life->bytes = size_add(op_bytes(user, slot), ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
            }
        }
    }
    lifetimes[self->output.id].last = self->program.count;
}

static int by_falling_size(const void *a, const void *b)
{
    const lifetime *left = *(lifetime *const *)a, *right = *(lifetime *const *)b;
    if (left->bytes != right->bytes)
        return left->bytes > right->bytes ? -1 : 1;
    return left < right ? -1 : left > right;
}

/* The largest go first, each into the lowest gap that is free for its whole life. `order` is
 * sorted as it goes, so that the part already placed runs by offset. */
static size_t place_all(lifetime **order, size_t count)
{
    size_t total = 0;
    for (size_t placed = 0; placed < count; placed++) {
        lifetime *next = order[placed];
        for (size_t i = 0; i < placed; i++) {
            const lifetime *other = order[i];
            if (other->offset >= size_add(next->offset, next->bytes))
                break;
            if (other->first <= next->last && next->first <= other->last)
                next->offset = MAX(next->offset, size_add(other->offset, other->bytes));
        }
        total = MAX(total, size_add(next->offset, next->bytes));
        size_t i = placed;
        for (; i > 0 && order[i - 1]->offset > next->offset; i--)
            order[i] = order[i - 1];
        order[i] = next;
    }
    return total;
}

xarxa_status arena_place(size_t *total, lifetime *lifetimes, size_t count)
{
    lifetime **order = (lifetime **)memory_allocate(count, sizeof(lifetime *));
    if (!order)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        order[i] = &lifetimes[i];
    qsort((void *)order, count, sizeof(lifetime *), by_falling_size);
    *total = place_all(order, count);
    free((void *)order);
    return XARXA_OK;
}

static void assign(plan *self, const lifetime *lifetimes)
{
    for (size_t i = 0; i < self->program.count; i++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
            tensor *operand = &self->program.ops[i].tensors[slot];
            if (operand->id != 0)
                operand->offset = lifetimes[operand->id].offset;
        }
    self->output.offset = lifetimes[self->output.id].offset;
}

xarxa_status plan_assign_memory(plan *self)
{
    const size_t count = (size_t)self->program.tensor_count;
    lifetime *lifetimes;
    TRY(ALLOCATE(lifetimes, count + 1));
    measure(self, lifetimes);
    const xarxa_status status = arena_place(&self->arena_bytes, lifetimes + 1, count);
    if (status == XARXA_OK)
        assign(self, lifetimes);
    free(lifetimes);
    return status;
}
