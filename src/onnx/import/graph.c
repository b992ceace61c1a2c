/* Reads the file's nodes into a graph, and has each one folded as it comes. */
#include "onnx/import/graph.h"

value *graph_find(const importer *self, const char *name)
{
    const json_int_t address = json_integer_value(json_object_get(self->index, or_empty(name)));
    return (value *)(intptr_t)address; // NOLINT(performance-no-int-to-ptr): JSON has no pointers
}

static xarxa_status bind(importer *self, const char *name, const value *bound)
{
    if (graph_find(self, name))
        return REFUSE("the name '%s' is defined twice", or_empty(name));
    if (json_object_set_new_nocheck(self->index, or_empty(name), json_integer((intptr_t)bound)))
        return FAIL(XARXA_ERROR_MEMORY, "out of memory while indexing the graph");
    return XARXA_OK;
}

xarxa_status graph_declare(importer *self, value **declared, const char *name)
{
    TRY(SCRATCH(&self->memory, *declared, 1));
    (*declared)->name = or_empty(name);
    return bind(self, name, *declared);
}

static xarxa_status allocate_values(importer *self, value ***list, size_t count)
{
    *list = (value **)scratch_allocate(&self->memory, count, sizeof(value *));
    return *list ? XARXA_OK : XARXA_ERROR_MEMORY;
}

static xarxa_status make_node(importer *self, node **made, const Onnx__NodeProto *proto,
                              size_t inputs, size_t outputs)
{
    TRY(SCRATCH(&self->memory, *made, 1));
    node *added = *made;
    *added = (node){.proto = proto,
                    .type = or_empty(proto->op_type),
                    .input_count = (int)inputs,
                    .output_count = (int)outputs};
    TRY(allocate_values(self, &added->inputs, MAX(inputs, MAX_OPTIONAL)));
    TRY(allocate_values(self, &added->outputs, outputs));
    TRY(SCRATCH(&self->memory, added->attribute_used, proto->n_attribute));
    for (size_t i = 0; i < outputs; i++) {
        TRY(SCRATCH(&self->memory, added->outputs[i], 1));
        *added->outputs[i] = (value){.name = "", .maker = added};
    }
    return XARXA_OK;
}

static xarxa_status append(importer *self, node *added)
{
    added->previous = self->latest;
    *(self->latest ? &self->latest->next : &self->first) = added;
    self->latest = added;
    return node_fold(self, added);
}

xarxa_status graph_imply(importer *self, value **result, const node *like, const char *type,
                         value *first, value *second, const char *key, const integer_list *list)
{
    struct {
        Onnx__NodeProto node;
        Onnx__AttributeProto attribute, *attributes[1];
        integer_list list;
    } * parts;
    TRY(SCRATCH(&self->memory, parts, 1));
    parts->node = (Onnx__NodeProto){.name = (char *)node_name(like), .op_type = (char *)type};
    if (key) {
        parts->list = *list;
        parts->attribute = (Onnx__AttributeProto){.name = (char *)key,
                                                  .type = ATTRIBUTE(INTS),
                                                  .n_ints = (size_t)list->count,
                                                  .ints = parts->list.at};
        parts->attributes[parts->node.n_attribute++] = &parts->attribute;
        parts->node.attribute = parts->attributes;
    }
    node *added;
    TRY(make_node(self, &added, &parts->node, second ? 2 : 1, 1));
    added->type = like->type;
    added->inputs[0] = first;
    added->inputs[1] = second;
    *result = added->outputs[0];
    return append(self, added);
}

static xarxa_status find_inputs(importer *self, node *reader, const char *const *names)
{
    for (int i = 0; i < reader->input_count; i++)
        if (*names[i] && !(reader->inputs[i] = graph_find(self, names[i])))
            return REFUSE("'%s' is not a dense initializer, nor an earlier node's output",
                          names[i]);
    return XARXA_OK;
}

static xarxa_status read_nodes(importer *self, const Onnx__GraphProto *graph);

/* Exporters ask If whether an axis is of size 1, which is known here. */
static const Onnx__GraphProto *chosen_branch(importer *self, node *choice)
{
    double condition;
    if (!node_is(choice, "If") || !is_constant(choice->inputs[0]) || choice->inputs[0]->is_guess ||
        tensor_load(self, choice->inputs[0]) != XARXA_OK ||
        !value_is_uniform(choice->inputs[0], &condition))
        return NULL;
    const Onnx__AttributeProto *branch =
        node_attribute(choice, condition != 0 ? "then_branch" : "else_branch", ATTRIBUTE(GRAPH));
    return branch && branch->g && branch->g->n_output == choice->proto->n_output ? branch->g : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): unpacking has limited the depth */
static xarxa_status read_branch(importer *self, const node *choice, const Onnx__GraphProto *branch)
{
    TRY(read_nodes(self, branch));
    for (size_t i = 0; i < branch->n_output; i++) {
        const value *result = graph_find(self, branch->output[i]->name);
        if (!result)
            return REFUSE("node '%s' (If): its branch lacks an output", node_name(choice));
        if (result != graph_find(self, choice->proto->output[i]))
            TRY(bind(self, choice->proto->output[i], result));
    }
    return XARXA_OK;
}

/* Reads the node at `*index`, or the run of them that is a layer of ramps, and moves on. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static xarxa_status read_node(importer *self, const Onnx__GraphProto *graph, size_t *index)
{
    const char *reads[MAX_OPTIONAL];
    const size_t run = ramps_match(reads, graph, *index);
    const Onnx__NodeProto *proto = graph->node[*index];
    *index += MAX(run, 1);
    const Onnx__NodeProto *last = graph->node[*index - 1];
    if (last->n_output == 0)
        return REFUSE("node '%s' (%s) has no output", or_empty(last->name),
                      or_empty(last->op_type));
    node *added;
    TRY(make_node(self, &added, proto, run ? MAX_OPTIONAL : proto->n_input, last->n_output));
    added->op = run                                                        ? &ramps_operator
                : proto == self->mirror.start || proto == self->mirror.end ? &mirror_operator
                                                                           : NULL;
    TRY(node_refuse(self, added,
                    find_inputs(self, added, run ? reads : (const char *const *)proto->input)));
    const Onnx__GraphProto *branch = added->problem ? NULL : chosen_branch(self, added);
    if (branch)
        return read_branch(self, added, branch);
    if (node_is(added, "Einsum") && !added->problem) {
        value *result = NULL;
        TRY(node_refuse(self, added, einsum_expand(self, added, &result)));
        if (!added->problem)
            return bind(self, last->output[0], result);
    }
    for (int i = 0; i < added->output_count; i++) {
        added->outputs[i]->name = last->output[i];
        if (*last->output[i])
            TRY(bind(self, last->output[i], added->outputs[i]));
    }
    return append(self, added);
}

static xarxa_status declare_initializers(importer *self, const Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_initializer; i++) {
        value *declared;
        TRY(graph_declare(self, &declared, graph->initializer[i]->name));
        declared->constant.stored = graph->initializer[i];
    }
    return XARXA_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static xarxa_status read_nodes(importer *self, const Onnx__GraphProto *graph)
{
    TRY(declare_initializers(self, graph));
    if (graph == self->proto->graph)
        TRY(inputs_read(self));
    for (size_t index = 0; index < graph->n_node;)
        TRY(read_node(self, graph, &index));
    return XARXA_OK;
}

xarxa_status graph_read(importer *self)
{
    return read_nodes(self, self->proto->graph);
}

/* A constant needs its makers only where it is in doubt, for one of them has the reason. */
static void mark_needed(value *needed)
{
    needed->readers += !is_constant(needed);
    if (needed->maker && (!is_constant(needed) || needed->is_guess))
        needed->maker->is_live = true;
}

void graph_prune(importer *self)
{
    for (node *each = self->first; each; each = each->next) {
        each->is_live = false;
        for (int i = 0; i < each->output_count; i++)
            each->outputs[i]->readers = 0;
    }
    self->input->readers = 0;
    mark_needed(self->output);
    for (node *each = self->latest; each; each = each->previous)
        for (int i = 0; each->is_live && i < each->input_count; i++)
            if (each->inputs[i])
                mark_needed(each->inputs[i]);
}
