/* An evaluation's figures as JSON: over all, and for each class, label, target and column. */
#include "base/json.h"
#include "base/text.h"
#include "inspect/inspect.h"

#include <math.h>

/* More targets than these are a picture's. */
enum { TARGETS_LISTED = 100000 };

const char *inspect_output_name(const xarxa_model *model, size_t index, short_text *storage)
{
    const char *name = xarxa_model_output_name(model, index);
    snprintf(storage->text, sizeof storage->text, "%zu", index);
    return name ? name : storage->text;
}

static double share(size_t part, size_t whole)
{
    return whole > 0 ? (double)part / (double)whole : NAN;
}

static json_t *describe_class(const xarxa_class_counts *counts, const char *name)
{
    return json_pack("{so sI so so so}", "class", json_text(name), "samples",
                     (json_int_t)counts->samples, "precision",
                     json_figure(share(counts->correct, counts->predicted)), "recall",
                     json_figure(share(counts->correct, counts->samples)), "f1",
                     json_figure(share(2 * counts->correct, counts->samples + counts->predicted)));
}

/* A share of nothing is NaN, and so null. */
static json_t *describe_label(const char *name, double samples, double predicted, double correct)
{
    return json_pack("{so sI so so so}", "label", json_text(name), "samples", (json_int_t)samples,
                     "precision", json_figure(correct / predicted), "recall",
                     json_figure(correct / samples), "f1",
                     json_figure(2 * correct / (samples + predicted)));
}

static xarxa_status add_task_figures(json_t *facts, const xarxa_evaluation *result,
                                     const xarxa_model *model)
{
    const double threshold = xarxa_model_threshold(model);
    TRY(json_put(facts, "mean_error", json_figure(result->mean_error)));
    TRY(json_put(facts, "threshold", json_figure(threshold)));
    TRY(json_put(facts, "anomalies",
                 isnan(threshold) ? json_null() : json_integer((json_int_t)result->anomalies)));
    TRY(json_put(facts, "f1", json_figure(result->f1)));
    TRY(json_put(facts, "micro_f1", json_figure(result->micro_f1)));
    const bool are_listed = result->labels > 0;
    json_t *labels = are_listed ? json_array() : json_null();
    TRY(json_put(facts, "labels", labels));
    for (size_t i = 0; are_listed && i < result->labels; i++) {
        const xarxa_class_counts *each = &result->per_label[i];
        short_text number;
        TRY(json_push(labels,
                      describe_label(inspect_output_name(model, i, &number), (double)each->samples,
                                     (double)each->predicted, (double)each->correct)));
        TRY(json_put(json_array_get(labels, i), "auc",
                     json_figure(result->each_auc ? result->each_auc[i] : NAN)));
    }
    return XARXA_OK;
}

static xarxa_status list_targets(json_t *facts, const xarxa_evaluation *result, const json_t *names)
{
    json_t *targets = json_array();
    TRY(json_put(facts, "targets", targets));
    for (size_t i = 0; i < result->targets; i++) {
        const xarxa_target_errors *each = &result->per_target[i];
        const char *name = json_string_value(json_array_get(names, i));
        TRY(json_push(targets,
                      json_pack("{so so so so so}", "target",
                                name ? json_text(name) : json_sprintf("%zu", i), "rmse",
                                json_figure(each->rmse), "mae", json_figure(each->mae), "r2",
                                json_figure(each->r2), "auc",
                                json_figure(result->each_auc ? result->each_auc[i] : NAN))));
    }
    return XARXA_OK;
}

static xarxa_status add_figures(json_t *facts, const xarxa_evaluation *result,
                                const xarxa_model *model)
{
    TRY(json_put(facts, "auc", json_figure(result->auc)));
    const json_t *classes = json_object_get(facts, "classes");
    for (size_t i = 0; i < json_array_size(classes); i++)
        TRY(json_put(json_array_get(classes, i), "auc",
                     json_figure(result->each_auc ? result->each_auc[i] : NAN)));
    TRY(json_put(facts, "iou", json_figure(result->iou)));
    for (size_t i = 0; result->per_class && i < result->classes; i++) {
        const xarxa_class_counts *each = &result->per_class[i];
        const double either = (double)(each->samples + each->predicted - each->correct);
        TRY(json_put(
            json_array_get(classes, i), "iou",
            json_figure(isnan(result->iou) || either == 0 ? NAN : (double)each->correct / either)));
    }
    if (result->targets == 0 || result->targets > TARGETS_LISTED)
        return json_put(facts, "targets", json_null());
    json_t *names;
    TRY(inspect_target_names(&names, model));
    const xarxa_status status = list_targets(facts, result, names);
    json_decref(names);
    return status;
}

xarxa_status inspect_evaluation(json_t **facts, const xarxa_evaluation *result,
                                const xarxa_model *model)
{
    json_t *classes = result->per_class ? json_array() : json_null();
    json_t *confusion = result->confusion ? json_array() : json_null();
    *facts = json_pack("{sI so so so so so so so so}", "samples", (json_int_t)result->samples,
                       "loss", json_figure(result->loss), "accuracy", json_figure(result->accuracy),
                       "top5_accuracy", json_figure(result->top5_accuracy), "rmse",
                       json_figure(result->rmse), "mae", json_figure(result->mae), "r2",
                       json_figure(result->r2), "classes", classes, "confusion", confusion);
    TRY(json_check(*facts != NULL));
    TRY(json_put(*facts, "places", json_integer((json_int_t)result->places)));
    TRY(json_put(*facts, "baseline_rmse", json_figure(result->baseline_rmse)));
    TRY(json_put(*facts, "season_rmse", json_figure(result->season_rmse)));
    TRY(json_put(*facts, "season",
                 result->season > 0 ? json_integer(result->season) : json_null()));
    TRY(json_put(*facts, "coverage", json_figure(result->coverage)));
    for (size_t i = 0; result->per_class && i < result->classes; i++) {
        short_text number;
        TRY(json_push(classes, describe_class(&result->per_class[i],
                                              inspect_output_name(model, i, &number))));
    }
    for (size_t i = 0; result->confusion && i < result->classes; i++) {
        json_t *row = json_array();
        TRY(json_push(confusion, row));
        for (size_t j = 0; j < result->classes; j++)
            TRY(json_push(row,
                          json_integer((json_int_t)result->confusion[i * result->classes + j])));
    }
    TRY(add_task_figures(*facts, result, model));
    return add_figures(*facts, result, model);
}

xarxa_status inspect_add_importance(json_t *facts, const xarxa_importance *importance)
{
    json_t *columns = json_array();
    TRY(json_put(facts, "importance", columns));
    for (size_t i = 0; i < importance->count; i++) {
        const xarxa_column_importance *each = &importance->columns[i];
        TRY(json_push(columns, json_pack("{so so so so so}", "column", json_text(each->name),
                                         "loss_increase", json_figure(each->loss_increase),
                                         "deviation", json_figure(each->deviation), "accuracy_drop",
                                         json_figure(each->accuracy_drop), "rmse_increase",
                                         json_figure(each->rmse_increase))));
    }
    return json_put(facts, "importance_samples", json_integer((json_int_t)importance->samples));
}

xarxa_status inspect_add_run_labels(json_t *result, const json_t *facts)
{
    const json_t *counts = json_object_get(json_object_get(facts, "validation"), "labels");
    json_t *labels = counts ? json_array() : json_null();
    TRY(json_put(result, "labels", labels));
    for (size_t i = 0; i < json_array_size(counts); i++) {
        const json_t *each = json_array_get(counts, i);
        const char *name = json_string_value(json_array_get(json_object_get(facts, "names"), i));
        TRY(json_push(labels,
                      describe_label(name ? name : text_sizes(1, &(int64_t){(int64_t)i}).text,
                                     number_at(each, "samples"), number_at(each, "predicted"),
                                     number_at(each, "correct"))));
    }
    return XARXA_OK;
}
