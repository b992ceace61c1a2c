/* A table's columns as a graph's inputs, and their encoding. On the way, a column is N x rows x 1,
 * with one row unless it is of a series. */
#include "onnx/export.h"

#include <math.h>
#include <string.h>

enum { ROW_AXIS = 1, INPUT_AXIS = 2, SECONDS_A_DAY = 86400 };

/* Columns that are encoded at once: one, or neighbours that are all numbers. */
typedef struct {
    writer *writer;
    const row_encoding *table;
    const encoded_column *columns;
    size_t count;
    const char *const *inputs;
    const char **lacks_known;
} column_run;

static int64_t rows_of(const row_encoding *table, const encoded_column *column)
{
    return (int64_t)(MAX(table->window, 1) + (column->is_known ? table->ahead : 0));
}

static const char *declare_column(writer *writer, const row_encoding *table,
                                  const encoded_column *column)
{
    static const char *const remarks[] = {
        [ENCODED_NUMBER] = "a number; NaN if it is missing",
        [ENCODED_CATEGORY] = "a category; one that training did not see is missing",
        [ENCODED_DATE] = "seconds from the start of 1970, on its own clock; NaN if it is missing"};
    const int type = column->kind == ENCODED_CATEGORY ? TYPE(STRING) : TYPE(DOUBLE);
    return writer_input(writer, (port){column->name,
                                       type,
                                       table->window > 0,
                                       {rows_of(table, column)},
                                       remarks[column->kind]});
}

static const char *add_axes(const column_run *self, const char *cells)
{
    return NODE(self->writer, "Unsqueeze", cells,
                self->table->window > 0 ? writer_list(self->writer, SIZES(INPUT_AXIS))
                                        : writer_list(self->writer, SIZES(ROW_AXIS, INPUT_AXIS)));
}

/* A category is its number, or -1. */
static const char *is_missing(const column_run *self, const char *cells)
{
    if (self->columns->kind == ENCODED_CATEGORY)
        return NODE(self->writer, "Less", cells, writer_index(self->writer, 0));
    return NODE(self->writer, "IsNaN", cells);
}

/* Each round looks twice as far back, so there is no loop in the graph. */
static const char *repeat_earlier(const column_run *self, const char *cells)
{
    writer *writer = self->writer;
    const int64_t rows = rows_of(self->table, self->columns);
    for (int64_t reach = 1; reach < rows; reach *= 2) {
        const char *start = node_slice(writer, cells, ROW_AXIS, 0, reach);
        const char *earlier = ALONG(writer, "Concat", ROW_AXIS, start,
                                    node_slice(writer, cells, ROW_AXIS, 0, rows - reach));
        cells = NODE(writer, "Where", is_missing(self, cells), earlier, cells);
    }
    return cells;
}

static const char *fill_missing(const column_run *self, const char *cells, const char *inputs)
{
    writer *writer = self->writer;
    const size_t each = self->columns->count;
    float *fill = writer_room(writer, self->count * each, sizeof *fill);
    for (size_t i = 0; fill && i < self->count; i++)
        memcpy(fill + i * each, self->columns[i].fill, each * sizeof *fill);
    const char *means = writer_reals(writer, fill, 1, &(int64_t){(int64_t)(self->count * each)});
    return NODE(writer, "Where", is_missing(self, cells), means, inputs);
}

static void check_rows_ahead(const column_run *self, const char *cells)
{
    writer *writer = self->writer;
    cells = node_slice(writer, cells, ROW_AXIS, (int64_t)self->table->window,
                       rows_of(self->table, self->columns));
    const char *flags =
        node_flatten(writer, node_cast(writer, is_missing(self, cells), TYPE(FLOAT)));
    const char *lacks =
        NODE(writer, "Greater", node_mean(writer, flags, 1, true), writer_scalar(writer, 0));
    *self->lacks_known = *self->lacks_known ? NODE(writer, "Or", *self->lacks_known, lacks) : lacks;
}

/* Of numbers, or of a date. */
static const char *read_doubles(const column_run *self)
{
    writer *writer = self->writer;
    const char **columns = (const char **)writer_room(writer, self->count + 1, sizeof(char *));
    if (!columns)
        return "";
    for (size_t i = 0; i < self->count; i++)
        columns[i] = add_axes(self, self->inputs[i]);
    const char *cells =
        self->count > 1 ? node_along(writer, "Concat", INPUT_AXIS, columns) : columns[0];
    for (size_t i = 0; self->columns->has_missing_numbers && i < self->table->missing_count; i++) {
        const char *is_listed = NODE(writer, "Equal", cells,
                                     writer_doubles(writer, &self->table->missing_numbers[i], 1));
        cells = NODE(writer, "Where", is_listed, writer_doubles(writer, &(double){NAN}, 1), cells);
    }
    if (self->columns->is_known)
        check_rows_ahead(self, cells);
    return repeat_earlier(self, cells);
}

static const char *less_offsets(const column_run *self, const char *values)
{
    writer *writer = self->writer;
    double *offsets = writer_room(writer, self->count, sizeof *offsets);
    for (size_t i = 0; offsets && i < self->count; i++)
        offsets[i] = self->columns[i].offset;
    if (self->table->has_offsets)
        values = NODE(writer, "Sub", values, writer_doubles(writer, offsets, self->count));
    return node_cast(writer, values, TYPE(FLOAT));
}

static const char *encode_numbers(const column_run *self)
{
    const char *cells = read_doubles(self);
    return fill_missing(self, cells, less_offsets(self, cells));
}

/* Of doubles. Runtimes have Floor for floats alone. */
static const char *round_down(writer *writer, const char *values)
{
    const char *whole = node_cast(writer, node_cast(writer, values, TYPE(INT64)), TYPE(DOUBLE));
    const char *is_above = node_cast(writer, NODE(writer, "Greater", whole, values), TYPE(DOUBLE));
    return NODE(writer, "Sub", whole, is_above);
}

static const char *encode_date(const column_run *self)
{
    writer *writer = self->writer;
    const size_t count = self->columns->count, periods = count / 2;
    const char *cells = read_doubles(self);
    const char *day =
        NODE(writer, "Div", cells, writer_doubles(writer, &(double){SECONDS_A_DAY}, 1));
    day = self->columns->has_time ? day : round_down(writer, day);
    const char *turns = NODE(writer, "Div", day, writer_doubles(writer, date_periods, periods));
    turns = NODE(writer, "Sub", turns, round_down(writer, turns));
    const char *angles = node_cast(
        writer, NODE(writer, "Mul", turns, writer_doubles(writer, &(double){2 * M_PI}, 1)),
        TYPE(FLOAT));
    const char *sines = NODE(writer, "Sin", angles), *cosines = NODE(writer, "Cos", angles);
    const char *parts =
        ALONG(writer, "Concat", INPUT_AXIS, less_offsets(self, day), sines, cosines);
    int64_t order[1 + 2 * COUNT_OF(date_periods)] = {0};
    for (size_t i = 1; i < count; i++)
        order[i] = (int64_t)((i + 1) / 2 + (i % 2 ? 0 : periods));
    return fill_missing(
        self, cells,
        ALONG(writer, "Gather", INPUT_AXIS, parts, writer_list(writer, order, (int64_t)count)));
}

static const char *number_categories(const column_run *self)
{
    writer *writer = self->writer;
    const string_list *spellings = &self->columns->spellings.list;
    const char **texts = (const char **)writer_room(writer, spellings->count, sizeof(char *));
    int64_t *numbers = writer_room(writer, spellings->count, sizeof *numbers);
    if (!texts || !numbers)
        return "";
    for (size_t i = 0; i < spellings->count; i++) {
        texts[i] = string_list_at(spellings, i);
        numbers[i] = self->columns->meanings[i];
    }
    const char *output = NODE(writer, "LabelEncoder", self->inputs[0]);
    writer_use_ml(writer);
    writer_texts(writer, "keys_strings", spellings->count, texts);
    writer_integers(writer, "values_int64s", spellings->count, numbers);
    writer_integer(writer, "default_int64", -1);
    return output;
}

static const char *encode_category(const column_run *self)
{
    writer *writer = self->writer;
    const char *cells = repeat_earlier(self, add_axes(self, number_categories(self)));
    const char *zero = writer_index(writer, 0), *one = writer_index(writer, 1);
    const char *all =
        NODE(writer, "Range", zero, writer_index(writer, (int64_t)self->columns->count), one);
    return fill_missing(self, cells,
                        node_cast(writer, NODE(writer, "Equal", cells, all), TYPE(FLOAT)));
}

static size_t run_length(const encoded_column *first, const encoded_column *end)
{
    const encoded_column *next = first + 1;
    while (first->kind == ENCODED_NUMBER && next < end && next->kind == ENCODED_NUMBER &&
           next->is_known == first->is_known)
        next++;
    return (size_t)(next - first);
}

/* `parts` gets the window's own rows of each run, and `known` all rows of the known ones. Returns
 * the number of runs. */
static size_t encode_runs(writer *writer, const row_encoding *table, const char *const *inputs,
                          const char **parts, const char **known, const char **lacks_known)
{
    static const char *(*const encoders[])(const column_run *) = {[ENCODED_NUMBER] = encode_numbers,
                                                                  [ENCODED_CATEGORY] =
                                                                      encode_category,
                                                                  [ENCODED_DATE] = encode_date};
    size_t runs = 0;
    for (size_t i = 0; i < table->count;) {
        const encoded_column *first = &table->columns[i];
        const column_run run = {writer,     table,
                                first,      run_length(first, table->columns + table->count),
                                inputs + i, lacks_known};
        const char *encoded = encoders[first->kind](&run);
        if (first->is_known)
            *known++ = encoded;
        parts[runs++] = first->is_known
                            ? node_slice(writer, encoded, ROW_AXIS, 0, (int64_t)table->window)
                            : encoded;
        i += run.count;
    }
    return runs;
}

const char *write_rows(writer *writer, const row_encoding *rows, const char **lacks_known)
{
    const size_t room = rows->count + 1;
    const char **inputs =
        (const char **)writer_room(writer, 3 * room + rows->copies, sizeof(char *));
    if (!inputs)
        return "";
    const char **known = inputs + room, **parts = known + room;
    for (size_t i = 0; i < rows->count; i++)
        inputs[i] = declare_column(writer, rows, &rows->columns[i]);
    /* No layer's name has a space. */
    writer_enter(writer, "the columns");
    const size_t runs = encode_runs(writer, rows, inputs, parts, known, lacks_known);
    const char *ahead = rows->copies > 0 ? node_along(writer, "Concat", INPUT_AXIS, known) : NULL;
    for (size_t copy = 0; copy < rows->copies; copy++) {
        const int64_t shift = (int64_t)row_encoding_shift(rows, copy);
        parts[runs + copy] =
            node_slice(writer, ahead, ROW_AXIS, shift, shift + (int64_t)rows->window);
    }
    return node_flatten(writer, node_along(writer, "Concat", INPUT_AXIS, parts));
}
