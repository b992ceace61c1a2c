/* A lane: the way by which a predictor's samples reach its device, for one number of steps. */
#ifndef XARXA_PREDICT_STAGING_H
#define XARXA_PREDICT_STAGING_H

#include "engine/fields.h"

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    engine *engine;
    network *resized; /* NULL at the model's own steps */
    shape input, result;

    tensor staging, lengths; /* room for a batch of floats, and for their lengths */
    size_t capacity;         /* of `staging` */
    float *staged_lengths;
    plan_data sources[2][2][2]; /* the ways to read it: [as bytes][planar][with lengths] */
    plan_data encoded;          /* and as the fields of the latest data that had any */
    const sample_set *encoded_set;
    field_tables fields;

    /* Set before opening, to have lane_run() give an autoencoder's errors. */
    bool gives_errors;
    tensor targets;  /* as large as `staging` */
    float *compared; /* room for a batch's results, and for its targets */
} lane;

/* Takes `resized` over. An open lane may be opened again, for other steps. */
xarxa_status lane_open(lane *self, engine *engine, size_t batch, network *resized);
void lane_close(lane *self);

/* The way to read these samples. */
xarxa_status lane_choose_source(lane *self, const plan_data **source, const sample_set *samples,
                                bool planar);

/* Gives the engine's result for a batch. `lengths` are for a source that has them. */
xarxa_status lane_run(lane *self, float *outputs, const plan_data *source, const void *samples,
                      const int32_t *lengths, size_t count);

#endif
