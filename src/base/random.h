/* Counter-based random numbers: a value depends on a key and an index, never on what was drawn
 * before. Devices, threads, ranks and a resumed run therefore agree without sharing any state. */
#ifndef XARXA_BASE_RANDOM_H
#define XARXA_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* Each use of a seed has its own stream. Saved runs depend on these values. */
typedef enum {
    STREAM_WEIGHTS,
    STREAM_SHUFFLE,
    STREAM_DROPOUT,
    STREAM_SPLIT,
    STREAM_AUGMENT,
    STREAM_GENERATED,
    STREAM_WINDOWS,
    STREAM_TEXT,
    STREAM_FOLDS,
    STREAM_IMPORTANCE,
} random_stream;

/* Value `index` of the SplitMix64 sequence that starts at `key`. A value serves as a key in turn,
 * which is how seed, epoch, layer and sample are combined. */
static inline uint64_t random_at(uint64_t key, uint64_t index)
{
    uint64_t bits = key + (index + 1) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

static inline uint64_t random_key(uint64_t seed, random_stream stream)
{
    return random_at(random_at(seed, 0), stream);
}

/* Uniform in [0, 1). */
static inline double random_unit(uint64_t key, uint64_t index)
{
    return (double)(random_at(key, index) >> 11) * 0x1p-53;
}

/* From 0 to below `count`: the whole part of random_unit() times that, in integers, since a GPU
 * need not have doubles. */
static inline int random_below(uint64_t key, uint64_t index, int count)
{
    const uint64_t bits = random_at(key, index), high = bits >> 32, low = bits & 0xFFFFF800u;
    return (int)((high * (uint64_t)count + (low * (uint64_t)count >> 32)) >> 32);
}

/* A value for each element of a tensor, in the 32-bit arithmetic that vector lanes are good at.
 * A macro, so that `bits` may be a uint32_t or a vector of them: the index going in, the value
 * coming out. */
#define RANDOM_SCRAMBLE(bits, key)         \
    do {                                   \
        (bits) += (uint32_t)(key);         \
        (bits) ^= (bits) >> 16;            \
        (bits) *= 0x7FEB352Du;             \
        (bits) ^= (bits) >> 15;            \
        (bits) += (uint32_t)((key) >> 32); \
        (bits) *= 0x846CA68Bu;             \
        (bits) ^= (bits) >> 16;            \
    } while (0)

/* Fisher and Yates's shuffle. */
static inline void random_shuffle(uint32_t *items, size_t count, uint64_t key)
{
    for (size_t i = count; i > 1; i--) {
        const size_t j = (size_t)(random_unit(key, i) * (double)i);
        const uint32_t item = items[i - 1];
        items[i - 1] = items[j];
        items[j] = item;
    }
}

#endif
