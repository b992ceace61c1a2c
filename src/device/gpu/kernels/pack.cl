/* A pack is VECTOR neighbouring channels of a pixel: one value in a plain program, and in a
 * specialised one as many as a 16-byte access brings. Its index is a multiple of VECTOR. */

#ifndef VECTOR
#define VECTOR 1
#endif

#define FOR(i, count) UNROLL for (int i = 0; i < (count); i++)
#define EACH(j) FOR(j, VECTOR)

typedef struct {
    float at[VECTOR];
} pack;

FUNCTION void floats_from_bits(float *to, uint4 bits)
{
    to[0] = BITS_AS_FLOAT(bits.x);
    to[1] = BITS_AS_FLOAT(bits.y);
    to[2] = BITS_AS_FLOAT(bits.z);
    to[3] = BITS_AS_FLOAT(bits.w);
}

#define READ_FOUR(to, from) floats_from_bits(to, *(IN_SHARED const uint4 *)(from))

FUNCTION uint4 bits_from_floats(const float *from)
{
    const uint4 bits = {FLOAT_AS_BITS(from[0]), FLOAT_AS_BITS(from[1]), FLOAT_AS_BITS(from[2]),
                        FLOAT_AS_BITS(from[3])};
    return bits;
}

#if VECTOR == 1

/* A pack as it comes from memory. Decoding it later leaves the load in flight meanwhile. */
typedef float encoded;

#define FETCH(values, index) LOAD(values, index)

FUNCTION pack decode(encoded value)
{
    const pack result = {{value}};
    return result;
}

FUNCTION pack load_floats(GLOBAL const float *values, int index)
{
    return decode(values[index]);
}

FUNCTION void store_floats(GLOBAL float *values, int index, pack given)
{
    values[index] = given.at[0];
}

/* Returns what was stored. */
FUNCTION pack store_pack(GLOBAL stored *values, int index, pack given)
{
    STORE(values, index, given.at[0]);
    return decode(LOAD(values, index));
}

#else

typedef uint4 encoded;

#define FETCH(values, index) (*(GLOBAL const uint4 *)((values) + (index)))

FUNCTION pack decode(encoded bits)
{
    pack result;
#if IS_NARROW
    widen_two(result.at, bits.x);
    widen_two(result.at + 2, bits.y);
    widen_two(result.at + 4, bits.z);
    widen_two(result.at + 6, bits.w);
#else
    floats_from_bits(result.at, bits);
#endif
    return result;
}

FUNCTION encoded encode(pack given)
{
#if IS_NARROW
    const uint4 bits = {narrow_two(given.at), narrow_two(given.at + 2), narrow_two(given.at + 4),
                        narrow_two(given.at + 6)};
    return bits;
#else
    return bits_from_floats(given.at);
#endif
}

FUNCTION pack load_floats(GLOBAL const float *values, int index)
{
    pack result;
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        floats_from_bits(result.at + j, FETCH(values, index + j));
    return result;
}

FUNCTION void store_floats(GLOBAL float *values, int index, pack given)
{
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        *(GLOBAL uint4 *)(values + index + j) = bits_from_floats(given.at + j);
}

FUNCTION pack store_pack(GLOBAL stored *values, int index, pack given)
{
    const encoded bits = encode(given);
    *(GLOBAL uint4 *)(values + index) = bits;
    return decode(bits);
}

#endif

FUNCTION encoded encoded_zeros(void)
{
#if VECTOR == 1
    return 0;
#else
    const encoded zeros = {0, 0, 0, 0};
    return zeros;
#endif
}

#define ZEROS decode(encoded_zeros())
#define LOAD_PACK(values, index) decode(FETCH(values, index))
#define LOAD_EITHER_PACK(slot, values, index) \
    (IS_WIDE(slot) ? load_floats((GLOBAL const float *)(values), index) : LOAD_PACK(values, index))

FUNCTION pack store_output_pack(const op *self, int index, pack values)
{
    if (!IS_WIDE(SLOT_OUTPUT))
        return store_pack(self->output, index, values);
    store_floats((GLOBAL float *)self->output, index, values);
    return values;
}

/* ---- Batch norm and the epilogue ---- */

typedef struct {
    coefficients at[VECTOR];
} coefficient_pack;

FUNCTION coefficient_pack load_coefficients(norm_view norm, bool backward, int channel)
{
    const int second = norm.stride + channel;
    const bool sums = backward && norm.has_sums;
    const pack means = load_floats(norm.moments, channel);
    const pack variances = load_floats(norm.moments, second);
    const pack weights = load_floats(norm.weights, channel);
    const pack plain = !backward ? load_floats(norm.weights, second)
                       : sums    ? load_floats(norm.sums, second)
                                 : ZEROS;
    const pack weighted = sums ? load_floats(norm.sums, channel) : ZEROS;
    coefficient_pack result;
    EACH(j)
        result.at[j] = coefficients_of(norm, backward, means.at[j], variances.at[j], weights.at[j],
                                       plain.at[j], weighted.at[j]);
    return result;
}

/* As finish(). Returns what was stored. */
FUNCTION pack finish_pack(const op *self, int index, pack values)
{
    pack saved = ZEROS;
    if (HAS(SLOT_RESIDUAL)) {
        const pack residual = LOAD_PACK(self->residual, index);
        EACH(j)
            values.at[j] += residual.at[j];
    }
    if (HAS(SLOT_UNACTIVATED))
        store_pack(self->unactivated, index, values);
    if (DERIVES_THROUGH_NORM) {
        const int channel = place_of(self->args->in, index).channel;
        const coefficient_pack norm = load_coefficients(norm_before(self), false, channel);
        saved = LOAD_PACK(self->input, index);
        EACH(j)
            saved.at[j] = saved_through_norm(self, norm.at[j], saved.at[j]);
    } else if (HAS(SLOT_SAVED)) {
        saved = LOAD_EITHER_PACK(SLOT_SAVED, self->saved, index);
    }
    EACH(j)
        values.at[j] = through_epilogue(self, values.at[j], is_dropped(self, index, j), saved.at[j]);
    return store_output_pack(self, index, values);
}

/* The bias and the epilogue, on the bare product that a library has left in OUTPUT. */
FUNCTION pack complete_pack(const op *self, int index)
{
    const op_arguments *args = self->args;
    pack values = LOAD_EITHER_PACK(SLOT_OUTPUT, self->output, index);
    if (args->has_bias) {
        const pack bias =
            LOAD_PACK(self->matrix, args->k * args->stride + place_of(args->out, index).channel);
        EACH(j)
            values.at[j] += bias.at[j];
    }
    return finish_pack(self, index, values);
}

/* ---- Pools. Only a plain program meets INDICES of I32. ---- */

/* The places in their windows of a pack's greatest values, a byte each. */
typedef struct {
    uint32_t words[DIVIDE_UP(VECTOR, 4)];
} place_pack;

FUNCTION place_pack load_places(const op *self, GLOBAL const uint8_t *indices, int index)
{
    place_pack places;
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        places.words[j / 4] = VECTOR > 1             ? *(GLOBAL const uint32_t *)(indices + index + j)
                              : IS_I32(SLOT_INDICES) ? ((GLOBAL const uint32_t *)indices)[index]
                                                     : indices[index];
    return places;
}

FUNCTION bool is_at_place(place_pack places, int j, int tap)
{
    if (VECTOR == 1)
        return places.words[0] == (uint32_t)tap;
    return ((places.words[j / 4] ^ (uint32_t)tap * 0x01010101u) & 0xFFu << j % 4 * 8) == 0;
}

typedef struct {
    maximum at[VECTOR];
} maximum_pack;

FUNCTION maximum_pack no_maxima(void)
{
    const maximum none = {0, -1};
    maximum_pack result;
    EACH(j)
        result.at[j] = none;
    return result;
}

FUNCTION void keep_maxima(maximum_pack *best, int tap, pack values)
{
    EACH(j)
        keep_maximum(&best->at[j], tap, values.at[j]);
}

FUNCTION pack finish_maxima(const op *self, int index, maximum_pack best)
{
    pack values;
    place_pack places = {{0}};
    EACH(j) {
        values.at[j] = best.at[j].value;
        places.words[j / 4] |= (uint32_t)best.at[j].tap << j % 4 * 8;
    }
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        if (VECTOR > 1 && HAS(SLOT_INDICES))
            *(GLOBAL uint32_t *)(self->indices + index + j) = places.words[j / 4];
    if (VECTOR == 1)
        store_place(self, index, best.at[0].tap);
    return finish_pack(self, index, values);
}

/* A pack of the gradient of the layer's output, on its way from memory. */
typedef struct {
    encoded values;
    place_pack places;
    int corner; /* of the pixel in its window */
} pooled_gradient;

#define IS_POOLED (SLOT_INDICES != 0 && self->args->pooled)

/* Zeros, unless it is `wanted`. */
FUNCTION pooled_gradient fetch_gradient(const op *self, place at, bool wanted)
{
    pooled_gradient result = {encoded_zeros(), {{0}}, (at.y & 1) * 2 + (at.x & 1)};
    const op_image image = IS_POOLED ? halved(self->args->out) : self->args->out;
    const int y = IS_POOLED ? at.y >> 1 : at.y, x = IS_POOLED ? at.x >> 1 : at.x;
    const int index = index_of(image, at.sample, y, x, at.channel);
    if (wanted && (!IS_POOLED || is_inside(image, y, x))) {
        result.values = FETCH(self->gradient, index);
        if (IS_POOLED)
            result.places = load_places(self, self->indices, index);
    }
    return result;
}

FUNCTION pack unpooled(const op *self, pooled_gradient gradient)
{
    pack values = decode(gradient.values);
    EACH(j)
        if (IS_POOLED && !is_at_place(gradient.places, j, gradient.corner))
            values.at[j] = 0;
    return values;
}
