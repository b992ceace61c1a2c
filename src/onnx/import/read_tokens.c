/* Samples that are whole numbers: their casts, and the rows that they look up. */
#include "onnx/import/drafts.h"

/* xarxa has floats for both, so a cast is nothing; but it cannot cut fractions off. */
static xarxa_status read_cast(importer *self, node *node)
{
    (void)self;
    const value *like = node->inputs[1];
    const int64_t type =
        !like ? node_integer(node, "to", 0)
        : (is_constant(like) ? like->constant.integers != NULL : like->view.is_integer)
            ? TYPE(INT64)
            : TYPE(FLOAT);
    const bool to_integers = type == TYPE(INT64) || type == TYPE(INT32);
    view samples;
    node_integer(node, "saturate", 1); /* of 8-bit floats */
    TRY(node_view(node, 0, &samples));
    if (!to_integers && (samples.is_truncated || (type != TYPE(FLOAT) && type != TYPE(DOUBLE))))
        return REFUSE("to=%" PRId64 " is not supported: xarxa casts samples to float, and to "
                      "integers only as tokens",
                      type);
    samples.is_truncated |= to_integers && !samples.is_integer;
    samples.is_integer = to_integers;
    return node_give(node, &samples);
}

static bool looks_up(const node *gather)
{
    return is_constant(gather->inputs[0]) && gather->inputs[1] && !is_constant(gather->inputs[1]);
}

static xarxa_status measure_lookup(importer *self, node *node)
{
    (void)self;
    const integer_list *table = &node->inputs[0]->sizes;
    integer_list *sizes = &node->outputs[0]->sizes;
    int axis;
    TRY(node_axis(node, &axis, 0, table->count));
    *sizes = node->inputs[1]->sizes;
    if (axis != 0 || table->count != 2 || sizes->count == MAX_RANK)
        return REFUSE("with samples for indices, xarxa looks up only the rows of a matrix");
    sizes->at[sizes->count++] = table->at[1];
    return XARXA_OK;
}

xarxa_status view_look_up(importer *self, view *samples, const layer_word *words, size_t count)
{
    if (samples->source != NETWORK_INPUT || samples->pending.count > 0 ||
        self->drafting.inputs.count > 0 || self->drafting.input.kind != SHAPE_FLAT)
        return REFUSE("xarxa looks up only the graph's own input, a list of tokens");
    TRY(draft_add(self, samples, &embedding_layer, words, count));
    const int features = draft_latest(self)->output.channels;
    layout *rows = &samples->layout;
    if (rows->count >= MAX_FACTORS - MAX_RANK || rows->sizes.count == MAX_RANK)
        return REFUSE("it cuts its axes into too many parts");
    for (factor *each = rows->at; each < rows->at + rows->count; each++)
        each->stride *= each->stride == BATCH_STRIDE ? 1 : features;
    rows->offset *= features;
    rows->at[rows->count++] = (factor){features, 1, rows->sizes.count};
    rows->sizes.at[rows->sizes.count++] = features;
    layout_simplify(rows);
    samples->is_integer = samples->is_truncated = false;
    return XARXA_OK;
}

static xarxa_status read_lookup(importer *self, node *node)
{
    const value *table = node->inputs[0];
    view samples;
    TRY(node_reals(node, 0));
    TRY(node_view(node, 1, &samples));
    TRY(view_look_up(
        self, &samples,
        WORDS(word_count(NULL, table->sizes.at[1]), word_count("tokens", table->sizes.at[0]))));
    draft_latest(self)->weights_name = value_origin(table);
    TRY(draft_copy(self, 0, &table->constant));
    return node_give(node, &samples);
}

const onnx_operator token_operators[] = {
    {"Cast", 1, 1, measure_same, read_cast, .takes_integers = true},
    {"CastLike", 2, 2, measure_same, read_cast, .takes_integers = true},
    {"Gather", 2, 2, measure_lookup, read_lookup, .applies = looks_up, .takes_integers = true},
    {0},
};
