/* Draws the shapes and options of the pools, the norms and the other ops on images. */
#include "conformance/draw.h"

static void draw_global_window(op *self, generator *rng)
{
    /* Few enough results that threads must share a pixel's channels. */
    if (!rng->real_sizes && chance(rng, 40)) {
        self->batch = draw(rng, 1, 2);
        self->input.channels = draw(rng, 200, 700);
    }
    self->window = usual_window(1, 1, 0);
    self->window.kernel = (extent){self->input.height, self->input.width};
    self->output = (shape){self->input.channels, 1, 1, SHAPE_IMAGE};
}

void draw_pool(op *self, generator *rng)
{
    draw_image(self, rng);
    if (chance(rng, 25))
        draw_global_window(self, rng);
    else
        draw_window(self, rng, true);
    /* As `ceil=yes` would: one more window, if it starts inside the image. */
    const window *window = &self->window;
    if (chance(rng, 20) &&
        self->output.width * window->stride.width < self->input.width + window->pad_left)
        self->output.width++;
    self->pool = chance(rng, 50) ? POOL_MAX : (pool_kind)draw(rng, 1, 2);
    const bool backward = self->kind == OP_POOL_BACKWARD;
    if (self->pool == POOL_MAX && (backward || chance(rng, 70)))
        give(self, SLOT_INDICES,
             window->kernel.height * window->kernel.width > 256 ? TYPE_I32 : TYPE_U8);
}

void draw_norm(op *self, generator *rng)
{
    draw_image(self, rng);
    self->batch += self->batch == 1;
    self->norm.epsilon = chance(rng, 50) ? 1e-5f : 0.01f;
    self->norm.momentum = 0.25f;
    self->norm.population = (size_t)self->batch * shape_pixels(self->input);
    if (self->kind == OP_NORM_STATISTICS)
        return;
    if (self->kind != OP_NORM_WEIGHT_GRADIENT && chance(rng, 75))
        give(self, self->kind == OP_NORM ? SLOT_RUNNING : SLOT_WEIGHT_GRADIENT, TYPE_F32);
    draw_pooled(self, rng);
}

void draw_elementwise(op *self, generator *rng)
{
    const op_kind kind = self->kind;
    draw_image(self, rng);
    if (kind == OP_MULTIPLY)
        self->broadcast = chance(rng, 50);
    if (kind == OP_MULTIPLY_SUM)
        self->output = shape_flat(self->input.channels);
    if (kind == OP_CONCAT)
        self->output.channels += draw_size(rng, 70);
    if (kind == OP_SLICE) {
        self->output.channels = draw(rng, 1, self->input.channels);
        self->first_channel = draw(rng, 0, self->input.channels - self->output.channels);
    }
    if (kind == OP_SLICE &&
        chance(rng, 40)) { /* it reaches beyond the ends, by whole packs or not */
        const int unit = chance(rng, 50) ? 8 : 1;
        self->output.channels = self->input.channels + unit * draw(rng, 0, 5);
        self->first_channel = unit * draw(rng, -5, 5);
    }
    if (kind == OP_SOFTMAX || kind == OP_SOFTMAX_BACKWARD)
        self->is_logarithm = chance(rng, 40);
}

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
    if (self->kind == OP_GROUP_NORM_BACKWARD)
        draw_gradients(self, rng);
}
