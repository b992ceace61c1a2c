/* The backward pass of each layer and loss on `reference`, against finite differences of its
 * forward pass. Every other device is held against `reference`, so all of them rest on this. */
#include "support/problem.h"

/* Losses are floats, so a slope over this step has noise of about 1e-7 / step. */
static const float step = 0x1p-9f;
static const double absolute_tolerance = 2e-4, relative_tolerance = 2e-3;

typedef struct {
    problem problem;
    xarxa_train_options options;
    const char *description;
    float *start, *stepped;
} trial;

/* One step of plain SGD at a rate of 1 gives the loss, and moves the weights by the gradient. */
static double loss_with(trial *self, size_t index, float change)
{
    xarxa_model *model = self->problem.model;
    memcpy(model->values, self->start, model_bytes(model));
    model->values[index] += change;
    history seen = {0};
    assert_ok(problem_train(&self->problem, &seen, self->options));
    return seen.finish.train_loss;
}

/* Returns whether the gradient is large enough for its check to mean something. */
static bool check_weight(trial *self, double loss, size_t index)
{
    const double gradient = (double)self->start[index] - self->stepped[index];
    const double right = (loss_with(self, index, step) - loss) / step;
    const double left = (loss - loss_with(self, index, -step)) / step;
    /* Next to a kink, such as a ReLU's, only the slope on the far side from it is true. */
    const double error = fmin(fabs((left + right) / 2 - gradient),
                              fmin(fabs(left - gradient), fabs(right - gradient)));
    if (!(error <= absolute_tolerance + relative_tolerance * fabs(gradient)))
        FAIL_TEST("%s: weight %zu has the gradient %g, but slopes of %g and %g", self->description,
                  index, gradient, left, right);
    return fabs(gradient) > 10 * absolute_tolerance;
}

static int check_layer(trial *self, double loss, const layer *owner)
{
    int telling = 0;
    for (const parameter *p = owner->parameters; p < owner->parameters + owner->parameter_count;
         p++)
        for (size_t i = 0; !p->is_statistic && i < parameter_size(p); i++) {
            const size_t row = i / (size_t)p->columns, column = i % (size_t)p->columns;
            telling +=
                check_weight(self, loss, p->offset + row * parameter_stride(p->columns) + column);
        }
    return telling;
}

/* Biases start at 0 and scales at 1, which would hide a term that is missing. */
static void disturb_vectors(xarxa_model *model)
{
    const network *network = model->network;
    for (const layer *owner = network->layers; owner < network->layers + network->count; owner++)
        for (int i = 0; i < owner->parameter_count; i++) {
            const parameter *p = &owner->parameters[i];
            for (size_t j = p->offset; p->rank == 1 && j < p->offset + (size_t)p->columns; j++)
                model->values[j] += signed_random(4, j) / 2;
        }
}

static void check_network(const char *description, bool regression, xarxa_train_options options)
{
    options.device = &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = "reference"};
    options.epochs = 1;
    options.optimizer = "sgd";
    options.schedule = "constant";
    options.learning_rate = 1;
    trial self = {problem_create((problem_kind){description, 4, .regression = regression}), options,
                  description, NULL, NULL};
    xarxa_model *model = self.problem.model;
    disturb_vectors(model);
    assert_ok(ALLOCATE(self.start, model->network->total_size));
    assert_ok(ALLOCATE(self.stepped, model->network->total_size));
    memcpy(self.start, model->values, model_bytes(model));
    const double loss = loss_with(&self, 0, 0);
    memcpy(self.stepped, model->values, model_bytes(model));

    for (int i = 0; i < model->network->count; i++) {
        const layer *owner = &model->network->layers[i];
        if (owner->weights_size > 0 && check_layer(&self, loss, owner) == 0)
            FAIL_TEST("%s: next to no gradient reaches layer %s", description, owner->name);
    }
    free(self.start);
    free(self.stepped);
    problem_free(&self.problem);
}

/* Each goes between a layer with weights, which shows its input's gradient, and a linear. */
static const char *const image_layers[] = {
    "linear 3",
    "linear 3 bias=no",
    "conv 3",
    "conv 3 kernel=2x3 stride=2x1 pad=1 bias=no",
    "conv 2 dilation=2x1 pad=same",
    "conv 6 groups=2 pad=0x1x2x0",
    "conv 4 groups=4 stride=2",
    "maxpool 2",
    "maxpool 3x2 stride=2 pad=1 ceil=yes",
    "relu; maxpool 2",
    "batchnorm; relu; maxpool 2",
    "avgpool 2",
    "avgpool 3 stride=2 pad=1 ceil=yes",
    "avgpool 3 pad=1 countpad=no",
    "avgpool global",
    "batchnorm eps=0.1",
    "linear 3; batchnorm",
    "flatten; mirror",
    "dropout 0.4",
    "relu; dropout 0.4",
    "dropout 0.4; tanh",
    "relu",
    "relu6",
    "linear 6 name=a; add a name=b; add b name=c; add c; relu6",
    "leakyrelu slope=0.2",
    "sigmoid beta=2",
    "tanh",
    "gelu",
    "silu",
    "hardswish",
    "hardsigmoid",
    "hardsigmoid slope=0.7",
    "mish",
    "elu",
    "elu alpha=0.3",
    "selu",
    "gelu approximate=tanh",
    "softmax",
    "linear 3; softmax",
    "flatten",
    "flatten; batchnorm",
    "tanh; add first",
    "add first",
    "tanh; mul first",
    "mul first",
    "avgpool global; mul first",
    "avgpool global name=gate; mul gate from=first",
    "conv 1 kernel=1; concat first",
    "concat input",
    "layernorm",
    "convtranspose 3",
    "convtranspose 3 kernel=2 stride=2 bias=no",
    "conv 4 kernel=1; convtranspose 6 kernel=3x2 stride=2x3 pad=1x0 outpad=1x2 dilation=2 groups=2",
    "upsample 2",
    "upsample 2x3 mode=bilinear",
    "upsample size=4x9 mode=bilinear corners=yes",
    "groupnorm 1",
    "conv 6 kernel=1; groupnorm 3 eps=0.01",
    "slice 1 3",
    "scale init=0.5",
    "scale shared=yes bias=no",
    "prelu",
    "prelu shared=yes init=-0.5",
    "logsoftmax",
    "pad 1x0x2x3; conv 2",
    "crop 1x0x2x1",
    "shuffle 2; conv 2 groups=2",
    "rearrange 10x2x4 axes=5x2x2x4 order=2x0x3x1; maxpool 2",
    "tanh; sub first",
    "flatten; sequence steps=5; linear 2; flatten",
    "flatten; rmsnorm eps=0.1",
    "flatten; linear 5; linear 5 name=a; tanh; linear 5 tie=a; tanh; linear 5 tie=a bias=no",
};

/* Each goes between a linear at each step, and a flatten. */
static const char *const sequence_layers[] = {
    "linear 3; gelu",
    "conv 3 dilation=2 pad=causal",
    "conv 4 kernel=2 stride=2 groups=2 pad=1",
    "convtranspose 3 kernel=4 stride=2 pad=same",
    "upsample 3 mode=linear",
    "groupnorm 3",
    "maxpool 2",
    "avgpool 3 stride=1 pad=1",
    "avgpool global; mul first",
    "batchnorm",
    "softmax",
    "concat input",
    "positions",
    "positions steps=7",
    "classtoken",
    "pick first",
    "pick last",
    "transpose; linear 3",
    "slice 0 5",
    "slice 3 4; transpose",
    "slice 7 12",
    "pad 2x1; crop 1x3; scale; prelu; shuffle 3; logsoftmax",
    "rearrange 4x5x3; conv 2",
    "tanh; sub first",
    "avgpool global name=level; sub level from=first; tanh; relevel level",
    "layernorm",
    "layernorm bias=no; add first",
    "rmsnorm",
    "attention 1",
    "attention 2 causal=yes",
    "attention 2 dropout=0.3",
    "lstm 3",
    "lstm 2 bidirectional=yes",
    "gru 3",
    "gru 2 bidirectional=yes",
};

static const char *const whole_networks[] = {
    "input 2x3x2; conv 3 kernel=1; sequence; linear 2; flatten; linear 3",
    "input 5; ramps 40 bins=6; linear 4 name=a; linear 4 from=input; add a; tanh; linear 3",
    "input 5; embedding 4 tokens=3 std=1; tanh; flatten; linear 3",
    "input 5; embedding 4 tokens=3 std=1 name=a; tanh; linear 3 tie=a; flatten; linear 3",
};

TEST(each_layers_gradient_matches_finite_differences)
{
    for (size_t i = 0; i < COUNT_OF(image_layers); i++) {
        char description[256];
        snprintf(description, sizeof description,
                 "input 2x5x4; conv 4 kernel=1 name=first; %s; linear 3", image_layers[i]);
        check_network(description, false, (xarxa_train_options){0});
    }
}

TEST(each_gradient_on_a_sequence_matches_finite_differences)
{
    for (size_t i = 0; i < COUNT_OF(sequence_layers); i++) {
        char description[256];
        snprintf(description, sizeof description,
                 "input 5x2; linear 12 name=first; %s; flatten; linear 3", sequence_layers[i]);
        check_network(description, false, (xarxa_train_options){0});
    }
    for (size_t i = 0; i < COUNT_OF(whole_networks); i++)
        check_network(whole_networks[i], false, (xarxa_train_options){0});
}

static bool mentions(const char *const *texts, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(texts[i], word))
            return true;
    return false;
}

TEST(no_kind_of_layer_is_left_out)
{
    for (const layer_kind *const *kind = layer_kinds; *kind; kind++) {
        const char *name = (*kind)->name;
        if (!mentions(image_layers, COUNT_OF(image_layers), name) &&
            !mentions(sequence_layers, COUNT_OF(sequence_layers), name) &&
            !mentions(whole_networks, COUNT_OF(whole_networks), name))
            FAIL_TEST("add a case of '%s' to image_layers or sequence_layers", name);
    }
}

TEST(each_loss_gradient_matches_finite_differences)
{
    /* Doubled, so that Huber's loss is met on both sides of its bend. */
    static const char plain[] = "input 5; linear 3 name=a; add a";
    for (const char *const *loss = loss_names; *loss; loss++) {
        if (strcmp(*loss, "pinball") == 0) /* it needs a series: see test_forecasts.py */
            continue;
        check_network(plain, false, (xarxa_train_options){.loss = *loss});
        if (strcmp(*loss, "ce") != 0)
            check_network(plain, true, (xarxa_train_options){.loss = *loss});
    }
    check_network(plain, false, (xarxa_train_options){.label_smoothing = 0.2});
    check_network("input 5; linear 3; softmax", false, (xarxa_train_options){0});
    check_network("input 5; linear 1; sigmoid", false, (xarxa_train_options){0});
    check_network("input 2x3x3; conv 2 kernel=2", true, (xarxa_train_options){0});
}

/* Finite differences would accept any mask and any scale, and PyTorch draws other masks. */
TEST(dropout_zeroes_its_share_anew_each_epoch_and_scales_up_the_rest)
{
    enum { FEATURES = 10000 };
    problem self =
        problem_create((problem_kind){"input 10000; dropout 0.3; linear 1", 1, .regression = true});
    const size_t stride = parameter_stride(1);
    for (int epochs = 1; epochs <= 2; epochs++) {
        memset(self.model->values, 0, model_bytes(self.model));
        const xarxa_train_options options = {.epochs = epochs, .optimizer = "sgd"};
        assert_ok(problem_train(&self, &(history){0}, options));
        /* A step moves a weight by what the layer saw, times what it moves the bias by. */
        const float *weights = self.model->values, bias = weights[FEATURES * stride];
        int never_seen = 0;
        for (size_t i = 0; i < FEATURES; i++) {
            never_seen += weights[i * stride] == 0;
            if (epochs == 1 && weights[i * stride] != 0)
                assert_near(weights[i * stride] / bias, self.inputs[i] / 0.7, 1e-6);
        }
        assert_near(never_seen, FEATURES * pow(0.3, epochs), 180); /* four standard deviations */
    }
    problem_free(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layers_gradient_matches_finite_differences),
        cmocka_unit_test(each_gradient_on_a_sequence_matches_finite_differences),
        cmocka_unit_test(no_kind_of_layer_is_left_out),
        cmocka_unit_test(each_loss_gradient_matches_finite_differences),
        cmocka_unit_test(dropout_zeroes_its_share_anew_each_epoch_and_scales_up_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
