/* The reference device's table of functions. */
#include "device/reference/reference.h"

#include "base/system.h"

extern const device_kind reference_device;

static const struct {
    reference_kernel *run;
    reference_scratch_kernel *run_with_scratch;
    reference_scratch_size *scratch;
} kernels[OP_KIND_COUNT] = {
    [OP_GATHER] = {.run = reference_gather},
    [OP_LINEAR] = {.run = reference_linear},
    [OP_LINEAR_BACKWARD] = {.run = reference_linear_backward},
    [OP_CONV] = {NULL, reference_conv, reference_conv_scratch},
    [OP_CONV_BACKWARD] = {NULL, reference_conv_backward, reference_conv_scratch},
    [OP_POOL] = {.run = reference_pool},
    [OP_POOL_BACKWARD] = {.run = reference_pool_backward},
    [OP_NORM_STATISTICS] = {.run = reference_norm_statistics},
    [OP_NORM] = {.run = reference_norm},
    [OP_NORM_WEIGHT_GRADIENT] = {.run = reference_norm_weight_gradient},
    [OP_NORM_BACKWARD] = {.run = reference_norm_backward},
    [OP_MAP] = {.run = reference_map},
    [OP_SOFTMAX] = {.run = reference_softmax},
    [OP_SOFTMAX_BACKWARD] = {.run = reference_softmax_backward},
    [OP_MULTIPLY] = {.run = reference_multiply},
    [OP_MULTIPLY_SUM] = {.run = reference_multiply_sum},
    [OP_CONCAT] = {.run = reference_concat},
    [OP_SLICE] = {.run = reference_slice},
    [OP_TRANSPOSE] = {.run = reference_transpose},
    [OP_LOSS] = {.run = reference_loss},
    [OP_SQUARED_NORM] = {.run = reference_squared_norm},
    [OP_LOSS_SCALE] = {.run = reference_loss_scale},
    [OP_UPDATE] = {.run = reference_update},
    [OP_MOMENTUM] = {.run = reference_momentum},
    [OP_WEIGHTED_SUM] = {.run = reference_weighted_sum},
    [OP_MIRROR] = {.run = reference_mirror},
    [OP_RESIZE] = {.run = reference_resize},
    [OP_RESIZE_BACKWARD] = {NULL, reference_resize_backward, reference_resize_scratch},
    [OP_GROUP_NORM] = {.run = reference_group_norm},
    [OP_GROUP_NORM_BACKWARD] = {NULL, reference_group_norm_backward,
                                reference_weight_gradient_scratch},
    [OP_EXPAND] = {.run = reference_expand},
    [OP_LOOKUP] = {.run = reference_linear},
    [OP_LOOKUP_BACKWARD] = {.run = reference_linear_backward},
    [OP_SEPARABLE] = {NULL, reference_separable, reference_separable_scratch},
    [OP_EMBEDDING] = {.run = reference_embedding},
    [OP_EMBEDDING_BACKWARD] = {NULL, reference_embedding_backward,
                               reference_weight_gradient_scratch},
    [OP_ADD_ROWS] = {.run = reference_add_rows},
    [OP_SUM_ROWS] = {.run = reference_sum_rows},
    [OP_MASK] = {.run = reference_mask},
    [OP_PICK] = {.run = reference_pick},
    [OP_PICK_BACKWARD] = {.run = reference_pick_backward},
    [OP_ROW_NORM] = {.run = reference_row_norm},
    [OP_ROW_NORM_BACKWARD] = {NULL, reference_row_norm_backward, reference_weight_gradient_scratch},
    [OP_ATTENTION] = {NULL, reference_attention, reference_attention_scratch},
    [OP_ATTENTION_BACKWARD] = {NULL, reference_attention_backward, reference_attention_scratch},
    [OP_CACHED_ATTENTION] = {NULL, reference_cached_attention, reference_attention_scratch},
    [OP_RECURRENT] = {NULL, reference_recurrent, reference_recurrent_scratch},
    [OP_RECURRENT_BACKWARD] = {NULL, reference_recurrent_backward, reference_recurrent_scratch},
    [OP_RAMPS] = {.run = reference_expand},
    [OP_BLEND] = {.run = reference_linear},
    [OP_BLEND_BACKWARD] = {.run = reference_linear_backward},
};

typedef struct {
    const op *ops;
    size_t count, scratch_size;
    double scratch[];
} op_list;

static void run_op(op_list *list, const op *self)
{
    if (kernels[self->kind].run)
        kernels[self->kind].run(self);
    else
        kernels[self->kind].run_with_scratch(self, list->scratch);
}

static xarxa_status open_device(device **self, int index, const xarxa_device_options *options)
{
    (void)index;
    (void)options;
    TRY(ALLOCATE(*self, 1));
    host_describe(*self, &reference_device);
    return XARXA_OK;
}

static void close_device(device *self)
{
    free(self);
}

static bool supports(const device *self, const op *fused)
{
    (void)self;
    (void)fused;
    return true;
}

static xarxa_status prepare(device *self, device_routine **routine, const op *ops, size_t count)
{
    (void)self;
    size_t scratch = 0;
    for (const op *each = ops; each < ops + count; each++)
        if (kernels[each->kind].scratch)
            scratch = MAX(scratch, kernels[each->kind].scratch(each));
    op_list *list = memory_allocate(1, sizeof *list + scratch * sizeof *list->scratch);
    if (!list)
        return XARXA_ERROR_MEMORY;
    *list = (op_list){ops, count, scratch};
    *routine = (device_routine *)list;
    return XARXA_OK;
}

static xarxa_status run(device *self, device_routine *routine)
{
    (void)self;
    op_list *list = (op_list *)routine;
    for (size_t i = 0; i < list->count; i++)
        run_op(list, &list->ops[i]);
    return XARXA_OK;
}

static xarxa_status time_op(device *self, device_routine *routine, size_t index, op_timing *timing)
{
    (void)self;
    const op *timed = &((const op_list *)routine)->ops[index];
    const double start = system_seconds();
    run_op((op_list *)routine, timed);
    *timing = (op_timing){system_seconds() - start, op_name(timed->kind), 1};
    return XARXA_OK;
}

static xarxa_status poison_scratch(device *self, device_routine *routine)
{
    (void)self;
    op_list *list = (op_list *)routine;
    for (size_t i = 0; i < list->scratch_size; i++)
        list->scratch[i] = NAN;
    return XARXA_OK;
}

static void release(device *self, device_routine *routine)
{
    (void)self;
    free(routine);
}

const device_kind reference_device = {
    .name = "reference",
    .open = open_device,
    .close = close_device,
    HOST_MEMORY_FUNCTIONS,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .time = time_op,
    .poison_scratch = poison_scratch,
    .release = release,
};
