/* The importer's graph: nodes, and the values between them. import.c lists the passes over it. */
#ifndef XARXA_ONNX_IMPORT_GRAPH_H
#define XARXA_ONNX_IMPORT_GRAPH_H

#include "onnx/import/layout.h"
#include "onnx/onnx.h"
#include "onnx/proto.h"
#include "onnx/scratch.h"

#include <inttypes.h>
#include <string.h>

#define REFUSE(...) FAIL(XARXA_ERROR_INPUT, __VA_ARGS__)

typedef struct node node;
typedef struct draft draft;
typedef struct importer importer;

/* A tensor that is known before there is a sample. It has reals or integers, once it is loaded. */
typedef struct {
    layout layout;
    const Onnx__TensorProto *stored;
    float *reals;
    int64_t *integers;
    bool *of_batch; /* beside each: whether it follows from a free batch's size. NULL for none */
    size_t held;    /* the length of those arrays */
} constant;

/* x * scale + shift, with one pair for all channels, one for each, or none. */
typedef struct {
    size_t count;
    double *scale, *shift;
    bool is_learned, has_shift;
    const char *scale_name, *shift_name, *scope; /* of the constants, and of their nodes */
} affine;

enum { NO_SOURCE = NETWORK_INPUT - 1 };

/* A tensor of samples, as a way to look at a layer's output. */
typedef struct {
    layout layout;  /* within a sample of the source, whose channels are last */
    int source;     /* a draft, NETWORK_INPUT, or NO_SOURCE after a refusal */
    int flattened;  /* a draft that already lists the source in this order, or NO_SOURCE */
    bool exclusive; /* nothing else sees the source, whose weights may therefore be changed */
    bool is_integer, is_truncated; /* the graph's input before its Cast; after one to integers */
    affine pending;                /* on the source, until it finds a layer to be part of */
    const char *scope;             /* of the node that last moved it */
} view;

typedef enum {
    VALUE_CONSTANT,
    VALUE_SAMPLES,
    VALUE_UNKNOWN,     /* of a node that is refused */
    VALUE_EXTRA_INPUT, /* an input of the graph after its first */
} value_kind;

typedef struct {
    value_kind kind;
    const char *name;
    const char *first_name; /* of weights, before they were cast or transposed */
    node *maker;
    int readers;   /* of its elements, among the nodes that the output needs */
    bool is_guess; /* it follows a refused node, so its sizes may be wrong */
    integer_list sizes;
    union {
        constant constant;
        view view;
    };
} value;

/* One output of a node that only moves its first input, on its way there. */
typedef struct {
    layout layout;
    int output;
    /* -1, or what would have to be stored in order first: an axis, or MAX_RANK for all. */
    int stuck;
} move;

typedef xarxa_status node_function(importer *self, node *node);

typedef struct {
    const char *name;
    int least, most; /* inputs; 0 for no limit */
    /* Sets the outputs' sizes, and later drafts the layers that give them; */
    node_function *measure, *read;
    /* or else says where an output lies in the first input. */
    xarxa_status (*move)(importer *self, node *node, move *moved);
    bool (*applies)(const node *node); /* where operators share a name */
    const char *domain;                /* NULL for the default */
    bool takes_integers;
} onnx_operator;

/* What a pattern has found out about the nodes that it replaces. */
typedef struct {
    double factor; /* of the result, or of attention's scores */
    float epsilon, dropout;
    axis_set axes;
    bool centers, is_causal;
    const char *variant;
} fusion;

struct node {
    const Onnx__NodeProto *proto;
    const onnx_operator *op;   /* NULL if its outputs are constants, or it is lacking */
    value **inputs, **outputs; /* an input that is left out is NULL, up to MAX_OPTIONAL */
    int input_count, output_count;
    bool *attribute_used;
    const char *type;    /* as the file has it, for messages */
    const char *problem; /* why it is refused */
    bool is_lacking, is_skipped, is_live, is_rewritten;
    fusion fused;
    node *previous, *next;
};

enum { MAX_OPTIONAL = 8 };

/* What is drafted for one way of storing the input. */
typedef struct {
    scratch memory;
    shape input;
    scaling inputs;
    draft **drafts;
    size_t capacity, bytes;
    int count, last;
    const char *scope; /* of the node that is being read */
    bool spells_products;
} drafting;

struct importer {
    scratch memory;
    const Onnx__ModelProto *proto;
    const onnx_request *request;
    onnx_content *content;
    int64_t opset;
    bool is_own;    /* xarxa wrote the file */
    bool is_traced; /* its weights are all in Layer nodes, and no constant is trained */

    json_t *index; /* from a name to its value */
    node *first, *latest;
    value *input, *output;
    const char *input_problem;
    int batch_axis;
    int64_t batch; /* the graph's own, or a stand-in for a free one */
    bool batch_is_free, input_is_integer, has_guessed_sizes;
    int guessed_side, guessed_axes; /* 0 for the usual side; how many axes have it */
    size_t folded_bytes;
    struct {
        const Onnx__NodeProto *start, *end; /* what is left of those that double and halve it */
        integer_list halves;
    } mirror;

    drafting drafting;
};

static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

static inline size_t value_size(const value *self)
{
    return list_size(&self->sizes);
}

static inline bool is_constant(const value *self)
{
    return self && self->kind == VALUE_CONSTANT;
}

/* What PyTorch called a tensor of weights. */
static inline const char *value_origin(const value *self)
{
    return self->first_name && !text_ends_with(self->name, ".weight") ? self->first_name
                                                                      : self->name;
}

/* ---- graph.c ---- */

xarxa_status graph_read(importer *self);
xarxa_status graph_declare(importer *self, value **declared, const char *name);
value *graph_find(const importer *self, const char *name);

/* Adds a node that the file only implies, under the name of `like`. `list` is its attribute `key`.
 */
xarxa_status graph_imply(importer *self, value **result, const node *like, const char *type,
                         value *first, value *second, const char *key, const integer_list *list);

/* Marks the nodes that the output needs, and counts each value's readers among them. */
void graph_prune(importer *self);

/* ---- operators.c ---- */

bool is_default_domain(const char *domain);
const onnx_operator *operator_find(const node *node);
const onnx_operator *operator_named(const char *name);

/* These end with a NULL name. */
extern const onnx_operator move_operators[], slice_operators[], product_operators[],
    norm_operators[], activation_operators[], window_operators[], resize_operators[],
    arithmetic_operators[], concat_operators[], reduction_operators[], recurrent_operators[],
    attention_operators[], sklearn_operators[], token_operators[], gather_operators[],
    pad_operators[], layer_operators[];

/* Those that only patterns make. */
extern const onnx_operator standardize_operator, attention_operator, two_classes_operator,
    ramps_operator, mirror_operator;

node_function measure_same, measure_broadcast;

/* Widens `sizes` so that `other` broadcasts to them. */
xarxa_status sizes_broadcast(integer_list *sizes, const integer_list *other);
xarxa_status sizes_check(const integer_list *sizes);

/* ---- fold.c: sizes and constants ---- */

/* A refusal is kept in the node, and is no failure. */
xarxa_status node_fold(importer *self, node *node);

/* Keeps the message of a refusal as the node's problem. Any other failure is passed on. */
xarxa_status node_refuse(importer *self, node *node, xarxa_status status);

typedef struct {
    const char *name;
    int least, most;
    node_function *fold;
} folder;

extern const folder list_folders[], reduction_folders[];
const folder *element_folder(const char *name);

/* ---- einsum.c ---- */

/* Adds the nodes that an Einsum comes to. */
xarxa_status einsum_expand(importer *self, node *einsum, value **result);

/* ---- node.c. An attribute that is not asked for, or has another type, gets its node refused ----
 */

const char *node_name(const node *self);
bool node_is(const node *self, const char *type);
int64_t node_integer(node *self, const char *name, int64_t fallback);
float node_real(node *self, const char *name, float fallback);
bool node_has_text(node *self, const char *name, const char *text, bool is_default);
short_text node_text(node *self, const char *name, const char *fallback);
const Onnx__AttributeProto *node_attribute(node *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type);
xarxa_status node_check_attributes(const node *self);

/* A list that is an attribute in early opsets and input `index` in later ones; -1 if it never is
 * an input. It stays as it was if the node has neither. */
xarxa_status node_list(node *self, integer_list *list, const char *name, int index);

/* Likewise a single number. */
xarxa_status node_scalar(node *self, float *scalar, const char *name, int index);

/* The attribute `axis`, from 0, among `rank`. */
xarxa_status node_axis(node *self, int *axis, int64_t fallback, int rank);

/* Check that input `index` is a constant of that type. */
xarxa_status node_reals(const node *self, int index);
xarxa_status node_integers(const node *self, int index);

/* Makes a negative axis count from the end, and checks it. */
xarxa_status axis_resolve(int64_t *axis, int rank);
xarxa_status axes_resolve(axis_set *set, integer_list axes, int rank);

/* ---- constants.c, tensors.c ---- */

/* Reads a constant's `stored` tensor, from the file or from one beside it. */
xarxa_status tensor_load(importer *self, value *loaded);

/* Makes a dense constant of zeros. */
xarxa_status constant_make(importer *self, constant *made, const integer_list *sizes, bool is_real,
                           bool is_of_batch);

/* Stores it in order, unless it lies so already. */
xarxa_status constant_make_dense(importer *self, constant *made);

xarxa_status constant_expand(importer *self, constant *expanded, const integer_list *sizes);

void constant_set(constant *to, size_t index, const constant *from, size_t place);
void constant_copy_reals(float *to, const constant *from);
void value_set_constant(value *self, const constant *given);
bool constant_is_of_batch(const constant *self);

/* Whether it is a constant whose elements are all one number. */
bool value_is_uniform(const value *self, double *number);

static inline double constant_at(const constant *self, size_t place)
{
    return self->reals ? self->reals[place] : (double)self->integers[place];
}

/* ---- inputs.c, outputs.c ---- */

xarxa_status inputs_read(importer *self);
xarxa_status outputs_choose(importer *self);

/* After a refusal: a size for the free axes that suits the graph better than the guess, or 0. */
int inputs_better_side(const importer *self);

/* Whether the graph could be meant for a batch on its input's second axis. */
bool inputs_may_have_steps_first(const importer *self);

/* ---- rewrite.c, and a file for each family of patterns ---- */

void graph_rewrite(importer *self);

/* scale * base + shift. */
typedef struct {
    value *base;
    double scale, shift;
} term;

/* The value behind those that only pass it on; and its maker, if that is of this type. */
value *value_source(value *self);
node *made_by(value *self, const char *type);
bool value_is_scalar(const value *self, double *number);

/* Looks behind arithmetic with single numbers, as far as a value that others read too. */
term term_of(value *self);

void node_replace(node *self, const onnx_operator *op, fusion fused, value *first, value *second,
                  value *third);

/* An operator as x * gate(inner(argument)), perhaps with 1 added to the gate. */
typedef struct {
    const char *whole, *variant, *gate, *inner;
    double argument[4]; /* a polynomial in x, from its constant term */
    bool adds_one;
    double factor;             /* x times the gate is so many times the operator */
    bool (*suits)(node *gate); /* for its attributes */
} gated_form;

/* onnx/activations.c. The table ends with a NULL `whole`. */
extern const gated_form gated_forms[];
extern const char logistic_operator[];

/* Each replaces a node if it is the last of its pattern. */
bool rewrite_activation(node *root);
bool rewrite_norm(node *root);
bool rewrite_attention(const importer *self, node *root);
bool rewrite_two_classes(node *root);

/* Adds a mask to what is known of attention's scores; false if it is neither empty nor causal. */
typedef enum { MASK_ADDS, MASK_KEEPS, MASK_HIDES } mask_meaning;
bool attention_mask_read(const value *mask, mask_meaning meaning, int64_t steps, bool *is_causal);

/* The axes that a ReduceMean, or any other reduction, runs over. */
xarxa_status reduction_axes(node *self, axis_set *axes);
node_function measure_reduction, measure_concat, measure_matmul;

/* ---- ramps.c, mirror.c: layers that xarxa writes as runs of nodes ---- */

/* How many nodes, if a layer of ramps begins at `first`; else 0. `reads` gets the names of its
 * inputs. */
size_t ramps_match(const char *reads[MAX_OPTIONAL], const Onnx__GraphProto *graph, size_t first);

/* Finds the nodes that the export of a `mirror` layer adds, and leaves two of them. */
void mirror_find(importer *self, Onnx__GraphProto *graph);

/* ---- refusal.c ---- */

/* Lists all that stands in the way of the output, if anything does. */
xarxa_status graph_refuse(const importer *self);

#endif
