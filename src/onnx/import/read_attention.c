/* Attention: the operator, and what rewrite_attention.c has found spelled out. */
#include "onnx/import/drafts.h"

#include <math.h>

/* The queries, keys and values are [heads][steps][width], with the batch somewhere among the heads.
 * The values become the result. */
static xarxa_status attend(importer *self, view parts[3], fusion how)
{
    const integer_list sizes = parts[2].layout.sizes;
    const int64_t steps = sizes.at[sizes.count - 2], width = sizes.at[sizes.count - 1];
    TRY(view_refuse_batch(&parts[2], axes_from(sizes.count - 2, sizes.count)));
    const int64_t heads = (int64_t)list_product(&sizes, 0, sizes.count - 2) / self->batch;
    if (heads * steps * width > SHAPE_MAX_SIZE)
        return REFUSE("its input is beyond the limit of 2^30 values a sample");
    /* The layer divides by the root of the width. Exporters round that, or each root of it. */
    double ratio = how.factor * sqrt((double)width);
    for (int i = 0; i < 2; i++) /* a bias of zeros is to stay one */
        ratio *= parts[i].pending.has_shift ? 1 : view_take_factor(&parts[i]);
    if (fabs(ratio - 1) > 5e-7)
        TRY(view_apply(self, &parts[0], '*', ratio));
    int64_t keys[MAX_FACTORS] = {0};
    for (int i = 0; i < parts[2].layout.count; i++)
        keys[i] = parts[2].layout.at[i].axis == sizes.count - 2;
    const layout target = layout_restride(&parts[2].layout, keys);
    for (int i = 0; i < 3; i++) {
        TRY(view_reshape(self, &parts[i], &sizes));
        TRY(view_store(self, &parts[i], &target, shape_sequence((int)steps, (int)(heads * width))));
    }
    for (int i = 1; i < 3; i++) {
        TRY(draft_join(self, &parts[0], &concat_layer, parts[i].source));
        draft_latest(self)->scope = NULL;
    }
    parts[2] = parts[0];
    return draft_add(self, &parts[2], &attention_layer,
                     WORDS(word_count(NULL, heads),
                           how.is_causal ? word_text("causal", "yes") : NO_WORD,
                           how.dropout != 0 ? word_real("dropout", how.dropout) : NO_WORD));
}

static void swap_axes(view *samples, int first)
{
    integer_list order = {samples->layout.sizes.count, {0, 1, 2, 3, 4, 5, 6, 7}};
    order.at[first] = first + 1;
    order.at[first + 1] = first;
    layout_transpose(&samples->layout, &order);
    samples->flattened = NO_SOURCE;
}

static xarxa_status read_spelled(importer *self, node *node)
{
    view parts[3];
    for (int i = 0; i < 3; i++)
        TRY(node_view(node, i, &parts[i]));
    swap_axes(&parts[1], parts[1].layout.sizes.count - 2);
    TRY(attend(self, parts, node->fused));
    TRY(view_reshape(self, &parts[2], &node->outputs[0]->sizes));
    return node_give(node, &parts[2]);
}

/* As [batch][key heads][queries of each][steps][width]. */
static xarxa_status read_part(importer *self, node *node, view *part, int index,
                              const integer_list *whole)
{
    TRY(node_view(node, index, part));
    const int64_t *all = whole->at, each = index == 0 ? all[2] : 1;
    const integer_list own = node->inputs[0]->sizes.count == 3
                                 ? *LIST(all[0], all[3], all[1] * each * all[4])
                                 : *LIST(all[0], all[1] * each, all[3], all[4]);
    if (!list_equal(&own, &part->layout.sizes))
        return REFUSE("xarxa needs queries, keys and values of the same steps and width");
    if (own.count == 3) {
        TRY(view_reshape(self, part, LIST(all[0], all[3], all[1] * each, all[4])));
        swap_axes(part, 1);
    }
    TRY(view_reshape(self, part, LIST(all[0], all[1], each, all[3], all[4])));
    return view_expand(self, part, whole);
}

static xarxa_status read_operator(importer *self, node *node)
{
    const integer_list *sizes = &node->inputs[0]->sizes;
    const bool is_split = sizes->count == 4;
    const int64_t heads = node_integer(node, "q_num_heads", is_split ? sizes->at[1] : 0);
    const int64_t shared =
        node_integer(node, "kv_num_heads", is_split ? node->inputs[1]->sizes.at[1] : 0);
    if ((!is_split && sizes->count != 3) || shared < 1 || heads < 1 || heads % shared != 0 ||
        (is_split ? heads != sizes->at[1] : sizes->at[2] % heads != 0))
        return REFUSE("its heads do not suit queries of %s", list_text(sizes).text);
    const int64_t steps = sizes->at[1 + is_split],
                  width = is_split ? sizes->at[3] : sizes->at[2] / heads;
    bool is_causal = node_integer(node, "is_causal", 0) != 0;
    node_integer(node, "qk_matmul_output_mode", 0); /* of an output that nothing may read */
    node_integer(node, "softmax_precision", 0);
    const value *mask = node->inputs[3];
    if (node_real(node, "softcap", 0) != 0 ||
        (mask && !attention_mask_read(
                     mask, is_constant(mask) && mask->constant.reals ? MASK_ADDS : MASK_KEEPS,
                     steps, &is_causal)))
        return REFUSE("xarxa has it without softcap, and with no mask but the causal one");
    view parts[3];
    for (int i = 0; i < 3; i++)
        TRY(read_part(self, node, &parts[i], i,
                      LIST(sizes->at[0], shared, heads / shared, steps, width)));
    const float scale = node_real(node, "scale", (float)(1 / sqrt((double)width)));
    TRY(attend(self, parts, (fusion){.factor = scale, .is_causal = is_causal}));
    TRY(view_reshape(self, &parts[2], LIST(sizes->at[0], heads, steps, width)));
    if (!is_split)
        swap_axes(&parts[2], 1);
    TRY(view_reshape(self, &parts[2], sizes));
    return node_give(node, &parts[2]);
}

static xarxa_status refuse_outside_attention(importer *self, node *node)
{
    (void)self;
    (void)node;
    return REFUSE("xarxa has it only for constants, and as the causal mask of attention");
}

const onnx_operator attention_operator = {"attention", .read = read_spelled};

const onnx_operator attention_operators[] = {
    {"Attention", 3, 4, measure_same, .read = read_operator},
    {"Where", 3, 3, measure_broadcast, .read = refuse_outside_attention},
    {"IsNaN", 1, 1, measure_same, .read = refuse_outside_attention},
    {0},
};
