/* The protobuf side of exporting: nodes, attributes and tensors. */
#include "onnx/writer.h"

#include "safetensors/safetensors.h"

#include <string.h>

enum { MAX_ATTRIBUTES = 8 };

/* A node with the arrays that it points to. */
typedef struct {
    Onnx__NodeProto proto;
    char *outputs[2];
    Onnx__AttributeProto attributes[MAX_ATTRIBUTES], *attribute_list[MAX_ATTRIBUTES];
    char *inputs[];
} whole_node;

static void *kept(writer *self, void *allocation)
{
    if (!allocation && self->status == XARXA_OK)
        self->status = XARXA_ERROR_MEMORY;
    return allocation;
}

void *writer_room(writer *self, size_t count, size_t size)
{
    return kept(self, scratch_allocate(&self->memory, count, size));
}

static void *copy_of(writer *self, const void *source, size_t size)
{
    void *copy = writer_room(self, size, 1);
    if (copy && source)
        memcpy(copy, source, size);
    return copy;
}

bool writer_append(writer *self, void *array, size_t *count, size_t *capacity, void *item)
{
    if (self->status == XARXA_OK)
        self->status = memory_reserve(array, capacity, *count + 1, sizeof item);
    if (self->status != XARXA_OK)
        return false;
    char *items;
    memcpy((void *)&items, array, sizeof items);
    memcpy(items + (*count)++ * sizeof item, (void *)&item, sizeof item);
    return true;
}

char *writer_free_name(writer *self, const char *wanted)
{
    while (wanted && (!*wanted || string_set_find(&self->input_names, wanted) >= 0))
        wanted = kept(self, scratch_text(&self->memory, "%s_", wanted));
    return (char *)wanted;
}

void writer_start(writer *self, element_type format)
{
    *self = (writer){.format = format};
    onnx__graph_proto__init(&self->graph);
}

void writer_enter(writer *self, const char *scope)
{
    self->scope = scope;
    self->serial = 0;
}

/* As PyTorch names them, "/fc/Gemm_0", which is how the importer knows the layer again. */
static char *next_name(writer *self, const char *what)
{
    return writer_free_name(self, kept(self, scratch_text(&self->memory, "/%s/%s_%d", self->scope,
                                                          what, self->serial++)));
}

const char *writer_node(writer *self, const char *type, const char *const *inputs)
{
    size_t count = 0;
    while (inputs[count])
        count++;
    whole_node *node = writer_room(self, 1, sizeof *node + count * sizeof(char *));
    char *name = next_name(self, type);
    Onnx__GraphProto *graph = &self->graph;
    if (!node ||
        !writer_append(self, (void *)&graph->node, &graph->n_node, &self->node_capacity, node))
        return "";
    onnx__node_proto__init(&node->proto);
    node->proto.op_type = (char *)type;
    node->proto.name = node->outputs[0] = name;
    node->proto.n_input = count;
    node->proto.input =
        (char **)memcpy((void *)node->inputs, (const void *)inputs, count * sizeof(char *));
    node->proto.n_output = 1;
    node->proto.output = node->outputs;
    node->proto.attribute = node->attribute_list;
    return name;
}

/* NULL after a failure. */
static whole_node *latest_node(const writer *self)
{
    return self->status == XARXA_OK ? (whole_node *)self->graph.node[self->graph.n_node - 1] : NULL;
}

void writer_use_ml(writer *self)
{
    whole_node *node = latest_node(self);
    if (node)
        node->proto.domain = (char *)ML_DOMAIN;
    self->uses_ml = true;
}

void writer_second_output(writer *self)
{
    whole_node *node = latest_node(self);
    if (node)
        node->outputs[node->proto.n_output++] = next_name(self, "Unused");
}

static Onnx__AttributeProto *add_attribute(writer *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    whole_node *node = latest_node(self);
    if (!node)
        return NULL;
    Onnx__AttributeProto *added = &node->attributes[node->proto.n_attribute];
    node->attribute_list[node->proto.n_attribute++] = added;
    onnx__attribute_proto__init(added);
    added->name = (char *)name;
    added->has_type = true;
    added->type = type;
    added->has_i = type == ATTRIBUTE(INT);
    added->has_f = type == ATTRIBUTE(FLOAT);
    return added;
}

void writer_integer(writer *self, const char *name, int64_t value)
{
    Onnx__AttributeProto *added = add_attribute(self, name, ATTRIBUTE(INT));
    if (added)
        added->i = value;
}

void writer_real(writer *self, const char *name, float value)
{
    Onnx__AttributeProto *added = add_attribute(self, name, ATTRIBUTE(FLOAT));
    if (added)
        added->f = value;
}

void writer_integers(writer *self, const char *name, size_t count, const int64_t *values)
{
    int64_t *copy = copy_of(self, values, count * sizeof *values);
    Onnx__AttributeProto *added = add_attribute(self, name, ATTRIBUTE(INTS));
    if (added) {
        added->n_ints = count;
        added->ints = copy;
    }
}

void writer_text(writer *self, const char *name, const char *text)
{
    Onnx__AttributeProto *added = add_attribute(self, name, ATTRIBUTE(STRING));
    if (added) {
        added->has_s = true;
        added->s = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    }
}

void writer_texts(writer *self, const char *name, size_t count, const char *const *texts)
{
    ProtobufCBinaryData *list = writer_room(self, count, sizeof *list);
    Onnx__AttributeProto *added = add_attribute(self, name, ATTRIBUTE(STRINGS));
    if (!added)
        return;
    for (size_t i = 0; i < count; i++)
        list[i] = (ProtobufCBinaryData){strlen(texts[i]), (uint8_t *)texts[i]};
    added->n_strings = count;
    added->strings = list;
}

static const char *add_tensor(writer *self, char *name, int type, ProtobufCBinaryData data,
                              int rank, const int64_t *sizes)
{
    Onnx__TensorProto *added = writer_room(self, 1, sizeof *added);
    int64_t *copy = copy_of(self, sizes, (size_t)rank * sizeof *sizes);
    Onnx__GraphProto *graph = &self->graph;
    if (!added || !writer_append(self, (void *)&graph->initializer, &graph->n_initializer,
                                 &self->initializer_capacity, added))
        return "";
    onnx__tensor_proto__init(added);
    added->name = name;
    added->n_dims = (size_t)rank;
    added->dims = copy;
    added->has_data_type = added->has_raw_data = true;
    added->data_type = type;
    added->raw_data = data;
    return name;
}

const char *writer_reals(writer *self, const float *values, int rank, const int64_t *sizes)
{
    size_t size = sizeof *values;
    for (int i = 0; i < rank; i++)
        size *= (size_t)sizes[i];
    return add_tensor(self, next_name(self, "Constant"), TYPE(FLOAT),
                      (ProtobufCBinaryData){size, copy_of(self, values, size)}, rank, sizes);
}

const char *writer_scalar(writer *self, float value)
{
    return writer_reals(self, &value, 0, NULL);
}

const char *writer_doubles(writer *self, const double *values, size_t count)
{
    const size_t size = count * sizeof *values;
    return add_tensor(self, next_name(self, "Constant"), TYPE(DOUBLE),
                      (ProtobufCBinaryData){size, copy_of(self, values, size)}, 1,
                      &(int64_t){(int64_t)count});
}

static const char *add_integers(writer *self, const int64_t *values, int64_t count, int rank)
{
    const size_t size = (size_t)count * sizeof *values;
    return add_tensor(self, next_name(self, "Constant"), TYPE(INT64),
                      (ProtobufCBinaryData){size, copy_of(self, values, size)}, rank, &count);
}

const char *writer_list(writer *self, const int64_t *values, int64_t count)
{
    return add_integers(self, values, count, 1);
}

const char *writer_index(writer *self, int64_t value)
{
    return add_integers(self, &value, 1, 0);
}

const char *writer_parameter(writer *self, const parameter *p, const float *values)
{
    float *dense = writer_room(self, parameter_size(p), sizeof *dense);
    if (dense)
        parameter_export(p, dense, values);
    return writer_weights(self, p, dense);
}

const char *writer_weights(writer *self, const parameter *p, void *dense)
{
    const size_t count = parameter_size(p);
    char *name = p->name ? writer_free_name(self, p->name) : next_name(self, "Constant");
    ProtobufCBinaryData data = {count * sizeof(float), dense};
    if (self->status != XARXA_OK)
        return "";
    if (self->format == TYPE_F32 || p->is_statistic)
        return add_tensor(self, name, TYPE(FLOAT), data, p->rank, p->dimensions);

    /* Stored narrow and computed in float, which every runtime has for every operator. */
    self->status = stored_floats_narrow(data.data, count, self->format, name);
    data.len /= 2;
    const int type = self->format == TYPE_F16 ? TYPE(FLOAT16) : TYPE(BFLOAT16);
    return node_cast(self, add_tensor(self, name, type, data, p->rank, p->dimensions), TYPE(FLOAT));
}

void writer_free(writer *self)
{
    free((void *)self->graph.node);
    free((void *)self->graph.initializer);
    free((void *)self->graph.input);
    free((void *)self->graph.output);
    string_set_free(&self->input_names);
    scratch_free(&self->memory);
}
