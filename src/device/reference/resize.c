/* Resizing, from the nearest pixel or between the four around a place. */
#include "device/reference/reference.h"

#include <math.h>
#include <string.h>

/* Where an output lies among the inputs, along one axis. */
static double source_of(resize_kind kind, int at, int inputs, int outputs)
{
    const double source = kind == RESIZE_NEAREST  ? floor((double)at * inputs / outputs)
                          : kind == RESIZE_LINEAR ? (at + 0.5) * inputs / outputs - 0.5
                                                  : (double)at * (inputs - 1) / MAX(outputs - 1, 1);
    return fmin(fmax(source, 0), inputs - 1);
}

/* Moves `at` from an output to one of the four inputs around it, and gives that one's share. */
static double corner_of(const op *self, int corner, place *at)
{
    const double y = source_of(self->resize, at->y, self->input.height, self->output.height);
    const double x = source_of(self->resize, at->x, self->input.width, self->output.width);
    at->y = (int)y + corner / 2;
    at->x = (int)x + corner % 2;
    return (1 - fabs(y - at->y)) * (1 - fabs(x - at->x));
}

void reference_resize(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        double sum = 0;
        for (int corner = 0; corner < 4; corner++) {
            place at = place_of(self->output, i);
            const double share = corner_of(self, corner, &at);
            if (share > 0)
                sum += share * reference_load(self, SLOT_INPUT, place_index(self->input, at));
        }
        reference_finish(self, i, sum);
    }
}

size_t reference_resize_scratch(const op *self)
{
    return op_elements(self, SLOT_OUTPUT);
}

void reference_resize_backward(const op *self, double *scratch)
{
    memset(scratch, 0, reference_resize_scratch(self) * sizeof *scratch);
    for (size_t i = 0, count = op_elements(self, SLOT_GRADIENT); i < count; i++)
        for (int corner = 0; corner < 4; corner++) {
            place at = place_of(self->output, i);
            const double share = corner_of(self, corner, &at);
            if (share > 0)
                scratch[place_index(self->input, at)] +=
                    share * reference_load(self, SLOT_GRADIENT, i);
        }
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++)
        reference_finish(self, i, scratch[i]);
}
