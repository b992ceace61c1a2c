/* An int8 model on a Cortex-M4, with no operating system. The debugger's host stands in for a
 * sensor and a display: it has the samples in samples.bin, and is sent the integers of each. */
#include "model.h"

#include <stdint.h>
#include <string.h>

/* ---- Semihosting: requests to the debugger, or to qemu ---- */

enum { HOST_OPEN = 0x01, HOST_PRINT = 0x04, HOST_READ = 0x06, HOST_EXIT = 0x18 };
enum { READ_BINARY = 1, EXIT_DONE = 0x20026, EXIT_FAULT = 0x20023 };

static int ask_host(int request, uintptr_t argument)
{
    register int r0 __asm__("r0") = request;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void print_number(int number, char after)
{
    char text[16] = {[14] = after}, *start = text + 14;
    for (int rest = number < 0 ? -number : number; rest > 0 || start == text + 14; rest /= 10)
        *--start = (char)('0' + rest % 10);
    if (number < 0)
        *--start = '-';
    ask_host(HOST_PRINT, (uintptr_t)start);
}

/* ---- The program ---- */

/* A sample's floats are not needed once it is quantised, so they can lie in the workspace. */
static union {
    float sample[MODEL_INPUTS];
    char workspace[MODEL_WORKSPACE_BYTES];
} memory;
static model_level inputs[MODEL_INPUT_LEVELS];
static short outputs[MODEL_OUTPUT_LEVELS];

static int predict_samples(void)
{
    static const char name[] = "samples.bin";
    const uintptr_t open[] = {(uintptr_t)name, READ_BINARY, sizeof name - 1};
    const int file = ask_host(HOST_OPEN, (uintptr_t)open);
    if (file < 0) {
        ask_host(HOST_PRINT, (uintptr_t) "cannot open samples.bin\n");
        return EXIT_FAULT;
    }
    const uintptr_t read[] = {(uintptr_t)file, (uintptr_t)memory.sample, sizeof memory.sample};
    while (ask_host(HOST_READ, (uintptr_t)read) == 0) {
        model_quantize(inputs, memory.sample);
        model_predict_levels(outputs, inputs, memory.workspace);
        for (int i = 0; i < MODEL_OUTPUT_LEVELS; i++)
            print_number(outputs[i], i + 1 < MODEL_OUTPUT_LEVELS ? ' ' : '\n');
    }
    return EXIT_DONE;
}

/* ---- Starting up, with the addresses of cortex_m4.ld ---- */

extern char stack_top[], data_start[], data_end[], data_in_flash[], bss_start[], bss_end[];

void reset(void)
{
    *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* CPACR: switches the FPU on */
    __asm__ volatile("dsb; isb");
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    ask_host(HOST_EXIT, (uintptr_t)predict_samples());
}

static void fault(void)
{
    ask_host(HOST_EXIT, EXIT_FAULT);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
