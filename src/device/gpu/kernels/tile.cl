/* The fast kernel of a product. It exists only specialised.
 *
 * RESULT_IN_PACKS says that C is stored in packs, and REDUCES that the kernel also takes a fused
 * norm's sums of it, for which each tile is a part. MERGES_TILES and MERGES_REDUCTIONS say which parts
 * the kernel merges itself. In the scratch, the reductions have the first half of the counters and the
 * floats up to TILE_PARTS. */

#if RESULT_IN_PACKS

FUNCTION pack read_sums(IN_SHARED const float *from)
{
    pack sums;
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        READ_FOUR(sums.at + j, from + j);
    return sums;
}

FUNCTION void store_weight_gradient(const op *self, int row, int column, pack sums)
{
    const op_arguments *args = self->args;
    store_floats(self->weight_gradient, row * args->stride + column, sums);
    for (int i = column + VECTOR; column + VECTOR == args->out.channels && i < args->stride; i += VECTOR)
        store_floats(self->weight_gradient, row * args->stride + i, ZEROS);
}

FUNCTION void store_forward_pack(const op *self, int row, int column, IN_SHARED const float *from, reduction *sums)
{
    const op_arguments *args = self->args;
    const pack bias = args->has_bias ? LOAD_PACK(self->matrix, args->k * args->stride + column) : ZEROS;
    maximum_pack best = no_maxima();
    UNROLL
    for (int tap = 0; tap < QUAD; tap++) {
        pack values = read_sums(from + tap * SLAB_PITCH);
        EACH(j)
            values.at[j] += bias.at[j];
        keep_maxima(&best, tap, values);
    }
    const pack result = finish_maxima(self, row / QUAD * args->out.channels + column, best);
    if (REDUCES)
        reduction_add(sums, result, ZEROS);
}

FUNCTION void store_input_gradient(const op *self, const tile *own, int row, int column, pack values, reduction *sums)
{
    const place at = pixel_in_class(self, row);
    const int y = at.y * CLASSES_DOWN + own->y.residue, x = at.x * CLASSES_ACROSS + own->x.residue;
    if (!is_inside(self->args->in, y, x))
        return;
    const int index = index_of(self->args->in, at.sample, y, x, column);
    values = finish_pack(self, index, values);
    if (REDUCES)
        reduction_add(sums, input_of_norm(self, index), values);
}

/* A thread takes the same columns of some rows. */
FUNCTION void store_slab_results(const op *self, const tile *own, int top, int left, IN_SHARED const float *from, reduction *sums)
{
    const op_arguments *args = self->args;
    const int x = ALONG(32), column = own->group * args->n + left + x;
    KEEP_LOOP
    for (int y = THREAD % 32 / (32 / VECTOR) * QUAD; y < 16; y += VECTOR * QUAD) {
        IN_SHARED const float *const first = from + y * SLAB_PITCH + x;
        if (top + y >= args->m || left + x >= args->n)
            break;
        if (LEAVES_PARTS)
            store_floats(partial(self, BLOCK_Y, top + y, column), 0, read_sums(first));
        else if (WEIGHT_GRADIENT)
            store_weight_gradient(self, top + y, column, read_sums(first));
        else if (FORWARD)
            store_forward_pack(self, top + y, column, first, sums);
        else
            store_input_gradient(self, own, top + y, column, read_sums(first), sums);
    }
}

#else

FUNCTION void store_slab_results(const op *self, const tile *own, int top, int left, IN_SHARED const float *from, reduction *sums)
{
    const int x = THREAD % 32;
    KEEP_LOOP
    for (int y = 0; y < 16; y += QUAD)
        store_result_sums(self, own->group, top + y, left + x, from + y * SLAB_PITCH + x, SLAB_PITCH);
}

#endif

/* The warps down a tile are neighbours, so the reductions of a column are evenly spaced. */
FUNCTION void leave_reductions(const op *self, const tile *own, int left, IN_SHARED float *shared, reduction sums)
{
    const int x = THREAD % 32;
    reduction_share(shared, sums);
    if (WARP_ROW == 0 && left + x < self->args->n)
        store_partial_sums(self, own->number, own->group * self->args->n + left + x,
                           reduction_merge(shared, THREAD - x + x / VECTOR, 32 / VECTOR, WARPS_DOWN * VECTOR, x % VECTOR));
    BARRIER();
}

/* Slabs pass through shared memory one at a time. That makes the stores adjacent, brings a pool's
 * window to one thread, and needs one copy of the epilogue's code. */
FUNCTION void store_tile_results(const op *self, const tile *own, slab slabs[SLABS_DOWN][SLABS_ACROSS], IN_SHARED float *shared)
{
    IN_SHARED float *const warp_buffer = shared + THREAD / 32 * 16 * SLAB_PITCH;
    KEEP_LOOP
    for (int x = 0; x < SLABS_ACROSS; x++) {
        const int left = own->column + WARP_COLUMN + 32 * x;
        reduction sums;
        if (REDUCES)
            sums = reduction_open(self, own->group * self->args->n + left + ALONG(32));
        KEEP_LOOP
        for (int y = 0; y < SLABS_DOWN; y++) {
            store_slab(warp_buffer, &slabs[0][0]);
            UNROLL /* an index that varies would move them from registers to memory */
            for (int i = 1; i < SLABS_DOWN * SLABS_ACROSS; i++)
                slabs[(i - 1) % SLABS_DOWN][(i - 1) / SLABS_DOWN] = slabs[i % SLABS_DOWN][i / SLABS_DOWN];
            BARRIER();
            store_slab_results(self, own, own->row + WARP_ROW + 16 * y, left, warp_buffer, &sums);
            BARRIER();
        }
        if (REDUCES)
            leave_reductions(self, own, left, shared, sums);
    }
}

#define FOUR_SUMS(i) (slabs[(i) / 4 / SLABS_ACROSS][(i) / 4 % SLABS_ACROSS].sums + (i) % 4 * 4)
#define TILE_PACKS (TILE_M * TILE_N / 4)

/* Adds the sums that `members` blocks have left, `step` apart. */
FUNCTION void add_parts(slab slabs[SLABS_DOWN][SLABS_ACROSS], GLOBAL const uint4 *first, int members, int step)
{
    _Pragma("unroll 2")
    for (int member = 0; member < members; member++) {
        UNROLL
        for (int i = 0; i < 4 * SLABS_DOWN * SLABS_ACROSS; i++) {
            float terms[4];
            floats_from_bits(terms, first[member * step * TILE_PACKS + i * THREADS]);
            UNROLL
            for (int j = 0; j < 4; j++)
                FOUR_SUMS(i)[j] = member == 0 ? terms[j] : FOUR_SUMS(i)[j] + terms[j];
        }
    }
}

/* A tile's parts are added in a tree. Each block leaves its sums as its threads hold them, and the
 * last of each MERGE_FAN goes on with the total. Returns true in the one that ends with all. */
FUNCTION bool merge_tile(const op *self, slab slabs[SLABS_DOWN][SLABS_ACROSS], IN_SHARED float *shared)
{
    const int parts = self->args->parts;
    GLOBAL uint4 *const left = (GLOBAL uint4 *)(self->scratch + TILE_PARTS) + BLOCK_X * parts * TILE_PACKS + THREAD;
    KEEP_LOOP
    for (int step = 1, own = BLOCK_Y; step < parts; step *= MERGE_FAN) {
        UNROLL
        for (int i = 0; i < 4 * SLABS_DOWN * SLABS_ACROSS; i++)
            left[own * TILE_PACKS + i * THREADS] = bits_from_floats(FOUR_SUMS(i));
        own &= -(step * MERGE_FAN);
        const int members = min(MERGE_FAN, DIVIDE_UP(parts - own, step));
        if (members == 1)
            continue;
        /* No other group has the same second member. */
        if (!arrives_last(shared, self->counters + COUNTERS / 2 + BLOCK_X * parts + own + step, members))
            return false;
        add_parts(slabs, left + own * TILE_PACKS, members, step);
    }
    return true;
}

/* The last of the tiles that share their columns does this. */
FUNCTION void merge_reductions(const op *self, const tile *own, IN_SHARED float *shared)
{
    const op_arguments *args = self->args;
    const sum_parts parts = {CLASSES_DOWN * CLASSES_ACROSS * DIVIDE_UP(args->m, TILE_M), TILE_M, args->m};
    const strip columns = {own->group * args->n + own->column, TILE_N / VECTOR, (own->group + 1) * args->n};
    const int number = own->group * DIVIDE_UP(args->n, TILE_N) + QUOTIENT(own->column, TILE_N);
    if (arrives_last(shared, self->counters + number, parts.count))
        merge_sums(self, shared, columns, THREADS, parts);
}

#define SLICE_FLOATS ((A_LINES * A_PITCH + B_LINES * B_PITCH) * STAGED_BYTES / 4)
#define SLAB_FLOATS (THREADS / 32 * 16 * SLAB_PITCH) /* which is more than the reductions take */

/* The next slices are on their way from memory while these are multiplied. */
KERNEL(THREADS) fast_product(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[SLICE_FLOATS > SLAB_FLOATS ? SLICE_FLOATS : SLAB_FLOATS];
    IN_SHARED staged *const a_slice = (IN_SHARED staged *)shared;
    IN_SHARED staged *const b_slice = a_slice + A_LINES * A_PITCH;
    update_running_statistics(self, norm_before(self), THREADS);
    const tile own = tile_of_block(self);
    slab slabs[SLABS_DOWN][SLABS_ACROSS] = {{{{0}}}};
    prefetched next;
    fetch_slices(self, &own, &next, own.start);
    find_norms(self, &own, &next, own.start);
    KEEP_LOOP
    for (int k = own.start; k < own.end; k += TILE_K) {
        stage_slices(self, &own, &next, a_slice, b_slice);
        BARRIER();
        fetch_slices(self, &own, &next, k + TILE_K);
        multiply_slices(slabs, a_slice, b_slice);
        if (!WEIGHT_GRADIENT)
            find_norms(self, &own, &next, k + TILE_K);
        BARRIER();
    }
    if (MERGES_TILES && !merge_tile(self, slabs, shared))
        return;
    store_tile_results(self, &own, slabs, shared);
    if (MERGES_REDUCTIONS)
        merge_reductions(self, &own, shared);
}
