/* Instruction sets. The files in kernels/ are compiled once for each, and one is chosen at run
 * time. */
#ifndef XARXA_DEVICE_CPU_ISA_H
#define XARXA_DEVICE_CPU_ISA_H

#include "device/cpu/job.h"

typedef struct {
    const char *name;
    int lanes; /* floats in a vector */
    bool (*supports)(const op *fused);
    /* Picks the algorithm for the job's op, and adds its phases. */
    void (*prepare)(job *self);
    /* Adds a phase of bare multiply-adds to a job with no op, and returns its FLOPs. */
    double (*add_peak_phase)(job *self);
} cpu_isa;

/* The best that this processor and its operating system support, or the one that XARXA_ISA names.
 */
xarxa_status cpu_isa_choose(const cpu_isa **isa);

/* In kernels/, each external symbol has the suffix of the set that is being compiled. ISA_NAME() is
 * such a name. ISA_SYMBOL() follows a declaration, and gives the suffix to the linker alone. */
#define ISA_NAME(name) ISA_JOIN(name, XARXA_ISA)
#define ISA_SYMBOL(name) __asm__(ISA_TEXT(ISA_NAME(name)))
#define ISA_JOIN(name, suffix) ISA_PASTE(name, suffix)
#define ISA_PASTE(name, suffix) name##_##suffix
#define ISA_TEXT(word) ISA_QUOTE(word)
#define ISA_QUOTE(word) #word

#endif
