/* Whole files: reading them, and replacing them so that a crash leaves the old or the new. */
#ifndef XARXA_BASE_FILE_H
#define XARXA_BASE_FILE_H

#include "base/error.h"

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Its owner frees `bytes`, which has a zero byte after the last one counted. */
typedef struct {
    unsigned char *bytes;
    size_t size;
} file_contents;

typedef struct {
    char text[PATH_MAX];
} path_text;

/* Empty, which nothing opens, if it would be too long. */
path_text path_in(const char *folder, const char *name);

/* The same at any length, for the caller to free. */
xarxa_status path_join(char **path, const char *folder, const char *name);

/* The part after the last slash. */
const char *path_name(const char *path);

bool file_exists(const char *path);
bool file_is_folder(const char *path);

/* The paths under `folder`, which is taken as it stands, that a shell's `pattern` matches; none
 * after any failure. The caller has globfree() release them. */
void file_match(glob_t *found, const char *folder, const char *pattern);

/* Reads a file or a pipe, and refuses one of more than `limit` bytes. */
xarxa_status file_read(file_contents *contents, const char *path, size_t limit);

/* The same for the rest of an open `stream`. `contents` starts zeroed, and is freed after a failure
 * too. */
xarxa_status file_read_stream(file_contents *contents, FILE *stream, const char *path,
                              size_t limit);

/* Creates a folder and its missing parents. */
xarxa_status file_make_folder(const char *path);

/* Opens a folder, and locks it until the descriptor is closed; -1 with `errno` if it does not open.
 * `*is_taken` says that another has the lock. Some network file systems have none, and go without.
 */
int file_lock_folder(const char *path, bool waits, bool *is_taken);

/* Brings all that was written to `stream` to the disk. `path` names it in an error. */
xarxa_status file_make_durable(FILE *stream, const char *path);

/* Writes its content to `stream`. The stream's own errors need no checking. */
typedef xarxa_status file_writer(FILE *stream, const void *context);

/* Has `write` fill a temporary file beside `path`, makes that durable, and renames it. After a
 * failure `path` is as it was. A device or a pipe is written to directly. */
xarxa_status file_replace(const char *path, file_writer *write, const void *context);
xarxa_status file_replace_bytes(const char *path, const void *bytes, size_t size);

/* Whether `name` is such a temporary file for `target`, as a crash leaves behind. */
bool file_is_temporary_of(const char *name, const char *target);

#endif
