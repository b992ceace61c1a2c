/* Runs an integer model's routines. It compiles the very kernels that are exported, so what is
 * measured here is what the C file gives. */
#include "export/int8/int8.h"

typedef signed char value;

#include "export/kernels/add_integers.h"
#include "export/kernels/convolve_integers.h"
#include "export/kernels/copy_runs.h"
#include "export/kernels/dequantize.h"
#include "export/kernels/fill.h"
#include "export/kernels/filter_integers.h"
#include "export/kernels/look_up.h"
#include "export/kernels/mean_integers.h"
#include "export/kernels/mirror.h"
#include "export/kernels/multiply_integers.h"
#include "export/kernels/pool_greatest.h"
#include "export/kernels/quantize.h"
#include "export/kernels/quantize_ramps.h"
#include "export/kernels/requantize.h"
#include "export/kernels/resize_integers.h"
#include "export/kernels/resize_nearest.h"
#include "export/kernels/softmax.h"
#include "export/kernels/softmax_planes.h"
#include "export/kernels/transpose.h"

enum { MOST_ARGUMENTS = 10 };

/* X(kernel, its arguments: `a` has the arrays, and `n` the numbers) */
#define KERNELS(X)                                                             \
    X(add_integers, a[0], a[1], a[2], a[3], n[4])                              \
    X(convolve_integers, a[0], a[1], a[2], a[3], a[4], a[5], a[6], n[7], a[8]) \
    X(copy_runs, a[0], a[1], n[2], n[3], n[4], n[5])                           \
    X(dense_integers, a[0], a[1], a[2], a[3], a[4], a[5], n[6], n[7], n[8])    \
    X(fill, a[0], n[1], (value)n[2])                                           \
    X(filter_integers, a[0], a[1], a[2], a[3], a[4], a[5])                     \
    X(look_up, a[0], a[1], a[2], n[3])                                         \
    X(mean_integers, a[0], a[1], a[2], a[3], n[4], n[5])                       \
    X(mirror, a[0], a[1], n[2], n[3], n[4])                                    \
    X(multiply_integers, a[0], a[1], a[2], a[3], n[4], n[5])                   \
    X(pool_greatest, a[0], a[1], a[2])                                         \
    X(quantize, a[0], a[1], a[2], a[3], a[4], a[5], a[6], n[7], n[8], n[9])    \
    X(quantize_ramps, a[0], a[1], a[2], n[3])                                  \
    X(requantize, a[0], a[1], a[2], a[3], n[4], n[5], n[6])                    \
    X(resize_integers, a[0], a[1], a[2])                                       \
    X(resize_nearest, a[0], a[1], a[2])                                        \
    X(transpose, a[0], a[1], n[2], n[3], n[4])

#define DEFINE_CALLER(kernel, ...)                          \
    static void call_##kernel(void *const *a, const int *n) \
    {                                                       \
        (void)n;                                            \
        kernel(__VA_ARGS__);                                \
    }
KERNELS(DEFINE_CALLER)

#define CALLER(kernel, ...) {#kernel, call_##kernel},
static const struct {
    const char *name;
    void (*call)(void *const *arrays, const int *numbers);
} callers[] = {KERNELS(CALLER)};

static void run(const routine *self, void *outputs, const void *inputs, char *memory)
{
    for (const call *next = self->calls; next < self->calls + self->call_count; next++) {
        void *arrays[MOST_ARGUMENTS];
        int numbers[MOST_ARGUMENTS];
        for (size_t i = 0; i < next->count; i++) {
            const argument *given = &self->arguments[next->first + i];
            char *start =
                given->kind == ARGUMENT_CONSTANT  ? self->source->constants[given->number].values
                : given->kind == ARGUMENT_TENSOR  ? memory + self->tensors[given->number].offset
                : given->kind == ARGUMENT_INPUTS  ? (void *)inputs
                : given->kind == ARGUMENT_OUTPUTS ? outputs
                                                  : NULL;
            arrays[i] = start ? start + given->offset * given->element : NULL;
            numbers[i] = (int)given->number;
        }
        for (size_t i = 0; i < COUNT_OF(callers); i++)
            if (strcmp(callers[i].name, next->kernel.text) == 0)
                callers[i].call(arrays, numbers);
    }
}

static size_t input_bytes(const integer_model *model)
{
    return ROUND_UP(model->input_count * model->input_size, CACHE_LINE);
}

static size_t output_bytes(const integer_model *model)
{
    return ROUND_UP(shape_size(model->result) * sizeof(short), CACHE_LINE);
}

size_t interpreter_workspace_bytes(const integer_model *model)
{
    return input_bytes(model) + output_bytes(model) +
           ROUND_UP(model->network.workspace_bytes, CACHE_LINE);
}

static void run_softmax(float *values, const layer *last, bool is_planar)
{
    const int pixels = (int)shape_pixels(last->input), channels = last->input.channels;
    if (is_planar)
        softmax_planes(values, channels, pixels, last->kind->gives_log_shares);
    else
        softmax(values, pixels, channels, last->kind->gives_log_shares);
}

void interpret(float *outputs, const float *inputs, const integer_model *model, bool is_planar,
               void *workspace)
{
    void *results = (char *)workspace + input_bytes(model);
    char *memory = (char *)results + output_bytes(model);
    run(&model->quantize, workspace, inputs, memory);
    run(&model->network, results, workspace, memory);
    dequantize(outputs, results, (float)model->output_step, (int)shape_pixels(model->result),
               model->result.channels, is_planar);
    if (model->softmax)
        run_softmax(outputs, model->softmax, is_planar);
}
