/* The files of export/kernels/, which the build compiles in. */
#ifndef XARXA_EXPORT_C_KERNEL_TEXTS_H
#define XARXA_EXPORT_C_KERNEL_TEXTS_H

#include <stddef.h>

typedef struct {
    const char *name, *text;
} source_kernel;

/* It ends with a NULL name. */
extern const source_kernel source_kernels[];

#endif
