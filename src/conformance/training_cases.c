/* Draws the shapes and options of the ops around a network: the gather, losses and optimisers. */
#include "conformance/draw.h"

static void draw_epoch(op *self, generator *rng)
{
    self->data.rows = (size_t)draw(rng, 1, 40);
    self->data.positions = (size_t)self->batch + (size_t)draw(rng, 0, 20);
    give(self, SLOT_ORDER, TYPE_I32);
    give(self, SLOT_STEP, TYPE_U8);
}

static void draw_augmentation(op *self, generator *rng)
{
    self->data.augmentation = (augmentation){.flip = chance(rng, 70),
                                             .crop = chance(rng, 70),
                                             .cutout = chance(rng, 70),
                                             .planar = self->data.planar,
                                             .shape = self->input};
    self->data.augmentation.shift = !self->data.augmentation.crop && chance(rng, 70);
    self->data.augmentation.alternates = self->data.augmentation.flip && self->batch % 2;
    if (self->data.augmentation.cutout)
        give(self, SLOT_FILL, self->tensors[SLOT_INPUT].type);
}

void draw_gather(op *self, generator *rng)
{
    draw_image(self, rng);
    if (chance(rng, 60)) {
        self->input.channels = draw(rng, 1, 4);
        self->input.height *= draw(rng, 1, 3);
        self->input.width *= draw(rng, 1, 3);
    }
    self->data.planar = chance(rng, 50);
    if (chance(rng, 50))
        give(self, SLOT_INPUT, TYPE_U8);
    if (chance(rng, 80)) {
        draw_epoch(self, rng);
        self->data.staged = chance(rng, 25);
        if (chance(rng, 60))
            draw_augmentation(self, rng);
        else if (!self->data.staged && chance(rng, 60))
            self->data.overlap = (size_t)draw(rng, 0, (int)shape_size(self->input) - 1);
    }
    if (chance(rng, 25))
        self->input = shape_flat((int)shape_size(self->input));
    self->output = self->input;
}

/* A target at each step. Those of a text overlap. */
static void draw_places(op *self, generator *rng)
{
    const bool has_labels = self->tensors[SLOT_TARGETS].type == TYPE_I32;
    const int steps = rng->real_sizes ? 64 : draw_size(rng, 70);
    self->batch = DIVIDE_UP(self->batch, steps);
    self->input = self->output = shape_sequence(steps, self->input.channels);
    self->data.place_weight = 1.25f / (float)steps;
    if (has_labels && chance(rng, 40))
        self->data.overlap = (size_t)draw(rng, 0, steps - 1);
    if (has_labels && self->input.channels > 1 && chance(rng, 50))
        give(self, SLOT_CHOICES, TYPE_I32);
}

/* A class for each pixel, which moves as the gather moves its picture. */
static void draw_pixels(op *self, generator *rng)
{
    const int classes = chance(rng, 70) ? draw(rng, 1, 5) : draw_size(rng, 40);
    self->batch = rng->real_sizes ? 4 : DIVIDE_UP(self->batch, 60);
    self->input = self->output =
        (shape){MAX(classes, 1 + (self->data.loss == LOSS_CE)), draw(rng, 1, 12),
                rng->real_sizes ? 128 : draw(rng, 2, 40), SHAPE_IMAGE};
    self->data.place_weight = 1.25f / (float)shape_pixels(self->input);
    self->data.staged = chance(rng, 40);
    augmentation *moves = &self->data.augmentation;
    *moves = (augmentation){.flip = chance(rng, 50),
                            .crop = chance(rng, 35),
                            .shape = {1, self->input.height, self->input.width, SHAPE_IMAGE}};
    moves->shift = !moves->crop && chance(rng, 50);
    moves->alternates = moves->flip && self->batch % 2;
    if (self->input.channels > 1 && chance(rng, 50))
        give(self, SLOT_CHOICES, TYPE_I32);
}

void draw_loss(op *self, generator *rng)
{
    self->batch = rng->real_sizes ? draw(rng, 512, 1024) : draw_size(rng, 300);
    self->input = self->output = shape_flat(draw_size(rng, chance(rng, 50) ? 20 : 1100));
    draw_epoch(self, rng);
    self->data.loss = chance(rng, 30) ? LOSS_CE : (loss_kind)draw(rng, 0, LOSS_KIND_COUNT - 1);
    if (chance(rng, 80))
        give(self, SLOT_OUTPUT, TYPE_F32);
    const bool is_ce = self->data.loss == LOSS_CE, is_pinball = self->data.loss == LOSS_PINBALL;
    const bool has_labels = is_ce || (chance(rng, 40) && !is_pinball);
    if (is_ce && self->input.channels == 1)
        self->input = self->output = shape_flat(2);
    give(self, SLOT_TARGETS, has_labels ? TYPE_I32 : TYPE_F32);
    if (!has_labels && chance(rng, 50))
        give(self, SLOT_SCALING, TYPE_F32);
    if (is_pinball || ((is_ce || (self->data.loss == LOSS_BCE && !has_labels)) && chance(rng, 30)))
        give(self, SLOT_CLASS_WEIGHTS, TYPE_F32);
    self->data.label_smoothing = is_ce && chance(rng, 40) ? 0.1f : 0;
    self->data.place_weight = 1;
    if (chance(rng, 35))
        draw_places(self, rng);
    else if (has_labels && chance(rng, 50))
        draw_pixels(self, rng);
    if (chance(rng, 35))
        give(self, SLOT_SAMPLE_WEIGHTS, TYPE_F32);
    if (!has_labels)
        self->data.staged = chance(rng, 30);
}

void draw_range(op *self, generator *rng)
{
    self->batch = 1;
    self->count = 16 * (size_t)draw_size(rng, chance(rng, 20) ? 20000 : 600);
    if (rng->real_sizes)
        self->count = 16 * (size_t)draw(rng, 30000, 130000);
}

static void draw_clip(op *self, generator *rng)
{
    if (chance(rng, 40)) {
        self->optimizer.clip = 0.3f * (float)draw(rng, 1, 5);
        give(self, SLOT_SQUARED_NORM, TYPE_F32);
    }
}

void draw_update(op *self, generator *rng)
{
    draw_range(self, rng);
    draw_optimizer(self, rng);
    if (chance(rng, 50))
        self->optimizer.decay_end = 16 * (size_t)draw(rng, 1, (int)(self->count / 16));
    draw_clip(self, rng);
}

void draw_momentum(op *self, generator *rng)
{
    draw_range(self, rng);
    self->optimizer.momentum = 0.3f * (float)draw(rng, 0, 3);
    draw_clip(self, rng);
    if (chance(rng, 40))
        give(self, SLOT_SCALER, TYPE_F32);
}

void draw_weighted_sum(op *self, generator *rng)
{
    draw_range(self, rng);
    self->factors.input = 0.3f * (float)draw(rng, -5, 5);
    self->factors.other = 0.7f * (float)draw(rng, -5, 5);
    static const op_slot optional[] = {SLOT_OTHER, SLOT_SQUARED_NORM, SLOT_STEP, SLOT_SCALER};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (chance(rng, 60))
            give(self, optional[i], optional[i] == SLOT_STEP ? TYPE_U8 : TYPE_F32);
}

void draw_loss_scale(op *self, generator *rng)
{
    self->batch = 1;
    draw_betas(self, rng);
    if (chance(rng, 70)) {
        self->count = 16 * (size_t)draw_size(rng, 600);
        give(self, SLOT_BACKUP, TYPE_F32);
        give(self, SLOT_RUNNING, TYPE_F32);
    }
}
