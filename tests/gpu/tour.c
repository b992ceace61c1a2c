/* gpu_tour DEVICE PRECISION BLOCK_SIZE FOLDER: launches every plain kernel of the ops, and the fast
 * ones on sequences, on cases small enough for a simulator. It prints the name of each program and
 * kernel that it launches, and writes the programs' sources to FOLDER. Results are not looked at:
 * that is for the conformance suite. */
#include "idle_library.h"

#include "base/file.h"
#include "conformance/cases.h"
#include "device/gpu/lowering.h"
#include "device/gpu/trial.h"

#include <string.h>

enum { DRAWS = 6000, VISITS = 2, MAX_KERNELS = 512, MAX_ELEMENTS = 4000, MAX_FLOPS = 30000 };

/* The device's own driver, and what has been overheard on the way to it. */
static const gpu_driver *real;
static const char *folder;
static struct {
    const void *handle;
    short_text name;
    int visits;
} known[MAX_KERNELS];

static size_t entry_of(const void *handle)
{
    size_t i = 0;
    while (i + 1 < MAX_KERNELS && known[i].handle && known[i].handle != handle)
        i++;
    known[i].handle = handle;
    return i;
}

static xarxa_status compile(gpu *self, gpu_program **program, const char *name, const char *source)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.cl", folder, name);
    TRY(file_replace_bytes(path, source, strlen(source)));
    TRY(real->compile(self, program, name, source));
    snprintf(known[entry_of(*program)].name.text, sizeof(short_text), "%s", name);
    return XARXA_OK;
}

static xarxa_status find_kernel(gpu *self, gpu_kernel **kernel, gpu_program *program,
                                const char *name)
{
    TRY(real->find_kernel(self, kernel, program, name));
    const short_text whole = known[entry_of(program)].name;
    snprintf(known[entry_of(*kernel)].name.text, sizeof(short_text), "%.32s %s", whole.text, name);
    return XARXA_OK;
}

/* Oclgrind learns a buffer's extent only from an upload, and takes the rest for undefined. Results
 * left unwritten are for the conformance suite to find, which poisons them. */
static xarxa_status fill_by_upload(gpu *self, gpu_stream *stream, device_buffer *buffer,
                                   size_t offset, uint8_t byte, size_t bytes)
{
    unsigned char *values;
    TRY(ALLOCATE(values, bytes));
    memset(values, byte, bytes);
    xarxa_status status = real->upload(self, stream, buffer, offset, values, bytes);
    if (status == XARXA_OK)
        status = real->finish(self, stream);
    free(values);
    return status;
}

static xarxa_status fill(device *self, op *visited, uint64_t key)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const size_t bytes = op_bytes(visited, slot);
        if (bytes == 0)
            continue;
        /* A buffer of its own, so that the simulator sees any step outside it. */
        TRY(gpu_allocate(self, &visited->tensors[slot].buffer, bytes));
        if (!op_reads(visited, slot))
            continue;
        unsigned char *values;
        TRY(ALLOCATE(values, bytes));
        case_fill(visited, slot, key + slot, values);
        const xarxa_status status =
            gpu_upload(self, visited->tensors[slot].buffer, 0, values, bytes);
        free(values);
        TRY(status);
    }
    return XARXA_OK;
}

/* Runs the op if it launches a kernel that has not had all its visits. */
static xarxa_status visit(device *self, op visited, uint64_t key)
{
    device_routine *handle;
    TRY(gpu_prepare(self, &handle, &visited, 1));
    const gpu_routine *routine = (const gpu_routine *)handle;
    bool wanted = false;
    for (size_t i = 0; i < routine->step_count; i++) {
        const gpu_step *step = &routine->steps[i];
        if (step->call)
            continue;
        const size_t entry = entry_of(step->move ? step->move->kernel : step->kernel);
        if (known[entry].visits == 0)
            puts(known[entry].name.text);
        wanted |= known[entry].visits++ < VISITS;
    }
    xarxa_status status = wanted ? fill(self, &visited, key) : XARXA_OK;
    if (wanted && status == XARXA_OK)
        status = gpu_run(self, handle);
    gpu_release(self, handle);
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        device_free(self, visited.tensors[slot].buffer);
    return status;
}

/* On sequences a value costs more, and only a table's sums need many to be cut into parts. */
static bool is_small(const op *self)
{
    const size_t share = self->kind >= OP_EMBEDDING && self->kind != OP_SUM_ROWS ? 8 : 1;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (op_elements(self, slot) > MAX_ELEMENTS / share)
            return false;
    return op_flops(self) * (double)share <= MAX_FLOPS;
}

/* A linear whose sums in one pass are long enough to be cut, which a small draw's seldom are. */
static op long_linear(product_pass pass)
{
    enum { LONG = 770, SHORT = 1 };
    op result = {.kind = pass == PASS_FORWARD ? OP_LINEAR : OP_LINEAR_BACKWARD,
                 .layer = "tour",
                 .batch = pass == PASS_WEIGHT_GRADIENT ? LONG : SKINNY_BATCH + 1,
                 .input = shape_flat(pass == PASS_FORWARD ? LONG : SHORT),
                 .output = shape_flat(pass == PASS_INPUT_GRADIENT ? LONG : SHORT),
                 .has_bias = true};
    result.tensors[SLOT_INPUT].type = result.tensors[SLOT_WEIGHTS].type = TYPE_F32;
    result.tensors[pass == PASS_FORWARD ? SLOT_INPUT : SLOT_GRADIENT].type = TYPE_F32;
    result.tensors[pass == PASS_WEIGHT_GRADIENT ? SLOT_WEIGHT_GRADIENT : SLOT_OUTPUT].type =
        TYPE_F32;
    return result;
}

static op narrowed(const device *self, op drawn, uint64_t key)
{
    if (type_is_half(self->precision))
        case_narrow(&drawn, self->precision, ~key);
    return drawn;
}

static xarxa_status visit_all(device *self, op_kind last)
{
    for (product_pass pass = PASS_FORWARD; pass <= PASS_WEIGHT_GRADIENT; pass++)
        TRY(visit(self, narrowed(self, long_linear(pass), 2), 2));
    for (op_kind kind = 0; kind <= last; kind++)
        for (uint64_t i = 0; i < DRAWS; i++) {
            const uint64_t key = random_at(kind, i);
            const op drawn = narrowed(self, case_op(kind, key), key);
            if (is_small(&drawn) && gpu_supports(self, &drawn))
                TRY(visit(self, drawn, key));
        }
    return gpu_wait(self);
}

/* The least that takes a fast kernel round its loop again, with more than one warp. */
static op small_sequence_op(op_kind kind)
{
    op result = {.kind = kind, .layer = "tour", .batch = 1, .has_bias = true};
    if (kind == OP_ATTENTION || kind == OP_ATTENTION_BACKWARD) {
        result.input = shape_sequence(33, 3 * 8);
        result.output = shape_sequence(33, 8);
        result.attention = (attention_setting){.heads = 1, .causal = true};
    } else if (kind == OP_RECURRENT || kind == OP_RECURRENT_BACKWARD) {
        result.input = shape_sequence(3, 4 * 10);
        result.output = shape_sequence(3, 10);
        result.tensors[SLOT_STATE].type = kind == OP_RECURRENT ? TYPE_F32 : TYPE_NONE;
    } else {
        result.input = result.output = shape_sequence(33, 24);
        result.row_norm = (row_norm_setting){0.1f, true};
    }
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const op_operand *operand = op_operand_of(&result, slot);
        if (operand->access == ACCESS_WRITE ||
            (operand->access != ACCESS_NONE && !operand->is_optional))
            result.tensors[slot].type = TYPE_F32;
    }
    return result;
}

/* The conformance suite's cases of these would take a simulator minutes. */
static xarxa_status visit_fast(gpu *self)
{
    static const op_kind kinds[] = {OP_ROW_NORM,  OP_ROW_NORM_BACKWARD,
                                    OP_ATTENTION, OP_ATTENTION_BACKWARD,
                                    OP_RECURRENT, OP_RECURRENT_BACKWARD};
    const kernel_policy usual = self->policy;
    xarxa_status status = XARXA_OK;
    self->policy = KERNELS_TENSOR;
    for (size_t i = 0; i < COUNT_OF(kinds) && status == XARXA_OK; i++)
        status = visit(&self->device, narrowed(&self->device, small_sequence_op(kinds[i]), 2), 2);
    self->policy = usual;
    return status;
}

/* Of the plain kernels against themselves. */
static xarxa_status visit_trial(gpu *self)
{
    const op tried = narrowed(&self->device, long_linear(PASS_FORWARD), 2);
    gpu_trial held;
    gpu_verdict verdict = {0};
    xarxa_status status = gpu_trial_open(&held, self, &tried);
    if (status == XARXA_OK)
        status = gpu_trial_run(&held, &verdict, (gpu_choice){.offer = NO_LIBRARY});
    gpu_trial_close(&held);
    return status;
}

static xarxa_status tour(device *opened)
{
    gpu *self = gpu_of(opened);
    if (!self)
        return FAIL(XARXA_ERROR_USAGE, "%s is not a GPU", opened->name);
    real = self->driver;
    gpu_driver overhearing = *real;
    overhearing.compile = compile;
    overhearing.find_kernel = find_kernel;
    overhearing.fill = fill_by_upload;
    self->driver = &overhearing;
    xarxa_status status = visit_all(opened, OP_KIND_COUNT - 1);
    if (status == XARXA_OK)
        status = visit_trial(self);
    if (status == XARXA_OK)
        status = visit_fast(self);

    gpu_library linear = idle_library;
    gpu_library conv = linear;
    self->linear_library = &linear;
    self->conv_library = &conv;
    self->libraries_take_all = opened->skips_trials = true;
    self->architecture = FIRST_WITH_BF16;
    if (status == XARXA_OK)
        status = visit_all(opened, OP_CONV_BACKWARD);
    self->linear_library = self->conv_library = NULL;
    self->driver = real;
    return status;
}

int main(int count, char **words)
{
    long long block_size;
    if (count != 5 || !text_parse_integer(words[3], &block_size)) {
        fputs("usage: gpu_tour DEVICE PRECISION BLOCK_SIZE FOLDER\n", stderr);
        return 2;
    }
    folder = words[4];
    device *opened;
    xarxa_status status = device_open(
        &opened, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, words[1], .gpu_libs = "none",
                                         .precision = words[2], .block_size = (int)block_size});
    if (status == XARXA_OK)
        status = tour(opened);
    device_close(opened);
    if (status != XARXA_OK)
        fprintf(stderr, "gpu_tour: %s\n", xarxa_error_message());
    return status != XARXA_OK;
}
