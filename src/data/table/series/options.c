/* The options of a series: what they imply, and how they must agree with a model's. */
#include "data/forecast.h"
#include "data/table/series/series.h"

#include "base/sort.h"

#include <string.h>

static xarxa_status parse_quantiles(quantile_list *self, const char *text)
{
    folded_name item;
    self->count = 0;
    bool is_valid = true;
    for (const char *rest = text; is_valid && (rest = list_next_item(rest, &item));) {
        if (self->count == MAX_QUANTILES)
            return FAIL(XARXA_ERROR_USAGE, "`quantiles` has more than the limit of %d",
                        MAX_QUANTILES);
        double *level = &self->levels[self->count++];
        is_valid = text_parse_real(item.text, level) && (float)*level > 0 && (float)*level < 1;
    }
    sort_doubles(self->levels, (size_t)self->count);
    for (int i = 1; i < self->count; i++)
        is_valid &= self->levels[i] > self->levels[i - 1];
    if (is_valid && self->count > 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "`quantiles` needs different numbers between 0 and 1, such as 0.1,0.5,0.9, not "
                "'%.80s'",
                text);
}

xarxa_status table_read_series_options(table *self, bool is_saved)
{
    enum { LEAST_WINDOW = 14, HORIZONS = 2 };
    const xarxa_data_options *options = self->request->options;
    self->window = options->window;
    if (!is_saved && self->window == 0 &&
        (options->horizon > 0 || options->series || options->known)) {
        self->window = MAX(LEAST_WINDOW, MIN(options->horizon, INT32_MAX / HORIZONS) * HORIZONS);
        TRY(note_add(&self->data->notes, "chose `window=%d`\n", self->window));
    }
    if (request_reconstructs(self->request))
        return options->horizon || options->known || options->quantiles
                   ? FAIL(XARXA_ERROR_USAGE, "`task=reconstruct` forecasts nothing; leave out "
                                             "`horizon`, `known` and `quantiles`")
                   : XARXA_OK;
    self->horizon = MAX(options->horizon, self->window > 0);
    if (!is_saved && self->window == 0 && options->quantiles)
        return FAIL(XARXA_ERROR_USAGE, "`quantiles` needs `window=N`, the rows to forecast from");
    return options->quantiles ? parse_quantiles(&self->quantiles, options->quantiles) : XARXA_OK;
}

static bool has_column(const table *self, bool is_key)
{
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (is_key ? each->role == ROLE_SERIES : each->is_known)
            return true;
    return false;
}

/* A resumed run gives its own options again, so those may repeat the model's. */
static xarxa_status check_against_model(const table *self)
{
    const xarxa_data_options *options = self->request->options;
    quantile_list given = self->quantiles;
    if (options->quantiles)
        TRY(parse_quantiles(&given, options->quantiles));
    bool are_same = given.count == self->quantiles.count;
    for (int i = 0; are_same && i < given.count; i++)
        are_same = given.levels[i] == self->quantiles.levels[i];
    if (!are_same)
        return FAIL(XARXA_ERROR_USAGE, "the model was trained %s; leave the option out",
                    message_spell(self->quantiles.count > 0 ? "with other `quantiles`"
                                                            : "without `quantiles`")
                        .text);
    if (options->series && !has_column(self, true))
        return FAIL(XARXA_ERROR_USAGE, "the model was trained without `series`; give each series a "
                                       "file of its own, or train one with it");
    if (options->known && !has_column(self, false))
        return note_add(&self->data->notes,
                        WARNING NO_EFFECT("known", "the model has no column known in advance"));
    return XARXA_OK;
}

xarxa_status table_check_series_roles(const table *self)
{
    if (self->is_saved)
        return check_against_model(self);
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->is_known && each->role == ROLE_UNUSED)
            return FAIL(XARXA_ERROR_INPUT, "%s: column '%s' is in `known`, but is left out: %s",
                        self->request->path, each->name, message_spell(each->reason).text);
    return XARXA_OK;
}

xarxa_status table_review_known(const table *self)
{
    text_builder *notes = &self->data->notes;
    for (const column *each = self->columns; each < self->columns + self->count; each++) {
        if (!each->is_known || self->is_saved)
            continue;
        if (each->role == ROLE_UNUSED)
            TRY(note_add(notes, WARNING "%s: column '%s' is in `known`, but is left out: %s\n",
                         self->request->path, each->name, each->reason));
        else if (each->kind == KIND_NUMBER && 5 * each->missing > self->rows)
            TRY(note_add(notes,
                         WARNING "%s: column '%s' is in `known`, but is missing in %zu rows, which "
                                 "repeat the value before them; where it is none, write 0\n",
                         self->request->path, each->name, each->missing));
    }
    return XARXA_OK;
}

xarxa_status table_save_series(const table *self, json_t *saved)
{
    TRY(json_put(saved, "instants", json_true()));
    TRY(json_put(saved, "season", json_integer(self->data->samples.series->season)));
    if (self->quantiles.count == 0)
        return XARXA_OK;
    json_t *levels = json_array();
    TRY(json_put(saved, "quantiles", levels));
    for (int i = 0; i < self->quantiles.count; i++)
        TRY(json_push(levels, json_real(self->quantiles.levels[i])));
    return XARXA_OK;
}
