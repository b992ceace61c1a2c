/* Comes before the kernels of ops: their operands, and places in images.
 * A program is compiled for one kind of op, and its kernels take that op's operands.
 *
 * bindings.c writes these from the op's row:
 *     OP_CONV, ...       1 for this program's op, else 0
 *     OPERANDS           a kernel's parameters: a buffer an operand, the scratch, and `arguments`
 *     SLOT_INPUT, ...    the operand's bit in the masks of `arguments`; 0 if the op has no such one
 *     ADDRESS_INPUT, ... where it lies; likewise 0
 *
 * A plain program serves every shape. A specialised one has its one kernel's `arguments`, but for
 * the offsets, as the constants FIXED_WORDS. Divisions, switches and tests for operands then vanish. */

#ifdef FIXED_WORDS
typedef union {
    uint32_t words[sizeof(op_arguments) / 4];
    op_arguments members;
} fixed_arguments;
#define FIND_ARGUMENTS                           \
    const fixed_arguments fixed = {FIXED_WORDS}; \
    const op_arguments *const args = &fixed.members
#define WANTS(kernel) WANTS_##kernel
#else
#define FIND_ARGUMENTS const op_arguments *const args = &arguments
#define WANTS(kernel) 1
#endif

typedef struct {
    uint64_t random_key;
    uint32_t position;
    float learning_rate, gradient_scale, first_correction, second_correction;
} step_state;

typedef struct {
    float scale, unscale, first_correction, second_correction, taken, skipped, streak;
} loss_scaler;

/* How kernels see each slot: X(type, member, slot). */
#define EACH_OPERAND(X)                               \
    X(const stored, input, INPUT)                     \
    X(const stored, other, OTHER)                     \
    X(const stored, gradient, GRADIENT)               \
    X(stored, output, OUTPUT)                         \
    X(stored, matrix, WEIGHTS) /* of a product */     \
    X(float, weights, WEIGHTS)                        \
    X(float, master, MASTER)                          \
    X(float, weight_gradient, WEIGHT_GRADIENT)        \
    X(float, velocity, VELOCITY)                      \
    X(float, squares, SQUARES)                        \
    X(const float, squared_norm, SQUARED_NORM)        \
    X(uint8_t, indices, INDICES)                      \
    X(float, moments, MOMENTS)                        \
    X(float, running, RUNNING)                        \
    X(const float, backup, BACKUP)                    \
    X(const stored, residual, RESIDUAL)               \
    X(const stored, saved, SAVED)                     \
    X(const step_state, state, STEP)                  \
    X(loss_scaler, scaler, SCALER)                    \
    X(const float, scaling, SCALING)                  \
    X(const float, fill, FILL)                        \
    X(const float, targets, TARGETS)                  \
    X(const float, class_weights, CLASS_WEIGHTS)      \
    X(const float, sample_weights, SAMPLE_WEIGHTS)    \
    X(const int, order, ORDER)                        \
    X(float, losses, LOSSES)                          \
    X(const int, fields, FIELDS)                      \
    X(const float, encoding, ENCODING)                \
    X(const float, ramps, RAMPS)                      \
    X(stored, unactivated, UNACTIVATED)               \
    X(int, choices, CHOICES)                          \
    X(const float, lengths, LENGTHS)                  \
    X(float, log_sums, LOG_SUMS)                      \
    X(float, gates, GATES)                            \
    X(float, memory, STATE)                           \
    X(const stored, before_input, BEFORE_INPUT)       \
    X(float, before_moments, BEFORE_MOMENTS)          \
    X(const float, before_weights, BEFORE_WEIGHTS)    \
    X(const uint8_t, before_indices, BEFORE_INDICES)  \
    X(float, before_sums, BEFORE_SUMS)                \
    X(const stored, after_input, AFTER_INPUT)         \
    X(float, after_moments, AFTER_MOMENTS)            \
    X(const float, after_weights, AFTER_WEIGHTS)      \
    X(float, after_sums, AFTER_SUMS)

#define DECLARE_OPERAND(type, member, slot) GLOBAL type *member;
#define BIND_OPERAND(type, member, slot) (GLOBAL type *)ADDRESS_##slot,

typedef struct {
    const op_arguments *args;
    EACH_OPERAND(DECLARE_OPERAND)
    GLOBAL uint32_t *counters;
    GLOBAL float *scratch; /* the device's own memory, which ops take turns to use */
} op;

/* The first statement of a kernel: declares `self`, and `args` as in it. */
#define BIND_OPERANDS                                                                         \
    FIND_ARGUMENTS;                                                                           \
    const op bound = {args, EACH_OPERAND(BIND_OPERAND)(GLOBAL uint32_t *) scratch_buffer,     \
                      (GLOBAL float *)(scratch_buffer + arguments.scratch_offset) + COUNTERS}; \
    const op *const self = &bound

/* The first statement of a kernel with a thread for each element `i`. */
#define FOR_EACH_ELEMENT(i)     \
    BIND_OPERANDS;              \
    const int i = GLOBAL_INDEX; \
    if (i >= args->count)       \
    return

#define HAS(slot) ((slot) != 0 && (self->args->present & (slot)) != 0)
#define IS_U8(slot) ((self->args->bytes & (slot)) != 0)
#define IS_I32(slot) ((self->args->words & (slot)) != 0)
#define IS_WIDE(slot) (!IS_NARROW || (self->args->halves & (slot)) == 0)
#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))
/* For numbers that are never negative, whose division needs fewer instructions. */
#define QUOTIENT(a, b) ((int)((uint32_t)(a) / (uint32_t)(b)))
#define LOWEST (-3.4028234e38f)

/* For the operands that may stay F32 in a 16-bit op. None is in the inner loop of a product, so
 * they are told apart at run time, which keeps the programs few. */
#define LOAD_EITHER(slot, values, index) \
    (IS_WIDE(slot) ? ((GLOBAL const float *)(values))[index] : LOAD(values, index))

FUNCTION void store_output(const op *self, int index, float value)
{
    if (IS_WIDE(SLOT_OUTPUT))
        ((GLOBAL float *)self->output)[index] = value;
    else
        STORE(self->output, index, value);
}

/* As op_steps(). */
FUNCTION int steps_of(const op *self, int sample)
{
    const op_arguments *args = self->args;
    if (!HAS(SLOT_LENGTHS))
        return args->in.width;
    const int steps = ((int)self->lengths[sample] + args->length_added) / args->length_divisor;
    return max(1, min(steps, args->in.width));
}

/* ---- Places in a batch of images ---- */

typedef struct {
    int sample, y, x, channel;
} place;

FUNCTION place place_of_pixel(op_image image, int pixel)
{
    const int row = QUOTIENT(pixel, image.width), sample = QUOTIENT(row, image.height);
    const place at = {sample, row - sample * image.height, pixel - row * image.width, 0};
    return at;
}

FUNCTION place place_of(op_image image, int index)
{
    const int pixel = QUOTIENT(index, image.channels);
    place at = place_of_pixel(image, pixel);
    at.channel = index - pixel * image.channels;
    return at;
}

FUNCTION int index_of(op_image image, int sample, int y, int x, int channel)
{
    return ((sample * image.height + y) * image.width + x) * image.channels + channel;
}

FUNCTION bool is_inside(op_image image, int y, int x)
{
    return (uint32_t)y < (uint32_t)image.height && (uint32_t)x < (uint32_t)image.width;
}

FUNCTION op_image halved(op_image image)
{
    const op_image half_image = {image.channels, image.height / 2, image.width / 2};
    return half_image;
}

/* The gradient at a place of the layer's output: unpooled, if the op is pooled. */
FUNCTION float gradient_at(const op *self, int sample, int y, int x, int channel)
{
    if (SLOT_INDICES == 0 || !self->args->pooled)
        return LOAD(self->gradient, index_of(self->args->out, sample, y, x, channel));
    const op_image pooled = halved(self->args->out);
    if (!is_inside(pooled, y >> 1, x >> 1))
        return 0;
    const int index = index_of(pooled, sample, y >> 1, x >> 1, channel);
    return self->indices[index] == (y & 1) * 2 + (x & 1) ? LOAD(self->gradient, index) : 0;
}
