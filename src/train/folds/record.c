/* Carries a cross-validation's plan and its figures to and from a run's facts. */
#include "train/folds/folds.h"

#include <math.h>

#define FIGURE(member) FIELD(xarxa_fold_figures, member, FIELD_REAL)
static const field figure_fields[] = {
    FIGURE(samples), FIGURE(loss), FIGURE(accuracy), FIGURE(auc), FIGURE(rmse),
    FIGURE(mae),     FIGURE(r2),   FIGURE(f1),       FIGURE(iou), {NULL, 0, 0},
};

/* Absolute where it names a file, so that a run can be resumed from any folder. */
static json_t *lasting_path(const char *path)
{
    path_text absolute;
    return json_text(path && realpath(path, absolute.text) ? absolute.text : path);
}

xarxa_status fold_plan_make(json_t **plan, const char *network, const xarxa_options *options)
{
    const xarxa_model_options *model = &options->model;
    *plan =
        json_pack("{so so so so so so so}", "network",
                  network && !file_is_folder(network) ? lasting_path(network) : json_text(network),
                  "weights", lasting_path(model->weights), "freeze", json_text(model->freeze),
                  "reset", json_text(model->reset), "model", options_record(SCOPE(model), model),
                  "recipe", options_record(SCOPE(train), &options->train), "device",
                  options_record(SCOPE(device), &options->device));
    return json_check(*plan != NULL);
}

static const char *text_or_null(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

xarxa_status fold_plan_read(const json_t *plan, const char **path, const char **network,
                            xarxa_options *options)
{
    const json_t *data = json_object_get(plan, "data");
    *path = text_or_null(data, "path");
    *network = text_or_null(plan, "network");
    if (!*path)
        return FAIL(XARXA_ERROR_USAGE, "the run was on a program's own arrays or columns, so its "
                                       "`folds` cannot be resumed; start it again");
    TRY(options_restore(SCOPE(data), &options->data, data));
    TRY(options_restore(SCOPE(model), &options->model, json_object_get(plan, "model")));
    TRY(options_restore(SCOPE(train), &options->train, json_object_get(plan, "recipe")));
    if (options->device.name) /* another device has its own settings */
        options->device.precision =
            options->device.precision ? options->device.precision
                                      : text_or_null(json_object_get(plan, "device"), "precision");
    else
        TRY(options_restore(SCOPE(device), &options->device, json_object_get(plan, "device")));
    options->model.weights = text_or_null(plan, "weights");
    options->model.freeze = text_or_null(plan, "freeze");
    options->model.reset = text_or_null(plan, "reset");
    return XARXA_OK;
}

static double *figure_at(xarxa_fold_figures *self, const field *member)
{
    return (double *)((char *)self + member->offset);
}

/* What a resumed run reads back, so that it comes to the same mean. */
static double as_recorded(double figure)
{
    double recorded;
    return text_parse_real(text_real(figure, JSON_FILE_DIGITS).text, &recorded) ? recorded : figure;
}

/* Over the folds that have it: one without both classes has no AUC. */
static void summarize(xarxa_folds *self, const field *member)
{
    double count = 0, mean = 0, spread = 0;
    for (int i = 0; i < self->finished; i++) {
        const double value = *figure_at(&self->each[i], member), distance = value - mean;
        if (isnan(value))
            continue;
        mean += distance / ++count;
        spread += distance * (value - mean);
    }
    *figure_at(&self->mean, member) = count > 0 ? mean : NAN;
    *figure_at(&self->deviation, member) = count > 1 ? sqrt(spread / (count - 1)) : NAN;
}

static void summarize_all(xarxa_folds *self)
{
    for (const field *member = figure_fields; member->name; member++)
        summarize(self, member);
}

void folds_add(xarxa_folds *self, xarxa_fold_figures figures)
{
    for (const field *member = figure_fields; member->name; member++)
        *figure_at(&figures, member) = as_recorded(*figure_at(&figures, member));
    self->each[self->finished++] = figures;
    summarize_all(self);
}

xarxa_status folds_write(json_t *facts, const xarxa_folds *self)
{
    json_t *list = json_array();
    TRY(json_put(facts, "folds",
                 json_pack("{si so so so}", "count", self->count, "each", list, "mean",
                           fields_to_json(figure_fields, &self->mean), "deviation",
                           fields_to_json(figure_fields, &self->deviation))));
    for (int i = 0; i < self->finished; i++) {
        json_t *each = fields_to_json(figure_fields, &self->each[i]);
        TRY(json_push(list, each));
        TRY(json_put(each, "samples", json_integer((json_int_t)self->each[i].samples)));
        TRY(json_put(each, "fold", json_integer(i + 1)));
    }
    return XARXA_OK;
}

void folds_read(xarxa_folds *self, const json_t *facts)
{
    const json_t *list = json_object_get(json_object_get(facts, "folds"), "each");
    for (self->finished = 0; self->finished < self->count; self->finished++) {
        const json_t *each = json_array_get(list, (size_t)self->finished);
        if (!(number_at(each, "samples") >= 1 && number_at(each, "samples") <= INT32_MAX))
            break;
        for (const field *member = figure_fields; member->name; member++)
            *figure_at(&self->each[self->finished], member) = number_at(each, member->name);
    }
    summarize_all(self);
}
