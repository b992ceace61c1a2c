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
    size_t node_capacity, initializer_capacity, input_capacity, output_capacity;
    string_set input_names; /* they may be a user's, so all other names give way to them */
    bool uses_ml;           /* the operators of ML_DOMAIN */
    element_type format;
    const char *scope; /* the layer that nodes and constants are named after */
    int serial;        /* of the names within it */
} writer;

#define ML_DOMAIN "ai.onnx.ml"

void writer_start(writer *self, element_type format);
void writer_enter(writer *self, const char *scope);
void writer_free(writer *self);

/* Zeroed memory that lasts as long as the writer, or NULL. */
void *writer_room(writer *self, size_t count, size_t size);

/* Adds a node, and gives the name of its output. `inputs` ends with NULL. */
const char *writer_node(writer *self, const char *type, const char *const *inputs);
#define NODE(self, type, ...) writer_node(self, type, (const char *const[]){__VA_ARGS__, NULL})

/* Of the latest node: makes it one of ML_DOMAIN, or gives it a second output that nothing reads. */
void writer_use_ml(writer *self);
void writer_second_output(writer *self);

/* Its attributes. Texts must outlive the writer. */
void writer_integer(writer *self, const char *name, int64_t value);
void writer_real(writer *self, const char *name, float value);
void writer_text(writer *self, const char *name, const char *text);
void writer_integers(writer *self, const char *name, size_t count, const int64_t *values);
void writer_texts(writer *self, const char *name, size_t count, const char *const *texts);

#define SIZES(...) \
    (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

/* These add an initializer, and give the name by which to read it. */
const char *writer_reals(writer *self, const float *values, int rank, const int64_t *sizes);
const char *writer_scalar(writer *self, float value);
const char *writer_doubles(writer *self, const double *values, size_t count);
const char *writer_list(writer *self, const int64_t *values, int64_t count);
const char *writer_index(writer *self, int64_t value);
const char *writer_parameter(writer *self, const parameter *p, const float *values);

/* For weights that ONNX has in another form. It takes over `dense`, from writer_room(), which has
 * the sizes of `p`, whose name may be NULL. */
const char *writer_weights(writer *self, const parameter *p, void *dense);

/* Appends to one of the graph's arrays of pointers; false after a failure. */
bool writer_append(writer *self, void *array, size_t *count, size_t *capacity, void *item);

/* `wanted`, with underscores after it for as long as an input is called so. NULL after a failure.
 */
char *writer_free_name(writer *self, const char *wanted);

/* ---- writer_file.c ---- */

/* An input or an output of the graph. */
typedef struct {
    const char *name;
    int type;
    int rank; /* without the batch */
    int64_t sizes[3];
    const char *remark; /* for the user, or NULL */
} port;

port port_of_shape(const char *name, int type, shape sample);

/* Inputs are declared before any node, and this gives the name that one has got. */
const char *writer_input(writer *self, port input);

/* Makes `value` an output, and gives its name from now on. */
const char *writer_output(writer *self, port output, const char *value);

/* Writes the file with these metadata. */
xarxa_status writer_finish(writer *self, json_t *metadata, const char *path);

/* ---- operators.c: those that many use, with their attributes ---- */

/* A size of 0 keeps that of the axis. */
const char *node_reshape(writer *self, const char *input, const int64_t *sizes, size_t count);
const char *node_transpose(writer *self, const char *input, const int64_t *order, size_t count);
const char *node_flatten(writer *self, const char *input);
const char *node_cast(writer *self, const char *input, int type);
const char *node_slice(writer *self, const char *input, int64_t axis, int64_t start, int64_t end);
const char *node_mean(writer *self, const char *input, int64_t axis, bool keeps_axis);

/* An operator whose one attribute is `axis`. */
const char *node_along(writer *self, const char *type, int64_t axis, const char *const *inputs);
#define ALONG(self, type, axis, ...) \
    node_along(self, type, axis, (const char *const[]){__VA_ARGS__, NULL})

/* ---- activations.c: adds the nodes of one, and gives the name of their output ---- */

const char *activation_write(writer *self, activation function, const char *x);
const char *node_logistic(writer *self, const char *x);

#endif
