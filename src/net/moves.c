/* What the layers share that only move values: runs of them, and the order of their axes. */
#include "net/layer.h"

#include <string.h>

tensor layer_take_runs(const layer *self, layer_pass *pass, tensor values, value_runs runs)
{
    if (runs.first == 0 && runs.from == runs.to)
        return values;
    op *slice = layer_apply(self, pass, OP_SLICE, &values);
    slice->input = (shape){runs.from, 1, runs.count, SHAPE_IMAGE};
    slice->output = (shape){runs.to, 1, runs.count, SHAPE_IMAGE};
    slice->first_channel = runs.first;
    return values;
}

/* Each transposition brings the axis that is wanted next to the front of those that are left. */
tensor layer_permute(const layer *self, layer_pass *pass, tensor values, const axis_order *wanted)
{
    int present[MAX_AXES] = {0}, outer = 1;
    for (int i = 0; i < wanted->count; i++)
        present[i] = i;
    for (int place = 0; place < wanted->count; place++) {
        int found = place, sizes[2] = {1, 1}, rotated[MAX_AXES] = {0};
        while (present[found] != wanted->order[place])
            found++;
        const int left = wanted->count - place;
        for (int i = 0; i < left; i++) {
            sizes[place + i >= found] *= wanted->sizes[present[place + i]];
            rotated[i] = present[place + (found - place + i) % left];
        }
        memcpy(present + place, rotated, (size_t)left * sizeof *rotated);
        if (sizes[0] > 1 && sizes[1] > 1) {
            op *transpose = layer_apply(self, pass, OP_TRANSPOSE, &values);
            transpose->batch *= outer;
            transpose->input = transpose->output = (shape){sizes[1], 1, sizes[0], SHAPE_IMAGE};
        }
        outer *= wanted->sizes[wanted->order[place]];
    }
    return values;
}

axis_order axis_order_inverse(const axis_order *self)
{
    axis_order inverse = {.count = self->count};
    for (int i = 0; i < self->count; i++) {
        inverse.sizes[i] = self->sizes[self->order[i]];
        inverse.order[self->order[i]] = i;
    }
    return inverse;
}
