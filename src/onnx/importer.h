/* The ONNX importer walks a graph once, in order. Each name in it stands for a constant, which is
 * computed on the spot, or for a view of a drafted layer's output. At the end the drafts that
 * matter go through the network's builder, so an imported model is like any other. */
#ifndef XARXA_ONNX_IMPORTER_H
#define XARXA_ONNX_IMPORTER_H

#include "net/builder.h"
#include "onnx/onnx.h"
#include "onnx/proto.h"
#include "onnx/scratch.h"

#include <string.h>

enum { MAX_RANK = 8 };

/* A tensor's sizes, or any other short list of integers. */
typedef struct {
    int count;
    int64_t at[MAX_RANK];
} integer_list;

/* x * scale + shift, with one pair for all channels, one for each, or none. */
typedef struct {
    size_t count;
    double *scale, *shift;
} affine;

/* A step on the way to an activation that a graph spells out, and of no use alone. */
typedef struct {
    const char *type, *whole; /* its operator, and the activation */
} activation_part;

typedef enum {
    VALUE_CONSTANT,
    VALUE_SAMPLES,
    VALUE_EXTRA_INPUT, /* an input of the graph after its first */
} value_kind;

typedef struct {
    value_kind kind;
    const char *name;
    const char *first_name; /* of weights, before they were cast or transposed */
    const char *made_by;    /* the operator */
    int readers;            /* of its elements, not just of its shape */
    integer_list sizes;     /* as ONNX has them: for samples, the batch first */

    /* A constant has one of these three. */
    const Onnx__TensorProto *stored; /* until something reads it */
    const float *reals;
    const int64_t *integers;
    bool from_shape; /* it may hold the batch's size, which is not really constant */

    /* Samples are a layer's output, after whatever has not yet found a layer to be part of. */
    int source;
    bool exclusive;  /* nothing else sees the source, whose weights may therefore be changed */
    bool is_integer; /* the graph's input, before its Cast */
    const activation_part *part; /* a function of the source; `pending` comes after it */
    affine pending;
    int64_t pads[4]; /* zeros around it: top, left, bottom, right */
} value;

/* A layer that may yet change, or turn out not to be needed. */
typedef struct {
    const layer_kind *kind;
    layer_word *words;
    size_t word_count;
    activation activation;
    const char *scope, *weights_name, *name; /* two candidates for its name, and the choice */
    int sources[2];
    shape output;
    bool sole_reader;                  /* of its source */
    float *parameters[MAX_PARAMETERS]; /* in a file's layout; a weight and a bias come first */
    size_t weights_per_channel;
    bool has_bias;
    int position; /* in the network; -1 if the output does not depend on it */
} draft;

typedef struct {
    scratch memory;
    const char *path;
    const Onnx__ModelProto *proto;
    int64_t opset;
    int64_t batch; /* the graph's own, or a stand-in for a dynamic one */
    onnx_content *content;
    shape input;

    json_t *index; /* from a name to its place in `values` */
    value *values;
    size_t value_count;
    draft *drafts;
    int draft_count;

    /* What mirror_find() has left of the nodes that double the batch, and that halve it again. */
    struct {
        const Onnx__NodeProto *start, *end;
        integer_list halves;
    } mirror;

    /* The node that is being read. */
    const Onnx__NodeProto *node;
    value **inputs; /* NULL where one is left out, and at least to the operator's most */
    bool *attribute_used;
    value *result;
} importer;

#define REFUSE(...) FAIL(XARXA_ERROR_INPUT, __VA_ARGS__)

/* ---- read_graph.c ---- */

xarxa_status graph_read(importer *self, const Onnx__GraphProto *graph);
bool is_default_domain(const char *domain);

/* The value of a name that a node reads. */
xarxa_status graph_fetch(importer *self, value **fetched, const char *name);

/* ---- ramps.c: a layer that is a run of nodes ---- */

/* How many, if one begins at node `first`; else 0. */
size_t ramps_nodes_at(const Onnx__GraphProto *graph, size_t first);
xarxa_status ramps_read(importer *self, size_t first);

/* ---- node.c. An attribute that is not asked for, or has another type, gets its node refused ----
 */

int64_t node_integer(importer *self, const char *name, int64_t fallback);
float node_real(importer *self, const char *name, float fallback);
short_text node_text(importer *self, const char *name, const char *fallback);
const Onnx__AttributeProto *node_attribute(importer *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type);

/* A list that is an attribute in early opsets and input `index` in later ones; -1 if it never is
 * an input. It stays as it was if the node has neither. */
xarxa_status node_list(importer *self, integer_list *list, const char *name, int index);

/* Likewise a single number. */
xarxa_status node_scalar(importer *self, float *scalar, const char *name, int index);

/* Check what kind of value input `index` is. Samples come back as a layer's plain output. */
xarxa_status node_samples(importer *self, int index);
xarxa_status node_reals(importer *self, int index);
xarxa_status node_integers(importer *self, int index);

/* Makes a negative axis count from the end, and checks it. */
xarxa_status axis_resolve(int64_t *axis, int rank);

size_t list_product(const integer_list *self, int first, int end);
short_text list_text(const integer_list *self);

/* What PyTorch called a tensor of weights. */
static inline const char *value_origin(const value *self)
{
    return self->first_name && !text_ends_with(self->name, ".weight") ? self->first_name
                                                                      : self->name;
}

static inline bool any_pad(const int64_t pads[4])
{
    return pads[0] || pads[1] || pads[2] || pads[3];
}

static inline size_t value_size(const value *self)
{
    return list_product(&self->sizes, 0, self->sizes.count);
}

/* ---- tensors.c ---- */

/* Reads a constant's `stored` tensor, from the file or from one beside it. */
xarxa_status tensor_load(importer *self, value *constant);

/* ---- drafts.c ---- */

/* Adds a layer that reads `input`, and makes it the node's result, of the input's rank. WORDS()
 * gives the last two arguments. */
xarxa_status draft_add(importer *self, const layer_kind *kind, const value *input,
                       const layer_word *words, size_t count);

/* The same, for a layer that joins two inputs. */
xarxa_status draft_join(importer *self, const layer_kind *kind, const value *input,
                        const value *other);

/* The latest layer's tensor `which`: a copy of `values`, or zeros for NULL. */
xarxa_status draft_parameter(importer *self, int which, const float *values, size_t count);

/* Makes the node's result another view of the same samples. */
void draft_view(importer *self, const value *input);

/* Puts the samples' pending scale and shift into their source's weights, or the input's scaling. */
xarxa_status draft_settle(importer *self, value *samples);

/* The shape of one sample of a tensor that has 2, 3 or 4 axes. A row is an image of height 1. */
xarxa_status sample_shape(shape *result, const integer_list *sizes);

static inline draft *draft_latest(importer *self)
{
    return &self->drafts[self->draft_count - 1];
}

/* The draft at `index`; for NETWORK_INPUT, one of a kind that has no trait. */
const draft *draft_at(const importer *self, int index);

/* ---- read_arithmetic.c ---- */

/* Makes the result's pending map (x `sign` constant) of its own, or (constant - x) for 'r'. */
xarxa_status result_apply(importer *self, char sign, const float *constants, size_t count);

/* ---- activations.c ---- */

/* Take a Mul or an Add of two branches, if it is a step of an activation that is spelled out. */
xarxa_status activation_read_product(importer *self, bool *taken);
bool activation_read_sum(importer *self);

/* ---- mirror.c ---- */

/* Finds the nodes that the export of a `mirror` layer adds, and leaves two for mirror_read(). */
void mirror_find(importer *self, Onnx__GraphProto *graph);
xarxa_status mirror_read(importer *self);

/* ---- finish.c ---- */

/* The module that a node was exported from: "/layer1/layer1.0/conv1/Conv" is "layer1.0.conv1". */
xarxa_status scope_of_node(importer *self, const char **scope);

/* Builds the network and its weights from the drafts that lead to `last`. */
xarxa_status drafts_finish(importer *self, int last);

/* ---- The operators, in tables that end with a NULL name ---- */

typedef struct {
    const char *name;
    int least, most; /* inputs; 0 for no limit */
    xarxa_status (*read)(importer *self);
} onnx_operator;

extern const onnx_operator layer_operators[], activation_operators[], window_operators[],
    arithmetic_operators[], shape_operators[], constant_operators[];

/* read_constants.c: the same operators, where all of their inputs are constants. */
xarxa_status constants_concatenate(importer *self);
xarxa_status constants_combine(importer *self, char sign);
xarxa_status constant_cast(importer *self, int64_t type);

#endif
