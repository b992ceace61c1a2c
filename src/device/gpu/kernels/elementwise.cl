/* The ops without parameters that combine values or move them about. Most have a thread for each pack. */

#if OP_GATHER
/* Only the data as a whole may be too long for an int. */
FUNCTION float load_stored(const op *self, GLOBAL const void *values, uint64_t index)
{
    return IS_U8(SLOT_INPUT) ? ((GLOBAL const uint8_t *)values)[index]
                             : ((GLOBAL const float *)values)[index];
}

/* Value `index` of an augmented row of the data, whose own values begin at `start` of INPUT. */
FUNCTION float load_augmented(const op *self, int row, uint64_t start, int index)
{
    const op_arguments *args = self->args;
    const op_image picture = args->picture;
    const uint64_t key = augment_key(self, row);
    place at = place_of(picture, index); /* its `sample` is the plane */
    if (args->cutout && is_in_hole(key, DRAW_CUTOUT_Y, picture.height, at.y) &&
        is_in_hole(key, DRAW_CUTOUT_X, picture.width, at.x))
        return load_stored(self, self->fill, at.sample + at.channel);
    at = move_back(self, row, at);
    if (!is_inside(picture, at.y, at.x))
        return 0;
    return load_stored(self, self->input,
                       start + index_of(picture, at.sample, at.y, at.x, at.channel));
}

KERNEL(BLOCK) gather(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int size = args->sample_size, sample = i / size, within = i - sample * size;
    const int channels = args->in.channels, pixel = within / channels;
    const int channel = within - pixel * channels;
    const int row = HAS(SLOT_ORDER) ? self->order[self->state->position + sample] : sample;
    const uint64_t start = (uint64_t)(args->staged ? sample : row) * args->sample_step;
    const int index = args->planar ? channel * (size / channels) + pixel : within;
    const float value = args->flip || args->crop || args->shift || args->cutout
                            ? load_augmented(self, row, start, index)
                            : load_stored(self, self->input, start + index);
    store_output(self, i, value * self->scaling[channel] + self->scaling[args->stride + channel]);
}
#endif

#if OP_MAP
KERNEL(BLOCK) map(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    finish_pack(self, i * VECTOR, LOAD_EITHER_PACK(SLOT_INPUT, self->input, i * VECTOR));
}
#endif

#if OP_MULTIPLY
KERNEL(BLOCK) multiply(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const pack factors = LOAD_PACK(
        self->other, args->broadcast ? at.sample * args->in.channels + at.channel : i * VECTOR);
    pack values = LOAD_PACK(self->input, i * VECTOR);
    EACH(j)
        values.at[j] *= factors.at[j];
    store_output_pack(self, i * VECTOR, values);
}
#endif

#if OP_MULTIPLY_SUM
/* A team for each sample's SIDE channels. */
KERNEL(TEAM) multiply_sum(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int channels = args->in.channels, pixels = args->in.height * args->in.width;
    const int strips = DIVIDE_UP(channels, SIDE), sample = BLOCK_X / strips;
    const int channel = BLOCK_X % strips * SIDE + LANE;
    float sum = 0;
    for (int pixel = LINE; channel < channels && pixel < pixels; pixel += SIDE) {
        const int i = (sample * pixels + pixel) * channels + channel;
        sum += LOAD(self->input, i) * LOAD(self->other, i);
    }
    sum = sum_over_lines(shared, sum);
    if (LINE == 0 && channel < channels)
        store_output(self, sample * channels + channel, sum);
}
#endif

#if OP_CONCAT
KERNEL(BLOCK) concat(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int first = args->in.channels, both = args->out.channels;
    const int pixel = QUOTIENT(i * VECTOR, both), channel = i * VECTOR - pixel * both;
    store_output_pack(self, i * VECTOR,
                      channel < first ? LOAD_PACK(self->input, pixel * first + channel)
                                      : LOAD_PACK(self->other, pixel * (both - first) + channel - first));
}
#endif

#if OP_SLICE
KERNEL(BLOCK) slice(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int pixel = QUOTIENT(i * VECTOR, args->out.channels);
    const int channel = args->first_channel + i * VECTOR - pixel * args->out.channels;
    pack values;
    EACH(j)
        values.at[j] = 0;
    if (channel >= 0 && channel < args->in.channels)
        values = LOAD_PACK(self->input, pixel * args->in.channels + channel);
    store_output_pack(self, i * VECTOR, values);
}
#endif

#if OP_MIRROR
KERNEL(BLOCK) mirror(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const int source = index_of(args->in, at.sample, at.y, args->in.width - 1 - at.x, at.channel);
    store_output_pack(self, i * VECTOR, LOAD_PACK(self->input, source));
}
#endif

#if OP_TRANSPOSE
/* A square at a time through shared memory, so that reads and writes both run along rows. */
KERNEL(TEAM) transpose(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float square[SIDE][SIDE + 1];
    const int channels = args->in.channels, pixels = args->in.height * args->in.width;
    const int across = DIVIDE_UP(channels, SIDE), down = DIVIDE_UP(pixels, SIDE);
    const int channel = BLOCK_X % across * SIDE, pixel = BLOCK_X / across % down * SIDE;
    const int first = BLOCK_X / across / down * pixels * channels;
    if (pixel + LINE < pixels && channel + LANE < channels)
        square[LINE][LANE] = LOAD(self->input, first + (pixel + LINE) * channels + channel + LANE);
    BARRIER();
    if (pixel + LANE < pixels && channel + LINE < channels)
        store_output(self, first + (channel + LINE) * pixels + pixel + LANE, square[LANE][LINE]);
}
#endif
