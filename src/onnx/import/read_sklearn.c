/* What scikit-learn's converter has for scalers, linear models, and two classes. */
#include "onnx/import/drafts.h"

static const char domain[] = "ai.onnx.ml";

/* An attribute of numbers as a constant; of no values if the node lacks it. */
static value read_numbers(node *node, const char *name)
{
    const Onnx__AttributeProto *found = node_attribute(node, name, ATTRIBUTE(FLOATS));
    const integer_list sizes = *LIST(found ? (int64_t)found->n_floats : 0);
    value numbers = {.name = ""};
    value_set_constant(&numbers, &(constant){.layout = layout_dense(&sizes),
                                             .reals = found ? found->floats : NULL,
                                             .held = list_size(&sizes)});
    return numbers;
}

/* These take integers as numbers. */
static xarxa_status read_rows(node *node, view *samples)
{
    TRY(node_view(node, 0, samples));
    samples->is_integer = false;
    return samples->layout.sizes.count == 2 && !samples->is_truncated
               ? XARXA_OK
               : REFUSE("its input should be rows of numbers");
}

static xarxa_status apply_numbers(importer *self, node *node, view *samples, char sign,
                                  const char *name)
{
    const value numbers = read_numbers(node, name);
    const size_t count = value_size(&numbers);
    if (count > 1 && count != (size_t)samples->layout.sizes.at[1])
        return REFUSE("'%s' should have %" PRId64 " values", name, samples->layout.sizes.at[1]);
    return count > 0 ? view_apply_constant(self, samples, sign, &numbers, 1) : XARXA_OK;
}

static xarxa_status read_scaler(importer *self, node *node)
{
    view samples;
    TRY(read_rows(node, &samples));
    TRY(apply_numbers(self, node, &samples, '-', "offset"));
    TRY(apply_numbers(self, node, &samples, '*', "scale"));
    return node_give(node, &samples);
}

/* A classifier's first output is the label, and its second the scores. */
static xarxa_status measure_linear(importer *self, node *node)
{
    (void)self;
    const integer_list *sizes = &node->inputs[0]->sizes;
    const int64_t count = read_numbers(node, "coefficients").sizes.at[0];
    if (sizes->count != 2 || sizes->at[1] == 0 || count == 0 || count % sizes->at[1] != 0 ||
        node->output_count != 1 + node_is(node, "LinearClassifier"))
        return REFUSE("its coefficients or its outputs do not suit rows of %s",
                      list_text(sizes).text);
    node->outputs[0]->sizes = *LIST(sizes->at[0]);
    node->outputs[node->output_count - 1]->sizes = *LIST(sizes->at[0], count / sizes->at[1]);
    return XARXA_OK;
}

/* Whether a linear's two outputs are each other's negatives. */
static bool is_two_sided(const draft *linear)
{
    const size_t count = linear->weights_per_channel;
    bool is = linear->output.channels == 2 && linear->parameters[1][0] == -linear->parameters[1][1];
    for (size_t i = 0; is && i < count; i++)
        is = linear->parameters[0][i] == -linear->parameters[0][count + i];
    return is;
}

static xarxa_status transform_scores(importer *self, node *node, view *samples)
{
    if (node_has_text(node, "post_transform", "NONE", true))
        return XARXA_OK;
    const bool is_logistic = node_has_text(node, "post_transform", "LOGISTIC", false);
    if (!is_logistic && !node_has_text(node, "post_transform", "SOFTMAX", false))
        return REFUSE("post_transform=%s is not supported",
                      node_text(node, "post_transform", "").text);
    if (is_logistic && !is_two_sided(draft_at(self, samples->source)))
        return view_sigmoid(self, samples);
    /* The logistic function of -z and z is the softmax of their halves. */
    TRY(view_apply(self, samples, '*', is_logistic ? 0.5 : 1));
    return view_softmax(self, samples, 1u << 1, false);
}

static xarxa_status read_linear(importer *self, node *node)
{
    value *scores = node->outputs[node->output_count - 1];
    constant weights = read_numbers(node, "coefficients").constant;
    view samples;
    node_integer(node, "multi_class", 0);
    node_integer(node, "targets", 1);
    node_attribute(node, "classlabels_ints", ATTRIBUTE(INTS));
    node_attribute(node, "classlabels_strings", ATTRIBUTE(STRINGS));
    if (node->output_count == 2 && scores->sizes.at[1] == 1)
        return REFUSE("it should have coefficients for each class");
    TRY(read_rows(node, &samples));
    weights.layout = layout_dense(LIST(scores->sizes.at[1], samples.layout.sizes.at[1]));
    TRY(view_linear(self, &samples, 1, &weights, NULL));
    TRY(apply_numbers(self, node, &samples, '+', "intercepts"));
    TRY(view_settle(self, &samples));
    TRY(transform_scores(self, node, &samples));
    scores->view = samples;
    return XARXA_OK;
}

static xarxa_status read_normalizer(importer *self, node *node)
{
    view samples;
    TRY(read_rows(node, &samples));
    const draft *source = draft_at(self, samples.source);
    if (!node_has_text(node, "norm", "L1", false) || !source->kind->gives_shares ||
        samples.pending.count > 0 || source->output.kind != SHAPE_FLAT ||
        samples.layout.sizes.at[1] != source->output.channels || !view_is_whole(self, &samples))
        return REFUSE("xarxa has it only with norm=L1 after a softmax, where it changes nothing");
    return node_give(node, &samples);
}

/* The softmax of 0 and the score. A linear that gives only the score gets a row of zeros. */
static xarxa_status read_two_classes(importer *self, node *node)
{
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_along(self, &samples, 1u << 1));
    const draft *before = draft_at(self, samples.source);
    const bool widens =
        samples.exclusive && before->kind == &linear_layer && before->output.kind == SHAPE_FLAT;
    const size_t inputs = widens ? before->weights_per_channel : 1;
    if (widens) {
        samples.source = before->sources[0];
        TRY(draft_add(self, &samples, &linear_layer, WORDS(word_count(NULL, 2))));
        samples.layout = layout_planar(&node->outputs[0]->sizes, 1);
        TRY(draft_fill(self, 0, 2 * inputs, 0));
        TRY(draft_open_bias(self, inputs));
        draft *added = draft_latest(self);
        memcpy(added->parameters[0] + inputs, before->parameters[0], inputs * sizeof(float));
        added->parameters[1][1] = before->parameters[1][0];
        added->has_bias = before->has_bias;
        added->weights_name = before->weights_name;
        added->scope = before->scope;
    } else {
        const constant both = {.layout = layout_dense(LIST(2, 1)), .reals = (float[]){0, 1}};
        TRY(view_linear(self, &samples, 1, &both, NULL));
    }
    TRY(view_softmax(self, &samples, 1u << 1, false));
    return node_give(node, &samples);
}

static xarxa_status refuse_label(importer *self, node *node)
{
    (void)self;
    (void)node;
    return REFUSE("xarxa has it only at the end of a classifier, whose scores it then gives");
}

const onnx_operator two_classes_operator = {"two classes", .read = read_two_classes};

const onnx_operator sklearn_operators[] = {
    {"Scaler", 1, 1, measure_same, read_scaler, .domain = domain, .takes_integers = true},
    {"LinearClassifier", 1, 1, measure_linear, read_linear, .domain = domain,
     .takes_integers = true},
    {"LinearRegressor", 1, 1, measure_linear, read_linear, .domain = domain,
     .takes_integers = true},
    {"Normalizer", 1, 1, measure_same, read_normalizer, .domain = domain},
    {"ZipMap", 1, 1, measure_same, refuse_label, .domain = domain},
    {"ArrayFeatureExtractor", 2, 2, measure_same, refuse_label, .domain = domain},
    {"ArgMax", 1, 1, measure_same, .read = refuse_label},
    {0},
};
