/* Computes the operators that work element by element, on constants. */
#include "onnx/import/graph.h"

#include <math.h>

typedef enum {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
    MODULO,
    POWER,
    LEAST,
    GREATEST,
    CLIP,
    NEGATE,
    MAGNITUDE,
    COPY,
    CHOOSE,
    FUNCTION,
    /* These give truth values. */
    EQUAL,
    LESS,
    GREATER,
    AT_MOST,
    AT_LEAST,
    AND,
    OR,
    XOR,
    NOT,
    IS_NAN,
    IS_TRUE,
} operation;

static node_function fold_elements;

static double reciprocal(double x)
{
    return 1 / x;
}

typedef struct {
    folder folder;
    operation operation;
    double (*function)(double);
} element_operator;

#define ROW(name, least, most, ...)                                  \
    {                                                                \
        {name, least, most, fold_elements}, .operation = __VA_ARGS__ \
    }

static const element_operator operators[] = {
    ROW("Add", 2, 2, ADD),
    ROW("Sub", 2, 2, SUBTRACT),
    ROW("Mul", 2, 2, MULTIPLY),
    ROW("Div", 2, 2, DIVIDE),
    ROW("Mod", 2, 2, MODULO),
    ROW("Pow", 2, 2, POWER),
    ROW("Min", 2, 2, LEAST),
    ROW("Max", 2, 2, GREATEST),
    ROW("Clip", 1, 3, CLIP),
    ROW("Neg", 1, 1, NEGATE),
    ROW("Abs", 1, 1, MAGNITUDE),
    ROW("Cast", 1, 1, COPY),
    ROW("CastLike", 2, 2, COPY),
    ROW("Where", 3, 3, CHOOSE),
    ROW("Sqrt", 1, 1, FUNCTION, sqrt),
    ROW("Reciprocal", 1, 1, FUNCTION, reciprocal),
    ROW("Floor", 1, 1, FUNCTION, floor),
    ROW("Ceil", 1, 1, FUNCTION, ceil),
    ROW("Round", 1, 1, FUNCTION, nearbyint),
    ROW("Exp", 1, 1, FUNCTION, exp),
    ROW("Log", 1, 1, FUNCTION, log),
    ROW("Sin", 1, 1, FUNCTION, sin),
    ROW("Cos", 1, 1, FUNCTION, cos),
    ROW("Equal", 2, 2, EQUAL),
    ROW("Less", 2, 2, LESS),
    ROW("Greater", 2, 2, GREATER),
    ROW("LessOrEqual", 2, 2, AT_MOST),
    ROW("GreaterOrEqual", 2, 2, AT_LEAST),
    ROW("And", 2, 2, AND),
    ROW("Or", 2, 2, OR),
    ROW("Xor", 2, 2, XOR),
    ROW("Not", 1, 1, NOT),
    ROW("IsNaN", 1, 1, IS_NAN),
};

const folder *element_folder(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strcmp(operators[i].folder.name, name) == 0)
            return &operators[i].folder;
    return NULL;
}

/* A long double holds every 64-bit integer where shapes need that, and every float. */
typedef long double number;

static number compute(const element_operator *how, const number *x, bool of_integers)
{
    const number a = x[0], b = x[1];
    switch (how->operation) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return of_integers ? (a - fmodl(a, b)) / b : a / b;
    case REMAINDER:
        return fmodl(a, b);
    case MODULO:
        return fmodl(fmodl(a, b) + b, b);
    case POWER:
        return powl(a, b);
    case LEAST:
        return MIN(a, b);
    case GREATEST:
        return MAX(a, b);
    case CLIP:
        return MIN(MAX(a, b), x[2]);
    case NEGATE:
        return -a;
    case MAGNITUDE:
        return fabsl(a);
    case COPY:
        return a;
    case CHOOSE:
        return a != 0 ? b : x[2];
    case FUNCTION:
        return how->function((double)a);
    case EQUAL:
        return a == b;
    case LESS:
        return a < b;
    case GREATER:
        return a > b;
    case AT_MOST:
        return a <= b;
    case AT_LEAST:
        return a >= b;
    case AND:
        return a != 0 && b != 0;
    case OR:
        return a != 0 || b != 0;
    case XOR:
        return (a != 0) != (b != 0);
    case NOT:
        return a == 0;
    case IS_NAN:
        return isnan(a) != 0;
    case IS_TRUE:
        return a != 0;
    }
    return NAN;
}

static xarxa_status read_cast(node *node, element_operator *how, bool *is_real)
{
    node_integer(node, "saturate", 1); /* of 8-bit floats */
    const value *like = node->inputs[1];
    const int64_t type = !like ? node_integer(node, "to", 0)
                         : is_constant(like) && like->constant.integers ? TYPE(INT64)
                                                                        : TYPE(FLOAT);
    *is_real = type == TYPE(FLOAT) || type == TYPE(DOUBLE);
    how->operation = type == TYPE(BOOL) ? IS_TRUE : COPY;
    if (!*is_real && type != TYPE(INT64) && type != TYPE(INT32) && type != TYPE(BOOL))
        return REFUSE("to=%" PRId64 " is not supported: xarxa casts to float, double, int32, int64 "
                      "and bool",
                      type);
    return XARXA_OK;
}

static xarxa_status fill(constant *result, const element_operator *how, const constant *operands,
                         number *x)
{
    cursor next[3];
    for (int j = 0; j < 3; j++)
        next[j] = cursor_start(&operands[j].layout);
    for (size_t i = 0; i < result->held; i++) {
        for (int j = 0; j < 3; j++) {
            const constant *each = &operands[j];
            const size_t place = cursor_next(&next[j]);
            if (each->reals || each->integers)
                x[j] = each->reals ? (number)each->reals[place] : (number)each->integers[place];
            if (each->of_batch && each->of_batch[place])
                result->of_batch[i] = true;
        }
        const number found = compute(how, x, !result->reals);
        if (result->reals)
            result->reals[i] = (float)found;
        else if (found >= -0x1p63L && found < 0x1p63L)
            result->integers[i] = (int64_t)found;
        else
            return REFUSE("its integers overflow, or are divided by zero");
    }
    return XARXA_OK;
}

/* Along an axis that all operands broadcast, the result does too. */
static xarxa_status combine(importer *self, node *node, const element_operator *how, bool is_real,
                            number *fallbacks)
{
    const int count = node_is(node, "CastLike") ? 1 : node->input_count;
    integer_list sizes = {0};
    for (int i = 0; i < count; i++)
        if (node->inputs[i])
            TRY(sizes_broadcast(&sizes, &node->inputs[i]->sizes));
    constant operands[3] = {0}, result;
    axis_set varying = 0;
    bool is_of_batch = false;
    for (int i = 0; i < count; i++)
        if (node->inputs[i]) {
            operands[i] = node->inputs[i]->constant;
            TRY(constant_expand(self, &operands[i], &sizes));
            varying |= layout_varying_axes(&operands[i].layout);
            is_of_batch |= operands[i].of_batch != NULL;
        }
    for (int i = 0; i < count; i++)
        layout_collapse(&operands[i].layout, varying);
    TRY(constant_make(self, &result, &operands[0].layout.sizes, is_real, is_of_batch));
    TRY(fill(&result, how, operands, fallbacks));
    TRY(constant_expand(self, &result, &sizes));
    value_set_constant(node->outputs[0], &result);
    return XARXA_OK;
}

static xarxa_status fold_elements(importer *self, node *node)
{
    element_operator how = *(const element_operator *)element_folder(node->proto->op_type);
    const constant *typical = &node->inputs[how.operation == CHOOSE]->constant;
    bool is_real = typical->reals && how.operation < EQUAL;
    number fallbacks[3] = {0, -INFINITY, INFINITY};
    if (how.operation == COPY)
        TRY(read_cast(node, &how, &is_real));
    if (how.operation == COPY && is_real == (typical->reals != NULL)) {
        value_set_constant(node->outputs[0], typical);
        return XARXA_OK;
    }
    if (how.operation == MODULO && node_integer(node, "fmod", 0) != 0)
        how.operation = REMAINDER;
    if (how.operation == CLIP) {
        fallbacks[1] = node_real(node, "min", -INFINITY);
        fallbacks[2] = node_real(node, "max", INFINITY);
    }
    if (self->opset < 7)
        node_integer(node, "broadcast", 0);
    return combine(self, node, &how, is_real, fallbacks);
}
