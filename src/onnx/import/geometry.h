/* The window of a convolution or a pool, from its node's attributes. */
#ifndef XARXA_ONNX_IMPORT_GEOMETRY_H
#define XARXA_ONNX_IMPORT_GEOMETRY_H

#include "onnx/import/graph.h"

/* Height, then width; a row has a height of 1. Pads are top, left, bottom, right, as in ONNX. */
typedef struct {
    int64_t input[2], output[2], kernel[2], stride[2], dilation[2], added[2];
    int64_t pads[4];
    int64_t channels, groups; /* of the output */
    bool is_automatic, rounds_up;
} geometry;

xarxa_status geometry_read(geometry *self, node *node);
node_function measure_window;

static inline bool any_pad(const int64_t pads[4])
{
    return pads[0] || pads[1] || pads[2] || pads[3];
}

#endif
