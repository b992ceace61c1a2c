/* Draws the shapes and options of the products: linear layers, lookups and convolutions. */
#include "conformance/cases.h"
#include "conformance/draw.h"

static void draw_product_operands(op *self, generator *rng, bool backward)
{
    self->has_bias = chance(rng, 70);
    self->constant_weights = !backward && chance(rng, 30);
    if (backward)
        draw_gradients(self, rng);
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

void draw_linear(op *self, generator *rng)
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

void draw_fields(op *self, generator *rng)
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

void draw_ramps(op *self, generator *rng)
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

void draw_conv(op *self, generator *rng)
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

void draw_separable(op *self, generator *rng)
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

/* After the epilogue is drawn, since reading through a norm limits it. */
void draw_norms(op *self, generator *rng)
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
