/* Draws the shapes and options of the conformance suite's ops: a function for each kind. */
#include "conformance/cases.h"

#include "conformance/draw.h"

/* The multiplications that one case may cost the reference. */
enum { BUDGET = 1500000 };

/* A backward op has a gradient coming in, and at least one going out. */
static void draw_product_operands(op *self, generator *rng, bool backward)
{
    self->has_bias = chance(rng, 70);
    self->constant_weights = !backward && chance(rng, 30);
    const int outputs = backward ? draw(rng, 1, 5) : 0;
    if (outputs > 1)
        give(self, SLOT_WEIGHT_GRADIENT, TYPE_F32);
    if (outputs != 2)
        give(self, SLOT_OUTPUT, TYPE_F32);
}

static void draw_fused_update(op *self, generator *rng)
{
    if (op_has(self, SLOT_WEIGHT_GRADIENT) && chance(rng, 60)) {
        self->updates = true;
        give(self, SLOT_WEIGHT_GRADIENT, TYPE_NONE);
        draw_optimizer(self, rng);
        if (chance(rng, 50)) /* the bias does not decay */
            self->optimizer.decay_end =
                shape_size(self->input) * parameter_stride(self->output.channels);
    }
}

static void draw_linear(op *self, generator *rng)
{
    self->batch = chance(rng, 15) ? 1 : draw_size(rng, chance(rng, 40) ? 17 : 600);
    self->input = shape_flat(draw_size(rng, 1100));
    self->output = shape_flat(draw_size(rng, 600));
    if (chance(rng, 10)) { /* weights that no second-level cache holds */
        self->batch = draw(rng, 1, 5);
        self->input = shape_flat(draw(rng, 500, 1100));
        self->output = shape_flat(draw(rng, 900, 1100));
    }
    if (rng->real_sizes)
        draw_real_linear(self, rng);
    draw_product_operands(self, rng, self->kind == OP_LINEAR_BACKWARD);
    draw_fused_update(self, rng);
}

static void draw_fields(op *self, generator *rng)
{
    self->batch = draw_size(rng, chance(rng, 60) ? 17 : 130);
    if (rng->real_sizes)
        self->batch = draw(rng, 256, 512);
    self->fields = draw_size(rng, chance(rng, 60) ? 5 : 50);
    int inputs = 0;
    for (int field = 0; field < self->fields; field++)
        inputs += case_field_inputs(self, field);
    self->input = self->output = shape_flat(inputs);
    if (self->kind == OP_EXPAND)
        return;
    self->output = shape_flat(draw_size(rng, 300));
    self->has_bias = chance(rng, 70);
    self->constant_weights = self->kind == OP_LOOKUP && chance(rng, 30);
    if (self->kind == OP_LOOKUP_BACKWARD)
        give(self, SLOT_WEIGHT_GRADIENT, TYPE_F32);
    draw_fused_update(self, rng);
}

static void draw_ramps(op *self, generator *rng)
{
    self->batch = rng->real_sizes ? 256 : draw_size(rng, chance(rng, 60) ? 17 : 130);
    const int fields = draw_size(rng, 20);
    self->ramps = (ramps_setting){fields, fields, .bins = draw(rng, 1, 60)};
    if (chance(rng, 60)) {
        give(self, SLOT_FIELDS, TYPE_I32);
        give(self, SLOT_ENCODING, TYPE_F32);
        self->ramps.inputs = 0;
        for (int field = 0; field < fields; field++)
            self->ramps.inputs += case_field_inputs(self, field);
    }
    self->input = self->output = shape_flat(draw_size(rng, chance(rng, 50) ? 70 : 600));
    if (chance(rng, 10))
        self->ramps.bins = self->input.channels;
    if (self->kind == OP_RAMPS)
        return;
    self->output = shape_flat(draw_size(rng, 300));
    self->has_bias = chance(rng, 70);
    if (self->kind == OP_BLEND_BACKWARD)
        give(self, SLOT_WEIGHT_GRADIENT, TYPE_F32);
    draw_fused_update(self, rng);
}

static void draw_late_conv(op *self, generator *rng)
{
    const int kernel = chance(rng, 80) ? 3 : 5;
    self->batch = draw(rng, 1, 2);
    self->window = usual_window(kernel, 1, kernel / 2);
    self->output.height = self->input.height = draw(rng, 6, 16);
    self->output.width = self->input.width = draw(rng, 6, 12);
    self->input.channels = draw(rng, 60, 140);
    self->output.channels = draw(rng, 30, 140);
}

static void draw_conv(op *self, generator *rng)
{
    draw_image(self, rng);
    const int form = chance(rng, 10) ? 1 : draw(rng, 0, 9); /* 1 is depthwise */
    self->groups = form == 0 ? draw(rng, 2, 4) : form == 1 ? draw_size(rng, 70) : 1;
    self->input.channels =
        self->groups * (form == 1 || form == 3 ? 1 : draw_size(rng, form == 2 ? 4 : 70));
    self->output.channels = self->groups * (form == 1 ? 1 + chance(rng, 20) : draw_size(rng, 100));
    draw_window(self, rng, false);
    if (form == 3 && chance(rng, 80)) { /* a first layer on grey images */
        self->window = usual_window(3, 1, 1);
        self->output.height = self->input.height = 2 * draw(rng, 1, 10);
        self->output.width = self->input.width = 2 * draw(rng, 1, 10) + chance(rng, 20);
    }
    if (form == 4) /* a late layer, with several blocks of weights and few pixels for each */
        draw_late_conv(self, rng);
    if (rng->real_sizes)
        draw_real_conv(self, rng);
    draw_product_operands(self, rng, self->kind == OP_CONV_BACKWARD);
    if (form == 4 && self->kind == OP_CONV)
        self->constant_weights = chance(rng, 60);
    if (self->input.channels <= 3 && op_has(self, SLOT_WEIGHT_GRADIENT) && chance(rng, 70))
        give(self, SLOT_OUTPUT, TYPE_NONE); /* as in a first layer */
    draw_pooled(self, rng);
}

static void draw_separable(op *self, generator *rng)
{
    draw_image(self, rng);
    const int form = draw(rng, 0, 3), channels = draw_size(rng, chance(rng, 25) ? 500 : 70);
    const bool expands = form != 0, projects = form != 1;
    self->separable.channels = channels;
    self->input.channels = expands ? draw_size(rng, 40) : channels;
    self->output.channels = projects ? draw_size(rng, 100) : channels;
    self->has_bias = chance(rng, 70);
    draw_window(self, rng, false);
    give(self, SLOT_EXPANSION, expands ? TYPE_F32 : TYPE_NONE);
    give(self, SLOT_PROJECTION, projects ? TYPE_F32 : TYPE_NONE);
    if (expands && chance(rng, 80))
        self->separable.expanded = draw_activation(rng);
    if (projects && chance(rng, 80))
        self->separable.filtered = draw_activation(rng);
}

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

/* After the epilogue is drawn, since reading through a norm limits it. */
static void draw_norms(op *self, generator *rng)
{
    const bool backward = self->kind == OP_CONV_BACKWARD;
    const size_t batch = (size_t)self->batch + (size_t)draw(rng, 1, 3); /* as among ranks */
    self->norms.before = (norm_setting){0.01f, 0.25f, batch * shape_pixels(self->input)};
    self->norms.after = (norm_setting){1e-5f, 0.1f, batch * shape_pixels(self->output)};
    if (chance(rng, 60)) {
        give(self, SLOT_BEFORE_MOMENTS, TYPE_F32);
        give(self, SLOT_BEFORE_WEIGHTS, TYPE_F32);
        self->norms.activation = chance(rng, 80) ? draw_activation(rng) : (activation){0};
        give(self, SLOT_RUNNING, !backward && chance(rng, 70) ? TYPE_F32 : TYPE_NONE);
    }
    if (backward && op_has(self, SLOT_BEFORE_WEIGHTS)) {
        const bool derives = op_has(self, SLOT_OUTPUT) && chance(rng, 75);
        self->epilogue =
            (op_epilogue){.derivative = derives ? self->norms.activation : (activation){0}};
        give(self, SLOT_SAVED, TYPE_NONE);
    }
    if (backward && op_has(self, SLOT_OUTPUT) && chance(rng, 60)) {
        give(self, SLOT_BEFORE_MOMENTS, TYPE_F32);
        give(self, SLOT_BEFORE_SUMS, TYPE_F32);
        give(self, SLOT_BEFORE_INPUT, op_has(self, SLOT_BEFORE_WEIGHTS) ? TYPE_NONE : TYPE_F32);
        if (op_has(self, SLOT_BEFORE_INPUT) && chance(rng, 30))
            give(self, SLOT_BEFORE_INDICES, TYPE_U8);
    }
    if ((backward || !self->pooled) && chance(rng, 60))
        give(self, SLOT_AFTER_MOMENTS, TYPE_F32);
    if (backward && op_has(self, SLOT_AFTER_MOMENTS)) {
        give(self, SLOT_AFTER_INPUT, TYPE_F32);
        give(self, SLOT_AFTER_WEIGHTS, TYPE_F32);
        give(self, SLOT_AFTER_SUMS, chance(rng, 80) ? TYPE_F32 : TYPE_NONE);
    }
}

static void draw_pool(op *self, generator *rng)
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

static void draw_norm(op *self, generator *rng)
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

static void draw_gather(op *self, generator *rng)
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

static void draw_loss(op *self, generator *rng)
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
    self->data.staged = !has_labels && chance(rng, 30);
}

static void draw_range(op *self, generator *rng)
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

static void draw_update(op *self, generator *rng)
{
    draw_range(self, rng);
    draw_optimizer(self, rng);
    if (chance(rng, 50))
        self->optimizer.decay_end = 16 * (size_t)draw(rng, 1, (int)(self->count / 16));
    draw_clip(self, rng);
}

static void draw_momentum(op *self, generator *rng)
{
    draw_range(self, rng);
    self->optimizer.momentum = 0.3f * (float)draw(rng, 0, 3);
    draw_clip(self, rng);
    if (chance(rng, 40))
        give(self, SLOT_SCALER, TYPE_F32);
}

static void draw_weighted_sum(op *self, generator *rng)
{
    draw_range(self, rng);
    self->factors.input = 0.3f * (float)draw(rng, -5, 5);
    self->factors.other = 0.7f * (float)draw(rng, -5, 5);
    static const op_slot optional[] = {SLOT_OTHER, SLOT_SQUARED_NORM, SLOT_STEP, SLOT_SCALER};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (chance(rng, 60))
            give(self, optional[i], optional[i] == SLOT_STEP ? TYPE_U8 : TYPE_F32);
}

static void draw_loss_scale(op *self, generator *rng)
{
    self->batch = 1;
    draw_betas(self, rng);
    if (chance(rng, 70)) {
        self->count = 16 * (size_t)draw_size(rng, 600);
        give(self, SLOT_BACKUP, TYPE_F32);
        give(self, SLOT_RUNNING, TYPE_F32);
    }
}

static void draw_elementwise(op *self, generator *rng)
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

static void draw_unactivated(op *self, generator *rng)
{
    const activation_kind kind = self->epilogue.activation.kind;
    if (op_operand_of(self, SLOT_UNACTIVATED)->access != ACCESS_NONE && kind != ACTIVATION_NONE &&
        !activations[kind].rises && !self->pooled && chance(rng, 40))
        give(self, SLOT_UNACTIVATED, TYPE_F32);
}

/* The reference makes a lookup's whole product, and expands a pixel for each tap that lies on it.
 */
static double cost_of(op drawn)
{
    give(&drawn, SLOT_FIELDS, TYPE_NONE);
    give(&drawn, SLOT_RAMPS, TYPE_NONE);
    if (op_has(&drawn, SLOT_EXPANSION))
        drawn.input.channels *= (int)op_weight_rows(&drawn);
    return op_flops(&drawn) / 2;
}

static op draw_op(op_kind kind, generator rng)
{
    static case_drawer *const drawers[OP_KIND_COUNT] = {
        [OP_GATHER] = draw_gather,
        [OP_LINEAR] = draw_linear,
        [OP_LINEAR_BACKWARD] = draw_linear,
        [OP_CONV] = draw_conv,
        [OP_CONV_BACKWARD] = draw_conv,
        [OP_POOL] = draw_pool,
        [OP_POOL_BACKWARD] = draw_pool,
        [OP_NORM_STATISTICS] = draw_norm,
        [OP_NORM] = draw_norm,
        [OP_NORM_WEIGHT_GRADIENT] = draw_norm,
        [OP_NORM_BACKWARD] = draw_norm,
        [OP_LOSS] = draw_loss,
        [OP_SQUARED_NORM] = draw_range,
        [OP_LOSS_SCALE] = draw_loss_scale,
        [OP_UPDATE] = draw_update,
        [OP_MOMENTUM] = draw_momentum,
        [OP_WEIGHTED_SUM] = draw_weighted_sum,
        [OP_RESIZE] = draw_resize,
        [OP_RESIZE_BACKWARD] = draw_resize,
        [OP_GROUP_NORM] = draw_group_norm,
        [OP_GROUP_NORM_BACKWARD] = draw_group_norm,
        [OP_EXPAND] = draw_fields,
        [OP_LOOKUP] = draw_fields,
        [OP_LOOKUP_BACKWARD] = draw_fields,
        [OP_RAMPS] = draw_ramps,
        [OP_BLEND] = draw_ramps,
        [OP_BLEND_BACKWARD] = draw_ramps,
        [OP_SEPARABLE] = draw_separable,
        [OP_EMBEDDING] = draw_embedding,
        [OP_EMBEDDING_BACKWARD] = draw_embedding,
        [OP_ADD_ROWS] = draw_table_rows,
        [OP_SUM_ROWS] = draw_table_rows,
        [OP_MASK] = draw_mask,
        [OP_PICK] = draw_pick,
        [OP_PICK_BACKWARD] = draw_pick,
        [OP_ROW_NORM] = draw_row_norm,
        [OP_ROW_NORM_BACKWARD] = draw_row_norm,
        [OP_ATTENTION] = draw_attention,
        [OP_ATTENTION_BACKWARD] = draw_attention,
        [OP_CACHED_ATTENTION] = draw_attention,
        [OP_RECURRENT] = draw_recurrent,
        [OP_RECURRENT_BACKWARD] = draw_recurrent,
    };
    /* One case in ten is large enough to be cut into blocks and shared among threads. */
    const bool large = chance(&rng, 10);
    for (;;) {
        op drawn = {.kind = kind, .layer = "check"};
        give_required(&drawn);
        (drawers[kind] ? drawers[kind] : draw_elementwise)(&drawn, &rng);
        if (op_takes_epilogue(kind) && op_has(&drawn, SLOT_OUTPUT) && chance(&rng, 65))
            draw_epilogue(&drawn, &rng);
        if ((kind == OP_CONV || kind == OP_CONV_BACKWARD) && chance(&rng, 45))
            draw_norms(&drawn, &rng);
        if (kind == OP_CONV_BACKWARD) /* only a transposed convolution goes without */
            give(&drawn, SLOT_INPUT,
                 op_has(&drawn, SLOT_WEIGHT_GRADIENT) || op_has_norms(&drawn) ? TYPE_F32
                                                                              : TYPE_NONE);
        draw_unactivated(&drawn, &rng);
        const double cost = cost_of(drawn);
        const bool suits =
            cost <= (large ? 8 : 1) * BUDGET && (!large || cost == 0 || cost > BUDGET);
        if ((op_is_flat(kind) || shape_size(drawn.output) > 0) && (suits || rng.real_sizes))
            return drawn;
    }
}

op case_op(op_kind kind, uint64_t key)
{
    return draw_op(kind, (generator){.key = key});
}

op case_real_op(op_kind kind, uint64_t key)
{
    return draw_op(kind, (generator){.key = key, .real_sizes = true});
}
