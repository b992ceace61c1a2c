/* From the graph to a list of ops: has each layer emit its forward and its backward pass. */
#include "plan/emitter.h"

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
        if (emitter_streams(self))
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
                     .streams = emitter_streams(self),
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
    emit_layers(self, emit_mirrored_input(self, batch), mirror);
    self->mirrored = self->nodes[self->nodes[mirror].layer.sources[0]].pass.output;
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
    emit_layers(&state, emit_cleared_padding(&state, batch), state.last + 1);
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
