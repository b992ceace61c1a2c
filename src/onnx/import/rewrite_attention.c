/* Attention, where it is spelled out as two products with a softmax between them. */
#include "onnx/import/graph.h"

#include <math.h>

/* A score this far down has a share of exactly 0, unless the others span thousands. */
static const double hidden_score = -1e4;

enum { LONGEST_CHAIN = 16 };

bool attention_mask_read(const value *mask, mask_meaning meaning, int64_t steps, bool *is_causal)
{
    if (!is_constant(mask) || value_size(mask) == 0)
        return false;
    layout square = mask->constant.layout;
    layout_collapse(&square, 0);
    const integer_list sizes = square.sizes;
    const size_t count = list_size(&sizes);
    if (sizes_broadcast(&(integer_list){2, {steps, steps}}, &sizes) != XARXA_OK ||
        count > MAX(mask->constant.held, SHAPE_MAX_SIZE >> 4))
        return false;
    bool is_empty = true;
    bool is_triangle = sizes.count >= 2 && sizes.at[sizes.count - 2] == steps &&
                       sizes.at[sizes.count - 1] == steps;
    cursor next = cursor_start(&square);
    for (int64_t i = 0; i < (int64_t)count; i++) {
        const double number = constant_at(&mask->constant, cursor_next(&next));
        const bool hides = meaning == MASK_ADDS ? number <= hidden_score
                                                : (number != 0) == (meaning == MASK_HIDES);
        is_empty &= !hides;
        is_triangle &= hides == (i % steps > i / steps % steps);
        if ((meaning == MASK_ADDS && !hides && number != 0) || !(is_empty || is_triangle))
            return false;
    }
    *is_causal |= !is_empty;
    return true;
}

/* One that merely regroups the heads and the batch. */
static node *regrouped(value *given)
{
    node *reshape = made_by(given, "Reshape");
    const integer_list *from = reshape ? &reshape->inputs[0]->sizes : NULL, *to = &given->sizes;
    return from && from->count >= 2 && from->at[from->count - 1] == to->at[to->count - 1] &&
                   from->at[from->count - 2] == to->at[to->count - 2]
               ? reshape
               : NULL;
}

/* Looks behind what changes no share: a guard against rows that are all hidden, for one. */
static node *find_softmax(const importer *self, value *shares, float *dropout)
{
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        node *maker = regrouped(shares), *guard = made_by(shares, "Where");
        const node *test = guard ? made_by(guard->inputs[0], "IsNaN") : NULL;
        maker = maker ? maker : made_by(shares, "Dropout");
        double trains = 0;
        if (maker && maker->inputs[2] && (!value_is_scalar(maker->inputs[2], &trains) || trains))
            return NULL;
        float ratio = 0.5f;
        if (maker && node_is(maker, "Dropout") &&
            node_scalar(maker, &ratio, "ratio", 1) == XARXA_OK)
            *dropout += ratio * (1 - *dropout);
        if (!maker && !(test && value_source(test->inputs[0]) == value_source(guard->inputs[2])))
            break;
        shares = maker ? maker->inputs[0] : guard->inputs[2];
    }
    node *softmax = made_by(shares, "Softmax");
    int axis;
    const int rank = shares->sizes.count;
    return softmax && node_axis(softmax, &axis, self->opset < 13 ? 1 : -1, rank) == XARXA_OK &&
                   axis == rank - 1
               ? softmax
               : NULL;
}

/* The scores before a mask, if the value is masked ones. */
static value *unmasked(value *scores, int64_t steps, bool *is_causal)
{
    const node *sum = made_by(scores, "Add"), *choice = made_by(scores, "Where");
    double filler;
    for (int i = 0; i < 2; i++) {
        if (sum && attention_mask_read(sum->inputs[i], MASK_ADDS, steps, is_causal))
            return sum->inputs[!i];
        if (choice && value_is_uniform(choice->inputs[1 + i], &filler) && filler <= hidden_score &&
            attention_mask_read(choice->inputs[0], i == 0 ? MASK_HIDES : MASK_KEEPS, steps,
                                is_causal))
            return choice->inputs[2 - i];
    }
    return NULL;
}

/* A factor below 1 after a mask would bring its hidden scores back. */
static node *find_scores(value *scores, int64_t steps, fusion *fused)
{
    const size_t size = value_size(scores);
    for (int i = 0; scores && value_size(scores) == size && i < LONGEST_CHAIN; i++) {
        const term scaled = term_of(scores);
        fused->factor *= scaled.scale;
        node *product = made_by(scaled.base, "MatMul"), *reshape = regrouped(scaled.base);
        if (product || fused->factor < 0.01)
            return product;
        scores = reshape ? reshape->inputs[0] : unmasked(scaled.base, steps, &fused->is_causal);
    }
    return NULL;
}

/* Whether it is a stack of so many matrices, of these sizes. */
static bool is_stack(const value *given, size_t count, int64_t rows, int64_t columns)
{
    const integer_list *sizes = &given->sizes;
    return given->kind == VALUE_SAMPLES && sizes->count >= 2 &&
           sizes->at[sizes->count - 2] == rows && sizes->at[sizes->count - 1] == columns &&
           list_product(sizes, 0, sizes->count - 2) == count;
}

bool rewrite_attention(const importer *self, node *root)
{
    const integer_list *sizes = &root->outputs[0]->sizes;
    if (!node_is(root, "MatMul") || sizes->count < 2 || list_size(sizes) == 0)
        return false;
    const size_t heads = list_product(sizes, 0, sizes->count - 2);
    const int64_t steps = sizes->at[sizes->count - 2], width = sizes->at[sizes->count - 1];
    if (!is_stack(root->inputs[0], heads, steps, steps) ||
        !is_stack(root->inputs[1], heads, steps, width))
        return false;
    fusion fused = {.factor = 1};
    const node *softmax = find_softmax(self, root->inputs[0], &fused.dropout);
    const node *product = softmax ? find_scores(softmax->inputs[0], steps, &fused) : NULL;
    if (!product || !is_stack(product->inputs[0], heads, steps, width) ||
        !is_stack(product->inputs[1], heads, width, steps))
        return false;
    node_replace(root, &attention_operator, fused, product->inputs[0], product->inputs[1],
                 root->inputs[1]);
    return true;
}
