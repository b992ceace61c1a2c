/* Arithmetic with a constant. It is kept pending, as a scale and a shift, until it turns out to be
 * the input's scaling, a bias, a norm's weights, a part of attention, or a layer of its own. */
#include "onnx/import/drafts.h"

#include <math.h>

/* A number for each channel, or one for all. */
typedef struct {
    char sign;
    const constant *values; /* NULL for 1 */
    double factor;
    size_t count;
    const char *name;
} operation;

static double scale_at(const affine *self, size_t channel)
{
    return self->count > 0 ? self->scale[channel % self->count] : 1;
}

static double shift_at(const affine *self, size_t channel)
{
    return self->count > 0 ? self->shift[channel % self->count] : 0;
}

static xarxa_status compose(affine *after, const affine *before, const operation *how)
{
    const char sign = how->sign;
    cursor next = how->values ? cursor_start(&how->values->layout) : (cursor){0};
    for (size_t i = 0; i < after->count; i++) {
        const double number =
            how->factor * (how->values ? how->values->reals[cursor_next(&next)] : 1);
        const double factor = sign == '*'   ? number
                              : sign == '/' ? 1 / number
                              : sign == 'r' ? -1
                                            : 1;
        const double term = sign == '+' || sign == 'r' ? number : sign == '-' ? -number : 0;
        after->scale[i] = scale_at(before, i) * factor;
        after->shift[i] = shift_at(before, i) * factor + term;
        if (!isfinite(after->scale[i]) || !isfinite(after->shift[i]))
            return REFUSE("its constant gives a NaN or an infinity");
    }
    return XARXA_OK;
}

static bool is_uniform(const affine *self)
{
    for (size_t i = 1; i < self->count; i++)
        if (self->scale[i] != self->scale[0] || self->shift[i] != self->shift[0])
            return false;
    return true;
}

static bool is_tensor_name(const char *name)
{
    return name && (text_ends_with(name, ".weight") || text_ends_with(name, ".bias"));
}

static xarxa_status apply(importer *self, view *samples, const operation *how)
{
    const bool multiplies = how->sign == '*' || how->sign == '/';
    const bool is_ours = self->is_own && is_tensor_name(how->name);
    const bool follows_linear = draft_at(self, samples->source)->is_stepwise;
    /* A file of ours has each layer's nodes under its name. */
    if ((multiplies && how->count > 1 && follows_linear) ||
        (self->is_own &&
         strcmp(or_empty(samples->pending.scope), or_empty(self->drafting.scope)) != 0))
        TRY(view_settle(self, samples));
    const affine before = samples->pending;
    affine after = before;
    after.count = MAX(before.count, how->count);
    TRY(drafting_count_floats(self, 4 * after.count));
    TRY(SCRATCH(&self->drafting.memory, after.scale, after.count));
    TRY(SCRATCH(&self->drafting.memory, after.shift, after.count));
    TRY(compose(&after, &before, how));
    after.scope = self->drafting.scope;
    after.has_shift |= !multiplies;
    after.is_learned |= how->count > 1 || is_ours;
    if (how->count > 1 || is_ours || source_shape(self, samples->source).channels == 1)
        *(multiplies ? &after.scale_name : &after.shift_name) = how->name;
    /* A bias of zeros stays, so that the layer gets one to train, and a norm gets its name. */
    const draft *source = draft_at(self, samples->source);
    const bool stays =
        samples->exclusive && (how->sign == '+' ? source->takes_shift : source->is_norm);
    if (is_uniform(&after) && !is_ours && !(after.is_learned && follows_linear))
        after.count = after.scale[0] != 1 || after.shift[0] != 0 || stays;
    samples->pending = after.count > 0 ? after : (affine){0};
    return XARXA_OK;
}

xarxa_status view_apply(importer *self, view *samples, char sign, double number)
{
    return apply(self, samples, &(operation){sign, NULL, number, 1, NULL});
}

static bool repeats(const constant *listed, int64_t stride, int64_t times)
{
    cursor next = cursor_start(&listed->layout);
    for (int64_t i = 0; stride != 0 && i < listed->layout.sizes.at[0]; i++) {
        const float *first = listed->reals + cursor_next(&next);
        for (int64_t sample = 1; sample < times; sample++)
            if (first[sample * stride] != *first)
                return false;
    }
    return true;
}

xarxa_status constant_follow(importer *self, constant *listed, const layout *order)
{
    layout read;
    int64_t stride;
    TRY(constant_expand(self, listed, &order->sizes));
    if (!layout_follow(&read, &stride, &listed->layout, order)) {
        TRY(constant_make_dense(self, listed));
        if (!layout_follow(&read, &stride, &listed->layout, order))
            return REFUSE("it cuts its axes into too many parts");
    }
    listed->layout = read;
    return stride == BATCH_STRIDE || repeats(listed, stride, self->batch)
               ? XARXA_OK
               : REFUSE("its constant differs between the samples of a batch");
}

static xarxa_status follow_source(importer *self, const view *samples, constant *aligned)
{
    const shape source = source_shape(self, samples->source);
    const integer_list sizes = *LIST((int64_t)shape_pixels(source), source.channels);
    TRY(constant_follow(self, aligned, &samples->layout));
    layout matrix = aligned->layout;
    if (!layout_reshape(&matrix, &sizes)) {
        TRY(constant_make_dense(self, aligned));
        matrix = layout_dense(&sizes);
    }
    aligned->layout = matrix;
    return XARXA_OK;
}

xarxa_status view_align(importer *self, view *samples, constant *aligned)
{
    if (!view_is_whole(self, samples) || layout_broadcasts(&samples->layout) ||
        samples->flattened != NO_SOURCE)
        TRY(view_fill(self, samples));
    TRY(constant_expand(self, aligned, &samples->layout.sizes));
    const constant given = *aligned;
    const axis_set axes = layout_varying_axes(&given.layout) & ~layout_batch_axes(&samples->layout);
    TRY(follow_source(self, samples, aligned));
    if (!(layout_varying_axes(&aligned->layout) & 1) || __builtin_popcount(axes) != 1)
        return XARXA_OK;
    *aligned = given;
    TRY(view_along(self, samples, axes));
    return follow_source(self, samples, aligned);
}

/* The rows that a table has beyond those in use are kept, for longer sequences. */
static xarxa_status add_positions(importer *self, view *samples, constant table, double factor,
                                  const char *name)
{
    const integer_list sizes = table.layout.sizes;
    const layout dense = layout_dense(&sizes);
    int64_t steps = sizes.at[0];
    if (layout_equal(&table.layout, &dense) && table.held % (size_t)sizes.at[1] == 0) {
        steps = (int64_t)table.held / sizes.at[1];
        table.layout = layout_dense(LIST(steps, sizes.at[1]));
    }
    TRY(view_settle(self, samples));
    TRY(view_relabel(self, samples, shape_sequence((int)sizes.at[0], (int)sizes.at[1])));
    TRY(draft_add(self, samples, &positions_layer,
                  WORDS(steps > sizes.at[0] ? word_count("steps", steps) : NO_WORD)));
    TRY(draft_copy(self, 0, &table));
    draft *added = draft_latest(self);
    added->weights_name = added->own_name = name;
    for (size_t i = 0; i < list_size(&table.layout.sizes); i++) {
        added->parameters[0][i] *= (float)factor;
        if (!isfinite(added->parameters[0][i]))
            return REFUSE("its constant holds a NaN or an infinity, which xarxa takes only in the "
                          "causal mask of attention");
    }
    return XARXA_OK;
}

xarxa_status view_apply_constant(importer *self, view *samples, char sign, const value *operand,
                                 double factor)
{
    constant values = operand->constant;
    operation how = {sign, &values, factor, 1, value_origin(operand)};
    if (layout_varying_axes(&values.layout) == 0)
        return apply(self, samples, &how);
    TRY(view_align(self, samples, &values));
    const integer_list sizes = values.layout.sizes;
    if (!(layout_varying_axes(&values.layout) & 1)) {
        (void)layout_slice(&values.layout, 0, 0, 1, 1);
        how.count = (size_t)sizes.at[1];
        return apply(self, samples, &how);
    }
    if (sign == 'r')
        TRY(view_apply(self, samples, '*', -1));
    if (sign != '*' && sign != '/')
        return add_positions(self, samples, values, sign == '-' ? -factor : factor, how.name);
    /* Such as rotary positions, which are not learned. */
    how.count = list_size(&sizes);
    TRY(view_settle(self, samples));
    TRY(view_relabel(self, samples, shape_flat((int)how.count)));
    TRY(apply(self, samples, &how));
    samples->pending.is_learned = false;
    return XARXA_OK;
}
