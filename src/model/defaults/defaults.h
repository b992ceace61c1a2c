/* The network and the recipe for data that comes without them: a file for each kind of data. Each
 * sets the model's network, leaves a note that repeats it, and may call model_choose_recipe(). */
#ifndef XARXA_MODEL_DEFAULTS_DEFAULTS_H
#define XARXA_MODEL_DEFAULTS_DEFAULTS_H

#include "model/model.h"
#include "net/builder.h"

xarxa_status default_for_table(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_series(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_pictures(xarxa_model *self, const xarxa_data *data, const char *augment);
xarxa_status default_for_sequences(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_text(xarxa_model *self, const xarxa_data *data);

/* Whether an array of NxTxF, which has been read as grey pictures, is rather sequences. */
bool default_sees_steps(const xarxa_data *data);

/* ---- choose.c: two ways to give the network ---- */

/* What `add_body` adds after the input, and then 'linear outputs'. */
xarxa_status default_build(xarxa_model *self, const xarxa_data *data,
                           xarxa_status (*add_body)(network_builder *, const xarxa_data *));

/* A description on one line, as `network` would take it for this data. */
xarxa_status default_describe(xarxa_model *self, const xarxa_data *data, const char *description);

#endif
