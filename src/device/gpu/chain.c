/* Writes a chain's program, has it checked, and launches it. */
#include "device/gpu/chain.h"

#include "base/message.h"

#include <string.h>

_Static_assert(sizeof(step_state) == CHAIN_STATE_FLOATS * sizeof(float), "a feed holds one");

static xarxa_status define_links(text_builder *text, const chain_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        const chain_words link = {.members = layout->links[i]};
        TRY(text_append(text, "#define LINK_%zu {{", i));
        for (size_t word = 0; word < COUNT_OF(link.words); word++)
            TRY(text_append(text, "%uu,", link.words[word]));
        TRY(text_append(text, "}}\n"));
    }
    return text_append(
        text, "#define GATHER_LINK LINK_0\n#define FIRST_LINK LINK_1\n#define LOSS_LINK LINK_%zu\n",
        layout->loss);
}

static xarxa_status define_lists(text_builder *text, const op *ops, size_t count)
{
    static const char *const functions[OP_KIND_COUNT] = {[OP_LINEAR] = "linear",
                                                         [OP_LINEAR_BACKWARD] = "input_gradient",
                                                         [OP_MAP] = "map",
                                                         [OP_LOSS] = "loss"};
    TRY(text_append(text, "#define EACH_LAYER(X)"));
    for (size_t i = 1; i < count; i++)
        if (ops[i].kind == OP_LINEAR)
            TRY(text_append(text, " X(LINK_%zu)", i));
    TRY(text_append(text, "\n#define EACH_LATER_LINK(X)"));
    for (size_t i = 2; i < count; i++) {
        if (op_has(&ops[i], SLOT_OUTPUT))
            TRY(text_append(text, " X(chain_%s, LINK_%zu)", functions[ops[i].kind], i));
        if (ops[i].updates)
            TRY(text_append(text, " X(chain_update, LINK_%zu)", i));
    }
    return text_append(text, "\n");
}

static xarxa_status define_all(text_builder *text, const gpu_chain *self, const op *ops)
{
    const chain_layout *layout = &self->layout;
    const op *loss = &ops[layout->loss];
    const struct {
        const char *name;
        size_t value;
    } numbers[] = {
        {"PRECISION", TYPE_F32},
        {"TOGETHER", self->together},
        {"BLOCKS", (size_t)layout->blocks},
        {"SLICE", (size_t)layout->slice},
        {"BATCH", (size_t)loss->batch},
        {"OUTPUTS", shape_size(loss->input)},
        {"FEEDS", layout->feeds},
        {"FEED_SIZE", layout->feed_size},
        {"WORK_SIZE", layout->work_size},
        {"SAMPLES_ARE_BYTES", ops[0].tensors[SLOT_INPUT].type == TYPE_U8},
        {"TARGETS_ARE_CLASSES", loss->tensors[SLOT_TARGETS].type == TYPE_I32},
        {"SCALES_TARGETS", op_has(loss, SLOT_SCALING)},
        {"WEIGHS_CLASSES", op_has(loss, SLOT_CLASS_WEIGHTS)},
        {"IS_CROSS_ENTROPY", loss->data.loss == LOSS_CE},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        TRY(text_append(text, "#define %s %zu\n", numbers[i].name, numbers[i].value));
    TRY(define_links(text, layout));
    return define_lists(text, ops, layout->count);
}

/* It is compiled as a backward linear, which brings it the epilogue and the optimiser of the
 * ordinary kernels. rows.cl then has no kernel, and brings the losses. */
static xarxa_status compile(gpu_chain *self, const op *ops)
{
    static const char *const files[] = {"rows", "chain_link", "chain_area", "chain_ops", "chain"};
    text_builder defines = {0}, source = {0};
    xarxa_status status = define_all(&defines, self, ops);
    for (size_t i = 0; i < COUNT_OF(files) && status == XARXA_OK; i++)
        status = gpu_append_file(&source, gpu_source_of(files[i]));
    const gpu_source file = {.name = "chain", .text = source.text};
    const gpu_unit unit = {.file = &file, .defines = defines.text, .op = OP_LINEAR_BACKWARD};
    if (status == XARXA_OK)
        status = gpu_find_kernel(self->gpu, &self->steps, &unit, "chain_steps");
    if (status == XARXA_OK && !self->together)
        status = gpu_find_kernel(self->gpu, &self->begin, &unit, "chain_begin");
    free(defines.text);
    free(source.text);
    return status;
}

static gpu_argument operand(const op *self, op_slot slot)
{
    return GPU_BUFFER(op_has(self, slot) ? self->tensors[slot].buffer : NULL);
}

static xarxa_status launch(const gpu_chain *self, gpu_kernel *kernel, const op *ops,
                           device_buffer *table, int first, int end, int count)
{
    gpu *gpu = self->gpu;
    const op *loss = &ops[self->layout.loss], *last = &ops[self->layout.count - 1];
    const gpu_argument arguments[] = {
        operand(ops, SLOT_INPUT),
        operand(loss, SLOT_TARGETS),
        operand(ops, SLOT_SCALING),
        operand(loss, SLOT_SCALING),
        operand(loss, SLOT_CLASS_WEIGHTS),
        operand(ops, SLOT_ORDER),
        operand(loss, SLOT_ORDER),
        operand(loss, SLOT_LOSSES),
        operand(last, SLOT_WEIGHTS),
        operand(last, SLOT_VELOCITY),
        operand(last, SLOT_SQUARES),
        GPU_BUFFER(table),
        GPU_BUFFER(self->areas),
        GPU_BUFFER(self->exchange),

        GPU_VALUE(first),
        GPU_VALUE(end),
        GPU_VALUE(count),
    };
    _Static_assert(COUNT_OF(arguments) <= GPU_MAX_ARGUMENTS, "the drivers have room for them");
    const gpu_launch grid = {.kernel = kernel,
                             .blocks = {(size_t)self->layout.blocks, 1},
                             .threads = gpu->side * gpu->side,
                             .arguments = arguments,
                             .argument_count = COUNT_OF(arguments)};
    const bool is_cooperative = self->together && self->layout.blocks > 1;
    if (is_cooperative)
        return gpu->driver->launch_together(gpu, gpu->stream, &grid);
    return gpu->driver->launch(gpu, gpu->stream, &grid);
}

xarxa_status chain_run(const gpu_chain *self, const op *ops, device_buffer *table, size_t count)
{
    const int steps = (int)count;
    if (!self->together)
        TRY(launch(self, self->begin, ops, table, 0, 0, steps));
    const int at_once = self->together || self->layout.blocks == 1 ? steps : 1;
    for (int step = 0; step < steps; step += at_once)
        TRY(launch(self, self->steps, ops, table, step, step + at_once, steps));
    return XARXA_OK;
}

static xarxa_status try_version(gpu_chain *self, const op **differing, const op *ops,
                                device_buffer *table, bool together)
{
    const size_t bytes = self->layout.blocks * self->layout.work_size * sizeof(float);
    self->together = together;
    TRY(compile(self, ops));
    if (!together)
        TRY(gpu_allocate(&self->gpu->device, &self->areas, bytes));
    return chain_check(self, differing, ops, table);
}

/* A card refuses to run more blocks together than it holds, which is no fault of anyone's. */
static xarxa_status build(gpu_chain *self, const op *ops, device_buffer *table)
{
    gpu *gpu = self->gpu;
    const size_t sums = op_elements(&ops[1], SLOT_OUTPUT) * self->layout.blocks;
    TRY(gpu_allocate(&gpu->device, &self->exchange, 2 * sums * sizeof(float)));
    const op *differing = NULL;
    xarxa_status status = XARXA_ERROR_DEVICE;
    if (gpu->driver->launch_together)
        status = try_version(self, &differing, ops, table, true);
    if (status == XARXA_ERROR_DEVICE && !gpu->failure[0])
        status = try_version(self, &differing, ops, table, false);
    TRY(status);
    if (differing)
        return FAIL(XARXA_ERROR_DEVICE, "it disagrees with the ordinary kernels at layer %s, %s",
                    differing->layer, op_name(differing->kind));
    return XARXA_OK;
}

xarxa_status chain_create(gpu_chain **self, gpu *gpu, const op *ops, size_t count,
                          device_buffer *table)
{
    gpu_chain *chain;
    *self = NULL;
    TRY(ALLOCATE(chain, 1));
    chain->gpu = gpu;
    const bool suits = chain_lay_out(&chain->layout, ops, count, gpu->side * gpu->side);
    const xarxa_status status = suits ? build(chain, ops, table) : XARXA_OK;
    if (suits && status == XARXA_OK) {
        *self = chain;
        return XARXA_OK;
    }
    chain_free(chain);
    if (status != XARXA_ERROR_DEVICE || gpu->failure[0])
        return status;
    call_note(WARNING CHAIN_NAME " is not used on device %s, so training is slower: %.*s\n",
              gpu->device.name, (int)strcspn(xarxa_error_message(), "\n"), xarxa_error_message());
    return XARXA_OK;
}

void chain_free(gpu_chain *self)
{
    if (!self)
        return;
    device_free(&self->gpu->device, self->areas);
    device_free(&self->gpu->device, self->exchange);
    free(self);
}
