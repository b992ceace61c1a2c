/* Dynamic loss scaling. Most gradients are too small for fp16, so the loss is multiplied by a power
 * of two on the way back, and the optimiser divides it out again. A step whose gradient overflows
 * is skipped and halves the scale; a long streak of good steps doubles it.
 *
 * All of this happens on the device, so the host does not know which steps were taken. That is why
 * Adam's corrections, which count them, are here as well. */
#ifndef XARXA_DEVICE_LOSS_SCALER_H
#define XARXA_DEVICE_LOSS_SCALER_H

#define LOSS_SCALE_GREATEST 0x1p24f
#define LOSS_SCALE_LEAST 0x1p-8f
#define LOSS_SCALE_STREAK 2000.0f

/* The counts are floats too, and stop at 2^24: by then Adam's corrections have long been 1. */
typedef struct {
    float scale;   /* 0 once it has collapsed below the least: every later step is then skipped */
    float unscale; /* for the latest step: 1 / its scale, or 0 to skip it */
    float first_correction, second_correction; /* in the place of step_state's */
    float taken, skipped;
    float streak; /* of good steps since the scale last changed */
} loss_scaler;

enum { LOSS_SCALER_FLOATS = sizeof(loss_scaler) / sizeof(float) };

#endif
