/* Makes random operands and compares results, both on the device. */
#include "device/gpu/trial.h"

#include <math.h>

enum { COMPARING_BLOCKS = 64, NUMBERS = 3 /* from each thread */ };

static xarxa_status launch(gpu *self, const char *name, size_t blocks,
                           const gpu_argument *arguments, int count)
{
    gpu_launch what = {.blocks = {blocks, 1},
                       .threads = self->block_size,
                       .arguments = arguments,
                       .argument_count = count};
    TRY(gpu_find_kernel(self, &what.kernel, &(gpu_unit){gpu_source_of("trial"), "", GPU_NO_OP},
                        name));
    return self->driver->launch(self, self->stream, &what);
}

xarxa_status gpu_fill(gpu *self, const op *owner, op_slot slot, uint32_t key, value_grid values)
{
    const tensor *operand = &owner->tensors[slot];
    const uint64_t offset = operand->offset;
    const int type = (int)operand->type, count = (int)op_elements(owner, slot);
    const gpu_argument arguments[] = {GPU_BUFFER(operand->buffer),
                                      GPU_VALUE(offset),
                                      GPU_VALUE(type),
                                      GPU_VALUE(count),
                                      GPU_VALUE(key),
                                      GPU_VALUE(values.least),
                                      GPU_VALUE(values.step),
                                      GPU_VALUE(values.levels)};
    return launch(self, "fill", DIVIDE_UP((size_t)count, (size_t)self->block_size), arguments,
                  COUNT_OF(arguments));
}

xarxa_status gpu_compare(gpu *self, gpu_difference *difference, const op *expected,
                         const op *actual, op_slot slot, float rounding)
{
    const tensor *operand = &expected->tensors[slot];
    const uint64_t offset = operand->offset;
    const int type = (int)operand->type, count = (int)op_elements(expected, slot);
    const size_t blocks = MIN(DIVIDE_UP((size_t)count, (size_t)self->block_size), COMPARING_BLOCKS);
    const size_t threads = blocks * (size_t)self->block_size,
                 bytes = threads * sizeof(float[NUMBERS]);
    float(*numbers)[NUMBERS];
    TRY(ALLOCATE(numbers, threads));
    device_buffer *results = NULL;
    xarxa_status status = gpu_allocate(&self->device, &results, bytes);
    const gpu_argument arguments[] = {GPU_BUFFER(results),
                                      GPU_BUFFER(operand->buffer),
                                      GPU_BUFFER(actual->tensors[slot].buffer),
                                      GPU_VALUE(offset),
                                      GPU_VALUE(type),
                                      GPU_VALUE(count),
                                      GPU_VALUE(rounding)};
    if (status == XARXA_OK)
        status = launch(self, "compare", blocks, arguments, COUNT_OF(arguments));
    if (status == XARXA_OK)
        status = gpu_download(&self->device, numbers, results, 0, bytes);
    *difference = (gpu_difference){0};
    for (size_t i = 0; i < threads; i++) {
        difference->greatest = fmax(difference->greatest, numbers[i][0]);
        difference->worst = fmax(difference->worst, numbers[i][1]);
        difference->different += numbers[i][2];
    }
    device_free(&self->device, results);
    free(numbers);
    return status;
}
