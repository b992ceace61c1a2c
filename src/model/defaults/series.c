/* The default for forecasting a series. Each target's window loses its level, goes through one map
 * along time that all targets share, and gets the level back. What is known in advance has an
 * effect that is taken off the past and added to the future. A small network on the last rows of
 * all columns corrects the result. Every branch ends in zeros at first, so training starts from the
 * level.
 *
 * Among series of very different sizes, whatever is added in the data's units would swamp the small
 * ones. There each branch is in proportion to the window's mean: ten times the past gives ten times
 * the forecast. */
#include "data/forecast.h"
#include "model/defaults/defaults.h"

enum { HIDDEN = 64, EFFECTS = 16, CONTEXT_VALUES = 128, SAMPLES_AN_OUTPUT = 50 };

#define FROM_ZERO "init=normal std=0"

typedef struct {
    text_builder text;
    const series_rows *series;
    size_t window, quantiles, samples;
    bool is_proportional;
    bool is_seasonal; /* so its last value says less of its level than its mean does */
} description;

#define ADD(...) TRY(text_append(&self->text, __VA_ARGS__))

/* Leaves the last layer open, for a name. The runs are joined from the last to the first. */
static xarxa_status take_inputs(description *self, input_role role)
{
    const series_input *inputs = self->series->inputs;
    size_t later = 0;
    for (size_t end = self->series->width; end > 0; end--) {
        if (inputs[end - 1].role != role || (end < self->series->width && inputs[end].role == role))
            continue;
        size_t first = end - 1;
        while (first > 0 && inputs[first - 1].role == role)
            first--;
        if (later > 0)
            ADD(" name=from%zu; ", later);
        ADD("slice %zu %zu from=rows", first, end);
        if (later > 0)
            ADD("; concat from%zu", later);
        later = first;
    }
    return XARXA_OK;
}

/* The known inputs of the rows to be forecast. Each copy ends a window before the one ahead of it,
 * and the last may have only a few steps that are not yet past. */
static xarxa_status take_future(description *self)
{
    const series_rows *series = self->series;
    for (size_t copy = 0; copy < series->copies; copy++) {
        const size_t first = series->width - (series->copies - copy) * series->known;
        const size_t steps = MIN(self->window, series->horizon - copy * self->window);
        if (copy > 0)
            ADD(" name=ahead%zu; ", copy);
        ADD("slice %zu %zu from=rows; transpose; slice %zu %zu", first, first + series->known,
            self->window - steps, self->window);
        if (copy > 0)
            ADD("; concat ahead%zu", copy);
    }
    return text_append(&self->text, "; transpose; ");
}

/* One function of a row's known inputs gives its effect, on the `past` and on the rows `coming`. */
static xarxa_status add_effects(description *self)
{
    const size_t targets = self->series->targets;
    const char *sized = self->is_proportional ? "; mul size" : "";
    TRY(take_inputs(self, INPUT_KNOWN));
    ADD("; linear %d name=causes; gelu; linear %zu bias=no " FROM_ZERO " name=effects%s; ", EFFECTS,
        targets, self->is_proportional ? "; mul size name=felt" : "");
    TRY(take_future(self));
    ADD("linear %d tie=causes; gelu; linear %zu bias=no tie=effects%s; transpose name=coming; ",
        EFFECTS, targets, sized);
    return text_append(&self->text, "sub %s from=seen name=past; ",
                       self->is_proportional ? "felt" : "effects");
}

/* Makes `past`, with a step a row and a feature a target. */
static xarxa_status add_past(description *self)
{
    const series_rows *series = self->series;
    TRY(take_inputs(self, INPUT_TARGET));
    ADD(" name=%s; ", series->known > 0 ? "seen" : "past");
    if (self->is_proportional)
        ADD("avgpool global name=size; sequence steps=%zu name=sizes; ", series->targets);
    return series->known > 0 ? add_effects(self) : XARXA_OK;
}

/* On the validation parts of ETTh1 and of sunspots, a hidden layer gained nothing or lost 3% with
 * windows of 132 and 336 rows; on shorter ones it gained up to a third. The width of a band must
 * follow the size of the moves, which no linear map can. */
static bool needs_hidden_layer(const description *self)
{
    enum { LONG_WINDOW = 128 };
    return self->window < LONG_WINDOW || self->quantiles > 1;
}

/* To keep the proportion, the size takes the place of a bias, and ReLU that of GELU. */
static xarxa_status add_shared_map(description *self)
{
    const series_rows *series = self->series;
    const char *bias = self->is_proportional ? " bias=no" : "";
    ADD("%s from=past name=level; sub level from=past; transpose%s name=shapes; ",
        self->is_seasonal ? "avgpool global" : "pick last",
        self->is_proportional ? "; concat sizes" : "");
    ADD("linear %zu%s " FROM_ZERO "%s name=line; ", series->horizon, bias,
        series->known > 0 ? "; add coming" : "");
    for (size_t i = 1; i < self->quantiles; i++)
        ADD("concat line%s; ", i + 1 == self->quantiles ? " name=lines" : "");
    if (needs_hidden_layer(self))
        ADD("linear %d%s from=shapes; %s; dropout 0.1; linear %zu%s " FROM_ZERO "; add %s; ",
            HIDDEN, bias, self->is_proportional ? "relu" : "gelu",
            self->quantiles * series->horizon, bias, self->quantiles > 1 ? "lines" : "line");
    return text_append(&self->text, "transpose; relevel level; flatten");
}

/* Its weights are shared by nothing, so they need many windows, or something to see that the shared
 * map does not. It keeps proportions only roughly, and doubled the errors of small series. */
static bool needs_context(const description *self)
{
    const series_rows *series = self->series;
    if (self->is_proportional)
        return series->width > series->targets + (1 + series->copies) * series->known;
    return series->width > series->targets ||
           series->horizon * series->targets * SAMPLES_AN_OUTPUT <= self->samples;
}

/* It sees how each column moved, and its level squashed, so that a drift cannot lead it far. */
static xarxa_status add_context(description *self)
{
    const series_rows *series = self->series;
    const size_t rows = MIN(self->window, MAX(CONTEXT_VALUES / series->width, 2));
    ADD(" name=own; pick last from=rows name=levels; ");
    ADD("transpose from=rows; slice %zu %zu; transpose name=recent; ", self->window - rows,
        self->window);
    ADD("sub levels name=moves; tanh from=recent; concat moves; flatten; ");
    ADD("linear %d; gelu; dropout 0.1; linear outputs " FROM_ZERO "; ", HIDDEN);
    if (self->is_proportional)
        ADD("sequence steps=%zu; mul size; flatten; ", self->quantiles * series->horizon);
    return text_append(&self->text, "add own");
}

static xarxa_status describe(description *self)
{
    ADD("sequence steps=%zu name=rows; ", self->window);
    TRY(add_past(self));
    TRY(add_shared_map(self));
    return needs_context(self) ? add_context(self) : XARXA_OK;
}

static xarxa_status choose_recipe(xarxa_model *self, size_t samples)
{
    enum { STEPS = 3000, LEAST_EPOCHS = 3, MOST_EPOCHS = 100 };
    const size_t batch = samples < 4000 ? 32 : samples < 100000 ? 64 : 256;
    return default_add_options(
        self, "epochs=%zu batch=%zu lr=0.002 weight_decay=0.3 decay=matrices save=best",
        default_epochs_for(STEPS, samples, batch, LEAST_EPOCHS, MOST_EPOCHS), batch);
}

xarxa_status default_for_series(xarxa_model *self, const xarxa_data *data)
{
    const series_rows *series = data->samples.series;
    description made = {.series = series,
                        .window = shape_size(data->samples.shape) / series->width,
                        .quantiles = (size_t)MAX(series->quantiles.count, 1),
                        .samples = data->training.count,
                        .is_proportional = data_part_has_uneven_series(&data->training)};
    made.is_seasonal =
        made.window >= (size_t)series->season &&
        data_part_season_rmse(&data->training) < data_part_baseline_rmse(&data->training);
    xarxa_status status = describe(&made);
    if (status == XARXA_OK)
        status = default_describe(self, data, made.text.text);
    free(made.text.text);
    TRY(status);
    return choose_recipe(self, made.samples);
}
