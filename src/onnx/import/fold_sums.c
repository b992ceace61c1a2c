/* Computes the operators that combine many of a constant's elements into one. */
#include "onnx/import/graph.h"

#include <math.h>

static xarxa_status store(constant *self, size_t index, double number)
{
    if (self->reals)
        self->reals[index] = (float)number;
    else if (fabs(number) < 0x1p53)
        self->integers[index] = (int64_t)number;
    else
        return REFUSE("its integers overflow");
    return XARXA_OK;
}

/* `kind` is what follows "Reduce" in the name. */
static double accumulate(const char *kind, double total, double number)
{
    return strcmp(kind, "Prod") == 0  ? total * number
           : strcmp(kind, "Min") == 0 ? MIN(total, number)
           : strcmp(kind, "Max") == 0 ? MAX(total, number)
           : strcmp(kind, "L2") == 0  ? total + number * number
                                      : total + number;
}

static xarxa_status fold_reduction(importer *self, node *node)
{
    const char *kind = node->proto->op_type + strlen("Reduce");
    constant data = node->inputs[0]->constant, made;
    axis_set axes;
    TRY(measure_reduction(self, node));
    TRY(reduction_axes(node, &axes));
    if (axes == 0 || value_size(node->inputs[0]) == 0)
        return REFUSE("it has nothing to reduce");
    TRY(constant_make_dense(self, &data));
    TRY(constant_make(self, &made, &node->outputs[0]->sizes, data.reals != NULL,
                      constant_is_of_batch(&data)));
    layout_merge_last(&data.layout, axes);
    const int64_t count = data.layout.sizes.at[data.layout.sizes.count - 1];
    cursor next = cursor_start(&data.layout);
    for (size_t i = 0; i < made.held; i++) {
        double total = constant_at(&data, cursor_next(&next));
        total *= strcmp(kind, "L2") == 0 ? total : 1;
        for (int64_t j = 1; j < count; j++)
            total = accumulate(kind, total, constant_at(&data, cursor_next(&next)));
        TRY(store(&made, i,
                  strcmp(kind, "L2") == 0     ? sqrt(total)
                  : strcmp(kind, "Mean") == 0 ? total / (double)count
                                              : total));
        if (made.of_batch)
            made.of_batch[i] = true;
    }
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

static xarxa_status fold_running_sum(importer *self, node *node)
{
    constant data = node->inputs[0]->constant, made;
    const integer_list *sizes = &node->inputs[0]->sizes;
    integer_list axis = {0};
    TRY(node_list(node, &axis, "axis", 1));
    TRY(axis_resolve(&axis.at[0], sizes->count));
    if (node_integer(node, "exclusive", 0) || node_integer(node, "reverse", 0) ||
        constant_is_of_batch(&data))
        return REFUSE("xarxa has it neither exclusive nor in reverse, nor of the batch's size");
    layout_collapse(&data.layout, 1u << axis.at[0]);
    TRY(constant_make(self, &made, &data.layout.sizes, data.reals != NULL, false));
    const size_t stride = list_product(&data.layout.sizes, (int)axis.at[0] + 1, sizes->count);
    cursor next = cursor_start(&data.layout);
    for (size_t i = 0; i < made.held; i++) {
        const bool is_first = i / stride % (size_t)sizes->at[axis.at[0]] == 0;
        TRY(store(&made, i,
                  constant_at(&data, cursor_next(&next)) +
                      (is_first ? 0 : constant_at(&made, i - stride))));
    }
    TRY(constant_expand(self, &made, sizes));
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

/* Enough for the outer product that gives rotary positions their angles. */
static xarxa_status fold_matmul(importer *self, node *node)
{
    TRY(node_reals(node, 0));
    TRY(node_reals(node, 1));
    TRY(measure_matmul(self, node));
    const integer_list *sizes = &node->outputs[0]->sizes, *left = &node->inputs[0]->sizes;
    if (left->count < 2 || node->inputs[1]->sizes.count < 2 || left->at[left->count - 1] != 1)
        return REFUSE("between constants, xarxa has it only for a column and a row");
    constant column = node->inputs[0]->constant, row = node->inputs[1]->constant, made;
    TRY(constant_expand(self, &column, sizes));
    TRY(constant_expand(self, &row, sizes));
    const axis_set varying = layout_varying_axes(&column.layout) | layout_varying_axes(&row.layout);
    layout_collapse(&column.layout, varying);
    layout_collapse(&row.layout, varying);
    TRY(constant_make(self, &made, &row.layout.sizes, true, false));
    cursor down = cursor_start(&column.layout), across = cursor_start(&row.layout);
    for (size_t i = 0; i < made.held; i++)
        made.reals[i] = column.reals[cursor_next(&down)] * row.reals[cursor_next(&across)];
    TRY(constant_expand(self, &made, sizes));
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

const folder reduction_folders[] = {
    {"ReduceSum", 1, 2, fold_reduction},
    {"ReduceMean", 1, 2, fold_reduction},
    {"ReduceProd", 1, 2, fold_reduction},
    {"ReduceMin", 1, 2, fold_reduction},
    {"ReduceMax", 1, 2, fold_reduction},
    {"ReduceL2", 1, 2, fold_reduction},
    {"CumSum", 2, 2, fold_running_sum},
    {"MatMul", 2, 2, fold_matmul},
    {0},
};
