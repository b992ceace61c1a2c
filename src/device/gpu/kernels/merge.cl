/* Adds up the parts of a product's sums, in their order. */

FUNCTION void merge_result(const op *self, int index)
{
    const op_arguments *args = self->args;
    const int columns = args->groups * args->n;
    const int row = QUOTIENT(index, columns), column = index - row * columns;
    maximum total = {bias_of(self, column), 0};
    _Pragma("unroll 16") /* so that many loads are in flight */
    for (int part = 0; part < args->parts; part++)
        total.value += *partial(self, part, row, column);
    store_result(self, row, column, total);
}

/* A thread for each of `count` results. After the weight gradient's, further teams merge the sums that
 * the input gradient has left for a fused norm, which spares those a launch. */
KERNEL(TEAM) merge_parts(OPERANDS)
{
    BIND_OPERANDS;
    if (GLOBAL_INDEX < args->count)
        merge_result(self, GLOBAL_INDEX);
#if OP_CONV_BACKWARD && WEIGHT_GRADIENT
    SHARED float shared[TEAM * REDUCTION_FLOATS];
    const strip own = {(BLOCK_X - DIVIDE_UP(args->count, TEAM)) * SIDE, SIDE, args->in.channels};
    const sum_parts parts = {args->reduced_parts, 0, 0};
    op earlier = bound;
    earlier.scratch = (GLOBAL float *)self->counters + COUNTERS;
    if (own.origin >= 0)
        merge_sums(&earlier, shared, own, TEAM, parts);
#endif
}
