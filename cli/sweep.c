/* xarxa sweep: trains every combination of some options, and keeps a record to go on from. */
#include "sweep/sweep.h"
#include "command.h"
#include "interrupt.h"

#include <string.h>

/* What the sweep decides for its runs, or takes for itself. */
static bool is_the_sweeps_own(const char *name)
{
    static const char *const names[] = {"out", "force", "resume", "json",    "quiet",
                                        "csv", "vary",  "repeat", "launcher"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* NULL for "ranks". */
static xarxa_status find_train_option(const option **found, const char *name)
{
    *found = NULL;
    if (strcmp(name, "ranks") == 0)
        return XARXA_OK;
    suggestion closest = {.word = name};
    suggestion_consider(&closest, "ranks");
    *found = option_of(&train_command, name, &closest);
    if (*found)
        return XARXA_OK;
    error_set("train has no option '%s' to vary", name);
    if (!suggestion_offer(&closest))
        error_append("; 'xarxa train --help' lists them");
    return XARXA_ERROR_USAGE;
}

static xarxa_status add_axis(sweep_grid *grid, sweep_axis **axis, const char *name, bool varied)
{
    const option *found;
    TRY(find_train_option(&found, name));
    return grid_add_axis(grid, axis, found, varied);
}

/* The NAME of "NAME=VALUE", with or without dashes. */
static short_text name_in(const char *word)
{
    word += strspn(word, "-");
    short_text name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(word, "="), word);
    return name;
}

static xarxa_status read_varied(sweep_grid *self, const text_list *list, const char *item)
{
    const short_text name = name_in(item);
    const char *values = strchr(item, '=');
    if (!values)
        return FAIL(XARXA_ERROR_USAGE, "--vary needs OPTION=A,B, such as threads=1,2, not '%s'",
                    item);
    if (is_the_sweeps_own(name.text))
        return FAIL(XARXA_ERROR_USAGE, "'%s' cannot be varied: the sweep sets it", name.text);
    sweep_axis *axis;
    TRY(add_axis(self, &axis, name.text, true));
    int mentions = 0;
    for (int i = 0; i < list->count; i++)
        mentions += strcmp(name_in(list->items[i]).text, name.text) == 0;
    /* A pair has a comma of its own. */
    const bool is_one_value = mentions > 1 || strcmp(name.text, "betas") == 0;
    while (*values++) {
        const size_t length = is_one_value ? strlen(values) : strcspn(values, ",");
        TRY(grid_add_value(axis, values, length));
        values += length;
    }
    return XARXA_OK;
}

/* The words have been parsed once, so each is an option or the value of the one before. */
static xarxa_status read_fixed(sweep_grid *self, const settings *settings)
{
    for (int i = 0; i < settings->word_count; i++) {
        const short_text name = name_in(settings->words[i]);
        const char *equals = strchr(settings->words[i], '=');
        const bool has_next = !equals && i + 1 < settings->word_count &&
                              strncmp(settings->words[i + 1], "--", 2) != 0;
        const char *value = equals ? equals + 1 : has_next ? settings->words[++i] : "yes";
        if (!*name.text || is_the_sweeps_own(name.text))
            continue;
        sweep_axis *axis;
        TRY(add_axis(self, &axis, name.text, false));
        TRY(grid_add_value(axis, value, strlen(value)));
    }
    return XARXA_OK;
}

static xarxa_status read_grid(sweep_grid *grid, const settings *settings)
{
    if (settings->vary.count == 0)
        return FAIL(XARXA_ERROR_USAGE, "sweep needs --vary OPTION=A,B, such as --vary threads=1,2");
    for (int i = 0; i < settings->vary.count; i++)
        TRY(read_varied(grid, &settings->vary, settings->vary.items[i]));
    TRY(read_fixed(grid, settings));
    TRY(grid_finish(grid, settings->launcher));
    /* The runs are quiet, so they cannot say this themselves. */
    for (const sweep_axis *axis = grid->axes;
         !grid->launcher && axis < grid->axes + grid->axis_count; axis++)
        if (axis->option && axis->option->section == SECTION_CLUSTER)
            note_no_effect(settings, axis->name, "it is for several ranks; add --vary ranks=N");
    return XARXA_OK;
}

typedef struct {
    const settings *settings;
    sweep_grid grid;
    char *command;
    json_t *table;
} sweeping;

static void announce(json_t *options, size_t number, bool resume, void *context)
{
    const sweeping *self = context;
    if (self->settings->quiet)
        return;
    const char *name;
    json_t *value;
    fprintf(stderr, "[%zu/%zu]", number, self->grid.combinations * MAX(self->settings->repeat, 1));
    json_object_foreach(options, name, value)
    {
        fprintf(stderr, " %s=", name);
        print_text(stderr, json_string_value(value));
    }
    fputs(resume ? ", from its checkpoint\n" : "\n", stderr);
}

/* The runs' own messages are not shown. Most have the same warnings, which are given once. */
static void print_warnings(const json_t *table, const settings *settings)
{
    const json_t *warnings = json_object_get(table, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        char line[1024];
        snprintf(line, sizeof line, WARNING "%s", json_string_value(json_array_get(warnings, i)));
        print_notes(settings, line);
    }
}

static xarxa_status conclude(json_t *table, xarxa_status status, const settings *settings)
{
    const json_t *rows = json_object_get(table, "rows");
    print_notes(settings, xarxa_notes());
    print_warnings(table, settings);
    if (json_array_size(rows) > 0 || settings->json)
        TRY(print_sweep(table, settings));
    if (status == XARXA_CANCELLED)
        return FAIL(status, "interrupted; the same command%s goes on from here, in %s",
                    settings->options.train.force ? " without --force" : "", text_at(table, "out"));
    if (!settings->json && !settings->csv) {
        fputs("saved ", stdout);
        print_text(stdout, text_at(table, "out"));
        puts("/report.html, sweep.csv and sweep.json");
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!*text_at(json_array_get(rows, i), "error"))
            return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT, "every combination failed; the table has the reasons");
}

static xarxa_status run_sweep(sweeping *self)
{
    const settings *settings = self->settings;
    TRY(read_grid(&self->grid, settings));
    TRY(command_text(&self->command, "sweep", settings));
    const sweep_options options = {.folder = settings->out,
                                   .command = self->command,
                                   .repeat = settings->repeat,
                                   .force = settings->options.train.force,
                                   .on_trial = announce,
                                   .should_cancel = was_interrupted,
                                   .context = self};
    interrupt_catch();
    const xarxa_status status = sweep_run(&self->table, &self->grid, &options);
    return status == XARXA_OK || status == XARXA_CANCELLED ? conclude(self->table, status, settings)
                                                           : status;
}

static xarxa_status run(const settings *settings)
{
    TRY(settings_expect_arguments(settings, 0, 0, NULL));
    if (settings->json && settings->csv)
        return FAIL(XARXA_ERROR_USAGE, "give --json or --csv, not both");
    sweeping state = {.settings = settings};
    const xarxa_status status = run_sweep(&state);
    json_decref(state.table);
    free(state.command);
    grid_free(&state.grid);
    return status;
}

static const option_group own_group = {
    "Sweep",
    .options =
        (const option[]){
            {"vary", "OPTION=A,B...", OPTION_TEXT, SETTING(vary),
             "one of train's options, or ranks, and its values"},
            {"repeat", "N", OPTION_COUNT, SETTING(repeat), "runs of each, for a median [1]"},
            {"launcher", "COMMAND", OPTION_TEXT, SETTING(launcher),
             "to start each run with [for ranks: mpirun -np {ranks}]"},
            {"out", "DIR", OPTION_TEXT, SETTING(out), "the sweep's folder [runs/sweep-CHECKSUM]"},
            {"force", NULL, OPTION_FLAG, .places = {PLACE(train, force)},
             "start anew, instead of going on"},
            {"profile", NULL, OPTION_FLAG, .places = {PLACE(train, profile)},
             "time each layer, for each run's page"},
            {"csv", NULL, OPTION_FLAG, SETTING(csv), "print the table as CSV"},
            {0},
        },
};

const command sweep_command = {
    .name = "sweep",
    .summary = "train every combination of some options, and compare them",
    .usage = "xarxa sweep --vary OPTION=A,B... [--vary ...] --data PATH [train's options]",
    .examples = "xarxa sweep --data shapes --epochs 2 --vary threads=1,2 --vary batch=32,128\n"
                "xarxa sweep --data mnist/ --vary device=cpu,cuda --energy --repeat 3\n"
                "xarxa sweep --data mnist/ --vary ranks=1,2,4 --launcher 'srun -n {ranks}'",
    .groups = (const option_group *const[]){&own_group, &run_group, &reading_group, &recipe_group,
                                            &device_group, &energy_group, &cluster_group,
                                            &output_group, NULL},
    .run = run,
};
