/* The operators that change the size of pictures: Pad, Resize and Upsample. */
#include "onnx/import/drafts.h"

#include <math.h>

/* The axes that a list of values is for: those of `axes`, or all. */
static xarxa_status read_axes(node *node, integer_list *axes, int index)
{
    const int rank = node->inputs[0]->sizes.count;
    *axes = (integer_list){rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    TRY(node_list(node, axes, "axes", index));
    TRY(axes_resolve(&(axis_set){0}, *axes, rank));
    for (int i = 0; i < axes->count; i++)
        TRY(axis_resolve(&axes->at[i], rank));
    return XARXA_OK;
}

/* -1 unless the axes that change are a picture's, before its channels or after them. */
static int channel_axis_beside(const importer *self, const view *samples, axis_set changed)
{
    const int rank = samples->layout.sizes.count;
    if (rank < 3 || rank > 4 || changed & 1 || samples->layout.sizes.at[0] != self->batch ||
        layout_batch_axes(&samples->layout) > 1)
        return -1;
    const int usual = view_channel_axis(self, samples), other = usual == 1 ? rank - 1 : 1;
    return !(changed >> usual & 1) ? usual : !(changed >> other & 1) ? other : -1;
}

/* A picture's pair, from a value for each axis. */
static void take_pair(int64_t *pair, const integer_list *list, int channel_axis, int64_t of_row)
{
    const int64_t *places = list->at + (channel_axis == 1 ? 2 : 1);
    pair[0] = list->count == 4 ? places[0] : of_row;
    pair[1] = places[list->count - 3];
}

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
    TRY(read_axes(node, &axes, 3));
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
    take_pair(pads, &sides[0], channel_axis, 0);
    take_pair(pads + 2, &sides[1], channel_axis, 0);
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
    if ((!node_has_text(node, "mode", "constant", true) || filler != 0) && changed)
        return REFUSE("mode=%s and value=%s are not supported: xarxa pads with zeros",
                      node_text(node, "mode", "constant").text, text_float(filler).text);
    TRY(node_view(node, 0, &samples));
    TRY(view_trim(self, &samples));
    const int channel_axis = changed ? channel_axis_beside(self, &samples, changed) : -1;
    if (channel_axis >= 0)
        TRY(pad_picture(self, &samples, channel_axis, sides, &node->outputs[0]->sizes));
    for (int axis = 0; channel_axis < 0 && axis < sides[0].count; axis++)
        if (changed >> axis & 1)
            TRY(pad_axis(self, &samples, axis, sides[0].at[axis], sides[1].at[axis]));
    return node_give(node, &samples);
}

/* Each axis's new size, and its factor: 0 where that is just the ratio of the sizes. */
static xarxa_status read_factors(importer *self, node *node, integer_list *sizes, double *factors)
{
    const Onnx__AttributeProto *listed = node_attribute(node, "scales", ATTRIBUTE(FLOATS));
    const int index = node_is(node, "Resize") && self->opset > 10 ? 2 : 1;
    const value *scales = node->inputs[index];
    integer_list axes, given = {0};
    float numbers[MAX_RANK] = {0};
    *sizes = node->inputs[0]->sizes;
    TRY(read_axes(node, &axes, -1));
    TRY(node_list(node, &given, "sizes", 3));
    const size_t count = scales ? value_size(scales) : listed ? listed->n_floats : 0;
    if ((given.count > 0 ? (size_t)given.count : count) != (size_t)axes.count)
        return REFUSE("it should have %d scales or sizes", axes.count);
    if (given.count == 0 && scales) {
        TRY(node_reals(node, index));
        constant_copy_reals(numbers, &scales->constant);
    }
    for (int i = 0; i < axes.count; i++) {
        const int64_t axis = axes.at[i];
        factors[axis] = given.count > 0 ? 0 : scales ? numbers[i] : listed->floats[i];
        const double size = given.count > 0 ? (double)given.at[i]
                                            : floorf((float)factors[axis] * (float)sizes->at[axis]);
        if (!(size >= 1 && size <= SHAPE_MAX_SIZE))
            return REFUSE("a new size should be from 1 to 2^30");
        sizes->at[axis] = factors[axis] == 1 ? sizes->at[axis] : (int64_t)size;
    }
    return XARXA_OK;
}

static xarxa_status measure_resize(importer *self, node *node)
{
    return read_factors(self, node, &node->outputs[0]->sizes, (double[MAX_RANK]){0});
}

typedef struct {
    short_text coordinates, rounding;
    bool is_nearest;
} sampling;

static bool is_text(const short_text *given, const char *text)
{
    return strcmp(given->text, text) == 0;
}

/* Where ONNX takes output `at` from; NaN for a mode that is not known. */
static double source_in_onnx(const sampling *how, double at, double from, double to, double factor)
{
    const short_text *mode = &how->coordinates;
    const bool is_centred = is_text(mode, "half_pixel") || is_text(mode, "pytorch_half_pixel") ||
                            (is_text(mode, "half_pixel_symmetric") && factor == 0);
    const double half = is_centred || is_text(mode, "tf_half_pixel_for_nn") ? 0.5 : 0;
    double source = factor > 0 ? (at + half) / factor : (at + half) * from / to;
    /* Where a factor gives no whole size, runtimes disagree on where the last corner is. */
    if (is_text(mode, "align_corners") && factor > 0 && fabs(factor * from - to) > 1e-6 * to)
        return NAN;
    if (is_text(mode, "align_corners"))
        source = at * (from - 1) / MAX(to - 1, 1);
    else if (is_centred)
        source = is_text(mode, "pytorch_half_pixel") && to == 1 ? 0 : source - 0.5;
    else if (half == 0 && !is_text(mode, "asymmetric"))
        return NAN;
    if (how->is_nearest)
        source = is_text(&how->rounding, "floor")                ? floor(source)
                 : is_text(&how->rounding, "ceil")               ? ceil(source)
                 : is_text(&how->rounding, "round_prefer_ceil")  ? floor(source + 0.5)
                 : is_text(&how->rounding, "round_prefer_floor") ? ceil(source - 0.5)
                                                                 : NAN;
    return source;
}

/* ONNX's many modes often agree, so the places are compared, not the names. */
static bool takes_the_same(const sampling *how, resize_kind kind, int64_t inputs, int64_t outputs,
                           double factor)
{
    const double from = (double)inputs, to = (double)outputs;
    for (int64_t i = 0; i < outputs; i++) {
        const double at = (double)i, theirs = source_in_onnx(how, at, from, to, factor);
        const double ours = kind == RESIZE_NEAREST  ? floor(at * from / to)
                            : kind == RESIZE_LINEAR ? (at + 0.5) * from / to - 0.5
                                                    : at * (from - 1) / MAX(to - 1, 1);
        const double apart = fmin(fmax(ours, 0), from - 1) - fmin(fmax(theirs, 0), from - 1);
        if (isnan(theirs) || fabs(apart) > 1e-7 * from) /* a factor is rounded to float */
            return false;
    }
    return true;
}

static xarxa_status choose_kind(importer *self, node *node, resize_kind *kind,
                                const double *factors)
{
    const integer_list *from = &node->inputs[0]->sizes, *to = &node->outputs[0]->sizes;
    const bool is_early = self->opset < 11;
    const sampling how = {
        node_text(node, "coordinate_transformation_mode", is_early ? "asymmetric" : "half_pixel"),
        node_text(node, "nearest_mode", is_early ? "floor" : "round_prefer_floor"),
        node_has_text(node, "mode", "nearest", true)};
    const bool smooths = node_integer(node, "antialias", 0) != 0;
    node_real(node, "cubic_coeff_a", 0);
    node_real(node, "extrapolation_value", 0);
    node_integer(node, "exclude_outside", 0); /* at a line's ends, that too takes the end itself */
    if (!(how.is_nearest || node_has_text(node, "mode", "linear", false)) ||
        !node_has_text(node, "keep_aspect_ratio_policy", "stretch", true))
        return REFUSE("xarxa has only the modes nearest and linear, and stretches to the size");
    for (*kind = RESIZE_NEAREST; *kind <= RESIZE_LINEAR_CORNERS; ++*kind) {
        bool same = how.is_nearest == (*kind == RESIZE_NEAREST);
        for (int axis = 0; same && axis < from->count; axis++)
            same = (from->at[axis] == to->at[axis] && factors[axis] <= 1 &&
                    !isnan(source_in_onnx(&how, 0, 1, 1, 1))) ||
                   (to->at[axis] <= MAX_WINDOW &&
                    !((smooths || is_early) && to->at[axis] < from->at[axis]) &&
                    takes_the_same(&how, *kind, from->at[axis], to->at[axis], factors[axis]));
        if (same)
            return XARXA_OK;
    }
    return REFUSE("with coordinate_transformation_mode=%s and these sizes, it takes other pixels "
                  "than PyTorch's Upsample, as xarxa does",
                  how.coordinates.text);
}

static xarxa_status read_resize(importer *self, node *node)
{
    integer_list sizes;
    double factors[MAX_RANK] = {0};
    resize_kind kind;
    view samples;
    TRY(read_factors(self, node, &sizes, factors));
    TRY(choose_kind(self, node, &kind, factors));
    TRY(node_view(node, 0, &samples));
    axis_set changed = 0;
    for (int axis = 0; axis < sizes.count; axis++)
        changed |= (axis_set)(sizes.at[axis] != samples.layout.sizes.at[axis]) << axis;
    if (!changed)
        return node_give(node, &samples);
    TRY(view_trim(self, &samples));
    const int channel_axis = channel_axis_beside(self, &samples, changed);
    if (channel_axis < 0)
        return REFUSE("xarxa resizes only the height and the width, or the steps");
    int64_t size[2];
    take_pair(size, &sizes, channel_axis, 1);
    TRY(view_planar(self, &samples, channel_axis, size[0] > 1));
    const shape from = source_shape(self, samples.source);
    const int64_t times[] = {size[0] / from.height, size[1] / from.width};
    const bool is_whole = size[0] % from.height == 0 && size[1] % from.width == 0;
    TRY(draft_add(self, &samples, &upsample_layer,
                  WORDS(word_extent(is_whole ? NULL : "size", from, is_whole ? times : size, NULL),
                        kind == RESIZE_NEAREST ? NO_WORD : word_text("mode", "bilinear"),
                        kind == RESIZE_LINEAR_CORNERS ? word_text("corners", "yes") : NO_WORD)));
    samples.layout = layout_planar(&sizes, channel_axis);
    return node_give(node, &samples);
}

const onnx_operator resize_operators[] = {
    {"Pad", 1, 4, measure_pad, .read = read_pad},
    {"Resize", 1, 4, measure_resize, .read = read_resize},
    {"Upsample", 1, 2, measure_resize, .read = read_resize},
    {0},
};
