/* Drafts: the layers that the graph's nodes come to, before there is a network. A node that only
 * moves samples drafts nothing. Its view is stored anew when a layer needs it in another order. */
#ifndef XARXA_ONNX_IMPORT_DRAFTS_H
#define XARXA_ONNX_IMPORT_DRAFTS_H

#include "net/builder.h"
#include "onnx/import/graph.h"

/* A layer that may yet change, or turn out not to be needed. */
struct draft {
    const layer_kind *kind;
    layer_word *words;
    size_t word_count;
    layer_options *links; /* of a Layer node: further words */
    int sources[2];
    shape input, output;
    window window;
    activation activation;
    int first_feature; /* of a slice */
    int tie;           /* the draft whose matrix it shares, or NO_SOURCE */
    bool is_move;      /* it is there only because of the order in which its input is stored */

    float *parameters[MAX_PARAMETERS]; /* in a file's layout; a weight and a bias come first */
    size_t weight_count;
    size_t weights_per_channel; /* 0 if no factor can go into them */
    bool takes_shift, may_lack_bias, has_bias;
    /* A linear at each place, or a norm: its constants name it, and a learned factor after the
     * linear is a layer of its own. */
    bool is_stepwise, is_norm;

    /* Candidates for its name, the best first; and the choice. */
    const char *weights_name, *own_name, *scope, *name;
    int readers;
    int position; /* in the network; -1 if the output does not depend on it */
};

/* ---- drafts.c ---- */

/* The draft at `index`; for NETWORK_INPUT, one of a kind that has no trait. */
draft *draft_at(const importer *self, int index);
shape source_shape(const importer *self, int source);

static inline draft *draft_latest(const importer *self)
{
    return draft_at(self, self->drafting.count - 1);
}

/* Adds a layer that reads the view's source, and makes it that. The caller sees to the layout, and
 * nothing may be pending. WORDS() gives the last two arguments. */
xarxa_status draft_add(importer *self, view *samples, const layer_kind *kind,
                       const layer_word *words, size_t count);
xarxa_status draft_join(importer *self, view *samples, const layer_kind *kind, int other);

/* The same for a layer that only moves values, which the views that need it share. */
xarxa_status draft_move(importer *self, view *samples, const layer_kind *kind,
                        const layer_word *words, size_t count);

/* Stands for the output of a node that is refused. */
xarxa_status draft_placeholder(importer *self, view *samples, shape output);

/* The latest layer's tensor `which`: `count` times `filler`, or a constant's elements. */
xarxa_status draft_fill(importer *self, int which, size_t count, float filler);
xarxa_status draft_copy(importer *self, int which, const constant *values);

/* Gives the latest layer a bias of zeros, and lets arithmetic go into that and its weights. */
xarxa_status draft_open_bias(importer *self, size_t weights_per_channel);

/* KEY=3 or KEY=3x5, and the like for the four sides; a sequence has only its width. A word is left
 * out where it equals `fallback`. */
layer_word word_extent(const char *key, shape input, const int64_t *pair, const int64_t *fallback);
layer_word word_sides(const char *key, shape input, const int64_t *sides);

/* Refuses to go on once the drafts would not fit in memory with so many more floats. */
xarxa_status drafting_count_floats(importer *self, size_t count);

void drafting_free(drafting *self);

/* ---- translate.c ---- */

/* Drafts the layers of all live nodes, from this view of the input. */
xarxa_status graph_translate(importer *self, const view *input);

/* The view of input `index`, which must be samples; and giving one to the first output. */
xarxa_status node_view(const node *self, int index, view *samples);
xarxa_status node_give(node *self, const view *samples);

/* ---- trim.c, store.c ---- */

/* Makes it a view of all of its source, and of nothing pending. */
xarxa_status view_trim(importer *self, view *samples);
bool view_is_whole(const importer *self, const view *samples);

/* The same, and it no longer broadcasts either. */
xarxa_status view_fill(importer *self, view *samples);

/* Stores the samples as `target` says, in a source of this shape. */
xarxa_status view_store(importer *self, view *samples, const layout *target, shape wanted);

/* Gives a whole view's source another shape of the same size, which moves nothing. */
xarxa_status view_relabel(importer *self, view *samples, shape wanted);

/* ---- views.c: the orders that layers ask for ---- */

view view_of_source(int source, const layout *layout);

/* `rows` of `channels`: the source's own kind of shape if it has so many, or else a plain one. */
shape view_shape_for(const importer *self, const view *samples, int64_t rows, int64_t channels);

/* Makes these axes the source's channels. */
xarxa_status view_along(importer *self, view *samples, axis_set axes);

/* Stores the axes of a tensor one after another, as ONNX does. */
xarxa_status view_in_order(importer *self, view *samples);

/* As pictures or rows after the batch. A picture of one row may stay a sequence, unless its rows
 * matter. */
xarxa_status view_planar(importer *self, view *samples, int channel_axis, bool rows_matter);

/* The second axis or the last, whichever the source has for channels. */
int view_channel_axis(const importer *self, const view *samples);

/* For layout_around(): where these axes lie, or would. */
int64_t view_pivot(const importer *self, const view *samples, axis_set axes);

xarxa_status view_reshape(importer *self, view *samples, const integer_list *sizes);
xarxa_status view_expand(importer *self, view *samples, const integer_list *sizes);

/* Drafts a `flatten` of `base`, if the view is a list of all of its source in PyTorch's order. */
xarxa_status view_offer_flatten(importer *self, view *samples, int base);

xarxa_status view_refuse_batch(const view *samples, axis_set axes);

/* ---- picks.c ---- */

/* Takes these elements of an axis. indices_make() gives room for them. */
xarxa_status view_pick(importer *self, view *samples, int axis, const int64_t *indices,
                       int64_t count);
xarxa_status indices_make(importer *self, int64_t **indices, int64_t count);

/* Makes `count` sums of an axis's elements. The caller fills `matrix`, which is zeros of
 * [count][the axis's size], and is never trained. */
xarxa_status view_mix(importer *self, view *samples, int axis, int64_t count, float **matrix);

/* ---- affine.c ---- */

/* Makes the pending map (x `sign` number) of its own, or (number - x) for 'r'. */
xarxa_status view_apply(importer *self, view *samples, char sign, double number);

/* The same with a constant times `factor`, which must broadcast to the view's sizes. */
xarxa_status view_apply_constant(importer *self, view *samples, char sign, const value *operand,
                                 double factor);

/* Gives a constant the layout [pixels][channels] of the view's source. */
xarxa_status view_align(importer *self, view *samples, constant *aligned);

/* Lists one sample of a constant in the order in which `order` stores it. */
xarxa_status constant_follow(importer *self, constant *listed, const layout *order);

/* ---- settle.c ---- */

/* Puts what is pending into the source's weights, the input's scaling, or a layer. */
xarxa_status view_settle(importer *self, view *samples);

/* Takes a plain positive factor off, and gives it; 1 if anything else is pending. */
double view_take_factor(view *samples);

/* ---- What the families of operators share ---- */

/* These two draft a layer, and leave its tensors to the caller. A linear may become a 1x1 conv. */
xarxa_status view_project(importer *self, view *samples, int axis, int64_t outputs);
xarxa_status view_look_up(importer *self, view *samples, const layer_word *words, size_t count);

/* `weights` are [outputs][inputs]. */
xarxa_status view_linear(importer *self, view *samples, int axis, const constant *weights,
                         const char *name);
xarxa_status view_softmax(importer *self, view *samples, axis_set axes, bool is_logarithm);
xarxa_status view_sigmoid(importer *self, view *samples);
xarxa_status view_combine(importer *self, view *samples, view other, char sign);
xarxa_status view_reduce(importer *self, view *samples, axis_set axes, bool is_maximum,
                         const integer_list *sizes);

/* The axes that a list of values is for: those of `axes`, or all. */
xarxa_status node_listed_axes(node *node, integer_list *axes, int index);

/* -1 unless the axes that change are a picture's, before its channels or after them. */
int view_channels_beside(const importer *self, const view *samples, axis_set changed);

/* A picture's pair, from a value for each axis. */
void picture_pair(int64_t *pair, const integer_list *list, int channel_axis, int64_t of_row);

/* ---- readings.c, end.c, tidy.c, finish.c ---- */

/* Drafts the graph for the way of storing its input that needs the fewest moves. */
xarxa_status graph_draft(importer *self);

/* Stores the output as callers get it, and sets the last draft. */
xarxa_status drafts_end(importer *self);

/* Merges drafts, and gives positions and readers to those that the last depends on. */
void drafts_tidy(importer *self);

/* The module that a node was exported from: "/layer1/layer1.0/conv1/Conv" is "layer1.0.conv1". */
xarxa_status scope_of_node(importer *self, const node *named, const char **scope);

/* Builds the network and its weights. */
xarxa_status drafts_finish(importer *self);

#endif
