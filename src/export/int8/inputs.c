/* The routine that makes a sample's integers of its floats, with the model's scaling and any ramps.
 *
 * A table's columns differ widely in their tails, and one step of 8 bits for all would lose most of
 * some. So inputs that only linear layers read get up to 16 bits, which costs those nothing. */
#include "export/int8/int8.h"

#include <math.h>

/* Wide inputs have room for values this many times as large as any that was seen. */
static const double headroom = 2;

/* Ramps read the caller's floats themselves. */
static bool gives_integers(const plan *self, const op *writer)
{
    const int id = writer->tensors[SLOT_OUTPUT].id;
    const op *reader = op_takes_floats(writer) ? plan_next_reader(self, id, NULL) : NULL;
    return op_takes_floats(writer) && (!reader || reader->kind != OP_RAMPS);
}

static bool may_be_wide(const plan *self, const op *writer)
{
    const int id = writer->tensors[SLOT_OUTPUT].id;
    for (const op *reader = NULL; (reader = plan_next_reader(self, id, reader));)
        if (reader->kind != OP_LINEAR)
            return false;
    return id != self->output.id;
}

/* As many levels as a sum of 31 bits has room for, beside weights that keep all of theirs. */
static int wide_limit(const op *writer)
{
    const size_t terms = op_elements(writer, SLOT_OUTPUT);
    return (int)MAX(UCHAR_MAX, MIN((1u << 30) / SCHAR_MAX / terms, SHRT_MAX));
}

static grid choose_grid(integer_lowering *self, const op *gather)
{
    const histogram *seen = &self->calibration->tensors[gather->tensors[SLOT_OUTPUT].id];
    const bool are_bytes = self->calibration->inputs_are_bytes;
    if (self->model->input_size > 1)
        return grid_wide(headroom * MAX(-seen->least, seen->greatest), wide_limit(gather));
    return are_bytes ? grid_covering(seen) : integers_choose_grid(self, gather);
}

static grid call_quantize(integer_lowering *self, const op *gather, argument out)
{
    routine *routine = &self->model->quantize;
    const scaling *scaling = &routine->source->model->inputs;
    const grid chosen = choose_grid(self, gather);
    const size_t channels = (size_t)gather->input.channels;
    float *means;
    source_try(routine->source, ALLOCATE(means, 3 * channels));
    if (!means)
        return chosen;
    float *rests = means + channels, *scales = rests + channels;
    bool rests_matter = false;
    for (size_t i = 0; i < channels; i++) {
        /* The mean is the one that the model's own two floats imply. */
        const double factor = scaling_scale(scaling, i);
        const double exact = factor != 0 ? (0 - scaling_shift(scaling, i, 0)) / factor : 0;
        means[i] = (float)exact;
        rests[i] = (float)(exact - means[i]);
        scales[i] = (float)(factor / chosen.step);
        rests_matter |= fabsf(rests[i] * scales[i]) > 0.25f;
    }
    const argument mean = routine_floats(routine, "mean", means, channels);
    const argument rest = routine_floats(routine, "rest", rests_matter ? rests : NULL, channels);
    const argument scale = routine_floats(routine, "scale", scales, channels);
    free(means);
    const levels with = {.output_zero = (short)chosen.zero, (short)chosen.low, (short)chosen.high};
    const bool is_wide = grid_is_wide(chosen);
    CALL(routine, "quantize", is_wide ? NO_ARRAY : out, is_wide ? out : NO_ARRAY, INPUTS(float),
         mean, rest, scale, routine_constant(routine, "levels", CONSTANT_LEVELS, &with, 1),
         NUMBER(shape_pixels(gather->input)), NUMBER(channels), NUMBER(gather->data.planar));
    return chosen;
}

/* Moves a ramp, whose rows are `stride` apart, from the scaled input to the data's own units. */
static void unscale_ramp(float *ramp, size_t stride, const scaling *scaling, int inputs)
{
    float *start = ramp + RAMP_START * stride, *end = ramp + RAMP_END * stride;
    float *height = ramp + RAMP_HEIGHT * stride, *shift = ramp + RAMP_SHIFT * stride;
    const size_t input = (size_t)ramp_input(ramp[RAMP_INPUT * stride], inputs);
    const double scale = scaling_scale(scaling, input), offset = scaling_shift(scaling, input, 0);
    const bool rises = *end > *start;
    ramp[RAMP_INPUT * stride] = (float)input;
    if (scale == 0) { /* the input is ignored, and always `offset` */
        *shift += *height * (float)(rises ? fmax(0, fmin((offset - *start) / (*end - *start), 1))
                                          : *end <= offset && offset <= *start);
        *height = 0;
        return;
    }
    const float from = (float)((*start - offset) / scale), to = (float)((*end - offset) / scale);
    *start = scale > 0 ? from : to;
    *end = scale > 0 ? to : from;
    if (rises && *end <= *start) /* they are too near for floats of this size */
        *end = nextafterf(*start, INFINITY);
    if (rises && scale < 0) {
        *shift += *height;
        *height = -*height;
    }
}

static grid call_quantize_ramps(routine *routine, const op *ramps, argument out)
{
    const size_t count = (size_t)ramps->input.channels;
    float *rows = rows_of(routine->source, ramps, SLOT_RAMPS, RAMP_ROWS, count);
    if (!rows)
        return grid_wide(1, SHRT_MAX);
    float *heights = rows + RAMP_HEIGHT * count, *shifts = rows + RAMP_SHIFT * count, greatest = 0;
    for (size_t i = 0; i < count; i++) {
        unscale_ramp(rows + i, count, &routine->source->model->inputs, ramps->ramps.inputs);
        greatest = MAX(greatest, MAX(fabsf(shifts[i]), fabsf(shifts[i] + heights[i])));
    }
    /* The two terms are rounded apart, which may add a level. */
    const grid chosen = grid_wide(1.01 * greatest, wide_limit(ramps));
    for (size_t i = 0; i < count; i++) {
        heights[i] = (float)(heights[i] / chosen.step);
        shifts[i] = (float)(shifts[i] / chosen.step);
    }
    CALL(routine, "quantize_ramps", out, INPUTS(float),
         routine_floats(routine, "table", rows, RAMP_ROWS * count), NUMBER(count));
    free(rows);
    return chosen;
}

void lower_inputs(integer_lowering *self)
{
    integer_model *model = self->model;
    const plan *plan = self->lowering.plan;
    const op *const end = plan->program.ops + plan->program.count;
    model->input_size = sizeof(short);
    for (const op *each = plan->program.ops; each < end; each++)
        if (gives_integers(plan, each) && !may_be_wide(plan, each))
            model->input_size = 1;
    for (const op *each = plan->program.ops; each < end; each++) {
        if (!gives_integers(plan, each))
            continue;
        const int id = each->tensors[SLOT_OUTPUT].id;
        argument place = {ARGUMENT_OUTPUTS, .element = model->input_size, model->input_count};
        routine_begin_layer(&model->quantize, each->layer, each->output);
        self->grids[id] = each->kind == OP_RAMPS
                              ? call_quantize_ramps(&model->quantize, each, place)
                              : call_quantize(self, each, place);
        place.kind = ARGUMENT_INPUTS;
        self->lowering.tensors[id] = place;
        model->input_count += op_elements(each, SLOT_OUTPUT);
    }
}
