/* The room that a set's sequences lie in: where their padding begins, and more or less of it. */
#include "data/sequences.h"

#include <string.h>

static size_t step_size(const sample_set *self)
{
    return shape_size(self->shape) / (size_t)sequences_room(self);
}

static int32_t length_before_nan(const sample_set *self, size_t row)
{
    const size_t size = shape_size(self->shape);
    const float *values = (const float *)self->inputs + row * size;
    size_t end = size;
    while (end > 0 && isnan(values[end - 1]))
        end--;
    return (int32_t)DIVIDE_UP(end, step_size(self));
}

static xarxa_status find_lengths(sample_set *self)
{
    TRY(ALLOCATE(self->lengths, self->count));
    for (size_t row = 0; row < self->count; row++)
        if ((self->lengths[row] = length_before_nan(self, row)) == 0)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: every step of sample %zu (from 0) is NaN; remove the sample",
                        self->origin, row);
    return XARXA_OK;
}

xarxa_status sequences_settle_lengths(sample_set *self)
{
    if (!self->lengths && self->type != TYPE_F32)
        return XARXA_OK;
    const int room = sequences_room(self);
    TRY(self->lengths ? lengths_check(self->origin, self->lengths, self->count, room)
                      : find_lengths(self));
    const size_t step = step_size(self) * type_size(self->type);
    bool has_padding = false;
    for (size_t row = 0; row < self->count; row++) {
        const size_t length = (size_t)self->lengths[row];
        if (length == (size_t)room)
            continue;
        TRY(sample_set_own_inputs(self));
        memset((char *)self->inputs + (row * (size_t)room + length) * step, 0,
               ((size_t)room - length) * step);
        has_padding = true;
    }
    if (!has_padding) {
        free(self->lengths);
        self->lengths = NULL;
    }
    return XARXA_OK;
}

bool sequences_can_resize(const sample_set *self, int room)
{
    const int own = sequences_room(self);
    return own > 0 && self->inputs && !self->borrowed && !self->input_offsets &&
           (self->target_steps == 0 || self->target_steps == own) &&
           sequences_length(self, sequences_longest(self)) <= room;
}

/* Moves each row's first steps, of so many bytes, into rows of `room` steps that begin as zeros. */
static xarxa_status move_rows(void **values, const sample_set *self, size_t step, int room)
{
    const size_t before = (size_t)sequences_room(self) * step,
                 after = size_multiply((size_t)room, step);
    const size_t bytes = size_multiply(self->count, after);
    if (after / sizeof(float) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_MEMORY,
                    "%s: a sample of %d steps is beyond the limit of 2^30 values; cut the longest "
                    "sequences",
                    self->origin, room);
    TRY(memory_check(bytes, "cut the longest sequences",
                     "%s: with room for %d steps each, the samples", self->origin, room));
    char *moved = memory_allocate_aligned(self->count, after);
    if (!moved)
        return XARXA_ERROR_MEMORY;
    for (size_t row = 0; row < self->count; row++)
        memcpy(moved + row * after, (const char *)*values + row * before, MIN(before, after));
    free(*values);
    *values = moved;
    return XARXA_OK;
}

xarxa_status sequences_resize(sample_set *self, int room)
{
    const int own = sequences_room(self);
    if (room == own)
        return XARXA_OK;
    if (!self->lengths) {
        TRY(ALLOCATE(self->lengths, self->count));
        for (size_t row = 0; row < self->count; row++)
            self->lengths[row] = own;
    }
    TRY(sample_set_own_inputs(self));
    TRY(move_rows(&self->inputs, self, step_size(self) * type_size(self->type), room));
    if (self->target_steps > 0) {
        TRY(move_rows(&self->targets, self,
                      sample_set_target_size(self) / (size_t)own * sizeof(float), room));
        self->target_steps = room;
    }
    self->shape = self->tokens > 0 ? shape_flat(room) : shape_sequence(room, self->shape.channels);
    return XARXA_OK;
}

static bool both_can_resize(const xarxa_data *self, int room)
{
    return sequences_can_resize(&self->samples, room) &&
           (self->test.count == 0 || sequences_can_resize(&self->test, room));
}

xarxa_status data_share_room(xarxa_data *self, shape input)
{
    if (!self->samples.lengths && !self->test.lengths)
        return XARXA_OK;
    int room = input.kind == SHAPE_SEQUENCE ? input.width
               : self->samples.tokens > 0   ? input.channels
                                            : 0;
    /* Data that the network will refuse keeps the shape that the message is to name. */
    const bool misfits =
        input.kind == SHAPE_SEQUENCE && input.channels != self->samples.shape.channels;
    if (misfits || !both_can_resize(self, room))
        room = MAX(sequences_room(&self->samples), sequences_room(&self->test));
    if (!both_can_resize(self, room))
        return XARXA_OK;
    TRY(sequences_resize(&self->samples, room));
    return self->test.count > 0 ? sequences_resize(&self->test, room) : XARXA_OK;
}
