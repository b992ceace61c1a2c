/* Reads a large table to predict on through a window of its text. The layout and the columns are
 * settled in the first piece, and go on from one to the next.
 *
 * A piece ends well before its text does, so whatever looks ahead for the end of the table sees
 * what it would in the whole. */
#include "data/table/table.h"

#include <string.h>
#include <sys/stat.h>

/* The first piece has more than the survey reads, and the margin is several of the longest cells.
 */
enum { BLOCK_BYTES = 8 << 20, PIECE_BYTES = 12 << 20, MARGIN_BYTES = 8 << 20, LARGE = 32 << 20 };

/* Pieces are whole batches of the usual size, so that their ends change no answer's rounding. */
enum { ROWS_TOGETHER = 64 };

struct table_pieces {
    byte_source source;
    char *block; /* begins with the part of a line that was read, and not yet passed on */
    size_t carried;
    bool has_ended;
    const char *end; /* of this piece's rows; NULL for the last */
    size_t rows_before;

    /* From the second piece on. */
    table table;
    table_dialect dialect;
    read_request request;
    xarxa_data_options options;
};

void table_pieces_free(table_pieces *self)
{
    if (!self)
        return;
    source_close(&self->source);
    free(self->block);
    table_free(&self->table);
    missing_list_free(&self->dialect.missing);
    free(self);
}

/* Appends whole lines to `text`, which has room for a block. It appends none if a line is longer.
 */
static xarxa_status read_lines(table_pieces *self, file_contents *text)
{
    size_t size;
    TRY(self->source.read(&self->source, self->block + self->carried, BLOCK_BYTES - self->carried,
                          &size));
    size += self->carried;
    self->has_ended = size < BLOCK_BYTES;
    size_t whole = size;
    while (!self->has_ended && whole > 0 && self->block[whole - 1] != '\n')
        whole--;
    memcpy(text->bytes + text->size, self->block, whole);
    text->size += whole;
    text->bytes[text->size] = 0;
    self->carried = size - whole;
    memmove(self->block, self->block + whole, self->carried);
    return XARXA_OK;
}

/* One stray byte decides the encoding of a whole file, so this takes a pass over it. */
static xarxa_status check_text(table_pieces *self, file_contents *text, bool *suits)
{
    size_t total = 0;
    for (*suits = true; *suits && !self->has_ended; total += text->size) {
        text->size = 0;
        TRY(read_lines(self, text));
        const char *lines = (const char *)text->bytes;
        *suits = (text->size > 0 || self->has_ended) && strcspn(lines, "\x1A") == text->size &&
                 text_is_utf8(lines);
    }
    *suits &= total >= LARGE;
    text->size = self->carried = 0;
    self->has_ended = false;
    return source_seek(&self->source, 0);
}

static xarxa_status fill(table_pieces *self, file_contents *text)
{
    while (!self->has_ended && text->size < PIECE_BYTES + MARGIN_BYTES) {
        const size_t size = text->size;
        TRY(read_lines(self, text));
        if (text->size == size && !self->has_ended)
            return FAIL(XARXA_ERROR_IO, "%s: the file changed while it was read; try again",
                        self->source.name);
    }
    self->end = self->has_ended ? NULL : (const char *)text->bytes + PIECE_BYTES;
    return XARXA_OK;
}

static xarxa_status start(table_pieces *self, file_contents *text, const char *path, bool *suits)
{
    TRY(source_open(&self->source, path));
    if (self->source.most < LARGE)
        return XARXA_OK;
    TRY(ALLOCATE(self->block, BLOCK_BYTES));
    TRY(ALLOCATE(text->bytes, PIECE_BYTES + MARGIN_BYTES + BLOCK_BYTES + 1));
    TRY(check_text(self, text, suits));
    if (!*suits)
        return XARXA_OK;
    TRY(fill(self, text));
    const size_t mark = text_mark_length((const char *)text->bytes);
    memmove(text->bytes, text->bytes + mark, (text->size -= mark) + 1);
    return XARXA_OK;
}

xarxa_status table_start_pieces(table *self, const json_t *saved)
{
    const read_request *request = self->request;
    const xarxa_data_options *options = request->options;
    struct stat facts;
    if (!request->rest || !saved || number_at(saved, "window") != 0 || self->encoding.is_given ||
        options->limit != 0 || options->validation || stat(request->path, &facts) != 0 ||
        !S_ISREG(facts.st_mode))
        return XARXA_OK;
    TRY(ALLOCATE(*request->rest, 1));
    bool suits = false;
    TRY(start(*request->rest, &self->text, request->path, &suits));
    self->pieces = suits ? *request->rest : NULL;
    if (suits)
        return XARXA_OK;
    free(self->text.bytes);
    self->text = (file_contents){0};
    table_pieces_free(*request->rest);
    *request->rest = NULL;
    return XARXA_OK;
}

bool table_piece_is_full(const table *self)
{
    const char *end = self->pieces ? self->pieces->end : NULL, *next = self->reader.next.text;
    return end && next >= end &&
           (self->rows % ROWS_TOGETHER == 0 || next >= end + MARGIN_BYTES / 4);
}

bool table_text_is_cut(const table *self)
{
    return self->pieces && self->pieces->end;
}

void table_suspend(table *self)
{
    table_pieces *pieces = self->pieces;
    text_builder *notes = &self->data->notes;
    if (notes->text)
        notes->text[notes->length = 0] = '\0';
    pieces->options = *self->request->options;
    pieces->request = *self->request;
    pieces->request.options = &pieces->options;
    pieces->request.head = NULL;
    pieces->dialect = *self->dialect;
    pieces->table = *self;
    pieces->table.request = &pieces->request;
    pieces->table.dialect = &pieces->dialect;
    *self->dialect = (table_dialect){0};
    *self = (table){0};
}

static xarxa_status read_next_rows(table_pieces *self)
{
    table *table = &self->table;
    file_contents *text = &table->text;
    const text_place next = table->reader.next;
    text->size -= (size_t)(next.text - (const char *)text->bytes);
    memmove(text->bytes, next.text, text->size + 1);
    TRY(fill(self, text));
    table->layout.body = (text_place){(const char *)text->bytes, next.line};
    self->rows_before += table->rows;
    table->rows = 0;
    record_reader_free(&table->reader);
    table_start_lines(table);
    return table_read_body(table);
}

static xarxa_status make_data(xarxa_data *data, table_pieces *self)
{
    table *table = &self->table;
    table->data = data;
    data->format = "table";
    data->samples.first_number = self->rows_before;
    TRY(text_copy(&data->samples.origin, self->request.path));
    TRY(table_give_kept(table));
    table_settle_centuries(table);
    TRY(table_make_targets(table));
    TRY(data_split(data, &self->options, DATA_FOR_PREDICTION));
    TRY(table_make_inputs(table));
    TRY(data_finish(data, &self->options, DATA_FOR_PREDICTION));
    if (self->end)
        return XARXA_OK;
    table->rows += self->rows_before; /* as the columns' counts are of all pieces */
    return table_describe(table);
}

xarxa_status table_pieces_next(xarxa_data **data, table_pieces **self)
{
    table_pieces *pieces = *self;
    *data = NULL;
    do
        TRY(read_next_rows(pieces));
    while (pieces->table.rows == 0 && pieces->end);
    if (pieces->table.rows > 0) {
        TRY(ALLOCATE(*data, 1));
        TRY(make_data(*data, pieces));
    }
    if (!pieces->end) {
        table_pieces_free(pieces);
        *self = NULL;
    }
    return XARXA_OK;
}
