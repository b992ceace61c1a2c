/* Where an opset has no operator for an activation, exporters spell it as its input times a gate.
 */
#include "onnx/import/graph.h"

#include <math.h>

enum { DEGREE = 3, DEEPEST = 7 };

typedef struct {
    double at[DEGREE + 1];
} polynomial;

static bool multiply(polynomial *product, const polynomial *a, const polynomial *b)
{
    polynomial result = {0};
    for (int i = 0; i <= DEGREE; i++)
        for (int j = 0; j <= DEGREE; j++) {
            if (i + j > DEGREE && a->at[i] * b->at[j] != 0)
                return false;
            result.at[MIN(i + j, DEGREE)] += a->at[i] * b->at[j];
        }
    *product = result;
    return true;
}

/* The value as a polynomial in x, however its terms are grouped. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST */
static bool expand(polynomial *result, value *given, const value *x, int depth)
{
    *result = (polynomial){{0, value_source(given) == x}};
    if (result->at[1] != 0 || value_is_scalar(given, &result->at[0]))
        return true;
    const node *maker = value_source(given)->maker;
    if (given->kind != VALUE_SAMPLES || !maker || maker->is_skipped || depth == DEEPEST)
        return false;
    polynomial a, b = {{-1}};
    const bool adds = node_is(maker, "Add") || node_is(maker, "Sub");
    const bool is_binary =
        adds || node_is(maker, "Mul") || node_is(maker, "Div") || node_is(maker, "Pow");
    if (!(is_binary || node_is(maker, "Neg")) || !expand(&a, maker->inputs[0], x, depth + 1) ||
        (is_binary && !expand(&b, maker->inputs[1], x, depth + 1)))
        return false;
    for (int i = 0; adds && i <= DEGREE; i++)
        result->at[i] = a.at[i] + (node_is(maker, "Add") ? b.at[i] : -b.at[i]);
    if (adds || !is_binary || node_is(maker, "Mul"))
        return adds || multiply(result, &a, &b);
    if (!is_constant(maker->inputs[1]))
        return false;
    if (node_is(maker, "Div"))
        return multiply(result, &a, &(polynomial){{1 / b.at[0]}});
    return (b.at[0] == 2 || b.at[0] == 3) && multiply(result, &a, &a) &&
           (b.at[0] == 2 || multiply(result, result, &a));
}

static bool is_near(double given, double wanted)
{
    return fabs(given - wanted) <= 3e-7 * fabs(wanted); /* a few roundings to float */
}

static bool reads(const node *gate, const value *x, polynomial wanted)
{
    polynomial found;
    if (!gate || !expand(&found, gate->inputs[0], x, 0))
        return false;
    for (int i = 0; i <= DEGREE; i++)
        if (!is_near(found.at[i], wanted.at[i]))
            return false;
    return true;
}

static bool clips_to_six(node *clip)
{
    float least = -1, greatest = 0;
    return node_scalar(clip, &least, "min", 1) == XARXA_OK &&
           node_scalar(clip, &greatest, "max", 2) == XARXA_OK && least == 0 && greatest == 6;
}

/* The operator that x times the gate comes to, and the factor of its result. */
static const char *find_gated(fusion *fused, const value *x, term gate)
{
    const polynomial plain = {{0, 1}};
    const double root = sqrt(2 / M_PI), sign = gate.shift == -gate.scale ? -1 : 1;
    fused->factor = gate.scale;
    node *hard = made_by(gate.base, "HardSigmoid"), *clip = made_by(gate.base, "Clip");
    const node *bounded = made_by(gate.base, "Tanh");
    if (gate.shift == 0 && reads(made_by(gate.base, "Sigmoid"), x, plain))
        return "Swish";
    if (gate.shift == 0 && bounded && reads(made_by(bounded->inputs[0], "Softplus"), x, plain))
        return "Mish";
    if (gate.shift == 0 && reads(hard, x, plain) && node_real(hard, "beta", 0.5f) == 0.5f &&
        node_real(hard, "alpha", 0) == (float)(1 / 6.0))
        return "HardSwish";
    fused->factor = 6 * gate.scale;
    if (gate.shift == 0 && reads(clip, x, (polynomial){{3, 1}}) && clips_to_six(clip))
        return "HardSwish";
    fused->factor = 2 * gate.shift;
    if (gate.shift != sign * gate.scale)
        return NULL;
    if (reads(made_by(gate.base, "Erf"), x, (polynomial){{0, sign * M_SQRT1_2}}))
        return "Gelu";
    fused->variant = "tanh";
    return reads(bounded, x, (polynomial){{0, sign * root, 0, sign * root * 0.044715}}) ? "Gelu"
                                                                                        : NULL;
}

bool rewrite_activation(node *root)
{
    for (int i = 0; node_is(root, "Mul") && i < 2; i++) {
        const term x = term_of(root->inputs[i]), gate = term_of(root->inputs[!i]);
        fusion fused = {0};
        const char *name = x.base->kind == VALUE_SAMPLES && x.shift == 0 &&
                                   list_equal(&x.base->sizes, &root->outputs[0]->sizes)
                               ? find_gated(&fused, value_source(x.base), gate)
                               : NULL;
        if (name) {
            fused.factor *= x.scale;
            node_replace(root, operator_named(name), fused, x.base, NULL, NULL);
            return true;
        }
    }
    return false;
}

/* scikit-learn's two classes are 1 - p and p, where p is the logistic function of one score. */
bool rewrite_two_classes(node *root)
{
    if (!node_is(root, "Concat") || root->input_count != 2)
        return false;
    const integer_list *sizes = &root->outputs[0]->sizes;
    const term first = term_of(root->inputs[0]);
    const node *logistic = made_by(root->inputs[1], "Sigmoid");
    if (!logistic || made_by(first.base, "Sigmoid") != logistic || first.scale != -1 ||
        first.shift != 1 || sizes->count != 2 || sizes->at[1] != 2 ||
        root->inputs[1]->sizes.at[1] != 1)
        return false;
    node_replace(root, &two_classes_operator, (fusion){0}, logistic->inputs[0], NULL, NULL);
    return true;
}
