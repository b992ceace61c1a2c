/* From the graph to a list of ops: gather, the forward pass, the loss, the backward pass. */
#include "plan/plan.h"

/* A layer as this plan runs it. */
typedef struct {
    layer layer;
    layer_pass pass;
    int readers;         /* 0 for a layer that the result does not depend on */
    bool needs_gradient; /* it, or something before it, is trained */
} node;

typedef struct {
    const plan_setting *setting;
    plan_request request;
    program *program;
    node *nodes;     /* nodes[NETWORK_INPUT] stands for the batch */
    int first, last; /* before `first`, a kept body's output is the batch */
    tensor lengths;
    tensor mirrored; /* the second input of a layer that `mirrors` */
    tensor exact;    /* the batch in F32, or its fields, where a layer reads it so */
} emitter;

static bool streams(const emitter *self)
{
    return tensor_present(self->request.data->stream_state);
}

/* A sample of a stream is one step. */
static void take_one_step(layer *self)
{
    shape *const shapes[] = {&self->input, &self->other, &self->output, &self->stored};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (shapes[i]->kind == SHAPE_SEQUENCE)
            shapes[i]->width = 1;
    if (self->kind->reads_tokens)
        self->input = shape_flat(1);
}

/* Takes the layers up to the result, and a flatten after them: callers and targets use C,H,W.
 * A sequence stays one, since each step has its own target; and so does a segmentation. */
static void collect_nodes(emitter *self)
{
    const network *network = self->setting->network;
    const plan_body body = self->request.data->body;
    const int result = body.use == BODY_ALONE ? body.last : self->setting->result;
    self->first = body.use == BODY_KEPT ? body.last + 1 : 0;
    for (int i = 0; i <= result; i++) {
        self->nodes[i].layer = network->layers[i];
        if (streams(self))
            take_one_step(&self->nodes[i].layer);
    }
    const shape stored =
        result == NETWORK_INPUT ? network->input : self->nodes[result].layer.stored;
    const bool has_places = stored.kind == SHAPE_SEQUENCE || self->request.data->has_pixels;
    const shape flat = has_places ? stored : shape_flat((int)shape_size(stored));
    self->last = result + 1;
    self->nodes[self->last] = (node){.readers = 1,
                                     .layer = {.kind = &flatten_layer,
                                               .name = (char *)"output",
                                               .sources = {result},
                                               .input = stored,
                                               .output = flat,
                                               .stored = flat}};
    for (int i = self->last; i >= self->first; i--) {
        const layer *reader = &self->nodes[i].layer;
        for (int which = 0; self->nodes[i].readers > 0 && which <= reader->kind->joins; which++)
            self->nodes[reader->sources[which]].readers++;
    }
}

/* A rising activation gives the same result after a maximum as before it. After, it has a fraction
 * of the values to compute and to keep, and the pool can be fused into whatever came before. */
static void pool_before_activating(emitter *self)
{
    for (int i = self->first; i < self->last; i++) {
        layer *first = &self->nodes[i].layer, *second = &self->nodes[i + 1].layer;
        if (!activations[first->activation.kind].rises || self->nodes[i].readers != 1 ||
            !second->kind->takes_maxima || second->sources[0] != i ||
            self->nodes[i + 1].readers == 0)
            continue;
        const layer activation = *first;
        *first = *second;
        first->sources[0] = activation.sources[0];
        *second = activation;
        second->sources[0] = i;
        second->input = second->output = second->stored = first->output;
        second->input_lengths = second->output_lengths = first->output_lengths;
    }
}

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

static tensor emit_lengths(emitter *self)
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
        for (int which = 0; each->readers > 0 && which <= each->layer.kind->joins; which++)
            if (each->layer.sources[which] == NETWORK_INPUT &&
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
static void emit_own_targets(emitter *self)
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
static tensor emit_input(emitter *self)
{
    const plan_data *data = self->request.data;
    const shape input = streams(self) ? self->nodes[0].layer.input : self->setting->network->input;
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
static tensor clear_padding(emitter *self, tensor batch)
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

static void emit_forward(emitter *self, int index)
{
    const plan_state *state = &self->setting->state;
    node *current = &self->nodes[index];
    const layer *layer = &current->layer;
    layer_pass *pass = &current->pass;
    const tensor matrices = tensor_present(state->rounded) ? state->rounded : state->weights;
    const node *owner = layer->is_tied ? &self->nodes[layer->owner] : current;
    const bool trains = plan_trains(self->request.goal);
    const node *holder = layer->reuses && trains ? &self->nodes[layer->owner] : current;
    const size_t matrix_offset = (layer->is_tied ? owner : holder)->layer.weights_offset;
    *pass =
        (layer_pass){.program = self->program,
                     .index = index,
                     .batch = self->request.batch,
                     .training = trains,
                     .constant_weights = self->setting->constant_weights,
                     .precision = self->setting->device->precision,
                     .lengths = self->lengths,
                     .streams = streams(self),
                     .state = tensor_from(self->request.data->stream_state, layer->state_offset),
                     .weights = tensor_from(state->weights, holder->layer.weights_offset),
                     .statistics = tensor_from(state->weights, holder->layer.statistics_offset),
                     .matrix = tensor_from(matrices, matrix_offset),
                     .step = state->step};
    /* A batch norm passes a gradient on by way of its weights', even if those are fixed. */
    if (pass->training &&
        (layer_is_trained(layer) ||
         (layer_learns_from_batch(layer) && self->nodes[layer->sources[0]].needs_gradient))) {
        const bool adds = self->request.goal == PLAN_ACCUMULATE;
        pass->weight_gradient =
            tensor_from(adds ? state->block_gradient : state->gradient, layer->weights_offset);
    }
    pass->matrix_gradient = owner->pass.weight_gradient;
    if (layer->is_tied && tensor_present(pass->matrix_gradient))
        pass->matrix_gradient = program_tensor(self->program, TYPE_F32);
    current->needs_gradient =
        tensor_present(pass->weight_gradient) || tensor_present(pass->matrix_gradient);
    for (int which = 0; which <= layer->kind->joins; which++) {
        const node *source = &self->nodes[layer->sources[which]];
        pass->inputs[which] = source->pass.output;
        pass->wanted[which] = source->needs_gradient;
        current->needs_gradient |= source->needs_gradient;
    }
    if (layer->kind->mirrors)
        pass->inputs[1] = self->mirrored;
    if (layer->kind->reads_exactly) {
        const plan_data *data = self->request.data;
        pass->inputs[0] = self->exact;
        pass->field_count = data->field_count;
        pass->fields = data->field_count > 0 ? data->fields : (tensor){0};
        pass->encoding = data->field_count > 0 ? data->encoding : (tensor){0};
    }
    layer->kind->forward(layer, pass);
}

static void emit_layers(emitter *self, tensor batch, int end)
{
    self->nodes[self->first - 1].pass.output = batch;
    for (int i = self->first; i < end; i++)
        if (self->nodes[i].readers > 0)
            emit_forward(self, i);
}

static void emit_mirrored(emitter *self, tensor batch)
{
    const int mirror = network_mirror(self->setting->network);
    if (plan_trains(self->request.goal) || mirror < self->first || mirror >= self->last)
        return;
    add_input_op(self, OP_MIRROR, self->setting->network->input, &batch);
    emit_layers(self, batch, mirror);
    self->mirrored = self->nodes[self->nodes[mirror].layer.sources[0]].pass.output;
}

static void emit_loss(emitter *self)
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

/* A shared matrix gets the gradient of each layer that is tied to it, after its own. */
static void add_tied_gradients(emitter *self, int index)
{
    const node *owner = &self->nodes[index];
    const parameter *matrix = &owner->layer.parameters[0];
    for (const node *each = owner + 1; each < self->nodes + self->last; each++)
        if (each->layer.is_tied && each->layer.owner == index &&
            tensor_present(each->pass.matrix_gradient)) {
            op *map = layer_op(&each->layer, &each->pass, OP_MAP);
            map->batch = matrix->channels;
            map->input = map->output = shape_flat((int)parameter_stride(matrix->columns));
            map->tensors[SLOT_INPUT] = each->pass.matrix_gradient;
            map->tensors[SLOT_RESIDUAL] = map->tensors[SLOT_OUTPUT] = owner->pass.weight_gradient;
        }
}

/* An output with several readers gets the sum of their gradients. */
static void emit_backward(emitter *self, int index)
{
    const layer *layer = &self->nodes[index].layer;
    layer_pass *pass = &self->nodes[index].pass;
    pass->in_backward = true;
    layer->kind->backward(layer, pass);
    if (layer->is_shared)
        add_tied_gradients(self, index);
    for (int which = 0; which <= layer->kind->joins; which++) {
        node *source = &self->nodes[layer->sources[which]];
        if (pass->wanted[which])
            source->pass.gradient = layer_sum(&source->layer, &source->pass, source->layer.output,
                                              source->pass.gradient, pass->gradients[which]);
    }
}

/* The types of tensors follow from the batch's. But the result goes to the loss or to the caller,
 * and bf16 would leave it three digits. */
static tensor widen_result(program *self, tensor result)
{
    for (op *each = self->ops; each < self->ops + self->count; each++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (each->tensors[slot].id == result.id)
                each->tensors[slot].type = TYPE_F32;
    result.type = TYPE_F32;
    return result;
}

/* For that, an op of the backward kind that makes the result is followed by a copy. */
static void copy_narrow_result(emitter *self)
{
    node *last = &self->nodes[self->last];
    const tensor result = last->pass.output;
    if (self->program->count == 0)
        return;
    const op *maker = &self->program->ops[self->program->count - 1];
    if (maker->tensors[SLOT_OUTPUT].id != result.id || op_can_store(maker, TYPE_F32))
        return;
    op *copy = layer_forward_op(&last->layer, &last->pass, OP_MAP);
    copy->input = copy->output;
    copy->tensors[SLOT_INPUT] = result;
}

xarxa_status plan_emit(plan *self, const plan_setting *setting)
{
    node *storage;
    TRY(ALLOCATE(storage, (size_t)setting->network->count + 2));
    emitter state = {.setting = setting,
                     .request = self->request,
                     .program = &self->program,
                     .nodes = storage + 1};
    collect_nodes(&state);
    if (!setting->no_fusion)
        pool_before_activating(&state);

    if (self->request.data->reconstructs)
        emit_own_targets(&state);
    const tensor batch = emit_input(&state);
    state.lengths = emit_lengths(&state);
    emit_mirrored(&state, batch);
    emit_layers(&state, clear_padding(&state, batch), state.last + 1);
    copy_narrow_result(&state);
    if (self->request.goal != PLAN_PREDICT)
        emit_loss(&state);
    for (int i = state.last; i >= 0; i--)
        if (state.nodes[i].needs_gradient)
            emit_backward(&state, i);
    const tensor result = widen_result(&self->program, state.nodes[state.last].pass.output);
    if (!plan_trains(self->request.goal))
        self->output = result;
    self->output_size = shape_size(state.nodes[state.last].layer.output);
    free(storage);
    return self->program.status;
}
