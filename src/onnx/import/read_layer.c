/* xarxa's own operator, Layer: a line of a description, in a graph that was traced from a PyTorch
 * module. It becomes exactly that layer, into which nothing is folded. Its tensors start as zeros,
 * and whoever made the graph sets them.
 *
 *   line   the layer, as in "conv 8 kernel=3"
 *   name   the layer's
 *   links  the options that only the whole network can check: `frozen`, `tie`, `reuse`, `bias`
 *   axes   those of the input that are its channels, if any; left out, it is N,T,F or N,C,H,W
 *   sizes  of the output */
#include "onnx/import/drafts.h"

static xarxa_status measure_layer(importer *self, node *node)
{
    if (!self->is_traced)
        return REFUSE("it is only for a graph that xarxa.from_torch() has made");
    integer_list *sizes = &node->outputs[0]->sizes;
    TRY(node_list(node, sizes, "sizes", -1));
    for (int i = 0; i < sizes->count; i++)
        if (sizes->at[i] < 1)
            return REFUSE("its output is empty");
    return XARXA_OK;
}

static xarxa_status read_text(importer *self, node *node, const char *name, char **text)
{
    const Onnx__AttributeProto *found = node_attribute(node, name, ATTRIBUTE(STRING));
    if (!found || found->s.len > MAX_DESCRIPTION_BYTES)
        return REFUSE("it has no %s", name);
    *text = scratch_text(&self->drafting.memory, "%.*s", (int)found->s.len,
                         found->s.len > 0 ? (const char *)found->s.data : "");
    if (!*text)
        return XARXA_ERROR_MEMORY;
    text_repair_utf8(*text);
    return strpbrk(*text, "#;\n") ? REFUSE("its %s should be one statement", name) : XARXA_OK;
}

static xarxa_status add_whole(importer *self, view *samples, const layer_kind *kind,
                              const layer_options *line)
{
    const integer_list sizes = samples->layout.sizes;
    if (sizes.count != 3 && sizes.count != 4)
        return REFUSE("its input should have 3 or 4 axes with the batch's");
    const int channel_axis = sizes.count == 3 ? 2 : 1;
    const layout target = layout_planar(&sizes, channel_axis);
    if (list_product(&sizes, 1, sizes.count) > SHAPE_MAX_SIZE)
        return REFUSE("its input is beyond the limit of 2^30 values a sample");
    TRY(view_refuse_batch(samples, axes_from(1, sizes.count)));
    if (sizes.at[0] != self->batch)
        return REFUSE("its input's first axis is not the batch alone");
    TRY(sizes.count == 3
            ? view_store(self, samples, &target, shape_sequence((int)sizes.at[1], (int)sizes.at[2]))
            : view_planar(self, samples, 1, true));
    TRY(draft_add(self, samples, kind, line->words, (size_t)line->count));
    integer_list output = *LIST(self->batch);
    output.count += shape_axes(draft_latest(self)->output, output.at + 1);
    if (output.count != sizes.count)
        return REFUSE("its layer should keep the number of axes");
    samples->layout = layout_planar(&output, channel_axis);
    return XARXA_OK;
}

static xarxa_status add_along(importer *self, view *samples, const layer_kind *kind,
                              const layer_options *line, axis_set axes)
{
    TRY(axes ? view_along(self, samples, axes) : view_fill(self, samples));
    TRY(draft_add(self, samples, kind, line->words, (size_t)line->count));
    const draft *added = draft_latest(self);
    return shape_equal(added->input, added->output) ? XARXA_OK
                                                    : REFUSE("its layer should keep the sizes");
}

static xarxa_status add_line(importer *self, node *node, view *samples, const layer_options *line)
{
    const layer_kind *kind = line->layer ? layer_kind_named(line->layer) : NULL;
    const integer_list *sizes = &node->outputs[0]->sizes;
    const int rank = samples->layout.sizes.count;
    integer_list listed = {0};
    axis_set axes;
    TRY(node_list(node, &listed, "axes", -1));
    TRY(axes_resolve(&axes, listed, rank));
    if (!kind || kind->joins || kind->mirrors || kind->has_ramps)
        return REFUSE("its line is no layer of one input");
    if (kind->reads_tokens)
        return view_look_up(self, samples, line->words, (size_t)line->count);
    if (samples->is_integer)
        return REFUSE("its input is not floating-point");
    if (kind->is_dense && rank > 0 && sizes->count == rank)
        return view_project(self, samples, rank - 1, sizes->at[rank - 1]);
    return node_attribute(node, "axes", ATTRIBUTE(INTS))
               ? add_along(self, samples, kind, line, axes)
               : add_whole(self, samples, kind, line);
}

static xarxa_status read_layer(importer *self, node *node)
{
    char *text, *links, *name;
    layer_options line;
    view samples;
    TRY(read_text(self, node, "line", &text));
    TRY(read_text(self, node, "links", &links));
    TRY(read_text(self, node, "name", &name));
    TRY(options_split(&line, text));
    TRY(node_view(node, 0, &samples));
    TRY(add_line(self, node, &samples, &line));
    draft *added = draft_latest(self);
    char *statement = scratch_text(&self->drafting.memory, "%s %s", added->kind->name, links);
    TRY(SCRATCH(&self->drafting.memory, added->links, 1));
    TRY(statement ? options_split(added->links, statement) : XARXA_ERROR_MEMORY);
    added->weights_name = scratch_text(&self->drafting.memory, "%s.weight", name);
    return added->weights_name ? node_give(node, &samples) : XARXA_ERROR_MEMORY;
}

const onnx_operator layer_operators[] = {
    {"Layer", 1, 0, measure_layer, read_layer, .domain = "xarxa", .takes_integers = true},
    {0},
};
