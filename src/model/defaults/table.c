/* The default for a table's rows, and for other lists of features: ramps, and two hidden layers.
 * The constants were chosen on nine tables, of 200 to 15,000 rows; docs/defaults.md has the rules.
 */
#include "model/defaults/defaults.h"

#include "data/stored.h"
#include "model/create/ramps.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_BINS = 128,
    STAIRCASE_RAMPS = 2048, /* of all numbers together */
    CATEGORY_RAMPS = 512,   /* of all categories, beyond a few for each */
    EMBEDDING = 16,
    FEW_ROWS = 256,
    LEAST_STEPS = 2500,
    MOST_EPOCHS = 300,
};

/* Multiplications of the forward passes: about a minute of two cores with AVX-512. */
static const double most_work = 8e11;

typedef struct {
    size_t rows, fields, inputs;
    int ramps, bins, least, width;
    bool embeds; /* some categories are too rare for a ramp */
} table_design;

static size_t count_categories(const input_survey *survey, int least)
{
    const sample_set *samples = survey->part->samples;
    size_t count = 0;
    for (size_t field = 0; field < stored_fields(samples); field++)
        for (size_t input = stored_bound(samples, field);
             stored_is_category(samples, field) && input < stored_bound(samples, field + 1);
             input++)
            count += survey_category_rows(survey, input) >= least;
    return count;
}

static xarxa_status design(table_design *self, const input_survey *survey)
{
    const sample_set *samples = survey->part->samples;
    *self = (table_design){.rows = survey->part->count,
                           .fields = stored_fields(samples),
                           .inputs = shape_size(samples->shape),
                           .least = 1};
    self->width = self->rows < FEW_ROWS ? 128 : 256;
    const size_t room = STAIRCASE_RAMPS / MAX(survey->numbers, 1);
    self->bins = (int)MIN(MIN(room, (size_t)sqrt((double)self->rows)), MOST_BINS);
    self->bins = self->bins < 4 ? 1 : self->bins;
    while (count_categories(survey, self->least) > CATEGORY_RAMPS + 8 * self->fields)
        self->least *= 2;
    self->embeds = self->least > 1;
    TRY(ramps_count(&self->ramps, survey, self->bins, self->least));
    self->ramps = MAX(self->ramps, 1);
    return XARXA_OK;
}

/* A linear layer on a table's fields is a lookup, and so a narrow one is the sum of an embedding of
 * each category. */
static xarxa_status choose_network(xarxa_model *model, const xarxa_data *data,
                                   const table_design *self)
{
    char least[32] = "", embedding[128] = "", text[512];
    if (self->embeds) {
        snprintf(least, sizeof least, " least=%d", self->least);
        snprintf(embedding, sizeof embedding,
                 " name=common; linear %d from=input bias=no name=embedding; linear %d bias=no; "
                 "add common",
                 EMBEDDING, self->width);
    }
    snprintf(text, sizeof text,
             "ramps %d bins=%d%s; linear %d%s; silu; dropout 0.15; linear %d; silu; dropout 0.15; "
             "linear outputs",
             self->ramps, self->bins, least, self->width, embedding, self->width);
    return default_describe(model, data, text);
}

/* A row of a blend costs about four of a product, and a weight's update twenty multiplications. */
static int affordable_epochs(const table_design *self, size_t batch, int outputs)
{
    const double later = (double)self->width * (self->width + outputs);
    const double first = self->width * fmin(self->ramps, 12 * (double)self->fields);
    const double weights = later + (double)self->width * self->ramps +
                           (self->embeds ? EMBEDDING * (double)self->inputs : 0);
    const double epoch = (double)self->rows * (first + later + 20 * weights / (double)batch);
    return (int)fmin(fmax(most_work / epoch, 1), MOST_EPOCHS);
}

static size_t choose_batch(const table_design *self)
{
    const size_t most = self->rows < 100000 && !self->embeds ? 256 : 1024;
    size_t batch = 32;
    while (batch < most && 2 * batch * 24 <= self->rows)
        batch *= 2;
    return batch;
}

/* With rows to pick an epoch on, a run is long, and ends when they stop improving. Without, nothing
 * would stop it from learning the noise, so it is short and decays more. */
static xarxa_status choose_recipe(xarxa_model *model, const xarxa_data *data,
                                  const table_design *self)
{
    const size_t batch = choose_batch(self);
    const int steps = (int)DIVIDE_UP(self->rows, batch);
    const bool picks = data_may_pick_an_epoch(data);
    const int wanted =
        picks ? MAX(DIVIDE_UP(LEAST_STEPS, steps), 60) : MAX(DIVIDE_UP(300, steps), 20);
    const int epochs = MIN(wanted, affordable_epochs(self, batch, data->schema.outputs));
    TRY(default_add_options(model,
                            "epochs=%d batch=%zu lr=0.006 betas=0.9,0.95 weight_decay=%s "
                            "decay=matrices average=%d",
                            epochs, batch, picks ? "0.2" : "0.5", MAX(100, MIN(steps, 2000))));
    const int patience = MIN(MAX(DIVIDE_UP(600, steps), epochs / 5 + 2), epochs / 3 + 2);
    return picks ? default_add_options(model, "save=best patience=%d", patience) : XARXA_OK;
}

xarxa_status default_for_table(xarxa_model *self, const xarxa_data *data)
{
    /* Pictures of a few pixels, and samples that are not in memory. */
    if (data->schema.input.kind != SHAPE_FLAT || !stored_values(&data->samples))
        return default_describe(self, data, "linear 128; relu; linear 128; relu; linear outputs");
    input_survey survey = {0};
    table_design chosen;
    xarxa_status status = survey_inputs(&survey, &data->training);
    if (status == XARXA_OK)
        status = design(&chosen, &survey);
    survey_free(&survey);
    TRY(status);
    TRY(choose_network(self, data, &chosen));
    return choose_recipe(self, data, &chosen);
}
