/* The activations, in and out. */
#include "onnx/import/drafts.h"
#include "onnx/writer.h"

#include <float.h>
#include <math.h>

#define GELU_SCALE 0.7978845608028654 /* sqrt(2 / pi) */
#define GELU_CUBIC 0.044715
static const float selu_alpha = 1.67326324f, selu_gamma = 1.05070099f;

/* ---- Writing, in opset 17 and in PyTorch's order, which runtimes recognise and fuse ---- */

static const char *with_alpha(writer *self, const char *type, const char *x, float alpha)
{
    const char *output = NODE(self, type, x);
    writer_real(self, "alpha", alpha);
    return output;
}

static const char *with_scalar(writer *self, const char *type, const char *x, double scalar)
{
    return NODE(self, type, x, writer_scalar(self, (float)scalar));
}

static const char *write_gelu(writer *self, const char *x, const char *gate)
{
    return with_scalar(self, "Mul", NODE(self, "Mul", x, with_scalar(self, "Add", gate, 1)), 0.5);
}

static const char *write_cubic(writer *self, const char *x)
{
    const char *cube = NODE(self, "Mul", x, NODE(self, "Mul", x, x));
    return with_scalar(
        self, "Mul", NODE(self, "Add", x, with_scalar(self, "Mul", cube, GELU_CUBIC)), GELU_SCALE);
}

const char *node_logistic(writer *self, const char *x)
{
    return NODE(self, "Sigmoid", x);
}

const char *activation_write(writer *self, activation function, const char *x)
{
    const float parameter = function.parameter;
    const char *result = x;
    switch (function.kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return NODE(self, "Relu", x);
    case ACTIVATION_RELU6:
        result = writer_scalar(self, 0);
        return NODE(self, "Clip", x, result, writer_scalar(self, 6));
    case ACTIVATION_LEAKY_RELU:
        return with_alpha(self, "LeakyRelu", x, parameter);
    case ACTIVATION_ELU:
        return with_alpha(self, "Elu", x, parameter);
    case ACTIVATION_SELU:
        result = with_alpha(self, "Selu", x, selu_alpha);
        writer_real(self, "gamma", selu_gamma);
        break;
    case ACTIVATION_SIGMOID:
        return NODE(self, "Sigmoid", parameter == 1 ? x : with_scalar(self, "Mul", x, parameter));
    case ACTIVATION_HARDSIGMOID:
        result = with_alpha(self, "HardSigmoid", x, parameter);
        writer_real(self, "beta", 0.5f);
        break;
    case ACTIVATION_TANH:
        return NODE(self, "Tanh", x);
    case ACTIVATION_GELU:
        return write_gelu(self, x, NODE(self, "Erf", with_scalar(self, "Div", x, M_SQRT2)));
    case ACTIVATION_GELU_TANH:
        return write_gelu(self, x, NODE(self, "Tanh", write_cubic(self, x)));
    case ACTIVATION_SILU:
        return NODE(self, "Mul", x, NODE(self, "Sigmoid", x));
    case ACTIVATION_HARDSWISH:
        return NODE(self, "HardSwish", x);
    case ACTIVATION_MISH:
        return NODE(self, "Mul", x, NODE(self, "Tanh", NODE(self, "Softplus", x)));
    case ACTIVATION_TIMES:
        return with_scalar(self, "Mul", x, parameter);
    }
    return result;
}

/* ---- How exporters spell them out, for import/rewrite_activations.c ---- */

static bool has_sixth_slope(node *gate)
{
    return node_real(gate, "beta", 0.5f) == 0.5f && node_real(gate, "alpha", 0) == (float)(1 / 6.0);
}

static bool clips_to_six(node *gate)
{
    float least = -1, greatest = 0;
    return node_scalar(gate, &least, "min", 1) == XARXA_OK &&
           node_scalar(gate, &greatest, "max", 2) == XARXA_OK && least == 0 && greatest == 6;
}

const char logistic_operator[] = "Sigmoid";

const gated_form gated_forms[] = {
    {"Swish", .gate = "Sigmoid", .argument = {0, 1}, .factor = 1},
    {"Mish", .gate = "Tanh", .inner = "Softplus", .argument = {0, 1}, .factor = 1},
    {"HardSwish", .gate = "HardSigmoid", .argument = {0, 1}, .factor = 1, .suits = has_sixth_slope},
    {"HardSwish", .gate = "Clip", .argument = {3, 1}, .factor = 6, .suits = clips_to_six},
    {"Gelu", .gate = "Erf", .argument = {0, M_SQRT1_2}, .adds_one = true, .factor = 2},
    {"Gelu", "tanh", .gate = "Tanh", .argument = {0, GELU_SCALE, 0, (GELU_SCALE) * (GELU_CUBIC)},
     .adds_one = true, .factor = 2},
    {0},
};

/* ---- Reading. One that is spelled out has become its operator by then ---- */

static xarxa_status add_activation(importer *self, view *samples, activation function)
{
    const activation_definition *chosen = &activations[function.kind];
    const layer_kind *kind = layer_kind_named(chosen->name);
    const bool is_usual = function.parameter == activation_default(function.kind).parameter;
    TRY(view_trim(self, samples));
    return draft_add(
        self, samples, kind,
        WORDS(kind->activation == function.kind
                  ? NO_WORD
                  : word_text(chosen->variant.key, chosen->variant.value),
              is_usual ? NO_WORD : word_real(chosen->parameter.key, function.parameter)));
}

/* Reads f((x - shift) / scale), and gives that back its units: scale f + shift. */
static xarxa_status read_scaled(importer *self, node *node, activation function, double scale,
                                double shift)
{
    const bool is_plain = scale == 1 && shift == 0;
    view samples;
    TRY(node_view(node, 0, &samples));
    if (!is_plain) {
        TRY(view_apply(self, &samples, '-', shift));
        TRY(view_apply(self, &samples, '/', scale));
    }
    TRY(add_activation(self, &samples, function));
    if (!is_plain || node->is_rewritten)
        TRY(view_apply(self, &samples, '*', node->is_rewritten ? node->fused.factor : scale));
    if (shift != 0)
        TRY(view_apply(self, &samples, '+', shift));
    return node_give(node, &samples);
}

static xarxa_status read_as(importer *self, node *node, activation_kind kind)
{
    return read_scaled(self, node, activation_default(kind), 1, 0);
}

static xarxa_status read_with_alpha(importer *self, node *node, activation_kind kind,
                                    float fallback)
{
    const float alpha = node_real(node, "alpha", fallback);
    if (alpha < 0)
        return REFUSE("a negative alpha is not supported");
    return read_scaled(self, node, (activation){kind, alpha}, 1, 0);
}

static xarxa_status read_relu(importer *self, node *node)
{
    return read_as(self, node, ACTIVATION_RELU);
}

static xarxa_status read_tanh(importer *self, node *node)
{
    return read_as(self, node, ACTIVATION_TANH);
}

static xarxa_status read_hardswish(importer *self, node *node)
{
    return read_as(self, node, ACTIVATION_HARDSWISH);
}

static xarxa_status read_mish(importer *self, node *node)
{
    return read_as(self, node, ACTIVATION_MISH);
}

static xarxa_status read_leakyrelu(importer *self, node *node)
{
    return read_with_alpha(self, node, ACTIVATION_LEAKY_RELU, 0.01f);
}

static xarxa_status read_elu(importer *self, node *node)
{
    return read_with_alpha(self, node, ACTIVATION_ELU, 1);
}

static xarxa_status read_selu(importer *self, node *node)
{
    /* Before opset 6 the defaults had five digits. */
    const float alpha = node_real(node, "alpha", selu_alpha),
                gamma = node_real(node, "gamma", selu_gamma);
    if (!(fabsf(alpha - selu_alpha) < 1e-4f && fabsf(gamma - selu_gamma) < 1e-4f))
        return REFUSE("an alpha or a gamma other than the default is not supported");
    return read_as(self, node, ACTIVATION_SELU);
}

static xarxa_status read_hardsigmoid(importer *self, node *node)
{
    const float alpha = node_real(node, "alpha", 0.2f), beta = node_real(node, "beta", 0.5f);
    if (!(alpha > 0))
        return REFUSE("an alpha that is not positive is not supported");
    view samples;
    TRY(node_view(node, 0, &samples));
    if (beta != 0.5f)
        TRY(view_apply(self, &samples, '+', (beta - 0.5) / alpha));
    TRY(add_activation(self, &samples, (activation){ACTIVATION_HARDSIGMOID, alpha}));
    return node_give(node, &samples);
}

xarxa_status view_sigmoid(importer *self, view *samples)
{
    const bool is_scaling = samples->source == NETWORK_INPUT && samples->exclusive &&
                            !(self->is_own && samples->pending.scope);
    const bool is_layer = self->is_own && samples->pending.is_learned;
    const double beta = is_scaling || is_layer ? 1 : view_take_factor(samples);
    return add_activation(self, samples, (activation){ACTIVATION_SIGMOID, (float)beta});
}

static xarxa_status read_sigmoid(importer *self, node *node)
{
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_sigmoid(self, &samples));
    return node_give(node, &samples);
}

static xarxa_status read_gelu(importer *self, node *node)
{
    const char *found = node->fused.variant;
    const short_text form = node_text(node, "approximate", found ? found : "none");
    if (strcmp(form.text, "tanh") == 0)
        return read_as(self, node, ACTIVATION_GELU_TANH);
    if (strcmp(form.text, "none") != 0)
        return REFUSE("approximate=%s is not known", form.text);
    return read_as(self, node, ACTIVATION_GELU);
}

static xarxa_status read_swish(importer *self, node *node)
{
    if (node_real(node, "alpha", 1) != 1)
        return REFUSE("an alpha other than 1 is not supported");
    return read_as(self, node, ACTIVATION_SILU);
}

/* Other bounds are a rectifier in other units. Far ones would round small values away. */
static xarxa_status read_bounded(importer *self, node *node, float least, float greatest)
{
    const float near = 16;
    const bool has_least = least > -FLT_MAX, has_greatest = greatest < FLT_MAX;
    if (!has_least && !has_greatest) {
        view samples;
        TRY(node_view(node, 0, &samples));
        return node_give(node, &samples);
    }
    if (!(least < greatest && fabsf(has_least ? least : greatest) <= near))
        return REFUSE("min=%s and max=%s are not supported: xarxa clips from a bound within 16",
                      text_float(least).text, text_float(greatest).text);
    if (has_least && has_greatest)
        return read_scaled(self, node, activation_default(ACTIVATION_RELU6),
                           ((double)greatest - least) / 6, least);
    return read_scaled(self, node, activation_default(ACTIVATION_RELU), has_least ? 1 : -1,
                       has_least ? least : greatest);
}

static xarxa_status read_clip(importer *self, node *node)
{
    float least = -FLT_MAX, greatest = FLT_MAX;
    TRY(node_scalar(node, &least, "min", 1));
    TRY(node_scalar(node, &greatest, "max", 2));
    return read_bounded(self, node, least, greatest);
}

static xarxa_status read_extreme(importer *self, node *node)
{
    float bound;
    if (!is_constant(node->inputs[1]) || node_scalar(node, &bound, "", 1) != XARXA_OK)
        return REFUSE("xarxa has it only of samples and a single number");
    return node_is(node, "Max") ? read_bounded(self, node, bound, FLT_MAX)
                                : read_bounded(self, node, -FLT_MAX, bound);
}

static xarxa_status refuse_part(importer *self, node *node)
{
    (void)self;
    return REFUSE("xarxa has it only as a part of %s", node_is(node, "Erf") ? "GELU" : "Mish");
}

const onnx_operator activation_operators[] = {
    {"Relu", 1, 1, measure_same, .read = read_relu},
    {"Clip", 1, 3, measure_same, .read = read_clip},
    {"Max", 2, 2, measure_broadcast, .read = read_extreme},
    {"Min", 2, 2, measure_broadcast, .read = read_extreme},
    {"LeakyRelu", 1, 1, measure_same, .read = read_leakyrelu},
    {"Elu", 1, 1, measure_same, .read = read_elu},
    {"Selu", 1, 1, measure_same, .read = read_selu},
    {"Sigmoid", 1, 1, measure_same, .read = read_sigmoid},
    {"HardSigmoid", 1, 1, measure_same, .read = read_hardsigmoid},
    {"Tanh", 1, 1, measure_same, .read = read_tanh},
    {"Gelu", 1, 1, measure_same, .read = read_gelu},
    {"Swish", 1, 1, measure_same, .read = read_swish},
    {"HardSwish", 1, 1, measure_same, .read = read_hardswish},
    {"Mish", 1, 1, measure_same, .read = read_mish},
    {"Erf", 1, 1, measure_same, .read = refuse_part},
    {"Softplus", 1, 1, measure_same, .read = refuse_part},
    {0},
};
