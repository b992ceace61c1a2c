/* Runs an op on random operands, with the plain kernels and in another way, and compares the two.
 *
 * Values are small multiples of a power of two, so that products and their sums are exact in any
 * precision and any order. A pool's ties and an activation's corners then fall on the same side in
 * both. */
#include "device/gpu/trial.h"

#include <math.h>

enum { MOST_RUNS = 3 };

/* A first run loads code, so there are two; and a third, if they were shorter than this. */
static const double long_enough = 0.01;

/* Keeps a product's results near 1, where no activation saturates and a residual still counts. */
static float weight_scale(const op *self)
{
    if (op_operand_of(self, SLOT_WEIGHTS)->size == SIZE_OF_RECURRENCE) /* larger ones are chaotic */
        return ldexpf(0.5f, -ilogb(self->output.channels) / 2);
    const double rows = (double)op_weight_rows(self);
    const double terms = self->kind == OP_CONV_BACKWARD
                             ? rows * self->output.channels / self->input.channels
                         : self->kind == OP_LINEAR_BACKWARD ? self->output.channels
                                                            : rows;
    return ldexpf(1, -MIN(ilogb(terms) / 2, 10));
}

/* A norm's sums are divided by its population, and would else vanish in the rounding. */
static float scale_of(const op *self, op_slot slot)
{
    if (slot == SLOT_AFTER_SUMS || (slot == SLOT_WEIGHT_GRADIENT && self->kind == OP_NORM_BACKWARD))
        return ldexpf(0.25f, ilogb((double)self->batch * (double)shape_pixels(self->output)));
    return slot == SLOT_WEIGHTS && op_flops(self) > 0 ? weight_scale(self) : 1;
}

/* What is only written is poisoned. */
static value_grid grid_for(const op *self, op_slot slot)
{
    const extent kernel = self->window.kernel;
    if (slot == SLOT_BEFORE_INDICES)
        return (value_grid){0, 1, 4};
    if (slot == SLOT_INDICES)
        return op_reads(self, slot)
                   ? (value_grid){0, 1, self->pooled ? 4 : (uint32_t)(kernel.height * kernel.width)}
                   : (value_grid){255, 0, 1};
    if (!op_reads(self, slot))
        return (value_grid){NAN, 0, 1};
    if (slot == SLOT_LENGTHS)
        return (value_grid){1, 1, (uint32_t)(self->input.width * self->length_rule.divisor)};
    if (slot == SLOT_INPUT && self->kind == OP_EMBEDDING)
        return (value_grid){0, 1, (uint32_t)self->table.rows};
    if (slot == SLOT_LOG_SUMS) /* so that a query's probabilities add up to about 1 */
        return (value_grid){logf((float)self->input.width), 0.0625f, 16};
    const bool is_positive = slot == SLOT_MOMENTS || slot == SLOT_BEFORE_MOMENTS ||
                             slot == SLOT_AFTER_MOMENTS || slot == SLOT_SQUARES ||
                             slot == SLOT_GATES;
    if (is_positive)
        return (value_grid){0.25f, 0.0625f, 8};
    /* Inputs lean to one side, so that a channel has a mean. */
    const float scale = scale_of(self, slot);
    return (value_grid){slot == SLOT_INPUT ? -0.75f : -scale, scale / 16, 33};
}

static xarxa_status fill(gpu *self, const op *filled, op_slot slot)
{
    const tensor *operand = &filled->tensors[slot];
    if (slot == SLOT_STEP) {
        const step_state step = {
            .random_key = 1, .learning_rate = 0.25f, .first_correction = 1, .second_correction = 1};
        return gpu_upload(&self->device, operand->buffer, operand->offset, &step, sizeof step);
    }
    return gpu_fill(self, filled, slot, slot, grid_for(filled, slot));
}

static xarxa_status reset(gpu *self, const op *run)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (op_writes(run, slot))
            TRY(fill(self, run, slot));
    return XARXA_OK;
}

/* The operands are left as one run leaves them. */
static xarxa_status time_routine(gpu *self, gpu_routine *routine, double *seconds)
{
    *seconds = INFINITY;
    double total = 0;
    for (int i = 0; i < MOST_RUNS && (i < 2 || total < long_enough); i++) {
        op_timing timing;
        TRY(reset(self, routine->ops));
        TRY(gpu_time(&self->device, (device_routine *)routine, 0, &timing));
        *seconds = fmin(*seconds, timing.seconds);
        total += timing.seconds;
    }
    return XARXA_OK;
}

/* One unit in the last place, as a share of the value. */
static float last_place(element_type type)
{
    return type == TYPE_BF16 ? 0x1p-7f : type == TYPE_F16 ? 0x1p-10f : 0;
}

/* What is allowed beyond that, as a share of the greatest value. Our own sums are exact, unless
 * their terms have been rounded: those that come through a norm, and the results that a norm sums.
 * A library may round in more places, and use Winograd's method. */
static double tolerance_of(const gpu_trial *self, op_slot slot, gpu_choice choice)
{
    const element_type type = op_precision(&self->plain);
    const double unit =
        type == TYPE_F32 && self->gpu->tf32 ? last_place(TYPE_F16) : last_place(type);
    if (choice.offer != NO_LIBRARY)
        return unit == 0 ? 0x1p-12 : fmax(unit, 0x1p-8);
    const bool is_rounded = op_reads_through_norm(&self->plain) || slot == SLOT_AFTER_MOMENTS ||
                            slot == SLOT_BEFORE_SUMS;
    if (self->plain.kind == OP_RECURRENT_BACKWARD && slot == SLOT_WEIGHT_GRADIENT &&
        self->gpu->tf32)
        return last_place(TYPE_F16); /* its factors are computed, and then rounded to TF32 */
    return fmax(is_rounded ? unit : 0, 0x1p-14);
}

static bool agrees(const gpu_trial *self, op_slot slot, gpu_choice choice, gpu_difference found)
{
    if (slot != SLOT_INDICES)
        return found.worst <= tolerance_of(self, slot, choice) * found.greatest;
    /* Through a norm the terms are no longer exact, and a few near ties may tip. */
    const size_t tipped =
        op_reads_through_norm(&self->plain) ? op_elements(&self->plain, slot) / 16 : 0;
    return found.different <= (double)tipped;
}

static xarxa_status compare(const gpu_trial *self, gpu_verdict *verdict, gpu_choice choice)
{
    for (op_slot slot = 0; slot < SLOT_COUNT && !verdict->differs; slot++) {
        if (!op_writes(&self->plain, slot))
            continue;
        gpu_difference found;
        TRY(gpu_compare(self->gpu, &found, &self->plain, &self->tried, slot,
                        last_place(self->plain.tensors[slot].type)));
        verdict->differs = agrees(self, slot, choice, found) ? NULL : op_slot_names[slot];
    }
    return XARXA_OK;
}

static bool calls_library(const gpu_routine *self)
{
    for (size_t i = 0; i < self->step_count; i++)
        if (self->steps[i].call)
            return true;
    return false;
}

static xarxa_status run_as(gpu *self, gpu_verdict *verdict, const op *run, gpu_choice choice)
{
    gpu_routine *routine;
    TRY(gpu_prepare_as(self, &routine, run, choice));
    xarxa_status status = XARXA_OK;
    if (choice.offer == NO_LIBRARY || calls_library(routine)) {
        verdict->algorithm = routine->algorithms[0];
        status = time_routine(self, routine, &verdict->seconds);
    }
    gpu_release(&self->device, (device_routine *)routine);
    return status;
}

xarxa_status gpu_trial_run(gpu_trial *self, gpu_verdict *verdict, gpu_choice choice)
{
    TRY(run_as(self->gpu, verdict, &self->tried, choice));
    return verdict->algorithm ? compare(self, verdict, choice) : XARXA_OK;
}

static xarxa_status give_operand(gpu_trial *self, op_slot slot)
{
    device *owner = &self->gpu->device;
    const size_t bytes = self->plain.tensors[slot].offset + op_bytes(&self->plain, slot);
    TRY(gpu_allocate(owner, &self->plain.tensors[slot].buffer, bytes));
    if (op_writes(&self->plain, slot))
        return gpu_allocate(owner, &self->tried.tensors[slot].buffer, bytes);
    self->tried.tensors[slot] = self->plain.tensors[slot];
    return fill(self->gpu, &self->plain, slot);
}

/* A trial has scratch of its own, so that a loser's workspace does not stay with the device. Its
 * operands are aligned as the op's are, which a library heeds. */
xarxa_status gpu_trial_open(gpu_trial *self, gpu *device, const op *original)
{
    *self = (gpu_trial){.gpu = device,
                        .plain = *original,
                        .others_scratch = device->scratch,
                        .others_scratch_bytes = device->scratch_bytes};
    device->scratch = NULL;
    device->scratch_bytes = 0;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        self->plain.tensors[slot] =
            (tensor){.type = original->tensors[slot].type,
                     .offset = original->tensors[slot].offset % SCRATCH_ALIGNMENT};
    self->tried = self->plain;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (op_has(original, slot))
            TRY(give_operand(self, slot));
    gpu_verdict verdict = {0};
    TRY(run_as(device, &verdict, &self->plain, (gpu_choice){.offer = NO_LIBRARY}));
    self->plain_seconds = verdict.seconds;
    return XARXA_OK;
}

void gpu_trial_close(gpu_trial *self)
{
    device *owner = &self->gpu->device;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (op_writes(&self->plain, slot))
            device_free(owner, self->tried.tensors[slot].buffer);
        device_free(owner, self->plain.tensors[slot].buffer);
    }
    device_free(owner, self->gpu->scratch);
    self->gpu->scratch = self->others_scratch;
    self->gpu->scratch_bytes = self->others_scratch_bytes;
}
