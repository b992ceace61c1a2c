/* Runs one case of the conformance suite on a device and on `reference`, and compares all memory.
 *
 * Every operand lies between guards of NaN, and outputs and scratch memory start as NaN too. So a
 * write out of bounds changes a guard; a read out of bounds or of stale scratch, or a value left
 * unwritten, shows as NaN; and a change to an input is seen as well. */
#include "conformance/trial.h"

#include "base/precision.h"
#include "conformance/cases.h"
#include "conformance/compare.h"

#include <math.h>
#include <string.h>

enum { GUARD = 256, POISON = 0xFF };

xarxa_status trial_lay_out(trial *self)
{
    const op widest = op_in_fp32(self->op);
    self->bytes = GUARD;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        self->offsets[slot] = self->bytes;
        if (op_has(&self->op, slot))
            self->bytes += ROUND_UP(op_bytes(&widest, slot), CACHE_LINE) + GUARD;
    }
    TRY(ALLOCATE(self->start, 3 * self->bytes));
    self->expected = self->start + self->bytes;
    self->actual = self->expected + self->bytes;
    memset(self->start, POISON, self->bytes);
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const op_slot drawn_as = slot == SLOT_MASTER ? SLOT_WEIGHTS : slot;
        if (op_reads(&self->op, slot))
            case_fill(&self->op, slot, random_at(self->key, 1000 + drawn_as),
                      self->start + self->offsets[slot]);
    }
    return XARXA_OK;
}

static xarxa_status run_from_start(const trial *self, device *device, device_routine *routine,
                                   device_buffer *buffer, unsigned char *result)
{
    TRY(device->kind->upload(device, buffer, 0, self->start, self->bytes));
    TRY(device->kind->poison_scratch(device, routine));
    TRY(device->kind->run(device, routine));
    return device->kind->download(device, result, buffer, 0, self->bytes);
}

/* CUDA captures a routine at its second run, and replays it from then on. */
static xarxa_status run_replayed(trial *self, device *device, device_routine *routine,
                                 device_buffer *buffer, const unsigned char *first)
{
    unsigned char *second;
    TRY(ALLOCATE(second, self->bytes));
    const xarxa_status status = run_from_start(self, device, routine, buffer, second);
    if (status != XARXA_OK)
        error_prefix("as a graph");
    else if (memcmp(first, second, self->bytes) != 0)
        snprintf(self->failure, sizeof self->failure,
                 "its graph gives other bits than its first run");
    free(second);
    return status;
}

/* To learn the `kernel`'s name it runs the op once more, and first, so that whatever a run leaves
 * behind shows too. */
xarxa_status trial_run_op(trial *self, device *device, op placed, const char **kernel,
                          unsigned char *result)
{
    device_buffer *buffer = NULL;
    device_routine *routine = NULL;
    xarxa_status status = device_copy_in(device, &buffer, self->start, self->bytes);
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        placed.tensors[slot].buffer = op_has(&placed, slot) ? buffer : NULL;
        placed.tensors[slot].offset = self->offsets[slot];
    }
    if (status == XARXA_OK)
        status = device->kind->prepare(device, &routine, &placed, 1);
    if (status == XARXA_OK && kernel) {
        op_timing timing = {0};
        status = device->kind->time(device, routine, 0, &timing);
        *kernel = timing.kernel;
    }
    if (status == XARXA_OK)
        status = run_from_start(self, device, routine, buffer, result);
    if (status == XARXA_OK && device->kind->cuda_stream)
        status = run_replayed(self, device, routine, buffer, result);
    device_release(device, routine);
    device_free(device, buffer);
    return status;
}

static xarxa_status run_and_compare(trial *self, device *tested, device *reference, device *oracle)
{
    xarxa_status status = trial_lay_out(self);
    if (status == XARXA_OK)
        status = expect_result(self, oracle, self->op, self->expected);
    if (status == XARXA_OK)
        status = trial_run_op(self, tested, self->op, &self->kernel, self->actual);
    if (status == XARXA_OK)
        status = expect_leeway(self, reference, oracle);
    if (status == XARXA_OK)
        status = expect_sums(self, reference);
    trial whole = {0};
    if (status == XARXA_OK && self->op.pooled && op_writes(&self->op, SLOT_INDICES))
        status = expect_unpooled(self, &whole, oracle);
    if (status == XARXA_OK)
        compare_trial(self);
    free(whole.start);
    free(self->leeway);
    free(self->start);
    return status;
}

/* The op in one line, for a failure's report. */
static void describe(const op *self, char *text, size_t capacity)
{
    const window *w = &self->window;
    unsigned long long operands = 0, halves = 0;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        operands |= (unsigned long long)op_has(self, slot) << slot;
        halves |= (unsigned long long)type_is_half(self->tensors[slot].type) << slot;
    }
    snprintf(text, capacity,
             "batch %d, %s to %s, kernel %dx%d, stride %dx%d, dilation %dx%d, pad %dx%dx%dx%d, "
             "groups %d, operands %#llx, 16-bit %#llx, activation %s, derivative %s%s%s%s%s",
             self->batch, shape_text(self->input).text, shape_text(self->output).text,
             w->kernel.height, w->kernel.width, w->stride.height, w->stride.width,
             w->dilation.height, w->dilation.width, w->pad_top, w->pad_left, w->pad_bottom,
             w->pad_right, op_is_conv(self) ? self->groups : 1, operands, halves,
             activations[self->epilogue.activation.kind].symbol,
             activations[self->epilogue.derivative.kind].symbol,
             self->epilogue.dropout > 0 ? ", dropout" : "", self->has_bias ? ", bias" : "",
             self->pooled ? ", pooled" : "", self->updates ? ", updates" : "");
}

static xarxa_status run_case(case_result *result, trial *self, device *tested, device *reference,
                             device *cpu)
{
    if (type_is_half(tested->precision))
        case_narrow(&self->op, tested->precision, ~self->key);
    TRY(op_check(&self->op));
    /* An op in FP32 has no MASTER. Those that do are linear, and bearable in `reference`. */
    device *oracle =
        cpu && op_flops(&self->op) > 0 && !op_has(&self->op, SLOT_MASTER) ? cpu : reference;
    *result = (case_result){.declined = !tested->kind->supports(tested, &self->op) ||
                                        !oracle->kind->supports(oracle, &self->op)};
    if (result->declined)
        return XARXA_OK;
    const xarxa_status status = run_and_compare(self, tested, reference, oracle);
    char description[512];
    describe(&self->op, description, sizeof description);
    if (status != XARXA_OK) {
        error_prefix("%s %.64s (%s)", self->kernel ? "by" : "before",
                     self->kernel ? self->kernel : "it ran", description);
        return status;
    }
    result->kernel = self->kernel;
    result->worst = self->worst;
    if (self->failure[0])
        snprintf(result->failure, sizeof result->failure, "%.64s (%s): %s", self->kernel,
                 description, self->failure);
    return XARXA_OK;
}

xarxa_status case_run(case_result *result, device *tested, device *reference, op_kind kind,
                      uint64_t key)
{
    trial self = {.op = case_op(kind, key), .key = key};
    return run_case(result, &self, tested, reference, NULL);
}

xarxa_status case_run_large(case_result *result, device *tested, device *reference, device *cpu,
                            op_kind kind, uint64_t key)
{
    trial self = {.op = case_real_op(kind, key), .key = key};
    return run_case(result, &self, tested, reference, cpu);
}
