/* One scaling for each column of a series, wherever it appears, for a network that carries a level
 * from its inputs to its outputs. */
#include "data/forecast.h"
#include "model/create/creation.h"

#include <math.h>

static bool restores_level(const network *self)
{
    for (int i = 0; i < self->count; i++)
        if (self->layers[i].kind->restores_level)
            return true;
    return false;
}

/* The newest row's, unless the column only varied in older ones. */
static size_t choose_row(const scaling *inputs, size_t width, size_t input)
{
    size_t chosen = (size_t)inputs->count - width + input;
    while (chosen >= width && scaling_ignores(inputs, chosen))
        chosen -= width;
    return chosen;
}

static void copy_column(scaling *to, size_t first, size_t stride, const scaling *from,
                        size_t source)
{
    for (size_t i = first; i < (size_t)to->count; i += stride) {
        to->mean[i] = from->mean[source];
        to->deviation[i] = from->deviation[source];
    }
}

/* A target that never varied still has its level. One whose series differ by a factor keeps its
 * zero, so that a network can keep their proportions. */
static void settle_target(scaling *inputs, size_t input, bool keeps_zero)
{
    if (scaling_ignores(inputs, input))
        inputs->deviation[input] = 1;
    if (!keeps_zero)
        return;
    inputs->deviation[input] = hypot(inputs->mean[input], inputs->deviation[input]);
    inputs->mean[input] = 0;
}

xarxa_status model_share_scaling(xarxa_model *self, const data_part *training, bool inputs_are_new)
{
    const series_rows *series = training->samples->series;
    scaling *inputs = &self->inputs;
    if (!series || !restores_level(self->network) || self->network->input.kind == SHAPE_IMAGE ||
        inputs->count == 0 || self->schema.task != TASK_REGRESS)
        return XARXA_OK;
    TRY(scaling_resize(&self->targets, (int)model_outputs(self)));
    const bool keeps_zero = inputs_are_new && data_part_has_uneven_series(training);
    for (size_t i = 0, target = 0; i < series->width; i++) {
        const size_t source = choose_row(inputs, series->width, series->inputs[i].source);
        if (series->inputs[i].role == INPUT_TARGET) {
            settle_target(inputs, source, keeps_zero);
            copy_column(&self->targets, target++, series->targets, inputs, source);
        }
        copy_column(inputs, i, series->width, inputs, source);
    }
    return XARXA_OK;
}
