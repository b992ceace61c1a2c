/* What layers that are reused, and tensors that are fixed, need before and after the optimiser. */
#include "plan/plan.h"

/* to = factor * from + [more], over `count` values. */
static void emit_sum(program *self, tensor to, float factor, tensor from, tensor more, size_t count)
{
    program_add(self,
                (op){.kind = OP_WEIGHTED_SUM,
                     .layer = "optimizer",
                     .backward = true,
                     .batch = 1,
                     .count = count,
                     .factors = {factor, 1},
                     .tensors = {[SLOT_INPUT] = from, [SLOT_OTHER] = more, [SLOT_OUTPUT] = to}});
}

static void emit_clear(program *self, tensor values, size_t count)
{
    emit_sum(self, values, 0, values, (tensor){0}, count);
}

static void clear_fixed(program *self, tensor gradient, const layer *owner)
{
    for (const parameter *p = owner->parameters; p < owner->parameters + owner->parameter_count;
         p++)
        if (p->is_fixed)
            emit_clear(self, tensor_from(gradient, p->offset),
                       parameter_row(p, p->taps * p->channels) - p->offset);
}

void plan_gather_gradients(program *self, const plan_setting *setting, bool exact)
{
    const layer *const layers = setting->network->layers;
    const tensor gradient = setting->state.gradient;
    for (int i = setting->network->count; i-- > 0;) {
        const layer *each = &layers[i];
        if (!layer_is_trained(each) && !layer_learns_from_batch(each))
            continue;
        if (exact && !each->reuses)
            clear_fixed(self, gradient, each);
        if (!each->reuses)
            continue;
        const tensor own = tensor_from(gradient, each->weights_offset);
        const tensor sum = tensor_from(gradient, layers[each->owner].weights_offset);
        emit_sum(self, sum, 1, sum, own, each->weights_size);
        if (exact)
            emit_clear(self, own, each->weights_size);
    }
}

void plan_renew_copies(program *self, const plan_setting *setting)
{
    const network *network = setting->network;
    const plan_state *state = &setting->state;
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        if (!each->reuses)
            continue;
        const layer *owner = &network->layers[each->owner];
        if (layer_learns_from_batch(each))
            emit_sum(self, tensor_from(state->weights, each->statistics_offset), 1,
                     tensor_from(state->weights, owner->statistics_offset), (tensor){0},
                     each->statistics_size);
        if (!layer_is_trained(each))
            continue;
        const tensor weights = tensor_from(state->weights, owner->weights_offset);
        emit_sum(self, tensor_from(state->weights, each->weights_offset), 1, weights, (tensor){0},
                 each->weights_size);
        if (tensor_present(state->rounded))
            plan_emit_copy(self, tensor_from(state->rounded, each->weights_offset), weights,
                           (tensor){0}, each->weights_size);
    }
}
