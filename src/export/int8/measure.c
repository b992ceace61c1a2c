/* Evaluates a model twice: as it is, and with its integers' outputs in the place of its own. */
#include "evaluate/evaluator.h"
#include "export/int8/int8.h"

#include <omp.h>

/* What is worth a warning: points of accuracy, and the share by which an error grows. */
static const double much_accuracy = 0.01, much_error = 0.05;

/* It starts zeroed but for `integers`. */
typedef struct {
    const integer_model *integers;
    engine engine;
    evaluator evaluator;
    plain_samples samples;
    char *workspaces; /* one a thread */
} measurement;

static xarxa_status predict_batch(void *context, span batch, float *outputs)
{
    measurement *self = context;
    TRY(plain_samples_read(&self->samples, batch));
    const xarxa_model *model = self->engine.model;
    const shape result = self->integers->result;
    const size_t inputs = xarxa_model_input_size(model);
    const size_t bytes = interpreter_workspace_bytes(self->integers);
    const bool is_planar = shape_order_matters(result) && !model->schema.has_pixels;
#pragma omp parallel for schedule(dynamic) num_threads(self->engine.device->threads)
    for (size_t i = 0; i < batch.count; i++)
        interpret(outputs + i * shape_size(result), self->samples.values + i * inputs,
                  self->integers, is_planar,
                  self->workspaces + (size_t)omp_get_thread_num() * bytes);
    return XARXA_OK;
}

static xarxa_status measure(xarxa_export_report *report, measurement *self, const data_part *part)
{
    const c_source *source = self->integers->network.source;
    evaluator *evaluator = &self->evaluator;
    TRY(engine_open(&self->engine, source->uncentred, NULL, false));
    evaluator->replace = predict_batch;
    evaluator->replace_context = self;
    TRY(evaluator_open(evaluator, &self->engine, part, 8));
    TRY(plain_samples_open(&self->samples, source, part, evaluator->batch));
    TRY(ALLOCATE(self->workspaces, size_multiply((size_t)self->engine.device->threads,
                                                 interpreter_workspace_bytes(self->integers))));
    TRY(evaluator_run(evaluator, &(cluster){.ranks = 1}));
    report->accuracy = evaluator->result.accuracy;
    report->rmse = evaluator->result.rmse;

    evaluator->replace = NULL;
    TRY(evaluator_run(evaluator, &(cluster){.ranks = 1}));
    report->fp32_accuracy = evaluator->result.accuracy;
    report->fp32_rmse = evaluator->result.rmse;
    report->measured = part->count;
    return XARXA_OK;
}

static void judge(const xarxa_export_report *report)
{
    static const char advice[] = "check that `data` is like the training data, or export floats";
    if (report->fp32_accuracy - report->accuracy > much_accuracy)
        call_note(WARNING "int8 loses %.2f points of accuracy; %s\n",
                  100 * (report->fp32_accuracy - report->accuracy), message_spell(advice).text);
    if (report->rmse > (1 + much_error) * report->fp32_rmse)
        call_note(WARNING "int8 raises the RMSE from %.4g to %.4g; %s\n", report->fp32_rmse,
                  report->rmse, message_spell(advice).text);
}

xarxa_status integers_measure(xarxa_export_report *report, const integer_model *integers,
                              const xarxa_data *data)
{
    measurement self = {.integers = integers};
    const xarxa_status status = measure(report, &self, data_measured_part(data));
    if (status == XARXA_OK)
        judge(report);
    free(self.workspaces);
    plain_samples_close(&self.samples);
    evaluator_close(&self.evaluator);
    engine_close(&self.engine);
    return status;
}
