/* Cooperative launches, whose blocks wait for each other. A block runs as far as it can, and gives
 * way only when a thread polls in vain. Its shared memory is the module's zeroed data, which is put
 * aside meanwhile, and is full of NaN at first. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include "fibre.h"
#include "host_cuda.h"
#include "stand_in.h"

#include <link.h>

enum { MAX_BLOCKS = 132, MAX_THREADS = 1024, TOO_LARGE = 720 };

typedef struct {
    const host_kernel *kernel;
    unsigned blocks, threads;
    _Alignas(16) char values[32][16];
} launch;

typedef enum { AT_BARRIER, POLLING, DONE } pause_reason;

typedef struct {
    char *data;
    unsigned waiting, done; /* threads at the barrier that it has come to; and at the end */
} block;

static fibre fibres[MAX_BLOCKS][MAX_THREADS];
static const host_kernel *kernel_now;
static void *arguments_now[32];
static pause_reason reason;
static bool has_polled, has_progress;
static char *module_data;
static size_t module_bytes;

static void give_way(pause_reason why)
{
    reason = why;
    fibre_yield();
}

static void barrier(void)
{
    give_way(AT_BARRIER);
}

static unsigned add(unsigned *address, unsigned value)
{
    REQUIRE(on_card(address, sizeof *address));
    if (value == 0 && should_fail("barrier"))
        return UINT32_MAX;
    if (value == 0 && has_polled)
        give_way(POLLING);
    has_polled = value == 0;
    *address += value;
    return *address - value;
}

static void serve(void)
{
    for (;;) {
        kernel_now->call(arguments_now);
        give_way(DONE);
    }
}

static int find_module_data(struct dl_phdr_info *module, size_t size, void *inside)
{
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        module_data = (char *)(module->dlpi_addr + segment->p_vaddr + segment->p_filesz);
        module_bytes = segment->p_memsz - segment->p_filesz;
        if (segment->p_type == PT_LOAD && (uintptr_t)inside - (uintptr_t)module_data < module_bytes)
            return 1;
    }
    return 0;
}

static void take_turn(const launch *grid, block *self, unsigned index)
{
    memcpy(module_data, self->data, module_bytes);
    host_place *place = kernel_now->place;
    *place = (host_place){.block = {index, 0},
                          .block_size = {grid->threads, 1},
                          .grid_size = {grid->blocks, 1},
                          .barrier = barrier,
                          .add = add};
    while (self->done < grid->threads) {
        place->thread.x = grid->threads - 1 - self->waiting - self->done;
        has_polled = false;
        fibre_resume(&fibres[index][place->thread.x], serve);
        if (reason == POLLING)
            break;
        has_progress = true;
        self->done += reason == DONE;
        self->waiting = (self->waiting + (reason == AT_BARRIER)) % grid->threads;
        REQUIRE(self->waiting == 0 || self->done == 0); /* all reach a barrier, or none */
    }
    memcpy(self->data, module_data, module_bytes);
}

static void run_together(const void *frozen)
{
    const launch *self = frozen;
    kernel_now = self->kernel;
    for (unsigned i = 0; i < kernel_now->count; i++) {
        arguments_now[i] = (void *)self->values[i];
        if (kernel_now->parameters[i].is_pointer)
            REQUIRE(!*(void **)arguments_now[i] || on_card(*(void **)arguments_now[i], 1));
    }
    REQUIRE(dl_iterate_phdr(find_module_data, kernel_now->place));
    char *all = malloc((self->blocks + 1) * module_bytes);
    REQUIRE(all);
    char *original = memcpy(all + self->blocks * module_bytes, module_data, module_bytes);
    memset(all, 0xFF, self->blocks * module_bytes);
    block blocks[MAX_BLOCKS];
    for (unsigned i = 0; i < self->blocks; i++)
        blocks[i] = (block){.data = all + i * module_bytes};
    counts.kernels++;
    for (unsigned left = self->blocks; left > 0;) {
        has_progress = false;
        left = 0;
        for (unsigned i = self->blocks; i-- > 0;) {
            take_turn(self, &blocks[i], i);
            left += blocks[i].done < self->threads;
        }
        REQUIRE(has_progress); /* or a card would hang */
    }
    memcpy(module_data, original, module_bytes);
    free(all);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **arguments)
{
    ENTER(TOO_LARGE);
    launch self = {function, grid_x, block_x, {{0}}};
    REQUIRE(grid_x >= 1 && grid_y == 1 && grid_z == 1 && shared_bytes == 0);
    REQUIRE(block_x >= 1 && block_x <= self.kernel->max_threads && block_y == 1 && block_z == 1);
    if (grid_x > MAX_BLOCKS)
        return TOO_LARGE;
    for (unsigned i = 0; i < self.kernel->count; i++) {
        REQUIRE(self.kernel->parameters[i].size <= sizeof self.values[i]);
        memcpy(self.values[i], arguments[i], self.kernel->parameters[i].size);
    }
    defer(stream, run_together, &self, sizeof self);
    return CUDA_SUCCESS;
}
