/* Resize and Upsample: as an `upsample` where that takes the same pixels, or else an axis at a
 * time. */
#include "onnx/import/drafts.h"

#include <math.h>

xarxa_status node_listed_axes(node *node, integer_list *axes, int index)
{
    const int rank = node->inputs[0]->sizes.count;
    *axes = (integer_list){rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    TRY(node_list(node, axes, "axes", index));
    TRY(axes_resolve(&(axis_set){0}, *axes, rank));
    for (int i = 0; i < axes->count; i++)
        TRY(axis_resolve(&axes->at[i], rank));
    return XARXA_OK;
}

int view_channels_beside(const importer *self, const view *samples, axis_set changed)
{
    const int rank = samples->layout.sizes.count;
    if (rank < 3 || rank > 4 || changed & 1 || samples->layout.sizes.at[0] != self->batch ||
        layout_batch_axes(&samples->layout) > 1)
        return -1;
    const int usual = view_channel_axis(self, samples), other = usual == 1 ? rank - 1 : 1;
    return !(changed >> usual & 1) ? usual : !(changed >> other & 1) ? other : -1;
}

void picture_pair(int64_t *pair, const integer_list *list, int channel_axis, int64_t of_row)
{
    const int64_t *places = list->at + (channel_axis == 1 ? 2 : 1);
    pair[0] = list->count == 4 ? places[0] : of_row;
    pair[1] = places[list->count - 3];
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
    TRY(node_listed_axes(node, &axes, -1));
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
    bool is_nearest, is_cubic, smooths, is_early, excludes_outside;
    double cubic_slope;
} sampling;

static bool is_text(const short_text *given, const char *text)
{
    return strcmp(given->text, text) == 0;
}

/* Where ONNX takes output `at` from; NaN for a mode that is not known. */
static double place_in_onnx(const sampling *how, double at, double from, double to, double factor)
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
    return source;
}

static double rounded(const sampling *how, double source)
{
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
        const double at = (double)i,
                     theirs = rounded(how, place_in_onnx(how, at, from, to, factor));
        const double ours = kind == RESIZE_NEAREST  ? floor(at * from / to)
                            : kind == RESIZE_LINEAR ? (at + 0.5) * from / to - 0.5
                                                    : at * (from - 1) / MAX(to - 1, 1);
        const double apart = fmin(fmax(ours, 0), from - 1) - fmin(fmax(theirs, 0), from - 1);
        if (isnan(theirs) || fabs(apart) > 1e-7 * from) /* a factor is rounded to float */
            return false;
    }
    return true;
}

static xarxa_status read_sampling(const importer *self, node *node, sampling *how)
{
    const bool is_early = self->opset < 11;
    *how = (sampling){
        node_text(node, "coordinate_transformation_mode", is_early ? "asymmetric" : "half_pixel"),
        node_text(node, "nearest_mode", is_early ? "floor" : "round_prefer_floor"),
        .is_nearest = node_has_text(node, "mode", "nearest", true),
        .is_cubic = node_has_text(node, "mode", "cubic", false),
        .smooths = node_integer(node, "antialias", 0) != 0,
        .is_early = is_early,
        .excludes_outside = node_integer(node, "exclude_outside", 0) != 0,
        .cubic_slope = node_real(node, "cubic_coeff_a", -0.75f)};
    node_real(node, "extrapolation_value", 0);
    if (!(how->is_nearest || how->is_cubic || node_has_text(node, "mode", "linear", false)) ||
        !node_has_text(node, "keep_aspect_ratio_policy", "stretch", true))
        return REFUSE("xarxa has the modes nearest, linear and cubic, and stretches to the size");
    return XARXA_OK;
}

static bool keeps_axis(const sampling *how, int64_t from, int64_t to, double factor)
{
    return from == to && factor <= 1 && !isnan(rounded(how, place_in_onnx(how, 0, 1, 1, 1)));
}

/* To exclude what is outside changes no line: at its ends, that too takes the end itself. */
static bool choose_kind(const sampling *how, const node *node, resize_kind *kind,
                        const double *factors)
{
    const integer_list *from = &node->inputs[0]->sizes, *to = &node->outputs[0]->sizes;
    for (*kind = RESIZE_NEAREST; *kind <= RESIZE_LINEAR_CORNERS; ++*kind) {
        bool same = !how->is_cubic && how->is_nearest == (*kind == RESIZE_NEAREST);
        for (int axis = 0; same && axis < from->count; axis++)
            same = keeps_axis(how, from->at[axis], to->at[axis], factors[axis]) ||
                   (to->at[axis] <= MAX_WINDOW &&
                    !((how->smooths || how->is_early) && to->at[axis] < from->at[axis]) &&
                    takes_the_same(how, *kind, from->at[axis], to->at[axis], factors[axis]));
        if (same)
            return true;
    }
    return false;
}

static xarxa_status refuse_sampling(const sampling *how)
{
    return REFUSE("with coordinate_transformation_mode=%s%s and these sizes, xarxa cannot tell "
                  "which pixels a runtime takes",
                  how->coordinates.text, how->smooths ? ", antialias" : "");
}

/* Runtimes compute the places in float or in double, so both must give the same pixel. */
static xarxa_status take_nearest(importer *self, view *samples, const sampling *how, int axis,
                                 int64_t count, double factor)
{
    const double from = (double)samples->layout.sizes.at[axis], to = (double)count;
    int64_t *indices;
    TRY(indices_make(self, &indices, count));
    for (int64_t i = 0; i < count; i++) {
        const double place = place_in_onnx(how, (double)i, from, to, factor);
        const double coarse =
            place_in_onnx(how, (double)i, from, to, factor > 0 ? factor : (float)(to / from));
        const double nearest = rounded(how, place);
        if (nearest != rounded(how, (float)coarse) ||
            nearest != rounded(how, (float)(coarse + 0.5) - 0.5))
            return refuse_sampling(how);
        indices[i] = (int64_t)fmin(fmax(nearest, 0), from - 1);
    }
    return view_pick(self, samples, axis, indices, count);
}

/* The share of a pixel at this distance; the cubic is Keys's. */
static double share_at(const sampling *how, double distance)
{
    const double a = how->cubic_slope, d = fabs(distance);
    if (!how->is_cubic)
        return fmax(1 - d, 0);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

static xarxa_status interpolate(importer *self, view *samples, const sampling *how, int axis,
                                int64_t count, double factor)
{
    enum { TAPS = 4 };
    const int64_t size = samples->layout.sizes.at[axis];
    float *matrix;
    TRY(view_mix(self, samples, axis, count, &matrix));
    for (int64_t i = 0; i < count; i++) {
        const double place = place_in_onnx(how, (double)i, (double)size, (double)count, factor);
        if (isnan(place))
            return refuse_sampling(how);
        const int64_t first = (int64_t)floor(place) - 1;
        double shares[TAPS], total = 0;
        for (int tap = 0; tap < TAPS; tap++) {
            const int64_t at = first + tap;
            const bool is_left_out = how->excludes_outside && (at < 0 || at >= size);
            total += shares[tap] = is_left_out ? 0 : share_at(how, (double)at - place);
        }
        for (int tap = 0; tap < TAPS; tap++)
            matrix[i * size + MAX(0, MIN(first + tap, size - 1))] += (float)(shares[tap] / total);
    }
    return XARXA_OK;
}

static xarxa_status resize_each_axis(importer *self, view *samples, const sampling *how,
                                     const integer_list *sizes, const double *factors)
{
    for (int axis = 0; axis < sizes->count; axis++) {
        const int64_t from = samples->layout.sizes.at[axis], to = sizes->at[axis];
        if (keeps_axis(how, from, to, factors[axis]))
            continue;
        if (from == to || how->smooths || (how->is_early && to < from))
            return refuse_sampling(how);
        TRY((how->is_nearest ? take_nearest : interpolate)(self, samples, how, axis, to,
                                                           factors[axis]));
    }
    return XARXA_OK;
}

static xarxa_status read_resize(importer *self, node *node)
{
    integer_list sizes;
    double factors[MAX_RANK] = {0};
    resize_kind kind;
    sampling how;
    view samples;
    TRY(read_factors(self, node, &sizes, factors));
    TRY(read_sampling(self, node, &how));
    TRY(node_view(node, 0, &samples));
    if (!choose_kind(&how, node, &kind, factors)) {
        TRY(resize_each_axis(self, &samples, &how, &sizes, factors));
        return node_give(node, &samples);
    }
    axis_set changed = 0;
    for (int axis = 0; axis < sizes.count; axis++)
        changed |= (axis_set)(sizes.at[axis] != samples.layout.sizes.at[axis]) << axis;
    if (!changed)
        return node_give(node, &samples);
    TRY(view_trim(self, &samples));
    const int channel_axis = view_channels_beside(self, &samples, changed);
    if (channel_axis < 0)
        return REFUSE("xarxa resizes only the height and the width, or the steps");
    int64_t size[2];
    picture_pair(size, &sizes, channel_axis, 1);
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
    {"Resize", 1, 4, measure_resize, .read = read_resize},
    {"Upsample", 1, 2, measure_resize, .read = read_resize},
    {0},
};
