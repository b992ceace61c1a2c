/* Draws the parts that several kinds of op have in common. */
#include "conformance/draw.h"

int draw(generator *self, int low, int high)
{
    return low + (int)(random_at(self->key, self->count++) % (uint64_t)(high - low + 1));
}

bool chance(generator *self, int percent)
{
    return draw(self, 0, 99) < percent;
}

int draw_size(generator *self, int most)
{
    static const int edges[] = {4, 6, 8, 12, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128, 256, 512};
    const int edge = edges[draw(self, 0, COUNT_OF(edges) - 1)];
    if (edge < most && chance(self, 65))
        return edge + draw(self, -1, 1);
    return draw(self, 1, chance(self, 30) ? MIN(most, 4) : most);
}

void give(op *self, op_slot slot, element_type type)
{
    self->tensors[slot].type = type;
}

void give_required(op *self)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const op_operand *operand = op_operand_of(self, slot);
        if (operand->access != ACCESS_NONE && !operand->is_optional)
            give(self, slot,
                 operand->type == HOLDS_U8    ? TYPE_U8
                 : operand->type == HOLDS_I32 ? TYPE_I32
                                              : TYPE_F32);
    }
}

activation draw_activation(generator *rng)
{
    const bool clamps = chance(rng, 35); /* for which kernels have paths of their own */
    activation_kind kind;
    do
        kind = (activation_kind)draw(rng, 1, ACTIVATION_KIND_COUNT - 1);
    while (clamps && activations[kind].ceiling == 0);
    return (activation){kind, 0.1f * (float)draw(rng, 1, 15)};
}

void draw_epilogue(op *self, generator *rng)
{
    if (chance(rng, 30))
        give(self, SLOT_RESIDUAL, TYPE_F32);
    if (chance(rng, 50))
        self->epilogue.activation = draw_activation(rng);
    if (chance(rng, 20)) {
        self->epilogue.dropout = 0.1f * (float)draw(rng, 1, 8);
        self->epilogue.dropout_layer = draw(rng, 0, 99);
        give(self, SLOT_STEP, TYPE_U8);
    }
    if (chance(rng, 30)) {
        self->epilogue.derivative = draw_activation(rng);
        give(self, SLOT_SAVED, TYPE_F32);
    }
}

void draw_betas(op *self, generator *rng)
{
    static const double pairs[][2] = {{0.9, 0.999}, {0.9, 0.95}, {0.5, 0.99}, {0, 0.9}};
    const double *pair = pairs[draw(rng, 0, COUNT_OF(pairs) - 1)];
    self->optimizer.beta1 = pair[0];
    self->optimizer.beta2 = pair[1];
}

void draw_optimizer(op *self, generator *rng)
{
    draw_betas(self, rng);
    optimizer *chosen = &self->optimizer;
    chosen->kind = chance(rng, 50) ? OPTIMIZER_SGD : (optimizer_kind)draw(rng, 0, 1);
    chosen->weight_decay = chance(rng, 40) ? 0.125f : 0;
    if (chosen->kind == OPTIMIZER_SGD && chance(rng, 40)) {
        chosen->momentum = 0.9f;
        chosen->nesterov = chance(rng, 50);
    }
    give(self, SLOT_STEP, TYPE_U8);
    if (chosen->kind != OPTIMIZER_SGD || chosen->momentum > 0)
        give(self, SLOT_VELOCITY, TYPE_F32);
    if (chosen->kind != OPTIMIZER_SGD)
        give(self, SLOT_SQUARES, TYPE_F32);
}

/* Mostly whole, and otherwise short, as an epoch's last one is. */
static int draw_real_batch(generator *rng, int whole)
{
    return chance(rng, 75) ? whole : draw(rng, whole / 2, whole - 1);
}

/* About a million values, so that every multiprocessor of a large card has several blocks. */
static void draw_real_image(op *self, generator *rng)
{
    static const struct {
        int batch, channels, side;
    } images[] = {{32, 32, 32}, {64, 64, 16}, {128, 128, 8},
                  {8, 64, 56},  {32, 512, 7}, {1024, 1024, 1}};
    const int chosen = draw(rng, 0, COUNT_OF(images) - 1);
    self->batch = draw_real_batch(rng, images[chosen].batch);
    self->input =
        (shape){images[chosen].channels, images[chosen].side, images[chosen].side, SHAPE_IMAGE};
    self->output = self->input;
}

void draw_image(op *self, generator *rng)
{
    if (rng->real_sizes) {
        draw_real_image(self, rng);
        return;
    }
    const int side = chance(rng, 20) ? 1 : 20;
    self->batch = draw_size(rng, side == 1 ? 200 : 9);
    self->input.channels = draw_size(rng, 130);
    self->input.height = draw(rng, 1, side);
    self->input.width = draw(rng, 1, side);
    self->output = self->input;
}

static int count_outputs(int input, int kernel, int stride, int dilation, int padding)
{
    const int slack = input + padding - (kernel - 1) * dilation - 1;
    return slack < 0 ? 0 : slack / stride + 1;
}

window usual_window(int kernel, int stride, int pad)
{
    return (window){{kernel, kernel}, {stride, stride}, {1, 1}, pad, pad, pad, pad};
}

/* Layers of mlp-medium, mlp-large, vgg3-bn and resnet50; and one of whole tiles. */
void draw_real_linear(op *self, generator *rng)
{
    static const struct {
        int batch, inputs, outputs;
    } layers[] = {{64, 784, 256},   {256, 784, 1000}, {256, 1000, 1000}, {256, 2048, 128},
                  {64, 2048, 1000}, {512, 128, 10},   {512, 1024, 512}};
    const int chosen = draw(rng, 0, COUNT_OF(layers) - 1);
    self->batch = draw_real_batch(rng, layers[chosen].batch);
    self->input = shape_flat(layers[chosen].inputs);
    self->output = shape_flat(layers[chosen].outputs);
}

/* Layers of vgg3-bn, resnet18, resnet50 and mobilenetv2. */
void draw_real_conv(op *self, generator *rng)
{
    static const struct {
        int batch, side, inputs, outputs, kernel, stride, groups;
    } layers[] = {
        {64, 32, 3, 32, 3, 1, 1},     {32, 32, 32, 32, 3, 1, 1},   {64, 16, 32, 64, 3, 1, 1},
        {64, 8, 128, 128, 3, 1, 1},   {4, 224, 3, 64, 7, 2, 1},    {8, 56, 64, 64, 3, 1, 1},
        {8, 56, 64, 128, 3, 2, 1},    {16, 28, 128, 256, 1, 2, 1}, {16, 7, 512, 512, 3, 1, 1},
        {16, 14, 256, 1024, 1, 1, 1}, {8, 28, 192, 192, 3, 1, 192}};
    const int chosen = draw(rng, 0, COUNT_OF(layers) - 1);
    const int side = layers[chosen].side, kernel = layers[chosen].kernel;
    const int outputs = count_outputs(side, kernel, layers[chosen].stride, 1, kernel - 1);
    self->batch = draw_real_batch(rng, layers[chosen].batch);
    self->groups = layers[chosen].groups;
    self->window = usual_window(kernel, layers[chosen].stride, kernel / 2);
    self->input = (shape){layers[chosen].inputs, side, side, SHAPE_IMAGE};
    self->output = (shape){layers[chosen].outputs, outputs, outputs, SHAPE_IMAGE};
}

/* Mostly the windows that networks use, and otherwise anything. */
void draw_window(op *self, generator *rng, bool is_pool)
{
    static const int usual_kernels[] = {1, 3, 3, 3, 3, 5, 5, 7};
    window *window = &self->window;
    const int kernel = is_pool ? draw(rng, 2, 3) : usual_kernels[draw(rng, 0, 7)];
    const int stride = is_pool || chance(rng, 20) ? 2 : 1;
    const int pad = chance(rng, 60) ? (kernel - 1) / 2 : 0;
    self->window = usual_window(kernel, stride, pad);
    if (!rng->real_sizes && chance(rng, 30)) {
        const int largest = is_pool && chance(rng, 15) ? 19 : 5;
        int *sizes[] = {&window->kernel.height, &window->kernel.width};
        for (int i = 0; i < 2; i++)
            *sizes[i] = draw(rng, largest > 5 ? 16 : 1, largest);
        window->stride.height = draw(rng, 1, 3);
        window->stride.width = draw(rng, 1, 3);
        window->dilation.height = is_pool ? 1 : draw(rng, 1, 2);
        window->dilation.width = is_pool ? 1 : draw(rng, 1, 2);
    }
    int *pads[] = {&window->pad_top, &window->pad_bottom, &window->pad_left, &window->pad_right};
    for (int i = 0, uneven = chance(rng, 25); i < 4; i++) {
        const int size = i < 2 ? window->kernel.height : window->kernel.width;
        const int wanted = uneven ? draw(rng, 0, 3) : *pads[i];
        *pads[i] = MIN(wanted, is_pool ? size - 1 : 3);
    }
    self->output.height =
        count_outputs(self->input.height, window->kernel.height, window->stride.height,
                      window->dilation.height, window->pad_top + window->pad_bottom);
    self->output.width =
        count_outputs(self->input.width, window->kernel.width, window->stride.width,
                      window->dilation.width, window->pad_left + window->pad_right);
}

void draw_pooled(op *self, generator *rng)
{
    self->pooled = self->output.height > 1 && self->output.width > 1 && chance(rng, 35);
    if (self->pooled && (op_has(self, SLOT_GRADIENT) || chance(rng, 70)))
        give(self, SLOT_INDICES, TYPE_U8);
}

void draw_gradients(op *self, generator *rng)
{
    const int outputs = draw(rng, 1, 5);
    give(self, SLOT_WEIGHT_GRADIENT, outputs != 1 ? TYPE_F32 : TYPE_NONE);
    give(self, SLOT_OUTPUT, outputs != 2 ? TYPE_F32 : TYPE_NONE);
}
