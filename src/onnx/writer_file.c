/* What stands around a graph's nodes: its inputs and outputs, the metadata, and the file. */
#include "onnx/writer.h"

#include "base/file.h"

enum { OPSET = 17, ML_OPSET = 2, IR_VERSION = 8 };

/* A port with the messages that it points to. */
typedef struct {
    Onnx__ValueInfoProto proto;
    Onnx__TypeProto type;
    Onnx__TypeProto__Tensor tensor;
    Onnx__TensorShapeProto shape;
    Onnx__TensorShapeProto__Dimension sizes[4], *size_list[4];
} whole_port;

port port_of_shape(const char *name, int type, shape sample)
{
    port result = {.name = name, .type = type};
    result.rank = shape_axes(sample, result.sizes);
    return result;
}

/* NULL after a failure. */
static Onnx__ValueInfoProto *describe_port(writer *self, const port *wanted)
{
    whole_port *made = writer_room(self, 1, sizeof *made);
    char *name = writer_free_name(self, wanted->name);
    if (self->status != XARXA_OK)
        return NULL;
    onnx__tensor_shape_proto__init(&made->shape);
    made->shape.n_dim = 1 + (size_t)wanted->rank;
    made->shape.dim = made->size_list;
    for (int i = 0; i <= wanted->rank; i++) {
        made->size_list[i] = &made->sizes[i];
        onnx__tensor_shape_proto__dimension__init(&made->sizes[i]);
        made->sizes[i].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        made->sizes[i].dim_value = i > 0 ? wanted->sizes[i - 1] : 0;
    }
    made->sizes[0].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    made->sizes[0].dim_param = (char *)"batch";
    onnx__type_proto__tensor__init(&made->tensor);
    made->tensor.has_elem_type = true;
    made->tensor.elem_type = wanted->type;
    made->tensor.shape = &made->shape;
    onnx__type_proto__init(&made->type);
    made->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    made->type.tensor_type = &made->tensor;
    onnx__value_info_proto__init(&made->proto);
    made->proto.name = name;
    made->proto.type = &made->type;
    made->proto.doc_string = (char *)wanted->remark;
    return &made->proto;
}

const char *writer_input(writer *self, port input)
{
    Onnx__ValueInfoProto *made = describe_port(self, &input);
    Onnx__GraphProto *graph = &self->graph;
    if (!made ||
        !writer_append(self, (void *)&graph->input, &graph->n_input, &self->input_capacity, made))
        return "";
    self->status = string_set_add(&self->input_names, &(int32_t){0}, made->name);
    return made->name;
}

const char *writer_output(writer *self, port output, const char *value)
{
    Onnx__GraphProto *graph = &self->graph;
    if (graph->n_node == 0 || graph->node[graph->n_node - 1]->output[0] != value)
        NODE(self, "Identity", value);
    Onnx__ValueInfoProto *made = describe_port(self, &output);
    if (!made || !writer_append(self, (void *)&graph->output, &graph->n_output,
                                &self->output_capacity, made))
        return "";
    return graph->node[graph->n_node - 1]->output[0] = made->name;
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

static Onnx__OperatorSetIdProto opset_of(const char *domain, int version)
{
    Onnx__OperatorSetIdProto result = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    result.domain = (char *)domain;
    result.has_version = true;
    result.version = version;
    return result;
}

xarxa_status writer_finish(writer *self, json_t *metadata, const char *path)
{
    TRY(self->status);
    self->graph.name = (char *)"xarxa";
    Onnx__OperatorSetIdProto usual = opset_of("", OPSET), ml = opset_of(ML_DOMAIN, ML_OPSET);
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.n_opset_import = 1 + (size_t)self->uses_ml;
    model.opset_import = (Onnx__OperatorSetIdProto *[]){&usual, &ml};
    model.producer_name = (char *)"xarxa";
    model.producer_version = (char *)XARXA_VERSION;
    model.graph = &self->graph;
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
