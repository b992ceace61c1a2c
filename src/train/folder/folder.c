/* Creates, locks and tidies a run's folder, and keeps its metrics.jsonl. */
#include "train/folder/folder.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/text.h"
#include "report/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const run_file_names[RUN_FILE_COUNT] = {
    "model.safetensors", "checkpoint.safetensors", "best.safetensors", RUN_METRICS_NAME,
    "profile.json",      RUN_FACTS_NAME,           RUN_PAGE_NAME,
};

xarxa_status folder_write_into(run_folder *self, const char *place)
{
    free(self->place);
    TRY(text_copy(&self->place, place));
    for (int i = 0; i < RUN_FILE_COUNT; i++) {
        free(self->files[i]);
        TRY(text_format(&self->files[i], "%s/%s", place, run_file_names[i]));
    }
    return XARXA_OK;
}

xarxa_status folder_open(run_folder *self, const char *path)
{
    self->path = path;
    TRY(folder_write_into(self, path));
    bool is_taken;
    self->lock = file_lock_folder(path, false, &is_taken);
    if (self->lock < 0)
        return FAIL_SYSTEM(path, "open the run's folder");
    self->locked = true;
    if (is_taken)
        return FAIL(XARXA_ERROR_IO,
                    "%s: another run is writing here; wait for it, or choose another `folder`",
                    path);
    return folder_recover(self);
}

static bool has_checkpoint(const run_folder *self)
{
    return !self->is_replacing && file_exists(self->files[RUN_CHECKPOINT]);
}

xarxa_status folder_create(run_folder *self, const char *path, bool force)
{
    const xarxa_status status = file_make_folder(path);
    if (status != XARXA_OK) {
        error_append("; choose another `folder`");
        return status;
    }
    TRY(folder_open(self, path));
    for (int i = 0; i < RUN_FILE_COUNT && !force; i++) {
        struct stat facts;
        if (stat(self->files[i], &facts) == 0 && facts.st_size > 0)
            return FAIL(
                XARXA_ERROR_IO,
                "%s: this holds another run; %sreplace it with `force`, or choose another `folder`",
                path,
                message_spell(has_checkpoint(self) ? "continue it with `resume`, " : "").text);
    }
    bool has_weights = false;
    for (int i = 0; i < RUN_FILE_COUNT; i++) {
        if (file_is_folder(self->files[i]))
            return FAIL(XARXA_ERROR_IO, "%s: this is a folder; move it, or choose another `folder`",
                        self->files[i]);
        has_weights |= i <= RUN_BEST && file_exists(self->files[i]);
    }
    return force && has_weights ? replacement_begin(self) : folder_remove(self, RUN_MODEL);
}

/* The lock goes with the folder, and the files go by its path. */
xarxa_status folder_check_held(const run_folder *self)
{
    struct stat held, named;
    if (fstat(self->lock, &held) != 0)
        return FAIL_SYSTEM(self->path, "examine the run's folder");
    const bool exists = stat(self->path, &named) == 0;
    if (!exists && errno != ENOENT)
        return FAIL_SYSTEM(self->path, "examine the run's folder");
    if (!exists || held.st_dev != named.st_dev || held.st_ino != named.st_ino)
        return FAIL(XARXA_ERROR_IO,
                    "%s: the run's folder was moved or removed; if it was moved, `resume` it there",
                    self->path);
    return XARXA_OK;
}

xarxa_status folder_advise(const run_folder *self, xarxa_status status)
{
    if (status == XARXA_ERROR_IO && has_checkpoint(self))
        error_append("; the last checkpoint is whole: put this right, and `resume` %s", self->path);
    return status;
}

xarxa_status folder_start_metrics(run_folder *self, int epochs)
{
    const char *path = self->files[RUN_METRICS];
    file_contents old = {0};
    if (file_exists(path))
        TRY(file_read(&old, path, SIZE_MAX / 2));
    size_t kept = 0;
    for (size_t i = 0; i < old.size && epochs > 0; i++)
        if (old.bytes[i] == '\n') {
            kept = i + 1;
            epochs--;
        }
    /* This also shows, before any time is spent, that the folder can be written. */
    const xarxa_status status = file_replace_bytes(path, old.bytes, kept);
    free(old.bytes);
    if (status != XARXA_OK && !has_checkpoint(self))
        error_append("; choose another `folder`");
    TRY(folder_advise(self, status));
    self->metrics = fopen(path, "ae");
    return self->metrics ? XARXA_OK : FAIL_SYSTEM(path, "write");
}

xarxa_status folder_add_metrics(run_folder *self, json_t *record)
{
    char *line = NULL;
    xarxa_status status = folder_check_held(self);
    if (status == XARXA_OK)
        status = json_serialize(&line, record);
    if (status == XARXA_OK &&
        (fprintf(self->metrics, "%s\n", line) < 0 || fflush(self->metrics) != 0))
        status = folder_advise(self, FAIL_SYSTEM(self->files[RUN_METRICS], "write"));
    free(line);
    json_decref(record);
    return status;
}

xarxa_status folder_prepare_save(const run_folder *self)
{
    TRY(folder_check_held(self));
    return folder_advise(self, file_make_durable(self->metrics, self->files[RUN_METRICS]));
}

void folder_close(run_folder *self)
{
    if (self->metrics)
        fclose(self->metrics);
    if (self->is_replacing)
        replacement_abandon(self);
    if (self->locked)
        close(self->lock);
    for (int i = 0; i < RUN_FILE_COUNT; i++)
        free(self->files[i]);
    free(self->place);
    *self = (run_folder){0};
}
