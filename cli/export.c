/* xarxa export: a model as ONNX, safetensors or C, for other programs. */
#include "command.h"
#include "inspect/inspect.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* The ending of --out without its dot, or NULL. */
static const char *format_of(const char *out)
{
    static const char *const endings[] = {".onnx", ".safetensors", ".c"};
    for (size_t i = 0; out && i < COUNT_OF(endings); i++)
        if (text_ends_with(out, endings[i]))
            return endings[i] + 1;
    return NULL;
}

static xarxa_status add_costs(json_t *facts, const xarxa_export_report *costs)
{
    TRY(json_put(facts, "flash_bytes", json_integer((json_int_t)costs->flash_bytes)));
    TRY(json_put(facts, "workspace_bytes", json_integer((json_int_t)costs->workspace_bytes)));
    TRY(json_put(facts, "state_bytes", json_integer((json_int_t)costs->state_bytes)));
    if (costs->measured == 0)
        return XARXA_OK;
    TRY(json_put(facts, "calibrated", json_integer((json_int_t)costs->calibrated)));
    TRY(json_put(facts, "measured", json_integer((json_int_t)costs->measured)));
    TRY(json_put(facts, "accuracy", json_figure(costs->accuracy)));
    TRY(json_put(facts, "fp32_accuracy", json_figure(costs->fp32_accuracy)));
    TRY(json_put(facts, "rmse", json_figure(costs->rmse)));
    return json_put(facts, "fp32_rmse", json_figure(costs->fp32_rmse));
}

static void print_costs(const xarxa_export_report *costs)
{
    printf("flash     %s of weights and tables, and the code\n",
           text_bytes(costs->flash_bytes).text);
    printf("RAM       %s of workspace", text_bytes(costs->workspace_bytes).text);
    if (costs->state_bytes > 0)
        printf(", and %s of state for steps", text_bytes(costs->state_bytes).text);
    putchar('\n');
    if (costs->measured == 0)
        return;
    printf("samples   %s to calibrate, %s to measure\n", text_count((double)costs->calibrated).text,
           text_count((double)costs->measured).text);
    if (!isnan(costs->accuracy))
        printf("accuracy  %.2f%% in int8, %.2f%% in FP32\n", 100 * costs->accuracy,
               100 * costs->fp32_accuracy);
    if (!isnan(costs->rmse))
        printf("RMSE      %#.4g in int8, %#.4g in FP32\n", costs->rmse, costs->fp32_rmse);
}

static xarxa_status report(const settings *settings, const xarxa_export_report *costs)
{
    const char *format = format_of(settings->out),
               *precision = settings->options.exporting.precision;
    const bool is_c = strcmp(format, "c") == 0;
    struct stat file;
    if (stat(settings->out, &file) != 0)
        return FAIL_SYSTEM(settings->out, "examine");
    if (!settings->json) {
        fputs("saved ", stdout);
        print_text(stdout, settings->out);
        printf(" (%s)%s\n", text_bytes((size_t)file.st_size).text, is_c ? " and its header" : "");
        if (is_c)
            print_costs(costs);
        return XARXA_OK;
    }
    json_t *facts =
        json_pack("{so ss so sI}", "out", json_text(settings->out), "format", format, "precision",
                  json_text(precision ? precision : "fp32"), "bytes", (json_int_t)file.st_size);
    const xarxa_status status = is_c ? add_costs(facts, costs) : XARXA_OK;
    if (status == XARXA_OK)
        return print_json(facts);
    json_decref(facts);
    return status;
}

static xarxa_status export(const settings *settings, const xarxa_model *model, xarxa_data **data)
{
    xarxa_export_report costs = {XARXA_EXPORT_REPORT_DEFAULTS};
    xarxa_export_options options = settings->options.exporting;
    if (settings->options.predictor.layer && !inspect_has_chosen_output(model))
        return FAIL(XARXA_ERROR_USAGE,
                    "--layer chooses among the outputs of an ONNX graph, and this model has no "
                    "such output; leave it out to export the whole network");
    const bool has_integers = options.precision && strcmp(options.precision, "int8") == 0;
    if (!has_integers)
        note_if_given(settings, "data", "only int8 is calibrated and measured");
    if (has_integers && settings->data_path) {
        TRY(xarxa_model_open_data(data, model, settings->data_path, &settings->options.data));
        print_notes(settings, xarxa_data_notes(*data));
    }
    options.data = *data;
    options.report = &costs;
    TRY(xarxa_model_export(model, settings->out, &options));
    print_notes(settings, xarxa_notes());
    return report(settings, &costs);
}

static xarxa_status run(const settings *settings)
{
    TRY(settings_expect_arguments(settings, 0, settings->options.model.weights ? 0 : 1, "MODEL"));
    if (!format_of(settings->out))
        return FAIL(XARXA_ERROR_USAGE,
                    "export needs --out FILE.onnx, --out FILE.safetensors or --out FILE.c");
    xarxa_model *model;
    xarxa_data *data = NULL;
    int used;
    TRY(load_model(&model, &used, settings, NULL));
    const xarxa_status status = export(settings, model, &data);
    xarxa_data_free(data);
    xarxa_model_free(model);
    return status;
}

static const option_group own_group = {
    "Exporting",
    .options =
        (const option[]){
            {"out", "FILE", OPTION_TEXT, SETTING(out),
             "its ending, .onnx, .safetensors or .c, says which"},
            {"precision", "NAME", OPTION_TEXT, .places = {PLACE(exporting, precision)},
             "of the stored weights; C has fp32 and int8",
             .choices = (const char *const[]){"fp32", "fp16", "bf16", "int8", NULL},
             .fallback = "fp32"},
            {"data", "PATH", OPTION_TEXT, SETTING(data_path),
             "for int8: calibrate on its training part, and measure as eval does"},
            {"layer", "NAME", OPTION_TEXT, .places = {PLACE(predictor, layer)},
             "of an ONNX graph with several outputs: the one to keep"},
            {0},
        },
    SECTION_EXPORTING,
};

const command export_command = {
    .name = "export",
    .summary = "write a model as ONNX, safetensors or plain C",
    .usage = "xarxa export MODEL --out FILE.onnx|FILE.safetensors|FILE.c [options]",
    .examples = "xarxa export runs/digits --out digits.onnx\n"
                "xarxa export runs/sales --out sales.onnx --complete\n"
                "xarxa export runs/digits --out digits.c --precision int8 --data mnist/\n"
                "xarxa export mobilenet.onnx --out mobilenet.safetensors --precision fp16\n"
                "xarxa export --net resnet18 --weights w.safetensors --normalize imagenet --out "
                "resnet.onnx",
    .groups = (const option_group *const[]){&own_group, &reading_group, &bare_weights_group,
                                            &output_group, NULL},
    .run = run,
};
