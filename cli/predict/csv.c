/* Writes predictions as CSV, in the columns that were chosen. */
#include "base/csv.h"
#include "predictions.h"

#include <float.h>
#include <math.h>
#include <string.h>

void predictions_write_cell(predictions *self, FILE *stream, const char *text)
{
    const settings *settings = self->answers.settings;
    (settings->verbatim ? csv_write_verbatim : csv_write_cell)(stream, text);
    if (settings->verbatim || self->has_guarded_text || !csv_is_like_formula(text))
        return;
    self->has_guarded_text = true;
    char note[192];
    snprintf(note, sizeof note,
             "%.60s is written after an apostrophe, since a spreadsheet would take it for a "
             "formula; --verbatim leaves such text unchanged",
             text);
    print_notes(settings, note);
}

static void write_value(const predictions *self, FILE *stream, const float *row, size_t index)
{
    const answers *block = &self->answers;
    fprintf(stream, "%.*g", block->offsets ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG,
            answers_value(block, row, index));
}

static void find_cells(const predictions *self, size_t sample)
{
    const char *text = answers_name(&self->answers, sample);
    for (size_t i = 0; i < json_array_size(self->answers.kept); i++)
        self->cells[i] = text += strlen(text) + 1;
}

/* A series' value in one of its columns, or a date; empty for one that is not known. */
static const char *forecast_cell(const predictions *self, const output_column *column,
                                 size_t sample)
{
    json_t *keys = answers_forecast(&self->answers, sample, "series");
    void *key = json_object_iter(keys);
    for (size_t i = 0; key && i < column->index; i++)
        key = json_object_iter_next(keys, key);
    const char *text = json_string_value(
        column->shows == SHOWS_SERIES
            ? json_object_iter_value(key)
            : json_array_get(answers_forecast(&self->answers, sample, "dates"), column->index));
    return text ? text : "";
}

typedef struct {
    size_t sample, rank;
    int step;
} line_place;

static xarxa_status write_column(predictions *self, FILE *stream, const output_column *column,
                                 line_place at)
{
    const float *row = answers_row(&self->answers, at.sample, at.step);
    short_text storage;
    const char *labels;
    switch (column->shows) {
    case SHOWS_INPUT:
        predictions_write_cell(self, stream, answers_name(&self->answers, at.sample));
        break;
    case SHOWS_STEP:
        fprintf(stream, "%d", at.step);
        break;
    case SHOWS_CLASS:
        predictions_write_cell(self, stream,
                               predictions_class(self, self->ranks[at.rank].class, &storage));
        break;
    case SHOWS_PROBABILITY:
        fprintf(stream, "%.6g", self->ranks[at.rank].score);
        break;
    case SHOWS_LABELS:
        TRY(verdict_list_labels(self, row, &labels));
        if (self->column_count == 1 && !*labels)
            fputs("\"\"", stream);
        predictions_write_cell(self, stream, labels);
        break;
    case SHOWS_ANOMALY:
        fputc(*row > self->threshold ? '1' : '0', stream);
        break;
    case SHOWS_VALUE:
        write_value(self, stream, row, column->index);
        break;
    case SHOWS_KEPT:
        /* A line with nothing on it would be no row. */
        if (self->column_count == 1 && !*self->cells[column->index])
            fputs("\"\"", stream);
        predictions_write_cell(self, stream, self->cells[column->index]);
        break;
    case SHOWS_SERIES:
    case SHOWS_DATE:
        predictions_write_cell(self, stream, forecast_cell(self, column, at.sample));
        break;
    case SHOWS_SHARE:
        fprintf(stream, "%.*g", FLT_DECIMAL_DIG, predictions_probability(self, row, column->index));
        break;
    }
    return XARXA_OK;
}

static xarxa_status write_lines(predictions *self, FILE *stream, line_place at)
{
    if (self->top > 0)
        predictions_rank(self, answers_row(&self->answers, at.sample, at.step));
    for (at.rank = 0; at.rank < MAX(self->top, 1); at.rank++)
        for (size_t i = 0; i < self->column_count; i++) {
            TRY(write_column(self, stream, &self->columns[i], at));
            fputc(i + 1 < self->column_count ? ',' : '\n', stream);
        }
    return XARXA_OK;
}

xarxa_status predictions_write_csv(predictions *self, FILE *stream)
{
    const answers *block = &self->answers;
    for (size_t i = 0; block->first == 0 && i < self->column_count; i++) {
        predictions_write_cell(self, stream, self->columns[i].name);
        fputc(i + 1 < self->column_count ? ',' : '\n', stream);
    }
    for (size_t sample = 0; sample < block->count; sample++) {
        find_cells(self, sample);
        for (int step = 0; step < block->lengths[sample]; step++)
            TRY(write_lines(self, stream, (line_place){.sample = sample, .step = step}));
    }
    return XARXA_OK;
}
