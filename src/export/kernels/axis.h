#pragma once

/* Along one axis, tap t of output i lies at input
 * (i * stride + t * dilation - padding) / divisor. */
typedef struct {
    int inputs, outputs, taps, stride, dilation, padding, divisor;
} axis;

/* How a window moves over an image, whose channels are last. */
typedef struct {
    axis y, x;
    int in_channels, out_channels, groups;
} geometry;
