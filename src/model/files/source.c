/* Opens whatever holds a model or its weights: a model file, a state_dict, ONNX, a run's folder. */
#include "base/file.h"
#include "base/traps.h"
#include "model/model.h"

#include <string.h>

/* An ONNX model begins with its field 1, a number. A safetensors file that begins with the same
 * byte has its header's brace after a length whose top byte is zero. */
static bool is_onnx(const unsigned char *bytes, size_t size, const char *path)
{
    if (size > 8 && bytes[7] == 0 && bytes[8] == '{')
        return false;
    return (size > 0 && bytes[0] == 0x08) || (path && text_ends_with(path, ".onnx"));
}

static xarxa_status parse(model_source *self, const void *bytes, size_t size, bool must_be_whole)
{
    if (is_onnx(bytes, size, self->path))
        return model_import_onnx(&self->model, bytes, size, self->path, &self->hints);
    TRY(safetensors_parse(&self->tensors, bytes, size));
    if (!must_be_whole && !safetensors_is_ours(&self->tensors))
        return XARXA_OK;
    TRY(model_import(&self->model, &self->tensors));
    /* What was frozen belongs to the run that wrote the file, and only its resumption keeps it. */
    return model_freeze(self->model, NULL, NULL);
}

static xarxa_status read_file(model_source *self, const char *given, bool must_be_whole)
{
    if (!given)
        return FAIL(XARXA_ERROR_USAGE, "the model's path is NULL");
    TRY(text_format(&self->path, "%s%s", given, file_is_folder(given) ? "/model.safetensors" : ""));
    file_contents file;
    TRY(safetensors_read_bytes(&file, self->path));
    self->tensors.file = file.bytes;
    const xarxa_status status = parse(self, file.bytes, file.size, must_be_whole);
    if (status != XARXA_OK)
        error_prefix("%s", self->path);
    return status;
}

xarxa_status model_source_read(model_source *self, const char *path)
{
    TRY(read_file(self, path, false));
    if (self->tensors.header)
        return XARXA_OK;
    safetensors_free(&self->tensors);
    TRY(weights_export(&self->tensors, self->model->network, self->model->values, "", true));
    safetensors_sort(&self->tensors);
    return XARXA_OK;
}

void model_source_free(model_source *self)
{
    xarxa_model_free(self->model);
    safetensors_free(&self->tensors);
    free(self->path);
}

static xarxa_status take_model(xarxa_model **model, model_source *source, xarxa_status status)
{
    *model = NULL;
    if (status == XARXA_OK) {
        *model = source->model;
        source->model = NULL;
    }
    model_source_free(source);
    return status;
}

xarxa_status model_load_for(xarxa_model **model, const char *path, graph_hints hints)
{
    HOLD_TRAPS();
    model_source source = {.hints = hints};
    return take_model(model, &source, read_file(&source, path, true));
}

xarxa_status xarxa_model_load(xarxa_model **model, const char *path)
{
    return model_load_for(model, path, (graph_hints){0});
}

xarxa_status xarxa_model_load_memory(xarxa_model **model, const void *bytes, size_t size)
{
    HOLD_TRAPS();
    model_source source = {0};
    return take_model(model, &source, parse(&source, bytes, size, true));
}
