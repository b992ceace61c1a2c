/* The inside of a predictor, which predictor.c and data.c share. */
#ifndef XARXA_PREDICT_STATE_H
#define XARXA_PREDICT_STATE_H

#include "predict/staging.h"

struct xarxa_predictor {
    engine engine;
    size_t batch;
    size_t output_size;
    bool raw;
    const double *output_offsets;
    staging_area own;    /* for its own steps */
    staging_area fitted; /* for those of the latest data that had others */
};

/* Where a call's samples are staged, how they are read, and what a message calls them. */
typedef struct {
    staging_area *area;
    const plan_data *source;
    const char *origin;
} predictor_input;

/* Refuses what the steps of sample `number` must not hold. A `length` of 0 means all of them. */
xarxa_status predictor_check_steps(const predictor_input *from, size_t number, const void *sample,
                                   int length);

/* Runs at most a batch, and gives its outputs as the predictor's options ask. */
xarxa_status predictor_run_batch(xarxa_predictor *self, float *outputs, const predictor_input *from,
                                 const void *samples, const int32_t *lengths, size_t count);

#endif
