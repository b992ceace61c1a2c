/* A block's tile of C, and how its warps multiply the slices of A and B in shared memory.
 *
 * The tile is WARPS_DOWN x WARPS_ACROSS warps, and a warp has SLABS_DOWN x SLABS_ACROSS slabs of
 * 16 x 32 sums. A slice is TILE_K deep, and lies as it does in memory, so nothing is transposed. */

#define THREADS (32 * WARPS_DOWN * WARPS_ACROSS)
#define TILE_M (16 * SLABS_DOWN * WARPS_DOWN)
#define TILE_N (32 * SLABS_ACROSS * WARPS_ACROSS)
#define WARP_ROW (THREAD / 32 % WARPS_DOWN * 16 * SLABS_DOWN)
#define WARP_COLUMN (THREAD / 32 / WARPS_DOWN * 32 * SLABS_ACROSS)

/* Lines are padded, so that a column of them spreads over the banks. */
#if TENSOR_CORES
typedef stored staged;
#define STAGED_BYTES (IS_NARROW ? 2 : 4)
#define SKEW (FRAGMENT_BYTES / STAGED_BYTES)
#else
typedef float staged;
#define STAGED_BYTES 4
#define SKEW 4
#endif

#define A_LENGTH (A_ALONG_K ? TILE_K : TILE_M)
#define A_LINES (A_ALONG_K ? TILE_M : TILE_K)
#define B_LENGTH (B_ALONG_K ? TILE_K : TILE_N)
#define B_LINES (B_ALONG_K ? TILE_N : TILE_K)
#define A_PITCH (A_LENGTH + SKEW)
#define B_PITCH (B_LENGTH + SKEW)
#define A_AT(m, k) (A_ALONG_K ? (m)*A_PITCH + (k) : (k)*A_PITCH + (m))
#define B_AT(n, k) (B_ALONG_K ? (n)*B_PITCH + (k) : (k)*B_PITCH + (n))
#define SLAB_PITCH 40

/* One thread's share. */
typedef struct {
    float sums[16];
} slab;

#if TENSOR_CORES

FUNCTION void multiply_slices(slab slabs[SLABS_DOWN][SLABS_ACROSS], IN_SHARED const staged *a_slice,
                              IN_SHARED const staged *b_slice)
{
    UNROLL
    for (int k = 0; k < TILE_K; k += FRAGMENT_K) {
        fragment a[SLABS_DOWN];
        UNROLL
        for (int y = 0; y < SLABS_DOWN; y++)
            a[y] = load_fragment(a_slice + A_AT(WARP_ROW + 16 * y, k), A_PITCH, true, A_ALONG_K);
        UNROLL
        for (int x = 0; x < 2 * SLABS_ACROSS; x++) {
            const fragment b = load_fragment(b_slice + B_AT(WARP_COLUMN + 16 * x, k), B_PITCH, false, B_ALONG_K);
            UNROLL
            for (int y = 0; y < SLABS_DOWN; y++)
                multiply_fragments(slabs[y][x / 2].sums + x % 2 * 8, a[y], b);
        }
    }
}

FUNCTION void store_slab(IN_SHARED float *to, const slab *own)
{
    store_fragment(to, SLAB_PITCH, own->sums);
    store_fragment(to + 16, SLAB_PITCH, own->sums + 8);
}

#else

/* A slab is 4 x 8 threads with 4 x 4 sums each. A thread's four lines are neighbours if a 16-byte
 * read runs across them. If it runs along k they alternate with other threads', to use all banks. */
#define OWN_LINE(along_k, lane, lanes, i) ((along_k) ? (lane) + (i) * (lanes) : 4 * (lane) + (i))
#define OWN_ROW(i) OWN_LINE(A_ALONG_K, THREAD % 32 / 8, 4, i)
#define OWN_COLUMN(i) OWN_LINE(B_ALONG_K, THREAD % 8, 8, i)

/* Four lines by four values of k are four reads, whichever way they lie. */
FUNCTION void multiply_slices(slab slabs[SLABS_DOWN][SLABS_ACROSS], IN_SHARED const staged *a_slice,
                              IN_SHARED const staged *b_slice)
{
    UNROLL
    for (int k = 0; k < TILE_K; k += 4) {
        float a[SLABS_DOWN][4][4], b[SLABS_ACROSS][4][4];
        UNROLL
        for (int i = 0; i < 4 * SLABS_DOWN; i++)
            READ_FOUR(a[i / 4][i % 4], a_slice + A_AT(WARP_ROW + i / 4 * 16 + OWN_ROW(A_ALONG_K ? i % 4 : 0),
                                                      k + (A_ALONG_K ? 0 : i % 4)));
        UNROLL
        for (int i = 0; i < 4 * SLABS_ACROSS; i++)
            READ_FOUR(b[i / 4][i % 4], b_slice + B_AT(WARP_COLUMN + i / 4 * 32 + OWN_COLUMN(B_ALONG_K ? i % 4 : 0),
                                                      k + (B_ALONG_K ? 0 : i % 4)));
        UNROLL
        for (int depth = 0; depth < 4; depth++) {
            UNROLL
            for (int i = 0; i < 16 * SLABS_DOWN * SLABS_ACROSS; i++) {
                const int y = i / 16 / SLABS_ACROSS, x = i / 16 % SLABS_ACROSS, row = i / 4 % 4, column = i % 4;
                slabs[y][x].sums[i % 16] += (A_ALONG_K ? a[y][row][depth] : a[y][depth][row]) *
                                            (B_ALONG_K ? b[x][column][depth] : b[x][depth][column]);
            }
        }
    }
}

FUNCTION void store_slab(IN_SHARED float *to, const slab *own)
{
    UNROLL
    for (int i = 0; i < 16; i++)
        to[OWN_ROW(i / 4) * SLAB_PITCH + OWN_COLUMN(i % 4)] = own->sums[i];
}

#endif
