/* The protobuf side of exporting: nodes, attributes, tensors and the file. */
#include "onnx/writer.h"

#include "safetensors/safetensors.h"

#include <string.h>

enum { OPSET = 17, IR_VERSION = 8, MAX_INPUTS = 5, MAX_ATTRIBUTES = 8 };

/* A node with the arrays that it points to. */
typedef struct {
    Onnx__NodeProto proto;
    char *inputs[MAX_INPUTS], *output;
    Onnx__AttributeProto attributes[MAX_ATTRIBUTES], *attribute_list[MAX_ATTRIBUTES];
} whole_node;

/* Likewise the graph's input or output. */
typedef struct {
    Onnx__ValueInfoProto proto, *list[1];
    Onnx__TypeProto type;
    Onnx__TypeProto__Tensor tensor;
    Onnx__TensorShapeProto shape;
    Onnx__TensorShapeProto__Dimension sizes[4], *size_list[4];
} whole_port;

static void *kept(writer *self, void *allocation)
{
    if (!allocation && self->status == XARXA_OK)
        self->status = XARXA_ERROR_MEMORY;
    return allocation;
}

static void *copy_of(writer *self, const void *source, size_t size)
{
    void *copy = kept(self, scratch_allocate(&self->memory, size, 1));
    if (copy && source)
        memcpy(copy, source, size);
    return copy;
}

/* Appends to one of the graph's arrays of pointers. */
static bool append(writer *self, void *array, size_t *count, size_t *capacity, void *item)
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
    return kept(self, scratch_text(&self->memory, "/%s/%s_%d", self->scope, what, self->serial++));
}

const char *writer_node(writer *self, const char *type, const char *const *inputs)
{
    whole_node *node = copy_of(self, NULL, sizeof *node);
    char *name = next_name(self, type);
    Onnx__GraphProto *graph = &self->graph;
    if (!node || !append(self, (void *)&graph->node, &graph->n_node, &self->node_capacity, node))
        return "";
    onnx__node_proto__init(&node->proto);
    node->proto.op_type = (char *)type;
    node->proto.name = node->output = name;
    for (; *inputs; inputs++)
        node->inputs[node->proto.n_input++] = (char *)*inputs;
    node->proto.input = node->inputs;
    node->proto.n_output = 1;
    node->proto.output = &node->output;
    node->proto.attribute = node->attribute_list;
    return name;
}

static Onnx__AttributeProto *add_attribute(writer *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    if (self->status != XARXA_OK)
        return NULL;
    whole_node *node = (whole_node *)self->graph.node[self->graph.n_node - 1];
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

static const char *add_tensor(writer *self, char *name, int type, ProtobufCBinaryData data,
                              int rank, const int64_t *sizes)
{
    Onnx__TensorProto *added = copy_of(self, NULL, sizeof *added);
    int64_t *copy = copy_of(self, sizes, (size_t)rank * sizeof *sizes);
    Onnx__GraphProto *graph = &self->graph;
    if (!added || !append(self, (void *)&graph->initializer, &graph->n_initializer,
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

float *writer_room(writer *self, size_t count)
{
    return copy_of(self, NULL, count * sizeof(float));
}

const char *writer_parameter(writer *self, const parameter *p, const float *values)
{
    float *dense = writer_room(self, parameter_size(p));
    if (dense)
        parameter_export(p, dense, values);
    return writer_weights(self, p, dense);
}

const char *writer_weights(writer *self, const parameter *p, void *dense)
{
    const size_t count = parameter_size(p);
    char *name = p->name ? p->name : next_name(self, "Constant");
    ProtobufCBinaryData data = {count * sizeof(float), dense};
    if (self->status != XARXA_OK)
        return "";
    if (self->format == TYPE_F32 || p->is_statistic)
        return add_tensor(self, name, TYPE(FLOAT), data, p->rank, p->dimensions);

    /* Stored narrow and computed in float, which every runtime has for every operator. */
    self->status = stored_floats_narrow(data.data, count, self->format, name);
    data.len /= 2;
    const int type = self->format == TYPE_F16 ? TYPE(FLOAT16) : TYPE(BFLOAT16);
    const char *wide =
        NODE(self, "Cast", add_tensor(self, name, type, data, p->rank, p->dimensions));
    writer_integer(self, "to", TYPE(FLOAT));
    return wide;
}

static void describe_port(whole_port *port, const char *name, shape sample)
{
    int64_t sizes[4] = {0};
    onnx__tensor_shape_proto__init(&port->shape);
    port->shape.n_dim = 1 + (size_t)shape_axes(sample, sizes + 1);
    port->shape.dim = port->size_list;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        port->size_list[i] = &port->sizes[i];
        onnx__tensor_shape_proto__dimension__init(&port->sizes[i]);
        port->sizes[i].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        port->sizes[i].dim_value = sizes[i];
    }
    port->sizes[0].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    port->sizes[0].dim_param = (char *)"batch";
    onnx__type_proto__tensor__init(&port->tensor);
    port->tensor.has_elem_type = true;
    port->tensor.elem_type = TYPE(FLOAT);
    port->tensor.shape = &port->shape;
    onnx__type_proto__init(&port->type);
    port->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    port->type.tensor_type = &port->tensor;
    onnx__value_info_proto__init(&port->proto);
    port->proto.name = (char *)name;
    port->proto.type = &port->type;
    port->list[0] = &port->proto;
}

static xarxa_status attach_metadata(writer *self, Onnx__ModelProto *model, json_t *metadata)
{
    Onnx__StringStringEntryProto *entries;
    TRY(SCRATCH(&self->memory, entries, json_object_size(metadata)));
    model->metadata_props = (Onnx__StringStringEntryProto **)scratch_allocate(
        &self->memory, json_object_size(metadata), sizeof(void *));
    if (!model->metadata_props)
        return XARXA_ERROR_MEMORY;
    const char *key;
    const json_t *text;
    json_object_foreach(metadata, key, text)
    {
        onnx__string_string_entry_proto__init(entries);
        entries->key = (char *)key;
        entries->value = (char *)json_string_value(text);
        model->metadata_props[model->n_metadata_props++] = entries++;
    }
    return XARXA_OK;
}

xarxa_status writer_finish(writer *self, const network *network, json_t *metadata, const char *path)
{
    TRY(self->status);
    whole_port input, output;
    describe_port(&input, "input", network->input);
    describe_port(&output, "output", network_output(network));
    if (network->tokens > 0)
        input.tensor.elem_type = TYPE(INT64);
    Onnx__GraphProto graph = self->graph;
    graph.name = (char *)"xarxa";
    graph.n_input = graph.n_output = 1;
    graph.input = input.list;
    graph.output = output.list;
    graph.node[graph.n_node - 1]->output[0] = output.proto.name;

    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT, *opsets[] = {&opset};
    opset.domain = (char *)"";
    opset.has_version = true;
    opset.version = OPSET;
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.n_opset_import = 1;
    model.opset_import = opsets;
    model.producer_name = (char *)"xarxa";
    model.producer_version = (char *)XARXA_VERSION;
    model.graph = &graph;
    TRY(attach_metadata(self, &model, metadata));

    const size_t size = onnx__model_proto__get_packed_size(&model);
    if (size > INT32_MAX)
        return FAIL(XARXA_ERROR_INPUT,
                    "the model takes %s, and an ONNX file's limit is 2 GiB; use `precision=fp16`, "
                    "or safetensors",
                    text_bytes(size).text);
    uint8_t *bytes;
    TRY(SCRATCH(&self->memory, bytes, size));
    return file_replace_bytes(path, bytes, onnx__model_proto__pack(&model, bytes));
}

void writer_free(writer *self)
{
    free((void *)self->graph.node);
    free((void *)self->graph.initializer);
    scratch_free(&self->memory);
}
