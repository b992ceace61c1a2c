/* Fuzz targets: each gives some bytes to one parser, uses what comes out, and aborts where a
 * promise is broken. They run in a scratch folder of their own. */
#ifndef XARXA_TESTS_FUZZ_FUZZ_H
#define XARXA_TESTS_FUZZ_FUZZ_H

#include "base/memory.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
} fuzz_input;

/* The status is the parser's verdict on the input. */
typedef xarxa_status fuzz_target(fuzz_input input);

fuzz_target fuzz_description, fuzz_idx, fuzz_digits, fuzz_cifar, fuzz_numpy, fuzz_fann, fuzz_ts,
    fuzz_table, fuzz_text_file, fuzz_dates, fuzz_pnm, fuzz_exif, fuzz_mask, fuzz_pairs,
    fuzz_safetensors, fuzz_checkpoint, fuzz_onnx, fuzz_options, fuzz_command, fuzz_sweep, fuzz_run,
    fuzz_sensors;

/* What the library is told that the machine has. A limit on the address space, which would
 * say so, cannot be set under AddressSanitizer. */
enum { FUZZ_MEMORY = 32 << 20 };

/* An input that has strayed into another target's format. */
#define NOT_OURS FAIL(XARXA_ERROR_INPUT, "the input is not of this target's format")

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call) REQUIRE((call) == XARXA_OK)
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Takes the first byte, which chooses among `count` cases. */
unsigned fuzz_take_choice(fuzz_input *input, unsigned count);

/* Takes all up to the next "<part>", or the end: one of several files. */
fuzz_input fuzz_take_part(fuzz_input *input);

/* A copy with a zero byte after it, for the caller to free. */
char *fuzz_text(fuzz_input input);

/* An empty input leaves no file. */
void fuzz_write(const char *path, fuzz_input input);

/* libFuzzer's entry points, which replay.c calls where there is no libFuzzer. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
