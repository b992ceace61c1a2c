/* Gives each of a node's outputs its sizes, and computes those that are constants. */
#include "onnx/import/graph.h"

xarxa_status node_refuse(importer *self, node *node, xarxa_status status)
{
    if (status != XARXA_ERROR_INPUT)
        return status;
    node->problem = scratch_text(&self->memory, "%s", xarxa_error_message());
    return node->problem ? XARXA_OK : XARXA_ERROR_MEMORY;
}

static const folder *find_folder(const node *node)
{
    const folder *const tables[] = {list_folders, reduction_folders};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const folder *each = tables[i]; each->name; each++)
            if (node_is(node, each->name))
                return each;
    return is_default_domain(node->proto->domain) ? element_folder(or_empty(node->proto->op_type))
                                                  : NULL;
}

static xarxa_status check_inputs(const node *node, int least, int most)
{
    const int limit = most > 0 ? most : MAX_LAYERS;
    if (node->input_count > limit)
        return REFUSE("it has %d inputs, and xarxa supports %d", node->input_count, limit);
    for (int i = 0; i < (most > 0 ? least : MAX(node->input_count, 1)); i++)
        if (!node->inputs[i])
            return REFUSE("its input %d (from 0) is missing", i);
    return XARXA_OK;
}

static xarxa_status load_inputs(importer *self, const node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        value *input = node->inputs[i];
        if (input && input->kind == VALUE_EXTRA_INPUT)
            return REFUSE("'%s' is a second input of the graph, and a network has one; make it an "
                          "initializer",
                          input->name);
        if (is_constant(input))
            TRY(tensor_load(self, input));
    }
    return XARXA_OK;
}

static const value *first_input_of(const node *node, value_kind kind)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->kind == kind)
            return node->inputs[i];
    return NULL;
}

/* A dense layout can take any move. */
static xarxa_status apply_move(importer *self, node *node, int output)
{
    const value *input = node->inputs[0];
    move moved = {layout_dense(&input->sizes), output, -1};
    TRY(node->op->move(self, node, &moved));
    if (moved.stuck >= 0)
        return REFUSE("it cuts its axes into too many parts");
    node->outputs[output]->sizes = moved.layout.sizes;
    if (!is_constant(input))
        return XARXA_OK;
    constant result = input->constant;
    for (int attempt = 0; attempt == 0 || moved.stuck >= 0; attempt++) {
        if (attempt > 0)
            TRY(constant_make_dense(self, &result));
        moved = (move){result.layout, output, -1};
        TRY(node->op->move(self, node, &moved));
    }
    result.layout = moved.layout;
    value_set_constant(node->outputs[output], &result);
    return XARXA_OK;
}

static xarxa_status fold(importer *self, node *node, const folder *folding)
{
    const bool has_samples = first_input_of(node, VALUE_SAMPLES) != NULL;
    const bool is_move = node->op && node->op->move;
    const bool reads_sizes = node_is(node, "Shape") || node_is(node, "Size") ||
                             (node_is(node, "CastLike") && is_constant(node->inputs[0]));
    if (folding && (reads_sizes || (!has_samples && !is_move))) {
        node->op = NULL;
        TRY(check_inputs(node, folding->least, folding->most));
        if (node->output_count > 1)
            return REFUSE("it has %d outputs, and should have one", node->output_count);
        TRY(folding->fold(self, node));
        return node_check_attributes(node);
    }
    if (!node->op)
        return REFUSE("xarxa has it only for constants and shapes, not for samples");
    TRY(check_inputs(node, node->op->least, node->op->most));
    if (!has_samples && !is_move)
        return REFUSE("its input '%s' is a constant, where xarxa needs samples",
                      node->inputs[0]->name);
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->kind = VALUE_SAMPLES;
    for (int i = 0; is_move && i < node->output_count; i++)
        TRY(apply_move(self, node, i));
    if (!is_move)
        TRY(node->op->measure(self, node));
    for (int i = 0; i < node->output_count; i++)
        TRY(sizes_check(&node->outputs[i]->sizes));
    return is_constant(node->outputs[0]) ? node_check_attributes(node) : XARXA_OK;
}

/* Most operators keep the sizes, so that is what the later nodes are checked with. */
static void guess_outputs(node *node)
{
    const value *like = first_input_of(node, VALUE_SAMPLES);
    node->is_skipped = true;
    for (int i = 0; i < node->output_count; i++) {
        value *output = node->outputs[i];
        output->kind = like ? VALUE_SAMPLES : VALUE_UNKNOWN;
        output->sizes = like ? like->sizes : (integer_list){0};
        output->is_guess = true;
    }
}

xarxa_status node_fold(importer *self, node *node)
{
    bool is_guess = false;
    if (!node->problem)
        TRY(node_refuse(self, node, load_inputs(self, node)));
    for (int i = 0; i < node->input_count; i++)
        is_guess |= node->inputs[i] && node->inputs[i]->is_guess;
    const folder *folding = node->op ? NULL : find_folder(node);
    node->op = node->op ? node->op : operator_find(node);
    node->is_lacking = !node->op && !folding && !node_is(node, "Einsum");
    if (node->problem || node->is_lacking || first_input_of(node, VALUE_UNKNOWN)) {
        guess_outputs(node);
        return XARXA_OK;
    }
    TRY(node_refuse(self, node, fold(self, node, folding)));
    if (node->problem) {
        guess_outputs(node);
        /* The guess may be at fault. */
        node->problem =
            is_guess && (node->op || !first_input_of(node, VALUE_SAMPLES)) ? NULL : node->problem;
        return XARXA_OK;
    }
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i]->is_guess = is_guess;
        if (is_constant(node->outputs[i]) && is_constant(node->inputs[0]))
            node->outputs[i]->first_name = value_origin(node->inputs[0]);
    }
    return XARXA_OK;
}
