/* Reading whole files, and writing them atomically. */
#include "base/file.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARTIAL_SUFFIX ".partial"

path_text path_in(const char *folder, const char *name)
{
    path_text path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

xarxa_status path_join(char **path, const char *folder, const char *name)
{
    return text_format(path, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

void file_match(glob_t *found, const char *folder, const char *pattern)
{
    path_text escaped;
    size_t length = 0;
    for (; *folder && length + 2 < sizeof escaped.text; folder++) {
        if (strchr("*?[\\", *folder))
            escaped.text[length++] = '\\';
        escaped.text[length++] = *folder;
    }
    escaped.text[length] = '\0';
    *found = (glob_t){0};
    if (glob(path_in(escaped.text, pattern).text, 0, NULL, found) != 0) {
        globfree(found);
        *found = (glob_t){0};
    }
}

xarxa_status file_read_stream(file_contents *contents, FILE *stream, const char *path, size_t limit)
{
    struct stat facts;
    const bool sized = fstat(fileno(stream), &facts) == 0 && S_ISREG(facts.st_mode);
    size_t expected = sized ? (size_t)facts.st_size : 0, capacity = 0;
    while (expected <= limit) {
        TRY(RESERVE(contents->bytes, capacity, expected + 2));
        contents->size +=
            fread(contents->bytes + contents->size, 1, capacity - 1 - contents->size, stream);
        contents->bytes[contents->size] = 0;
        if (ferror(stream))
            return FAIL_SYSTEM(path, "read");
        if (feof(stream) && contents->size <= limit)
            return XARXA_OK;
        expected = contents->size;
    }
    return FAIL(XARXA_ERROR_INPUT, "%s: the file is larger than the limit of %s", path,
                text_bytes(limit).text);
}

xarxa_status file_read(file_contents *contents, const char *path, size_t limit)
{
    *contents = (file_contents){0};
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL_SYSTEM(path, "open");
    const xarxa_status status = file_read_stream(contents, stream, path, limit);
    fclose(stream);
    if (status != XARXA_OK) {
        free(contents->bytes);
        *contents = (file_contents){0};
    }
    return status;
}

xarxa_status file_make_folder(const char *path)
{
    char *prefix;
    TRY(text_copy(&prefix, path));
    xarxa_status status = XARXA_OK;
    for (size_t end = 0, length = strlen(path); end <= length && status == XARXA_OK; end++) {
        if (end < length && (path[end] != '/' || end == 0))
            continue;
        prefix[end] = '\0';
        if (!file_is_folder(prefix) && mkdir(prefix, 0777) != 0 &&
            !(errno == EEXIST && file_is_folder(prefix)))
            status = FAIL_SYSTEM(prefix, "create the folder");
        prefix[end] = path[end];
    }
    free(prefix);
    return status;
}

xarxa_status file_make_durable(FILE *stream, const char *path)
{
    /* EINVAL is the answer of what has no disk behind it, such as a pipe. */
    if (fflush(stream) != 0 || ferror(stream) || (fsync(fileno(stream)) != 0 && errno != EINVAL))
        return FAIL_SYSTEM(path, "write");
    return XARXA_OK;
}

/* Closes `stream`, and reports failures under the name that the caller knows, `path`. */
static xarxa_status fill_and_close(FILE *stream, const char *path, file_writer *write,
                                   const void *context)
{
    xarxa_status status = write(stream, context);
    if (status == XARXA_OK)
        status = file_make_durable(stream, path);
    if (fclose(stream) != 0 && status == XARXA_OK)
        status = FAIL_SYSTEM(path, "write");
    return status;
}

/* Threads share a process's number, and so may processes on other hosts or in other containers.
 * Whoever finds a name taken therefore tries the next. */
static xarxa_status create_temporary(FILE **stream, char **name, const char *target,
                                     const char *path)
{
    for (long number = getpid();; number++) {
        TRY(text_format(name, "%s.%ld" PARTIAL_SUFFIX, target, number));
        *stream = fopen(*name, "wbxe");
        if (*stream)
            return XARXA_OK;
        if (errno != EEXIST)
            return FAIL_SYSTEM(path, "write");
        free(*name);
    }
}

bool file_is_temporary_of(const char *name, const char *target)
{
    if (strncmp(name, target, strlen(target)) != 0 || name[strlen(target)] != '.')
        return false;
    const char *number = name + strlen(target) + 1;
    const size_t digits = strspn(number, "0123456789");
    return digits > 0 && strcmp(number + digits, PARTIAL_SUFFIX) == 0;
}

/* Makes a rename durable where the file system can. Overwrites `path`. */
static void sync_folder_of(char *path)
{
    const int folder = open(dirname(path), O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
}

xarxa_status file_replace(const char *path, file_writer *write, const void *context)
{
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    if (exists && !S_ISREG(facts.st_mode)) {
        FILE *stream = fopen(path, "wbe");
        return stream ? fill_and_close(stream, path, write, context) : FAIL_SYSTEM(path, "write");
    }

    /* Through a symbolic link it is the file that is replaced, not the link. */
    char *resolved = realpath(path, NULL), *temporary;
    const char *target = resolved ? resolved : path;
    FILE *stream;
    xarxa_status status = create_temporary(&stream, &temporary, target, path);
    if (status == XARXA_OK) {
        if (exists) /* a private file stays private, where the file system has permissions */
            (void)fchmod(fileno(stream), facts.st_mode & ACCESSPERMS);
        status = fill_and_close(stream, path, write, context);
        if (status == XARXA_OK && rename(temporary, target) != 0)
            status = FAIL_SYSTEM(path, "replace");
        if (status == XARXA_OK)
            sync_folder_of(temporary);
        else
            unlink(temporary);
    }
    free(temporary);
    free(resolved);
    return status;
}

typedef struct {
    const void *bytes;
    size_t size;
} byte_range;

static xarxa_status write_bytes(FILE *stream, const void *context)
{
    const byte_range *range = context;
    if (range->size > 0)
        fwrite(range->bytes, 1, range->size, stream);
    return XARXA_OK;
}

xarxa_status file_replace_bytes(const char *path, const void *bytes, size_t size)
{
    return file_replace(path, write_bytes, &(byte_range){bytes, size});
}

int file_lock_folder(const char *path, bool waits, bool *is_taken)
{
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *is_taken = descriptor >= 0 && flock(descriptor, LOCK_EX | (waits ? 0 : LOCK_NB)) != 0 &&
                errno == EWOULDBLOCK;
    return descriptor;
}
