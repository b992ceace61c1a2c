/* Builds the message of an ONNX graph. A failure is kept in `status` and makes the later calls do
 * nothing, so that those who write a layer need not check each one. */
#ifndef XARXA_ONNX_WRITER_H
#define XARXA_ONNX_WRITER_H

#include "onnx/onnx.h"
#include "onnx/proto.h"
#include "onnx/scratch.h"

typedef struct {
    scratch memory;
    xarxa_status status;
    Onnx__GraphProto graph;
    size_t node_capacity, initializer_capacity;
    element_type format;
    const char *scope; /* the layer that nodes and constants are named after */
    int serial;        /* of the names within it */
} writer;

void writer_start(writer *self, element_type format);
void writer_enter(writer *self, const char *scope);

/* Adds a node, and gives the name of its output. `inputs` ends with NULL. */
const char *writer_node(writer *self, const char *type, const char *const *inputs);
#define NODE(self, type, ...) writer_node(self, type, (const char *const[]){__VA_ARGS__, NULL})

/* Attributes of the latest node. */
void writer_integer(writer *self, const char *name, int64_t value);
void writer_real(writer *self, const char *name, float value);
void writer_text(writer *self, const char *name, const char *text); /* it must outlive the writer */
void writer_integers(writer *self, const char *name, size_t count, const int64_t *values);

/* These add an initializer, and give the name by which to read it. */
const char *writer_reals(writer *self, const float *values, int rank, const int64_t *sizes);
const char *writer_scalar(writer *self, float value);
const char *writer_list(writer *self, const int64_t *values, int64_t count);
const char *writer_parameter(writer *self, const parameter *p, const float *values);
const char *writer_index(writer *self, int64_t value);

/* For weights that ONNX has in another form: room for their values, or NULL; and the initializer
 * that takes it over, with the sizes of `p`, whose name may be NULL. */
float *writer_room(writer *self, size_t count);
const char *writer_weights(writer *self, const parameter *p, void *dense);

/* activations.c: adds the nodes of one, and gives the name of their output. */
const char *activation_write(writer *self, activation function, const char *x);

/* Makes the latest node's output the graph's, and writes the file with these metadata. */
xarxa_status writer_finish(writer *self, const network *network, json_t *metadata,
                           const char *path);
void writer_free(writer *self);

#endif
