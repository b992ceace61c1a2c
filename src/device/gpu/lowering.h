/* The functions that turn an op into launches. */
#ifndef XARXA_DEVICE_GPU_LOWERING_H
#define XARXA_DEVICE_GPU_LOWERING_H

#include "device/gpu/routine.h"

/* The blocks that keep a large GPU busy. It is the same for all, so that each sums in the same
 * order, and the tests on a small device run what a large one runs. */
enum { BUSY_BLOCKS = 256 };

/* An op on its way into a routine. Each launch takes `arguments` as they then are. */
typedef struct {
    gpu_routine *routine;
    const op *op;
    op_arguments arguments;
    gpu_choice choice;
    const char *file; /* of the next kernels; and how they are compiled */
    char defines[640];
    int vector;            /* the values in their packs; 0 if they are not specialised */
    const char *algorithm; /* by default the first kernel's name */

    /* If `op` is only a part of another, which it shares its operands with. */
    const op *served;
    uint32_t in_scratch;  /* the bits of the operands that it has in the scratch instead */
    size_t scratch_taken; /* by those; its kernels' scratch follows */
} lowering;

/* The values of a 16-byte access. */
static inline int pack_size(const op *self)
{
    return type_is_half(op_precision(self)) ? 8 : 4;
}

/* Whether a fast kernel may take two warps, which is the least that those of whole warps have. */
static inline bool may_use_warps(const lowering *self)
{
    return self->choice.is_fast && self->routine->gpu->block_size >= 64;
}

/* The shared memory that every card gives a block. */
static inline size_t shared_bytes(const gpu *self)
{
    return (self->architecture > 0 ? 48 : 32) << 10;
}

/* ---- launch.c ---- */

/* The next launches are of a program for any shape; or of one for this op alone, with packs of
 * `vector` values, if the choice is fast. */
void use_plain(lowering *self, const char *defines);
void use_chosen(lowering *self, int vector, const char *format, ...) PRINTF_LIKE(3, 4);

/* Launches `parts` grids with a thread for each of `count` elements; or a grid of teams. */
xarxa_status launch_elements(lowering *self, const char *name, size_t count, int parts);
xarxa_status launch_teams(lowering *self, const char *name, size_t teams, int parts);
xarxa_status launch_blocks(lowering *self, const char *name, int threads, size_t blocks, int parts);
xarxa_status add_step(lowering *self, const gpu_step *step);
void need_scratch(lowering *self, size_t bytes);

/* The teams that it takes to give each of `count` things a lane or a line. */
static inline size_t teams_for(const lowering *self, size_t count)
{
    return DIVIDE_UP(count, (size_t)self->routine->gpu->side);
}

/* Cuts a sum into about `wanted` parts of at least `shortest` terms. */
void cut_into_parts(lowering *self, size_t terms, size_t wanted, size_t shortest);

/* ---- lower.c and product.c ---- */

xarxa_status lower_op(lowering *self);
bool has_fast_kernels(const op *self);

/* A smaller op takes no longer than its launch, and would not repay a program of its own. */
bool is_large(const op *self);

xarxa_status lower_product(lowering *self);

/* That pass alone, by our own kernels, which do not read WEIGHTS for it. */
xarxa_status lower_weight_gradient(lowering *self);

/* ---- steps.c, attention.c and recurrent.c ---- */

/* Adds up WEIGHT_GRADIENT from `parts` of `m` rows each, at the start of the scratch. */
xarxa_status lower_merged_columns(lowering *self);

xarxa_status lower_embedding_backward(lowering *self);
xarxa_status lower_sum_rows(lowering *self);
xarxa_status lower_row_norm(lowering *self);
xarxa_status lower_attention(lowering *self);
xarxa_status lower_cached_attention(lowering *self);
xarxa_status lower_recurrent(lowering *self);

/* ---- sums.c ---- */

xarxa_status lower_norm_sums(lowering *self);

/* Of any op, with further `defines` for sums.cl. */
xarxa_status lower_sums(lowering *self, const char *defines, shape image);

/* The same in two steps. The first leaves `parts` partial sums in the scratch, unless that is 1. */
xarxa_status lower_partial_sums(lowering *self, const char *defines, shape image);
xarxa_status lower_merged_sums(lowering *self, const char *defines, shape image);

/* Whether a pass of a conv takes the sums of a fused norm. */
static inline bool pass_reduces(const op *self, product_pass pass)
{
    return pass != PASS_WEIGHT_GRADIENT &&
           op_has(self, pass == PASS_FORWARD ? SLOT_AFTER_MOMENTS : SLOT_BEFORE_SUMS);
}

/* One block reads the partial sums of this many channels and parts in about the time of a launch.
 */
enum { MOST_MERGED_SUMS = 16384 };

static inline size_t partial_sums_bytes(int parts, shape image)
{
    return ROUND_UP(2 * sizeof(float) * parts * parameter_stride(image.channels),
                    SCRATCH_ALIGNMENT);
}

/* The packs that a team takes side by side, of so many channels. */
int packs_across(const lowering *self, int channels, int vector);

/* ---- tiles.c ---- */

bool uses_tensor_cores(const gpu *self, element_type type);

/* Launches a pass's fast kernel, whose sizes are in `arguments`. It leaves in `parts` those
 * that are still to be merged. If it has taken the sums of a fused norm, `reduced` has their number
 * of parts, of so many rows. */
typedef struct {
    int parts, rows;
    bool is_merged;
} reduced_sums;
xarxa_status lower_tiles(lowering *self, product_pass pass, reduced_sums *reduced);

/* ---- filters.c ---- */

/* Give a conv's filters, or their gradient, an offset among those of the routine. The first is
 * filled before the next step, and the second is emptied some time after it. */
xarxa_status pack_filters(lowering *self, filter_layer layer, size_t *offset);
xarxa_status unpack_filters(lowering *self, filter_layer layer, size_t *offset);

/* Unpacks the gradients that wait, if the next op touches one or there is none. */
xarxa_status flush_filters(gpu_routine *self, const op *latest, const op *next);

/* Makes those offsets true ones, once all ops have said how much scratch they need. */
void place_filters(gpu_routine *self);
xarxa_status move_filters(const gpu_routine *self, const filter_move *move);
void free_filter_moves(gpu_routine *self);

static inline tensor *filters_of(gpu_product *conv)
{
    return conv->pass == PASS_WEIGHT_GRADIENT ? &conv->result : &conv->second;
}

/* ---- library.c and call.c ---- */

/* Gives a step its call, or NULL when the library refuses. The result's size is in elements. */
xarxa_status find_call(gpu *self, gpu_step *step, size_t result_size);

/* Makes a step's call, with `scratch` as the memory of whatever has none of its own. */
xarxa_status call_library(const gpu_step *step, device_buffer *scratch);

/* The library that an op's products go to, or NULL. */
gpu_library *library_for(const gpu *self, const op *product);

/* A library's product can neither pool, nor read through a norm, nor update. A conv's would round
 * what it leaves UNACTIVATED twice. */
static inline bool suits_library(const op *self)
{
    return !self->pooled && !self->updates && !op_reads_through_norm(self) &&
           (is_dense(self) || !op_has(self, SLOT_UNACTIVATED));
}

/* Sets `*call` to NULL, and adds nothing, when the library refuses. */
xarxa_status lower_library_pass(lowering *self, gpu_library *library, product_pass pass,
                                const gpu_call **call);

#endif
