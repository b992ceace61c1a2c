/* The commands, their options, and what they share. A command is one file and one row in main.c. */
#ifndef XARXA_CLI_COMMAND_H
#define XARXA_CLI_COMMAND_H

#include "base/memory.h"
#include "inspect/inspect.h"
#include "options/options.h"

#include <stdio.h>

enum { MAX_OPTIONS = 96, MAX_REPEATS = 64 };

/* The values of an option that may be repeated. */
typedef struct {
    const char *items[MAX_REPEATS];
    int count;
} text_list;

/* A command line, parsed. What was not given is zero. */
typedef struct {
    xarxa_options options; /* first, so that the places of the library's table hold here too */
    const char *classes, *launcher, *columns;
    int64_t seed;
    bool importance, probabilities;
    text_list vary;
    int repeat;
    const char *data_path, *network, *out, *resume, *ops;
    int top, cases, tokens;
    double seconds, threshold;
    bool inference, json, csv, quiet, verbatim, large;
    bool backtest;

    char **words; /* as they were typed, from the one after the command's name */
    int word_count;
    char **arguments; /* those that are not options */
    int argument_count;
    const option *given[MAX_OPTIONS];
    int given_count;
} settings;

/* The place of an option that is the command's own. */
#define SETTING(member) .places = {{#member, offsetof(settings, member)}}

/* Options under one heading of the help. */
typedef struct {
    const char *title;
    const option *options;  /* the command's own, which end with a NULL name; or NULL */
    option_section section; /* of the library's table, which follow them */
} option_group;

typedef struct {
    const char *name, *summary;
    const char *usage, *examples;      /* lines */
    const option_group *const *groups; /* NULL-terminated */
    xarxa_status (*run)(const settings *settings);
} command;

/* NULL-terminated. */
extern const command *const commands[];
extern const command train_command, eval_command, predict_command, info_command, bench_command,
    export_command, sweep_command, report_command, filter_command, devices_command, check_command,
    manual_command, completion_command, generate_command;

/* ---- groups.c ---- */

extern const option_group device_group, run_group, reading_group, recipe_group, bare_weights_group,
    measuring_group, cluster_group, energy_group, output_group;

/* ---- options.c ---- */

/* NULL if the command has no such option. `closest`, if given, is shown the names passed over. */
const option *option_of(const command *command, const char *name, suggestion *closest);

/* The option after `previous` in a group: the first after NULL, and NULL after the last. */
const option *group_next(const option_group *group, const option *previous);

/* Writes a token of the library's messages as a flag: "loss=bce" is "--loss bce". */
short_text spell_as_flag(const char *token);

/* `self` must be freed, after a failure too. */
xarxa_status settings_parse(settings *self, const command *command, int count, char **words);
void settings_free(settings *self);
bool settings_given(const settings *self, const char *name);
xarxa_status settings_expect_arguments(const settings *self, int least, int most, const char *what);

/* ---- help.c ---- */

void print_help(const command *command);

/* ---- quote.c ---- */

/* "xarxa NAME WORD...", quoted so that a shell reads the same words, for the caller to free. */
xarxa_status command_text(char **text, const char *name, const settings *settings);

/* ---- unused.c ---- */

/* "--NAME has no effect: REASON", as a note. */
void note_no_effect(const settings *settings, const char *name, const char *reason);
void note_if_given(const settings *settings, const char *name, const char *reason);
void note_group_if_given(const settings *settings, const option_group *group, const char *reason);

/* ---- output.c ---- */

/* Prints text from a file or a user, with control characters made harmless; returns its width. */
int print_text(FILE *stream, const char *text);
void print_padded(FILE *stream, const char *text, int width);
int text_width(const char *text);

/* Each line of `notes` to standard error; when `quiet`, only the warnings. */
void print_notes(const settings *settings, const char *notes);

/* xarxa_notes(); and those that have joined them since, as the work went on. */
void print_call_notes(const settings *settings);
bool has_later_notes(void);
void print_later_notes(const settings *settings);

/* Prints the command's one JSON object, with the warnings so far, and releases it. */
xarxa_status print_json(json_t *object);

/* The same without the opening brace, after members that were too large to hold. */
xarxa_status print_json_rest(json_t *object);
enum { JSON_STYLE = JSON_REAL_PRECISION(12) };

short_text duration_text(double seconds); /* "850 ms", "12.3 s", "4m05s" */

/* ---- load.c ---- */

/* Opens MODEL, or makes one of --net and --weights; `data` may be NULL. `*used` is the number of
 * arguments that this took. */
xarxa_status load_model(xarxa_model **model, int *used, const settings *settings,
                        const xarxa_data *data);

/* ---- figures.c: what `eval` says of each target and each column ---- */

xarxa_status add_importance(json_t *facts, const xarxa_model *model, const xarxa_data *data,
                            const settings *settings);
void print_figure_tables(const json_t *facts);

typedef struct {
    const char *key, *title;
    enum { FIGURE_PLAIN, FIGURE_SHARE, FIGURE_COUNT } kind;
} figure_column;

/* `name` is the key of each row's. `columns` ends with a NULL key; one without any figure is left
 * out. */
void print_figure_table(const json_t *rows, const char *name, const figure_column *columns);

/* ---- tasks.c: the figures of several labels, and of an autoencoder ---- */

bool is_multilabel(const xarxa_model *model);
bool is_autoencoder(const xarxa_model *model);

void print_task_figures(const json_t *facts);

/* The table of a result's `labels`, if it has any: of so many at most, the commonest. */
void print_labels(const json_t *result, size_t most);

/* ---- train_result.c ---- */

/* Of a run that has finished; NULL when memory runs out. */
json_t *describe_run(const xarxa_progress *progress, const char *folder);
void print_run(const json_t *result);

void print_latest_fold(FILE *stream, const xarxa_folds *folds);
void print_folds(const xarxa_folds *folds);

/* ---- sweep_table.c ---- */

/* As JSON, CSV or text, as the settings ask. */
xarxa_status print_sweep(json_t *table, const settings *settings);

/* ---- profile.c ---- */

/* Adds a finished run's profile, and the device's measured peak, to `result`. */
xarxa_status add_profile(json_t *result, const char *rows, const xarxa_device_options *device);
void print_profile(FILE *stream, const json_t *result);

#endif
