/* Plain text as samples. A token is stored for each character, and a label, which is the next one's
 * token. Sample i is the window of `context` of them from character i on, so samples overlap.
 *
 * A part lists windows that tile its stretch of the text. The last may run past the text's end,
 * where the labels are ignored. To train, each epoch draws as many from anywhere in the stretch. */
#ifndef XARXA_DATA_TEXT_TEXT_H
#define XARXA_DATA_TEXT_TEXT_H

#include "data/reader.h"
#include "data/text/alphabet.h"

extern const data_reader text_reader;

/* Whether a file that was taken for a table may be prose. */
bool head_looks_like_prose(const file_head *head);

/* ---- windows.c ---- */

/* Makes the samples of UTF-8 `text`, and divides them: the end validates. */
xarxa_status text_make_windows(xarxa_data *data, const read_request *request, const char *text,
                               const alphabet *alphabet);

#endif
