/* Finds an operator among the families' tables, and has the commonest rules for sizes. */
#include "onnx/import/graph.h"

static const onnx_operator *const tables[] = {
    move_operators,       token_operators,      slice_operators,     product_operators,
    norm_operators,       activation_operators, window_operators,    resize_operators,
    arithmetic_operators, concat_operators,     reduction_operators, recurrent_operators,
    attention_operators,  sklearn_operators,    gather_operators,    pad_operators,
    layer_operators};

bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static const onnx_operator *find(const char *name, const char *domain, const node *node)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const onnx_operator *each = tables[i]; each->name; each++)
            if (strcmp(each->name, name) == 0 &&
                (each->domain ? strcmp(each->domain, domain) == 0 : is_default_domain(domain)) &&
                (!each->applies || !node || each->applies(node)))
                return each;
    return NULL;
}

const onnx_operator *operator_find(const node *node)
{
    return find(or_empty(node->proto->op_type), or_empty(node->proto->domain), node);
}

const onnx_operator *operator_named(const char *name)
{
    return find(name, "", NULL);
}

xarxa_status sizes_check(const integer_list *sizes)
{
    const size_t size = list_size(sizes);
    if (size > MAX_ELEMENTS)
        return REFUSE("a tensor of %s is beyond the limit of 2^50 values", list_text(sizes).text);
    /* With an axis of 0, the others are not held in by the number of values. */
    for (int i = 0; size == 0 && i < sizes->count; i++)
        if ((uint64_t)sizes->at[i] > INT32_MAX)
            return REFUSE("an axis is beyond the limit of 2^31");
    return XARXA_OK;
}

xarxa_status sizes_broadcast(integer_list *sizes, const integer_list *other)
{
    integer_list result = {.count = MAX(sizes->count, other->count)};
    for (int back = 1; back <= result.count; back++) {
        const int64_t a = back <= sizes->count ? sizes->at[sizes->count - back] : 1;
        const int64_t b = back <= other->count ? other->at[other->count - back] : 1;
        if (b < 0 || (a != b && a != 1 && b != 1))
            return REFUSE("%s and %s do not broadcast", list_text(sizes).text,
                          list_text(other).text);
        result.at[result.count - back] = a == 1 ? b : a;
    }
    *sizes = result;
    return sizes_check(sizes);
}

xarxa_status measure_same(importer *self, node *node)
{
    (void)self;
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->sizes = node->inputs[0]->sizes;
    return XARXA_OK;
}

xarxa_status measure_broadcast(importer *self, node *node)
{
    TRY(measure_same(self, node));
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i])
            TRY(sizes_broadcast(&node->outputs[0]->sizes, &node->inputs[i]->sizes));
    return XARXA_OK;
}
