/* The operators that are one layer each: products, normalisation, softmax and dropout. */
#include "onnx/importer.h"

#include <inttypes.h>
#include <math.h>

static xarxa_status add_linear(importer *self, bool transposed, float factor)
{
    TRY(node_samples(self, 0));
    TRY(node_reals(self, 1));
    value input = *self->inputs[0];
    const value *weight = self->inputs[1];
    if (input.sizes.count != 2 || weight->sizes.count != 2)
        return REFUSE("its inputs have %d and %d axes, and xarxa multiplies matrices; flatten the "
                      "samples first",
                      input.sizes.count, weight->sizes.count);
    const size_t inputs = (size_t)weight->sizes.at[transposed];
    const size_t outputs = (size_t)weight->sizes.at[!transposed];
    if (inputs != (size_t)input.sizes.at[1])
        return REFUSE("the weights are %s, but a sample has %" PRId64 " features",
                      list_text(&weight->sizes).text, input.sizes.at[1]);
    TRY(draft_add(self, &linear_layer, &input, WORDS(word_count(NULL, (int64_t)outputs))));
    TRY(draft_parameter(self, 0, NULL, inputs * outputs));
    draft *linear = draft_latest(self);
    linear->weights_name = value_origin(weight);
    for (size_t row = 0; row < outputs; row++)
        for (size_t column = 0; column < inputs; column++)
            linear->parameters[0][row * inputs + column] =
                factor * weight->reals[transposed ? row * inputs + column : column * outputs + row];

    /* A linear flattens its own input, which is how we export it. */
    const draft *before =
        draft_at(self, input.source)->kind->flattens ? &self->drafts[input.source] : NULL;
    if (before && before->scope && linear->scope && strcmp(before->scope, linear->scope) == 0)
        linear->sources[0] = before->sources[0];
    return draft_parameter(self, 1, NULL, outputs);
}

static xarxa_status read_matmul(importer *self)
{
    return add_linear(self, false, 1);
}

static xarxa_status read_gemm(importer *self)
{
    if (node_integer(self, "transA", 0) != 0)
        return REFUSE("transA=1 would mix the samples of a batch");
    if (self->opset < 7)
        node_integer(self, "broadcast", 0);
    const float beta = node_real(self, "beta", 1);
    TRY(add_linear(self, node_integer(self, "transB", 0) != 0, node_real(self, "alpha", 1)));
    const value *bias = self->inputs[2];
    if (!bias)
        return XARXA_OK;
    TRY(node_reals(self, 2));
    draft *linear = draft_latest(self);
    const size_t outputs = (size_t)linear->output.channels, count = value_size(bias);
    if (count != 1 && (count != outputs || (size_t)bias->sizes.at[bias->sizes.count - 1] != count))
        return REFUSE("its input C is %s, and xarxa needs the same bias for every sample",
                      list_text(&bias->sizes).text);
    for (size_t i = 0; i < outputs; i++)
        linear->parameters[1][i] = beta * bias->reals[i % count];
    linear->has_bias = true;
    return XARXA_OK;
}

static xarxa_status read_batchnorm(importer *self)
{
    if (node_integer(self, "training_mode", 0) != 0 || self->node->n_output > 1 ||
        (self->opset < 7 && node_integer(self, "is_test", 0) == 0))
        return REFUSE("it is in training_mode; export the model after model.eval()");
    if (node_integer(self, "spatial", 1) != 1)
        return REFUSE("spatial=0 is not supported");
    TRY(node_samples(self, 0));
    /* ONNX's momentum is the share of the old average, and PyTorch's that of the new batch. */
    const double momentum = round(1e6 * (1.0 - node_real(self, "momentum", 0.9f))) / 1e6;
    const float epsilon = node_real(self, "epsilon", 1e-5f);
    TRY(draft_add(self, &batchnorm_layer, self->inputs[0],
                  WORDS(word_real("eps", epsilon), word_real("momentum", (float)momentum))));
    const size_t channels = (size_t)draft_latest(self)->output.channels;
    for (int i = 1; i <= 4; i++) { /* the scale, the shift, the mean and the variance */
        TRY(node_reals(self, i));
        if (value_size(self->inputs[i]) != channels)
            return REFUSE("its input '%s' should have %zu values", self->inputs[i]->name, channels);
        TRY(draft_parameter(self, i - 1, self->inputs[i]->reals, channels));
    }
    draft_latest(self)->weights_name = value_origin(self->inputs[1]);
    return XARXA_OK;
}

static xarxa_status read_softmax(importer *self)
{
    TRY(node_samples(self, 0));
    const integer_list *sizes = &self->inputs[0]->sizes;
    int64_t axis = node_integer(self, "axis", self->opset < 13 ? 1 : -1);
    TRY(axis_resolve(&axis, sizes->count));
    /* Before opset 13 it runs over every axis from that one on. */
    if (axis != 1 || (self->opset < 13 && list_product(sizes, 2, sizes->count) > 1))
        return REFUSE("axis=%" PRId64 " is not supported here: xarxa's softmax is over the "
                      "channels alone",
                      axis);
    return draft_add(self, &softmax_layer, self->inputs[0], NULL, 0);
}

static xarxa_status read_dropout(importer *self)
{
    float ratio = 0.5f;
    TRY(node_scalar(self, &ratio, "ratio", 1));
    node_integer(self, "seed", 0);
    integer_list training = {0};
    TRY(node_list(self, &training, "training_mode", 2));
    if (ratio != 0 && (training.at[0] || (self->opset < 7 && !node_integer(self, "is_test", 0))))
        return REFUSE("it is in training_mode; export the model after model.eval()");
    TRY(node_samples(self, 0));
    return draft_add(self, &dropout_layer, self->inputs[0], WORDS(word_real(NULL, ratio)));
}

const onnx_operator layer_operators[] = {
    {"Gemm", 2, 3, read_gemm},
    {"MatMul", 2, 2, read_matmul},
    {"BatchNormalization", 5, 5, read_batchnorm},
    {"Softmax", 1, 1, read_softmax},
    {"Dropout", 1, 3, read_dropout},
    {0},
};
