/* The `mirror` layer in a graph: the mirrored pictures follow the others in a batch of twice the
 * size, and the layer averages its halves. */
#include "onnx/export.h"
#include "onnx/import/drafts.h"

/* A Slice's starts, ends, axes and steps, for the width from its last to its first. */
static const int64_t reversal[] = {-1, INT64_MIN, 3, -1};

const char *write_mirrored_batch(writer *writer, const char *input)
{
    writer_enter(writer, "input.mirrored");
    const char *inputs[COUNT_OF(reversal) + 2] = {input};
    for (size_t i = 0; i < COUNT_OF(reversal); i++)
        inputs[i + 1] = writer_list(writer, &reversal[i], 1);
    return ALONG(writer, "Concat", 0, input, writer_node(writer, "Slice", inputs));
}

const char *write_mirror(const export_step *self)
{
    const shape sample = self->layer->input;
    const int64_t sizes[] = {2, -1, sample.channels, 1, 1};
    const char *halves =
        node_reshape(self->writer, self->input, sizes, sample.kind == SHAPE_FLAT ? 3 : 5);
    return node_mean(self->writer, halves, 0, false);
}

static bool is_node(const Onnx__NodeProto *node, const char *type, size_t inputs, size_t attributes)
{
    return is_default_domain(node->domain) && node->op_type && strcmp(node->op_type, type) == 0 &&
           node->n_input == inputs && node->n_output == 1 && node->n_attribute == attributes;
}

static bool is_named(const Onnx__AttributeProto *attribute, const char *name,
                     Onnx__AttributeProto__AttributeType type)
{
    return attribute->name && strcmp(attribute->name, name) == 0 && attribute->type == type;
}

static bool is_zero(const Onnx__AttributeProto *attribute, const char *name)
{
    return is_named(attribute, name, ATTRIBUTE(INT)) && attribute->i == 0;
}

/* An initializer of integers as they are written above; none if it is anything else. */
static integer_list stored_list(const Onnx__GraphProto *graph, const char *name)
{
    integer_list list = {0};
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const Onnx__TensorProto *each = graph->initializer[i];
        if (each->name && strcmp(each->name, name) == 0 && each->data_type == TYPE(INT64) &&
            each->raw_data.len > 0 && each->raw_data.len <= sizeof list.at) {
            memcpy(list.at, each->raw_data.data, each->raw_data.len);
            list.count = (int)(each->raw_data.len / sizeof(int64_t));
        }
    }
    return list;
}

static bool doubles_batch(const Onnx__GraphProto *graph, size_t first)
{
    const Onnx__NodeProto *slice = graph->node[first], *concat = graph->node[first + 1];
    if (!is_node(slice, "Slice", 1 + COUNT_OF(reversal), 0) || !is_node(concat, "Concat", 2, 1) ||
        !is_zero(concat->attribute[0], "axis") || strcmp(concat->input[0], slice->input[0]) != 0 ||
        strcmp(concat->input[1], slice->output[0]) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(reversal); i++) {
        const integer_list list = stored_list(graph, slice->input[i + 1]);
        if (list.count != 1 || list.at[0] != reversal[i])
            return false;
    }
    return true;
}

/* The sizes that it gives the halves; none if these two nodes do something else. */
static integer_list averaged_halves(const Onnx__GraphProto *graph, size_t first)
{
    const Onnx__NodeProto *reshape = graph->node[first], *mean = graph->node[first + 1];
    if (!is_node(reshape, "Reshape", 2, 1) || !is_node(mean, "ReduceMean", 1, 2) ||
        strcmp(mean->input[0], reshape->output[0]) != 0 || !is_zero(mean->attribute[1], "keepdims"))
        return (integer_list){0};
    const Onnx__AttributeProto *axes = mean->attribute[0];
    const integer_list sizes = stored_list(graph, reshape->input[1]);
    const bool fits = is_named(axes, "axes", ATTRIBUTE(INTS)) && axes->n_ints == 1 &&
                      axes->ints[0] == 0 && sizes.at[0] == 2 && sizes.at[1] == -1;
    return fits ? sizes : (integer_list){0};
}

/* Makes one Identity of two nodes. */
static const Onnx__NodeProto *shorten(Onnx__GraphProto *graph, size_t first)
{
    Onnx__NodeProto *kept = graph->node[first + 1];
    kept->op_type = (char *)"Identity";
    kept->input[0] = graph->node[first]->input[0];
    kept->n_input = 1;
    kept->n_attribute = 0;
    graph->n_node--;
    memmove((void *)(graph->node + first), (void *)(graph->node + first + 1),
            (graph->n_node - first) * sizeof(void *));
    return kept;
}

void mirror_find(importer *self, Onnx__GraphProto *graph)
{
    size_t start = 0;
    while (start + 1 < graph->n_node && !doubles_batch(graph, start))
        start++;
    for (size_t end = start + 2; end + 1 < graph->n_node; end++) {
        self->mirror.halves = averaged_halves(graph, end);
        if (self->mirror.halves.count == 0)
            continue;
        self->mirror.end = shorten(graph, end);
        self->mirror.start = shorten(graph, start);
        return;
    }
}

static xarxa_status read_mirror(importer *self, node *node)
{
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_trim(self, &samples));
    const integer_list *sizes = &samples.layout.sizes, *halves = &self->mirror.halves;
    if (node->proto == self->mirror.start) {
        const layout pictures = layout_planar(&self->input->sizes, 1);
        if (samples.source != NETWORK_INPUT || sizes->count != 4 || !samples.exclusive ||
            !layout_equal(&samples.layout, &pictures))
            return REFUSE("xarxa mirrors only the input's pictures, as their one reader");
        return node_give(node, &samples);
    }
    if (halves->count != sizes->count + 1 ||
        memcmp(halves->at + 2, sizes->at + 1, (size_t)(halves->count - 2) * sizeof(int64_t)) != 0)
        return REFUSE("the halves of the mirrored batch are not of its samples' shape");
    TRY(draft_add(self, &samples, &mirror_layer, NULL, 0));
    return node_give(node, &samples);
}

const onnx_operator mirror_operator = {"a mirror", 1, 1, measure_same, .read = read_mirror};
