/* What readers read from: the bytes of files, gzipped or not. */
#ifndef XARXA_DATA_FILES_SOURCE_H
#define XARXA_DATA_FILES_SOURCE_H

#include "base/file.h"
#include "base/memory.h"

/* Bytes in order, from a file or from a member of an archive. */
typedef struct byte_source byte_source;
struct byte_source {
    const char *name; /* for messages */
    size_t most;      /* the bytes that it can hold, by the length of its file */
    bool compressed;  /* `most` is then only a bound */
    void *handle;
    /* Reads up to `size` bytes, and fewer only at the end. */
    xarxa_status (*read)(byte_source *self, void *bytes, size_t size, size_t *done);
};

/* Deflate packs no better than this. */
enum { GREATEST_COMPRESSION = 1032 };

/* A source is closed whether or not opening it worked. `path` must outlive it. */
xarxa_status source_open(byte_source *self, const char *path);
void source_close(byte_source *self);

xarxa_status source_read_exactly(byte_source *self, void *bytes, size_t size);

/* For a file, not an archive's member. Going back in one that is gzipped unpacks it anew. */
size_t source_position(const byte_source *self);
xarxa_status source_seek(byte_source *self, size_t position);

/* Refuses bytes after those that were announced. It also has a checksum verified. */
xarxa_status source_expect_end(byte_source *self);

/* The whole of a file, unpacked. */
xarxa_status source_read_file(file_contents *contents, const char *path);

/* The first bytes of a file, unpacked, with a zero after them. */
enum { HEAD_CAPACITY = 16383 };
typedef struct {
    unsigned char bytes[HEAD_CAPACITY + 1];
    size_t size;
} file_head;

xarxa_status source_read_head(file_head *head, const char *path);
bool head_has(const file_head *self, size_t offset, const char *bytes, size_t size);

/* Whether it could be text, in UTF-16 or in any encoding that extends ASCII. */
bool head_is_text(const file_head *self);

#endif
