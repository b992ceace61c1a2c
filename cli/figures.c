/* The tables of `xarxa eval`: each target's errors, and each column's importance. */
#include "command.h"
#include "inspect/inspect.h"

#include <math.h>

/* More targets than these are in the JSON only. */
enum { TARGETS_PRINTED = 24, WIDEST_NAME = 40 };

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
    const xarxa_status status = inspect_add_importance(facts, importance);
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
