/* A network: layers in the order in which they run, and the layout of their parameters. */
#ifndef XARXA_NET_NETWORK_H
#define XARXA_NET_NETWORK_H

#include "net/layer.h"

enum { MAX_LAYERS = 4096, MAX_DESCRIPTION_BYTES = 1 << 20 };

typedef struct {
    shape input;
    layer *layers;
    int count;
    char *description; /* with every size resolved, and without comments */
    /* In floats. The flat array holds all the weights, then all the statistics. */
    size_t weights_size, total_size;
    size_t state_size; /* in floats, of what its layers remember of a stream */
    int tokens;        /* the input is whole numbers below this; or 0 */
} network;

/* The sizes of the data that a description is read for; zeros where they are not known. */
typedef struct {
    shape input;
    int outputs;
    bool overrides; /* they replace the description's own `input` and last `linear` */
    int head;       /* the linear or conv, from 1, whose size `outputs` replaces regardless */
    /* The same samples as sequences, if they can be read so: for a network that has such an
     * `input`, or has none and needs one. */
    shape sequence;
    int tokens; /* for `tokens=outputs`, and with `overrides` for any; else that takes `outputs` */
} network_fit;

/* `origin` names the text in errors. */
xarxa_status network_parse(network **self, const char *text, const char *origin, network_fit fit);

/* Reads a built-in network's name, a file's path, or a description. A built-in network is fitted
 * to the data if `fit.overrides`, and any change is said in `notes`, which may be NULL. */
xarxa_status network_open(network **self, const char *source, network_fit fit, text_builder *notes);

/* What a description says of its input before there is any data. */
typedef struct {
    shape written; /* zeros without an `input` statement */
    /* By that; or without it, because a layer needs a sequence before any has made one. */
    bool is_sequence;
    bool is_tokens;
} network_input;

xarxa_status network_parse_input(network_input *input, const char *text, const char *origin);
xarxa_status network_open_input(network_input *input, const char *source);

/* The same network for an input of another number of steps or tokens. Its flat array is laid out
 * alike; the error names a layer whose weights depend on that number. */
xarxa_status network_with_steps(network **self, const network *original, int steps);

bool network_is_builtin(const char *source);

/* Whether the first word of a file's text is one that a description can begin with. */
bool network_starts_text(const char *text);

/* The description, for the caller to free. */
xarxa_status network_print(char **description, const network *self);

/* For the builder: keeps the words that describe a layer which has these options. */
xarxa_status network_spell_layer(network *self, int index, const layer_options *options);

void network_free(network *self);

/* The last step of building: lays out the parameters, and picks what needs the whole graph. */
void network_finish(network *self, bool *scratch /* one a layer */);

/* Allocates the flat array, as zeros. */
xarxa_status network_allocate_values(const network *self, float **values);

/* Fills the parameters of layer `index` in the flat array with their first values. */
void network_initialize_layer(const network *self, int index, float *values, uint64_t seed);

/* Gives each layer that `reuses` another that one's tensors. */
void network_copy_reused(const network *self, float *values);

/* The index of the layer called `name`, or -1. */
int network_find(const network *self, const char *name);

/* The index of the layer that `mirrors`, or -1. */
int network_mirror(const network *self);

/* Counted as PyTorch counts them: without padding or statistics. */
size_t layer_parameter_count(const layer *self);
size_t network_parameter_count(const network *self);

/* The shape of a layer's output, or of NETWORK_INPUT. */
static inline shape network_shape(const network *self, int source)
{
    return source == NETWORK_INPUT ? self->input : self->layers[source].output;
}

static inline shape network_output(const network *self)
{
    return network_shape(self, self->count - 1);
}

/* Of its input; 0 unless that is a sequence, or tokens. */
static inline int network_steps(const network *self)
{
    return self->tokens > 0                     ? self->input.channels
           : self->input.kind == SHAPE_SEQUENCE ? self->input.width
                                                : 0;
}

/* The outputs of a sample, or where they are a sequence, of one step. */
static inline size_t network_result_size(const network *self)
{
    const shape output = network_output(self);
    return output.kind == SHAPE_SEQUENCE ? (size_t)output.channels : shape_size(output);
}

/* The steps that a layer whose output is a sequence gives for a sample of this length. */
static inline int network_length_at(const network *self, int source, int length)
{
    if (source == NETWORK_INPUT)
        return length;
    const layer *maker = &self->layers[source];
    const length_rule rule = maker->output_lengths;
    if (rule.divisor == 0)
        return maker->output.width;
    return MAX(1, MIN((length + rule.added) / rule.divisor, maker->output.width));
}

static inline size_t parameter_size(const parameter *self)
{
    return (size_t)self->columns * self->channels * self->taps;
}

/* Move a parameter between the flat array and a dense one in a file's order. */
void parameter_export(const parameter *self, float *dense, const float *values);
void parameter_import(const parameter *self, float *values, const float *dense);

/* What a file's values hold that no network can run with, such as "a NaN or an infinity"; or NULL.
 */
const char *parameter_fault(const parameter *self, const layer *owner, const float *dense);

/* The files of nets/, which the build compiles in. The table ends with a NULL name. */
typedef struct {
    const char *name, *text;
} builtin_network;
extern const builtin_network builtin_networks[];

#endif
