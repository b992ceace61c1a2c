/* A model's answers for the inputs of a command line, computed a block at a time. */
#ifndef XARXA_CLI_PREDICT_ANSWERS_H
#define XARXA_CLI_PREDICT_ANSWERS_H

#include "../command.h"

/* It starts zeroed, apart from the first three members. */
typedef struct {
    const xarxa_model *model;
    const settings *settings;
    int next_argument;

    xarxa_predictor *predictor;
    size_t width;          /* values for each sample, or for each of its steps */
    size_t steps;          /* that a sample's values have room for; 0 if they are no sequence */
    int input_steps;       /* that the predictor was made for; 0 for the model's */
    bool raw;              /* they are a layer's, not probabilities or targets */
    bool are_named;        /* otherwise only those that are not finite are, for a message */
    const double *offsets; /* to be added to values whose digits a float cannot hold; or NULL */
    xarxa_data *data;      /* the input being read, or NULL */
    table_pieces *rest;    /* of that input, or NULL */
    size_t next_sample;

    json_t *kept; /* the names of the first input's kept columns; NULL until it is open */

    /* The block. */
    size_t first, count; /* among the samples of all inputs */
    float *values;
    int *lengths; /* the steps that each sample has; 1 where there are none */
    char *names;  /* one after another, each followed by its sample's kept cells */
    size_t *name_starts;
    json_t *forecasts; /* of a series: inspect_forecast() of each; else NULL */
    size_t names_size, values_capacity, lengths_capacity, names_capacity, starts_capacity;
} answers;

xarxa_status answers_open(answers *self);
void answers_close(answers *self);

/* Replaces the block with the next. Most jobs have only one, so they fail before any output. */
xarxa_status answers_advance(answers *self);
bool answers_are_done(const answers *self);

static inline size_t answers_size(const answers *self)
{
    return MAX(self->steps, 1) * self->width;
}

/* The `width` values of one step of one of the block's samples. */
static inline const float *answers_row(const answers *self, size_t sample, int step)
{
    return self->values + sample * answers_size(self) + (size_t)step * self->width;
}

static inline double answers_value(const answers *self, const float *row, size_t index)
{
    return self->offsets ? self->offsets[index] + row[index] : row[index];
}

/* The samples so far, with the block's. */
static inline size_t answers_total(const answers *self)
{
    return self->first + self->count;
}

/* What a forecast of a series is for: its "series", or its "dates". */
static inline json_t *answers_forecast(const answers *self, size_t sample, const char *key)
{
    return json_object_get(json_array_get(self->forecasts, sample), key);
}

/* Where one of the block's samples came from. */
static inline const char *answers_name(const answers *self, size_t sample)
{
    return self->names + self->name_starts[sample];
}

#endif
