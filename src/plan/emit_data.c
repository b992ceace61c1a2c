/* The ops at both ends of a plan: those that make the batch of the samples, and the loss. */
#include "plan/emitter.h"

static op *add_data_op(emitter *self, op_kind kind, const char *name, shape sample)
{
    const plan_data *data = self->request.data;
    op *added = program_add(self->program, (op){.kind = kind,
                                                .layer = name,
                                                .batch = self->request.batch,
                                                .input = sample,
                                                .output = sample});
    added->data.rows = data->rows;
    added->data.positions = data->positions;
    if (tensor_present(data->order)) {
        added->tensors[SLOT_ORDER] = data->order;
        added->tensors[SLOT_STEP] = self->setting->state.step;
    }
    return added;
}

static tensor emit_gather(emitter *self, shape sample, element_type type)
{
    const plan_data *data = self->request.data;
    const tensor batch = program_tensor(self->program, type);
    op *gather = add_data_op(self, OP_GATHER, "input", sample);
    gather->data.planar = data->planar && shape_order_matters(sample);
    gather->data.staged = data->staged;
    gather->data.augmentation = data->augmentation;
    if (tensor_present(data->window_order)) {
        gather->tensors[SLOT_ORDER] = data->window_order;
        gather->data.rows = data->window_rows;
    }
    gather->data.overlap = data->overlap;
    gather->tensors[SLOT_INPUT] = data->samples;
    gather->tensors[SLOT_SCALING] = data->input_scaling;
    gather->tensors[SLOT_FILL] = data->fill;
    gather->tensors[SLOT_OUTPUT] = batch;
    return batch;
}

/* An op that takes `*batch` a step nearer to being the network's input. */
static op *add_input_op(emitter *self, op_kind kind, shape sample, tensor *batch)
{
    op *added = program_add(self->program, (op){.kind = kind,
                                                .layer = "input",
                                                .batch = self->request.batch,
                                                .input = sample,
                                                .output = sample});
    added->tensors[SLOT_INPUT] = *batch;
    *batch = program_tensor(self->program, self->setting->device->precision);
    added->tensors[SLOT_OUTPUT] = *batch;
    return added;
}

tensor emit_lengths(emitter *self)
{
    const plan_data *data = self->request.data;
    if (!tensor_present(data->lengths) || !tensor_present(data->order))
        return data->lengths;
    op *gather = add_data_op(self, OP_GATHER, "input", shape_flat(1));
    gather->tensors[SLOT_INPUT] = data->lengths;
    gather->tensors[SLOT_SCALING] = data->unit_scaling;
    gather->tensors[SLOT_OUTPUT] = program_tensor(self->program, TYPE_F32);
    return gather->tensors[SLOT_OUTPUT];
}

static bool input_is_read(const emitter *self, bool exactly)
{
    for (const node *each = self->nodes; each <= self->nodes + self->last; each++)
        if (each->readers > 0 && layer_reads(&each->layer, NETWORK_INPUT) &&
            each->layer.kind->reads_exactly == exactly)
            return true;
    return false;
}

/* `fields` are those of the batch, if it has any. */
static tensor emit_scaled_samples(emitter *self, shape input, tensor fields)
{
    const plan_data *data = self->request.data;
    if (data->field_count == 0)
        return emit_gather(self, input, self->setting->device->precision);
    tensor batch = fields;
    op *expand = add_input_op(self, OP_EXPAND, shape_flat((int)shape_size(input)), &batch);
    expand->fields = data->field_count;
    expand->tensors[SLOT_FIELDS] = data->fields;
    expand->tensors[SLOT_ENCODING] = data->encoding;
    if (data->planar && shape_order_matters(input))
        add_input_op(self, OP_TRANSPOSE,
                     (shape){(int)shape_pixels(input), input.channels, 1, SHAPE_IMAGE}, &batch);
    return batch;
}

/* The samples are gathered a second time, so that they stay F32 and the network's own can be fused
 * away. A cutout hides a part of the picture, which is still to be found. */
void emit_own_targets(emitter *self)
{
    const plan_data *data = self->request.data;
    const shape input = self->setting->network->input;
    program *program = self->program;
    const size_t first = program->count;
    const tensor fields = data->field_count > 0
                              ? emit_gather(self, shape_flat(data->field_count), TYPE_F32)
                              : (tensor){0};
    tensor batch = emit_scaled_samples(self, input, fields);
    if (shape_order_matters(input))
        add_input_op(self, OP_TRANSPOSE, input, &batch);
    if (program->status != XARXA_OK)
        return;
    program->ops[first].data.augmentation.cutout = false;
    program->ops[first].tensors[SLOT_FILL] = (tensor){0};
    program->ops[program->count - 1].tensors[SLOT_OUTPUT] = data->targets;
}

/* Tokens and fields stay F32, since 16 bits cannot number many. */
tensor emit_input(emitter *self)
{
    const plan_data *data = self->request.data;
    const shape input =
        emitter_streams(self) ? self->nodes[0].layer.input : self->setting->network->input;
    if (self->first > 0)
        return emit_gather(self, self->nodes[self->first - 1].layer.stored,
                           self->setting->device->precision);
    if (self->setting->network->tokens > 0)
        return emit_gather(self, input, TYPE_F32);
    if (data->field_count > 0 || input_is_read(self, true))
        self->exact = emit_gather(
            self, data->field_count > 0 ? shape_flat(data->field_count) : input, TYPE_F32);
    return input_is_read(self, false) ? emit_scaled_samples(self, input, self->exact) : self->exact;
}

/* Whatever lies beyond a sequence's length becomes zeros, before any product can meet it. */
tensor emit_cleared_padding(emitter *self, tensor batch)
{
    const network *network = self->setting->network;
    if (!tensor_present(self->lengths))
        return batch;
    const element_type type = batch.type;
    op *mask = add_input_op(
        self, OP_MASK,
        network->tokens > 0 ? shape_sequence(network_steps(network), 1) : network->input, &batch);
    mask->tensors[SLOT_OUTPUT].type = batch.type = type;
    mask->tensors[SLOT_LENGTHS] = self->lengths;
    mask->length_rule = (length_rule){0, 1};
    return batch;
}

tensor emit_mirrored_input(emitter *self, tensor batch)
{
    add_input_op(self, OP_MIRROR, self->setting->network->input, &batch);
    return batch;
}

void emit_loss(emitter *self)
{
    const plan_data *data = self->request.data;
    node *last = &self->nodes[self->last];
    if (last->needs_gradient)
        last->pass.gradient = program_tensor(self->program, last->pass.output.type);
    op *loss = add_data_op(self, OP_LOSS, "loss", last->layer.output);
    loss->data.loss = self->setting->loss;
    loss->data.place_weight =
        data->place_weight > 0 ? data->place_weight : 1 / (float)shape_pixels(loss->input);
    loss->data.overlap = data->target_overlap;
    loss->data.staged = data->staged_targets || data->reconstructs;
    if (data->has_pixels) /* what a cutout hides is still to be found */
        loss->data.augmentation =
            (augmentation){.flip = data->augmentation.flip,
                           .alternates = data->augmentation.alternates,
                           .crop = data->augmentation.crop,
                           .shift = data->augmentation.shift,
                           .shape = {1, loss->input.height, loss->input.width, SHAPE_IMAGE}};
    if (self->request.goal == PLAN_EVALUATE)
        loss->tensors[SLOT_CHOICES] = data->choices;
    loss->tensors[SLOT_INPUT] = last->pass.output;
    loss->tensors[SLOT_TARGETS] = data->targets;
    loss->tensors[SLOT_SCALING] = data->target_scaling;
    loss->tensors[SLOT_LOSSES] = data->losses;
    loss->tensors[SLOT_SAMPLE_WEIGHTS] = data->sample_weights;
    loss->tensors[SLOT_OUTPUT] = last->pass.gradient;
    /* These two shape the training; validation measures the plain loss, as evaluation does. */
    if (plan_trains(self->request.goal)) {
        loss->data.label_smoothing = self->setting->label_smoothing;
        loss->tensors[SLOT_CLASS_WEIGHTS] = data->class_weights;
        loss->tensors[SLOT_SCALER] = self->setting->state.scaler;
    }
    if (loss->data.loss == LOSS_PINBALL)
        loss->tensors[SLOT_CLASS_WEIGHTS] = data->quantiles;
}
