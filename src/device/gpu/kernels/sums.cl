/* Sums over each channel of a batch, as launches of their own. With COMPLETES they are of what a
 * library's product becomes, and the kernel also stores that. */

#ifndef ACROSS
#define ACROSS SIDE /* the packs that a team takes side by side */
#endif
#ifndef COMPLETES
#define COMPLETES 0
#endif

/* A conv's sums are of its result, as that was stored. */
FUNCTION void add_pixel(const op *self, reduction *sums, int pixel, int channel)
{
    const int index = pixel * reduced_norm(self).channels + channel;
    if ((OP_CONV || OP_CONV_BACKWARD) && !FOR_BIAS) {
        const pack result =
            COMPLETES ? complete_pack(self, index) : LOAD_EITHER_PACK(SLOT_OUTPUT, self->output, index);
        reduction_add(sums, OP_CONV ? result : input_of_norm(self, index), result);
        return;
    }
    place at = place_of_pixel(self->args->out, pixel);
    at.channel = channel;
    reduction_add(sums, FOR_BIAS ? ZEROS : LOAD_PACK(self->input, index),
              OF_GRADIENT ? unpooled(self, fetch_gradient(self, at, true)) : ZEROS);
}

#define OWN_STRIP {BLOCK_X * ACROSS * VECTOR, ACROSS, reduced_norm(self).channels}
#define ALL_PARTS {args->parts, args->part_size, args->count}

#if WANTS(channel_sums)
/* A team for each ACROSS packs and each part of the `count` pixels. */
KERNEL(TEAM) channel_sums(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM * REDUCTION_FLOATS];
    const strip own = OWN_STRIP;
    const sum_parts parts = ALL_PARTS;
    const int channel = own.origin + THREAD % ACROSS * VECTOR, first = BLOCK_Y * args->part_size;
    const int end = channel < own.end ? min(first + args->part_size, args->count) : 0;
    reduction sums = reduction_open(self, channel);
    for (int pixel = first + THREAD / ACROSS; pixel < end; pixel += TEAM / ACROSS)
        add_pixel(self, &sums, pixel, channel);
    conclude_strip(self, shared, own, TEAM, sums, parts.count == 1 ? -1 : BLOCK_Y);
    if (arrives_last(shared, self->counters + BLOCK_X, parts.count))
        merge_sums(self, shared, own, TEAM, parts);
}
#endif

#if WANTS(merge_channel_sums)
KERNEL(TEAM) merge_channel_sums(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM * REDUCTION_FLOATS];
    const strip own = OWN_STRIP;
    const sum_parts parts = ALL_PARTS;
    merge_sums(self, shared, own, TEAM, parts);
}
#endif
