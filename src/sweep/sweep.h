/* A sweep: `train`, run as a process of its own for each combination of some options' values. */
#ifndef XARXA_SWEEP_SWEEP_H
#define XARXA_SWEEP_SWEEP_H

#include "base/file.h"
#include "base/memory.h"
#include "options/options.h"

/* The version of sweep.json. */
enum { SWEEP_FORMAT = 1 };

enum { MAX_SWEEP_AXES = 128 };

/* ---- grid.c: the combinations ---- */

/* One of train's options, with the values that it takes in turn. A flag's are "yes" and "no". */
typedef struct {
    const char *name;
    const option *option; /* NULL for "ranks" */
    char **values;
    size_t count, capacity;
    bool varied;
} sweep_axis;

/* It starts zeroed, and is freed whether or not making it worked. */
typedef struct {
    sweep_axis axes[MAX_SWEEP_AXES];
    size_t axis_count, combinations;
    const char *launcher; /* or NULL */
} sweep_grid;

/* Finds or adds the axis of an option, or with NULL that of the ranks. */
xarxa_status grid_add_axis(sweep_grid *self, sweep_axis **axis, const option *found, bool varied);
xarxa_status grid_add_value(sweep_axis *axis, const char *text, size_t length);
xarxa_status grid_finish(sweep_grid *self, const char *launcher);
void grid_free(sweep_grid *self);

/* The last axis changes fastest. */
const char *grid_value(const sweep_grid *self, const sweep_axis *axis, size_t combination);

/* {NAME: VALUE} for the varied options, or for the others; NULL when memory runs out. */
json_t *grid_options(const sweep_grid *self, size_t combination, bool varied);

/* ---- sweep.c ---- */

typedef struct {
    const char *folder;  /* NULL for one that is named after the grid */
    const char *command; /* what started it, for the record */
    int repeat;
    bool force; /* starts anew, instead of going on */
    void (*on_trial)(json_t *options, size_t number, bool resume, void *context);
    bool (*should_cancel)(void *context);
    void *context;
} sweep_options;

/* `*table` is the caller's to release. It is whole after XARXA_OK and XARXA_CANCELLED. */
xarxa_status sweep_run(json_t **table, const sweep_grid *grid, const sweep_options *options);

/* It starts zeroed, which makes the first save a whole one. */
typedef struct {
    size_t saved;       /* the trials that are on the disk */
    size_t due_count;   /* the next whole save comes with so many */
    double due_seconds; /* or at this time */
} sweep_journal;

typedef struct {
    const sweep_options *options;
    const sweep_grid *grid;
    char *folder;
    int lock;
    json_t *record, *index, *table;
    sweep_journal journal;
} sweep;

/* ---- trial.c: one run ---- */

/* Trains one combination into `folder`, or with `resume` finishes it. `*result` has its figures,
 * or "error"; it is NULL unless the status is XARXA_OK. An interruption gives XARXA_CANCELLED. */
xarxa_status trial_run(json_t **result, const sweep *owner, size_t combination, const char *folder,
                       bool resume);

/* ---- table.c: {"columns": [NAME, ...], "rows": [ROW, ...]} ---- */

/* One row for the trials of a combination: their medians, or the first error. */
xarxa_status table_add_row(json_t *rows, const json_t *trials);
xarxa_status table_add_speedups(json_t *rows);

/* NULL after the last. */
const char *table_column_name(const json_t *table, size_t index);
bool table_has_column(const json_t *table, const char *name);

/* A row's value of an option, or `missing`. A NULL row is the header. */
const char *table_option_cell(const json_t *row, const char *name, const char *missing);

xarxa_status table_write_csv(FILE *stream, const void *table);

/* ---- index.c: trials by their "options" ---- */

/* `*index` is the caller's to release, whatever happens. */
xarxa_status index_create(json_t **index, const json_t *trials);
xarxa_status index_add(json_t *index, json_t *trial);

/* The index's own array of the trials with these options. Where there was none, it gets one. */
xarxa_status index_find(json_t **trials, json_t *index, const json_t *options);

/* ---- record.c: the folder and its sweep.json ---- */

/* Locks the folder, and starts the record of a grid with any earlier trials that still count. */
xarxa_status record_open(sweep *self);

/* `*record` is NULL after a failure. */
xarxa_status record_read(json_t **record, const char *path);

/* ---- journal.c: saving the record ---- */

/* Writes the record, and its table as CSV and as a page. */
xarxa_status journal_save_whole(sweep *self);

/* Before a trial: makes the record durable, whole or by what it has gained. */
xarxa_status journal_save(sweep *self);

/* Adds to a record what it has gained since its file was written. */
xarxa_status journal_replay(json_t *record, const char *record_path);

/* ---- merge.c ---- */

/* The table of one record, or of several. `*table` is the caller's to release, whatever happens. */
xarxa_status record_table(json_t **table, const json_t *records);

xarxa_status record_write_page(const char *path, json_t *table);

#endif
