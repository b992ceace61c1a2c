/* A model that is being made, and the steps that create.c takes it through. */
#ifndef XARXA_MODEL_CREATE_CREATION_H
#define XARXA_MODEL_CREATE_CREATION_H

#include "model/model.h"

typedef struct {
    xarxa_model *model;
    const xarxa_data *data;
    xarxa_model_options options;
    model_source weights; /* its `model` is the base model, or NULL for bare weights */
    bool head_is_new;     /* the last layer with a matrix starts anew */
    char *reset;          /* the option with that layer added, if the data asks for that */
} creation;

/* ---- network.c ---- */

/* With a NULL `source` it is the base model's, or else a default. */
xarxa_status creation_open_network(creation *self, const char *source);
xarxa_status creation_fit_input(creation *self);
xarxa_status creation_fit_head(creation *self);

/* ---- scaling.c. Without data, `training` is NULL ---- */

xarxa_status creation_scale_inputs(creation *self, const data_part *training);
xarxa_status creation_scale_targets(creation *self, const data_part *training);

/* ---- level_scaling.c ---- */

/* A network that puts a window's level back needs one scaling for a column of the series, in every
 * row of the window and of the forecast. Any other keeps what was measured. Inputs that are not new
 * have a scaling that weights were trained on. */
xarxa_status model_share_scaling(xarxa_model *self, const data_part *training, bool inputs_are_new);

/* ---- whiten.c ---- */

/* Gives a layer that starts by `init=whiten` its filters, once the inputs' scaling is set. */
xarxa_status model_whiten(xarxa_model *self, const layer *first, const data_part *training);

#endif
