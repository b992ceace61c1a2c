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

/* A share of nothing is NaN, and so null. */
static json_t *describe_label(const char *name, double samples, double predicted, double correct)
{
    return json_pack("{so sI so so so}", "label", json_text(name), "samples", (json_int_t)samples,
                     "precision", json_figure(correct / predicted), "recall",
                     json_figure(correct / samples), "f1",
                     json_figure(2 * correct / (samples + predicted)));
}

xarxa_status add_task_figures(json_t *facts, const xarxa_evaluation *result,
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
        TRY(json_push(labels, describe_label(output_name(model, i, &number), (double)each->samples,
                                             (double)each->predicted, (double)each->correct)));
        TRY(json_put(json_array_get(labels, i), "auc",
                     json_figure(result->each_auc ? result->each_auc[i] : NAN)));
    }
    return XARXA_OK;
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

xarxa_status add_run_labels(json_t *result, const json_t *facts)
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
