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

/* Whether x times the gate is this activation; `factor` is then that of its result. */
static bool is_gated(const gated_form *form, const value *x, term gate, double *factor)
{
    /* 1 - f(-u) is 1 + f(u), since the gates that follow a 1 are odd. */
    const double sign = form->adds_one && gate.shift == -gate.scale ? -1 : 1;
    node *outer = made_by(gate.base, form->gate);
    polynomial wanted;
    for (int i = 0; i <= DEGREE; i++)
        wanted.at[i] = sign * form->argument[i];
    *factor = sign * gate.scale * form->factor;
    return outer && gate.shift == (form->adds_one ? sign * gate.scale : 0) &&
           reads(form->inner ? made_by(outer->inputs[0], form->inner) : outer, x, wanted) &&
           (!form->suits || form->suits(outer));
}

bool rewrite_activation(node *root)
{
    for (int i = 0; node_is(root, "Mul") && i < 2; i++) {
        const term x = term_of(root->inputs[i]), gate = term_of(root->inputs[!i]);
        if (x.base->kind != VALUE_SAMPLES || x.shift != 0 ||
            !list_equal(&x.base->sizes, &root->outputs[0]->sizes))
            continue;
        double factor;
        for (const gated_form *form = gated_forms; form->whole; form++)
            if (is_gated(form, value_source(x.base), gate, &factor)) {
                node_replace(root, operator_named(form->whole),
                             (fusion){.factor = factor * x.scale, .variant = form->variant}, x.base,
                             NULL, NULL);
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
    const node *logistic = made_by(root->inputs[1], logistic_operator);
    if (!logistic || made_by(first.base, logistic_operator) != logistic || first.scale != -1 ||
        first.shift != 1 || sizes->count != 2 || sizes->at[1] != 2 ||
        root->inputs[1]->sizes.at[1] != 1)
        return false;
    node_replace(root, &two_classes_operator, (fusion){0}, logistic->inputs[0], NULL, NULL);
    return true;
}
