/* Data that stays in the caller's own arrays. */
#include "data/review/review.h"

#include "base/traps.h"
#include "data/tasks.h"

static xarxa_status check_sequences(const xarxa_arrays *arrays, const char *origin)
{
    if (arrays->steps < 1)
        return FAIL(XARXA_ERROR_USAGE, "%s: lengths are for sequences, whose steps are at least 1",
                    origin);
    if (arrays->channels < 0 || arrays->height != 0 || arrays->width != 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: with steps, give channels, or none for tokens, and no height or width",
                    origin);
    return XARXA_OK;
}

static xarxa_status read_shape(shape *result, const xarxa_arrays *arrays, const char *origin)
{
    if (arrays->steps != 0 || arrays->lengths) {
        *result = arrays->channels == 0 ? shape_flat(arrays->steps)
                                        : shape_sequence(arrays->steps, arrays->channels);
        return check_sequences(arrays, origin);
    }
    const bool flat = arrays->height == 0 && arrays->width == 0;
    *result = flat ? shape_flat(arrays->channels)
                   : (shape){arrays->channels, arrays->height, arrays->width, SHAPE_IMAGE};
    if (arrays->channels < 1 || (!flat && (arrays->height < 1 || arrays->width < 1)))
        return FAIL(XARXA_ERROR_USAGE, "%s: give channels, and for images height and width",
                    origin);
    return XARXA_OK;
}

xarxa_status sample_set_borrow(sample_set *self, const xarxa_arrays *arrays, const char *origin)
{
    if (!arrays->floats == !arrays->bytes || (arrays->labels && arrays->targets))
        return FAIL(XARXA_ERROR_USAGE, "%s: give floats or bytes, and labels or targets", origin);
    if (arrays->outputs < (arrays->targets ? 1 : 0))
        return FAIL(XARXA_ERROR_USAGE, "%s: give the number of outputs", origin);
    if (arrays->target_steps < 0 ||
        size_multiply((size_t)arrays->target_steps, arrays->targets ? (size_t)arrays->outputs : 1) >
            SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_USAGE, "%s: target_steps must give a sample 0 to 2^30 targets",
                    origin);
    shape sample;
    TRY(read_shape(&sample, arrays, origin));
    *self = (sample_set){
        .count = arrays->count,
        .shape = sample,
        .type = arrays->floats ? TYPE_F32 : TYPE_U8,
        .planar = !arrays->channels_last && arrays->steps == 0,
        .inputs = arrays->floats ? (void *)arrays->floats : (void *)arrays->bytes,
        .task = arrays->labels    ? TASK_CLASSIFY
                : arrays->targets ? TASK_REGRESS
                                  : TASK_NONE,
        .outputs = arrays->outputs,
        .targets = arrays->labels ? (void *)arrays->labels : (void *)arrays->targets,
        .borrowed = true,
        .weights = (float *)arrays->sample_weights,
        .lengths = (int32_t *)arrays->lengths,
        .tokens = arrays->channels == 0, /* until they are counted */
        .target_steps = arrays->labels || arrays->targets ? arrays->target_steps : 0,
    };
    if (arrays->labels && shape_is_picture(sample) &&
        (size_t)arrays->target_steps == shape_pixels(sample))
        self->mask = (shape){1, sample.height, sample.width, SHAPE_IMAGE};
    return XARXA_OK;
}

static xarxa_status borrow(sample_set *self, const xarxa_arrays *given, const char *origin)
{
    xarxa_arrays arrays;
    TRY(options_adopt(&arrays, sizeof arrays, given));
    TRY(sample_set_borrow(self, &arrays, origin));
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
    if (options.task && text_same_word(options.task, "multilabel"))
        TRY(data_make_multilabel(self));
    if (options.task && text_same_word(options.task, "reconstruct"))
        TRY(data_make_reconstructing(self));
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
