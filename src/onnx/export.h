/* What the exporters of layers share. Each adds its layer's nodes, and gives its output's name. */
#ifndef XARXA_ONNX_EXPORT_H
#define XARXA_ONNX_EXPORT_H

#include "onnx/writer.h"

/* A layer, with the names of the tensors that it reads. */
typedef struct {
    writer *writer;
    const layer *layer;
    const float *values;
    const char *input, *other;
    const char **matrices; /* of the layers so far that share theirs */
    int index;
} export_step;

typedef const char *layer_exporter(const export_step *self);

/* The layer's parameter; NULL past its last, which ends a node's inputs there. */
const char *export_tensor(const export_step *self, int which);

/* Its `weight`, or that of the layer which it is tied to. */
const char *export_matrix(const export_step *self);

#define SIZES(...) \
    (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

/* A size of 0 keeps that of the axis. */
const char *export_reshape(writer *writer, const char *input, const int64_t *sizes, size_t count);
const char *export_transpose(writer *writer, const char *input, const int64_t *order, size_t count);

/* mirror.c: the batch with its mirror images after it, and the layer that ends that. */
const char *write_mirrored_batch(writer *writer, const char *input);
layer_exporter write_mirror;

/* export_sequences.c */
layer_exporter write_embedding, write_positions, write_classtoken, write_sequence, write_pick,
    write_mean_of_steps, write_step_linear, write_row_norm, write_attention, write_recurrent,
    write_transpose, write_slice;

layer_exporter write_upsample, write_groupnorm; /* export_pixels.c */
/* export_moves.c */
layer_exporter write_scale, write_prelu, write_logsoftmax, write_pad, write_crop, write_shuffle,
    write_rearrange;

layer_exporter write_ramps; /* ramps.c */

#endif
