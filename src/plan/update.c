/* The ops on the flat arrays: adding up a batch's blocks, loss scaling, clipping, the optimiser,
 * and rounding the weights. */
#include "plan/plan.h"

/* A stretch of the flat array, of which the first `decayed` values decay. */
typedef struct {
    size_t offset, size, decayed;
    bool is_fixed;
} update_range;

/* The longest range of a layer's weights from `offset` on. Rows that no parameter has, such as an
 * absent bias, go with the one before. */
static update_range range_at(const plan_setting *setting, const layer *trained, size_t offset)
{
    size_t end = trained->weights_offset + trained->weights_size, decay_end = SIZE_MAX;
    const bool spares = setting->decays_only_matrices && setting->optimizer.weight_decay > 0;
    bool is_fixed = false;
    for (int i = 0; i < trained->parameter_count; i++) {
        const parameter *each = &trained->parameters[i];
        if (each->is_statistic || each->offset < offset || each->offset >= end)
            continue;
        is_fixed = each->offset == offset ? each->is_fixed : is_fixed;
        if (each->is_fixed != is_fixed || (parameter_is_matrix(each) && each->offset > decay_end))
            end = each->offset;
        else if (spares && !parameter_is_matrix(each))
            decay_end = MIN(decay_end, each->offset);
    }
    return (update_range){offset, end - offset, MIN(decay_end, end) - offset, is_fixed};
}

/* Lengthens a range by the next one, if they are neighbours and no decay follows a part without. */
static bool join_ranges(update_range *self, update_range next)
{
    if (next.offset != self->offset + self->size ||
        (next.decayed > 0 && self->decayed < self->size))
        return false;
    self->size += next.size;
    self->decayed += next.decayed;
    return true;
}

static void attach_optimizer(op *self, const plan_setting *setting, update_range range)
{
    const size_t offset = range.offset;
    const plan_state *state = &setting->state;
    self->optimizer = setting->optimizer;
    if (self->optimizer.kind == OPTIMIZER_MUON)
        self->optimizer.kind = OPTIMIZER_ADAMW;
    if (range.decayed == 0)
        self->optimizer.weight_decay = 0;
    else if (range.decayed < range.size)
        self->optimizer.decay_end = range.decayed;
    self->tensors[SLOT_WEIGHTS] = tensor_from(state->weights, offset);
    if (tensor_present(state->rounded)) {
        self->tensors[SLOT_MASTER] = self->tensors[SLOT_WEIGHTS];
        self->tensors[SLOT_WEIGHTS] = tensor_from(state->rounded, offset);
    }
    self->tensors[SLOT_SCALER] = state->scaler;
    self->tensors[SLOT_VELOCITY] = tensor_from(state->velocity, offset);
    self->tensors[SLOT_SQUARES] = tensor_from(state->squares, offset);
    self->tensors[SLOT_STEP] = state->step;
}

/* A linear layer's gradient is as large as its weights, and costs little to compute. Applied as it
 * is made, it is never stored. */
static bool fuse_update(program *self, const plan_setting *setting, const layer *trained)
{
    const update_range range = range_at(setting, trained, trained->weights_offset);
    if (!trained->kind->is_dense || layer_shares_weights(trained) ||
        range.size < trained->weights_size || plan_muon_size(setting, trained) > 0)
        return false;
    for (op *backward = self->ops; backward < self->ops + self->count; backward++) {
        if (op_operand_of(backward, SLOT_WEIGHTS)->access != ACCESS_READ_OR_UPDATE ||
            backward->layer != trained->name)
            continue;
        op fused = *backward;
        fused.updates = true;
        fused.tensors[SLOT_WEIGHT_GRADIENT] = (tensor){0};
        attach_optimizer(&fused, setting, range);
        if (!setting->device->kind->supports(setting->device, &fused))
            return false;
        *backward = fused;
        return true;
    }
    return false;
}

static op *add_flat_op(program *self, op_kind kind, size_t count)
{
    return program_add(
        self,
        (op){.kind = kind, .layer = "optimizer", .backward = true, .batch = 1, .count = count});
}

static void emit_loss_scale(program *self, const plan_setting *setting, tensor norm)
{
    const plan_state *state = &setting->state;
    op *judge = add_flat_op(self, OP_LOSS_SCALE, 0);
    judge->optimizer = setting->optimizer;
    judge->tensors[SLOT_SQUARED_NORM] = norm;
    judge->tensors[SLOT_SCALER] = state->scaler;
    if (tensor_present(state->earlier_statistics)) {
        judge->count = plan_statistics_size(setting);
        judge->tensors[SLOT_BACKUP] = state->earlier_statistics;
        judge->tensors[SLOT_RUNNING] = plan_statistics(setting);
    }
}

static void emit_range(program *self, const plan_setting *setting, update_range range, tensor norm)
{
    if (range.size == 0)
        return;
    op *update = add_flat_op(self, OP_UPDATE, range.size);
    attach_optimizer(update, setting, range);
    update->tensors[SLOT_WEIGHT_GRADIENT] = tensor_from(setting->state.gradient, range.offset);
    update->tensors[SLOT_SQUARED_NORM] = setting->optimizer.clip > 0 ? norm : (tensor){0};
}

static void emit_optimizer(program *self, const plan_setting *setting, bool may_fuse)
{
    const network *network = setting->network;
    tensor norm = {0};
    const bool clips = setting->optimizer.clip > 0, scales = tensor_present(setting->state.scaler);
    plan_gather_gradients(self, setting, clips || scales);
    if (clips || scales) {
        norm = program_tensor(self, TYPE_F32);
        op *sum = add_flat_op(self, OP_SQUARED_NORM, network->weights_size);
        sum->tensors[SLOT_WEIGHT_GRADIENT] = setting->state.gradient;
        sum->tensors[SLOT_OUTPUT] = norm;
    }
    if (scales)
        emit_loss_scale(self, setting, norm);
    /* Neighbours in the flat array share an op. */
    update_range pending = {0};
    for (const layer *trained = network->layers; trained < network->layers + network->count;
         trained++) {
        if (!layer_is_trained(trained) || trained->reuses ||
            (may_fuse && fuse_update(self, setting, trained)))
            continue;
        const size_t by_muon = plan_muon_size(setting, trained);
        if (by_muon > 0)
            plan_emit_muon(self, setting, trained, clips ? norm : (tensor){0});
        const size_t size = by_muon > 0 && !trained->has_bias ? by_muon : trained->weights_size;
        for (size_t done = by_muon; done < size;) {
            const update_range next = range_at(setting, trained, trained->weights_offset + done);
            done += next.size;
            if (next.is_fixed || join_ranges(&pending, next))
                continue;
            emit_range(self, setting, pending, norm);
            pending = next;
        }
    }
    emit_range(self, setting, pending, norm);
    plan_renew_copies(self, setting);
}

void plan_emit_copy(program *self, tensor to, tensor from, tensor residual, size_t size)
{
    for (size_t first = 0; first < size; first += SHAPE_MAX_SIZE) {
        op *copy = add_flat_op(self, OP_MAP, 0);
        copy->input = copy->output = shape_flat((int)MIN(size - first, SHAPE_MAX_SIZE));
        copy->tensors[SLOT_INPUT] = tensor_from(from, first);
        copy->tensors[SLOT_RESIDUAL] = tensor_from(residual, first);
        copy->tensors[SLOT_OUTPUT] = tensor_from(to, first);
    }
}

/* Batch norm moves its statistics in the forward pass, before the step is known to be good. */
void plan_emit_backup(plan *self, const plan_setting *setting)
{
    const plan_state *state = &setting->state;
    const bool begins_step = self->request.goal == PLAN_STEP || self->request.goal == PLAN_GRADIENT;
    if (begins_step && tensor_present(state->earlier_statistics))
        plan_emit_copy(&self->program, state->earlier_statistics, plan_statistics(setting),
                       (tensor){0}, plan_statistics_size(setting));
}

void plan_emit_update(plan *self, const plan_setting *setting)
{
    const plan_goal goal = self->request.goal;
    const plan_state *state = &setting->state;
    const size_t size = setting->network->weights_size;
    if (goal == PLAN_ROUND)
        plan_emit_copy(&self->program, state->rounded, state->weights, (tensor){0}, size);
    if (goal == PLAN_ACCUMULATE)
        plan_emit_copy(&self->program, state->gradient, state->block_gradient, state->gradient,
                       size);
    /* Clipping, loss scaling and summing over ranks need the whole gradient before any weight
     * moves. */
    const bool may_fuse = goal == PLAN_STEP && !setting->no_fusion &&
                          setting->optimizer.clip == 0 && !tensor_present(state->scaler) &&
                          !setting->exchanger.run;
    if (goal == PLAN_STEP || goal == PLAN_UPDATE)
        emit_optimizer(&self->program, setting, may_fuse);
}
