/* Reads an ONNX file: the message, its metadata and its graph. */
#include "onnx/importer.h"

#include <inttypes.h>

/* The newest whose changes to our operators have been looked at. */
enum { LATEST_OPSET = 29 };

/* protobuf-c recurses into nested messages without limit, but allocates for each. Its allocator
 * therefore sees how deep the stack is, and can refuse long before it overflows. */
enum { MAX_STACK_BYTES = 32 << 10 };

typedef struct {
    scratch *memory;
    uintptr_t stack_start;
    bool out_of_memory;
} unpacking;

static void *allocate_piece(void *context, size_t size)
{
    unpacking *self = context;
    if (self->stack_start - (uintptr_t)__builtin_frame_address(0) > MAX_STACK_BYTES)
        return NULL;
    void *piece = scratch_allocate(self->memory, size, 1);
    self->out_of_memory |= !piece;
    return piece;
}

static void keep_piece(void *context, void *piece)
{
    (void)context;
    (void)piece;
}

static xarxa_status unpack(importer *self, const void *bytes, size_t size)
{
    if (size > INT32_MAX)
        return REFUSE(
            "the file is beyond ONNX's limit of 2 GiB; save its weights as external data");
    unpacking state = {&self->memory, (uintptr_t)__builtin_frame_address(0), false};
    self->proto = onnx__model_proto__unpack(
        &(ProtobufCAllocator){allocate_piece, keep_piece, &state}, size, bytes);
    if (state.out_of_memory)
        return XARXA_ERROR_MEMORY;
    if (!self->proto || !self->proto->graph)
        return REFUSE("this is not an ONNX model, or it is damaged; copy it again");
    for (size_t i = 0; i < self->proto->n_opset_import; i++)
        if (is_default_domain(self->proto->opset_import[i]->domain))
            self->opset = self->proto->opset_import[i]->version;
    return XARXA_OK;
}

static xarxa_status read_metadata(json_t **metadata, const Onnx__ModelProto *proto)
{
    *metadata = json_object();
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = proto->metadata_props[i];
        if (!entry->key || !entry->value)
            continue;
        text_repair_utf8(entry->key);
        TRY(json_put(*metadata, entry->key, json_text(entry->value)));
    }
    return XARXA_OK;
}

static xarxa_status import(importer *self, const void *bytes, size_t size)
{
    TRY(unpack(self, bytes, size));
    TRY(read_metadata(&self->content->metadata, self->proto));
    if (json_object_get(self->content->metadata, ONNX_MARK))
        mirror_find(self, self->proto->graph);
    TRY(graph_read(self, self->proto->graph));
    if (self->opset < 1)
        return REFUSE("it does not say which opset it is written in");
    if (self->opset <= LATEST_OPSET)
        return XARXA_OK;
    return text_append(&self->content->notes,
                       "opset %" PRId64 " is newer than this xarxa, which read it as %d\n",
                       self->opset, LATEST_OPSET);
}

xarxa_status onnx_import(onnx_content *content, const void *bytes, size_t size, const char *path)
{
    importer state = {.path = path, .content = content, .index = json_object()};
    const xarxa_status status = import(&state, bytes, size);
    json_decref(state.index);
    scratch_free(&state.memory);
    return status;
}
