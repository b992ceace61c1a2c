/* Reads inputs in turn, and runs the model on them in blocks of a bounded size. */
#include "answers.h"

#include <math.h>
#include <string.h>

enum { BLOCK_VALUES = 4 << 20, BLOCK_SAMPLES = 1 << 16, USUAL_BATCH = 64 };

static xarxa_status make_predictor(answers *self)
{
    xarxa_predictor_options options = self->settings->options.predictor;
    options.steps = self->input_steps;
    xarxa_predictor_free(self->predictor);
    TRY(xarxa_predictor_create(&self->predictor, self->model, &options));
    int64_t sizes[XARXA_MAX_RANK];
    self->steps = xarxa_predictor_output_shape(self->predictor, sizes) == 2 ? (size_t)sizes[0] : 0;
    self->width = xarxa_predictor_output_size(self->predictor) / MAX(self->steps, 1);
    self->offsets = xarxa_predictor_centre_outputs(self->predictor);
    return XARXA_OK;
}

xarxa_status answers_open(answers *self)
{
    TRY(make_predictor(self));
    print_call_notes(self->settings);
    return XARXA_OK;
}

void answers_close(answers *self)
{
    xarxa_data_free(self->data);
    inspect_free_pieces(self->rest);
    xarxa_predictor_free(self->predictor);
    json_decref(self->kept);
    free(self->names);
    free(self->name_starts);
    free(self->values);
    free(self->lengths);
    json_decref(self->forecasts);
}

bool answers_are_done(const answers *self)
{
    return !self->data && !self->rest && self->next_argument == self->settings->argument_count;
}

/* Whole batches, so that a sample's answer does not depend on where blocks end. */
static size_t block_samples(const answers *self)
{
    const int given = self->settings->options.predictor.batch;
    const size_t batch = given > 0 ? (size_t)given : USUAL_BATCH;
    return MAX(MIN(BLOCK_VALUES / answers_size(self), BLOCK_SAMPLES) / batch, 1) * batch;
}

/* Of the input's next sample, which is to be the block's next. */
static xarxa_status add_name(answers *self)
{
    const size_t start = self->names_size, sample = self->next_sample;
    self->names_size += xarxa_data_sample_name(self->data, sample, NULL, 0) + 1;
    TRY(RESERVE(self->names, self->names_capacity, self->names_size));
    TRY(RESERVE(self->name_starts, self->starts_capacity, self->count + 1));
    xarxa_data_sample_name(self->data, sample, self->names + start, self->names_size - start);
    self->name_starts[self->count] = start;
    const char *cell;
    for (size_t i = 0; (cell = xarxa_data_kept_cell(self->data, sample, i)); i++) {
        const size_t size = strlen(cell) + 1;
        TRY(RESERVE(self->names, self->names_capacity, self->names_size + size));
        memcpy(self->names + self->names_size, cell, size);
        self->names_size += size;
    }
    return XARXA_OK;
}

static xarxa_status add_forecast(answers *self, size_t sample)
{
    json_t *facts;
    TRY(inspect_forecast(&facts, self->data, sample));
    if (facts && !self->forecasts)
        self->forecasts = json_array();
    return facts ? json_push(self->forecasts, facts) : XARXA_OK;
}

static bool is_finite(const answers *self, size_t sample)
{
    bool all = true;
    for (size_t i = 0; i < (size_t)self->lengths[sample] * self->width; i++)
        all &= isfinite(answers_row(self, sample, 0)[i]) != 0;
    return all;
}

static xarxa_status name_kept_columns(answers *self)
{
    const size_t count = xarxa_data_kept_count(self->data);
    if (self->kept && json_array_size(self->kept) != count)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: --keep finds other columns here than in the first input; give their names",
                    self->settings->arguments[self->next_argument - 1]);
    if (self->kept)
        return XARXA_OK;
    TRY(json_check((self->kept = json_array()) != NULL));
    for (size_t i = 0; i < count; i++)
        TRY(json_push(self->kept, json_text(xarxa_data_kept_name(self->data, i))));
    return XARXA_OK;
}

static xarxa_status open_input(answers *self)
{
    const settings *settings = self->settings;
    self->next_argument += !self->rest;
    TRY(inspect_open_inputs(&self->data, &self->rest, self->model,
                            settings->arguments[self->next_argument - 1], &settings->options.data));
    if (!self->data)
        return XARXA_OK;
    print_notes(settings, xarxa_data_notes(self->data));
    self->next_sample = 0;
    return name_kept_columns(self);
}

/* A result at each step has the room of the first input, until one needs more. */
static bool needs_other_room(const answers *self)
{
    return self->steps > 0 && xarxa_data_steps(self->data) > self->input_steps;
}

static xarxa_status change_room(answers *self)
{
    const char *path = self->settings->arguments[self->next_argument - 1];
    if (self->first > 0 && !self->are_named)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the sequences have %d steps, more than the array has room for; give the "
                    "longest input first, or write a .csv",
                    path, xarxa_data_steps(self->data));
    /* With no samples to predict, this only refuses data that the network cannot take. */
    float none;
    if (xarxa_predict_data(self->predictor, &none, self->data, 0, 0) == XARXA_ERROR_INPUT)
        return XARXA_ERROR_INPUT;
    self->input_steps = xarxa_data_steps(self->data);
    return make_predictor(self);
}

static xarxa_status add_samples(answers *self)
{
    const size_t left = xarxa_data_training_count(self->data) - self->next_sample;
    const size_t count = MIN(left, block_samples(self)), size = answers_size(self);
    TRY(RESERVE(self->values, self->values_capacity, size_multiply(self->count + count, size)));
    TRY(RESERVE(self->lengths, self->lengths_capacity, self->count + count));
    TRY(xarxa_predict_data(self->predictor, self->values + self->count * size, self->data,
                           self->next_sample, count));
    for (size_t i = 0; i < count; i++)
        self->lengths[self->count + i] =
            self->steps > 0
                ? xarxa_predictor_result_steps(self->predictor, self->data, self->next_sample + i)
                : 1;
    for (size_t i = 0; self->are_named && !self->raw && i < count; i++)
        TRY(add_forecast(self, self->next_sample + i));
    for (size_t i = 0; i < count; i++, self->count++, self->next_sample++)
        if (self->are_named || !is_finite(self, self->count))
            TRY(add_name(self));
    if (count == left) {
        xarxa_data_free(self->data);
        self->data = NULL;
    }
    return XARXA_OK;
}

/* An answer must be a number. A layer's own values are given as they are, with a warning. */
static xarxa_status check_finite(const answers *self)
{
    size_t first = 0, count = 0;
    for (size_t sample = 0; sample < self->count; sample++)
        if (!is_finite(self, sample) && count++ == 0)
            first = sample;
    if (count == 0)
        return XARXA_OK;
    error_set("%s%s: the model's output is not finite", self->raw ? WARNING : "",
              answers_name(self, first));
    if (count > 1)
        error_append(", here and for %s%zu more sample%s",
                     answers_are_done(self) ? "" : "at least ", count - 1, count == 2 ? "" : "s");
    error_append("; look for an input far beyond those of training");
    if (!self->raw)
        return XARXA_ERROR_INPUT;
    print_notes(self->settings, xarxa_error_message());
    return XARXA_OK;
}

xarxa_status answers_advance(answers *self)
{
    self->first += self->count;
    self->count = 0;
    self->names_size = 0;
    json_array_clear(self->forecasts);
    while (!answers_are_done(self) && self->count < block_samples(self)) {
        if (!self->data) {
            TRY(open_input(self));
            continue;
        }
        if (needs_other_room(self) && self->count > 0)
            break;
        if (needs_other_room(self))
            TRY(change_room(self));
        TRY(add_samples(self));
    }
    print_later_notes(self->settings);
    return check_finite(self);
}
