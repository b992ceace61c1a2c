/* Prints a sweep's table. */
#include "command.h"
#include "energy.h"
#include "sweep/sweep.h"

#include <math.h>
#include <string.h>

static short_text percent_text(double share)
{
    short_text result;
    snprintf(result.text, sizeof result.text, "%.2f%%", 100 * share);
    return result;
}

static short_text ratio_text(double ratio)
{
    short_text result;
    snprintf(result.text, sizeof result.text, ratio < 0.1 ? "%.2gx" : "%.2fx", ratio);
    return result;
}

static short_text figure_text(double value)
{
    return text_real(value, 4);
}

static short_text memory_text(double bytes)
{
    return text_bytes((size_t)fmin(fmax(bytes, 0), 1e18));
}

/* The figures of a row that the text shows. */
static const struct {
    const char *key, *title;
    short_text (*format)(double value);
} figures[] = {
    {"train_seconds", "time", duration_text}, {"spread", "spread", percent_text},
    {"speedup", "speed-up", ratio_text},      {"samples_per_second", "samples/s", text_count},
    {"val_loss", "val_loss", figure_text},    {"val_accuracy", "accuracy", percent_text},
    {"val_iou", "IoU", percent_text},         {"val_rmse", "RMSE", figure_text},
    {"joules", "energy", joules_text},        {"watts", "watts", figure_text},
    {"memory_bytes", "memory", memory_text},  {"device_memory_bytes", "on device", memory_text},
};

/* The width of a figure's column; 0 if the text leaves it out. */
static int figure_width(const json_t *rows, size_t figure)
{
    int width = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const double value = number_at(json_array_get(rows, i), figures[figure].key);
        if (!isnan(value))
            width = MAX(width, text_width(figures[figure].format(value).text));
    }
    return width > 0 ? MAX(width, text_width(figures[figure].title)) : 0;
}

static void print_row(const json_t *table, const json_t *row, const int *widths)
{
    for (size_t i = 0; table_column_name(table, i); i++) {
        fputs(i > 0 ? "  " : "", stdout);
        print_padded(stdout, table_option_cell(row, table_column_name(table, i), "-"),
                     widths[COUNT_OF(figures) + i]);
    }
    const char *error = text_at(row, "error");
    for (size_t i = 0; i < COUNT_OF(figures) && !*error; i++) {
        const double value = number_at(row, figures[i].key);
        if (widths[i] > 0)
            printf("  %*s", widths[i],
                   !row           ? figures[i].title
                   : isnan(value) ? "-"
                                  : figures[i].format(value).text);
    }
    fputs(*error ? "  failed: " : "", stdout);
    print_text(stdout, error);
    putchar('\n');
}

static void print_footnote(const json_t *rows, const char *label, const char *key)
{
    const char *before = "";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *text = text_at(json_array_get(rows, i), key);
        bool is_new = *text != '\0';
        for (size_t j = 0; j < i && is_new; j++)
            is_new = strcmp(text, text_at(json_array_get(rows, j), key)) != 0;
        if (is_new) {
            fputs(*before ? before : label, stdout);
            print_text(stdout, text);
            before = "; ";
        }
    }
    fputs(*before ? "\n" : "", stdout);
}

xarxa_status print_sweep(json_t *table, const settings *settings)
{
    if (settings->json)
        return print_json(json_incref(table));
    if (settings->csv)
        return table_write_csv(stdout, table);
    const json_t *rows = json_object_get(table, "rows");
    int *widths;
    TRY(ALLOCATE(widths, COUNT_OF(figures) + json_array_size(json_object_get(table, "columns"))));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        widths[i] = figure_width(rows, i);
    for (size_t i = 0; table_column_name(table, i); i++)
        for (size_t row = 0; row <= json_array_size(rows); row++) { /* and the header */
            const char *cell =
                table_option_cell(json_array_get(rows, row), table_column_name(table, i), "-");
            widths[COUNT_OF(figures) + i] = MAX(widths[COUNT_OF(figures) + i], text_width(cell));
        }
    print_row(table, NULL, widths);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(table, json_array_get(rows, i), widths);
    free(widths);
    print_footnote(rows, "energy by ", "energy_sensor");
    print_footnote(rows, "energy not measured: ", "energy_reason");
    if (!table_has_column(table, "power_mode"))
        print_footnote(rows, "power mode ", "power_mode");
    return XARXA_OK;
}
