/* Runs the trials of a sweep that its record does not have yet. */
#include "sweep/sweep.h"

#include "train/folder/folder.h"

#include <unistd.h>

/* Whether a combination with these trials is to run in this round. */
static bool is_wanted(const json_t *trials, int round)
{
    for (size_t i = 0; i < json_array_size(trials); i++)
        if (json_object_get(json_array_get(trials, i), "error"))
            return false;
    return json_array_size(trials) <= (size_t)round;
}

/* The run of a sweep that was killed may still be saving its checkpoint. */
static void wait_until_free(const char *folder)
{
    const int lock = file_lock_folder(folder, true, &(bool){false});
    if (lock >= 0)
        close(lock);
}

/* What a replaced sweep has left under a run's number must never be taken for that run's. */
static xarxa_status remove_leftovers(const char *path)
{
    if (!file_is_folder(path))
        return XARXA_OK;
    run_folder folder = {0};
    xarxa_status status = folder_open(&folder, path);
    if (status == XARXA_OK)
        status = folder_remove(&folder, RUN_AFTER_MODEL);
    folder_close(&folder);
    return status;
}

/* Runs are numbered as they start. "running" names the latest's options until it has ended. */
static xarxa_status run_trial(sweep *self, size_t combination, json_t *options, size_t number)
{
    const bool was_running = json_equal(json_object_get(self->record, "running"), options);
    const json_int_t started =
        json_integer_value(json_object_get(self->record, "started")) % INT_MAX + !was_running;
    short_text name;
    snprintf(name.text, sizeof name.text, "%d", (int)started);
    const path_text folder = path_in(self->folder, name.text);
    const path_text checkpoint = path_in(folder.text, run_file_names[RUN_CHECKPOINT]);
    if (was_running)
        wait_until_free(folder.text);
    const bool resume = was_running && file_exists(checkpoint.text);
    if (!resume) /* the model stays until the run has its own, or has failed without one */
        TRY(remove_leftovers(folder.text));
    TRY(json_put(self->record, "started", json_integer(started)));
    TRY(json_put(self->record, "running", json_incref(options)));
    TRY(journal_save(self));

    self->options->on_trial(options, number, resume, self->options->context);
    json_t *result;
    TRY(trial_run(&result, self, combination, folder.text, resume));
    TRY(json_push(json_object_get(self->record, "trials"), result));
    TRY(json_put(result, "options", json_incref(options)));
    TRY(index_add(self->index, result));
    json_object_del(self->record, "running");
    if (!file_exists(checkpoint.text))
        unlink(path_in(folder.text, run_file_names[RUN_MODEL]).text);
    return json_put(result, "out", json_text(folder.text));
}

/* Repeats come in rounds, so that a machine's drift falls on all combinations alike. */
static xarxa_status run_trials(sweep *self)
{
    const json_t *combinations = json_object_get(self->record, "combinations");
    size_t number = 0, skipped = 0;
    for (int round = 0; round < MAX(self->options->repeat, 1); round++)
        for (size_t i = 0; i < self->grid->combinations; i++) {
            json_t *options = json_array_get(combinations, i), *trials;
            number++;
            if (self->options->should_cancel(self->options->context))
                return XARXA_CANCELLED;
            TRY(index_find(&trials, self->index, options));
            if (is_wanted(trials, round))
                TRY(run_trial(self, i, options, number));
            else
                skipped++;
        }
    if (skipped == number)
        call_note("this sweep has been run before; `force` runs it anew\n");
    return json_put(self->record, "finished", json_true());
}

static xarxa_status run_all(sweep *self)
{
    TRY(record_open(self));
    TRY(index_create(&self->index, json_object_get(self->record, "trials")));
    const xarxa_status status = run_trials(self);
    if (status != XARXA_OK && status != XARXA_CANCELLED)
        return status;
    TRY(journal_save_whole(self));
    TRY(json_put(self->table, "out", json_text(self->folder)));
    return status;
}

xarxa_status sweep_run(json_t **table, const sweep_grid *grid, const sweep_options *options)
{
    call_notes_start();
    sweep state = {.grid = grid, .options = options, .lock = -1};
    const xarxa_status status = run_all(&state);
    *table = state.table;
    if (state.lock >= 0)
        close(state.lock);
    json_decref(state.record);
    json_decref(state.index);
    free(state.folder);
    return status;
}
