/* Writes a model for others to read, with its weights in 32 or 16 bits. */
#include "base/precision.h"
#include "base/traps.h"
#include "model/model.h"

/* Batch norm's statistics stay as they are: a variance can be too small or too large for fp16. */
static xarxa_status narrow_file(safetensors *file, element_type format)
{
    for (size_t i = 0; i < file->count; i++) {
        stored_tensor *each = &file->tensors[i];
        if (!text_ends_with(each->name, ".weight") && !text_ends_with(each->name, ".bias"))
            continue;
        TRY(stored_floats_narrow(each->bytes, each->size / sizeof(float), format, each->name));
        each->type = format == TYPE_F16 ? "F16" : "BF16";
        each->size /= 2;
    }
    return XARXA_OK;
}

static xarxa_status write_safetensors(safetensors *file, const xarxa_model *model, const char *path,
                                      element_type format)
{
    TRY(model_export(file, model, model->values));
    if (format != TYPE_F32)
        TRY(narrow_file(file, format));
    return safetensors_write(file, path);
}

xarxa_status xarxa_model_export(const xarxa_model *model, const char *path,
                                const xarxa_export_options *options)
{
    HOLD_TRAPS();
    xarxa_export_options adopted;
    TRY(options_adopt(&adopted, sizeof adopted, options));
    element_type format;
    TRY(precision_parse(&format, adopted.precision, "precision"));
    call_notes_start();
    if (text_ends_with(path, ".onnx"))
        return model_export_onnx(model, path, format, adopted.complete);
    if (adopted.complete)
        return FAIL(XARXA_ERROR_USAGE,
                    "`complete` is for ONNX; a model file has its preprocessing");
    safetensors file = {0};
    const xarxa_status status = write_safetensors(&file, model, path, format);
    safetensors_free(&file);
    return status;
}
