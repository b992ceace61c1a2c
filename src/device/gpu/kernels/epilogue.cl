/* The epilogue. All threads take the same branches, which costs a GPU next to nothing. */

/* This and the scramble below give the bits of base/random.h. */
FUNCTION uint64_t random_at(uint64_t key, uint64_t index)
{
    uint64_t bits = key + (index + 1) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

FUNCTION uint64_t dropout_key(const op *self, int sample)
{
    return random_at(random_at(self->state->random_key, self->args->dropout_layer),
                     (uint64_t)self->state->position + sample);
}

FUNCTION bool drops(const op *self, uint64_t key, uint32_t element)
{
    uint32_t bits = element + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x7FEB352Du;
    bits = ((bits ^ bits >> 15) + (uint32_t)(key >> 32)) * 0x846CA68Bu;
    return (bits ^ bits >> 16) < self->args->dropout_threshold;
}

/* Of the value `later` places after `index`, in the same sample. */
FUNCTION bool is_dropped(const op *self, int index, int later)
{
    const op_arguments *args = self->args;
    if (args->dropout_threshold == 0)
        return false;
    const int sample = QUOTIENT(index, args->sample_size);
    return drops(self, dropout_key(self, sample), index - sample * args->sample_size + later);
}

/* A conv that reads through a norm takes the derivative of what it read, and has no SAVED. */
#define DERIVES_THROUGH_NORM \
    (OP_CONV_BACKWARD && HAS(SLOT_BEFORE_WEIGHTS) && self->args->derivative != ACTIVATION_NONE)

FUNCTION float saved_through_norm(const op *self, coefficients norm, float input)
{
    return self->args->norm_activation_rises ? through_norm(self, norm, input)
                                             : normalized(norm, input);
}

/* All of it but the residual. */
FUNCTION float through_epilogue(const op *self, float value, bool dropped, float saved)
{
    const op_arguments *args = self->args;
    value = activate((activation_kind)args->activation, args->activation_parameter, value);
    if (args->dropout_threshold != 0)
        value = dropped ? 0 : value * args->dropout_scale;
    if (args->derivative != ACTIVATION_NONE)
        value *= derivative((activation_kind)args->derivative, args->derivative_parameter, saved);
    return value;
}

/* Takes `value` through the epilogue into OUTPUT. */
FUNCTION void finish(const op *self, int index, float value)
{
    float saved = 0;
    if (HAS(SLOT_RESIDUAL))
        value += LOAD(self->residual, index);
    if (HAS(SLOT_UNACTIVATED))
        STORE(self->unactivated, index, value);
    if (DERIVES_THROUGH_NORM) {
        const int channel = index % self->args->in.channels;
        saved = saved_through_norm(self, coefficients_at(norm_before(self), false, channel),
                                   LOAD(self->input, index));
    } else if (HAS(SLOT_SAVED)) {
        saved = LOAD_EITHER(SLOT_SAVED, self->saved, index);
    }
    store_output(self, index, through_epilogue(self, value, is_dropped(self, index, 0), saved));
}

/* The first greatest of the values so far. A NaN wins, so that divergence shows. */
typedef struct {
    float value;
    int tap;
} maximum;

FUNCTION void keep_maximum(maximum *best, int tap, float value)
{
    if (best->tap < 0 || value > best->value || value != value) {
        best->value = value;
        best->tap = tap;
    }
}

FUNCTION void store_place(const op *self, int index, int tap)
{
    if (IS_I32(SLOT_INDICES))
        ((GLOBAL int *)self->indices)[index] = tap;
    else if (HAS(SLOT_INDICES))
        self->indices[index] = (uint8_t)tap;
}

FUNCTION void finish_maximum(const op *self, int index, maximum best)
{
    store_place(self, index, best.tap);
    finish(self, index, best.value);
}
