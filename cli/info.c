/* xarxa info: what a network, a model or data holds. */
#include "base/precision.h"
#include "command.h"

#include <math.h>
#include <string.h>

enum { MOST_NAMES = 20 };

static void print_names(const char *title, const json_t *names, const json_t *counts, size_t total)
{
    printf("%-12s", title);
    for (size_t i = 0; i < MIN(total, MOST_NAMES); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        fputs(i > 0 ? ", " : "", stdout);
        if (name)
            print_text(stdout, name);
        else
            printf("%zu", i);
        if (json_is_array(counts))
            printf(" (%s)", text_count(json_number_value(json_array_get(counts, i))).text);
    }
    if (total > MOST_NAMES)
        printf(", and %zu more", total - MOST_NAMES);
    putchar('\n');
}

static void print_cost(const json_t *facts, const char *key, const char *remark)
{
    const json_t *cost = json_object_get(facts, key);
    printf("%-12s%s FLOPs a sample; %s at batch %.0f in %s%s\n", key,
           text_count(number_at(cost, "flops")).text,
           text_bytes((size_t)MIN(number_at(cost, "memory_bytes"), 1e19)).text,
           number_at(facts, "batch"), text_at(facts, "precision"), remark);
}

static void print_model(const json_t *facts, bool is_saved)
{
    const json_t *layers = json_object_get(facts, "layers"), *layer;
    int width = 5;
    size_t i;
    json_array_foreach(layers, i, layer) width = MAX(width, text_width(text_at(layer, "name")));
    printf("%-*s  %-10s %-14s %12s %15s\n", width, "name", "layer", "output", "parameters",
           "FLOPs");
    printf("%-*s  %-10s %s\n", width, "", "input", text_at(facts, "input"));
    json_array_foreach(layers, i, layer)
    {
        const double parameters = number_at(layer, "parameters"), flops = number_at(layer, "flops");
        print_padded(stdout, text_at(layer, "name"), width);
        const bool has_figures = parameters > 0 || flops > 0;
        printf("  %-10s %-*s", text_at(layer, "kind"), has_figures ? 14 : 0,
               text_at(layer, "output"));
        if (has_figures)
            printf(" %12s", parameters > 0 ? text_count(parameters).text : "");
        if (flops > 0)
            printf(" %15s", text_count(flops).text);
        putchar('\n');
    }
    printf("\n%-12s%s\n", "parameters", text_count(number_at(facts, "parameters")).text);
    print_cost(facts, "prediction", "");
    print_cost(facts, "training", ", with AdamW");
    if (!is_saved)
        return;
    printf("%-12s%s steps with loss %s, normalised as %s\n", "trained",
           text_count(number_at(facts, "steps")).text, text_at(facts, "loss"),
           text_at(facts, "normalize"));
    if (!isnan(number_at(facts, "threshold")))
        printf("%-12s%#.4g, above which an error is an anomaly\n", "threshold",
               number_at(facts, "threshold"));
    const json_t *names = json_object_get(facts, "names");
    if (json_is_array(names))
        print_names("outputs", names, NULL, json_array_size(names));
}

static void print_columns(const json_t *columns)
{
    enum { MOST_COLUMNS = 200 };
    const size_t count = json_array_size(columns), shown = MIN(count, MOST_COLUMNS);
    int width = 10;
    for (size_t i = 0; i < shown; i++)
        width = MAX(width, text_width(text_at(json_array_get(columns, i), "name")));
    for (size_t i = 0; i < shown; i++) {
        fputs(i == 0 ? "\n" : "", stdout);
        print_padded(stdout, text_at(json_array_get(columns, i), "name"), width + 2);
        print_text(stdout, text_at(json_array_get(columns, i), "summary"));
        putchar('\n');
    }
    if (count > shown)
        printf("and %zu more columns, which --json lists\n", count - shown);
}

static void print_sequences(const json_t *sequences)
{
    if (!json_is_object(sequences))
        return;
    printf("%-12s%s", "steps", text_count(number_at(sequences, "shortest")).text);
    if (number_at(sequences, "longest") > number_at(sequences, "shortest"))
        printf(" to %s", text_count(number_at(sequences, "longest")).text);
    if (number_at(sequences, "tokens") > 0)
        printf(", of tokens below %s", text_count(number_at(sequences, "tokens")).text);
    printf("%s\n", number_at(sequences, "target_steps") > 0 ? ", each with its own target" : "");
}

static void print_data(const json_t *facts)
{
    const json_t *counts = json_object_get(facts, "class_counts");
    const bool has_test = json_is_true(json_object_get(facts, "validation_is_test"));
    printf("%-12s%s\n", "format", text_at(facts, "format"));
    printf("%-12s%s", "samples", text_count(number_at(facts, "training_samples")).text);
    if (has_test)
        printf(" for training, %s for testing",
               text_count(number_at(facts, "validation_samples")).text);
    printf("\n%-12s%s, %s\n", "input", text_at(facts, "input"), text_at(facts, "type"));
    print_sequences(json_object_get(facts, "sequences"));
    if (json_is_true(json_object_get(facts, "segmentation")))
        printf("%-12s%s\n", "masks", "a class for each pixel; pictures keep their own sizes");
    if (number_at(facts, "outputs") == 0)
        printf("%-12s%s\n", "targets", "none yet; choose with --target COLUMN");
    else if (strcmp(text_at(facts, "task"), "reconstruct") == 0)
        printf("%-12s%s\n", "targets", "the inputs");
    else if (!json_is_array(counts) && json_array_size(json_object_get(facts, "names")) == 0)
        printf("%-12s%.0f number%s\n", "targets", number_at(facts, "outputs"),
               number_at(facts, "outputs") == 1 ? "" : "s");
    else
        print_names(strcmp(text_at(facts, "task"), "multilabel") == 0 ? "labels"
                    : json_is_array(counts)                           ? "classes"
                                                                      : "targets",
                    json_object_get(facts, "names"), counts, (size_t)number_at(facts, "outputs"));
    print_columns(json_object_get(facts, "columns"));
}

static xarxa_status gather_facts(json_t **facts, xarxa_model **model, xarxa_data **data,
                                 subject_kind kind, const settings *settings)
{
    const char *subject = settings->argument_count > 0 ? settings->arguments[0] : settings->network;
    const char *data_path = kind == SUBJECT_DATA && subject ? subject : settings->data_path;
    if (data_path && kind != SUBJECT_MODEL) {
        TRY(inspect_open_data(data, data_path, &settings->options.data,
                              kind == SUBJECT_NETWORK ? subject : NULL));
        print_notes(settings, xarxa_data_notes(*data));
    }
    if (kind == SUBJECT_DATA)
        return inspect_data(facts, *data);
    const model_opening how = {.path = subject, .reading = &settings->options.data};
    TRY(kind == SUBJECT_MODEL ? inspect_open_model(model, &how)
                              : xarxa_model_create(model, subject, *data));
    print_notes(settings, xarxa_model_notes(*model));
    return inspect_model(facts, *model,
                         settings->options.train.batch ? settings->options.train.batch : 64,
                         settings->options.device.precision);
}

static void note_unused_options(const settings *settings, subject_kind kind)
{
    if (kind == SUBJECT_DATA) {
        note_if_given(settings, "batch", "it is for a network or a model");
        note_if_given(settings, "precision", "it is for a network or a model");
    }
    if (kind != SUBJECT_NETWORK && settings->argument_count > 0)
        note_if_given(settings, "data", "only a network is fitted to data");
    const bool may_take_size = kind == SUBJECT_MODEL && settings_given(settings, "size") &&
                               text_ends_with(settings->arguments[0], ".onnx");
    if (!may_take_size &&
        (kind == SUBJECT_MODEL || (kind == SUBJECT_NETWORK && !settings->data_path)))
        note_group_if_given(settings, &reading_group, "no data is read");
}

static xarxa_status run(const settings *settings)
{
    TRY(settings_expect_arguments(settings, settings->network || settings->data_path ? 0 : 1,
                                  settings->network ? 0 : 1, "NET, MODEL or DATA"));
    subject_kind kind = settings->network ? SUBJECT_NETWORK : SUBJECT_DATA;
    if (settings->argument_count > 0)
        kind = inspect_subject(settings->arguments[0]);
    note_unused_options(settings, kind);
    json_t *facts = NULL;
    xarxa_model *model = NULL;
    xarxa_data *data = NULL;
    xarxa_status status = gather_facts(&facts, &model, &data, kind, settings);
    if (status == XARXA_OK && settings->json)
        status = print_json(json_incref(facts));
    else if (status == XARXA_OK && kind == SUBJECT_DATA)
        print_data(facts);
    else if (status == XARXA_OK)
        print_model(facts, kind == SUBJECT_MODEL);
    json_decref(facts);
    xarxa_model_free(model);
    xarxa_data_free(data);
    return status;
}

static const option_group own_group = {
    "For a network",
    .options =
        (const option[]){
            {"batch", "N", OPTION_COUNT, .places = {PLACE(train, batch)},
             "the batch to give the memory for [64]"},
            {"precision", "NAME", OPTION_TEXT, .places = {PLACE(device, precision)},
             "and its precision", .choices = precision_names, .fallback = "fp32"},
            {"data", "PATH", OPTION_TEXT, SETTING(data_path), "the data to fit it to"},
            {"net", "NET", OPTION_TEXT, SETTING(network), "the same as the argument NET"},
            {0},
        },
};

const command info_command = {
    .name = "info",
    .summary = "show a network's layers and costs, or what data holds",
    .usage = "xarxa info NET|MODEL|DATA [options]",
    .examples = "xarxa info resnet18 --batch 16\n"
                "xarxa info 'linear 64; relu; linear outputs' --data mnist/\n"
                "xarxa info runs/digits\n"
                "xarxa info shapes",
    .groups = (const option_group *const[]){&own_group, &reading_group, &output_group, NULL},
    .run = run,
};
