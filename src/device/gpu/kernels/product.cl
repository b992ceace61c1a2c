/* The plain kernels of a product, which take any shape a value at a time. */

#define TILE (SIDE * TILE_SHARE)
#define PITCH (TILE + 4) /* keeps rows on 16 bytes, and columns off a single bank */

/* What one thread carries from memory to the tiles: one k, and TILE_SHARE values of m or of n. */
#define A_DEPTH (A_ALONG_K ? LANE : LINE)
#define B_DEPTH (B_ALONG_K ? LANE : LINE)
#define A_ROW(i) ((A_ALONG_K ? LINE : LANE) + (i)*SIDE)
#define B_COLUMN(i) ((B_ALONG_K ? LINE : LANE) + (i)*SIDE)

typedef struct {
    int group, row, column, end; /* of the tile, and of its part of k */
    position rows[TILE_SHARE];
    float a[TILE_SHARE], b[TILE_SHARE];
} loader;

FUNCTION void fetch(const op *self, loader *next, int k)
{
    const position a_depth = depth_position(self, k + A_DEPTH);
    const position b_depth = depth_position(self, k + B_DEPTH);
    UNROLL
    for (int i = 0; i < TILE_SHARE; i++) {
        const int column = next->column + B_COLUMN(i);
        next->a[i] = next->row + A_ROW(i) < self->args->m && a_depth.index < next->end
                         ? a_at(self, next->group, next->rows[i], a_depth)
                         : 0;
        next->b[i] = column < self->args->n && b_depth.index < next->end
                         ? b_at(self, next->group, b_depth, column)
                         : 0;
    }
}

/* The finished tile is read back along its rows. That makes the stores adjacent, brings a pool's
 * window to one thread, and needs one copy of the epilogue's code instead of sixteen. */
FUNCTION void store_tile(const op *self, const loader *tile, IN_SHARED const float *sums)
{
    for (int i = THREAD; i < TILE * TILE / QUAD; i += TEAM) {
        const int y = i / TILE * QUAD, x = i % TILE;
        store_result_sums(self, tile->group, tile->row + y, tile->column + x, sums + y * PITCH + x, PITCH);
    }
}

#if WANTS(tiled_product)
/* A team computes one tile of C, SIDE values of k at a time. Each thread keeps 4x4 sums in
 * registers, so two 16-byte reads of shared memory feed sixteen multiplications, and the next
 * slices are on their way from memory meanwhile. */
KERNEL(TEAM) tiled_product(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TILE * PITCH];
    IN_SHARED float *const a_slice = shared, *const b_slice = shared + SIDE * PITCH;
    const int across = DIVIDE_UP(args->n, TILE), down = DIVIDE_UP(args->m, TILE);
    const int start = BLOCK_Y * args->part_size;
    update_running_statistics(self, norm_before(self), TEAM);
    loader next;
    next.group = BLOCK_X / across / down;
    next.row = BLOCK_X / across % down * TILE;
    next.column = BLOCK_X % across * TILE;
    next.end = min(start + args->part_size, args->k);
    UNROLL
    for (int i = 0; i < TILE_SHARE; i++)
        next.rows[i] = row_position(self, next.row + A_ROW(i));

    float sums[TILE_SHARE][TILE_SHARE] = {{0}};
    fetch(self, &next, start);
    for (int k = start; k < next.end; k += SIDE) {
        UNROLL
        for (int i = 0; i < TILE_SHARE; i++) {
            a_slice[A_DEPTH * PITCH + A_ROW(i)] = next.a[i];
            b_slice[B_DEPTH * PITCH + B_COLUMN(i)] = next.b[i];
        }
        BARRIER();
        fetch(self, &next, k + SIDE);
        UNROLL
        for (int depth = 0; depth < SIDE; depth++) {
            UNROLL
            for (int i = 0; i < TILE_SHARE * TILE_SHARE; i++)
                sums[i / TILE_SHARE][i % TILE_SHARE] +=
                    a_slice[depth * PITCH + LINE * TILE_SHARE + i / TILE_SHARE] *
                    b_slice[depth * PITCH + LANE * TILE_SHARE + i % TILE_SHARE];
        }
        BARRIER();
    }
    UNROLL
    for (int i = 0; i < TILE_SHARE * TILE_SHARE; i++)
        shared[(LINE * TILE_SHARE + i / TILE_SHARE) * PITCH + LANE * TILE_SHARE + i % TILE_SHARE] =
            sums[i / TILE_SHARE][i % TILE_SHARE];
    BARRIER();
    store_tile(self, &next, shared);
}
#endif

#if CONV && WANTS(direct_product)
/* A thread for each result, where groups are too narrow to fill a tile, as in a depthwise conv. */
KERNEL(BLOCK) direct_product(OPERANDS)
{
    BIND_OPERANDS;
    update_running_statistics(self, norm_before(self), BLOCK);
    const int i = GLOBAL_INDEX;
    if (i >= args->count)
        return;
    const int row = i / (args->groups * args->n), column = i - row * args->groups * args->n;
    const int group = column / args->n, n = column - group * args->n;
    const int start = BLOCK_Y * args->part_size, end = min(start + args->part_size, args->k);
    maximum best = {0, -1};
    for (int tap = 0; tap < QUAD; tap++) {
        const position m = row_position(self, row * QUAD + tap);
        float sum = 0;
        for (int k = start; k < end; k++) {
            const position depth = depth_position(self, k);
            sum += a_at(self, group, m, depth) * b_at(self, group, depth, n);
        }
        keep_maximum(&best, tap, args->parts > 1 ? sum : sum + bias_of(self, column));
    }
    if (args->parts > 1)
        *partial(self, BLOCK_Y, row, column) = best.value;
    else
        store_result(self, row, column, best);
}
#endif
