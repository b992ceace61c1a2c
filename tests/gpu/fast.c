/* gpu_fast DEVICE PRECISION POLICY SHARE SHARES [sequences]: holds the fast kernels against
 * `reference`.
 *
 * Each case compiles programs of its own, so cases are picked from the conformance suite's: one is
 * taken if it has a trait that its kind of op has not yet met, among channels that come in packs or
 * among those that do not. Of these, every SHARES-th is run, from SHARE on. POLICY is a value of
 * XARXA_GPU_KERNELS; with auto the cases stand trial instead, which must reject none. It
 * prints a line for each case, and its status is 1 if any fails. The ops on sequences are a suite
 * of their own. */
#include "conformance/cases.h"
#include "conformance/trial.h"
#include "device/gpu/lowering.h"
#include "device/gpu/trial.h"

#include <string.h>

enum { DRAWS = 30000, MOST_VALUES = 40000, MOST_FLOPS = 1500000 };

typedef enum {
    IN_PACKS,
    DEPTHWISE,
    INPUT_IN_PACKS,
    OUTPUT_IN_PACKS,
    NO_PACKS,
    FAMILY_COUNT
} family;

static family family_of(const op *self)
{
    const bool is_depthwise = op_is_conv(self) && op_is_depthwise(self);
    const int size = pack_size(self) * (op_is_conv(self) && !is_depthwise ? self->groups : 1);
    const bool inputs = self->input.channels % size == 0,
               outputs = self->output.channels % size == 0;
    return inputs && outputs ? (is_depthwise ? DEPTHWISE : IN_PACKS)
           : inputs          ? INPUT_IN_PACKS
           : outputs         ? OUTPUT_IN_PACKS
                             : NO_PACKS;
}

static uint64_t bits_of(const bool *traits, size_t count)
{
    uint64_t bits = 1;
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)traits[i] << (i + 1);
    return bits;
}

static uint64_t traits_of(const op *self, family kin)
{
    const window *w = &self->window;
    const bool strided = w->stride.height > 1 || w->stride.width > 1,
               to_input = op_has(self, SLOT_OUTPUT);
    const size_t pixels = (size_t)self->batch * shape_pixels(self->output);
    const bool traits[] = {
        to_input && strided,
        to_input && op_has_norms(self) && self->has_bias,
        op_has(self, SLOT_WEIGHT_GRADIENT) && self->has_bias,
        to_input,
        /* The rest matter only to the code for packs. */
        self->pooled && self->input.height % 2 == 1,
        self->pooled && op_has_norms(self),
        self->updates,
        self->epilogue.dropout > 0,
        op_has(self, SLOT_RESIDUAL),
        op_has(self, SLOT_SAVED),
        op_has(self, SLOT_INDICES),
        op_has(self, SLOT_RUNNING),
        op_has(self, SLOT_BEFORE_WEIGHTS) && w->pad_top > 0 &&
            (to_input != (self->kind == OP_CONV_BACKWARD) || op_has(self, SLOT_WEIGHT_GRADIENT)),
        op_has(self, SLOT_BEFORE_WEIGHTS) && self->epilogue.derivative.kind != ACTIVATION_NONE,
        op_has(self, SLOT_BEFORE_SUMS) && strided,
        op_has(self, SLOT_BEFORE_INDICES),
        op_has(self, SLOT_BEFORE_SUMS) && op_has(self, SLOT_WEIGHT_GRADIENT) && pixels > 300,
        op_has(self, SLOT_AFTER_MOMENTS) && pixels > 300,
        op_has(self, SLOT_AFTER_SUMS) && to_input && op_has(self, SLOT_WEIGHT_GRADIENT) &&
            w->pad_top > 0,
        to_input && strided && w->kernel.width > w->stride.width && w->pad_left > 0,
        to_input && strided && w->dilation.height > 1,
        to_input && !strided && w->dilation.height > 1,
        op_is_conv(self) && self->groups > 1 && to_input,
        op_flops(self) > 0 && self->output.channels > 64 && pixels > 64,
        op_flops(self) > 0 && self->input.channels > 64,
        type_is_half(op_precision(self)) && self->tensors[SLOT_OUTPUT].type == TYPE_F32,
    };
    const uint64_t bits =
        bits_of(traits, kin == IN_PACKS || kin == DEPTHWISE ? COUNT_OF(traits) : 4);
    return op_flops(self) == 0 && (kin == INPUT_IN_PACKS || kin == OUTPUT_IN_PACKS) ? 0 : bits;
}

static bool is_attention(const op *self)
{
    return self->kind == OP_ATTENTION || self->kind == OP_ATTENTION_BACKWARD;
}

static bool is_loop(const op *self)
{
    return self->kind == OP_RECURRENT || self->kind == OP_RECURRENT_BACKWARD;
}

static uint64_t attention_traits(const op *self)
{
    const int size = self->output.channels / self->attention.heads, steps = self->input.width;
    const bool in_packs = size % pack_size(self) == 0, causal = self->attention.causal;
    const bool is_ragged = op_has(self, SLOT_LENGTHS) && self->batch > 1 && steps > 32;
    const bool traits[] = {in_packs && causal && steps > 64,
                           in_packs && !causal && steps > 32,
                           in_packs && size > 32 && steps > 16,
                           in_packs && size > 64 && steps > 16,
                           !in_packs && size > 32 && steps > 32,
                           is_ragged && causal,
                           is_ragged && !causal,
                           self->attention.dropout > 0 && self->attention.heads > 1 && steps > 32,
                           op_has(self, SLOT_LOG_SUMS) && steps > 32};
    return bits_of(traits, COUNT_OF(traits));
}

static uint64_t loop_traits(const op *self)
{
    const bool is_lstm = self->recurrent.cell == CELL_LSTM, is_long = self->input.width > 2;
    const bool keeps = op_has(self, SLOT_GATES) &&
                       op_has(self, SLOT_GRADIENT) == op_has(self, SLOT_WEIGHT_GRADIENT);
    const int units = self->output.channels;
    const bool traits[] = {is_long && keeps && is_lstm, is_long && keeps && !is_lstm,
                           is_long && self->recurrent.reverse && op_has(self, SLOT_LENGTHS) &&
                               self->batch > 4 && self->batch % 4 != 0,
                           is_long && op_has(self, SLOT_STATE) && is_lstm,
                           is_long && units > 128 && units % 4 != 0};
    return bits_of(traits, COUNT_OF(traits));
}

static uint64_t row_norm_traits(const op *self)
{
    const int channels = self->input.channels;
    const bool in_packs = channels % pack_size(self) == 0,
               is_tall = self->batch * self->input.width > 256;
    const bool is_whole = op_has(self, SLOT_OUTPUT) &&
                          op_has(self, SLOT_GRADIENT) == op_has(self, SLOT_WEIGHT_GRADIENT);
    const bool traits[] = {is_whole && in_packs && is_tall && channels > 16 && self->has_bias,
                           is_whole && in_packs && channels > 512,
                           is_whole && !in_packs && channels > 8,
                           is_whole && self->row_norm.centers,
                           is_whole && !self->row_norm.centers,
                           is_whole && !self->has_bias};
    return bits_of(traits, COUNT_OF(traits));
}

/* The ops on sequences have one family, since their traits say what comes in packs. */
static uint64_t sequence_traits(const op *self)
{
    if (is_attention(self))
        return attention_traits(self);
    if (is_loop(self))
        return loop_traits(self);
    if (self->kind == OP_ROW_NORM || self->kind == OP_ROW_NORM_BACKWARD)
        return row_norm_traits(self);
    const bool by_columns = self->kind == OP_EMBEDDING && self->table.by_columns;
    return self->output.channels % pack_size(self) == 0 && self->output.channels > 8
               ? 1u << by_columns
               : 0;
}

static op case_at(op_kind kind, uint64_t key, element_type precision)
{
    op drawn = case_op(kind, key);
    if (type_is_half(precision))
        case_narrow(&drawn, precision, ~key);
    return drawn;
}

typedef struct {
    gpu *tested;
    device *reference;
    long long share, shares;
    int taken, failed;
    bool holds_trials;
} suite;

static xarxa_status hold_trial(case_result *result, gpu *tested, op_kind kind, uint64_t key)
{
    const op tried = case_at(kind, key, tested->device.precision);
    gpu_trial held;
    gpu_verdict verdict = {0};
    xarxa_status status = gpu_trial_open(&held, tested, &tried);
    if (status == XARXA_OK)
        status = gpu_trial_run(&held, &verdict, (gpu_choice){true, NO_LIBRARY});
    gpu_trial_close(&held);
    result->kernel = verdict.algorithm;
    if (verdict.differs)
        snprintf(result->failure, sizeof result->failure, "its trial rejects %s", verdict.differs);
    return status;
}

/* Few multiprocessors make large tiles of these small cases, and many cut their sums into parts. */
static xarxa_status run_case(suite *self, op_kind kind, uint64_t key)
{
    const int number = self->taken++;
    if (number % self->shares != self->share)
        return XARXA_OK;
    case_result result = {0};
    self->tested->multiprocessors = key % 3 == 0 ? 132 : 1;
    TRY(self->holds_trials ? hold_trial(&result, self->tested, kind, key)
                           : case_run(&result, &self->tested->device, self->reference, kind, key));
    printf("%d %s, %s: %s\n", number, op_name(kind), result.kernel,
           result.failure[0] ? result.failure : "ok");
    self->failed += result.failure[0] != '\0';
    return XARXA_OK;
}

/* Greedily: each time the case of a family with the most new traits. */
static xarxa_status run_kind(suite *self, op_kind kind)
{
    static uint64_t traits[FAMILY_COUNT][DRAWS];
    for (uint64_t i = 0; i < DRAWS; i++) {
        const op drawn = case_at(kind, random_at(kind, i), self->tested->device.precision);
        const bool suits =
            has_fast_kernels(&drawn) && gpu_supports(&self->tested->device, &drawn) &&
            op_flops(&drawn) <= MOST_FLOPS &&
            op_elements(&drawn, SLOT_INPUT) + op_elements(&drawn, SLOT_OUTPUT) <= MOST_VALUES &&
            (op_flops(&drawn) == 0 || MIN(drawn.input.channels, drawn.output.channels) >= 8);
        for (family kin = 0; kin < FAMILY_COUNT; kin++)
            if (kind >= OP_EMBEDDING)
                traits[kin][i] = suits && kin == IN_PACKS ? sequence_traits(&drawn) : 0;
            else
                traits[kin][i] = suits && kin == family_of(&drawn) ? traits_of(&drawn, kin) : 0;
    }
    for (family kin = 0; kin < FAMILY_COUNT; kin++)
        for (uint64_t met = 0, best = 0;; met |= traits[kin][best]) {
            for (uint64_t i = 0; i < DRAWS; i++)
                if (__builtin_popcountll(traits[kin][i] & ~met) >
                    __builtin_popcountll(traits[kin][best] & ~met))
                    best = i;
            if ((traits[kin][best] & ~met) == 0)
                break;
            TRY(run_case(self, kind, random_at(kind, best)));
        }
    return XARXA_OK;
}

int main(int count, char **words)
{
    suite self = {0};
    if (count != 6 + (count > 6 && strcmp(words[6], "sequences") == 0) ||
        !text_parse_integer(words[4], &self.share) || !text_parse_integer(words[5], &self.shares)) {
        fputs("usage: gpu_fast DEVICE PRECISION POLICY SHARE SHARES [sequences]\n", stderr);
        return 2;
    }
    self.holds_trials = strcmp(words[3], "auto") == 0;
    setenv("XARXA_GPU_KERNELS", words[3], 1);
    device *tested;
    xarxa_status status =
        device_open(&tested, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, words[1],
                                                     .gpu_libs = "none", .precision = words[2]});
    if (status == XARXA_OK)
        status = device_open(&self.reference,
                             &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, "reference"});
    self.tested = (gpu *)tested;
    const bool on_sequences = count == 7;
    for (op_kind kind = on_sequences ? OP_EMBEDDING : 0;
         kind < (on_sequences ? OP_KIND_COUNT : OP_EMBEDDING) && status == XARXA_OK; kind++)
        status = run_kind(&self, kind);
    device_close(tested);
    device_close(self.reference);
    if (status != XARXA_OK)
        fprintf(stderr, "gpu_fast: %s\n", xarxa_error_message());
    return status != XARXA_OK || self.failed > 0 || self.taken == 0;
}
