/* For `configure`: the windows of convolutions and pools, on images and on sequences. */
#ifndef XARXA_NET_WINDOW_H
#define XARXA_NET_WINDOW_H

#include "net/layer.h"

/* Refuses an input that is a list. */
xarxa_status layer_need_places(const layer *self);

/* Reads a size along each axis of the input: a sequence has one. A NULL text leaves `size`. */
xarxa_status layer_read_extent(const layer *self, const char *text, const char *what, extent *size);

/* Reads `stride` and `pad` for a window whose kernel, dilation and default stride are set, and
 * sets the output's height and width. */
xarxa_status layer_configure_window(layer *self, layer_options *options, bool round_up);

/* Sets the output's height and width, unless that is beyond the limit. */
xarxa_status layer_enlarge(layer *self, int64_t height, int64_t width);

/* ---- The parts of layer_configure_window(), for a window that moves over the output ---- */

/* One direction of a window. */
typedef struct {
    int input, stride;
    int64_t span; /* of the dilated kernel */
    int *before, *after;
} window_axis;

/* Reads `stride`. */
xarxa_status window_read_axes(layer *self, layer_options *options, window_axis axes[2]);

/* Reads `pad`. Where the pads do the rounding up, `*round_up` is cleared. */
xarxa_status window_read_pads(layer *owner, layer_options *options, const window_axis axes[2],
                              bool *round_up);

xarxa_status window_check_padded(const window *self, shape image);

/* ---- layers/filters.c ---- */

/* Reads the options that a conv and its transpose share, but for those of the window's moves. */
xarxa_status layer_read_filters(layer *self, layer_options *options);

/* The `weight` of such a layer, from `inputs` channels to `outputs`. */
parameter layer_filters(const layer *self, int inputs, int outputs);

#endif
