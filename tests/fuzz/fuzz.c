/* Chooses the target, by the argument --target=NAME, and has what all targets share. With
 * --accept an input that is refused is a failure, which shows that the seeds reach all the way. */
#define _GNU_SOURCE /* NOLINT: for memmem */
#include "fuzz.h"

#include "device/cpu/isa.h"
#include "filter/cpu/plan.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *argument;
    fuzz_target *run;
} targets[] = {
    {"--target=description", fuzz_description},
    {"--target=idx", fuzz_idx},
    {"--target=digits", fuzz_digits},
    {"--target=cifar", fuzz_cifar},
    {"--target=numpy", fuzz_numpy},
    {"--target=fann", fuzz_fann},
    {"--target=ts", fuzz_ts},
    {"--target=dates", fuzz_dates},
    {"--target=table", fuzz_table},
    {"--target=text", fuzz_text_file},
    {"--target=pnm", fuzz_pnm},
    {"--target=exif", fuzz_exif},
    {"--target=mask", fuzz_mask},
    {"--target=pairs", fuzz_pairs},
    {"--target=safetensors", fuzz_safetensors},
    {"--target=checkpoint", fuzz_checkpoint},
    {"--target=onnx", fuzz_onnx},
    {"--target=options", fuzz_options},
    {"--target=command", fuzz_command},
    {"--target=sweep", fuzz_sweep},
    {"--target=run", fuzz_run},
    {"--target=sensors", fuzz_sensors},
};

static fuzz_target *chosen;
static bool must_accept;

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature
int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    for (int i = 1; i < *count; i++) {
        must_accept |= strcmp((*arguments)[i], "--accept") == 0;
        for (size_t j = 0; j < COUNT_OF(targets); j++)
            chosen = strcmp((*arguments)[i], targets[j].argument) == 0 ? targets[j].run : chosen;
    }
    if (chosen)
        return 0;
    for (size_t j = 0; j < COUNT_OF(targets); j++)
        fprintf(stderr, "%s %s\n", j == 0 ? "give" : "  or", targets[j].argument);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    error_set("%s", "");
    const xarxa_status status = chosen((fuzz_input){bytes, size});
    REQUIRE(status == XARXA_OK || (!must_accept && *xarxa_error_message()));
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: broken: %s\nthe last message: %s\n", file, line, condition,
            xarxa_error_message());
    abort();
}

unsigned fuzz_take_choice(fuzz_input *input, unsigned count)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return *input->bytes++ % count;
}

fuzz_input fuzz_take_part(fuzz_input *input)
{
    static const char mark[] = "<part>";
    const uint8_t *end = memmem(input->bytes, input->size, mark, strlen(mark));
    const fuzz_input part = {input->bytes, end ? (size_t)(end - input->bytes) : input->size};
    const size_t taken = part.size + (end ? strlen(mark) : 0);
    *input = (fuzz_input){input->bytes + taken, input->size - taken};
    return part;
}

char *fuzz_text(fuzz_input input)
{
    char *text;
    REQUIRE_OK(ALLOCATE(text, input.size + 1));
    return memcpy(text, input.bytes, input.size);
}

void fuzz_write(const char *path, fuzz_input input)
{
    unlink(path);
    if (input.size == 0)
        return;
    FILE *file = fopen(path, "wbe");
    REQUIRE(file && fwrite(input.bytes, 1, input.size, file) == input.size && fclose(file) == 0);
}

/* ---- Stand-ins for parts of the library ---- */

size_t __wrap_system_memory_bytes(void); // NOLINT: the linker's name
size_t __wrap_system_memory_bytes(void)  // NOLINT
{
    return FUZZ_MEMORY;
}

/* One set of kernels is enough, and spares most of the build. */
xarxa_status cpu_isa_choose(const cpu_isa **isa)
{
    extern const cpu_isa cpu_isa_portable;
    *isa = &cpu_isa_portable;
    return XARXA_OK;
}

const filter_kernel *filter_kernel_for(const char *isa)
{
    extern const filter_kernel image_filter_portable;
    (void)isa;
    return &image_filter_portable;
}
