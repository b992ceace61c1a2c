/* Options that a caller sets by name, and the table as a caller sees it. */
#include "base/memory.h"
#include "base/traps.h"
#include "options/options.h"

#include <string.h>

static const char *const section_names[] = {
    [SECTION_DEVICE] = "device",         [SECTION_RUN] = "run",
    [SECTION_FOLDER] = "folder",         [SECTION_FOLDS] = "folds",
    [SECTION_READING] = "reading",       [SECTION_RECIPE] = "recipe",
    [SECTION_CLUSTER] = "cluster",       [SECTION_MEASURING] = "measuring",
    [SECTION_ENERGY] = "energy",         [SECTION_PREDICTING] = "predicting",
    [SECTION_GENERATING] = "generating", [SECTION_EXPORTING] = "exporting",
    [SECTION_FILTERING] = "filtering",
};

size_t xarxa_option_count(void)
{
    size_t count = 0;
    while (option_table[count].name)
        count++;
    return count;
}

xarxa_status xarxa_option_describe(xarxa_option_info *info, size_t index)
{
    if (index >= xarxa_option_count())
        return FAIL(XARXA_ERROR_USAGE, "there is no option %zu; there are %zu, from 0", index,
                    xarxa_option_count());
    if (!info || info->size < sizeof info->size)
        return FAIL(XARXA_ERROR_USAGE,
                    "the struct has no size; start it with XARXA_OPTION_INFO_DEFAULTS");
    const option *row = &option_table[index];
    const xarxa_option_info whole = {.size = info->size,
                                     .name = option_key(row),
                                     .command_name = row->name,
                                     .range = option_range(row->type),
                                     .below = row->below,
                                     .choices = row->has_more_choices ? NULL : row->choices,
                                     .fallback = row->fallback ? row->fallback : row->rule,
                                     .help = row->help,
                                     .section = section_names[row->section],
                                     .is_flag = row->type == OPTION_FLAG,
                                     .is_resumable = row->is_resumable};
    memcpy(info, &whole, MIN(info->size, sizeof whole));
    return XARXA_OK;
}

xarxa_status xarxa_options_create(xarxa_options **options)
{
    TRY(ALLOCATE(*options, 1));
    options_start(*options);
    (*options)->texts = (char **)memory_allocate(xarxa_option_count(), sizeof(char *));
    if ((*options)->texts)
        return XARXA_OK;
    free(*options);
    *options = NULL;
    return XARXA_ERROR_MEMORY;
}

static xarxa_status refuse_name(const char *name)
{
    suggestion closest = {.word = name};
    for (const option *each = option_table; each->name; each++)
        suggestion_consider(&closest, option_key(each));
    error_set("there is no option '%s'", name);
    suggestion_offer(&closest);
    return XARXA_ERROR_USAGE;
}

xarxa_status xarxa_options_set(xarxa_options *options, const char *name, const char *value)
{
    HOLD_TRAPS();
    const option *found = name ? option_named(name) : NULL;
    if (!found)
        return refuse_name(name ? name : "");
    char *copy;
    TRY(text_copy(&copy, value));
    const xarxa_status status = option_store(found, options, copy);
    if (found->section == SECTION_RECIPE)
        options->data.loss = options_implied_loss(&options->train);
    char **kept = &options->texts[found - option_table];
    free(status == XARXA_OK ? *kept : copy);
    if (status == XARXA_OK)
        *kept = copy;
    return status;
}

xarxa_device_options *xarxa_options_device(xarxa_options *options)
{
    return &options->device;
}

xarxa_data_options *xarxa_options_data(xarxa_options *options)
{
    return &options->data;
}

xarxa_model_options *xarxa_options_model(xarxa_options *options)
{
    return &options->model;
}

xarxa_train_options *xarxa_options_train(xarxa_options *options)
{
    return &options->train;
}

xarxa_predictor_options *xarxa_options_predictor(xarxa_options *options)
{
    return &options->predictor;
}

xarxa_generator_options *xarxa_options_generator(xarxa_options *options)
{
    return &options->generator;
}

xarxa_export_options *xarxa_options_export(xarxa_options *options)
{
    return &options->exporting;
}

xarxa_filter_options *xarxa_options_filter(xarxa_options *options)
{
    return &options->filter;
}

void xarxa_options_free(xarxa_options *options)
{
    if (!options)
        return;
    for (size_t i = 0; option_table[i].name; i++)
        free(options->texts[i]);
    free((void *)options->texts);
    free(options);
}
