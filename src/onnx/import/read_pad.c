/* Pad: with zeros, or with copies of the samples' own elements. */
#include "onnx/import/drafts.h"

static xarxa_status read_pads(importer *self, node *node, integer_list sides[2])
{
    const Onnx__AttributeProto *listed = node_attribute(node, "pads", ATTRIBUTE(INTS));
    const int64_t *pads = listed ? listed->ints : NULL;
    size_t count = listed ? listed->n_ints : 0;
    integer_list axes;
    if (node->inputs[1]) {
        TRY(node_integers(node, 1));
        TRY(constant_make_dense(self, &node->inputs[1]->constant));
        pads = node->inputs[1]->constant.integers;
        count = value_size(node->inputs[1]);
    }
    TRY(node_listed_axes(node, &axes, 3));
    if (!pads || count != 2 * (size_t)axes.count)
        return REFUSE("'pads' should have %d values", 2 * axes.count);
    sides[0] = sides[1] = (integer_list){.count = node->inputs[0]->sizes.count};
    for (int i = 0; i < (int)count; i++) {
        const int64_t axis = axes.at[i % axes.count];
        if (pads[i] > SHAPE_MAX_SIZE || pads[i] < -node->inputs[0]->sizes.at[axis])
            return REFUSE("a pad of %" PRId64 " does not suit its input", pads[i]);
        sides[i / axes.count].at[axis] = pads[i];
    }
    return XARXA_OK;
}

static xarxa_status measure_pad(importer *self, node *node)
{
    integer_list sides[2], *sizes = &node->outputs[0]->sizes;
    TRY(read_pads(self, node, sides));
    TRY(measure_same(self, node));
    for (int axis = 0; axis < sizes->count; axis++) {
        if (sizes->at[axis] + MIN(sides[0].at[axis], 0) + MIN(sides[1].at[axis], 0) < 1)
            return REFUSE("its pads leave nothing of axis %d", axis);
        sizes->at[axis] += sides[0].at[axis] + sides[1].at[axis];
    }
    return XARXA_OK;
}

/* Any axis is the width of some picture. A negative pad only crops. */
static xarxa_status pad_axis(importer *self, view *samples, int axis, int64_t before, int64_t after)
{
    TRY(view_refuse_batch(samples, 1u << axis));
    TRY(view_fill(self, samples));
    int64_t rows, inner;
    const int64_t size = samples->layout.sizes.at[axis];
    const layout target = layout_around(&samples->layout, 1u << axis,
                                        view_pivot(self, samples, 1u << axis), &rows, &inner);
    const shape picture = {(int)inner, (int)rows, (int)size, SHAPE_IMAGE};
    TRY(view_store(self, samples, &target, picture));
    for (int sign = -1; sign <= 1; sign += 2) {
        const int64_t sides[] = {0, MAX(sign * before, 0), 0, MAX(sign * after, 0)};
        if (sides[1] || sides[3])
            TRY(draft_add(self, samples, sign < 0 ? &crop_layer : &pad_layer,
                          WORDS(word_sides(NULL, picture, sides))));
    }
    samples->layout = layout_resized(&target, axis, size + before + after, inner);
    return XARXA_OK;
}

static xarxa_status pad_picture(importer *self, view *samples, int channel_axis,
                                const integer_list *sides, const integer_list *sizes)
{
    int64_t pads[4];
    picture_pair(pads, &sides[0], channel_axis, 0);
    picture_pair(pads + 2, &sides[1], channel_axis, 0);
    TRY(view_planar(self, samples, channel_axis, pads[0] || pads[2]));
    for (int sign = -1; sign <= 1; sign += 2) {
        int64_t own[4];
        for (int i = 0; i < 4; i++)
            own[i] = MAX(sign * pads[i], 0);
        if (own[0] || own[1] || own[2] || own[3])
            TRY(draft_add(self, samples, sign < 0 ? &crop_layer : &pad_layer,
                          WORDS(word_sides(NULL, source_shape(self, samples->source), own))));
    }
    samples->layout = layout_planar(sizes, channel_axis);
    return XARXA_OK;
}

/* The other modes fill the border with elements of the axis. */
static xarxa_status copy_border(importer *self, node *node, view *samples, int axis, int64_t before,
                                int64_t after)
{
    const int64_t size = samples->layout.sizes.at[axis], count = before + size + after;
    const bool reflects = node_has_text(node, "mode", "reflect", false);
    const bool wraps = node_has_text(node, "mode", "wrap", false);
    if (!reflects && !wraps && !node_has_text(node, "mode", "edge", false))
        return REFUSE("mode=%s is not known", node_text(node, "mode", "").text);
    if (MIN(before, after) < 0 || ((reflects || wraps) && MAX(before, after) > size - reflects))
        return REFUSE("with mode=%s, xarxa takes no pad that is negative, or goes round the axis",
                      node_text(node, "mode", "").text);
    int64_t *indices;
    TRY(indices_make(self, &indices, count));
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = i - before, edge = MAX(0, MIN(place, size - 1));
        indices[i] = reflects ? 2 * edge - place : wraps ? (place + size) % size : edge;
    }
    return view_pick(self, samples, axis, indices, count);
}

static xarxa_status read_pad(importer *self, node *node)
{
    integer_list sides[2];
    float filler = 0;
    view samples;
    TRY(read_pads(self, node, sides));
    TRY(node_scalar(node, &filler, "value", 2));
    axis_set changed = 0;
    for (int axis = 0; axis < sides[0].count; axis++)
        changed |= (axis_set)(sides[0].at[axis] || sides[1].at[axis]) << axis;
    const bool copies = !node_has_text(node, "mode", "constant", true);
    if (!copies && filler != 0 && changed)
        return REFUSE("value=%s is not supported: xarxa pads with zeros, or with the samples' own",
                      text_float(filler).text);
    TRY(node_view(node, 0, &samples));
    TRY(view_trim(self, &samples));
    const int channel_axis =
        changed && !copies ? view_channels_beside(self, &samples, changed) : -1;
    if (channel_axis >= 0)
        TRY(pad_picture(self, &samples, channel_axis, sides, &node->outputs[0]->sizes));
    for (int axis = 0; channel_axis < 0 && axis < sides[0].count; axis++)
        if (changed >> axis & 1)
            TRY(copies
                    ? copy_border(self, node, &samples, axis, sides[0].at[axis], sides[1].at[axis])
                    : pad_axis(self, &samples, axis, sides[0].at[axis], sides[1].at[axis]));
    return node_give(node, &samples);
}

const onnx_operator pad_operators[] = {
    {"Pad", 1, 4, measure_pad, .read = read_pad},
    {0},
};
