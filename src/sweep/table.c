/* A sweep's table: its rows, made of the trials, and its CSV. */
#include "sweep/sweep.h"

#include "base/csv.h"
#include "base/sort.h"

#include <math.h>
#include <string.h>

/* The figures of a row, in the CSV's order. */
static const struct {
    const char *key;
    bool derived; /* it is not a median of the trials' */
} figures[] = {
    {"runs", true},
    {"train_seconds", false},
    {"train_seconds_min", true},
    {"train_seconds_max", true},
    {"spread", true},
    {"speedup", true},
    {"samples_per_second", false},
    {"epochs", false},
    {"train_loss", false},
    {"val_loss", false},
    {"val_accuracy", false},
    {"val_iou", false},
    {"val_rmse", false},
    {"joules", false},
    {"watts", false},
    {"joules_per_sample", false},
    {"memory_bytes", false},
    {"device_memory_bytes", false},
};

static const char *const texts[] = {"machine",       "hardware",      "power_mode",
                                    "energy_sensor", "energy_reason", "error"};

/* ---- Rows ---- */

/* Sorts the trials' figures into `values`. NaN unless every trial has one. */
static double median(double *values, const json_t *trials, const char *key)
{
    const size_t count = json_array_size(trials);
    for (size_t i = 0; i < count; i++) {
        values[i] = number_at(json_array_get(trials, i), key);
        if (isnan(values[i]))
            return NAN;
    }
    sort_doubles(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static xarxa_status add_figures(json_t *row, const json_t *trials, double *values)
{
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        TRY(json_put(
            row, figures[i].key,
            json_figure(figures[i].derived ? NAN : median(values, trials, figures[i].key))));
    const size_t count = json_array_size(trials);
    TRY(json_put(row, "runs", json_integer((json_int_t)count)));
    const double seconds = median(values, trials, "train_seconds");
    if (isnan(seconds))
        return XARXA_OK;
    TRY(json_put(row, "train_seconds_min", json_figure(values[0])));
    TRY(json_put(row, "train_seconds_max", json_figure(values[count - 1])));
    return json_put(row, "spread",
                    json_figure(count > 1 ? (values[count - 1] - values[0]) / seconds : NAN));
}

static const char *first_text(const json_t *objects, const char *key)
{
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (*text_at(json_array_get(objects, i), key))
            return text_at(json_array_get(objects, i), key);
    return NULL;
}

xarxa_status table_add_row(json_t *rows, const json_t *trials)
{
    json_t *row = json_object();
    TRY(json_push(rows, row));
    TRY(json_put(row, "options", json_copy(json_object_get(json_array_get(trials, 0), "options"))));
    double *values;
    TRY(ALLOCATE(values, json_array_size(trials)));
    const xarxa_status status = add_figures(row, trials, values);
    free(values);
    TRY(status);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(json_put(row, texts[i], json_text(first_text(trials, texts[i]))));
    json_t *folders = json_array();
    TRY(json_put(row, "folders", folders));
    for (size_t i = 0; i < json_array_size(trials); i++)
        TRY(json_push(folders, json_text(text_at(json_array_get(trials, i), "out"))));
    return XARXA_OK;
}

xarxa_status table_add_speedups(json_t *rows)
{
    double first = NAN;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const double seconds = number_at(row, "train_seconds");
        first = isnan(first) ? seconds : first;
        TRY(json_put(row, "speedup", json_figure(first / seconds)));
    }
    return XARXA_OK;
}

/* ---- Cells ---- */

const char *table_column_name(const json_t *table, size_t index)
{
    return json_string_value(json_array_get(json_object_get(table, "columns"), index));
}

bool table_has_column(const json_t *table, const char *name)
{
    for (size_t i = 0; table_column_name(table, i); i++)
        if (strcmp(table_column_name(table, i), name) == 0)
            return true;
    return false;
}

const char *table_option_cell(const json_t *row, const char *name, const char *missing)
{
    const char *value = row ? text_at(json_object_get(row, "options"), name) : name;
    return *value ? value : missing;
}

/* A NULL row is the header. */
static void write_csv_row(FILE *stream, const json_t *table, const json_t *row)
{
    for (size_t i = 0; table_column_name(table, i); i++) {
        csv_write_cell(stream, table_option_cell(row, table_column_name(table, i), ""));
        fputc(',', stream);
    }
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        const double value = number_at(row, figures[i].key);
        /* The epochs that were run can be fewer than those asked for. */
        const char *suffix = table_has_column(table, figures[i].key) ? "_run" : "";
        if (row)
            fputs(isnan(value) ? "" : text_real(value, 12).text, stream);
        else
            fprintf(stream, "%s%s", figures[i].key, suffix);
        fputc(',', stream);
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!table_has_column(table, texts[i])) {
            csv_write_cell(stream, row ? text_at(row, texts[i]) : texts[i]);
            fputc(i + 1 < COUNT_OF(texts) ? ',' : '\n', stream);
        }
}

xarxa_status table_write_csv(FILE *stream, const void *table)
{
    const json_t *rows = json_object_get(table, "rows");
    write_csv_row(stream, table, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_csv_row(stream, table, json_array_get(rows, i));
    return XARXA_OK;
}
