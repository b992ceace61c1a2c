/* Gemm and MatMul: with weights a linear layer, and between branches a sum of products. */
#include "onnx/import/drafts.h"

xarxa_status view_project(importer *self, view *samples, int axis, int64_t outputs)
{
    const int rank = samples->layout.sizes.count;
    TRY(view_along(self, samples, 1u << axis));
    const shape own = source_shape(self, samples->source);
    const int rows = (int)shape_pixels(own);
    const bool has_pixels = own.kind == SHAPE_IMAGE && rows > 1 && rank > 3;
    if (rows > 1 && !has_pixels)
        TRY(view_relabel(self, samples, shape_sequence(rows, own.channels)));
    if (rows == 1 && rank == 2 && own.kind == SHAPE_SEQUENCE)
        TRY(view_relabel(self, samples, shape_flat(own.channels)));
    /* A linear flattens its own input, which is how we export it. */
    const draft *before = draft_at(self, samples->source);
    if (!self->is_traced && before->kind->flattens && before->input.kind != SHAPE_SEQUENCE &&
        before->scope && strcmp(before->scope, or_empty(self->drafting.scope)) == 0)
        samples->source = before->sources[0];
    TRY(draft_add(
        self, samples, has_pixels ? &conv_layer : &linear_layer,
        WORDS(word_count(NULL, outputs), has_pixels ? word_count("kernel", 1) : NO_WORD)));
    draft_latest(self)->is_stepwise = rows > 1 || rank > 2;
    samples->layout = layout_resized(&samples->layout, axis, outputs, 1);
    return XARXA_OK;
}

xarxa_status view_linear(importer *self, view *samples, int axis, const constant *weights,
                         const char *name)
{
    TRY(view_project(self, samples, axis, weights->layout.sizes.at[0]));
    draft_latest(self)->weights_name = name;
    TRY(draft_copy(self, 0, weights));
    return draft_open_bias(self, (size_t)weights->layout.sizes.at[1]);
}

xarxa_status measure_matmul(importer *self, node *node)
{
    (void)self;
    const integer_list *left = &node->inputs[0]->sizes, *right = &node->inputs[1]->sizes;
    if (left->count == 0 || right->count == 0 ||
        left->at[left->count - 1] != right->at[MAX(right->count - 2, 0)])
        return REFUSE("%s cannot be multiplied by %s", list_text(left).text, list_text(right).text);
    integer_list sizes = *left, stack = *right;
    sizes.count = MAX(left->count - 2, 0);
    stack.count = MAX(right->count - 2, 0);
    TRY(sizes_broadcast(&sizes, &stack));
    if (left->count > 1)
        sizes.at[sizes.count++] = left->at[left->count - 2];
    if (right->count > 1)
        sizes.at[sizes.count++] = right->at[right->count - 1];
    node->outputs[0]->sizes = sizes;
    return XARXA_OK;
}

/* The axis that operand `which` of a MatMul is summed over. */
static int summed_axis(const node *node, int which)
{
    return MAX(node->inputs[which]->sizes.count - 1 - which, 0);
}

/* Weights as [outputs][inputs], from those whose `summed` axis is the inputs. */
static xarxa_status read_matrix(constant *matrix, const node *node, int index, int summed)
{
    TRY(node_reals(node, index));
    const value *weights = node->inputs[index];
    if (value_size(weights) == 0)
        return REFUSE("its input '%s' is empty", weights->name);
    *matrix = weights->constant;
    layout_merge_last(&matrix->layout, 1u << summed);
    const int64_t inputs = weights->sizes.at[summed];
    (void)layout_reshape(&matrix->layout, LIST((int64_t)value_size(weights) / inputs, inputs));
    return XARXA_OK;
}

static xarxa_status multiply_by_weights(importer *self, node *node, view *samples, int own)
{
    const value *weights = node->inputs[!own];
    constant matrix;
    if (list_product(&weights->sizes, 0, weights->sizes.count - 2) != 1)
        return REFUSE("its weights are %s, and xarxa needs one matrix",
                      list_text(&weights->sizes).text);
    TRY(read_matrix(&matrix, node, !own, summed_axis(node, !own)));
    TRY(node_view(node, own, samples));
    return view_linear(self, samples, summed_axis(node, own), &matrix, value_origin(weights));
}

/* Gives an operand the axes [stack][rows][columns][terms], with 1 for the other's. */
static xarxa_status spread_operand(importer *self, const node *node, view *samples, int which)
{
    TRY(node_view(node, which, samples));
    TRY(view_trim(self, samples));
    layout_merge_last(&samples->layout, 1u << summed_axis(node, which));
    integer_list sizes = samples->layout.sizes;
    if (sizes.count == MAX_RANK)
        return REFUSE("its inputs have more axes than the limit of %d", MAX_RANK - 1);
    const int place = MAX(sizes.count - 1 - which, 0);
    memmove(sizes.at + place + 1, sizes.at + place,
            (size_t)(sizes.count++ - place) * sizeof(int64_t));
    sizes.at[place] = 1;
    return view_reshape(self, samples, &sizes);
}

static xarxa_status multiply_branches(importer *self, node *node, view *samples)
{
    view right;
    TRY(spread_operand(self, node, samples, 0));
    TRY(spread_operand(self, node, &right, 1));
    const size_t largest = MAX(value_size(node->inputs[0]), value_size(node->inputs[1]));
    TRY(view_combine(self, samples, right, '*'));
    const integer_list sizes = samples->layout.sizes;
    self->drafting.spells_products |= list_size(&sizes) > largest;
    TRY(view_reduce(self, samples, 1u << (sizes.count - 1), false, &node->outputs[0]->sizes));
    return view_apply(self, samples, '*', (double)sizes.at[sizes.count - 1]);
}

static xarxa_status read_matmul(importer *self, node *node)
{
    view samples;
    const int own = is_constant(node->inputs[0]);
    TRY(is_constant(node->inputs[!own]) ? multiply_by_weights(self, node, &samples, own)
                                        : multiply_branches(self, node, &samples));
    TRY(view_reshape(self, &samples, &node->outputs[0]->sizes));
    return node_give(node, &samples);
}

static xarxa_status measure_gemm(importer *self, node *node)
{
    (void)self;
    const integer_list *left = &node->inputs[0]->sizes, *right = &node->inputs[1]->sizes;
    const int turns[] = {node_integer(node, "transA", 0) != 0,
                         node_integer(node, "transB", 0) != 0};
    if (left->count != 2 || right->count != 2 || left->at[!turns[0]] != right->at[turns[1]])
        return REFUSE("%s cannot be multiplied by the weights, %s", list_text(left).text,
                      list_text(right).text);
    const integer_list sizes = *LIST(left->at[turns[0]], right->at[!turns[1]]);
    node->outputs[0]->sizes = sizes;
    if (node->inputs[2])
        TRY(sizes_broadcast(&node->outputs[0]->sizes, &node->inputs[2]->sizes));
    return list_equal(&sizes, &node->outputs[0]->sizes)
               ? XARXA_OK
               : REFUSE("its input C is larger than its output");
}

static xarxa_status read_gemm(importer *self, node *node)
{
    if (self->opset < 7)
        node_integer(node, "broadcast", 0);
    const float alpha = node_real(node, "alpha", 1), beta = node_real(node, "beta", 1);
    view samples;
    constant matrix;
    TRY(node_view(node, 0, &samples));
    TRY(read_matrix(&matrix, node, 1, node_integer(node, "transB", 0) != 0));
    if (node_integer(node, "transA", 0) != 0) {
        TRY(view_trim(self, &samples));
        layout_transpose(&samples.layout, LIST(1, 0));
    }
    TRY(view_linear(self, &samples, 1, &matrix, value_origin(node->inputs[1])));
    TRY(view_apply(self, &samples, '*', alpha));
    if (node->inputs[2]) {
        TRY(node_reals(node, 2));
        draft_latest(self)->has_bias = true;
        TRY(view_apply_constant(self, &samples, '+', node->inputs[2], beta));
    }
    TRY(view_settle(self, &samples));
    return node_give(node, &samples);
}

const onnx_operator product_operators[] = {
    {"Gemm", 2, 3, measure_gemm, .read = read_gemm},
    {"MatMul", 2, 2, measure_matmul, .read = read_matmul},
    {0},
};
