/* Sorts plain numbers, to rise. None may be NaN. */
#ifndef XARXA_BASE_SORT_H
#define XARXA_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

void sort_floats(float *values, size_t count);
void sort_doubles(double *values, size_t count);
void sort_rows(uint32_t *values, size_t count);

#endif
