/* One .ts file, the format of sktime and aeon: comments, a header of @tags, and after @data a
 * sequence a line, with commas between steps, colons between channels, and any label last. */
#ifndef XARXA_DATA_FORMATS_TS_FILE_H
#define XARXA_DATA_FORMATS_TS_FILE_H

#include "base/string_set.h"
#include "data/data.h"
#include "data/files/source.h"

/* It starts zeroed, and is freed whether or not reading worked. */
typedef struct {
    task_kind task;
    int channels, steps; /* 0 where the header leaves them open */
    bool has_equal_lengths;
    string_set classes; /* as the header lists them */
} ts_header;

/* Whether the first line that is no comment has one of the format's own tags. `is_open` is set if
 * the text ends before such a line. */
bool ts_starts_text(const char *text, bool *is_open);

/* A place in a file's text, which is cut up as it is read. */
typedef struct {
    const char *path;
    char *rest;
    size_t number; /* of the latest line, from 1 */
} ts_lines;

/* The next line that is neither blank nor a comment, without blanks around it; NULL at the end. */
char *ts_next_line(ts_lines *self);

/* Leaves `lines` after @data. */
xarxa_status ts_read_header(ts_header *self, ts_lines *lines);

/* The targets of classes become numbers of `words`, for labels_match(). Without `with_targets` the
 * labels are passed over. */
xarxa_status ts_read_samples(sample_set *samples, string_set *words, const ts_header *header,
                             ts_lines *lines, bool with_targets);

#endif
