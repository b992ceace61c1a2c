/* The reference device's table of functions. */
#include "device/reference/reference.h"

#include "base/system.h"

extern const device_kind reference_device;

static reference_kernel *const kernels[OP_KIND_COUNT] = {
    [OP_GATHER] = reference_gather,
    [OP_LINEAR] = reference_linear,
    [OP_LINEAR_BACKWARD] = reference_linear_backward,
    [OP_POOL] = reference_pool,
    [OP_POOL_BACKWARD] = reference_pool_backward,
    [OP_NORM_STATISTICS] = reference_norm_statistics,
    [OP_NORM] = reference_norm,
    [OP_NORM_WEIGHT_GRADIENT] = reference_norm_weight_gradient,
    [OP_NORM_BACKWARD] = reference_norm_backward,
    [OP_MAP] = reference_map,
    [OP_SOFTMAX] = reference_softmax,
    [OP_SOFTMAX_BACKWARD] = reference_softmax_backward,
    [OP_MULTIPLY] = reference_multiply,
    [OP_MULTIPLY_SUM] = reference_multiply_sum,
    [OP_CONCAT] = reference_concat,
    [OP_SLICE] = reference_slice,
    [OP_TRANSPOSE] = reference_transpose,
    [OP_LOSS] = reference_loss,
    [OP_SQUARED_NORM] = reference_squared_norm,
    [OP_LOSS_SCALE] = reference_loss_scale,
    [OP_UPDATE] = reference_update,
    [OP_MOMENTUM] = reference_momentum,
    [OP_WEIGHTED_SUM] = reference_weighted_sum,
    [OP_MIRROR] = reference_mirror,
    [OP_RESIZE] = reference_resize,
    [OP_GROUP_NORM] = reference_group_norm,
    [OP_EXPAND] = reference_expand,
    [OP_RAMPS] = reference_expand,
    [OP_BLEND] = reference_linear,
    [OP_BLEND_BACKWARD] = reference_linear_backward,
    [OP_LOOKUP] = reference_linear,
    [OP_LOOKUP_BACKWARD] = reference_linear_backward,
    [OP_EMBEDDING] = reference_embedding,
    [OP_ADD_ROWS] = reference_add_rows,
    [OP_SUM_ROWS] = reference_sum_rows,
    [OP_MASK] = reference_mask,
    [OP_PICK] = reference_pick,
    [OP_PICK_BACKWARD] = reference_pick_backward,
    [OP_ROW_NORM] = reference_row_norm,
};

static const struct {
    reference_product *run;
    size_t (*room)(const op *self);
} products[OP_KIND_COUNT] = {
    [OP_CONV] = {reference_conv, reference_conv_room},
    [OP_CONV_BACKWARD] = {reference_conv_backward, reference_conv_room},
    [OP_RESIZE_BACKWARD] = {reference_resize_backward, reference_resize_room},
    [OP_GROUP_NORM_BACKWARD] = {reference_group_norm_backward, reference_weight_gradient_room},
    [OP_SEPARABLE] = {reference_separable, reference_separable_room},
    [OP_EMBEDDING_BACKWARD] = {reference_embedding_backward, reference_weight_gradient_room},
    [OP_ROW_NORM_BACKWARD] = {reference_row_norm_backward, reference_weight_gradient_room},
    [OP_ATTENTION] = {reference_attention, reference_attention_room},
    [OP_ATTENTION_BACKWARD] = {reference_attention_backward, reference_attention_room},
    [OP_CACHED_ATTENTION] = {reference_cached_attention, reference_attention_room},
    [OP_RECURRENT] = {reference_recurrent, reference_recurrent_room},
    [OP_RECURRENT_BACKWARD] = {reference_recurrent_backward, reference_recurrent_room},
};

typedef struct {
    const op *ops;
    size_t count;
    double room[];
} op_list;

static void run_op(op_list *list, const op *self)
{
    if (products[self->kind].run)
        products[self->kind].run(self, list->room);
    else
        kernels[self->kind](self);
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
    size_t room = 0;
    for (const op *each = ops; each < ops + count; each++)
        if (products[each->kind].room)
            room = MAX(room, products[each->kind].room(each));
    op_list *list = memory_allocate(1, sizeof *list + room * sizeof *list->room);
    if (!list)
        return XARXA_ERROR_MEMORY;
    *list = (op_list){ops, count};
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
    .release = release,
};
