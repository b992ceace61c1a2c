/* A staging area: where a predictor's batches are put for its device, for one number of steps. */
#ifndef XARXA_PREDICT_STAGING_H
#define XARXA_PREDICT_STAGING_H

#include "engine/fields.h"

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    engine *engine;
    network *resized; /* NULL at the model's own steps */
    shape input, result;

    tensor samples, lengths; /* room for a batch of floats, and for their lengths */
    size_t capacity;         /* of `samples` */
    float *staged_lengths;
    plan_data sources[2][2][2]; /* the ways to read it: [as bytes][planar][with lengths] */
    plan_data encoded;          /* and as the fields of the latest data that had any */
    const sample_set *encoded_set;
    field_tables fields;

    /* Set before opening, to have staging_run() give an autoencoder's errors. */
    bool gives_errors;
    tensor targets;  /* as large as `samples` */
    float *compared; /* room for a batch's results, and for its targets */
} staging_area;

/* Takes `resized` over. An open area may be opened again, for other steps. */
xarxa_status staging_open(staging_area *self, engine *engine, size_t batch, network *resized);
void staging_close(staging_area *self);

/* The way to read these samples. */
xarxa_status staging_choose_source(staging_area *self, const plan_data **source,
                                   const sample_set *samples, bool planar);

/* Gives the engine's result for a batch. `lengths` are for a source that has them. */
xarxa_status staging_run(staging_area *self, float *outputs, const plan_data *source,
                         const void *samples, const int32_t *lengths, size_t count);

#endif
