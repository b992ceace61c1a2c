/* Whole training steps of a small dense network, one after another in one launch.
 *
 * Nearly all of such a network's weights are its first layer's. Each of BLOCKS blocks holds SLICE
 * rows of those, and gathers only the inputs that they meet. The blocks exchange their partial
 * sums, and then every one computes all the rest, on a copy of its own, to the same bits. So they
 * meet once a step, and between a series' first step and its last no weight leaves its block.
 *
 * With TOGETHER the blocks run at once, and their work areas are in shared memory. Otherwise those
 * are in a buffer, and several blocks can meet only by ending the launch, after each step.
 *
 * chain.c defines the sizes, and the ops as words of a chain_link: GATHER_LINK, FIRST_LINK,
 * LOSS_LINK, and the lists EACH_LAYER and EACH_LATER_LINK. */

/* Comes after a barrier. Each fence passes on what the barrier beside it has ordered. The next
 * samples, two dependent loads from memory away, are fetched between arriving and leaving. */
FUNCTION void grid_barrier(const chain *self, GLOBAL uint32_t *arrivals, int step, int count)
{
#if TOGETHER && BLOCKS > 1
    if (THREAD == 0) {
        __threadfence();
        atomicAdd(arrivals, 1u);
    }
#endif
    if (step + 1 < count)
        chain_gather(self, step + 1);
#if TOGETHER && BLOCKS > 1
    if (THREAD == 0) {
        while (atomicAdd(arrivals, 0u) < BLOCKS * (step + 1u))
            continue;
        __threadfence();
    }
#endif
    GLOBAL_BARRIER();
}

#define MOVE_IN(words)                          \
    {                                           \
        const chain_words link = words;         \
        move_layer(self, &link.members, false); \
    }
#define MOVE_OUT(words)                        \
    {                                          \
        const chain_words link = words;        \
        move_layer(self, &link.members, true); \
    }
#define RUN_LINK(function, words)            \
    {                                        \
        const chain_words link = words;      \
        function(self, &link.members, step); \
    }

/* Goes as far as the first barrier of the grid. */
FUNCTION void begin_series(const chain *self)
{
    EACH_LAYER(MOVE_IN)
    chain_gather(self, 0);
    GLOBAL_BARRIER();
    multiply_slice(self, 0);
}

#define CHAIN_PARAMETERS                                                                         \
    GLOBAL const char *samples, GLOBAL const char *targets, GLOBAL const float *input_scaling,   \
        GLOBAL const float *target_scaling, GLOBAL const float *class_weights,                   \
        GLOBAL const int *sample_order, GLOBAL const int *target_order, GLOBAL float *losses,    \
        GLOBAL float *weights, GLOBAL float *velocity, GLOBAL float *squares,                    \
        GLOBAL uint32_t *table, GLOBAL float *areas, GLOBAL float *exchange, int first, int end, \
        int count
#define BIND_CHAIN(work)                                                                    \
    const chain all = {samples,        targets,       input_scaling,                        \
                       target_scaling, class_weights, sample_order,                         \
                       target_order,   losses,        weights,                              \
                       velocity,       squares,       (GLOBAL const step_state *)table + 1, \
                       work,           exchange};                                           \
    const chain *const self = &all

#if !TOGETHER
KERNEL(TEAM) chain_begin(CHAIN_PARAMETERS)
{
    BIND_CHAIN(areas + BLOCK_X * WORK_SIZE);
    begin_series(self);
}
#endif

/* Takes the steps from `first` up to `end` of a series of `count`: at least one, so that no barrier
 * can be skipped. PoCL 3.1 miscompiles the loop otherwise. */
KERNEL(TEAM) chain_steps(CHAIN_PARAMETERS)
{
#if TOGETHER
    SHARED float work[WORK_SIZE];
    BIND_CHAIN(work);
    begin_series(self);
#else
    BIND_CHAIN(areas + BLOCK_X * WORK_SIZE);
#endif
    GLOBAL_BARRIER();
    int step = first;
    do {
        grid_barrier(self, table, step, count);
        add_slices(self, step);
        EACH_LATER_LINK(RUN_LINK)
        if (step + 1 < count)
            multiply_slice(self, step + 1);
        GLOBAL_BARRIER();
    } while (++step < end);
    if (end == count) {
        EACH_LAYER(MOVE_OUT)
    }
}
