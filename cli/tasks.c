/* What `eval` and `train` say of several labels for a sample, and of an autoencoder. */
#include "command.h"

#include <math.h>
#include <string.h>

bool is_multilabel(const xarxa_model *model)
{
    return strcmp(xarxa_model_task(model), "multilabel") == 0;
}

bool is_autoencoder(const xarxa_model *model)
{
    return strcmp(xarxa_model_task(model), "reconstruct") == 0;
}

void print_task_figures(const json_t *facts)
{
    if (!isnan(number_at(facts, "f1")))
        printf("F1        %.2f%%, the mean of the labels; %.2f%% of all their counts together\n",
               100 * number_at(facts, "f1"), 100 * number_at(facts, "micro_f1"));
    if (json_is_array(json_object_get(facts, "labels")) && !isnan(number_at(facts, "accuracy")))
        printf("accuracy  %.2f%% have all their labels right\n",
               100 * number_at(facts, "accuracy"));
    if (!isnan(number_at(facts, "mean_error")))
        printf("error     %#.4g, the mean over the samples\n", number_at(facts, "mean_error"));
    const double anomalies = number_at(facts, "anomalies");
    if (!isnan(anomalies))
        printf("anomalies %s (%.2f%%), with an error above the threshold of %#.4g\n",
               text_count(anomalies).text, 100 * anomalies / number_at(facts, "samples"),
               number_at(facts, "threshold"));
}

/* Takes the commonest out of `rest`. */
static json_t *take_commonest(json_t *rest)
{
    size_t best = 0;
    for (size_t i = 1; i < json_array_size(rest); i++)
        if (number_at(json_array_get(rest, i), "samples") >
            number_at(json_array_get(rest, best), "samples"))
            best = i;
    json_t *taken = json_incref(json_array_get(rest, best));
    json_array_remove(rest, best);
    return taken;
}

void print_labels(const json_t *result, size_t most)
{
    json_t *labels = json_object_get(result, "labels");
    const size_t count = json_array_size(labels);
    if (count == 0)
        return;
    json_t *rest = count > most ? json_copy(labels) : NULL;
    json_t *shown = rest ? json_array() : json_incref(labels);
    for (size_t i = 0; rest && i < most; i++)
        json_array_append_new(shown, take_commonest(rest));
    putchar('\n');
    print_figure_table(shown, "label",
                       (const figure_column[]){{"samples", "samples", FIGURE_COUNT},
                                               {"precision", "precision", FIGURE_SHARE},
                                               {"recall", "recall", FIGURE_SHARE},
                                               {"f1", "F1", FIGURE_SHARE},
                                               {"auc", "AUC", FIGURE_PLAIN},
                                               {0}});
    if (rest)
        printf("and %zu rarer, which --json and 'xarxa eval' list\n", count - most);
    json_decref(rest);
    json_decref(shown);
}
