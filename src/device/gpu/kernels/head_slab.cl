/* What a warp of attention's fast kernel does with its slabs of 16 x 32 sums.
 *
 * The sums lie among the threads as suits the product, and on tensor cores nobody knows how. So a slab
 * goes through a `warp_buffer` in shared memory, after which each thread has half of a row. */

#define BUFFER_PITCH 40
#define BUFFER_FLOATS (16 * BUFFER_PITCH)
#define WARP_LANE ((uint32_t)THREAD % 32)

/* The two threads of a row take turns at runs of its columns. */
#define RUN (TENSOR_CORES || VECTOR == 8 ? 8 : 4)
#define OWN_ROW ((int)(WARP_LANE / 2))
#define OWN_COLUMN(i) ((i) / RUN * 2 * RUN + (int)(WARP_LANE % 2) * RUN + (i) % RUN)
#define EACH_OWN(i) FOR(i, 16)

typedef struct {
    float at[16];
} slab;

/* Of a row in shared memory. */
FUNCTION slab own_columns(IN_SHARED const float *row)
{
    slab result;
    UNROLL
    for (int i = 0; i < 16; i += 4)
        READ_FOUR(result.at + i, row + OWN_COLUMN(i));
    return result;
}

#if TENSOR_CORES

typedef stored staged;
#define PITCH (DEPTH + FRAGMENT_BYTES / 2)

/* `a` has 16 rows of `depth` values. `b` has 32 such rows, if it lies `along_k`, or else `depth` of 32. */
FUNCTION void multiply_slab(slab *sums, IN_SHARED const staged *a, int a_pitch, IN_SHARED const staged *b, bool along_k, int depth)
{
    UNROLL
    for (int k = 0; k < depth; k += FRAGMENT_K) {
        const fragment left = load_fragment(a + k, a_pitch, true, true);
        UNROLL
        for (int x = 0; x < 32; x += 16)
            multiply_fragments(sums->at + x / 2, left,
                               load_fragment(b + (along_k ? x * PITCH + k : k * PITCH + x), PITCH, false, along_k));
    }
}

FUNCTION void store_slab(IN_SHARED float *warp_buffer, const slab *sums, bool along_k)
{
    store_fragment(warp_buffer, BUFFER_PITCH, sums->at);
    store_fragment(warp_buffer + 16, BUFFER_PITCH, sums->at + 8);
}

/* An op rounds only once. So a factor goes to the tensor cores as two 16-bit terms, the second of which
 * is what rounding took from the first. A row of the buffer has room for both. */
FUNCTION void store_factors(IN_SHARED float *warp_buffer, slab factors)
{
    WARP_BARRIER();
    UNROLL
    for (int term = 0; term < 2; term++) {
        uint32_t words[8];
        UNROLL
        for (int i = 0; i < 16; i += 2) {
            float rounded[2];
            words[i / 2] = narrow_two(factors.at + i);
            widen_two(rounded, words[i / 2]);
            factors.at[i] -= rounded[0];
            factors.at[i + 1] -= rounded[1];
        }
        UNROLL
        for (int i = 0; i < 8; i += 4) {
            const uint4 bits = {words[i], words[i + 1], words[i + 2], words[i + 3]};
            *(IN_SHARED uint4 *)(warp_buffer + OWN_ROW * BUFFER_PITCH + 16 * term + OWN_COLUMN(2 * i) / 2) = bits;
        }
    }
}

FUNCTION void multiply_factors(slab *sums, IN_SHARED const float *warp_buffer, IN_SHARED const staged *b)
{
    multiply_slab(sums, (IN_SHARED const staged *)warp_buffer, 2 * BUFFER_PITCH, b, false, 32);
    multiply_slab(sums, (IN_SHARED const staged *)warp_buffer + 32, 2 * BUFFER_PITCH, b, false, 32);
}

#else

typedef float staged;
#define PITCH (DEPTH + 4)

/* As in slab.cl, 4 x 8 threads have 4 x 4 sums each. */
#define SUM_ROW(i) ((int)(WARP_LANE / 8) + 4 * (i))
#define SUM_COLUMN(along_k, i) ((along_k) ? (int)(WARP_LANE % 8) + 8 * (i) : 4 * (int)(WARP_LANE % 8) + (i))

/* A round of 256 multiplications repays its loop, and keeps the kernel short. */
FUNCTION void multiply_slab(slab *sums, IN_SHARED const staged *a, int a_pitch, IN_SHARED const staged *b, bool along_k, int depth)
{
    _Pragma("unroll 4")
    for (int k = 0; k < depth; k += 4) {
        float left[4][4], right[4][4];
        UNROLL
        for (int i = 0; i < 4; i++) {
            READ_FOUR(left[i], a + SUM_ROW(i) * a_pitch + k);
            READ_FOUR(right[i], b + (along_k ? SUM_COLUMN(true, i) * PITCH + k : (k + i) * PITCH + SUM_COLUMN(false, 0)));
        }
        UNROLL
        for (int i = 0; i < 64; i++)
            sums->at[i % 16] += left[i / 4 % 4][i / 16] * (along_k ? right[i % 4][i / 16] : right[i / 16][i % 4]);
    }
}

FUNCTION void store_slab(IN_SHARED float *warp_buffer, const slab *sums, bool along_k)
{
    EACH_OWN(i)
        if (along_k)
            warp_buffer[SUM_ROW(i / 4) * BUFFER_PITCH + SUM_COLUMN(true, i % 4)] = sums->at[i];
        else if (i % 4 == 0)
            *(IN_SHARED uint4 *)(warp_buffer + SUM_ROW(i / 4) * BUFFER_PITCH + SUM_COLUMN(false, 0)) = bits_from_floats(sums->at + i);
}

/* A thread overwrites only what it has itself read. */
FUNCTION void store_factors(IN_SHARED float *warp_buffer, slab factors)
{
    UNROLL
    for (int i = 0; i < 16; i += 4)
        *(IN_SHARED uint4 *)(warp_buffer + OWN_ROW * BUFFER_PITCH + OWN_COLUMN(i)) = bits_from_floats(factors.at + i);
}

FUNCTION void multiply_factors(slab *sums, IN_SHARED const float *warp_buffer, IN_SHARED const staged *b)
{
    multiply_slab(sums, warp_buffer, BUFFER_PITCH, b, false, 32);
}

#endif

/* From a product's layout to half of a row. */
FUNCTION slab by_rows(IN_SHARED float *warp_buffer, const slab *sums, bool along_k)
{
    WARP_BARRIER();
    store_slab(warp_buffer, sums, along_k);
    WARP_BARRIER();
    return own_columns(warp_buffer + OWN_ROW * BUFFER_PITCH);
}

FUNCTION void stage_pack(IN_SHARED staged *to, encoded fetched)
{
#if TENSOR_CORES && VECTOR == 1
    const float both[2] = {fetched, 0};
    *to = (staged)narrow_two(both);
#elif TENSOR_CORES
    *(IN_SHARED uint4 *)to = fetched;
#elif VECTOR == 1
    *to = fetched;
#else
    const pack values = decode(fetched);
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        *(IN_SHARED uint4 *)(to + j) = bits_from_floats(values.at + j);
#endif
}
