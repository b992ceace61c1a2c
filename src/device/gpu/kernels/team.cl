/* Teams: SIDE lines of SIDE lanes. Neighbouring lanes touch neighbouring memory.
 *
 * A long sum is a tree: each thread adds its own terms, then a team adds SIDE of those at a time,
 * then the teams' sums are added. No sum is atomic, so the order never varies. */

#define TEAM (SIDE * SIDE)
#define LANE (THREAD % SIDE)
#define LINE (THREAD / SIDE)

/* Every thread of the team must call these, and gets the result. `shared` holds TEAM values. */
FUNCTION float sum_over(IN_SHARED float *shared, float value, int first, int distance)
{
    shared[THREAD] = value;
    BARRIER();
    float sum = 0;
    UNROLL
    for (int i = 0; i < SIDE; i++)
        sum += shared[first + i * distance];
    BARRIER();
    return sum;
}

FUNCTION float sum_over_lanes(IN_SHARED float *shared, float value)
{
    return sum_over(shared, value, LINE * SIDE, 1);
}

FUNCTION float sum_over_lines(IN_SHARED float *shared, float value)
{
    return sum_over(shared, value, LANE, SIDE);
}

FUNCTION float sum_over_team(IN_SHARED float *shared, float value)
{
    return sum_over_lines(shared, sum_over_lanes(shared, value));
}

FUNCTION float max_over(IN_SHARED float *shared, float value, int first, int distance)
{
    shared[THREAD] = value;
    BARRIER();
    UNROLL
    for (int i = 0; i < SIDE; i++)
        value = fmax(value, shared[first + i * distance]);
    BARRIER();
    return value;
}

FUNCTION float max_over_lanes(IN_SHARED float *shared, float value)
{
    return max_over(shared, value, LINE * SIDE, 1);
}

/* ---- For blocks of whole warps. Every thread of the block must make these calls. ---- */

/* For what the threads of one warp share. */
#ifdef HAS_PTX
#define WARP_BARRIER() __syncwarp()
#else
#define WARP_BARRIER() BARRIER()
#endif

/* The value of thread `THREAD ^ distance`. `shared` holds one for each thread. */
FUNCTION float partner(IN_SHARED float *shared, float value, int distance)
{
#ifdef HAS_PTX
    if (distance < 32)
        return __shfl_xor_sync(0xFFFFFFFFu, value, distance);
#endif
    shared[THREAD] = value;
    BARRIER();
    value = shared[THREAD ^ distance];
    BARRIER();
    return value;
}

/* With MERGES, the last block to leave its part of a sum adds up all the parts, in their order. That
 * saves a launch, but only CUDA lets a block see what another has written. */
#ifndef MERGES
#define MERGES 0
#endif

/* All threads must call it. `shared` holds one value, and is free before and after. */
FUNCTION bool arrives_last(IN_SHARED float *shared, GLOBAL uint32_t *counter, int blocks)
{
#if MERGES
    BARRIER();
    if (THREAD == 0) {
        __threadfence();
        shared[0] = atomicInc(counter, blocks - 1) == (uint32_t)blocks - 1;
        __threadfence();
    }
    BARRIER();
    const bool is_last = shared[0] != 0;
    BARRIER();
    return is_last;
#else
    return false;
#endif
}
