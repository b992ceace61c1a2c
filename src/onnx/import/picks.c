/* Takes an axis's elements in any order, or mixes them, where no layout says it. */
#include "onnx/import/drafts.h"

/* Each run is a layer or two that copy all before it, so more of them go into one matrix. */
enum { MOST_RUNS = 16, LARGEST_MATRIX = 1 << 24 };

xarxa_status view_mix(importer *self, view *samples, int axis, int64_t count, float **matrix)
{
    const int64_t size = samples->layout.sizes.at[axis];
    if (size_multiply((size_t)size, (size_t)count) > LARGEST_MATRIX)
        return REFUSE("making %" PRId64 " of %" PRId64 " along axis %d takes a matrix beyond the "
                      "limit of 2^24 values",
                      count, size, axis);
    TRY(view_along(self, samples, 1u << axis));
    const int rows = (int)shape_pixels(source_shape(self, samples->source));
    TRY(view_relabel(self, samples, shape_sequence(rows, (int)size)));
    TRY(draft_add(self, samples, &linear_layer,
                  WORDS(word_count(NULL, count), word_text("frozen", "yes"))));
    TRY(draft_fill(self, 0, (size_t)(size * count), 0));
    draft_latest(self)->may_lack_bias = true;
    *matrix = draft_latest(self)->parameters[0];
    samples->layout = layout_resized(&samples->layout, axis, count, 1);
    return XARXA_OK;
}

/* Whatever lies inside the axis is taken for a part of the channels. */
static xarxa_status join_runs(importer *self, view *samples, int axis, const int64_t *indices,
                              int64_t count)
{
    int64_t rows, inner;
    const int64_t size = samples->layout.sizes.at[axis];
    const layout target = layout_around(&samples->layout, 1u << axis,
                                        view_pivot(self, samples, 1u << axis), &rows, &inner);
    TRY(view_store(self, samples, &target, view_shape_for(self, samples, rows, size * inner)));
    const view whole = *samples;
    for (int64_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && indices[end] == indices[end - 1] + 1)
            end++;
        view part = whole;
        if (end - start < size)
            TRY(draft_add(self, &part, &slice_layer,
                          WORDS(word_count(NULL, indices[start] * inner),
                                word_count(NULL, (indices[end - 1] + 1) * inner))));
        if (start == 0)
            *samples = part;
        else
            TRY(draft_join(self, samples, &concat_layer, part.source));
    }
    samples->layout = layout_resized(&target, axis, count, inner);
    return XARXA_OK;
}

/* Each element so many times over is a broadcast. */
static xarxa_status repeat_each(importer *self, view *samples, int axis, int64_t times)
{
    integer_list sizes = samples->layout.sizes, apart = sizes;
    memmove(apart.at + axis + 1, apart.at + axis, (size_t)(apart.count++ - axis) * sizeof(int64_t));
    apart.at[axis + 1] = 1;
    TRY(view_reshape(self, samples, &apart));
    apart.at[axis + 1] = times;
    TRY(view_expand(self, samples, &apart));
    sizes.at[axis] *= times;
    return view_reshape(self, samples, &sizes);
}

xarxa_status view_pick(importer *self, view *samples, int axis, const int64_t *indices,
                       int64_t count)
{
    const int64_t size = samples->layout.sizes.at[axis];
    bool repeats = count % size == 0 && samples->layout.sizes.count < MAX_RANK;
    int64_t runs = 0;
    for (int64_t i = 0; i < count; i++) {
        repeats = repeats && indices[i] == i / (count / size);
        runs += i == 0 || indices[i] != indices[i - 1] + 1;
    }
    TRY(view_refuse_batch(samples, 1u << axis));
    if (repeats)
        return repeat_each(self, samples, axis, count / size);
    TRY(view_fill(self, samples));
    if (runs <= MOST_RUNS)
        return join_runs(self, samples, axis, indices, count);
    float *matrix;
    TRY(view_mix(self, samples, axis, count, &matrix));
    for (int64_t i = 0; i < count; i++)
        matrix[i * size + indices[i]] = 1;
    return XARXA_OK;
}

xarxa_status indices_make(importer *self, int64_t **indices, int64_t count)
{
    if (count > LARGEST_MATRIX)
        return REFUSE("its %" PRId64 " indices are beyond the limit of 2^24", count);
    TRY(drafting_count_floats(self, 2 * (size_t)count));
    return SCRATCH(&self->drafting.memory, *indices, (size_t)count);
}
