/* The network and the recipe for data that comes without them: a file for each kind of data. Each
 * sets the model's network, leaves a note that repeats it, and may add options to its recipe. */
#ifndef XARXA_MODEL_DEFAULTS_DEFAULTS_H
#define XARXA_MODEL_DEFAULTS_DEFAULTS_H

#include "model/model.h"

xarxa_status default_for_table(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_series(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_pictures(xarxa_model *self, const xarxa_data *data, const char *augment);
xarxa_status default_for_masks(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_sequences(xarxa_model *self, const xarxa_data *data);
xarxa_status default_autoencoder(xarxa_model *self, const xarxa_data *data);
xarxa_status default_for_text(xarxa_model *self, const xarxa_data *data);

/* Whether an array of NxTxF, which has been read as grey pictures, is rather sequences. */
bool default_sees_steps(const xarxa_data *data);

/* ---- choose.c: giving the network, and the recipe ---- */

/* A description on one line, as `network` would take it for this data. */
xarxa_status default_describe(xarxa_model *self, const xarxa_data *data, const char *description);

/* Adds words of NAME=VALUE to the model's recipe. */
xarxa_status default_add_options(xarxa_model *self, const char *format, ...) PRINTF_LIKE(2, 3);

/* The whole epochs within so many steps, but from `least` to `most`. */
size_t default_epochs_for(size_t steps, size_t samples, size_t batch, size_t least, size_t most);

#endif
