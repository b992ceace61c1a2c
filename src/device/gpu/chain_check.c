/* Holds a chain to the ordinary launches before it may touch a model.
 *
 * The values are seeded, and owe nothing to the run's: zeros would hide errors, weights that are
 * diverging would invent them, and a resumed run must come to the same verdict. */
#include "device/gpu/chain.h"
#include "device/gpu/trial.h"

#include <float.h>
#include <math.h>

enum {
    STEPS = 3, /* which takes each half of the feeds and of the exchange, and one of them again */
    ROWS = 16,
    MAX_BUFFERS = 16,
};

/* Each has a copy of every buffer but the arena. */
enum { START, CHAINED, ORDINARY, VERSIONS };

typedef struct {
    const device_buffer *original;
    size_t bytes;
    device_buffer *copies[VERSIONS];
} copied_buffer;

typedef struct {
    const gpu_chain *chain;
    gpu *gpu;
    op ops[VERSIONS][MAX_LINKS];
    size_t count;
    copied_buffer buffers[MAX_BUFFERS];
    step_state states[STEPS];
} chain_trial;

static bool is_copied(const op *self, op_slot slot)
{
    return op_has(self, slot) && self->tensors[slot].id == 0;
}

static copied_buffer *find_or_add(chain_trial *self, const device_buffer *original)
{
    copied_buffer *found = self->buffers;
    while (found->original && found->original != original)
        found++;
    found->original = original;
    return found;
}

static value_grid between(float least, float greatest)
{
    enum { LEVELS = 1 << 20 };
    return (value_grid){least, (greatest - least) / LEVELS, LEVELS};
}

static value_grid grid_for(const op *owner, op_slot slot)
{
    if (owner->tensors[slot].type == TYPE_U8)
        return (value_grid){0, 1, 256};
    if (owner->tensors[slot].type == TYPE_I32)
        return (value_grid){0, 1,
                            slot == SLOT_ORDER ? ROWS : (uint32_t)MAX(owner->output.channels, 2)};
    const float weight = sqrtf(3 / (float)op_weight_rows(owner));
    switch (slot) {
    case SLOT_WEIGHTS:
        return between(-weight, weight);
    case SLOT_VELOCITY:
        return between(-0.005f, 0.005f);
    case SLOT_SQUARES: /* well above 0, near which Adam would enlarge any rounding */
        return between(0.001f, 0.002f);
    case SLOT_SCALING:
        return owner->tensors[SLOT_INPUT].type == TYPE_U8 ? between(1.0f / 512, 1.0f / 256)
                                                          : between(0.25f, 0.75f);
    default:
        return between(owner->kind == OP_GATHER ? -1.5f : 0, 1);
    }
}

static xarxa_status make_version(chain_trial *self, int version)
{
    for (copied_buffer *each = self->buffers; each->original; each++)
        TRY(gpu_allocate(&self->gpu->device, &each->copies[version], each->bytes));
    for (size_t i = 0; i < self->count; i++) {
        op *owner = &self->ops[version][i];
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
            if (!is_copied(owner, slot))
                continue;
            device_buffer **buffer = &owner->tensors[slot].buffer;
            *buffer = find_or_add(self, *buffer)->copies[version];
            TRY(gpu_fill(self->gpu, owner, slot, (uint32_t)(i * SLOT_COUNT + slot),
                         grid_for(owner, slot)));
        }
    }
    return XARXA_OK;
}

static xarxa_status make_versions(chain_trial *self, const op *ops)
{
    for (size_t i = 0; i < self->count; i++) {
        op small = ops[i];
        if (small.kind == OP_GATHER || small.kind == OP_LOSS) {
            small.data.rows = ROWS;
            small.data.positions = (size_t)STEPS * small.batch;
        }
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (is_copied(&small, slot)) {
                copied_buffer *found = find_or_add(self, small.tensors[slot].buffer);
                found->bytes =
                    MAX(found->bytes, small.tensors[slot].offset + op_bytes(&small, slot));
            }
        for (int version = 0; version < VERSIONS; version++)
            self->ops[version][i] = small;
    }
    for (int version = 0; version < VERSIONS; version++)
        TRY(make_version(self, version));
    return XARXA_OK;
}

/* The rate is one at which a step on these values is stable, whatever the width. */
static void choose_states(chain_trial *self)
{
    const int batch = self->ops[START][0].batch;
    size_t widest = 16;
    for (const op *each = self->ops[START]; each < self->ops[START] + self->count; each++)
        widest = MAX(widest, shape_size(each->input));
    for (int i = 0; i < STEPS; i++)
        self->states[i] = (step_state){.random_key = random_at(0, (uint64_t)i),
                                       .position = (uint32_t)(i * batch),
                                       .learning_rate = 1 / (float)((2 + i) * widest),
                                       .gradient_scale = 1 / (float)(batch + i),
                                       .first_correction = 3 - 0.5f * (float)i,
                                       .second_correction = 4 - (float)i};
}

static xarxa_status take_chained_steps(chain_trial *self, device_buffer *table)
{
    TRY(gpu_upload_table(self->gpu, table, self->states, STEPS));
    TRY(chain_run(self->chain, self->ops[CHAINED], table, STEPS));
    const xarxa_status status = gpu_wait(&self->gpu->device);
    if (status != XARXA_OK)
        error_prefix(CHAIN_NAME);
    return status;
}

static xarxa_status take_ordinary_steps(chain_trial *self)
{
    device *owner = &self->gpu->device;
    const op *ops = self->ops[ORDINARY];
    device_routine *routine;
    TRY(gpu_prepare(owner, &routine, ops, self->count));
    ((gpu_routine *)routine)->capture.is_off = true; /* three steps would not repay a graph */
    xarxa_status status = XARXA_OK;
    for (int i = 0; i < STEPS && status == XARXA_OK; i++) {
        status = gpu_upload(owner, ops[0].tensors[SLOT_STEP].buffer, 0, &self->states[i],
                            sizeof(step_state));
        if (status == XARXA_OK)
            status = gpu_run(owner, routine);
    }
    gpu_release(owner, routine);
    return status;
}

/* The order of sums moves a result by about a millionth of the greatest change in its tensor, and
 * each step may round it the other way. A lost term or a stale value moves it by hundredths. */
static xarxa_status compare(chain_trial *self, const op **differing, const op *ops)
{
    for (size_t i = 0; i < self->count && !*differing; i++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
            const op *expected = &self->ops[ORDINARY][i];
            if (!is_copied(expected, slot) || !op_writes(expected, slot))
                continue;
            gpu_difference change, error;
            TRY(gpu_compare(self->gpu, &change, expected, &self->ops[START][i], slot, 0));
            TRY(gpu_compare(self->gpu, &error, expected, &self->ops[CHAINED][i], slot,
                            2 * STEPS * FLT_EPSILON));
            if (error.worst > 1e-3 * change.worst)
                *differing = &ops[i];
        }
    return XARXA_OK;
}

static xarxa_status run_trial(chain_trial *self, const op **differing, const op *ops,
                              device_buffer *table)
{
    TRY(make_versions(self, ops));
    choose_states(self);
    TRY(take_chained_steps(self, table));
    TRY(take_ordinary_steps(self));
    return compare(self, differing, ops);
}

xarxa_status chain_check(const gpu_chain *self, const op **differing, const op *ops,
                         device_buffer *table)
{
    chain_trial *trial;
    *differing = NULL;
    TRY(ALLOCATE(trial, 1));
    trial->chain = self;
    trial->gpu = self->gpu;
    trial->count = self->layout.count;
    const xarxa_status status = run_trial(trial, differing, ops, table);
    for (const copied_buffer *each = trial->buffers; each->original; each++)
        for (int version = 0; version < VERSIONS; version++)
            device_free(&self->gpu->device, each->copies[version]);
    free(trial);
    return status;
}
