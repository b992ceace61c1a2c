/* Replaces one run by another in the same folder, so that a kill leaves either of them.
 *
 * Until it has saved its model, the new run writes into a subfolder, and the old one is untouched.
 * Renaming that subfolder then decides for the new run, and whoever next holds the lock finishes
 * the move if need be. At every moment the folder's own files are of one run, and have a model. */
#include "train/folder/folder.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNDECIDED "replacement.partial"
#define DECIDED "replacement.whole"

static int open_subfolder(const run_folder *self, const char *name)
{
    return openat(self->lock, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A run that was killed while saving leaves its temporary file behind. */
static void remove_partial_files(int folder)
{
    const int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own >= 0 ? fdopendir(own) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        for (int i = 0; i < RUN_FILE_COUNT; i++)
            if (file_is_temporary_of(entry->d_name, run_file_names[i]))
                unlinkat(folder, entry->d_name, 0);
    if (listing)
        closedir(listing);
    else if (own >= 0)
        close(own);
}

void replacement_abandon(const run_folder *self)
{
    const int folder = open_subfolder(self, UNDECIDED);
    if (folder < 0)
        return;
    remove_partial_files(folder);
    for (int i = 0; i < RUN_FILE_COUNT; i++)
        unlinkat(folder, run_file_names[i], 0);
    close(folder);
    unlinkat(self->lock, UNDECIDED, AT_REMOVEDIR);
}

xarxa_status folder_remove(const run_folder *self, run_file first)
{
    for (int i = first; i < RUN_FILE_COUNT; i++)
        if (unlinkat(self->lock, run_file_names[i], 0) != 0 && errno != ENOENT)
            return FAIL_SYSTEM(path_in(self->path, run_file_names[i]).text, "remove");
    (void)fsync(self->lock);
    return XARXA_OK;
}

/* The model moves first, so while it has not, whatever lies beside the old one is old too. */
static xarxa_status move_in(const run_folder *self, int folder)
{
    if (faccessat(folder, run_file_names[RUN_MODEL], F_OK, 0) == 0)
        TRY(folder_remove(self, RUN_AFTER_MODEL));
    for (int i = 0; i < RUN_FILE_COUNT; i++)
        if (renameat(folder, run_file_names[i], self->lock, run_file_names[i]) != 0 &&
            errno != ENOENT)
            return FAIL_SYSTEM(path_in(self->path, run_file_names[i]).text, "replace");
    (void)fsync(self->lock);
    unlinkat(self->lock, DECIDED, AT_REMOVEDIR);
    return XARXA_OK;
}

static xarxa_status finish_move(const run_folder *self)
{
    const int folder = open_subfolder(self, DECIDED);
    if (folder < 0)
        return XARXA_OK;
    const xarxa_status status = move_in(self, folder);
    close(folder);
    return status;
}

xarxa_status folder_recover(const run_folder *self)
{
    remove_partial_files(self->lock);
    replacement_abandon(self);
    return finish_move(self);
}

xarxa_status replacement_begin(run_folder *self)
{
    const path_text place = path_in(self->path, UNDECIDED);
    if (mkdirat(self->lock, UNDECIDED, 0777) != 0)
        return FAIL_SYSTEM(place.text, "create the folder");
    self->is_replacing = true;
    return folder_write_into(self, place.text);
}

xarxa_status replacement_commit(run_folder *self)
{
    if (!self->is_replacing)
        return XARXA_OK;
    if (renameat(self->lock, UNDECIDED, self->lock, DECIDED) != 0)
        return FAIL_SYSTEM(self->place, "rename");
    self->is_replacing = false;
    (void)fsync(self->lock);
    TRY(finish_move(self));
    return folder_write_into(self, self->path);
}
