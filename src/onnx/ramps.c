/* Ramps, in and out. ONNX has no operator for them, so they are a fixed run of nodes, which one
 * table both writes and recognises. */
#include "onnx/export.h"
#include "onnx/import/drafts.h"

/* What a node reads: the result of an earlier one, by its place, or one of these. */
enum { NODES = 13, SAMPLES = NODES, INPUTS, STARTS, ENDS, HEIGHTS, SHIFTS, ZERO, ONE, OPERANDS };

static const struct {
    const char *type;
    size_t count;
    int reads[3];
} nodes[NODES] = {
    {"Gather", 2, {SAMPLES, INPUTS}}, {"Sub", 2, {0, STARTS}},
    {"Sub", 2, {ENDS, STARTS}},       {"Div", 2, {1, 2}},
    {"Clip", 3, {3, ZERO, ONE}},      {"GreaterOrEqual", 2, {0, ENDS}},
    {"LessOrEqual", 2, {0, STARTS}},  {"And", 2, {5, 6}},
    {"Where", 3, {7, ONE, ZERO}},     {"Greater", 2, {ENDS, STARTS}},
    {"Where", 3, {9, 4, 8}},          {"Mul", 2, {10, HEIGHTS}},
    {"Add", 2, {11, SHIFTS}},
};

const char *write_ramps(const export_step *self)
{
    const layer *ramps = self->layer;
    const int count = ramps->output.channels;
    int64_t *inputs = writer_room(self->writer, (size_t)count, sizeof *inputs);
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

size_t ramps_match(const char *reads[MAX_OPTIONAL], const Onnx__GraphProto *graph, size_t first)
{
    const char *names[OPERANDS] = {0};
    if (!match(names, graph, first))
        return 0;
    memcpy((void *)reads, (const void *)(names + SAMPLES), (OPERANDS - SAMPLES) * sizeof *names);
    return NODES;
}

static value *operand(const node *node, int which)
{
    return node->inputs[which - SAMPLES];
}

static xarxa_status measure_ramps(importer *self, node *node)
{
    const value *inputs = operand(node, INPUTS);
    const integer_list *sizes = &operand(node, SAMPLES)->sizes;
    TRY(node_integers(node, INPUTS - SAMPLES));
    TRY(constant_make_dense(self, &operand(node, INPUTS)->constant));
    bool fits = node_integer(node, "axis", 0) == 1 && sizes->count == 2 && inputs->sizes.count == 1;
    for (int i = STARTS; i < OPERANDS; i++) {
        const value *each = operand(node, i);
        double number;
        TRY(node_reals(node, i - SAMPLES));
        fits &= each->sizes.count <= 1 &&
                (i < ZERO ? value_size(each) == value_size(inputs)
                          : value_is_scalar(each, &number) && number == (i == ONE));
    }
    for (size_t i = 0; fits && i < value_size(inputs); i++)
        fits = inputs->constant.integers[i] >= 0 && inputs->constant.integers[i] < sizes->at[1];
    node->outputs[0]->sizes = *LIST(sizes->at[0], inputs->sizes.at[0]);
    return fits ? XARXA_OK : REFUSE("this begins a layer of ramps, whose constants do not fit it");
}

static xarxa_status read_ramps(importer *self, node *node)
{
    const value *inputs = operand(node, INPUTS);
    const integer_list *sizes = &node->outputs[0]->sizes;
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_along(self, &samples, 1u << 1));
    TRY(draft_add(self, &samples, &ramps_layer, WORDS(word_count(NULL, sizes->at[1]))));
    TRY(draft_fill(self, RAMP_INPUT, value_size(inputs), 0));
    for (size_t i = 0; i < value_size(inputs); i++)
        draft_latest(self)->parameters[RAMP_INPUT][i] = (float)inputs->constant.integers[i];
    for (int row = RAMP_START; row < RAMP_ROWS; row++)
        TRY(draft_copy(self, row, &operand(node, INPUTS + row)->constant));
    samples.layout = layout_planar(sizes, 1);
    return node_give(node, &samples);
}

const onnx_operator ramps_operator = {"ramps", OPERANDS - SAMPLES, OPERANDS - SAMPLES,
                                      measure_ramps, .read = read_ramps};
