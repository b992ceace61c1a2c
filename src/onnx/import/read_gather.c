/* Gather and GatherND of samples, by constant indices that are not evenly spaced. */
#include "onnx/import/drafts.h"

/* The indices pick along `depth` axes from `axis` on, and the `listed` sizes take their place. */
typedef struct {
    int axis, depth;
    integer_list listed;
} gathering;

static xarxa_status read_gathering(gathering *self, node *node)
{
    const int rank = node->inputs[0]->sizes.count;
    TRY(node_integers(node, 1));
    *self = (gathering){.depth = 1, .listed = node->inputs[1]->sizes};
    if (value_size(node->inputs[1]) == 0 || constant_is_of_batch(&node->inputs[1]->constant))
        return REFUSE("its indices are empty, or are computed from the batch's size");
    if (node_is(node, "Gather"))
        return node_axis(node, &self->axis, 0, rank);
    self->depth = --self->listed.count;
    if (node_integer(node, "batch_dims", 0) != 0 || self->depth < 1 || self->depth > rank ||
        self->listed.at[self->depth] != self->depth)
        return REFUSE("of samples, xarxa has it only with batch_dims=0, and a grid of indices");
    return XARXA_OK;
}

static xarxa_status measure_gather(importer *self, node *node)
{
    (void)self;
    gathering how;
    TRY(read_gathering(&how, node));
    const integer_list *all = &node->inputs[0]->sizes;
    integer_list sizes = {.count = all->count - how.depth + how.listed.count};
    if (sizes.count > MAX_RANK)
        return REFUSE("its output has more axes than the limit of %d", MAX_RANK);
    for (int i = 0; i < sizes.count; i++)
        sizes.at[i] = i < how.axis                      ? all->at[i]
                      : i < how.axis + how.listed.count ? how.listed.at[i - how.axis]
                                                        : all->at[i - how.listed.count + how.depth];
    node->outputs[0]->sizes = sizes;
    return XARXA_OK;
}

/* In a grid, the index along each axis depends on the place along that axis alone. */
static xarxa_status pick_along(importer *self, view *samples, const constant *given,
                               const gathering *how, int which)
{
    const int64_t size = samples->layout.sizes.at[how->axis + which];
    const int64_t total = (int64_t)list_size(&how->listed);
    const int64_t count = how->depth == 1 ? total : how->listed.at[which];
    const int64_t stride = (int64_t)list_product(&how->listed, which + 1, how->depth);
    int64_t *indices;
    TRY(indices_make(self, &indices, count));
    for (int64_t i = 0; i < total; i++) {
        const int64_t written = given->integers[i * how->depth + which];
        const int64_t index = written < 0 ? written + size : written, place = i / stride % count;
        if (index < 0 || index >= size)
            return REFUSE("the index %" PRId64 " is beyond an axis of %" PRId64, written, size);
        if (i != place * stride && indices[place] != index)
            return REFUSE("of samples, xarxa has it only with a grid of indices");
        indices[place] = index;
    }
    return view_pick(self, samples, how->axis + which, indices, count);
}

static xarxa_status read_gather(importer *self, node *node)
{
    gathering how;
    view samples;
    TRY(read_gathering(&how, node));
    TRY(node_view(node, 0, &samples));
    TRY(constant_make_dense(self, &node->inputs[1]->constant));
    for (int which = 0; which < how.depth; which++)
        TRY(pick_along(self, &samples, &node->inputs[1]->constant, &how, which));
    TRY(view_reshape(self, &samples, &node->outputs[0]->sizes));
    return node_give(node, &samples);
}

const onnx_operator gather_operators[] = {
    {"Gather", 2, 2, measure_gather, .read = read_gather},
    {"GatherND", 2, 2, measure_gather, .read = read_gather},
    {0},
};
