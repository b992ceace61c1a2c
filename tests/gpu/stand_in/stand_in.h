/* A stand-in for NVIDIA's driver, NVRTC, cuBLASLt and cuDNN, for tests on a machine with no card.
 * It runs kernels as C, does work as late as CUDA allows, and aborts when a contract is broken. It
 * serves one thread, NVRTC apart, shares its author's reading of the manuals, and says nothing
 * about speed.
 *
 *     STAND_IN_CARDS=N          how many there are (1)
 *     STAND_IN_EXCLUSIVE=FOLDER a card serves the first process to take it, by a lock file there
 *     STAND_IN_TURING=1         they are sm_75, whose libraries have no bf16, and not sm_87
 *     STAND_IN_GIGABYTES=N      the memory that each reports (4)
 *     STAND_IN_MEMORY=BYTES     where allocation fails, though more is reported to be free
 *     STAND_IN_FAIL=FUNCTION:N  fails that call; "fault:N" is a kernel that faults as it runs
 *     STAND_IN_FAIL=ordering:N  forgets that wait of one stream for another
 *     STAND_IN_FAIL=kernel:N    a fault, counted in kernels and not in all queued work
 *     STAND_IN_FAIL=barrier:N   that poll tells a block, falsely, that all the others have arrived
 *     STAND_IN_NO_GRAPHS=1      no capture begins
 *     STAND_IN_NO_ALGORITHM=1   the libraries offer nothing
 *     STAND_IN_FALSE_OFFERS=1   they offer algorithms, and then refuse to run them
 *     STAND_IN_WRONG=LIBRARY    the best offer of "cudnn" or "cublas" gets its first value wrong;
 *                               with "graph", every product of cuBLASLt that was captured does
 *     STAND_IN_PLANT=OLD:NEW    changes that text in every specialised kernel
 *     STAND_IN_COUNTS=1         prints what was done as JSON, when the context is released
 */
#ifndef XARXA_TESTS_STAND_IN_H
#define XARXA_TESTS_STAND_IN_H

#include "base/precision.h"
#include "device/cuda/api.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(result, name, parameters) result name parameters;
NVRTC_FUNCTIONS(DECLARE)
CUBLAS_FUNCTIONS(DECLARE)
CUDNN_FUNCTIONS(DECLARE)
CUresult cuInit(unsigned flags);
CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);
#pragma GCC visibility pop
CUDA_FUNCTIONS(DECLARE) /* only through cuGetProcAddress */

_Noreturn void broken(const char *function, const char *contract);
#define REQUIRE(contract) ((contract) ? (void)0 : broken(__func__, #contract))

/* Begins each call that needs a context, and returns `code` when it is told to fail. */
bool should_fail(const char *function);
void require_context(void);
#define ENTER(code)                \
    do {                           \
        require_context();         \
        if (should_fail(__func__)) \
            return (code);         \
    } while (0)

long setting(const char *name, long otherwise);

/* Counts a run of a library's offer, and returns what that makes of its result's first value. */
double first_value(const char *library, int offer, double right);

static inline int architecture(void)
{
    return setting("STAND_IN_TURING", 0) ? 75 : 87;
}

/* Zeroed objects, which must all be destroyed before the last context is released. */
void *create(size_t bytes);
int destroy(void *object);
#define DESTROYER(name)         \
    int name(void *object)      \
    {                           \
        return destroy(object); \
    }

/* Whether a range lies within one allocation on the card. */
bool on_card(const void *address, size_t bytes);

/* Queues `work`, or captures it, with a copy of `frozen`. */
void defer(CUstream stream, void (*work)(const void *frozen), const void *frozen, size_t bytes);
bool is_capturing(void);

typedef struct {
    long kernels, replays, waits, compilations, matmuls, convolutions;
    long on_tensor_cores; /* those of the last two that were of 16 bits and fit them */
    long later_offers;    /* and those that were not by the library's best offer */
    long uploads;
    long overlaps;  /* waits of one stream for another that left that one work to do meanwhile */
    long fragments; /* loaded and stored by our own kernels, by each thread */
} tally;
extern tally counts;

#endif
