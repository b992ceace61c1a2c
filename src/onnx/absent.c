/* What a build without protobuf-c does with ONNX files. */
#include "onnx/onnx.h"

static xarxa_status refuse(void)
{
    return FAIL(XARXA_ERROR_INPUT,
                "this xarxa was built without ONNX; install libonnx-dev, libprotobuf-c-dev and "
                "protobuf-c-compiler, and build it with -DXARXA_WITH_ONNX=ON");
}

xarxa_status onnx_import(onnx_content *content, const void *bytes, size_t size,
                         const onnx_request *request)
{
    (void)bytes;
    (void)size;
    (void)request;
    (void)content;
    return refuse();
}

xarxa_status onnx_export(const onnx_content *content, const onnx_surroundings *around,
                         const char *path, element_type format)
{
    (void)around;
    (void)content;
    (void)path;
    (void)format;
    return refuse();
}
