/* Walks an ONNX graph: its input, each node in turn, and its output. */
#include "onnx/importer.h"

#include <inttypes.h>

/* Shape arithmetic is done with this in the place of a dynamic batch. It is a prime, so no other
 * product of sizes can be mistaken for it. */
enum { SOME_BATCH = 1000003 };

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static const onnx_operator *find_operator(const Onnx__NodeProto *node)
{
    const onnx_operator *const tables[] = {layer_operators,  activation_operators,
                                           window_operators, arithmetic_operators,
                                           shape_operators,  constant_operators};
    for (size_t i = 0; is_default_domain(node->domain) && i < COUNT_OF(tables); i++)
        for (const onnx_operator *each = tables[i]; each->name; each++)
            if (strcmp(each->name, or_empty(node->op_type)) == 0)
                return each;
    return NULL;
}

/* Its name, or else that of its output, which is what viewers show. */
static const char *node_name(const Onnx__NodeProto *node)
{
    return *or_empty(node->name) ? node->name : node->n_output > 0 ? node->output[0] : "";
}

/* Names them all at once, each with its first node. */
static xarxa_status check_operators(const Onnx__GraphProto *graph)
{
    const Onnx__NodeProto *lacking[64];
    size_t count = 0;
    for (size_t i = 0; i < graph->n_node && count < COUNT_OF(lacking); i++) {
        const size_t run = ramps_nodes_at(graph, i);
        i += run > 0 ? run - 1 : 0; /* to its last node, which is of a known operator */
        const Onnx__NodeProto *node = graph->node[i];
        bool is_new = !find_operator(node);
        for (size_t j = 0; is_new && j < count; j++)
            is_new = strcmp(or_empty(lacking[j]->op_type), or_empty(node->op_type)) != 0;
        if (is_new)
            lacking[count++] = node;
    }
    if (count == 0)
        return XARXA_OK;
    error_set("xarxa lacks the operator%s ", count > 1 ? "s" : "");
    for (size_t i = 0; i < count; i++) {
        const bool plain = is_default_domain(lacking[i]->domain);
        error_append("%s%s%s%s (node '%s')", i > 0 ? ", " : "", plain ? "" : lacking[i]->domain,
                     plain ? "" : ".", or_empty(lacking[i]->op_type), node_name(lacking[i]));
    }
    error_append("; export the model with the layers of xarxa's descriptions only");
    return XARXA_ERROR_INPUT;
}

static bool is_declared(const importer *self, const char *name)
{
    return json_object_get(self->index, or_empty(name)) != NULL;
}

static value *declared_value(const importer *self, const char *name)
{
    return &self->values[json_integer_value(json_object_get(self->index, or_empty(name)))];
}

/* Gives a name its place. `made_by` stays NULL until there is a value in it. */
static xarxa_status declare(importer *self, value **declared, const char *name)
{
    if (is_declared(self, name))
        return REFUSE("the name '%s' is defined twice", or_empty(name));
    if (json_object_set_new_nocheck(self->index, or_empty(name),
                                    json_integer((json_int_t)self->value_count)) != 0)
        return FAIL(XARXA_ERROR_MEMORY, "out of memory while indexing the graph");
    *declared = &self->values[self->value_count++];
    (*declared)->name = or_empty(name);
    return XARXA_OK;
}

static xarxa_status read_input(importer *self, value *input, const Onnx__TypeProto *type)
{
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ||
        !type->tensor_type->shape || type->tensor_type->shape->n_dim > MAX_RANK)
        return REFUSE("it is not a tensor of a known shape");
    const Onnx__TensorShapeProto *sizes = type->tensor_type->shape;
    input->sizes.count = (int)sizes->n_dim;
    for (size_t i = 0; i < sizes->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *size = sizes->dim[i];
        const bool fixed =
            size->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
            size->dim_value > 0 && size->dim_value <= SHAPE_MAX_SIZE;
        if (!fixed && i > 0)
            return REFUSE("axis %zu has no fixed size; export with only the batch dynamic", i);
        input->sizes.at[i] = fixed ? size->dim_value : SOME_BATCH;
    }
    const int32_t element = type->tensor_type->elem_type;
    if (element == TYPE(STRING) || element == TYPE(COMPLEX64) || element == TYPE(COMPLEX128))
        return REFUSE("it does not hold real numbers");
    input->is_integer = element != TYPE(FLOAT) && element != TYPE(DOUBLE) &&
                        element != TYPE(FLOAT16) && element != TYPE(BFLOAT16);
    input->source = NETWORK_INPUT;
    input->exclusive = true;
    self->batch = input->sizes.at[0];
    return sample_shape(&self->input, &input->sizes);
}

static void blame_first_reader(const Onnx__GraphProto *graph, const char *name)
{
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_input; j++)
            if (strcmp(graph->node[i]->input[j], name) == 0) {
                error_prefix("node '%s' (%s)", node_name(graph->node[i]), graph->node[i]->op_type);
                return;
            }
}

static xarxa_status declare_inputs(importer *self, const Onnx__GraphProto *graph)
{
    value *declared, *input = NULL;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        TRY(declare(self, &declared, graph->initializer[i]->name));
        declared->stored = graph->initializer[i];
        declared->made_by = "an initializer";
    }
    for (size_t i = 0; i < graph->n_input; i++) {
        if (is_declared(self, graph->input[i]->name)) /* early files list initializers here too */
            continue;
        TRY(declare(self, &declared, graph->input[i]->name));
        declared->kind = input ? VALUE_EXTRA_INPUT : VALUE_SAMPLES;
        declared->made_by = "the graph's input";
        if (input)
            continue;
        input = declared;
        const xarxa_status status = read_input(self, input, graph->input[i]->type);
        if (status != XARXA_OK) {
            error_prefix("the input '%s'", input->name);
            blame_first_reader(graph, input->name);
            return status;
        }
    }
    return XARXA_OK;
}

static xarxa_status declare_results(importer *self, const Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        value *declared;
        if (node->n_output == 0 || !*node->output[0])
            return REFUSE("node '%s' (%s) has no output", node_name(node), node->op_type);
        TRY(declare(self, &declared, node->output[0]));
        for (size_t j = 0; strcmp(node->op_type, "Shape") != 0 && j < node->n_input; j++)
            if (is_declared(self, node->input[j]))
                declared_value(self, node->input[j])->readers++;
    }
    return XARXA_OK;
}

xarxa_status graph_fetch(importer *self, value **fetched, const char *name)
{
    if (!is_declared(self, name) || !declared_value(self, name)->made_by)
        return REFUSE("'%s' is not a dense initializer, nor an earlier node's first output", name);
    *fetched = declared_value(self, name);
    if ((*fetched)->kind == VALUE_EXTRA_INPUT)
        return REFUSE("'%s' is a second input of the graph, and a network has one; make it an "
                      "initializer",
                      name);
    /* Settling changes the source, so it cannot wait until one of several readers has read that. */
    if ((*fetched)->exclusive && (*fetched)->readers > 1 && (*fetched)->pending.count > 0)
        return draft_settle(self, *fetched);
    return tensor_load(self, *fetched);
}

static xarxa_status fetch_inputs(importer *self, const onnx_operator *known)
{
    const Onnx__NodeProto *node = self->node;
    const size_t most = known->most > 0 ? (size_t)known->most : MAX_LAYERS;
    const size_t needed = known->most > 0 ? (size_t)known->least : MAX(node->n_input, 1);
    if (node->n_input > most)
        return REFUSE("it has %zu inputs, and xarxa supports %zu", node->n_input, most);
    self->inputs = (value **)scratch_allocate(
        &self->memory, MAX(node->n_input, (size_t)known->most), sizeof(value *));
    if (!self->inputs)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; i < MAX(node->n_input, needed); i++) {
        if (i < node->n_input && *node->input[i])
            TRY(graph_fetch(self, &self->inputs[i], node->input[i]));
        else if (i < needed)
            return REFUSE("its input %zu (from 0) is missing", i);
        if (self->inputs[i] && self->inputs[i]->is_integer && strcmp(known->name, "Cast") != 0 &&
            strcmp(known->name, "Shape") != 0)
            return REFUSE("its input '%s' is not floating-point; Cast it first", node->input[i]);
    }
    return XARXA_OK;
}

static xarxa_status read_node(importer *self)
{
    const Onnx__NodeProto *node = self->node;
    const onnx_operator *known = find_operator(node);
    TRY(fetch_inputs(self, known));
    TRY(SCRATCH(&self->memory, self->attribute_used, node->n_attribute));
    self->result = declared_value(self, node->output[0]);
    const value declared = *self->result;
    const bool mirrors = node == self->mirror.start || node == self->mirror.end;
    TRY(mirrors ? mirror_read(self) : known->read(self));
    self->result->name = declared.name;
    self->result->readers = declared.readers;
    self->result->made_by = known->name;
    if (self->result->kind == VALUE_CONSTANT && self->inputs[0])
        self->result->first_name = value_origin(self->inputs[0]);

    for (size_t i = 0; i < node->n_attribute; i++)
        if (!self->attribute_used[i])
            return REFUSE("the attribute '%s' is not supported",
                          or_empty(node->attribute[i]->name));
    for (size_t i = 1; i < node->n_output; i++)
        for (size_t j = 0; j < self->proto->graph->n_output; j++)
            if (strcmp(node->output[i], or_empty(self->proto->graph->output[j]->name)) == 0)
                return REFUSE("its further output '%s' is not supported", node->output[i]);
    return XARXA_OK;
}

static xarxa_status read_run(importer *self, size_t first, size_t count)
{
    self->result = declared_value(self, self->proto->graph->node[first + count - 1]->output[0]);
    const value declared = *self->result;
    TRY(ramps_read(self, first));
    self->result->name = declared.name;
    self->result->readers = declared.readers;
    self->result->made_by = "a layer of ramps";
    return XARXA_OK;
}

/* Probabilities are known by the last layer, so what merely passes them on is left out. */
static int last_layer(const importer *self, int output)
{
    int last = output;
    while (draft_at(self, last)->kind->flattens || draft_at(self, last)->kind->only_trains)
        last = self->drafts[last].sources[0];
    const bool gives_probabilities = draft_at(self, last)->kind->gives_shares ||
                                     activations[draft_at(self, last)->activation.kind].is_logistic;
    const bool is_foreign = !json_object_get(self->content->metadata, ONNX_MARK);
    return is_foreign && gives_probabilities ? last : output;
}

static xarxa_status read_output(importer *self, const Onnx__GraphProto *graph)
{
    if (graph->n_output != 1)
        return REFUSE("the graph has %zu outputs, and a network has one; export it with that one",
                      graph->n_output);
    value *output;
    TRY(graph_fetch(self, &output, or_empty(graph->output[0]->name)));
    if (output->kind != VALUE_SAMPLES)
        return REFUSE("the output '%s' is a constant, from %s", output->name, output->made_by);
    TRY(draft_settle(self, output));
    TRY(drafts_finish(self, last_layer(self, output->source)));
    if (self->mirror.start && network_mirror(self->content->network) < 0)
        return REFUSE("the output '%s' is of a mirrored batch that is never averaged",
                      output->name);
    return XARXA_OK;
}

xarxa_status graph_read(importer *self, const Onnx__GraphProto *graph)
{
    TRY(check_operators(graph));
    TRY(SCRATCH(&self->memory, self->values,
                graph->n_initializer + graph->n_input + graph->n_node));
    TRY(SCRATCH(&self->memory, self->drafts, MAX_LAYERS));
    TRY(declare_inputs(self, graph));
    TRY(declare_results(self, graph));
    if (graph->n_output > 0 && is_declared(self, graph->output[0]->name))
        declared_value(self, graph->output[0]->name)->readers++;
    for (size_t i = 0, run; i < graph->n_node; i += MAX(run, 1)) {
        self->node = graph->node[i];
        run = ramps_nodes_at(graph, i);
        const xarxa_status status = run > 0 ? read_run(self, i, run) : read_node(self);
        if (status != XARXA_OK) {
            error_prefix("node '%s' (%s)", node_name(self->node), self->node->op_type);
            return status;
        }
    }
    return read_output(self, graph);
}
