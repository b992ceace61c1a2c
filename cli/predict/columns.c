/* The columns that options add to predictions, and the choice among all of them. What is added
 * comes after the usual columns, and gives way where it would have the name of one. */
#include "predictions.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { COLUMNS_LISTED = 30 };

xarxa_status output_columns_check(const predictions *self)
{
    const settings *settings = self->answers.settings;
    const bool is_array = settings->out && text_ends_with(settings->out, ".npy");
    if (settings->probabilities && self->top == 0 && self->verdict != VERDICT_LABELS)
        return FAIL(XARXA_ERROR_USAGE, "--probabilities are of classes, and %s",
                    self->answers.raw ? "--raw and --layer give a layer's values"
                                      : "this model predicts numbers");
    if (settings->options.data.keep && is_array)
        return FAIL(XARXA_ERROR_USAGE,
                    "--keep copies text, which an .npy file cannot hold; write a .csv");
    if (settings->columns && (is_array || (settings->json && !settings->out)))
        return FAIL(XARXA_ERROR_USAGE,
                    "--columns is for CSV; leave it out, or give --out FILE.csv");
    if (is_array)
        note_if_given(settings, "probabilities", "an .npy file always has them");
    return XARXA_OK;
}

/* `places` has each column's, by its name. */
static xarxa_status add(predictions *self, json_t *places, output_column added, const char *name)
{
    const char *mark = added.shows == SHOWS_KEPT    ? "kept"
                       : added.shows == SHOWS_SHARE ? "probability"
                                                    : "of the forecast";
    TRY(text_copy(&added.name, name));
    text_repair_utf8(added.name);
    while (added.shows >= SHOWS_KEPT && json_object_get(places, added.name)) {
        char *taken = added.name;
        const xarxa_status status = text_format(&added.name, "%s (%s)", taken, mark);
        free(taken);
        TRY(status);
    }
    self->columns[self->column_count++] = added;
    return json_put(places, added.name, json_integer((json_int_t)self->column_count - 1));
}

static size_t share_count(const predictions *self)
{
    if (self->verdict == VERDICT_LABELS)
        return self->answers.width;
    return self->answers.settings->probabilities ? xarxa_model_class_count(self->answers.model) : 0;
}

/* What a forecast of a series is for: its "series", or its "dates". */
static json_t *forecast_fact(const predictions *self, size_t sample, const char *key)
{
    return json_object_get(json_array_get(self->answers.forecasts, sample), key);
}

static xarxa_status add_of_forecasts(predictions *self, json_t *places)
{
    size_t keys = 0;
    const char *name;
    const json_t *value;
    json_object_foreach(forecast_fact(self, 0, "series"), name, value)
    {
        TRY(add(self, places, (output_column){.shows = SHOWS_SERIES, .index = keys++}, name));
    }
    for (size_t i = 0, count = json_array_size(forecast_fact(self, 0, "dates")); i < count; i++) {
        short_text dated = {"date"};
        if (count > 1)
            snprintf(dated.text, sizeof dated.text, "date+%zu", i + 1);
        TRY(add(self, places, (output_column){.shows = SHOWS_DATE, .index = i}, dated.text));
    }
    return XARXA_OK;
}

static xarxa_status add_all(predictions *self, json_t *places)
{
    const answers *all = &self->answers;
    const size_t kept = json_array_size(all->kept);
    short_text storage;
    TRY(ALLOCATE(self->cells, kept));
    TRY(ALLOCATE(self->columns, SHOWS_VALUE + all->width + kept + share_count(self) +
                                    json_object_size(forecast_fact(self, 0, "series")) +
                                    json_array_size(forecast_fact(self, 0, "dates"))));
    TRY(add(self, places, (output_column){.shows = SHOWS_INPUT}, "input"));
    if (all->steps > 0)
        TRY(add(self, places, (output_column){.shows = SHOWS_STEP}, "step"));
    if (self->top > 0) {
        TRY(add(self, places, (output_column){.shows = SHOWS_CLASS}, "class"));
        TRY(add(self, places, (output_column){.shows = SHOWS_PROBABILITY}, "probability"));
    }
    if (self->verdict == VERDICT_LABELS)
        TRY(add(self, places, (output_column){.shows = SHOWS_LABELS}, "labels"));
    for (size_t i = 0; self->top == 0 && self->verdict != VERDICT_LABELS && i < all->width; i++)
        TRY(add(self, places, (output_column){.shows = SHOWS_VALUE, .index = i},
                predictions_column(self, i, &storage)));
    if (self->verdict == VERDICT_ANOMALY && !isnan(self->threshold))
        TRY(add(self, places, (output_column){.shows = SHOWS_ANOMALY}, "anomaly"));
    for (size_t i = 0; i < kept; i++)
        TRY(add(self, places, (output_column){.shows = SHOWS_KEPT, .index = i},
                json_string_value(json_array_get(all->kept, i))));
    for (size_t i = 0; i < share_count(self); i++)
        TRY(add(self, places, (output_column){.shows = SHOWS_SHARE, .index = i},
                predictions_class(self, i, &storage)));
    return add_of_forecasts(self, places);
}

static xarxa_status refuse_name(const predictions *self, const char *name)
{
    error_set("--columns: the predictions have no column '%s'", name);
    suggestion nearest = {.word = name};
    for (size_t i = 0; i < self->column_count; i++) {
        suggestion_consider(&nearest, self->columns[i].name);
        if (i <= COLUMNS_LISTED)
            error_append("%s%.60s", i ? ", " : ", only ",
                         i < COLUMNS_LISTED ? self->columns[i].name : "...");
    }
    if (!suggestion_offer(&nearest))
        error_append("; --keep and --probabilities add more");
    return XARXA_ERROR_USAGE;
}

/* Adds to `chosen` what an item of --columns means. A name may itself have an '='. */
static xarxa_status choose_item(predictions *chosen, const predictions *all, const json_t *places,
                                char *item)
{
    const char *source = item;
    char *equals = strchr(item, '=');
    if (!json_object_get(places, item) && equals) {
        *equals = '\0';
        source = equals + 1;
    }
    const json_t *place = json_object_get(places, source);
    for (size_t i = 0; !place && i < all->column_count; i++) /* as --keep finds it */
        if (all->columns[i].shows == SHOWS_KEPT && text_same_word(all->columns[i].name, source))
            place = json_object_get(places, all->columns[i].name);
    if (!place)
        return refuse_name(all, source);
    output_column *added = &chosen->columns[chosen->column_count++];
    *added = all->columns[json_integer_value(place)];
    added->name = NULL;
    return text_copy(&added->name, item);
}

static void free_columns(predictions *self)
{
    for (size_t i = 0; i < self->column_count; i++)
        free(self->columns[i].name);
    free(self->columns);
}

static xarxa_status choose_listed(predictions *self, const json_t *places, const char *given)
{
    char *list, *rest;
    TRY(text_copy(&list, given));
    predictions chosen = {0};
    xarxa_status status = ALLOCATE(chosen.columns, strlen(list));
    for (char *item = strtok_r(list, ",", &rest); status == XARXA_OK && item;
         item = strtok_r(NULL, ",", &rest))
        status = choose_item(&chosen, self, places, item + strspn(item, " "));
    if (status == XARXA_OK && chosen.column_count == 0)
        status = refuse_name(self, given);
    free(list);
    free_columns(self);
    self->columns = chosen.columns;
    self->column_count = chosen.column_count;
    return status;
}

xarxa_status output_columns_choose(predictions *self)
{
    const settings *settings = self->answers.settings;
    if (!settings->probabilities && !settings->columns && !settings->options.data.keep &&
        !self->answers.forecasts && self->verdict == VERDICT_NONE)
        return XARXA_OK;
    json_t *places = json_object();
    xarxa_status status = add_all(self, places);
    if (status == XARXA_OK && settings->columns)
        status = choose_listed(self, places, settings->columns);
    json_decref(places);
    return status;
}

void output_columns_free(predictions *self)
{
    free_columns(self);
    free((void *)self->cells);
}

static void find_cells(const predictions *self, size_t sample)
{
    const char *text = answers_name(&self->answers, sample);
    for (size_t i = 0; i < json_array_size(self->answers.kept); i++)
        self->cells[i] = text += strlen(text) + 1;
}

/* A lone output is the probability of the second of two. One that was fitted with `mse` can stray a
 * little past either end. */
static float share_of(const predictions *self, const float *row, size_t class)
{
    const float share = self->answers.width > 1 || self->verdict == VERDICT_LABELS ? row[class]
                        : class                                                    ? row[0]
                                                                                   : 1 - row[0];
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

/* A series' value in one of its columns, or a date; empty for one that is not known. */
static const char *forecast_cell(const predictions *self, const output_column *column,
                                 size_t sample)
{
    json_t *keys = forecast_fact(self, sample, "series");
    void *key = json_object_iter(keys);
    for (size_t i = 0; key && i < column->index; i++)
        key = json_object_iter_next(keys, key);
    const char *text = json_string_value(
        column->shows == SHOWS_SERIES
            ? json_object_iter_value(key)
            : json_array_get(forecast_fact(self, sample, "dates"), column->index));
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
        predictions_write_value(self, stream, row, column->index);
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
        fprintf(stream, "%.*g", FLT_DECIMAL_DIG, share_of(self, row, column->index));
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

xarxa_status output_columns_write_csv(predictions *self, FILE *stream)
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

static xarxa_status extend(const predictions *self, json_t *row, size_t sample, int step)
{
    const answers *block = &self->answers;
    find_cells(self, sample);
    if (json_array_size(block->kept) > 0)
        TRY(json_put(row, "kept", json_object()));
    for (size_t i = 0; i < json_array_size(block->kept); i++)
        TRY(json_put(json_object_get(row, "kept"),
                     json_string_value(json_array_get(block->kept, i)), json_text(self->cells[i])));
    if (share_count(self) > 0)
        TRY(json_put(row, "probabilities", json_object()));
    for (size_t i = 0; i < share_count(self); i++) {
        short_text storage;
        TRY(json_put(json_object_get(row, "probabilities"), predictions_class(self, i, &storage),
                     json_figure(share_of(self, answers_row(block, sample, step), i))));
    }
    return XARXA_OK;
}

json_t *output_columns_extend(const predictions *self, json_t *row, size_t sample, int step)
{
    if (!self->columns || extend(self, row, sample, step) == XARXA_OK)
        return row;
    json_decref(row);
    return NULL;
}
