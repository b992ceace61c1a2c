/* The table with a row for each kind of op, in operands.c, and all that follows from a row. */
#ifndef XARXA_DEVICE_OPERANDS_H
#define XARXA_DEVICE_OPERANDS_H

#include "device/op.h"

typedef enum {
    ACCESS_NONE, /* the op has no such operand */
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_UPDATE,         /* both */
    ACCESS_READ_OR_UPDATE, /* as `updates` says */
} operand_access;

typedef enum {
    SIZE_OF_INPUT,  /* a batch of `input` */
    SIZE_OF_OUTPUT, /* a batch of `output`, after `pooled` */
    SIZE_OF_REST,   /* what the output has beyond the input */
    SIZE_OF_FACTOR, /* the input's, or with `broadcast` a value a sample and channel */
    SIZE_OF_MATRIX, /* the parameters of a linear or a conv */
    SIZE_OF_ROW,    /* a padded row, with a column for each output channel */
    SIZE_OF_TWO_ROWS,
    SIZE_OF_TWO_INPUT_ROWS, /* with a column for each input channel */
    SIZE_OF_UNPOOLED,       /* a batch of `output`, before `pooled` */
    SIZE_OF_NORM_INPUT,     /* a batch of `input`, before the pool of BEFORE_INDICES */
    SIZE_OF_RANGE,          /* `count` values of a flat array */
    SIZE_OF_ONE,
    SIZE_OF_SAMPLES, /* an `input` for each row of the data, or else a batch of them */
    SIZE_OF_TARGETS, /* for each row of the data a class a place, or an `input` of floats */
    SIZE_OF_EPOCH,   /* a value for each of its positions */
    SIZE_OF_STEP,
    SIZE_OF_SCALER,
    SIZE_OF_FIELDS,    /* a batch of `fields` */
    SIZE_OF_BOUNDS,    /* one more than `fields` */
    SIZE_OF_ENCODING,  /* three padded rows, with a column for each input */
    SIZE_OF_EXPANSION, /* the three matrices of OP_SEPARABLE */
    SIZE_OF_FILTERS,
    SIZE_OF_PROJECTION,
    SIZE_OF_BATCH, /* a value a sample */
    SIZE_OF_CHOICES,
    SIZE_OF_TABLE,
    SIZE_OF_QUERIES,    /* a value for each head of each step */
    SIZE_OF_RECURRENCE, /* the matrix from the hidden state to the gates */
    SIZE_OF_GATES,
    SIZE_OF_STATE,
    SIZE_OF_RAMPS,
    SIZE_OF_SAMPLE_ROWS, /* two for each sample */
} operand_size;

typedef enum {
    HOLDS_F32,
    HOLDS_PRECISION, /* the op's: F32, or its one 16-bit type */
    HOLDS_EITHER,    /* of those two: the network's result stays F32, and so do master weights */
    HOLDS_U8,
    HOLDS_I32,
    HOLDS_U8_OR_F32,
    HOLDS_U8_OR_I32, /* U8 wherever that is enough */
    HOLDS_I32_OR_F32,
} operand_type;

typedef struct {
    operand_access access;
    operand_size size;
    operand_type type;
    bool is_optional;
} op_operand;

typedef struct {
    const char *symbol, *name; /* "OP_CONV_BACKWARD", "conv backward" */
    bool is_optional;          /* it is a fusion, which a device need not have */
    op_operand operands[SLOT_COUNT];
} op_definition;

extern const op_definition op_definitions[OP_KIND_COUNT];
extern const char *const op_slot_names[SLOT_COUNT];

static inline const op_operand *op_operand_of(const op *self, op_slot slot)
{
    return &op_definitions[self->kind].operands[slot];
}

static inline const char *op_name(op_kind kind)
{
    return op_definitions[kind].name;
}

/* ---- op.c: what follows from that row ---- */

/* Refuses an op that lacks an operand of its row, or has another, or one of the wrong type. */
xarxa_status op_check(const op *self);

/* The type of its 16-bit operands; F32 if it has none. */
element_type op_precision(const op *self);

/* Whether its OUTPUT may be of this type. */
bool op_can_store(const op *self, element_type type);

/* Whether it works on `count` values of the flat arrays, and so has no shapes. */
bool op_is_flat(op_kind kind);

/* Whether an operand spans the data, of which the op touches only a batch. */
bool op_spans_data(const op *self, op_slot slot);

/* Whether an op of this kind may have an epilogue; and whether this one has. */
bool op_takes_epilogue(op_kind kind);
bool op_has_epilogue(const op *self);

/* The floats of STATE, which follow from the op's shapes and setting alone. */
size_t op_state_size(const op *self);

/* The rows of the matrix in WEIGHTS, without the bias. */
size_t op_weight_rows(const op *self);

/* The shape of one sample of OUTPUT. */
shape op_result_shape(const op *self);

/* The elements and the bytes of an operand; 0 if it is absent. */
size_t op_elements(const op *self, op_slot slot);
size_t op_bytes(const op *self, op_slot slot);

bool op_reads(const op *self, op_slot slot);
bool op_writes(const op *self, op_slot slot);

/* The work by the definition, whatever the algorithm: the floating-point operations of the
 * products, and the bytes that must move at least once. */
double op_flops(const op *self);
double op_traffic(const op *self);

#endif
