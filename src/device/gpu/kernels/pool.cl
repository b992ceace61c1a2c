/* Maximum and average pooling, and their gradients, with a thread for each pack. */

/* How many places of window `at` lie in the image, or in the padded one. */
FUNCTION int overlap(op_axis axis, int at, int length, bool padded)
{
    const int start = at * axis.stride - axis.pad_before;
    return padded ? min(start + axis.size, length + axis.pad_after) - start
                  : min(start + axis.size, length) - max(start, 0);
}

FUNCTION float share_at(const op_arguments *args, int y, int x)
{
    const bool padded = args->pool == POOL_AVERAGE_PADDED;
    return 1 / (float)(overlap(args->y, y, args->in.height, padded) *
                       overlap(args->x, x, args->in.width, padded));
}

#if OP_POOL
KERNEL(BLOCK) pool(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->out, i * VECTOR);
    const int top = at.y * args->y.stride - args->y.pad_before;
    const int left = at.x * args->x.stride - args->x.pad_before;
    maximum_pack best = no_maxima();
    pack sums = ZEROS;
    for (int y = max(top, 0); y < min(top + args->y.size, args->in.height); y++)
        for (int x = max(left, 0); x < min(left + args->x.size, args->in.width); x++) {
            const pack values = LOAD_PACK(self->input, index_of(args->in, at.sample, y, x, at.channel));
            EACH(j)
                sums.at[j] += values.at[j];
            keep_maxima(&best, (y - top) * args->x.size + x - left, values);
        }
    EACH(j)
        if (args->pool != POOL_MAX)
            best.at[j].value = sums.at[j] * share_at(args, at.y, at.x);
    finish_maxima(self, i * VECTOR, best);
}
#endif

/* The first window that covers a place of the padded image, and one past the last. */
FUNCTION int first_window(op_axis axis, int at)
{
    return at < axis.size ? 0 : (at - axis.size) / axis.stride + 1;
}

FUNCTION int end_window(op_axis axis, int at, int windows)
{
    return min(at / axis.stride + 1, windows);
}

#if OP_POOL_BACKWARD
/* Each input collects from the windows that cover it, so no two threads write one place. */
KERNEL(BLOCK) pool_backward(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const int row = at.y + args->y.pad_before, column = at.x + args->x.pad_before;
    const int end_y = end_window(args->y, row, args->out.height);
    const int end_x = end_window(args->x, column, args->out.width);
    pack sums = ZEROS;
    for (int y = first_window(args->y, row); y < end_y; y++)
        for (int x = first_window(args->x, column); x < end_x; x++) {
            const int index = index_of(args->out, at.sample, y, x, at.channel);
            const int tap = (row - y * args->y.stride) * args->x.size + column - x * args->x.stride;
            const pack gradient = LOAD_PACK(self->gradient, index);
            if (args->pool != POOL_MAX) {
                EACH(j)
                    sums.at[j] += gradient.at[j] * share_at(args, y, x);
                continue;
            }
            const place_pack places = load_places(self, self->indices, index);
            EACH(j)
                sums.at[j] += is_at_place(places, j, tap) ? gradient.at[j] : 0;
        }
    finish_pack(self, i * VECTOR, sums);
}
#endif
