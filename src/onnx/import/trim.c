/* Cuts a view's source down to the values that the view has. */
#include "onnx/import/drafts.h"

/* So many channels, columns and rows of a source, from these on. */
typedef struct {
    int64_t first[3], count[3];
} box;

static bool find_box(box *found, layout kept, shape source)
{
    const int64_t extents[] = {source.channels, source.width, source.height};
    int64_t stride = 1;
    for (int axis = 0; axis < 3; stride *= extents[axis++]) {
        factor *next = &kept.at[MAX(kept.count - 1, 0)];
        found->first[axis] = kept.offset / stride % extents[axis];
        found->count[axis] = 1;
        if (kept.count == 0 || next->stride != stride || extents[axis] == 1)
            continue;
        found->count[axis] = MIN(next->size, extents[axis]);
        if (found->first[axis] + found->count[axis] > extents[axis] ||
            next->size % found->count[axis] != 0)
            return false;
        next->size /= found->count[axis];
        next->stride *= found->count[axis];
        kept.count -= next->size == 1;
    }
    return kept.count == 0;
}

/* What lies within one input of a concat is taken from that. */
static xarxa_status take_channels(importer *self, view *samples, int64_t first, int64_t count)
{
    for (const draft *joined; (joined = draft_at(self, samples->source))->kind == &concat_layer;) {
        const int64_t border = joined->input.channels;
        if (first < border && first + count > border)
            break;
        samples->source = joined->sources[first >= border];
        samples->exclusive = false;
        first -= first >= border ? border : 0;
    }
    if (count == source_shape(self, samples->source).channels)
        return XARXA_OK;
    return draft_move(self, samples, &slice_layer,
                      WORDS(word_count(NULL, first), word_count(NULL, first + count)));
}

static xarxa_status take_box(importer *self, view *samples, const box *taken, shape source)
{
    const int64_t sides[] = {taken->first[2], taken->first[1],
                             source.height - taken->first[2] - taken->count[2],
                             source.width - taken->first[1] - taken->count[1]};
    const bool crops = sides[0] || sides[1] || sides[2] || sides[3];
    if (crops && source.kind == SHAPE_SEQUENCE && taken->count[1] == 1 && !(sides[1] && sides[3]))
        TRY(draft_move(self, samples, &pick_layer,
                       WORDS(word_text(NULL, sides[1] ? "last" : "first"))));
    else if (crops)
        TRY(draft_move(self, samples, &crop_layer, WORDS(word_sides(NULL, source, sides))));
    return take_channels(self, samples, taken->first[0], taken->count[0]);
}

/* A factor at a time, from the outermost: the source is taken for rows, each of which is cut to a
 * whole number of the factor's strides. Those are then the rows for the next. */
static xarxa_status take_strided(importer *self, view *samples, const layout *kept, shape source)
{
    int64_t rows = 1, length = (int64_t)shape_size(source), offset = kept->offset;
    for (int i = 0; i <= kept->count; i++) {
        const factor each = i < kept->count ? kept->at[i] : (factor){1, 1, 0};
        int64_t reach = 0;
        for (int j = i + 1; j < kept->count; j++)
            reach += (kept->at[j].size - 1) * kept->at[j].stride;
        if (reach >= each.stride)
            return REFUSE("its input takes interleaved parts of a layer's output");
        const int64_t span = each.size * each.stride;
        const int64_t start =
            MAX(offset + reach + 1 - each.stride, MIN(offset, MAX(length - span, 0)));
        const int64_t after = length - start - span;
        const shape grey = {1, (int)rows, (int)length, SHAPE_IMAGE};
        if (start > 0 || after != 0)
            TRY(view_relabel(self, samples, grey));
        if (start > 0 || after > 0)
            TRY(draft_move(
                self, samples, &crop_layer,
                WORDS(word_sides(NULL, grey, (const int64_t[]){0, start, 0, MAX(after, 0)}))));
        if (after < 0)
            TRY(draft_move(self, samples, &pad_layer,
                           WORDS(word_sides(NULL, grey, (const int64_t[]){0, 0, 0, -after}))));
        offset -= start;
        rows *= each.size;
        length = each.stride;
    }
    return XARXA_OK;
}

bool view_is_whole(const importer *self, const view *samples)
{
    return (size_t)layout_stored_part(&samples->layout, ~0u).sizes.at[0] ==
           shape_size(source_shape(self, samples->source));
}

/* The values keep their order, and close up. */
static void close_up(layout *self)
{
    const layout before = *self;
    for (factor *each = self->at; each < self->at + self->count; each++) {
        if (each->stride == 0 || each->stride == BATCH_STRIDE)
            continue;
        int64_t stride = 1;
        for (const factor *other = before.at; other < before.at + before.count; other++)
            stride *= other->stride > 0 && other->stride < each->stride ? other->size : 1;
        each->stride = stride;
    }
    self->offset = 0;
    layout_simplify(self);
}

xarxa_status view_trim(importer *self, view *samples)
{
    /* One factor for all is better left until there are fewer values, if it needs a layer. */
    if (samples->exclusive || samples->pending.count > 1)
        TRY(view_settle(self, samples));
    if (!view_is_whole(self, samples)) {
        const shape source = source_shape(self, samples->source);
        const layout kept = layout_stored_part(&samples->layout, ~0u);
        box taken;
        TRY(find_box(&taken, kept, source) ? take_box(self, samples, &taken, source)
                                           : take_strided(self, samples, &kept, source));
        close_up(&samples->layout);
    }
    TRY(view_settle(self, samples));
    if (samples->flattened != NO_SOURCE) {
        samples->source = samples->flattened;
        samples->flattened = NO_SOURCE;
        samples->layout = layout_planar(&samples->layout.sizes, 1);
    }
    return XARXA_OK;
}
