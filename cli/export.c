/* xarxa export: a model as ONNX or safetensors, for other programs. */
#include "base/precision.h"
#include "command.h"

#include <sys/stat.h>

static xarxa_status report(const settings *settings, bool is_onnx)
{
    struct stat facts;
    if (stat(settings->out, &facts) != 0)
        return FAIL_SYSTEM(settings->out, "examine");
    print_notes(settings, xarxa_notes());
    const char *precision =
        settings->options.exporting.precision ? settings->options.exporting.precision : "fp32";
    if (settings->json)
        return print_json(json_pack("{so ss so sI}", "out", json_text(settings->out), "format",
                                    is_onnx ? "onnx" : "safetensors", "precision",
                                    json_text(precision), "bytes", (json_int_t)facts.st_size));
    fputs("saved ", stdout);
    print_text(stdout, settings->out);
    printf(" (%s)\n", text_bytes((size_t)facts.st_size).text);
    return XARXA_OK;
}

static xarxa_status run(const settings *settings)
{
    TRY(settings_expect_arguments(settings, 0, settings->options.model.weights ? 0 : 1, "MODEL"));
    const char *out = settings->out;
    const bool is_onnx = out && text_ends_with(out, ".onnx");
    if (!out || (!is_onnx && !text_ends_with(out, ".safetensors")))
        return FAIL(XARXA_ERROR_USAGE, "export needs --out FILE.onnx or --out FILE.safetensors");
    xarxa_model *model;
    int used;
    TRY(load_model(&model, &used, settings, NULL));
    xarxa_status status = xarxa_model_export(model, out, &settings->options.exporting);
    if (status == XARXA_OK)
        status = report(settings, is_onnx);
    xarxa_model_free(model);
    return status;
}

static const option_group own_group = {
    "Exporting",
    .options =
        (const option[]){
            {"out", "FILE", OPTION_TEXT, SETTING(out),
             "its ending, .onnx or .safetensors, says which"},
            {"precision", "NAME", OPTION_TEXT, .places = {PLACE(exporting, precision)},
             "of the stored weights", .choices = precision_names, .fallback = "fp32"},
            {"layer", "NAME", OPTION_TEXT, .places = {PLACE(predictor, layer)},
             "of an ONNX graph with several outputs: the one to keep"},
            {"size", "N", OPTION_COUNT, .places = {PLACE(data, image_size)},
             "of an ONNX graph with a free input size: that size"},
            {0},
        },
    SECTION_EXPORTING,
};

const command export_command = {
    .name = "export",
    .summary = "write a model as ONNX or safetensors",
    .usage = "xarxa export MODEL --out FILE.onnx|FILE.safetensors [options]",
    .examples = "xarxa export runs/digits --out digits.onnx\n"
                "xarxa export runs/sales --out sales.onnx --complete\n"
                "xarxa export mobilenet.onnx --out mobilenet.safetensors --precision fp16\n"
                "xarxa export --net resnet18 --weights w.safetensors --normalize imagenet --out "
                "resnet.onnx",
    .groups = (const option_group *const[]){&own_group, &bare_weights_group, &output_group, NULL},
    .run = run,
};
