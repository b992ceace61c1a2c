/* The MODEL that several commands take. */
#include "command.h"
#include "inspect/inspect.h"

static xarxa_status open_model(xarxa_model **model, int *used, const settings *settings,
                               const xarxa_data *data)
{
    xarxa_model_options options = settings->options.model;
    const int first_input = options.weights ? 0 : 1;
    const char *path = settings->argument_count > 0 ? settings->arguments[0] : NULL;
    model_opening how = {.path = path,
                         .network = settings->network,
                         .data = data,
                         .output = settings->options.predictor.layer,
                         .samples = settings->argument_count > first_input
                                        ? settings->arguments[first_input]
                                        : settings->data_path,
                         .reading = &settings->options.data,
                         .has_targets = settings->data_path != NULL};
    *used = first_input;
    if (!options.weights && path && !settings->network && options.normalize &&
        text_ends_with(path, ".onnx"))
        options.weights = path;
    if (options.weights) {
        how.options = &options;
        return inspect_open_model(model, &how);
    }
    if (settings->network || settings->options.model.normalize)
        return FAIL(XARXA_ERROR_USAGE,
                    "--net and --normalize go with --weights; a model has both in its file");
    if (!path)
        return FAIL(XARXA_ERROR_USAGE,
                    "missing MODEL: a model file, an ONNX file, or a run's folder");
    return inspect_open_model(model, &how);
}

xarxa_status load_model(xarxa_model **model, int *used, const settings *settings,
                        const xarxa_data *data)
{
    *model = NULL;
    *used = 0;
    TRY(open_model(model, used, settings, data));
    print_notes(settings, xarxa_model_notes(*model));
    return XARXA_OK;
}
