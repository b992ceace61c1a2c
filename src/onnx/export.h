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

/* Where a tensor of this shape has its features, or its channels. */
static inline int64_t feature_axis(shape sample)
{
    return sample.kind == SHAPE_SEQUENCE ? 2 : 1;
}

/* export.c: adds one layer. */
xarxa_status write_layer(const export_step *step, const char **output);

/* What a graph makes of its inputs. */
typedef struct {
    const char *scaled;      /* the network's input */
    const char *lacks_known; /* N x 1, or NULL: a row to be forecast lacks a known number or date */
} graph_start;

/* export_rows.c: declares an input for each column, and gives N x all inputs, less their offsets.
 */
const char *write_rows(writer *writer, const row_encoding *rows, const char **lacks_known);

/* export_answers.c: declares the outputs of a complete graph. */
void write_answers(writer *writer, const onnx_surroundings *around, const char *result,
                   shape sample, graph_start start);

/* mirror.c: the batch with its mirror images after it, and the layer that ends that. */
const char *write_mirrored_batch(writer *writer, const char *input);
layer_exporter write_mirror;

/* export_sequences.c */
layer_exporter write_embedding, write_positions, write_classtoken, write_sequence, write_pick,
    write_step_linear, write_row_norm, write_attention, write_recurrent, write_transpose,
    write_slice;

layer_exporter write_upsample, write_groupnorm; /* export_pixels.c */
/* export_moves.c */
layer_exporter write_scale, write_prelu, write_logsoftmax, write_pad, write_crop, write_shuffle,
    write_rearrange;

layer_exporter write_ramps; /* ramps.c */

#endif
