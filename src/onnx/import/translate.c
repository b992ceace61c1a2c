/* Turns the graph's nodes into views and drafts. A node that is refused keeps the reason, and the
 * later ones are still tried, so that a refusal can list them all. */
#include "onnx/import/drafts.h"

xarxa_status node_view(const node *self, int index, view *samples)
{
    const value *input = self->inputs[index];
    if (input->kind != VALUE_SAMPLES)
        return REFUSE("its input '%s' is a constant, where xarxa needs samples", input->name);
    if (value_size(input) == 0)
        return REFUSE("its input '%s' is empty", input->name);
    if (input->view.is_integer && !self->op->takes_integers && !self->op->move)
        return REFUSE("its input '%s' is not floating-point; Cast it first", input->name);
    *samples = input->view;
    samples->exclusive &= input->readers == 1 && !(self->op->move && self->output_count > 1);
    return XARXA_OK;
}

xarxa_status node_give(node *self, const view *samples)
{
    if (!list_equal(&samples->layout.sizes, &self->outputs[0]->sizes))
        return REFUSE("its output would be %s in xarxa, and is %s in ONNX",
                      list_text(&samples->layout.sizes).text,
                      list_text(&self->outputs[0]->sizes).text);
    self->outputs[0]->view = *samples;
    return XARXA_OK;
}

/* Stores an axis as one factor, where it lies. */
static xarxa_status join_axis(importer *self, view *samples, int axis)
{
    TRY(view_refuse_batch(samples, 1u << axis));
    TRY(view_fill(self, samples));
    int64_t outer, inner;
    const layout target = layout_around(&samples->layout, 1u << axis,
                                        view_pivot(self, samples, 1u << axis), &outer, &inner);
    return view_store(self, samples, &target, source_shape(self, samples->source));
}

static xarxa_status find_move(importer *self, node *node, view *samples, move *moved)
{
    for (int attempt = 0; attempt <= MAX_RANK; attempt++) {
        moved->layout = samples->layout;
        moved->stuck = -1;
        TRY(node->op->move(self, node, moved));
        for (int i = 0; moved->stuck < 0 && i < moved->layout.count; i++)
            if (moved->layout.at[i].stride < 0)
                return REFUSE("it reverses an axis of the samples");
        if (moved->stuck < 0)
            return XARXA_OK;
        TRY(moved->stuck == MAX_RANK ? view_in_order(self, samples)
                                     : join_axis(self, samples, moved->stuck));
    }
    return REFUSE("it would mix the samples of a batch");
}

static xarxa_status translate_move(importer *self, node *node, int output)
{
    view *samples = &node->outputs[output]->view, input;
    move moved = {.output = output};
    TRY(node_view(node, 0, &input));
    if (!node_is(node, "Identity"))
        input.scope = self->drafting.scope;
    TRY(find_move(self, node, &input, &moved));
    const int base = input.flattened;
    const bool is_list = input.layout.sizes.count == 2;
    input.flattened = layout_equal(&input.layout, &moved.layout) ? base : NO_SOURCE;
    input.layout = moved.layout;
    if ((!is_list && !self->is_own) || node_is(node, "Flatten"))
        TRY(view_offer_flatten(self, &input, is_list ? base : NO_SOURCE));
    *samples = input;
    return XARXA_OK;
}

/* In a file of ours, the nodes of each layer come to that layer, even if they only move values. */
static xarxa_status end_own_layer(importer *self, value *output)
{
    view *samples = &output->view;
    const integer_list *sizes = &output->sizes;
    if (!output->maker || !output->maker->op || !output->maker->op->move || !samples->scope ||
        strcmp(samples->scope, or_empty(self->drafting.scope)) == 0 || sizes->count < 2 ||
        sizes->count > 4 || sizes->at[0] != self->batch || value_size(output) == 0)
        return XARXA_OK;
    return sizes->count == 2 ? view_along(self, samples, 1u << 1)
                             : view_planar(self, samples, sizes->count == 3 ? 2 : 1, true);
}

static xarxa_status translate(importer *self, node *node)
{
    /* Settling changes the source, so it cannot wait until one of several readers has read that. */
    for (int i = 0; i < node->input_count; i++) {
        value *input = node->inputs[i];
        const bool splits = node->op->move && node->output_count > 1;
        if (input && input->kind == VALUE_SAMPLES && (input->readers > 1 || splits))
            TRY(view_settle(self, &input->view));
        if (input && input->kind == VALUE_SAMPLES && self->is_own)
            TRY(end_own_layer(self, input));
    }
    for (int i = 0; node->op->move && i < node->output_count; i++)
        if (node->outputs[i]->readers > 0)
            TRY(translate_move(self, node, i));
    if (!node->op->move)
        TRY(node->op->read(self, node));
    TRY(node_check_attributes(node));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->readers > 0 && node->outputs[i]->view.source == NO_SOURCE)
            return REFUSE("its output '%s' is not supported", node->outputs[i]->name);
    return XARXA_OK;
}

/* Some view of the right sizes, with the batch where the input has it. */
static xarxa_status stand_in(importer *self, value *output, const view *like)
{
    const integer_list *sizes = &output->sizes;
    const size_t size = value_size(output) / (size_t)self->batch;
    output->view = (view){.source = NO_SOURCE};
    if (like && list_equal(&like->layout.sizes, sizes)) {
        output->view = view_of_source(like->source, &like->layout);
        return XARXA_OK;
    }
    integer_list order = {0};
    int batch_axis = -1;
    for (int axis = 0; axis < sizes->count; axis++)
        if (batch_axis < 0 && sizes->at[axis] == self->batch)
            batch_axis = axis;
        else
            order.at[order.count++] = axis;
    if (batch_axis < 0 || size == 0 || size > SHAPE_MAX_SIZE || self->drafting.count > MAX_LAYERS)
        return XARXA_OK;
    output->view.layout = layout_ordered(sizes, batch_axis, &order);
    return draft_placeholder(self, &output->view, shape_flat((int)size));
}

static xarxa_status visit(importer *self, node *node)
{
    const view *like = NULL;
    bool is_lost = node->is_skipped;
    for (int i = node->input_count; i-- > 0;)
        if (node->inputs[i] && node->inputs[i]->kind == VALUE_SAMPLES) {
            const view *each = &node->inputs[i]->view;
            is_lost |= each->source == NO_SOURCE;
            like = each->source == NO_SOURCE ? like : each;
        }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->view = (view){.source = NO_SOURCE};
    if (!is_lost) {
        node->problem = NULL;
        TRY(scope_of_node(self, node, &self->drafting.scope));
        TRY(node_refuse(self, node, translate(self, node)));
    }
    for (int i = 0; (is_lost || node->problem) && i < node->output_count; i++)
        TRY(stand_in(self, node->outputs[i], like));
    return XARXA_OK;
}

xarxa_status graph_translate(importer *self, const view *input)
{
    self->input->view = *input;
    for (node *each = self->first; each; each = each->next)
        if (each->is_live && each->outputs[0]->kind == VALUE_SAMPLES)
            TRY(visit(self, each));
    return XARXA_OK;
}
