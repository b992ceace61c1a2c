/* The activations, in and out. Where an opset has no operator for one, exporters spell it out as
 * its input times a gate; the reader follows those steps, and then adds the one layer. */
#include "onnx/importer.h"
#include "onnx/writer.h"

#include <float.h>
#include <math.h>

static const double gelu_scale = 0.7978845608028654, gelu_cubic = 0.044715; /* sqrt(2 / pi) */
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
        self, "Mul", NODE(self, "Add", x, with_scalar(self, "Mul", cube, gelu_cubic)), gelu_scale);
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

/* ---- Reading the operators that are one activation ---- */

static xarxa_status add_activation(importer *self, const value *input, activation function)
{
    const activation_definition *chosen = &activations[function.kind];
    const layer_kind *kind = layer_kind_named(chosen->name);
    const bool is_usual = function.parameter == activation_default(function.kind).parameter;
    return draft_add(
        self, kind, input,
        WORDS(kind->activation == function.kind
                  ? NO_WORD
                  : word_text(chosen->variant.key, chosen->variant.value),
              is_usual ? NO_WORD : word_real(chosen->parameter.key, function.parameter)));
}

static xarxa_status read_as(importer *self, activation_kind kind)
{
    TRY(node_samples(self, 0));
    return add_activation(self, self->inputs[0], activation_default(kind));
}

static xarxa_status read_with_alpha(importer *self, activation_kind kind, float fallback)
{
    const float alpha = node_real(self, "alpha", fallback);
    if (alpha < 0)
        return REFUSE("a negative alpha is not supported");
    TRY(node_samples(self, 0));
    return add_activation(self, self->inputs[0], (activation){kind, alpha});
}

static bool is_near(double given, double wanted)
{
    return fabs(given - wanted) <= 3e-7 * wanted; /* a few roundings to float */
}

/* The one factor that is pending on some samples; 0 if anything else is. */
static double factor_of(const value *samples)
{
    const affine *pending = &samples->pending;
    if (samples->kind != VALUE_SAMPLES || pending->count > 1)
        return 0;
    return pending->count == 0 ? 1 : pending->shift[0] == 0 ? pending->scale[0] : 0;
}

static xarxa_status read_relu(importer *self)
{
    return read_as(self, ACTIVATION_RELU);
}

static xarxa_status read_hardswish(importer *self)
{
    return read_as(self, ACTIVATION_HARDSWISH);
}

static xarxa_status read_mish(importer *self)
{
    return read_as(self, ACTIVATION_MISH);
}

static xarxa_status read_leakyrelu(importer *self)
{
    return read_with_alpha(self, ACTIVATION_LEAKY_RELU, 0.01f);
}

static xarxa_status read_elu(importer *self)
{
    return read_with_alpha(self, ACTIVATION_ELU, 1);
}

static xarxa_status read_selu(importer *self)
{
    /* Before opset 6 the defaults had five digits. */
    const float alpha = node_real(self, "alpha", selu_alpha),
                gamma = node_real(self, "gamma", selu_gamma);
    if (!(fabsf(alpha - selu_alpha) < 1e-4f && fabsf(gamma - selu_gamma) < 1e-4f))
        return REFUSE("an alpha or a gamma other than the default is not supported");
    return read_as(self, ACTIVATION_SELU);
}

static xarxa_status read_hardsigmoid(importer *self)
{
    if (node_real(self, "beta", 0.5f) != 0.5f)
        return REFUSE("a beta other than 0.5 is not supported");
    return read_with_alpha(self, ACTIVATION_HARDSIGMOID, 0.2f);
}

static xarxa_status read_sigmoid(importer *self)
{
    value input = *self->inputs[0];
    const double beta = factor_of(&input);
    const bool is_scaling = input.source == NETWORK_INPUT && input.exclusive;
    if (is_scaling || input.pending.count == 0 || !(beta > 1e-6 && beta <= 1e6))
        return read_as(self, ACTIVATION_SIGMOID);
    input.pending = (affine){0};
    TRY(draft_settle(self, &input));
    return add_activation(self, &input, (activation){ACTIVATION_SIGMOID, (float)beta});
}

static xarxa_status read_gelu(importer *self)
{
    const short_text form = node_text(self, "approximate", "none");
    if (strcmp(form.text, "tanh") == 0)
        return read_as(self, ACTIVATION_GELU_TANH);
    if (strcmp(form.text, "none") != 0)
        return REFUSE("approximate=%s is not known", form.text);
    return read_as(self, ACTIVATION_GELU);
}

static xarxa_status read_swish(importer *self)
{
    if (node_real(self, "alpha", 1) != 1)
        return REFUSE("an alpha other than 1 is not supported");
    return read_as(self, ACTIVATION_SILU);
}

static xarxa_status read_clip(importer *self)
{
    float least = -FLT_MAX, greatest = FLT_MAX;
    TRY(node_scalar(self, &least, "min", 1));
    TRY(node_scalar(self, &greatest, "max", 2));
    if (least != 0 || !(greatest == 6 || greatest >= FLT_MAX))
        return REFUSE("min=%s and max=%s are not supported: xarxa clips from 0 to 6, or from 0",
                      text_float(least).text, text_float(greatest).text);
    return read_as(self, greatest == 6 ? ACTIVATION_RELU6 : ACTIVATION_RELU);
}

/* ---- Reading those that are spelled out ---- */

static const activation_part erf_gate = {"Erf", "GELU"}, /* erf(x / sqrt(2)) */
    cube = {"Pow", "GELU"},                              /* x^3 */
    cubic = {"Add", "GELU"},                             /* x + gelu_cubic x^3 */
    cubic_gate = {"Tanh", "GELU"},                       /* tanh(gelu_scale cubic) */
    softplus = {"Softplus", "Mish"}, softplus_gate = {"Tanh", "Mish"};

static void become(importer *self, const value *input, const activation_part *part)
{
    draft_view(self, input);
    self->result->pending = (affine){0};
    self->result->part = part;
}

static xarxa_status read_erf(importer *self)
{
    if (self->inputs[0]->part || !is_near(factor_of(self->inputs[0]), M_SQRT1_2))
        return REFUSE("xarxa has it only as a part of GELU");
    become(self, self->inputs[0], &erf_gate);
    return XARXA_OK;
}

static xarxa_status read_softplus(importer *self)
{
    TRY(node_samples(self, 0));
    become(self, self->inputs[0], &softplus);
    return XARXA_OK;
}

static xarxa_status read_pow(importer *self)
{
    float exponent = 0;
    if (self->inputs[1]->kind == VALUE_CONSTANT && value_size(self->inputs[1]) == 1)
        exponent = self->inputs[1]->reals ? self->inputs[1]->reals[0]
                                          : (float)self->inputs[1]->integers[0];
    if (exponent != 3)
        return REFUSE("xarxa has it only as the cube in GELU");
    TRY(node_samples(self, 0));
    become(self, self->inputs[0], &cube);
    return XARXA_OK;
}

static xarxa_status read_tanh(importer *self)
{
    const value *input = self->inputs[0];
    if (input->part == &softplus && factor_of(input) == 1)
        become(self, input, &softplus_gate);
    else if (input->part == &cubic && is_near(factor_of(input), gelu_scale))
        become(self, input, &cubic_gate);
    else
        return read_as(self, ACTIVATION_TANH);
    return XARXA_OK;
}

/* The layer that a product multiplies `x` by; less than NETWORK_INPUT if it is no such product. */
static int cofactor_of(const importer *self, int product, int x)
{
    const draft *found = draft_at(self, product);
    if (found->kind != &mul_layer || (found->sources[0] != x && found->sources[1] != x))
        return NETWORK_INPUT - 1;
    return found->sources[found->sources[0] == x];
}

static bool is_cube_of(const importer *self, const value *power, int x)
{
    if (power->part)
        return power->part == &cube && power->source == x;
    const int square = cofactor_of(self, power->source, x);
    return square >= 0 && cofactor_of(self, square, x) == x;
}

bool activation_read_sum(importer *self)
{
    for (int i = 0; i < 2; i++) {
        const value *x = self->inputs[i], *term = self->inputs[1 - i];
        if (!x->part && factor_of(x) == 1 && is_near(factor_of(term), gelu_cubic) &&
            x->sizes.count == term->sizes.count && !any_pad(x->pads) && !any_pad(term->pads) &&
            is_cube_of(self, term, x->source)) {
            become(self, x, &cubic);
            return true;
        }
    }
    return false;
}

/* (a x) (b gate) is a b mish(x), and (a x) (b + b gate) is 2 a b gelu(x), however the exporter
 * shared out the half. */
static xarxa_status add_gated(importer *self, value x, value *gate)
{
    const bool is_gelu = gate->part == &erf_gate || gate->part == &cubic_gate;
    const affine *b = &gate->pending;
    const double weight = gate->part == &softplus_gate                             ? factor_of(gate)
                          : is_gelu && b->count == 1 && b->scale[0] == b->shift[0] ? 2 * b->scale[0]
                                                                                   : 0;
    const float factor = (float)(weight * factor_of(&x));
    if (factor == 0 || x.source != gate->source || x.sizes.count != gate->sizes.count)
        return draft_settle(self, gate); /* which refuses it */
    x.pending = (affine){0};
    TRY(draft_settle(self, &x));
    TRY(add_activation(self, &x,
                       activation_default(!is_gelu                  ? ACTIVATION_MISH
                                          : gate->part == &erf_gate ? ACTIVATION_GELU
                                                                    : ACTIVATION_GELU_TANH)));
    return result_apply(self, '*', &factor, 1);
}

/* What `x` times a layer of it comes to; ACTIVATION_NONE for a mere product. */
static activation_kind product_with(const draft *gate, int x)
{
    const activation_kind kind = gate->activation.kind;
    if (gate->sources[0] != x || gate->activation.parameter != activation_default(kind).parameter)
        return ACTIVATION_NONE;
    return kind == ACTIVATION_SIGMOID       ? ACTIVATION_SILU
           : kind == ACTIVATION_HARDSIGMOID ? ACTIVATION_HARDSWISH
                                            : ACTIVATION_NONE;
}

xarxa_status activation_read_product(importer *self, bool *taken)
{
    value **inputs = self->inputs;
    *taken = true;
    for (int i = 0; i < 2; i++)
        if (inputs[i]->part)
            return add_gated(self, *inputs[1 - i], inputs[i]);
    TRY(node_samples(self, 0));
    TRY(node_samples(self, 1));
    for (int i = 0; i < 2 && inputs[0]->sizes.count == inputs[1]->sizes.count; i++) {
        const activation_kind kind =
            product_with(draft_at(self, inputs[i]->source), inputs[1 - i]->source);
        if (kind != ACTIVATION_NONE)
            return add_activation(self, inputs[1 - i], activation_default(kind));
    }
    *taken = false;
    return XARXA_OK;
}

const onnx_operator activation_operators[] = {
    {"Relu", 1, 1, read_relu},
    {"Clip", 1, 3, read_clip},
    {"LeakyRelu", 1, 1, read_leakyrelu},
    {"Elu", 1, 1, read_elu},
    {"Selu", 1, 1, read_selu},
    {"Sigmoid", 1, 1, read_sigmoid},
    {"HardSigmoid", 1, 1, read_hardsigmoid},
    {"Tanh", 1, 1, read_tanh},
    {"Gelu", 1, 1, read_gelu},
    {"Swish", 1, 1, read_swish},
    {"HardSwish", 1, 1, read_hardswish},
    {"Mish", 1, 1, read_mish},
    {"Erf", 1, 1, read_erf},
    {"Pow", 2, 2, read_pow},
    {"Softplus", 1, 1, read_softplus},
    {0},
};
