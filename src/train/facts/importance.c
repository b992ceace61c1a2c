/* What a page shows of a table's columns: how much the run's model relies on each. */
#include "evaluate/importance.h"
#include "train/facts/facts.h"

#include <math.h>

enum { REPEATS = 3, LEAST_SAMPLES = 100, MOST_SAMPLES = 2000, MOST_COLUMNS = 30 };

/* In products of a weight and a value. A forward pass is a third of a step, so a tenth of the run's
 * samples is 3% of its work. Any run may have the least, which is milliseconds of a core's time;
 * and none more than the most, since its device may be far faster than the CPU. */
static const double share_of_samples = 0.1, least_work = 2e8, most_work = 5e10;

/* A chosen network is large for a small table, and its run short. It may have this much, a fraction
 * of a second, for the least samples. */
static const double chosen_work = 1e10;

/* 0 if too few can be afforded. */
static size_t affordable_samples(const run *run)
{
    const double each = (double)network_parameter_count(run->model->network);
    const double trained = (double)run->state.step * (double)run->trainer.batch;
    const double work = fmin(fmax(share_of_samples * trained * each, least_work), most_work);
    const double passes = 1 + REPEATS * (double)json_array_size(run->data->column_fields);
    const size_t count = run->data->validation.count;
    const size_t samples = (size_t)fmin(work / (each * passes), MOST_SAMPLES);
    const size_t least = MIN(count, LEAST_SAMPLES);
    if (samples >= least)
        return MIN(samples, count);
    return run->model->recipe && (double)least * each * passes <= chosen_work ? least : 0;
}

static xarxa_status describe(json_t *facts, const xarxa_importance *importance)
{
    json_t *columns = json_array();
    TRY(json_put(facts, "importance",
                 json_pack("{sI sI so}", "samples", (json_int_t)importance->samples, "count",
                           (json_int_t)importance->count, "columns", columns)));
    for (size_t i = 0; i < MIN(importance->count, MOST_COLUMNS); i++) {
        const xarxa_column_importance *each = &importance->columns[i];
        TRY(json_push(columns, json_pack("{so so so}", "column", json_text(each->name),
                                         "loss_increase", json_figure(each->loss_increase),
                                         "deviation", json_figure(each->deviation))));
    }
    return XARXA_OK;
}

/* On the CPU, where nothing has to be compiled or tried first. A series' weights may be shared
 * between its steps, and so say nothing of the cost. */
void facts_add_importance(run_facts *self)
{
    const run *run = self->run;
    if (!self->facts || !run->data->column_fields || run->data->samples.horizon > 0 ||
        model_reconstructs(run->model))
        return;
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS,
                                         .threads = run->trainer.engine.device->threads};
    const xarxa_importance_options options = {XARXA_IMPORTANCE_DEFAULTS, &device,
                                              run->recipe.options.seed,
                                              (int64_t)affordable_samples(run), REPEATS};
    xarxa_importance *importance = NULL;
    if (options.limit > 1 &&
        importance_measure(&importance, run->model, run->data, &options) == XARXA_OK &&
        describe(self->facts, importance) != XARXA_OK)
        json_object_del(self->facts, "importance");
    xarxa_importance_free(importance);
    model_forget_fold(run->model); /* it may be trained again */
}
