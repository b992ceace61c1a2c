/* Files of text, in any encoding, as UTF-8. */
#ifndef XARXA_DATA_FILES_ENCODING_H
#define XARXA_DATA_FILES_ENCODING_H

#include "base/text.h"
#include "data/files/source.h"

typedef struct {
    const char *name; /* iconv's, or NULL. Reading sets it, if the text is not UTF-8 */
    bool is_given;    /* or else it is only for text that is not Unicode */

    /* What reading found. */
    size_t stray_line;   /* the first that is not UTF-8, where that decided the encoding; else 0 */
    bool is_mostly_utf8; /* though it was not read as that */
} text_encoding;

/* Reads a file, gzipped or not, as UTF-8 without a byte-order mark. The caller frees it, after a
 * failure too. */
xarxa_status text_file_read_as(file_contents *text, const char *path, text_encoding *encoding);

static inline xarxa_status text_file_read(file_contents *text, const char *path)
{
    return text_file_read_as(text, path, &(text_encoding){0});
}

/* The same for the first lines of a large file, of which one may be `longest_line` bytes and still
 * be whole. Any other file gives no bytes. */
xarxa_status text_file_read_start(file_contents *text, const char *path, text_encoding *encoding,
                                  size_t longest_line);

/* The line, from 1, that has the byte at `offset`. */
size_t text_line_at(const char *text, size_t offset);

/* Says how the encoding was guessed, or that a given one seems wrong. A guess that nothing speaks
 * against is a warning only if it `matters`. */
xarxa_status text_encoding_note(text_builder *notes, const char *path,
                                const text_encoding *encoding, bool matters);

#endif
