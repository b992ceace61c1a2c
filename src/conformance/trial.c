/* Runs one case of the conformance suite on a device and on `reference`, and compares all memory.
 *
 * Every operand lies between guards of NaN, and outputs start as NaN too. So a write out of bounds
 * changes a guard, a read out of bounds or a value left unwritten shows as NaN, and a change to an
 * input is seen as well. */
#include "conformance/trial.h"

#include "base/precision.h"
#include "conformance/cases.h"
#include "conformance/compare.h"

#include <math.h>
#include <string.h>

enum { GUARD = 256, POISON = 0xFF };

static op unrounded(op rounded)
{
    if (op_has(&rounded, SLOT_OUTPUT))
        rounded.tensors[SLOT_OUTPUT].type = TYPE_F32;
    if (op_has(&rounded, SLOT_UNACTIVATED))
        rounded.tensors[SLOT_UNACTIVATED].type = TYPE_F32;
    return rounded;
}

static op widened(op narrow)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (type_is_half(narrow.tensors[slot].type))
            narrow.tensors[slot].type = TYPE_F32;
    return narrow;
}

static op without_epilogue(op whole)
{
    whole.epilogue = (op_epilogue){0};
    whole.tensors[SLOT_RESIDUAL] = whole.tensors[SLOT_SAVED] = (tensor){0};
    return whole;
}

static xarxa_status lay_out(trial *self)
{
    const op widest = widened(self->op);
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
static xarxa_status run_on(trial *self, device *device, op placed, const char **kernel,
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

/* Gives the op's result unrounded. Only `reference` does that from 16-bit operands, so another
 * judge gets the same values in FP32. */
static xarxa_status judge_on(trial *self, device *judge, op judged, unsigned char *result)
{
    if (!judge->isa)
        return run_on(self, judge, unrounded(judged), NULL, result);
    trial wide = *self;
    TRY(ALLOCATE(wide.start, self->bytes));
    memcpy(wide.start, self->start, self->bytes);
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const element_type type = judged.tensors[slot].type;
        float *values = (float *)(wide.start + self->offsets[slot]);
        for (size_t i = 0, count = type_is_half(type) ? op_elements(&judged, slot) : 0; i < count;
             i++)
            values[i] = element_load(type, self->start + self->offsets[slot], i);
    }
    const xarxa_status status =
        run_on(&wide, judge, widened(judged), self->judge ? NULL : &self->judge, result);
    free(wide.start);
    return status;
}

/* Moves each value of the bare product as far as rounding could in one direction, has `reference`
 * finish it, and widens the leeway to the difference that this makes. */
static xarxa_status try_rounding(trial *self, device *reference, const float *bare, int direction)
{
    const op *conv = &self->op;
    const element_type type = conv->tensors[SLOT_WEIGHTS].type;
    const size_t count = op_elements(conv, SLOT_OUTPUT), place = self->offsets[SLOT_OUTPUT];
    const size_t bias_row = op_weight_rows(conv) * parameter_stride(conv->output.channels);
    const double tolerance = tolerance_of(self, bare, count);
    trial map = *self;
    TRY(ALLOCATE(map.start, self->bytes));
    memcpy(map.start, self->start, self->bytes);
    float *values = (float *)(map.start + place);
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)(bare[i] + direction * rounding_of(type, fabsf(bare[i]) + tolerance));
        if (conv->kind == OP_CONV && conv->has_bias)
            values[i] += element_load(type, self->start + self->offsets[SLOT_WEIGHTS],
                                      bias_row + i % conv->output.channels);
    }
    map.op.kind = OP_MAP;
    map.op.input = map.op.output = op_result_shape(conv);
    map.op.tensors[SLOT_INPUT].type = TYPE_F32;
    map.offsets[SLOT_INPUT] = place;
    const xarxa_status status = run_on(&map, reference, unrounded(map.op), NULL, map.start);
    const float *expected = (const float *)(self->expected + place);
    for (size_t i = 0; i < count; i++)
        self->leeway[i] = fmax(self->leeway[i], fabsf(values[i] - expected[i]));
    free(map.start);
    return status;
}

/* A clamp and its derivative only keep or replace a rounded value, which needs no more rounding. */
static bool rounds_again(op conv)
{
    activation *const stages[] = {&conv.epilogue.activation, &conv.epilogue.derivative};
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        if (activations[stages[i]->kind].ceiling > 0)
            stages[i]->kind = ACTIVATION_NONE;
    return op_has_epilogue(&conv) || (conv.kind == OP_CONV && conv.has_bias);
}

static xarxa_status find_leeway(trial *self, device *reference, device *judge)
{
    const op *conv = &self->op;
    if (!rounds_early(self) || !rounds_again(*conv) || !op_has(conv, SLOT_OUTPUT))
        return XARXA_OK;
    op bare = without_epilogue(*conv);
    bare.has_bias = false;
    unsigned char *memory;
    TRY(ALLOCATE(self->leeway, op_elements(conv, SLOT_OUTPUT)));
    TRY(ALLOCATE(memory, self->bytes));
    const float *values = (const float *)(memory + self->offsets[SLOT_OUTPUT]);
    xarxa_status status = judge_on(self, judge, bare, memory);
    for (int direction = -1; direction <= 1 && status == XARXA_OK; direction += 2)
        status = try_rounding(self, reference, values, direction);
    free(memory);
    return status;
}

/* Has `judge` run the op without its pool, in `whole`, whose memory the caller frees. */
static xarxa_status find_unpooled(trial *self, trial *whole, device *judge)
{
    *whole = (trial){.op = without_epilogue(self->op), .key = self->key};
    whole->op.pooled = false;
    whole->op.tensors[SLOT_INDICES] = (tensor){0};
    TRY(lay_out(whole));
    TRY(judge_on(whole, judge, whole->op, whole->expected));
    self->unpooled = (const float *)(whole->expected + whole->offsets[SLOT_OUTPUT]);
    return XARXA_OK;
}

/* A conv takes a fused norm's sums from its result as it stored that. So `reference` runs the
 * norm's own op on the device's result. */
static xarxa_status expect_sums(trial *self, device *reference)
{
    const op *conv = &self->op;
    const bool backward = conv->kind == OP_CONV_BACKWARD;
    const norm_view norm = backward ? op_norm_before(conv) : op_norm_after(conv);
    const op_slot result = backward ? norm.sums : norm.moments;
    if (!op_writes(conv, result))
        return XARXA_OK;
    trial sums = *self;
    sums.start = self->actual;
    sums.op = (op){.kind = backward ? OP_NORM_WEIGHT_GRADIENT : OP_NORM_STATISTICS,
                   .layer = conv->layer,
                   .batch = conv->batch,
                   .input = op_tallied_shape(conv),
                   .output = op_tallied_shape(conv),
                   .pooled = op_has(conv, SLOT_BEFORE_INDICES),
                   .norm = norm.setting};
    const op_slot renamed[][2] = {{SLOT_INPUT, norm.input},
                                  {SLOT_MOMENTS, norm.moments},
                                  {SLOT_GRADIENT, SLOT_OUTPUT},
                                  {SLOT_WEIGHT_GRADIENT, norm.sums},
                                  {SLOT_INDICES, SLOT_BEFORE_INDICES}};
    for (size_t i = 0; i < (backward ? COUNT_OF(renamed) : 2); i++) {
        sums.op.tensors[renamed[i][0]] = conv->tensors[renamed[i][1]];
        sums.offsets[renamed[i][0]] = self->offsets[renamed[i][1]];
    }
    unsigned char *memory;
    TRY(ALLOCATE(memory, self->bytes));
    const xarxa_status status = run_on(&sums, reference, sums.op, NULL, memory);
    memcpy(self->expected + self->offsets[result], memory + self->offsets[result],
           op_bytes(conv, result));
    free(memory);
    return status;
}

/* `judge` is `reference`, or stands in for it in products. */
static xarxa_status run_and_compare(trial *self, device *tested, device *reference, device *judge)
{
    xarxa_status status = lay_out(self);
    if (status == XARXA_OK)
        status = judge_on(self, judge, self->op, self->expected);
    if (status == XARXA_OK)
        status = run_on(self, tested, self->op, &self->kernel, self->actual);
    if (status == XARXA_OK)
        status = find_leeway(self, reference, judge);
    if (status == XARXA_OK)
        status = expect_sums(self, reference);
    trial whole = {0};
    if (status == XARXA_OK && self->op.pooled && op_writes(&self->op, SLOT_INDICES))
        status = find_unpooled(self, &whole, judge);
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
    const bool is_conv = self->kind == OP_CONV || self->kind == OP_CONV_BACKWARD;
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
             w->pad_right, is_conv ? self->groups : 1, operands, halves,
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
    device *judge =
        cpu && op_flops(&self->op) > 0 && !op_has(&self->op, SLOT_MASTER) ? cpu : reference;
    *result = (case_result){.declined = !tested->kind->supports(tested, &self->op) ||
                                        !judge->kind->supports(judge, &self->op)};
    if (result->declined)
        return XARXA_OK;
    const xarxa_status status = run_and_compare(self, tested, reference, judge);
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
