/* The choices of base/augment.c, for the gather and the loss. Each thread draws those of its own sample,
 * which spares a launch and a table. */

#if OP_GATHER || OP_LOSS
FUNCTION int random_below(uint64_t key, int index, int count)
{
    const uint64_t bits = random_at(key, index);
    return (int)(((bits >> 32) * count + ((bits & 0xFFFFF800u) * count >> 32)) >> 32);
}

FUNCTION int draw_shift(uint64_t key, int index, int side, int divisor)
{
    const int pad = DIVIDE_UP(side, divisor);
    return random_below(key, index, 2 * pad + 1) - pad;
}

FUNCTION bool is_in_hole(uint64_t key, int index, int side, int position)
{
    const int first = random_below(key, index, side) - side / 4;
    return position >= first && position < first + side / 2;
}

FUNCTION uint64_t augment_key(const op *self, int row)
{
    return random_at(random_at(random_at(~self->state->random_key, 0), STREAM_AUGMENT), row);
}

/* The place that is brought to `at`, which may lie outside the picture. */
FUNCTION place move_back(const op *self, int row, place at)
{
    const op_arguments *args = self->args;
    const op_image picture = args->picture;
    const uint64_t key = augment_key(self, row);
    if (args->flip && (args->alternates ? (int)((random_at(STREAM_AUGMENT, row) ^ self->state->random_key) & 1)
                                        : random_below(key, DRAW_FLIP, 2)))
        at.x = picture.width - 1 - at.x;
    if (args->crop || args->shift) {
        const int divisor = args->shift ? SHIFT_DIVISOR : CROP_DIVISOR;
        at.x -= draw_shift(key, DRAW_LEFT, picture.width, divisor);
        at.y -= draw_shift(key, DRAW_TOP, picture.height, divisor);
    }
    if (args->shift) {
        at.x = at.x < 0 ? 0 : at.x < picture.width ? at.x : picture.width - 1;
        at.y = at.y < 0 ? 0 : at.y < picture.height ? at.y : picture.height - 1;
    }
    return at;
}
#endif
