/* The launches of each kind of op, other than the products. */
#include "device/gpu/lowering.h"

/* A thread for each pack of OUTPUT, where the channels come in whole packs. */
static xarxa_status lower_packs(lowering *self, const char *kernel)
{
    const op *op = self->op;
    const int size = pack_size(op), first = op->kind == OP_SLICE ? op->first_channel : 0;
    const bool fits = (op->input.channels % size == 0 || op->kind == OP_EMBEDDING) &&
                      op->output.channels % size == 0 && first % size == 0;
    const bool takes_two = self->choice.is_fast && op->kind == OP_NORM_BACKWARD &&
                           op->batch * shape_pixels(op->input) % 2 == 0;
    use_chosen(self, fits ? size : 1, "%s", takes_two ? "#define ROUNDS 2\n" : "");
    return launch_elements(
        self, kernel, op_elements(op, SLOT_OUTPUT) / MAX(self->vector, 1) / (1 + takes_two), 1);
}

static xarxa_status lower_elements(lowering *self, const char *kernel)
{
    const op *op = self->op;
    return launch_elements(self, kernel,
                           op_is_flat(op->kind) ? op->count : op_elements(op, SLOT_OUTPUT), 1);
}

static xarxa_status lower_rows(lowering *self, const char *name, size_t rows)
{
    self->arguments.count = (int)rows;
    return launch_teams(self, name, teams_for(self, rows), 1);
}

static xarxa_status lower_softmax(lowering *self)
{
    const op *softmax = self->op;
    return lower_rows(self, softmax->kind == OP_SOFTMAX ? "softmax" : "softmax_backward",
                      (size_t)softmax->batch * shape_pixels(softmax->input));
}

static xarxa_status lower_loss(lowering *self)
{
    const op *loss = self->op;
    const size_t samples = (size_t)loss->batch, places = samples * shape_pixels(loss->input);
    TRY(lower_rows(self, loss->data.loss == LOSS_CE ? "cross_entropy" : "pointwise_loss", places));
    if (places > samples) {
        need_scratch(self, places * sizeof(float));
        TRY(lower_rows(self, "sample_losses", samples));
    }
    self->arguments.present &= ~gpu_operand_bit(OP_LOSS, SLOT_OUTPUT);
    return op_has(loss, SLOT_CHOICES) ? lower_rows(self, "choose_classes", places) : XARXA_OK;
}

/* A team for each SIDE channels of each sample. */
static xarxa_status lower_pixel_sums(lowering *self)
{
    const size_t strips = teams_for(self, (size_t)self->op->input.channels);
    return launch_teams(self, self->op->kind == OP_PICK ? "pick" : "multiply_sum",
                        self->op->batch * strips, 1);
}

static xarxa_status lower_transpose(lowering *self)
{
    const shape image = self->op->input;
    const size_t squares =
        teams_for(self, (size_t)image.channels) * teams_for(self, shape_pixels(image));
    return launch_teams(self, "transpose", self->op->batch * squares, 1);
}

/* A thread should have sixteen pixels or more of a part. */
static xarxa_status lower_group_norm(lowering *self)
{
    const op *norm = self->op;
    op_arguments *sizes = &self->arguments;
    const size_t batch = (size_t)norm->batch, stride = (size_t)sizes->stride;
    const size_t teams = batch * teams_for(self, stride);
    cut_into_parts(self, shape_pixels(norm->input), DIVIDE_UP(2 * BUSY_BLOCKS, teams),
                   (size_t)16 * self->routine->gpu->side);
    need_scratch(self, 2 * sizeof(float) * stride * batch * (sizes->parts + 1));
    TRY(launch_teams(self, "group_sums", teams, sizes->parts));
    if (op_has(norm, SLOT_OUTPUT)) {
        TRY(launch_teams(self, "group_totals", batch * sizes->groups, 1));
        self->algorithm = "group_norm";
        TRY(lower_packs(self, "group_norm"));
    }
    if (!op_has(norm, SLOT_WEIGHT_GRADIENT))
        return XARXA_OK;
    sizes->m = 2;
    sizes->parts *= norm->batch;
    return lower_merged_columns(self);
}

static xarxa_status lower_squared_norm(lowering *self)
{
    self->arguments.count = (int)self->op->count;
    cut_into_parts(self, self->op->count, (size_t)4 * BUSY_BLOCKS, 4096);
    const size_t parts = (size_t)self->arguments.parts;
    TRY(launch_teams(self, "squared_norm", parts, 1));
    if (parts == 1)
        return XARXA_OK;
    need_scratch(self, parts * sizeof(float));
    self->arguments.present &= ~gpu_operand_bit(OP_SQUARED_NORM, SLOT_WEIGHT_GRADIENT);
    return launch_teams(self, "squared_norm", 1, 1);
}

static xarxa_status lower_loss_scale(lowering *self)
{
    self->arguments.count = (int)op_elements(self->op, SLOT_RUNNING);
    return launch_teams(self, "loss_scale", 1, 1);
}

static xarxa_status lower_lookup(lowering *self)
{
    op_arguments *arguments = &self->arguments;
    const size_t fields = (size_t)arguments->fields;
    const size_t teams = fields * teams_for(self, (size_t)arguments->n);
    cut_into_parts(self, (size_t)arguments->k / fields, DIVIDE_UP(BUSY_BLOCKS, teams), 64);
    need_scratch(self, 2 * sizeof(float) * fields * arguments->parts * arguments->stride);
    self->algorithm = "lookup";
    TRY(launch_teams(self, "lookup_sums", teams, arguments->parts));
    return lower_elements(self, "lookup");
}

static xarxa_status lower_lookup_backward(lowering *self)
{
    const op_arguments *arguments = &self->arguments;
    const size_t sums = (size_t)arguments->fields + 1;
    need_scratch(self, sizeof(float) * sums * arguments->stride);
    self->algorithm = "lookup_backward";
    TRY(launch_teams(self, "lookup_gradient_sums", sums * teams_for(self, (size_t)arguments->n),
                     1));
    return launch_teams(self, "lookup_backward",
                        teams_for(self, (size_t)arguments->k + self->op->has_bias), 1);
}

/* An op has a function, or else one kernel with a thread for each value of its result. If that has
 * a fast version, it is written in packs. */
static const struct {
    const char *file, *kernel;
    xarxa_status (*lower)(lowering *self);
    bool has_fast;
} kinds[OP_KIND_COUNT] = {
    [OP_GATHER] = {"elementwise", .kernel = "gather"},
    [OP_LINEAR] = {"product", .lower = lower_product, .has_fast = true},
    [OP_LINEAR_BACKWARD] = {"product", .lower = lower_product, .has_fast = true},
    [OP_CONV] = {"product", .lower = lower_product, .has_fast = true},
    [OP_CONV_BACKWARD] = {"product", .lower = lower_product, .has_fast = true},
    [OP_POOL] = {"pool", .kernel = "pool", .has_fast = true},
    [OP_POOL_BACKWARD] = {"pool", .kernel = "pool_backward", .has_fast = true},
    [OP_NORM_STATISTICS] = {"sums", .lower = lower_norm_sums, .has_fast = true},
    [OP_NORM] = {"norm", .kernel = "norm_forward", .has_fast = true},
    [OP_NORM_WEIGHT_GRADIENT] = {"sums", .lower = lower_norm_sums, .has_fast = true},
    [OP_NORM_BACKWARD] = {"norm", .kernel = "norm_backward", .has_fast = true},
    [OP_MAP] = {"elementwise", .kernel = "map", .has_fast = true},
    [OP_SOFTMAX] = {"rows", .lower = lower_softmax},
    [OP_SOFTMAX_BACKWARD] = {"rows", .lower = lower_softmax},
    [OP_MULTIPLY] = {"elementwise", .kernel = "multiply", .has_fast = true},
    [OP_MULTIPLY_SUM] = {"elementwise", .lower = lower_pixel_sums},
    [OP_CONCAT] = {"elementwise", .kernel = "concat", .has_fast = true},
    [OP_SLICE] = {"elementwise", .kernel = "slice", .has_fast = true},
    [OP_TRANSPOSE] = {"elementwise", .lower = lower_transpose},
    [OP_LOSS] = {"rows", .lower = lower_loss},
    [OP_SQUARED_NORM] = {"update", .lower = lower_squared_norm},
    [OP_LOSS_SCALE] = {"update", .lower = lower_loss_scale},
    [OP_UPDATE] = {"update", .kernel = "update"},
    [OP_MOMENTUM] = {"update", .kernel = "momentum"},
    [OP_WEIGHTED_SUM] = {"update", .kernel = "weighted_sum"},
    [OP_MIRROR] = {"elementwise", .kernel = "mirror", .has_fast = true},
    [OP_RESIZE] = {"resize", .kernel = "resize", .has_fast = true},
    [OP_RESIZE_BACKWARD] = {"resize", .kernel = "resize_backward", .has_fast = true},
    [OP_GROUP_NORM] = {"group_norm", .lower = lower_group_norm, .has_fast = true},
    [OP_GROUP_NORM_BACKWARD] = {"group_norm", .lower = lower_group_norm, .has_fast = true},
    [OP_EXPAND] = {"lookup", .kernel = "expand"},
    [OP_LOOKUP] = {"lookup", .lower = lower_lookup},
    [OP_LOOKUP_BACKWARD] = {"lookup", .lower = lower_lookup_backward},
    [OP_RAMPS] = {"lookup", .kernel = "ramps"},
    [OP_EMBEDDING] = {"steps", .kernel = "embedding", .has_fast = true},
    [OP_EMBEDDING_BACKWARD] = {"steps", .lower = lower_embedding_backward},
    [OP_ADD_ROWS] = {"steps", .kernel = "add_rows", .has_fast = true},
    [OP_SUM_ROWS] = {"columns", .lower = lower_sum_rows},
    [OP_MASK] = {"steps", .kernel = "mask", .has_fast = true},
    [OP_PICK] = {"steps", .lower = lower_pixel_sums},
    [OP_PICK_BACKWARD] = {"steps", .kernel = "pick_backward", .has_fast = true},
    [OP_ROW_NORM] = {"row_norm", .lower = lower_row_norm, .has_fast = true},
    [OP_ROW_NORM_BACKWARD] = {"row_norm", .lower = lower_row_norm, .has_fast = true},
    [OP_ATTENTION] = {"attention", .lower = lower_attention, .has_fast = true},
    [OP_ATTENTION_BACKWARD] = {"attention", .lower = lower_attention, .has_fast = true},
    [OP_CACHED_ATTENTION] = {"attention", .lower = lower_cached_attention},
    [OP_RECURRENT] = {"recurrent", .lower = lower_recurrent, .has_fast = true},
    [OP_RECURRENT_BACKWARD] = {"recurrent", .lower = lower_recurrent, .has_fast = true},
};

xarxa_status lower_op(lowering *self)
{
    const op_kind kind = self->op->kind;
    self->file = kinds[kind].file;
    if (kinds[kind].lower)
        return kinds[kind].lower(self);
    return (kinds[kind].has_fast ? lower_packs : lower_elements)(self, kinds[kind].kernel);
}

bool has_fast_kernels(const op *self)
{
    if (op_is_linear(self))
        return self->batch > SKINNY_BATCH;
    if (self->kind == OP_GROUP_NORM_BACKWARD)
        return op_has(self, SLOT_OUTPUT);
    /* The exception is a pool of a huge window. */
    return kinds[self->kind].has_fast && self->tensors[SLOT_INDICES].type != TYPE_I32;
}

bool is_large(const op *self)
{
    const size_t values =
        (size_t)self->batch * MAX(shape_size(self->input), shape_size(self->output));
    /* A row norm's plain kernels pass over a row several times, and backward are three launches. */
    const bool is_row_norm = kinds[self->kind].lower == lower_row_norm;
    return op_flops(self) >= 0x1p22 || values >= 1 << (is_row_norm ? 16 : 18);
}

/* A product applies a norm each time that it stages a value, which is once for each tap over it. By
 * the machine code of 3x3 convs, that makes the inner loop a third longer in FP32, and three times
 * as long on tensor cores. The norm's own pass costs less, once it repays its launch. */
static bool repeats_norm(const op *self)
{
    const window *w = &self->window;
    const bool stages_by_taps = op_has(self, SLOT_BEFORE_WEIGHTS) ||
                                (op_has(self, SLOT_AFTER_WEIGHTS) && op_has(self, SLOT_OUTPUT));
    return stages_by_taps && w->kernel.height * w->kernel.width > 1 && !op_is_depthwise(self) &&
           is_large(self);
}

/* A chain has no place for it. In 16 bits the activation would no longer see a rounded value, which
 * would change the bits of a conv on pictures. */
static bool can_keep_unactivated(const op *self)
{
    return op_is_conv(self) && (is_dense(self) || op_precision(self) == TYPE_F32);
}

bool gpu_supports(const device *self, const op *fused)
{
    return kinds[fused->kind].file &&
           (!op_has(fused, SLOT_UNACTIVATED) || can_keep_unactivated(fused)) &&
           !repeats_norm(fused) && (suits_library(fused) || !library_for((const gpu *)self, fused));
}
