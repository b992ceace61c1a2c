/* Reads an ONNX file, in passes:
 *   read     graph.c links the nodes, and fold.c gives each its sizes and computes the constants
 *   prune    to what the chosen output needs
 *   rewrite  the runs of nodes that spell out a layer
 *   draft    translate.c follows each tensor as a view of a layer's output, and drafts the layers
 *   tidy     merges drafts
 *   finish   names them, and gives them to the network's builder, as a description would */
#include "base/message.h"
#include "onnx/import/drafts.h"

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

static xarxa_status unpack(importer *self, scratch *memory, const void *bytes, size_t size)
{
    if (size > INT32_MAX)
        return REFUSE(
            "the file is beyond ONNX's limit of 2 GiB; save its weights as external data");
    unpacking state = {memory, (uintptr_t)__builtin_frame_address(0), false};
    self->proto = onnx__model_proto__unpack(
        &(ProtobufCAllocator){allocate_piece, keep_piece, &state}, size, bytes);
    if (state.out_of_memory)
        return XARXA_ERROR_MEMORY;
    if (!self->proto || !self->proto->graph)
        return REFUSE("this is not an ONNX model, or it is damaged; copy it again");
    for (size_t i = 0; i < self->proto->n_opset_import; i++)
        if (is_default_domain(self->proto->opset_import[i]->domain))
            self->opset = self->proto->opset_import[i]->version;
    /* A graph of scikit-learn's operators alone need not name the default domain. */
    if (self->opset == 0 && self->proto->n_opset_import == 1 &&
        strcmp(or_empty(self->proto->opset_import[0]->domain), "ai.onnx.ml") == 0)
        self->opset = LATEST_OPSET;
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

static xarxa_status run_passes(importer *self)
{
    TRY(graph_read(self));
    TRY(outputs_choose(self));
    graph_prune(self);
    graph_rewrite(self);
    graph_prune(self);
    TRY(graph_draft(self));
    return drafts_finish(self);
}

/* `file` has what does not depend on where the batch is. `side` is the guess for free axes, and
 * becomes a better one, or 0. */
static xarxa_status read_graph(const importer *file, int batch_axis, int *side, bool *may_try_again)
{
    importer state = *file;
    onnx_content *content = state.content;
    free(content->notes.text);
    json_decref(content->classes);
    *content = (onnx_content){.metadata = content->metadata};
    state.batch_axis = batch_axis;
    state.guessed_side = *side;
    state.index = json_object();
    xarxa_status status = run_passes(&state);
    *may_try_again =
        status == XARXA_ERROR_INPUT && !content->network && inputs_may_have_steps_first(&state);
    if (status == XARXA_ERROR_INPUT && state.has_guessed_sizes)
        error_append("\nthe input's size is free, and was guessed; give `image_size`");
    *side = 0;
    if (status == XARXA_ERROR_INPUT && !content->network) {
        const char *refusal = scratch_text(&state.memory, "%s", xarxa_error_message());
        *side = refusal ? inputs_better_side(&state) : 0;
        status = refusal ? REFUSE("%s", refusal) : XARXA_ERROR_MEMORY;
    }
    json_decref(state.index);
    drafting_free(&state.drafting);
    scratch_free(&state.memory);
    return status;
}

/* A free length is often bounded by a table of positions, or was fixed further on by tracing. */
static xarxa_status find_side(const importer *file, int batch_axis, bool *may_try_again)
{
    enum { MOST_GUESSES = 6 };
    int side = 0;
    xarxa_status status = read_graph(file, batch_axis, &side, may_try_again);
    for (int guesses = 1; side > 0 && guesses < MOST_GUESSES; guesses++)
        status = read_graph(file, batch_axis, &side, may_try_again);
    return status;
}

/* Of two refusals, that for the usual place of the batch is given. */
static xarxa_status find_batch(const importer *file, scratch *memory)
{
    bool may_try_again;
    xarxa_status status = find_side(file, 0, &may_try_again);
    if (!may_try_again)
        return status;
    const char *refusal = scratch_text(memory, "%s", xarxa_error_message());
    status = refusal ? find_side(file, 1, &may_try_again) : XARXA_ERROR_MEMORY;
    return status == XARXA_ERROR_INPUT ? REFUSE("%s", refusal) : status;
}

static xarxa_status import(importer *file, scratch *memory, const void *bytes, size_t size)
{
    TRY(unpack(file, memory, bytes, size));
    TRY(read_metadata(&file->content->metadata, file->proto));
    file->is_own = json_object_get(file->content->metadata, ONNX_MARK) != NULL;
    if (file->is_own && json_object_get(file->content->metadata, ONNX_COMPLETE_MARK))
        return REFUSE("this graph was exported with `complete`, which is for other runtimes; use "
                      "the model that it came from, or export that without `complete`");
    file->is_traced = !file->is_own && json_object_get(file->content->metadata, ONNX_MODULE);
    if (file->is_own)
        mirror_find(file, file->proto->graph);
    TRY(find_batch(file, memory));
    if (file->opset < 1)
        return REFUSE("it does not say which opset it is written in");
    if (file->opset <= LATEST_OPSET)
        return XARXA_OK;
    return text_append(&file->content->notes,
                       "opset %" PRId64 " is newer than this xarxa, which read it as %d\n",
                       file->opset, LATEST_OPSET);
}

xarxa_status onnx_import(onnx_content *content, const void *bytes, size_t size,
                         const onnx_request *request)
{
    scratch memory = {0};
    const xarxa_status status = import(
        &(importer){.request = request, .content = content, .batch = 1}, &memory, bytes, size);
    scratch_free(&memory);
    return status;
}
