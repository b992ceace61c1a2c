/* Finds what a trial's result should be, and how far the tested kernel may stray from that. */
#include "conformance/compare.h"

#include "base/precision.h"
#include "device/norm_view.h"

#include <math.h>
#include <string.h>

static op unrounded(op rounded)
{
    if (op_has(&rounded, SLOT_OUTPUT))
        rounded.tensors[SLOT_OUTPUT].type = TYPE_F32;
    if (op_has(&rounded, SLOT_UNACTIVATED))
        rounded.tensors[SLOT_UNACTIVATED].type = TYPE_F32;
    return rounded;
}

op op_in_fp32(op narrow)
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

/* Gives the op's result unrounded. Only `reference` does that from 16-bit operands, so another
 * oracle gets the same values in FP32. */
xarxa_status expect_result(trial *self, device *oracle, op checked, unsigned char *result)
{
    if (!oracle->isa)
        return trial_run_op(self, oracle, unrounded(checked), NULL, result);
    trial wide = *self;
    TRY(ALLOCATE(wide.start, self->bytes));
    memcpy(wide.start, self->start, self->bytes);
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const element_type type = checked.tensors[slot].type;
        float *values = (float *)(wide.start + self->offsets[slot]);
        for (size_t i = 0, count = type_is_half(type) ? op_elements(&checked, slot) : 0; i < count;
             i++)
            values[i] = element_load(type, self->start + self->offsets[slot], i);
    }
    const xarxa_status status = trial_run_op(&wide, oracle, op_in_fp32(checked),
                                             self->oracle ? NULL : &self->oracle, result);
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
    const xarxa_status status = trial_run_op(&map, reference, unrounded(map.op), NULL, map.start);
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

xarxa_status expect_leeway(trial *self, device *reference, device *oracle)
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
    xarxa_status status = expect_result(self, oracle, bare, memory);
    for (int direction = -1; direction <= 1 && status == XARXA_OK; direction += 2)
        status = try_rounding(self, reference, values, direction);
    free(memory);
    return status;
}

/* Has `oracle` run the op without its pool, in `whole`, whose memory the caller frees. */
xarxa_status expect_unpooled(trial *self, trial *whole, device *oracle)
{
    *whole = (trial){.op = without_epilogue(self->op), .key = self->key};
    whole->op.pooled = false;
    whole->op.tensors[SLOT_INDICES] = (tensor){0};
    TRY(trial_lay_out(whole));
    TRY(expect_result(whole, oracle, whole->op, whole->expected));
    self->unpooled = (const float *)(whole->expected + whole->offsets[SLOT_OUTPUT]);
    return XARXA_OK;
}

/* A conv takes a fused norm's sums from its result as it stored that. So `reference` runs the
 * norm's own op on the device's result. */
xarxa_status expect_sums(trial *self, device *reference)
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
                   .input = op_reduced_shape(conv),
                   .output = op_reduced_shape(conv),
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
    const xarxa_status status = trial_run_op(&sums, reference, sums.op, NULL, memory);
    memcpy(self->expected + self->offsets[result], memory + self->offsets[result],
           op_bytes(conv, result));
    free(memory);
    return status;
}
