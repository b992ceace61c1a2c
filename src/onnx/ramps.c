/* Ramps, in and out. ONNX has no operator for them, so they are a fixed run of nodes, which one
 * table both writes and recognises. */
#include "onnx/export.h"
#include "onnx/importer.h"

/* What a node reads: the result of an earlier one, by its place, or one of these. */
enum { NODES = 13, SAMPLES = NODES, INPUTS, STARTS, ENDS, HEIGHTS, SHIFTS, ZERO, ONE, OPERANDS };

static const struct {
    const char *type;
    size_t count;
    int reads[3];
} nodes[NODES] = {
    {"Gather", 2, {SAMPLES, INPUTS}},
    {"Sub", 2, {0, STARTS}},
    {"Sub", 2, {ENDS, STARTS}},
    {"Div", 2, {1, 2}},
    {"Clip", 3, {3, ZERO, ONE}},
    {"GreaterOrEqual", 2, {0, ENDS}},
    {"LessOrEqual", 2, {0, STARTS}},
    {"And", 2, {5, 6}},
    {"Where", 3, {7, ONE, ZERO}},
    {"Greater", 2, {ENDS, STARTS}},
    {"Where", 3, {9, 4, 8}},
    {"Mul", 2, {10, HEIGHTS}},
    {"Add", 2, {11, SHIFTS}},
};

const char *write_ramps(const export_step *self)
{
    const layer *ramps = self->layer;
    const int count = ramps->output.channels;
    int64_t *inputs = (int64_t *)writer_room(self->writer, 2 * (size_t)count);
    for (int i = 0; inputs && i < count; i++)
        inputs[i] = ramp_input(self->values[ramps->parameters[RAMP_INPUT].offset + (size_t)i],
                               ramps->input.channels);
    const char *names[OPERANDS] = {[SAMPLES] = self->input};
    names[INPUTS] = writer_list(self->writer, inputs, count);
    for (int row = RAMP_START; row < RAMP_ROWS; row++)
        names[INPUTS + row] = export_tensor(self, row);
    names[ZERO] = writer_scalar(self->writer, 0);
    names[ONE] = writer_scalar(self->writer, 1);
    for (size_t i = 0; i < NODES; i++) {
        const char *reads[4] = {0};
        for (size_t j = 0; j < nodes[i].count; j++)
            reads[j] = names[nodes[i].reads[j]];
        names[i] = writer_node(self->writer, nodes[i].type, reads);
        if (i == 0)
            writer_integer(self->writer, "axis", 1);
    }
    return names[NODES - 1];
}

static bool match(const char **names, const Onnx__GraphProto *graph, size_t first)
{
    for (size_t i = 0; i < NODES; i++) {
        const Onnx__NodeProto *node = first + i < graph->n_node ? graph->node[first + i] : NULL;
        if (!node || !node->op_type || strcmp(node->op_type, nodes[i].type) != 0 ||
            !is_default_domain(node->domain) || node->n_input != nodes[i].count ||
            node->n_output != 1 || node->n_attribute != (i == 0))
            return false;
        for (size_t j = 0; j < nodes[i].count; j++) {
            const char **name = &names[nodes[i].reads[j]];
            if (*name && strcmp(*name, node->input[j]) != 0)
                return false;
            *name = node->input[j];
        }
        names[i] = node->output[0];
    }
    return true;
}

size_t ramps_nodes_at(const Onnx__GraphProto *graph, size_t first)
{
    return match((const char *[OPERANDS]){0}, graph, first) ? NODES : 0;
}

static xarxa_status check_operands(importer *self)
{
    value *const *given = self->inputs;
    TRY(node_samples(self, SAMPLES));
    TRY(node_integers(self, INPUTS));
    bool fits = node_integer(self, "axis", 0) == 1 && given[SAMPLES]->sizes.count == 2 &&
                given[INPUTS]->sizes.count == 1 && !given[INPUTS]->from_shape;
    for (int i = STARTS; i < OPERANDS; i++) {
        TRY(node_reals(self, i));
        fits &= given[i]->sizes.count <= 1 &&
                (i < ZERO ? value_size(given[i]) == value_size(given[INPUTS])
                          : value_size(given[i]) == 1 && given[i]->reals[0] == (float)(i == ONE));
    }
    for (size_t i = 0; fits && i < value_size(given[INPUTS]); i++)
        fits = given[INPUTS]->integers[i] >= 0 &&
               given[INPUTS]->integers[i] < given[SAMPLES]->sizes.at[1];
    return fits ? XARXA_OK : REFUSE("this begins a layer of ramps, whose constants do not fit it");
}

xarxa_status ramps_read(importer *self, size_t first)
{
    const char *names[OPERANDS] = {0};
    value *given[OPERANDS] = {0};
    (void)match(names, self->proto->graph, first);
    for (int i = SAMPLES; i < OPERANDS; i++)
        TRY(graph_fetch(self, &given[i], names[i]));
    if (!(self->inputs = (value **)scratch_allocate(&self->memory, OPERANDS, sizeof(value *))))
        return XARXA_ERROR_MEMORY;
    memcpy((void *)self->inputs, (const void *)given, sizeof given);
    TRY(SCRATCH(&self->memory, self->attribute_used, 1));
    TRY(check_operands(self));
    const size_t count = value_size(given[INPUTS]);
    TRY(draft_add(self, &ramps_layer, given[SAMPLES], WORDS(word_count(NULL, (int64_t)count))));
    for (int row = 0; row < RAMP_ROWS; row++)
        TRY(draft_parameter(self, row, row == RAMP_INPUT ? NULL : given[INPUTS + row]->reals, count));
    for (size_t i = 0; i < count; i++)
        draft_latest(self)->parameters[RAMP_INPUT][i] = (float)given[INPUTS]->integers[i];
    self->result->exclusive = false; /* no arithmetic can be folded into these tensors */
    return XARXA_OK;
}
