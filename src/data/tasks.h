/* The tasks that are only ever asked for: several labels for a sample, and its reconstruction. */
#ifndef XARXA_DATA_TASKS_H
#define XARXA_DATA_TASKS_H

#include "data/reader.h"

/* Once both sets are read: refuses targets that are no labels, and makes 0 of -1. */
xarxa_status data_make_multilabel(xarxa_data *self);

/* Likewise: drops any targets, and refuses samples that cannot be reconstructed. */
xarxa_status data_make_reconstructing(xarxa_data *self);
xarxa_status sample_set_make_reconstructing(sample_set *self);

/* An autoencoder's threshold is that of ordinary samples, and a test part is where the others are
 * kept. So it is validated on one only if `part` asks for that. */
static inline bool request_spares_test(const read_request *self)
{
    return request_reconstructs(self) && (self->purpose == DATA_FOR_TRAINING || !self->expected) &&
           !self->is_only_measured && !self->options->part;
}

#endif
