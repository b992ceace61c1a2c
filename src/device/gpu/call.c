/* Finds out whether a vendor's library will take a product, and calls it. */
#include "device/gpu/lowering.h"

xarxa_status call_library(const gpu_step *step, device_buffer *scratch)
{
    gpu_product product = step->product;
    tensor *const operands[] = {&product.first, &product.second, &product.result};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (!operands[i]->buffer) {
            operands[i]->buffer = scratch;
            operands[i]->offset += COUNTER_BYTES;
        }
    return step->library->run(
        step->library, step->call, &product,
        (tensor){.buffer = scratch, .offset = COUNTER_BYTES + step->workspace_offset});
}

/* A library may offer an algorithm and then refuse to run it. So each call is made once while there
 * is still a choice, with its result in spare memory that is aligned like the true place. A
 * refusal is returned; a fault while it runs, which leaves the device unusable, is its `outcome`.
 */
static xarxa_status dry_run(device *device, gpu_step step, size_t result_size,
                            xarxa_status *outcome)
{
    tensor *result = &step.product.result;
    size_t bytes = ROUND_UP(step.workspace_offset + step.call->workspace_bytes, SCRATCH_ALIGNMENT);
    if (result->buffer) {
        *result =
            (tensor){.type = result->type, .offset = bytes + result->offset % SCRATCH_ALIGNMENT};
        bytes = result->offset + result_size * type_size(result->type);
    }
    device_buffer *spare;
    TRY(gpu_allocate(device, &spare, COUNTER_BYTES + bytes));
    const xarxa_status status = call_library(&step, spare);
    *outcome = gpu_wait(device);
    gpu_free(device, spare);
    return status;
}

xarxa_status find_call(gpu *self, gpu_step *step, size_t result_size)
{
    gpu_library *library = step->library;
    xarxa_status status = library->prepare(library, &step->call, &step->product),
                 outcome = XARXA_OK;
    if (status == XARXA_OK) {
        status = dry_run(&self->device, *step, result_size, &outcome);
        if (status == XARXA_OK && outcome == XARXA_OK)
            return XARXA_OK;
        library->release(library, step->call);
    }
    step->call = NULL;
    if (outcome != XARXA_OK) {
        error_prefix("the first call of %s", library->name);
        return outcome;
    }
    return status == XARXA_ERROR_DEVICE ? XARXA_OK : status;
}
