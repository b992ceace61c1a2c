/* The host's side of loss scaling, which a trainer does in fp16: it starts the device's scaler,
 * saves it, keeps ranks in step, and explains a failure. Without a scaler these do nothing. */
#ifndef XARXA_TRAIN_TRAINER_LOSS_SCALE_H
#define XARXA_TRAIN_TRAINER_LOSS_SCALE_H

#include "train/trainer/trainer.h"

/* With the count of steps, all that a scaler's state follows from. */
typedef struct {
    double scale; /* NaN for none; 0 once it has collapsed */
    int64_t streak, skipped;
} loss_scale;

static inline bool trainer_scales_loss(const trainer *self)
{
    return tensor_present(self->engine.setting.state.scaler);
}

xarxa_status loss_scale_start(trainer *trainer);

/* Waits for the device. */
xarxa_status loss_scale_read(trainer *trainer, loss_scale *state);

/* Whether a saved state is one that so many steps could have led to. */
bool loss_scale_is_valid(loss_scale state, int64_t steps);

/* A state with no scale, from a run in another precision, gets the first one. */
xarxa_status loss_scale_write(trainer *trainer, loss_scale state, int64_t steps);

/* Collective. Ranks that have trained apart take the mean of their states. */
xarxa_status loss_scale_average(trainer *trainer, int64_t steps);

/* Collective. Once `loss` is not finite, or steps are skipped to no avail, runs samples again and
 * fails with the tensor that overflows, if one does. `recent` are the epoch's positions since all
 * was well. The model is left as it was. */
xarxa_status loss_scale_explain(trainer *trainer, double loss, span recent);

#endif
