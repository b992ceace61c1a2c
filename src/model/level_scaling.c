/* One scaling for each column of a series, wherever it appears, for a network that carries a level
 * from its inputs to its outputs. */
#include "data/forecast.h"
#include "model/model.h"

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

xarxa_status model_share_scaling(xarxa_model *self, const sample_set *samples)
{
    const series_rows *series = samples->series;
    scaling *inputs = &self->inputs;
    if (!series || !restores_level(self->network) || self->network->input.kind == SHAPE_IMAGE ||
        inputs->count == 0 || self->schema.task != TASK_REGRESS)
        return XARXA_OK;
    TRY(scaling_resize(&self->targets, (int)model_outputs(self)));
    for (size_t i = 0, target = 0; i < series->width; i++) {
        const size_t source = choose_row(inputs, series->width, series->inputs[i].source);
        copy_column(inputs, i, series->width, inputs, source);
        if (series->inputs[i].role != INPUT_TARGET)
            continue;
        /* A target that never varied still has its level. */
        inputs->deviation[source] = scaling_ignores(inputs, source) ? 1 : inputs->deviation[source];
        copy_column(inputs, i, series->width, inputs, source);
        copy_column(&self->targets, target++, series->targets, inputs, source);
    }
    return XARXA_OK;
}
