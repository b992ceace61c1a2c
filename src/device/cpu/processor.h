/* What a worker thread needs of the processor, for each architecture.
 *
 * swap_float_mode() returns the thread's floating-point mode, and sets one that flushes denormals
 * or else `mode`. relax() is one round of a spin loop. */
#ifndef XARXA_DEVICE_CPU_PROCESSOR_H
#define XARXA_DEVICE_CPU_PROCESSOR_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline uint64_t swap_float_mode(uint64_t mode, bool flush)
{
    const unsigned old = _mm_getcsr();
    /* Flush to zero, denormals are zero, and no traps: the thread may be one of the host's own. */
    _mm_setcsr(flush ? old | 0x8040u | _MM_MASK_MASK : (unsigned)mode);
    return old;
}

static inline void relax(void)
{
    _mm_pause();
}
#elif defined(__aarch64__)
static inline uint64_t swap_float_mode(uint64_t mode, bool flush)
{
    uint64_t old;
    __asm__ volatile("mrs %0, fpcr" : "=r"(old));
    __asm__ volatile("msr fpcr, %0" : : "r"(flush ? (old | 1u << 24) & ~UINT64_C(0x9F00) : mode));
    return old;
}

static inline void relax(void)
{
    __asm__ volatile("yield");
}
#else
static inline uint64_t swap_float_mode(uint64_t mode, bool flush)
{
    (void)flush;
    return mode;
}

static inline void relax(void)
{
}
#endif

#endif
