/* A conv in which each channel has its own kernel, a pack at a time. It has no fused pool forward. */

FUNCTION pack load_tap(const op *self, int tap, int channel)
{
    return LOAD_PACK(self->matrix, tap * self->args->stride + channel);
}

FUNCTION void add_product(pack *sums, pack first, pack second)
{
    EACH(j)
        sums->at[j] += first.at[j] * second.at[j];
}

#if !WEIGHT_GRADIENT

/* The gradient of the output whose tap lies on an input. */
FUNCTION conv_term fetch_over(const op *self, place input, place tap)
{
    const op_arguments *args = self->args;
    const int y = input.y + args->y.pad_before - tap.y * args->y.dilation;
    const int x = input.x + args->x.pad_before - tap.x * args->x.dilation;
    const place output = {input.sample, y / args->y.stride, x / args->x.stride, input.channel};
    return fetch_output_gradient(self, output,
                                 y % args->y.stride == 0 && x % args->x.stride == 0 &&
                                     is_inside(args->out, output.y, output.x));
}

/* A thread for each pack of the result. */
KERNEL(BLOCK) depthwise(OPERANDS)
{
    BIND_OPERANDS;
    update_running_statistics(self, norm_before(self), BLOCK);
    if (GLOBAL_INDEX >= args->count)
        return;
    const place at = place_of(FORWARD ? args->out : args->in, GLOBAL_INDEX * VECTOR);
    const coefficient_pack norm = term_coefficients(self, !FORWARD, at.channel);
    pack sums = FORWARD && args->has_bias ? load_tap(self, args->k, at.channel) : ZEROS;
    KEEP_LOOP
    for (int y = 0; y < args->y.size; y++) {
        UNROLL
        for (int x = 0; x < TAPS_ACROSS; x++) {
            const place tap = {0, y, x, at.channel};
            const conv_term term = FORWARD ? fetch_input(self, at, tap, true) : fetch_over(self, at, tap);
            if (term.is_inside)
                add_product(&sums, term_values(self, !FORWARD, term, &norm),
                            load_tap(self, y * TAPS_ACROSS + x, at.channel));
        }
    }
    finish_pack(self, GLOBAL_INDEX * VECTOR, sums);
}

#else

/* A team for each ACROSS packs, each row of taps and each part of the pixels. The bias is the first
 * tap of one more row. */
KERNEL(TEAM) depthwise_weights(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM * (VECTOR + 1)];
    const int rows = args->y.size + args->has_bias, y = BLOCK_X % rows;
    const int origin = BLOCK_X / rows * ACROSS * VECTOR, channel = origin + THREAD % ACROSS * VECTOR;
    const int first = BLOCK_Y * args->part_size;
    const int end = channel < args->groups ? min(first + args->part_size, args->k) : 0;
    const coefficient_pack before = term_coefficients(self, false, channel);
    const coefficient_pack after = term_coefficients(self, true, channel);
    pack sums[TAPS_ACROSS] = {{{0}}};
    for (int pixel = first + THREAD / ACROSS; pixel < end; pixel += TEAM / ACROSS) {
        place at = place_of_pixel(args->out, pixel);
        at.channel = channel;
        const pack gradient = term_values(self, true, fetch_output_gradient(self, at, true), &after);
        UNROLL
        for (int x = 0; x < TAPS_ACROSS; x++) {
            const place tap = {0, y, x, channel};
            pack input = term_values(self, false, fetch_input(self, at, tap, y < args->y.size), &before);
            EACH(j)
                input.at[j] = x == 0 && y == args->y.size ? 1 : input.at[j];
            add_product(&sums[x], input, gradient);
        }
    }
    UNROLL
    for (int x = 0; x < TAPS_ACROSS; x++) {
        EACH(j)
            shared[THREAD * (VECTOR + 1) + j] = sums[x].at[j];
        BARRIER();
        const int row = y * TAPS_ACROSS + x;
        for (int i = THREAD; row < args->m && i < ACROSS * VECTOR && origin + i < args->groups; i += TEAM) {
            maximum total = {0, 0};
            KEEP_LOOP
            for (int thread = i / VECTOR; thread < TEAM; thread += ACROSS)
                total.value += shared[thread * (VECTOR + 1) + i % VECTOR];
            if (args->parts > 1)
                *partial(self, BLOCK_Y, row, origin + i) = total.value;
            else
                store_result(self, row, origin + i, total);
        }
        BARRIER();
    }
}

#endif
