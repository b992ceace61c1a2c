/* How an op reaches its kernels: the text that declares its operands to them, and the arguments
 * that match that text. Both follow from the op's row. */
#include "device/gpu/routine.h"

#include <math.h>
#include <string.h>

/* Compiled here, and never called, so that a missing case fails the build. */
#define FUNCTION __attribute__((unused)) static inline
#include "device/gpu/kernels/activations.cl" /* NOLINT(bugprone-suspicious-include) */

_Static_assert(MAX_OPERANDS + 2 <= GPU_MAX_ARGUMENTS, "the scratch and op_arguments follow");

static bool is_operand(op_kind kind, op_slot slot)
{
    return op_definitions[kind].operands[slot].access != ACCESS_NONE;
}

static int position_of(op_kind kind, op_slot slot)
{
    int position = 0;
    for (op_slot earlier = 0; earlier < slot; earlier++)
        position += is_operand(kind, earlier);
    return position;
}

uint32_t gpu_operand_bit(op_kind kind, op_slot slot)
{
    return is_operand(kind, slot) ? 1u << position_of(kind, slot) : 0;
}

/* ---- The host's side ---- */

void gpu_describe_operands(op_arguments *arguments, const op *self)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (!op_has(self, slot))
            continue;
        const tensor *operand = &self->tensors[slot];
        const uint32_t bit = gpu_operand_bit(self->kind, slot);
        arguments->offsets[position_of(self->kind, slot)] = operand->offset;
        arguments->present |= bit;
        arguments->bytes |= operand->type == TYPE_U8 ? bit : 0;
        arguments->words |= operand->type == TYPE_I32 ? bit : 0;
        arguments->halves |= type_is_half(operand->type) ? bit : 0;
    }
}

int gpu_bind_operands(gpu_argument *arguments, const gpu_step *step, const device_buffer *scratch)
{
    const op *bound = step->op;
    int count = 0;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (step->in_scratch & gpu_operand_bit(step->kind, slot))
            arguments[count++] = GPU_BUFFER(scratch);
        else if (is_operand(step->kind, slot))
            arguments[count++] =
                GPU_BUFFER(op_has(bound, slot) ? bound->tensors[slot].buffer : NULL);
    arguments[count++] = GPU_BUFFER(scratch);
    arguments[count++] = GPU_VALUE(step->arguments);
    return count;
}

/* ---- The kernels' side ---- */

/* clang-format off */
#define NAMED(name) {#name, name}
static const struct {
    const char *name;
    int value;
} integers[] = {
    NAMED(POOL_MAX), NAMED(POOL_AVERAGE_PADDED),
    NAMED(RESIZE_NEAREST), NAMED(RESIZE_LINEAR), NAMED(RESIZE_LINEAR_CORNERS),
    NAMED(PICK_FIRST), NAMED(PICK_LAST), NAMED(PICK_MEAN),
    NAMED(LOSS_BCE), NAMED(LOSS_MAE), NAMED(LOSS_HUBER), NAMED(LOSS_PINBALL),
    NAMED(STREAM_AUGMENT), NAMED(DRAW_FLIP), NAMED(DRAW_LEFT), NAMED(DRAW_TOP),
    NAMED(DRAW_CUTOUT_X), NAMED(DRAW_CUTOUT_Y), NAMED(CROP_DIVISOR), NAMED(SHIFT_DIVISOR),
    NAMED(OPTIMIZER_ADAMW), NAMED(OPTIMIZER_SGD),
    NAMED(PASS_FORWARD), NAMED(PASS_INPUT_GRADIENT), NAMED(PASS_WEIGHT_GRADIENT),
};
static const struct {
    const char *name;
    double value;
} reals[] = {
    NAMED(ADAM_EPSILON), NAMED(NORM_EPSILON),
    NAMED(LOSS_SCALE_GREATEST), NAMED(LOSS_SCALE_LEAST), NAMED(LOSS_SCALE_STREAK),
};
/* clang-format on */

/* A float's literal needs a point or an exponent. */
static xarxa_status define_real(text_builder *source, const char *name, double value)
{
    const short_text digits = text_real(value, 9);
    return text_append(source, "#define %s (%s%sf)\n", name, digits.text,
                       strpbrk(digits.text, ".e") ? "" : ".0");
}

static xarxa_status define_constants(text_builder *source)
{
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        TRY(text_append(source, "#define %s %d\n", integers[i].name, integers[i].value));
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        TRY(define_real(source, reals[i].name, reals[i].value));
    for (int kind = 0; kind < ACTIVATION_KIND_COUNT; kind++)
        TRY(text_append(source, "#define ACTIVATION_%s %d\n", activations[kind].symbol, kind));
    return text_append(source, "typedef int activation_kind;\n");
}

static xarxa_status define_operands(text_builder *source, op_kind kind)
{
    if (position_of(kind, SLOT_COUNT) > MAX_OPERANDS)
        return FAIL(XARXA_ERROR_DEVICE, "%s has more operands than MAX_OPERANDS", op_name(kind));
    for (op_kind each = 0; each < OP_KIND_COUNT; each++)
        TRY(text_append(source, "#define %s %d\n", op_definitions[each].symbol, each == kind));
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const char *name = op_slot_names[slot];
        TRY(text_append(source, "#define SLOT_%s %uu\n#define ADDRESS_%s ", name,
                        gpu_operand_bit(kind, slot), name));
        TRY(is_operand(kind, slot) ? text_append(source, "(buffer_%s + arguments.offsets[%d])\n",
                                                 name, position_of(kind, slot))
                                   : text_append(source, "0\n"));
    }
    TRY(text_append(source, "#define OPERANDS"));
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (is_operand(kind, slot))
            TRY(text_append(source, " GLOBAL char *buffer_%s,", op_slot_names[slot]));
    return text_append(source, " GLOBAL char *scratch_buffer, const op_arguments arguments\n");
}

xarxa_status gpu_append_op_support(text_builder *source, op_kind kind)
{
    static const char *const files[] = {"stored",    "arguments", "activations", "op",
                                        "normalize", "epilogue",  "optimizer",   "team"};
    TRY(define_constants(source));
    TRY(define_operands(source, kind));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        TRY(gpu_append_file(source, gpu_source_of(files[i])));
    return XARXA_OK;
}
