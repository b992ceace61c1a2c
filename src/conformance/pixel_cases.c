/* Draws the shapes and options of the ops that segmentation adds. */
#include "conformance/draw.h"

static int draw_side(generator *rng, int input, bool is_multiple)
{
    if (rng->real_sizes)
        return 2 * input;
    return is_multiple ? input * draw(rng, 1, 3) : draw(rng, 1, 2 * input + 2);
}

void draw_resize(op *self, generator *rng)
{
    draw_image(self, rng);
    const bool is_multiple = chance(rng, 60);
    self->batch = MIN(self->batch, 8);
    self->output.height = draw_side(rng, self->input.height, is_multiple);
    self->output.width = draw_side(rng, self->input.width, is_multiple);
    self->resize = (resize_kind)draw(rng, RESIZE_NEAREST, RESIZE_LINEAR_CORNERS);
}

void draw_group_norm(op *self, generator *rng)
{
    draw_image(self, rng);
    if (!rng->real_sizes && chance(rng, 15)) { /* enough pixels to cut a sample into parts */
        self->batch = draw(rng, 1, 3);
        self->input.height = self->output.height = 40;
        self->input.width = self->output.width = draw(rng, 15, 40);
    }
    int groups = draw(rng, 1, self->input.channels);
    while (self->input.channels % groups != 0)
        groups--;
    /* The gradient of a very small group is a difference that the inverse deviation magnifies. */
    const bool is_small = shape_size(self->input) / (size_t)groups <= 16;
    self->group_norm = (group_norm_setting){is_small || chance(rng, 50) ? 0.1f : 1e-5f, groups};
    if (self->kind == OP_GROUP_NORM)
        return;
    const int outputs = draw(rng, 1, 5);
    give(self, SLOT_WEIGHT_GRADIENT, outputs != 1 ? TYPE_F32 : TYPE_NONE);
    give(self, SLOT_OUTPUT, outputs != 2 ? TYPE_F32 : TYPE_NONE);
}
