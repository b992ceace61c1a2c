/* Recognises what a path holds, and opens data that is only to be looked at or measured on. */
#include "inspect/inspect.h"

#include "base/file.h"
#include "data/reader.h"
#include "model/model.h"
#include "net/network.h"

#include <string.h>

subject_kind inspect_subject(const char *argument)
{
    char start[4096] = {0};
    if (file_is_folder(argument)) {
        snprintf(start, sizeof start, "%s/model.safetensors", argument);
        return file_exists(start) ? SUBJECT_MODEL : SUBJECT_DATA;
    }
    FILE *file = fopen(argument, "rbe");
    if (!file)
        return strcmp(argument, "shapes") == 0 ? SUBJECT_DATA : SUBJECT_NETWORK;
    const size_t length = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    if ((length > 8 && start[7] == 0 && start[8] == '{') ||
        text_ends_with(argument, ".safetensors") || text_ends_with(argument, ".onnx"))
        return SUBJECT_MODEL;
    return text_ends_with(argument, ".net") || network_starts_text(start) ? SUBJECT_NETWORK
                                                                          : SUBJECT_DATA;
}

xarxa_status inspect_open_data(xarxa_data **data, const char *path,
                               const xarxa_data_options *options, const char *network)
{
    return model_open_whole_data(data, path, options, network, NULL);
}

xarxa_status inspect_open_inputs(xarxa_data **data, table_pieces **rest, const xarxa_model *model,
                                 const char *path, const xarxa_data_options *options)
{
    return *rest ? table_pieces_next(data, rest)
                 : model_open_first_inputs(data, rest, model, path, options);
}

void inspect_free_pieces(table_pieces *rest)
{
    table_pieces_free(rest);
}

xarxa_status inspect_open_data_for(xarxa_data **data, const char *path,
                                   const xarxa_data_options *options, const char *network,
                                   const xarxa_model_options *model_options)
{
    TRY(model_open_whole_data(data, path, options, network, model_options->weights));
    const xarxa_data *first = *data;
    const bool wants_test = first->evaluates_on_test && first->held != PART_TEST &&
                            !options->part && !options->validation;
    if (first->samples.files || first->columns || first->samples.target_axes[0] > 0 || wants_test) {
        /* These depend on the network, so they are read again as training would. */
        xarxa_data_options undivided = *options;
        undivided.validation = first->validation_is_test ? NULL : "0";
        undivided.part = wants_test ? part_names[PART_TEST] : options->part;
        const measuring measured = first->samples.files ? MEASURING_PICTURES : MEASURING_OTHER_DATA;
        xarxa_data_free(*data);
        TRY(model_open_data_ahead(data, path, &undivided, network, model_options, measured));
    }
    return XARXA_OK;
}

xarxa_status inspect_read_names(json_t **names, const char *path)
{
    return names_read(names, path);
}

xarxa_status inspect_open_model(xarxa_model **model, const model_opening *how)
{
    graph_hints hints = graph_hints_for(how->samples, how->reading, how->has_targets);
    hints.output = how->output;
    return how->options ? model_create_for(model, how->network, how->data, how->options, hints)
                        : model_load_for(model, how->path, hints);
}

bool inspect_has_chosen_output(const xarxa_model *model)
{
    return model->output_name != NULL;
}
