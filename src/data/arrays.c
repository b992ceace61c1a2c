/* Data that stays in the caller's own arrays. */
#include "data/review/review.h"

#include "base/traps.h"

static xarxa_status borrow(sample_set *self, const xarxa_arrays *given, const char *origin)
{
    xarxa_arrays arrays;
    TRY(options_adopt(&arrays, sizeof arrays, given));
    const bool flat = arrays.height == 0 && arrays.width == 0;
    if (!arrays.floats == !arrays.bytes || (arrays.labels && arrays.targets))
        return FAIL(XARXA_ERROR_USAGE, "%s: give floats or bytes, and labels or targets", origin);
    if (arrays.channels < 1 || (!flat && (arrays.height < 1 || arrays.width < 1)))
        return FAIL(XARXA_ERROR_USAGE, "%s: give channels, and for images height and width",
                    origin);
    if (arrays.outputs < (arrays.targets ? 1 : 0))
        return FAIL(XARXA_ERROR_USAGE, "%s: give the number of outputs", origin);
    *self = (sample_set){
        .count = arrays.count,
        .shape = flat ? shape_flat(arrays.channels)
                      : (shape){arrays.channels, arrays.height, arrays.width, SHAPE_IMAGE},
        .type = arrays.floats ? TYPE_F32 : TYPE_U8,
        .planar = !arrays.channels_last,
        .inputs = arrays.floats ? (void *)arrays.floats : (void *)arrays.bytes,
        .task = arrays.labels    ? TASK_CLASSIFY
                : arrays.targets ? TASK_REGRESS
                                 : TASK_NONE,
        .outputs = arrays.outputs,
        .targets = arrays.labels ? (void *)arrays.labels : (void *)arrays.targets,
        .borrowed = true,
    };
    return text_copy(&self->origin, origin);
}

static xarxa_status fill(xarxa_data *self, const xarxa_arrays *training, const xarxa_arrays *test,
                         const xarxa_data_options *given)
{
    xarxa_data_options options;
    TRY(options_adopt(&options, sizeof options, given));
    double fraction;
    if (options.validation && !text_parse_real(options.validation, &fraction))
        return FAIL(XARXA_ERROR_USAGE, "with arrays, `validation` can only be a fraction");
    self->format = "arrays";
    TRY(borrow(&self->samples, training, "the training arrays"));
    if (test)
        TRY(borrow(&self->test, test, "the test arrays"));
    const bool has_targets = self->samples.task != TASK_NONE;
    const data_purpose purpose = has_targets ? DATA_FOR_TRAINING : DATA_FOR_PREDICTION;
    TRY(data_finish(self, &options, purpose));
    return data_review(self, &options, purpose, false);
}

xarxa_status xarxa_data_from_arrays(xarxa_data **data, const xarxa_arrays *training,
                                    const xarxa_arrays *test, const xarxa_data_options *options)
{
    HOLD_TRAPS();
    TRY(ALLOCATE(*data, 1));
    const xarxa_status status = fill(*data, training, test, options);
    if (status != XARXA_OK) {
        xarxa_data_free(*data);
        *data = NULL;
    }
    return status;
}
