#pragma once
#include "prelude.h"

/* Each of `count` matrices of [rows][columns] becomes [columns][rows]. */
KERNEL void transpose(value *RESTRICT out, const value *in, int count, int rows, int columns)
{
    for (int n = 0; n < count; n++, in += rows * columns, out += rows * columns)
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns; j++)
                out[j * rows + i] = in[i * columns + j];
}
