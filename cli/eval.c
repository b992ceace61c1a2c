/* xarxa eval: how well a model does on data with targets. */
#include "command.h"
#include "energy.h"
#include "inspect/inspect.h"

#include <math.h>

/* A wider matrix is in the JSON only. */
enum { WIDEST_CONFUSION = 20 };

static void print_share(double value)
{
    if (isnan(value))
        printf("%11s", "-");
    else
        printf("%10.2f%%", 100 * value);
}

static const char *places_name(const xarxa_evaluation *result)
{
    return !isnan(result->iou) ? "pixels" : result->places == result->samples ? "samples" : "steps";
}

static void print_classes(const json_t *classes, const xarxa_evaluation *result)
{
    const json_t *class;
    size_t i;
    int width = 5;
    json_array_foreach(classes, i, class) width = MAX(width, text_width(text_at(class, "class")));
    const bool has_pixels = !isnan(result->iou);
    const int count_width = has_pixels ? 15 : 10;
    printf("\n%-*s%*s%11s%11s%11s%s\n", width, "class", count_width, places_name(result),
           "precision", "recall", "F1", has_pixels ? "        IoU" : "");
    json_array_foreach(classes, i, class)
    {
        print_padded(stdout, text_at(class, "class"), width);
        printf("%*s", count_width, text_count(number_at(class, "samples")).text);
        print_share(number_at(class, "precision"));
        print_share(number_at(class, "recall"));
        print_share(number_at(class, "f1"));
        if (has_pixels)
            print_share(number_at(class, "iou"));
        putchar('\n');
    }
    if (result->classes > WIDEST_CONFUSION)
        return;
    const int cell = 2 + (int)log10((double)result->places);
    printf("\nconfusion: a row for each actual class, a column for each prediction\n");
    json_array_foreach(classes, i, class)
    {
        print_padded(stdout, text_at(class, "class"), width);
        for (size_t j = 0; j < result->classes; j++)
            printf("%*zu", cell, result->confusion[i * result->classes + j]);
        putchar('\n');
    }
}

static void print_evaluation(const json_t *facts, const xarxa_evaluation *result)
{
    printf("samples   %s", text_count((double)result->samples).text);
    if (result->places != result->samples)
        printf(", with %s %s that count", text_count((double)result->places).text,
               places_name(result));
    printf("\nloss      %#.4g\n", result->loss);
    if (result->classes == 0) {
        print_task_figures(facts);
        if (!isnan(result->auc))
            printf("AUC       %.4f\n", result->auc);
        if (!isnan(result->rmse))
            printf("RMSE      %#.4g\nMAE       %#.4g\n", result->rmse, result->mae);
        if (!isnan(result->r2)) /* targets that do not vary have none */
            printf(result->r2 > -1000 ? "R²        %.4f\n" : "R²        %.4g\n", result->r2);
        if (!isnan(result->baseline_rmse))
            printf("baseline  %#.4g, the RMSE of repeating the last value\n",
                   result->baseline_rmse);
        if (!isnan(result->season_rmse))
            printf("season    %#.4g, the RMSE of repeating the last %d rows\n", result->season_rmse,
                   result->season);
        if (!isnan(result->coverage))
            printf("coverage  %.2f%% of the values lie between the outermost quantiles\n",
                   100 * result->coverage);
        print_energy(stdout, facts);
        return;
    }
    size_t right = 0; /* which sample weights set apart from the accuracy */
    for (size_t i = 0; i < result->classes; i++)
        right += result->per_class[i].correct;
    printf("accuracy  %.2f%% (%s right)\n", 100 * result->accuracy, text_count((double)right).text);
    if (!isnan(result->auc))
        printf("AUC       %.4f\n", result->auc);
    if (!isnan(result->iou))
        printf("IoU       %.4f, the mean of the classes\n", result->iou);
    if (result->classes > 5)
        printf("top-5     %.2f%%\n", 100 * result->top5_accuracy);
    print_energy(stdout, facts);
    print_classes(json_object_get(facts, "classes"), result);
}

static xarxa_status open_both(xarxa_model **model, xarxa_data **data, const settings *settings)
{
    /* Bare weights take their sizes and scaling from the data; a model tells how to read it. */
    if (settings->options.model.weights)
        TRY(inspect_open_data_for(data, settings->data_path, &settings->options.data,
                                  settings->network, &settings->options.model));
    int used;
    TRY(load_model(model, &used, settings, *data));
    TRY(settings_expect_arguments(settings, used, used, "MODEL"));
    if (!*data)
        TRY(xarxa_model_open_data(data, *model, settings->data_path, &settings->options.data));
    print_notes(settings, xarxa_data_notes(*data));
    return XARXA_OK;
}

static xarxa_status evaluate(json_t **facts, xarxa_evaluation **result, const xarxa_model *model,
                             const xarxa_data *data, const settings *settings)
{
    energy_meter *meter;
    TRY(meter_start(&meter, settings));
    xarxa_status status = xarxa_evaluate(result, model, data, &settings->options.device);
    energy_stop(meter);
    print_notes(settings, xarxa_notes());
    if (status == XARXA_OK)
        status = inspect_evaluation(facts, *result, model);
    return meter_finish(meter, status, *facts, number_at(*facts, "samples"));
}

static xarxa_status run(const settings *settings)
{
    if (!settings->data_path)
        return FAIL(XARXA_ERROR_USAGE, "eval needs --data PATH");
    xarxa_model *model = NULL;
    xarxa_data *data = NULL;
    xarxa_evaluation *result = NULL;
    json_t *facts = NULL;
    xarxa_status status = open_both(&model, &data, settings);
    if (status == XARXA_OK)
        status = evaluate(&facts, &result, model, data, settings);
    if (status == XARXA_OK)
        status = add_importance(facts, model, data, settings);
    if (status == XARXA_OK && settings->json)
        status = print_json(json_incref(facts));
    else if (status == XARXA_OK)
        print_evaluation(facts, result);
    if (status == XARXA_OK && !settings->json)
        print_figure_tables(facts);
    json_decref(facts);
    xarxa_evaluation_free(result);
    xarxa_data_free(data);
    xarxa_model_free(model);
    return status;
}

static const option_group own_group = {
    "Data",
    .options =
        (const option[]){
            {"data", "PATH", OPTION_TEXT, SETTING(data_path),
             "its val or test part is used, or all of it when it has neither"},
            {"importance", NULL, OPTION_FLAG, SETTING(importance),
             "measure each column's importance, by shuffling it"},
            {"seed", "N", OPTION_INTEGER, SETTING(seed), "of those shuffles [0]"},
            {0},
        },
};

const command eval_command = {
    .name = "eval",
    .summary = "measure a model's loss and accuracy, or its errors",
    .usage = "xarxa eval MODEL --data PATH [options]",
    .examples =
        "xarxa eval runs/digits --data mnist/\n"
        "xarxa eval runs/digits/best.safetensors --data mnist/ --json\n"
        "xarxa eval --net mlp-medium --weights w.safetensors --normalize unit --data mnist/",
    .groups = (const option_group *const[]){&own_group, &reading_group, &bare_weights_group,
                                            &device_group, &energy_group, &output_group, NULL},
    .run = run,
};
