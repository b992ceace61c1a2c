/* The columns of the predictions' CSV, and the choice among them. What options add comes after the
 * usual columns, and gives way where it would have the name of one. */
#include "predictions.h"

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

static xarxa_status add_of_forecasts(predictions *self, json_t *places)
{
    size_t keys = 0;
    const char *name;
    const json_t *value;
    json_object_foreach(answers_forecast(&self->answers, 0, "series"), name, value)
    {
        TRY(add(self, places, (output_column){.shows = SHOWS_SERIES, .index = keys++}, name));
    }
    for (size_t i = 0, count = json_array_size(answers_forecast(&self->answers, 0, "dates"));
         i < count; i++) {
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
    TRY(ALLOCATE(self->columns,
                 SHOWS_VALUE + all->width + kept + predictions_probability_count(self) +
                     json_object_size(answers_forecast(&self->answers, 0, "series")) +
                     json_array_size(answers_forecast(&self->answers, 0, "dates"))));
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
    for (size_t i = 0; i < predictions_probability_count(self); i++)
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
    if (settings->out ? !self->answers.are_named : settings->json)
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
