/* Drafts the layers that store a view in the order, and the shape, that a layer needs. Where a
 * layer with a name does that, it is taken, since it also suits inputs of other sizes. */
#include "onnx/import/drafts.h"

static bool is_same(shape a, shape b)
{
    return shape_equal(a, b) && a.kind == b.kind;
}

static layer_word shape_word(shape wanted)
{
    int64_t sizes[3];
    const int rank = shape_axes(wanted, sizes);
    return word_sizes(NULL, rank, sizes);
}

xarxa_status view_relabel(importer *self, view *samples, shape wanted)
{
    const shape own = source_shape(self, samples->source);
    if (is_same(own, wanted))
        return XARXA_OK;
    if (wanted.kind == SHAPE_FLAT && !shape_order_matters(own))
        return draft_move(self, samples, &flatten_layer, NULL, 0);
    if (wanted.kind == SHAPE_SEQUENCE && own.kind == SHAPE_IMAGE && own.channels == wanted.channels)
        return draft_move(self, samples, &sequence_layer, NULL, 0);
    if (wanted.kind == SHAPE_SEQUENCE && own.kind != SHAPE_SEQUENCE && !shape_order_matters(own))
        return draft_move(self, samples, &sequence_layer, WORDS(word_count("steps", wanted.width)));
    return draft_move(self, samples, &rearrange_layer, WORDS(shape_word(wanted)));
}

static xarxa_status rearrange(importer *self, view *samples, const layout *read, shape wanted)
{
    int64_t sizes[MAX_AXES], order[MAX_AXES] = {0};
    if (read->count > MAX_AXES)
        return REFUSE("its input is rearranged along more axes than the limit of %d", MAX_AXES);
    for (int i = 0; i < read->count; i++) {
        for (int j = 0; j < read->count; j++)
            order[i] += read->at[j].stride > read->at[i].stride;
        sizes[order[i]] = read->at[i].size;
    }
    return draft_move(self, samples, &rearrange_layer,
                      WORDS(shape_word(wanted), word_sizes("axes", read->count, sizes),
                            word_sizes("order", read->count, order)));
}

/* `read` has all of the source, in the order that is wanted. */
static xarxa_status permute(importer *self, view *samples, const layout *read, shape wanted)
{
    if (read->count < 2)
        return XARXA_OK;
    const shape own = source_shape(self, samples->source);
    const factor last = read->at[read->count - 1], before = read->at[read->count - 2];
    const bool swaps = read->count == 2 && before.size == own.channels;
    if (swaps && own.kind == SHAPE_IMAGE && wanted.kind == SHAPE_FLAT)
        return draft_move(self, samples, &flatten_layer, NULL, 0);
    if (swaps && own.kind == SHAPE_SEQUENCE)
        return draft_move(self, samples, &transpose_layer, NULL, 0);
    if (before.stride == 1 && last.stride == before.size &&
        last.size * before.size == own.channels && read->count == 2 + (shape_pixels(own) > 1))
        return draft_move(self, samples, &shuffle_layer, WORDS(word_count(NULL, last.size)));
    return rearrange(self, samples, read, wanted);
}

/* Each broadcast factor, from the innermost, widens an image of one column. */
static xarxa_status repeat(importer *self, view *samples, const layout *read, shape wanted)
{
    int64_t inner = 1;
    for (int i = read->count; i-- > 0; inner *= read->at[i].size) {
        if (read->at[i].stride != 0)
            continue;
        const int64_t rows = (int64_t)shape_size(source_shape(self, samples->source)) / inner;
        const bool fills_image = i == 0 && wanted.kind == SHAPE_IMAGE && wanted.channels == inner;
        const int64_t factors[] = {fills_image ? wanted.height : 1,
                                   fills_image ? wanted.width : read->at[i].size};
        TRY(view_relabel(self, samples, (shape){(int)inner, (int)rows, 1, SHAPE_IMAGE}));
        TRY(draft_move(self, samples, &upsample_layer, WORDS(word_sizes(NULL, 2, factors))));
    }
    return XARXA_OK;
}

static bool follows(layout *read, const view *samples, const layout *target)
{
    int64_t batch_stride;
    return layout_follow(read, &batch_stride, &samples->layout, target) &&
           batch_stride == BATCH_STRIDE;
}

static xarxa_status store(importer *self, view *samples, const layout *target, shape wanted)
{
    layout read;
    if (!follows(&read, samples, target))
        return REFUSE("it would mix the samples of a batch, or take another axis for the batch");
    if (read.sizes.at[0] > SHAPE_MAX_SIZE)
        return REFUSE("its input is beyond the limit of 2^30 values a sample");
    layout distinct = read;
    for (factor *each = distinct.at; each < distinct.at + distinct.count; each++)
        each->size = each->stride == 0 ? 1 : each->size;
    layout_simplify(&distinct);
    TRY(permute(self, samples, &distinct,
                layout_broadcasts(&read) ? source_shape(self, samples->source) : wanted));
    TRY(repeat(self, samples, &read, wanted));
    samples->layout = *target;
    return view_relabel(self, samples, wanted);
}

xarxa_status view_in_order(importer *self, view *samples)
{
    TRY(view_trim(self, samples));
    const layout target = layout_restride(&samples->layout, (const int64_t[MAX_FACTORS]){0});
    const int64_t size = layout_stored_part(&target, ~0u).sizes.at[0];
    return store(self, samples, &target, shape_flat((int)MIN(size, SHAPE_MAX_SIZE)));
}

/* Two ways to cut an axis may not nest, but each does with the axis uncut. */
xarxa_status view_store(importer *self, view *samples, const layout *target, shape wanted)
{
    TRY(view_trim(self, samples));
    if (!follows(&(layout){0}, samples, target))
        TRY(view_in_order(self, samples));
    return store(self, samples, target, wanted);
}
