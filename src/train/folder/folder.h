/* A run's folder: its files, and the lock that keeps a second run out of it. */
#ifndef XARXA_TRAIN_FOLDER_FOLDER_H
#define XARXA_TRAIN_FOLDER_FOLDER_H

#include "base/json.h"

#include <stdio.h>

/* In the order in which they are removed: no checkpoint outlasts its metrics. */
typedef enum {
    RUN_MODEL,
    RUN_CHECKPOINT,
    RUN_AFTER_MODEL = RUN_CHECKPOINT,
    RUN_BEST,
    RUN_METRICS,
    RUN_PROFILE,
    RUN_FACTS,
    RUN_REPORT,
    RUN_FILE_COUNT
} run_file;

extern const char *const run_file_names[RUN_FILE_COUNT];

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    const char *path; /* NULL for a run that writes nothing */
    char *place;      /* where its files are: `path`, or a subfolder while it `is_replacing` */
    char *files[RUN_FILE_COUNT];
    bool is_replacing; /* the folder still holds an earlier run */
    bool locked;
    int lock;
    FILE *metrics;
} run_folder;

/* Locks a folder that exists. */
xarxa_status folder_open(run_folder *self, const char *path);

/* Makes and locks the folder of a new run. Another run's files are refused; with `force` they stay
 * until replacement_commit(). */
xarxa_status folder_create(run_folder *self, const char *path, bool force);

/* Fails if the path no longer leads to the folder that was locked: it may be another run's now. */
xarxa_status folder_check_held(const run_folder *self);

/* Passes on the `status` of a write, and after a failure tells how to go on from the checkpoint. */
xarxa_status folder_advise(const run_folder *self, xarxa_status status);

/* Keeps the metrics of the first `epochs` epochs, and opens the file to add more. */
xarxa_status folder_start_metrics(run_folder *self, int epochs);

/* Appends a line. Takes over `record`. */
xarxa_status folder_add_metrics(run_folder *self, json_t *record);

/* Comes before a checkpoint, which after a power cut must not be ahead of the metrics. */
xarxa_status folder_prepare_save(const run_folder *self);

void folder_close(run_folder *self);

/* Sets `place` and `files`. */
xarxa_status folder_write_into(run_folder *self, const char *place);

/* ---- replace.c: for a folder that is locked ---- */

/* Tidies up after a run that was killed. */
xarxa_status folder_recover(const run_folder *self);

/* Removes the files from `first` on. */
xarxa_status folder_remove(const run_folder *self, run_file first);

/* Has the run write beside the one that is there. */
xarxa_status replacement_begin(run_folder *self);

/* After a save: the run's files take the place of the earlier run's, if they have not yet. */
xarxa_status replacement_commit(run_folder *self);

/* Removes what a replacement has written before that. */
void replacement_abandon(const run_folder *self);

#endif
