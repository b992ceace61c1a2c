/* Makes, copies and examines constants. */
#include "base/system.h"
#include "onnx/import/graph.h"

/* A few bytes of a file can ask for a tensor of any size, and for one after another. */
xarxa_status constant_make(importer *self, constant *made, const integer_list *sizes, bool is_real,
                           bool is_of_batch)
{
    TRY(sizes_check(sizes));
    const size_t count = list_size(sizes);
    self->folded_bytes = size_add(self->folded_bytes, count * (is_real ? 4 : 8));
    if (count > SHAPE_MAX_SIZE || system_lacks_memory(size_multiply(self->folded_bytes, 2)))
        return FAIL(XARXA_ERROR_MEMORY,
                    "the constants that the graph computes take %s, and this machine has %s",
                    text_bytes(self->folded_bytes).text, text_bytes(system_memory_bytes()).text);
    *made = (constant){.layout = layout_dense(sizes), .held = count};
    if (is_of_batch)
        TRY(SCRATCH(&self->memory, made->of_batch, count));
    return is_real ? SCRATCH(&self->memory, made->reals, count)
                   : SCRATCH(&self->memory, made->integers, count);
}

void constant_set(constant *to, size_t index, const constant *from, size_t place)
{
    if (to->reals)
        to->reals[index] = from->reals[place];
    else
        to->integers[index] = from->integers[place];
    if (to->of_batch)
        to->of_batch[index] = from->of_batch && from->of_batch[place];
}

xarxa_status constant_make_dense(importer *self, constant *made)
{
    const constant before = *made;
    const layout dense = layout_dense(&before.layout.sizes);
    if (layout_equal(&before.layout, &dense))
        return XARXA_OK;
    TRY(constant_make(self, made, &dense.sizes, before.reals != NULL, before.of_batch != NULL));
    cursor next = cursor_start(&before.layout);
    for (size_t i = 0; i < made->held; i++)
        constant_set(made, i, &before, cursor_next(&next));
    return XARXA_OK;
}

xarxa_status constant_expand(importer *self, constant *expanded, const integer_list *sizes)
{
    layout wide = expanded->layout;
    if (!layout_expand(&wide, sizes)) {
        TRY(constant_make_dense(self, expanded));
        wide = expanded->layout;
        (void)layout_expand(&wide, sizes);
    }
    expanded->layout = wide;
    return XARXA_OK;
}

void constant_copy_reals(float *to, const constant *from)
{
    const size_t count = list_size(&from->layout.sizes);
    cursor next = cursor_start(&from->layout);
    for (size_t i = 0; i < count; i++)
        to[i] = from->reals[cursor_next(&next)];
}

void value_set_constant(value *self, const constant *given)
{
    self->kind = VALUE_CONSTANT;
    self->constant = *given;
    self->sizes = given->layout.sizes;
}

/* Each place once, however far it is broadcast. */
static layout distinct_places(const constant *self)
{
    const layout places = layout_stored_part(&self->layout, ~0u);
    return list_size(&self->layout.sizes) > 0 ? places : layout_dense(LIST(0));
}

bool constant_is_of_batch(const constant *self)
{
    const layout places = distinct_places(self);
    cursor next = cursor_start(&places);
    for (int64_t i = 0; self->of_batch && i < places.sizes.at[0]; i++)
        if (self->of_batch[cursor_next(&next)])
            return true;
    return false;
}

bool value_is_uniform(const value *self, double *number)
{
    if (!is_constant(self) || self->constant.stored || value_size(self) == 0)
        return false;
    const layout places = distinct_places(&self->constant);
    cursor next = cursor_start(&places);
    *number = constant_at(&self->constant, cursor_next(&next));
    for (int64_t i = 1; i < places.sizes.at[0]; i++)
        if (constant_at(&self->constant, cursor_next(&next)) != *number)
            return false;
    return true;
}
