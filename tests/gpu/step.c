/* gpu_step NETWORK BATCH PRECISION ARCHITECTURE LIBRARIES [FOLDER]: prepares a training step for a
 * card that is not there, and prints a line for each launch:
 *
 *     program kernel blocks flops pooled op layer
 *
 * `flops` and `pooled` are the op's, and a library's call has "-" for a program. PRECISION may be
 * tf32, and LIBRARIES is none or cudnn. The programs' sources go to FOLDER. Without one it starts
 * as on a card: it holds the trials, and compiles into the user's cache with the real NVRTC. */
#include "idle_driver.h"
#include "idle_library.h"

#include "device/cuda/cuda.h"
#include "device/gpu/lowering.h"
#include "plan/plan.h"

enum { ANY_DRIVER = 20000 };

static const char *folder;
static nvrtc compiler;

/* ---- A program's or a kernel's handle is its name ---- */

static void precompile(const gpu *self, const char *name, const char *source)
{
    if (!self->device.skips_trials)
        nvrtc_fill_cache(&compiler, name, source);
}

static xarxa_status compile(gpu *self, gpu_program **program, const char *name, const char *source)
{
    precompile(self, name, source);
    char *file;
    TRY(text_format(&file, "%s.cl", name));
    *program = (gpu_program *)file;
    if (!folder)
        return XARXA_OK;
    return file_replace_bytes(path_in(folder, file).text, source, strlen(source));
}

static xarxa_status find_kernel(gpu *self, gpu_kernel **kernel, gpu_program *program,
                                const char *name)
{
    (void)self;
    return text_format((char **)kernel, "%s %s", (const char *)program, name);
}

static void free_program(gpu *self, gpu_program *program)
{
    (void)self;
    free(program);
}

static void free_kernel(gpu *self, gpu_kernel *kernel)
{
    (void)self;
    free(kernel);
}

static const gpu_driver idle_driver = {.compile = compile,
                                       .precompile = precompile,
                                       .free_program = free_program,
                                       .find_kernel = find_kernel,
                                       .free_kernel = free_kernel,
                                       IDLE_FUNCTIONS};
static const device_kind idle_device = {.name = "idle", GPU_FUNCTIONS};

/* ---- The step ---- */

static void print_launches(const gpu_routine *routine)
{
    for (size_t i = 0; i < routine->step_count; i++) {
        const gpu_step *step = &routine->steps[i];
        const gpu_kernel *kernel = step->move ? step->move->kernel : step->kernel;
        printf("%s %zu %.0f %d %s %s\n", step->call ? "- library" : (const char *)kernel,
               step->blocks[0] * step->blocks[1], op_flops(step->op), step->op->pooled,
               op_definitions[step->op->kind].symbol, step->op->layer);
    }
}

static xarxa_status print_step(gpu *card, const network *net, int batch)
{
    static char buffers[4]; /* only their addresses matter */
    device_buffer *const memory = (device_buffer *)buffers;
    const tensor floats = {TYPE_F32, .buffer = (device_buffer *)(buffers + 1)};
    const tensor integers = {TYPE_I32, .buffer = floats.buffer};
    const tensor weights = {TYPE_F32, .buffer = (device_buffer *)(buffers + 2)};
    const tensor gradient = {TYPE_F32, .buffer = (device_buffer *)(buffers + 3)};
    const element_type precision = card->device.precision;
    plan_setting setting = {.network = net,
                            .device = &card->device,
                            .state = {.weights = weights,
                                      .step = {TYPE_U8, .buffer = floats.buffer},
                                      .gradient = gradient},
                            .result = net->count - 1,
                            .optimizer = {.kind = OPTIMIZER_SGD}};
    if (type_is_half(precision))
        setting.state.rounded = (tensor){precision, .buffer = weights.buffer};
    if (precision == TYPE_F16)
        setting.state.scaler = setting.state.earlier_statistics = floats;
    const plan_data data = {.rows = (size_t)batch,
                            .positions = (size_t)batch,
                            .samples = floats,
                            .input_scaling = floats,
                            .targets = integers,
                            .order = integers,
                            .losses = floats};
    plan *step;
    TRY(plan_create(&step, &setting,
                    (plan_request){.goal = PLAN_STEP, .batch = batch, .data = &data}));
    const xarxa_status status = plan_bind(step, &card->device, memory);
    for (size_t i = 0; status == XARXA_OK && i < step->stage_count; i++)
        print_launches((const gpu_routine *)step->stages[i].routine);
    plan_free(step, &card->device);
    return status;
}

int main(int count, char **words)
{
    long long batch, architecture;
    if (count < 6 || count > 7 || !text_parse_integer(words[2], &batch) ||
        !text_parse_integer(words[4], &architecture)) {
        fputs("usage: gpu_step NETWORK BATCH PRECISION ARCHITECTURE LIBRARIES [FOLDER]\n", stderr);
        return 2;
    }
    folder = words[6];
    const element_type precision = strcmp(words[3], "fp16") == 0   ? TYPE_F16
                                   : strcmp(words[3], "bf16") == 0 ? TYPE_BF16
                                                                   : TYPE_F32;
    gpu card = {
        .device = {.kind = &idle_device, .precision = precision, .skips_trials = folder != NULL},
        .driver = &idle_driver,
        .architecture = (int)architecture,
        .blocks_can_merge = true};
    gpu_library library = idle_library;
    if (strcmp(words[5], "cudnn") == 0)
        card.linear_library = card.conv_library = &library;
    network *net = NULL;
    text_builder notes = {0};
    xarxa_status status = gpu_start(
        &card,
        &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .tf32 = strcmp(words[3], "tf32") == 0},
        1024);
    if (status == XARXA_OK && !folder)
        status = nvrtc_open(&compiler, ANY_DRIVER, (int)architecture);
    if (status == XARXA_OK)
        status = network_open(&net, words[1], (network_fit){0}, &notes);
    if (status == XARXA_OK)
        status = print_step(&card, net, (int)batch);
    if (status != XARXA_OK)
        fprintf(stderr, "gpu_step: %s\n", xarxa_error_message());
    network_free(net);
    free(notes.text);
    gpu_free_programs(&card);
    gpu_stop_choosing(&card);
    nvrtc_close(&compiler);
    return status != XARXA_OK;
}
