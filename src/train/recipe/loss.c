/* Picks a recipe's loss, and checks that it suits the model and the data. */
#include "data/quantiles.h"
#include "data/sequences.h"
#include "data/stored.h"
#include "data/targets.h"
#include "train/recipe/recipe.h"

xarxa_status recipe_check_probabilities(const sample_set *samples)
{
    const size_t outputs = (size_t)samples->outputs, size = sample_set_target_size(samples);
    for (size_t i = 0; samples->task == TASK_REGRESS && i < samples->count * size; i++) {
        const double target = sample_set_numbers(samples, i / size)[i % size] +
                              offset_at(samples->target_offsets, i % outputs);
        if ((target < 0 || target > 1) && sample_set_counts(samples, i / size, i % size / outputs))
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the target %s, but `loss=bce` needs them "
                        "between 0 and 1; give `loss=mse`, mae or huber",
                        samples->origin, i / size, text_real(target, 6).text);
    }
    return XARXA_OK;
}

/* Offers classes only where the targets can become them. */
static xarxa_status refuse_numbers(const char *what, const sample_set *samples)
{
    error_set("%s is for classes, but the targets are numbers; leave it out",
              message_spell(what).text);
    if (samples->task != TASK_REGRESS || !samples->targets || samples->borrowed ||
        samples->horizon || samples->target_steps)
        return XARXA_ERROR_USAGE;
    const target_traits traits = targets_traits(samples);
    if (traits.are_one_hot || (traits.are_whole && samples->outputs == 1))
        error_append(", or give `task=classify`");
    return XARXA_ERROR_USAGE;
}

/* With `loss=bce` the scaled inputs are probabilities. Those of bytes are known without a look. */
static xarxa_status check_scaled_inputs(const xarxa_model *model, const sample_set *samples)
{
    const bool is_unit = model->normalize == NORMALIZE_UNIT;
    bool fit = (is_unit || model->normalize == NORMALIZE_NONE) && !stored_is_encoded(samples);
    if (!is_unit && samples->type == TYPE_U8 && !stored_values(samples))
        fit = false;
    const void *values = stored_values(samples);
    for (size_t i = 0; fit && !(is_unit && samples->type == TYPE_U8) && i < stored_count(samples);
         i++) {
        const float value = stored_value(values, samples->type, i);
        fit = value >= 0 && value <= (is_unit ? UINT8_MAX : 1);
    }
    return fit ? XARXA_OK
               : FAIL(XARXA_ERROR_USAGE,
                      "`loss=bce` reconstructs scaled inputs from 0 to 1; give `normalize=unit` "
                      "for bytes, `normalize=none` for such numbers, or else `loss=mse`");
}

static xarxa_status check_loss(const recipe *self, const xarxa_model *model, const xarxa_data *data)
{
    if (model->schema.is_multilabel &&
        (self->loss != LOSS_BCE || self->options.label_smoothing > 0))
        return FAIL(XARXA_ERROR_USAGE,
                    "`task=multilabel` gives each label a probability, by `loss=bce`; leave %s out",
                    message_spell(self->loss != LOSS_BCE ? "`loss`" : "`label_smoothing`").text);
    if (model_reconstructs(model) && self->loss == LOSS_BCE)
        TRY(check_scaled_inputs(model, &data->samples));
    const bool is_smoothed = self->options.label_smoothing > 0;
    if (self->loss != LOSS_CE && !is_smoothed)
        return XARXA_OK;
    const char *what = self->loss == LOSS_CE ? "`loss=ce`" : "`label_smoothing`";
    if (model->schema.task != TASK_CLASSIFY)
        return refuse_numbers(what, &data->samples);
    if (model_outputs(model) == 1)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s needs an output for each class; leave it out, or end the network with "
                    "'linear outputs'",
                    message_spell(what).text);
    return self->loss == LOSS_CE ? XARXA_OK
                                 : FAIL(XARXA_ERROR_USAGE, "`label_smoothing` is for `loss=ce`");
}

xarxa_status recipe_fit(recipe *self, const xarxa_model *model, const xarxa_data *data)
{
    xarxa_train_options *options = &self->options;
    const layer *last = &model->network->layers[model->network->count - 1];
    if (!options->loss && model->loss != LOSS_BCE && data->has_flags)
        call_note(
            "%sthe targets are all 0 or 1, and are fitted as quantities; for probabilities give "
            "`loss=bce`, or else `task=regress`\n",
            last->kind->has_matrix ? WARNING : "");
    const bool has_quantiles = quantiles_of(&model->schema).count > 0;
    self->loss = options->loss ? self->loss : has_quantiles ? LOSS_PINBALL : model->loss;
    if (has_quantiles != (self->loss == LOSS_PINBALL))
        return FAIL(
            XARXA_ERROR_USAGE, "%s",
            message_spell(has_quantiles
                              ? "`quantiles` have the pinball loss; leave `loss` out"
                              : "`loss=pinball` needs a series' `quantiles`, such as 0.1,0.5,0.9")
                .text);
    options->loss = loss_names[self->loss];
    TRY(check_loss(self, model, data));
    if ((options->patience > 0 || self->keeps_best) && data->validation.count == 0)
        return FAIL(XARXA_ERROR_USAGE, "%s needs something to validate on; give `validation`",
                    message_spell(options->patience > 0 ? "`patience`" : "`save=best`").text);
    if (self->loss != LOSS_BCE)
        return XARXA_OK;
    if (layer_is_logistic(last) && last->activation.parameter != 1)
        return FAIL(XARXA_ERROR_USAGE, "`loss=bce` includes a final %s, whose %s must be 1",
                    last->kind->name, activations[last->activation.kind].parameter.key);
    TRY(recipe_check_probabilities(&data->samples));
    return recipe_check_probabilities(&data->test);
}
