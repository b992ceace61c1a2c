/* Prints a JSON line for each algorithm that cuBLASLt and cuDNN offer for one small product of
 * ones: its workspace, and the first value of its result, which should be 8. */
#include "device/gpu/gpu.h"

enum { CHANNELS = 8, FLOATS = 256, PART = FLOATS * sizeof(float) };

static xarxa_status run_offer(gpu *self, gpu_library *library, gpu_call *call, gpu_product product)
{
    float ones[2 * FLOATS], first = 0;
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    device_buffer *buffer;
    TRY(gpu_allocate(&self->device, &buffer, (size_t)3 * PART + call->workspace_bytes));
    product.first.buffer = product.second.buffer = product.result.buffer = buffer;
    xarxa_status status = gpu_upload(&self->device, buffer, 0, ones, sizeof ones);
    if (status == XARXA_OK)
        status = library->run(library, call, &product,
                              (tensor){.buffer = buffer, .offset = (size_t)3 * PART});
    if (status == XARXA_OK)
        status = gpu_download(&self->device, &first, buffer, product.result.offset, sizeof first);
    gpu_free(&self->device, buffer);
    printf("{\"library\": \"%s\", \"workspace\": %zu, \"first\": %g}\n", library->name,
           call->workspace_bytes, first);
    return status;
}

static xarxa_status run_offers(gpu *self, gpu_library *library, op_kind kind)
{
    const shape pixel = {CHANNELS, 1, 1, SHAPE_IMAGE};
    const op small = {.kind = kind,
                      .batch = 1,
                      .input = pixel,
                      .output = pixel,
                      .groups = 1,
                      .window = {.kernel = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}}};
    gpu_product product = {.op = &small,
                           .pass = PASS_FORWARD,
                           .rows = 1,
                           .inputs = CHANNELS,
                           .outputs = CHANNELS,
                           .first = {.type = TYPE_F32},
                           .second = {.type = TYPE_F32, .offset = PART},
                           .result = {.type = TYPE_F32, .offset = (size_t)2 * PART}};
    for (;; product.offer++) {
        gpu_call *call;
        xarxa_status status = library->prepare(library, &call, &product);
        if (status != XARXA_OK)
            return status == XARXA_ERROR_DEVICE ? XARXA_OK : status;
        status = run_offer(self, library, call, product);
        library->release(library, call);
        TRY(status);
    }
}

int main(void)
{
    device *card;
    xarxa_status status = device_open(
        &card, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = "cuda", .gpu_libs = "cudnn"});
    if (status == XARXA_OK)
        status = run_offers(gpu_of(card), gpu_of(card)->linear_library, OP_LINEAR);
    if (status == XARXA_OK)
        status = run_offers(gpu_of(card), gpu_of(card)->conv_library, OP_CONV);
    if (status != XARXA_OK)
        fprintf(stderr, "%s\n", xarxa_error_message());
    device_close(card);
    return status != XARXA_OK;
}
