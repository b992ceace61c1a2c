/* Checks the samples' weights. */
#include "data/data.h"

#include <math.h>

xarxa_status sample_set_check_weights(const sample_set *self)
{
    if (!self->weights)
        return XARXA_OK;
    if (self->target_steps > 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `sample_weights` are for samples with one result, and these have one at "
                    "each %s; leave them out",
                    self->origin, sample_set_place_name(self));
    bool any_counts = false;
    for (size_t i = 0; i < self->count; i++) {
        if (!(self->weights[i] >= 0 && isfinite(self->weights[i])))
            return FAIL(
                XARXA_ERROR_INPUT,
                "%s: sample %zu (from 0) has the weight %s; give a finite number of at least 0",
                self->origin, i, text_real(self->weights[i], 6).text);
        any_counts |= self->weights[i] > 0;
    }
    if (!any_counts)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: all `sample_weights` are 0, so nothing counts; give some a weight",
                    self->origin);
    return XARXA_OK;
}

double data_part_weight(const data_part *self)
{
    if (self->count == 0 || !self->samples->weights)
        return (double)self->count;
    double sum = 0;
    for (size_t i = 0; i < self->count; i++)
        sum += self->samples->weights[self->rows[i]];
    return sum;
}

static xarxa_status check_part(const data_part *part, const char *name)
{
    if (part->count == 0 || data_part_weight(part) > 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the `sample_weights` of %s are all 0; remove the samples that have no weight, "
                "or divide them with another `seed`",
                part->samples->origin, name);
}

xarxa_status data_check_weights(const xarxa_data *self, const xarxa_data_options *options)
{
    if (options->sample_weights && !self->columns)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `sample_weights` names a column, and this is no table; leave it out",
                    self->samples.origin);
    TRY(check_part(&self->training, "the training part"));
    TRY(check_part(&self->validation, "the validation part"));
    return check_part(&self->fold, "the fold");
}
