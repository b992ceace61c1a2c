/* Layer norm, RMS norm and group norm, where they are spelled out in means and roots. */
#include "onnx/import/graph.h"

#include <math.h>

/* What a value is the mean of, with its axes kept or put back; NULL if it is no mean. */
static value *averaged(value *given, axis_set *axes)
{
    const node *restored = made_by(given, "Reshape");
    restored = restored ? restored : made_by(given, "Unsqueeze");
    value *reduced = restored ? restored->inputs[0] : given;
    node *mean = made_by(reduced, "ReduceMean");
    mean = mean ? mean : made_by(reduced, "GlobalAveragePool");
    if (!mean || reduction_axes(mean, axes) != XARXA_OK || *axes == 0)
        return NULL;
    integer_list kept = mean->inputs[0]->sizes;
    for (int axis = 0; axis < kept.count; axis++)
        kept.at[axis] = *axes >> axis & 1 ? 1 : kept.at[axis];
    return list_equal(&kept, &given->sizes) ? mean->inputs[0] : NULL;
}

static bool is_mean_of(value *given, value *x, axis_set axes)
{
    axis_set found;
    value *input = averaged(given, &found);
    return input && found == axes && value_source(input) == value_source(x);
}

/* x, if the value is x less its mean. */
static value *centered(value *given, axis_set axes)
{
    const node *difference = made_by(given, "Sub");
    return difference && is_mean_of(difference->inputs[1], difference->inputs[0], axes)
               ? difference->inputs[0]
               : NULL;
}

static value *base_of_power(value *given, double exponent)
{
    const node *power = made_by(given, "Pow");
    double found;
    return power && value_is_scalar(power->inputs[1], &found) && found == exponent
               ? power->inputs[0]
               : NULL;
}

static value *squared(value *given)
{
    const node *product = made_by(given, "Mul");
    return product && value_source(product->inputs[0]) == value_source(product->inputs[1])
               ? product->inputs[0]
               : base_of_power(given, 2);
}

static value *under_root(value *given)
{
    const node *root = made_by(given, "Sqrt");
    return root ? root->inputs[0] : base_of_power(given, 0.5);
}

static value *under_inverse_root(value *given)
{
    const node *inverse = made_by(given, "Reciprocal"), *quotient = made_by(given, "Div");
    double numerator;
    if (quotient && value_is_scalar(quotient->inputs[0], &numerator) && numerator == 1)
        return under_root(quotient->inputs[1]);
    return inverse ? under_root(inverse->inputs[0]) : base_of_power(given, -0.5);
}

/* The deviations whose mean square, with an epsilon, the radicand is. */
static value *deviations_of(value *radicand, fusion *fused)
{
    if (!radicand)
        return NULL;
    const term variance = term_of(radicand);
    value *squares = averaged(variance.base, &fused->axes);
    const double epsilon = variance.shift / variance.scale;
    if (!squares || !(variance.scale > 0 && epsilon >= 0 && epsilon <= 1))
        return NULL;
    fused->epsilon = (float)epsilon;
    fused->factor = 1 / sqrt(variance.scale);
    return squared(squares);
}

static bool replace(node *root, fusion fused, value *x, value *scale, value *shift)
{
    if (!list_equal(&x->sizes, &root->outputs[0]->sizes))
        return false;
    node_replace(root, &standardize_operator, fused, x, scale, shift);
    return true;
}

static bool rewrite_quotient(node *root, value *numerator, value *radicand)
{
    fusion fused = {0};
    value *deviations = deviations_of(radicand, &fused);
    if (!deviations)
        return false;
    value *x = centered(deviations, fused.axes), *again = centered(numerator, fused.axes);
    fused.centers = x && again && value_source(x) == value_source(again);
    return (fused.centers || value_source(numerator) == value_source(deviations)) &&
           replace(root, fused, fused.centers ? x : numerator, NULL, NULL);
}

/* The other factor, if a value is a product with `known`. */
static value *cofactor(value *given, value *known)
{
    const node *product = made_by(given, "Mul");
    for (int i = 0; product && i < 2; i++)
        if (value_source(product->inputs[i]) == value_source(known))
            return product->inputs[!i];
    return NULL;
}

/* Keras has x * gain + (shift - mean * gain), where the gain is the scale over the root. */
static bool rewrite_sum(node *root, value *scaled, value *offset)
{
    const node *product = made_by(scaled, "Mul"), *difference = made_by(offset, "Sub");
    for (int i = 0; product && difference && is_constant(difference->inputs[0]) && i < 4; i++) {
        value *x = product->inputs[i / 2], *gain = product->inputs[!(i / 2)];
        const node *gaining = made_by(gain, "Mul");
        fusion fused = {.centers = true};
        value *deviations =
            gaining && is_constant(gaining->inputs[i % 2])
                ? deviations_of(under_inverse_root(gaining->inputs[!(i % 2)]), &fused)
                : NULL;
        value *again = deviations ? centered(deviations, fused.axes) : NULL;
        value *mean = cofactor(difference->inputs[1], gain);
        if (again && value_source(again) == value_source(x) && mean &&
            is_mean_of(mean, x, fused.axes))
            return replace(root, fused, x, gaining->inputs[i % 2], difference->inputs[0]);
    }
    return false;
}

bool rewrite_norm(node *root)
{
    value *const *inputs = root->inputs;
    if (node_is(root, "Div"))
        return rewrite_quotient(root, inputs[0], under_root(inputs[1]));
    for (int i = 0; i < 2; i++)
        if ((node_is(root, "Mul") &&
             rewrite_quotient(root, inputs[i], under_inverse_root(inputs[!i]))) ||
            (node_is(root, "Add") && rewrite_sum(root, inputs[i], inputs[!i])))
            return true;
    return false;
}
