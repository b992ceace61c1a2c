/* gpu_batches DEVICE PRECISION: gathers augmented batches of CIFAR's shape on a device and on
 * `cpu`, and fails unless they are the same bytes. The scaling is exact, so that a fused
 * multiply-add changes nothing. */
#include "device/device.h"

#include <string.h>

enum { ROWS = 40, BATCH = 24, SIZE = 3 * 32 * 32 };

static xarxa_status gather_on(device *self, op *gather, void *batch)
{
    static uint8_t samples[ROWS * SIZE];
    int32_t order[ROWS];
    for (size_t i = 0; i < sizeof samples; i++)
        samples[i] = (uint8_t)random_at(1, i);
    for (int i = 0; i < ROWS; i++)
        order[i] = i * 7 % ROWS;
    const float scaling[2][16] = {{0x1p-6f, 0x1p-5f, 0x1p-7f}, {-2, -3, -1}};
    const uint8_t fill[16] = {125, 123, 114};
    const step_state step = {.random_key = random_at(2, 0), .position = ROWS - BATCH};
    const void *const contents[SLOT_COUNT] = {
        [SLOT_INPUT] = samples, [SLOT_ORDER] = order, [SLOT_SCALING] = scaling,
        [SLOT_FILL] = fill,     [SLOT_STEP] = &step,  [SLOT_OUTPUT] = batch};
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (op_has(gather, slot))
            TRY(device_copy_in(self, &gather->tensors[slot].buffer, contents[slot],
                               op_bytes(gather, slot)));
    device_routine *routine;
    TRY(self->kind->prepare(self, &routine, gather, 1));
    const xarxa_status status = self->kind->run(self, routine);
    device_release(self, routine);
    TRY(status);
    return self->kind->download(self, batch, gather->tensors[SLOT_OUTPUT].buffer, 0,
                                op_bytes(gather, SLOT_OUTPUT));
}

static xarxa_status compare(device *const devices[2], augmentation moves)
{
    static float batches[2][BATCH * SIZE];
    size_t bytes = 0;
    for (int i = 0; i < 2; i++) {
        op gather = {
            .kind = OP_GATHER,
            .layer = "input",
            .batch = BATCH,
            .input = moves.shape,
            .output = moves.shape,
            .data = {
                .rows = ROWS, .positions = ROWS, .planar = moves.planar, .augmentation = moves}};
        tensor *tensors = gather.tensors;
        tensors[SLOT_INPUT].type = tensors[SLOT_STEP].type = TYPE_U8;
        tensors[SLOT_FILL].type = moves.cutout ? TYPE_U8 : TYPE_NONE;
        tensors[SLOT_ORDER].type = TYPE_I32;
        tensors[SLOT_SCALING].type = TYPE_F32;
        tensors[SLOT_OUTPUT].type = devices[i]->precision;
        bytes = op_bytes(&gather, SLOT_OUTPUT);
        memset(batches[i], 0xFE + i, bytes);
        const xarxa_status status = gather_on(devices[i], &gather, batches[i]);
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            device_free(devices[i], tensors[slot].buffer);
        TRY(status);
    }
    if (memcmp(batches[0], batches[1], bytes) != 0)
        return FAIL(XARXA_ERROR_DEVICE,
                    "the batches differ: flip %d, crop %d, cutout %d, planar %d", moves.flip,
                    moves.crop, moves.cutout, moves.planar);
    return XARXA_OK;
}

int main(int count, char **words)
{
    if (count != 3) {
        fputs("usage: gpu_batches DEVICE PRECISION\n", stderr);
        return 2;
    }
    const shape image = {3, 32, 32, SHAPE_IMAGE};
    const augmentation choices[] = {
        {.flip = true, .crop = true, .planar = true, .shape = image},
        {.flip = true, .crop = true, .cutout = true, .shape = image},
    };
    device *devices[2] = {NULL};
    xarxa_status status = XARXA_OK;
    for (int i = 0; i < 2 && status == XARXA_OK; i++)
        status = device_open(&devices[i],
                             &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, i ? "cpu" : words[1],
                                                     .precision = words[2]});
    for (size_t i = 0; i < COUNT_OF(choices) && status == XARXA_OK; i++)
        status = compare(devices, choices[i]);
    device_close(devices[0]);
    device_close(devices[1]);
    if (status != XARXA_OK)
        fprintf(stderr, "gpu_batches: %s\n", xarxa_error_message());
    return status != XARXA_OK;
}
