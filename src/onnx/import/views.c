/* The orders in which layers need a view to be stored. */
#include "onnx/import/drafts.h"

view view_of_source(int source, const layout *layout)
{
    return (view){.layout = *layout, .source = source, .flattened = NO_SOURCE};
}

xarxa_status view_refuse_batch(const view *samples, axis_set axes)
{
    return layout_batch_axes(&samples->layout) & axes
               ? REFUSE("it would mix the samples of a batch")
               : XARXA_OK;
}

static int bounded(int64_t size)
{
    return (int)MIN(size, SHAPE_MAX_SIZE);
}

shape view_shape_for(const importer *self, const view *samples, int64_t rows, int64_t channels)
{
    shape own = source_shape(self, samples->source);
    own.channels = bounded(channels);
    return (int64_t)shape_pixels(own) == rows ? own
           : rows == 1                        ? shape_flat(own.channels)
                                              : shape_sequence(bounded(rows), own.channels);
}

xarxa_status view_along(importer *self, view *samples, axis_set axes)
{
    TRY(view_refuse_batch(samples, axes));
    TRY(view_trim(self, samples));
    int64_t rows, inner;
    const layout target = layout_around(&samples->layout, axes, 1, &rows, &inner);
    const int64_t channels = layout_stored_part(&target, axes).sizes.at[0];
    return view_store(self, samples, &target, view_shape_for(self, samples, rows, channels));
}

xarxa_status view_fill(importer *self, view *samples)
{
    TRY(view_trim(self, samples));
    if (!layout_broadcasts(&samples->layout))
        return XARXA_OK;
    const int channels = source_shape(self, samples->source).channels;
    int64_t rows, inner;
    const layout target = layout_around(&samples->layout, 0, channels, &rows, &inner);
    return view_store(self, samples, &target, view_shape_for(self, samples, rows, inner));
}

int view_channel_axis(const importer *self, const view *samples)
{
    const integer_list *sizes = &samples->layout.sizes;
    const int last = sizes->count - 1, channels = source_shape(self, samples->source).channels;
    const layout along = layout_stored_part(&samples->layout, 1u << last);
    const bool lies_last = along.count == 1 && along.at[0].stride == 1;
    return sizes->at[last] == channels && (sizes->at[1] != channels || lies_last) ? last : 1;
}

xarxa_status view_planar(importer *self, view *samples, int channel_axis, bool rows_matter)
{
    const integer_list sizes = samples->layout.sizes;
    if (sizes.count != 3 && sizes.count != 4)
        return REFUSE(
            "its input has %d axes with the batch's, and xarxa has 3 (rows) or 4 (images)",
            sizes.count);
    TRY(view_trim(self, samples));
    const int64_t *places = sizes.at + (channel_axis == 1 ? 2 : 1);
    const shape own = source_shape(self, samples->source);
    shape wanted = {bounded(sizes.at[channel_axis]), sizes.count == 4 ? bounded(places[0]) : 1,
                    bounded(places[sizes.count - 3]), SHAPE_IMAGE};
    const bool is_row = own.kind == SHAPE_IMAGE && own.height == 1;
    if (sizes.count == 3
            ? self->is_own || !is_row
            : !self->is_own && own.kind == SHAPE_SEQUENCE && wanted.height == 1 && !rows_matter)
        wanted.kind = SHAPE_SEQUENCE;
    const layout target = layout_planar(&sizes, channel_axis);
    return view_store(self, samples, &target, wanted);
}

int64_t view_pivot(const importer *self, const view *samples, axis_set axes)
{
    const layout part = layout_stored_part(&samples->layout, axes);
    return part.count > 0 ? part.at[0].stride : source_shape(self, samples->source).channels;
}

/* A layout that fails to change does so once it is in order, unless the batch is in the way. */
static xarxa_status change(importer *self, view *samples, const integer_list *sizes,
                           bool (*apply)(layout *self, const integer_list *sizes))
{
    layout changed = samples->layout;
    if (list_equal(&changed.sizes, sizes))
        return XARXA_OK;
    if (!apply(&changed, sizes)) {
        TRY(view_in_order(self, samples));
        changed = samples->layout;
        if (!apply(&changed, sizes))
            return REFUSE("it would mix the samples of a batch");
    }
    samples->layout = changed;
    samples->flattened = NO_SOURCE;
    return XARXA_OK;
}

xarxa_status view_reshape(importer *self, view *samples, const integer_list *sizes)
{
    return change(self, samples, sizes, layout_reshape);
}

xarxa_status view_expand(importer *self, view *samples, const integer_list *sizes)
{
    return change(self, samples, sizes, layout_expand);
}

xarxa_status view_offer_flatten(importer *self, view *samples, int base)
{
    const shape own = source_shape(self, samples->source);
    const integer_list *sizes = &samples->layout.sizes;
    if (!list_equal(sizes, LIST(self->batch, (int64_t)shape_size(own))))
        return XARXA_OK;
    layout listed = own.kind == SHAPE_IMAGE
                        ? layout_planar(LIST(self->batch, own.channels, own.height, own.width), 1)
                        : layout_planar(sizes, 1);
    if (!layout_reshape(&listed, sizes) || !layout_equal(&listed, &samples->layout))
        return XARXA_OK;
    const int source = samples->source;
    TRY(view_settle(self, samples));
    view list = *samples;
    list.source = base != NO_SOURCE && samples->source == source ? base : samples->source;
    TRY(draft_add(self, &list, &flatten_layer, NULL, 0));
    samples->flattened = list.source;
    return XARXA_OK;
}
