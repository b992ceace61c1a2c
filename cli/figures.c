/* The tables of `xarxa eval`: each target's errors, and each column's importance. */
#include "command.h"
#include "inspect/inspect.h"

#include <math.h>

/* More targets than the first are in the JSON only, and more than the second are a picture's. */
enum { TARGETS_PRINTED = 24, TARGETS_LISTED = 100000, WIDEST_NAME = 40 };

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

xarxa_status add_figures(json_t *facts, const xarxa_evaluation *result, const xarxa_model *model)
{
    TRY(json_put(facts, "auc", json_figure(result->auc)));
    const json_t *classes = json_object_get(facts, "classes");
    for (size_t i = 0; i < json_array_size(classes); i++)
        TRY(json_put(json_array_get(classes, i), "auc",
                     json_figure(result->each_auc ? result->each_auc[i] : NAN)));
    TRY(json_put(facts, "iou", json_figure(result->iou)));
    for (size_t i = 0; i < json_array_size(classes); i++) {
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

static xarxa_status list_columns(json_t *facts, const xarxa_importance *importance)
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

xarxa_status add_importance(json_t *facts, const xarxa_model *model, const xarxa_data *data,
                            const settings *settings)
{
    if (!settings->importance) {
        note_if_given(settings, "seed", "only --importance draws anything");
        return XARXA_OK;
    }
    const xarxa_importance_options options = {
        XARXA_IMPORTANCE_DEFAULTS, .device = &settings->options.device, .seed = settings->seed};
    xarxa_importance *importance;
    TRY(xarxa_measure_importance(&importance, model, data, &options));
    const xarxa_status status = list_columns(facts, importance);
    xarxa_importance_free(importance);
    return status;
}

static bool has_figures(const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!isnan(number_at(json_array_get(rows, i), key)))
            return true;
    return false;
}

void print_figure_table(const json_t *rows, const char *name, const figure_column *columns)
{
    int width = text_width(name);
    for (size_t i = 0; i < json_array_size(rows); i++)
        width = MAX(width, MIN(text_width(text_at(json_array_get(rows, i), name)), WIDEST_NAME));
    unsigned shown = 0;
    print_padded(stdout, name, width);
    for (int i = 0; columns[i].key; i++)
        if (has_figures(rows, columns[i].key)) {
            shown |= 1u << i;
            printf("%*s%s", 15 - text_width(columns[i].title), "", columns[i].title);
        }
    for (size_t row = 0; row < json_array_size(rows); row++) {
        putchar('\n');
        print_padded(stdout, text_at(json_array_get(rows, row), name), width);
        for (int i = 0; columns[i].key; i++) {
            const double value = number_at(json_array_get(rows, row), columns[i].key);
            if (!(shown & 1u << i))
                continue;
            if (isnan(value))
                printf("%15s", "-");
            else if (columns[i].kind == FIGURE_COUNT)
                printf("%15s", text_count(value).text);
            else if (columns[i].kind == FIGURE_SHARE)
                printf("%14.2f%%", 100 * value);
            else
                printf("%#15.4g", value);
        }
    }
    putchar('\n');
}

void print_figure_tables(const json_t *facts)
{
    const json_t *targets = json_object_get(facts, "targets");
    if (json_array_size(targets) > 1 && json_array_size(targets) <= TARGETS_PRINTED) {
        putchar('\n');
        print_figure_table(targets, "target",
                           (const figure_column[]){{"rmse", "RMSE", FIGURE_PLAIN},
                                                   {"mae", "MAE", FIGURE_PLAIN},
                                                   {"r2", "R²", FIGURE_PLAIN},
                                                   {"auc", "AUC", FIGURE_PLAIN},
                                                   {0}});
    }
    print_labels(facts, SIZE_MAX);
    const json_t *columns = json_object_get(facts, "importance");
    if (!columns)
        return;
    printf("\nimportance: what changes when a column is shuffled among %s samples\n",
           text_count(number_at(facts, "importance_samples")).text);
    print_figure_table(columns, "column",
                       (const figure_column[]){{"loss_increase", "loss increase", FIGURE_PLAIN},
                                               {"deviation", "deviation", FIGURE_PLAIN},
                                               {"accuracy_drop", "accuracy drop", FIGURE_SHARE},
                                               {"rmse_increase", "RMSE increase", FIGURE_PLAIN},
                                               {0}});
}
