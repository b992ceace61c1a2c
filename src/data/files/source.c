/* Reads files through zlib, which passes on those that are not gzipped. */
#include "data/files/source.h"

#include "base/system.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

static xarxa_status read_file(byte_source *self, void *bytes, size_t size, size_t *done)
{
    *done = gzfread(bytes, 1, size, self->handle);
    int code;
    gzerror(self->handle, &code);
    if (code == Z_ERRNO)
        return FAIL_SYSTEM(self->name, "read");
    if (code == Z_MEM_ERROR)
        return FAIL(XARXA_ERROR_MEMORY, "%s: out of memory", self->name);
    /* zlib reads ahead, so it may meet a premature end while all that was asked for is there. */
    if (code == Z_OK || (code == Z_BUF_ERROR && *done == size))
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT, "%s: the gzipped data is %s; fetch the file again", self->name,
                code == Z_BUF_ERROR ? "truncated" : "damaged");
}

xarxa_status source_open(byte_source *self, const char *path)
{
    *self = (byte_source){.name = path, .read = read_file};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return FAIL_SYSTEM(path, "open");
    if (!S_ISREG(facts.st_mode))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: this is a pipe or a device, and data is read more than once; save it to "
                    "a file",
                    path);
    self->handle = gzopen(path, "rbe");
    if (!self->handle)
        return FAIL_SYSTEM(path, "open");
    self->compressed = !gzdirect(self->handle);
    self->most = size_multiply((size_t)facts.st_size, self->compressed ? GREATEST_COMPRESSION : 1);
    return XARXA_OK;
}

void source_close(byte_source *self)
{
    if (self->handle)
        gzclose(self->handle);
    self->handle = NULL;
}

xarxa_status source_read_exactly(byte_source *self, void *bytes, size_t size)
{
    size_t done;
    TRY(self->read(self, bytes, size, &done));
    if (done < size)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the file is truncated: %zu more bytes should follow; fetch it again",
                    self->name, size - done);
    return XARXA_OK;
}

size_t source_position(const byte_source *self)
{
    return (size_t)gztell((gzFile)self->handle);
}

xarxa_status source_seek(byte_source *self, size_t position)
{
    if (gzseek(self->handle, (z_off_t)position, SEEK_SET) < 0)
        return FAIL_SYSTEM(self->name, "read");
    return XARXA_OK;
}

xarxa_status source_expect_end(byte_source *self)
{
    char extra;
    size_t done;
    TRY(self->read(self, &extra, 1, &done));
    if (done > 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the file is longer than its header says; write it again", self->name);
    return XARXA_OK;
}

static xarxa_status read_rest(byte_source *self, file_contents *contents)
{
    enum { SMALL = 16 << 20 };
    size_t capacity = 0;
    size_t wanted = self->compressed ? self->most / GREATEST_COMPRESSION * 3 : self->most;
    do {
        if (wanted > SMALL && wanted > system_memory_bytes())
            return FAIL(XARXA_ERROR_MEMORY,
                        "%s: the data is larger than this machine's memory of %s; use part of it",
                        self->name, text_bytes(system_memory_bytes()).text);
        const xarxa_status status = capacity == 0 /* in huge pages, if it is large */
                                        ? ALLOCATE_ALIGNED(contents->bytes, capacity = wanted + 2)
                                        : RESERVE(contents->bytes, capacity, wanted + 2);
        if (status != XARXA_OK) {
            error_prefix("%s", self->name);
            error_append("; use part of it");
            return status;
        }
        size_t done;
        TRY(self->read(self, contents->bytes + contents->size, capacity - 1 - contents->size,
                       &done));
        wanted = contents->size += done;
    } while (contents->size == capacity - 1);
    contents->bytes[contents->size] = 0;
    return XARXA_OK;
}

xarxa_status source_read_file(file_contents *contents, const char *path)
{
    *contents = (file_contents){0};
    byte_source source;
    xarxa_status status = source_open(&source, path);
    if (status == XARXA_OK)
        status = read_rest(&source, contents);
    source_close(&source);
    if (status != XARXA_OK) {
        free(contents->bytes);
        *contents = (file_contents){0};
    }
    return status;
}

xarxa_status source_read_head(file_head *head, const char *path)
{
    head->size = 0;
    byte_source source;
    xarxa_status status = source_open(&source, path);
    if (status == XARXA_OK)
        status = source.read(&source, head->bytes, HEAD_CAPACITY, &head->size);
    head->bytes[head->size] = 0;
    source_close(&source);
    return status;
}

bool head_has(const file_head *self, size_t offset, const char *bytes, size_t size)
{
    return offset + size <= self->size && memcmp(self->bytes + offset, bytes, size) == 0;
}

bool head_is_text(const file_head *self)
{
    if (head_has(self, 0, "\xFF\xFE", 2) || head_has(self, 0, "\xFE\xFF", 2))
        return true;
    size_t controls = 0, zeros[2] = {0};
    for (size_t i = 0; i < self->size; i++) {
        const unsigned char byte = self->bytes[i];
        zeros[i % 2] += byte == 0;
        controls += byte > 0 && byte < ' ' && !(byte >= '\t' && byte <= '\r') && byte != 0x1A;
    }
    const bool is_wide = MIN(zeros[0], zeros[1]) == 0 && zeros[0] + zeros[1] > self->size / 3;
    return self->size > 0 && controls + (is_wide ? 0 : zeros[0] + zeros[1]) <= self->size / 256;
}
