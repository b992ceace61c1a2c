/* Finds a place for the scale and the shift that are pending on a view. */
#include "base/system.h"
#include "onnx/import/drafts.h"

#include <float.h>
#include <math.h>

static void fold_into_layer(draft *target, const affine *pending)
{
    float *weights = target->parameters[0], *bias = target->parameters[1];
    for (size_t channel = 0; channel < (size_t)target->output.channels; channel++) {
        const double scale = pending->scale[channel % pending->count];
        const double shift = pending->shift[channel % pending->count];
        for (size_t i = 0; scale != 1 && i < target->weights_per_channel; i++)
            weights[i] = (float)(weights[i] * scale);
        weights += target->weights_per_channel;
        if (bias)
            bias[channel] = (float)(bias[channel] * scale + shift);
    }
    if (!target->is_norm && !target->is_stepwise) {
        target->has_bias |= pending->count > 1 || pending->scale[0] == 1 || pending->shift[0] != 0;
        return;
    }
    target->has_bias |= pending->has_shift;
    const bool has_name = target->weights_name && text_ends_with(target->weights_name, ".weight");
    if (!has_name && pending->scale_name)
        target->weights_name = pending->scale_name;
    if (pending->shift_name && text_ends_with(pending->shift_name, "bias"))
        target->own_name = pending->shift_name;
}

static xarxa_status fold_into_input(importer *self, const affine *pending)
{
    scaling *inputs = &self->drafting.inputs;
    const int channels = self->drafting.input.channels;
    if (inputs->count == 0) {
        /* One number in the file may scale any number of channels. */
        const size_t bytes = size_multiply((size_t)channels, 2 * sizeof(double));
        if (system_lacks_memory(bytes))
            return FAIL(XARXA_ERROR_MEMORY,
                        "the scaling of %d channels takes %s, but this machine has %s", channels,
                        text_bytes(bytes).text, text_bytes(system_memory_bytes()).text);
        TRY(scaling_resize(inputs, channels));
        for (int channel = 0; channel < channels; channel++)
            inputs->deviation[channel] = 1;
    }
    for (size_t channel = 0; channel < (size_t)inputs->count; channel++) {
        const double scale = pending->scale[channel % pending->count];
        const bool is_ignored = scale == 0 || scaling_ignores(inputs, channel);
        /* An ignored channel is a constant: the shift, and whatever it was before, scaled. */
        if (is_ignored)
            inputs->mean[channel] *= scale;
        inputs->deviation[channel] =
            is_ignored ? SCALING_IGNORES : inputs->deviation[channel] / scale;
        inputs->mean[channel] -=
            pending->shift[channel % pending->count] * inputs->deviation[channel];
        const double deviation = fabs(inputs->deviation[channel]);
        if (!((is_ignored || deviation <= FLT_MAX) && 1 / deviation <= FLT_MAX &&
              fabs(inputs->mean[channel]) / deviation <= FLT_MAX))
            return REFUSE("the input's scaling is beyond the range of a float");
    }
    return XARXA_OK;
}

/* A plain number stays what it is in training. */
static xarxa_status add_scale(importer *self, view *samples, const affine *pending)
{
    const int channels = source_shape(self, samples->source).channels;
    const bool is_shared = self->is_own && pending->is_learned && pending->count < (size_t)channels;
    const size_t count = is_shared ? 1 : (size_t)channels;
    TRY(draft_add(self, samples, &scale_layer,
                  WORDS(is_shared ? word_text("shared", "yes") : NO_WORD,
                        pending->is_learned ? NO_WORD : word_text("frozen", "yes"))));
    TRY(draft_fill(self, 0, count, 0));
    TRY(draft_fill(self, 1, count, 0));
    draft *added = draft_latest(self);
    for (size_t i = 0; i < count; i++) {
        added->parameters[0][i] = (float)pending->scale[i % pending->count];
        added->parameters[1][i] = (float)pending->shift[i % pending->count];
    }
    added->may_lack_bias = true;
    added->has_bias = pending->has_shift;
    added->weights_name = added->own_name = pending->scale_name;
    added->scope = pending->is_learned ? pending->scope : NULL;
    return XARXA_OK;
}

static bool can_take(const draft *target, const affine *pending)
{
    bool scales = false, shifts = false;
    for (size_t i = 0; i < pending->count; i++) {
        scales |= pending->scale[i] != 1;
        shifts |= pending->shift[i] != 0;
    }
    if (target->is_stepwise && pending->scale_name && target->output.channels > 1)
        return false;
    return (scales || target->is_norm ? target->weights_per_channel > 0 : target->takes_shift) &&
           (!shifts || target->takes_shift);
}

xarxa_status view_settle(importer *self, view *samples)
{
    const affine pending = samples->pending;
    samples->pending = (affine){0};
    if (pending.count == 0)
        return XARXA_OK;
    draft *source = draft_at(self, samples->source);
    const bool is_apart =
        self->is_own && strcmp(or_empty(pending.scope), or_empty(source->scope)) != 0;
    if (samples->exclusive && !is_apart && samples->source == NETWORK_INPUT)
        return fold_into_input(self, &pending);
    if (!samples->exclusive || is_apart || !can_take(source, &pending))
        return add_scale(self, samples, &pending);
    fold_into_layer(source, &pending);
    return XARXA_OK;
}

double view_take_factor(view *samples)
{
    const affine pending = samples->pending;
    if (pending.count != 1 || pending.shift[0] != 0 ||
        !(pending.scale[0] > 1e-6 && pending.scale[0] <= 1e6))
        return 1;
    samples->pending = (affine){0};
    return pending.scale[0];
}
