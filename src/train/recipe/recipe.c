/* Checks training options, and fills in their defaults. */
#include "train/recipe/recipe.h"

#include "base/augment.h"
#include "base/precision.h"
#include "base/traps.h"
#include "data/quantiles.h"
#include "data/sequences.h"
#include "data/stored.h"
#include "data/targets.h"

#include <stdio.h>
#include <string.h>

static xarxa_status read_cluster_options(recipe *self)
{
    const xarxa_train_options *options = &self->options;
    self->sync = (sync_kind)choice_index(options->sync, sync_names);
    self->exchange = (sum_method)choice_index(options->exchange, exchange_names);
    self->payload = (payload_type)choice_index(options->exchange_precision, precision_names);
    if (self->sync != SYNC_WEIGHTS && options->sync_every > 0)
        return FAIL(XARXA_ERROR_USAGE, "`sync_every` is for `sync=weights`");
    if (self->sync != SYNC_GRADIENTS && self->payload != PAYLOAD_FP32)
        return FAIL(XARXA_ERROR_USAGE, "`exchange_precision` is for `sync=gradients`; weights "
                                       "would lose their small changes in 16 bits");
    return XARXA_OK;
}

static xarxa_status parse_betas(optimizer *self, const char *text)
{
    const size_t length = strcspn(text, ",");
    short_text first;
    snprintf(first.text, sizeof first.text, "%.*s", (int)MIN(length, sizeof first.text), text);
    if (text[length] && length < sizeof first.text && text_parse_real(first.text, &self->beta1) &&
        text_parse_real(text + length + 1, &self->beta2) && MIN(self->beta1, self->beta2) >= 0 &&
        (float)MAX(self->beta1, self->beta2) < 1)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "`betas` needs two numbers that are at least 0 and below 1, such as 0.9,0.99, not "
                "'%s'",
                text);
}

static xarxa_status read_optimizer(recipe *self)
{
    xarxa_train_options *options = &self->options;
    const optimizer_kind kind = (optimizer_kind)choice_index(options->optimizer, optimizer_names);
    if (!optimizer_has_momentum(kind) && (options->momentum > 0 || options->nesterov))
        return FAIL(XARXA_ERROR_USAGE, "`momentum` and `nesterov` are for `optimizer=sgd` or muon");
    if (kind != OPTIMIZER_MUON && options->muon_learning_rate > 0)
        return FAIL(XARXA_ERROR_USAGE, "`muon_learning_rate` is for `optimizer=muon`");
    if (options->nesterov && options->momentum == 0)
        return FAIL(XARXA_ERROR_USAGE, "`nesterov` needs `momentum`, such as 0.9");
    if (kind == OPTIMIZER_SGD && options->betas)
        return FAIL(XARXA_ERROR_USAGE,
                    "`betas` is for `optimizer=adamw` or adam; for sgd, give `momentum`");
    if (kind != OPTIMIZER_SGD && !options->betas)
        options->betas = ADAM_BETAS;
    if (options->learning_rate == 0)
        options->learning_rate = recipe_default_rate(kind);
    self->decay = (decay_kind)choice_index(options->decay, decay_names);
    self->optimizer = (optimizer){.kind = kind,
                                  .nesterov = options->nesterov,
                                  .momentum = (float)options->momentum,
                                  .weight_decay = (float)options->weight_decay,
                                  .clip = (float)options->clip};
    /* The loss scaler keeps Adam's corrections under any optimiser. */
    return parse_betas(&self->optimizer, options->betas ? options->betas : ADAM_BETAS);
}

static void complete_muon(xarxa_train_options *options)
{
    if (choice_index(options->optimizer, optimizer_names) != OPTIMIZER_MUON)
        return;
    if (options->momentum == 0)
        options->momentum = MUON_MOMENTUM;
    if (options->muon_learning_rate == 0)
        options->muon_learning_rate = MUON_RATE;
}

static xarxa_status complete(recipe *self)
{
    xarxa_train_options *options = &self->options;
    TRY(options_adopt(&self->device, sizeof self->device, options->device));
    if (options->epochs != 0 && options->steps != 0)
        return FAIL(XARXA_ERROR_USAGE, "`epochs` and `steps` both set the run's length; give one");
    const bool has_rate = options->learning_rate != 0;
    const bool has_epochs = options->epochs != 0;
    complete_muon(options);
    TRY(options_complete(SCOPE(train), options));
    if (!has_epochs && (options->steps > 0 || options->time > 0))
        options->epochs = 0;
    self->keeps_best = options->save ? choice_index(options->save, save_names) == SAVE_BEST
                                     : options->patience > 0;
    TRY(read_cluster_options(self));
    TRY(augmentation_parse(&(augmentation){0}, options->augment));
    TRY(read_optimizer(self));
    self->schedule = (schedule_kind)choice_index(options->schedule, schedule_names);
    self->loss = (loss_kind)choice_index(options->loss, loss_names);
    TRY(schedule_check(self));
    /* An open rate may yet be chosen with the network. */
    return has_rate ? schedule_check_rates(self) : XARXA_OK;
}

xarxa_status recipe_read(recipe *self, const xarxa_train_options *given)
{
    *self = (recipe){0};
    TRY(options_adopt(&self->options, sizeof self->options, given));
    return complete(self);
}

xarxa_status recipe_read_for(recipe *self, const xarxa_train_options *given,
                             const xarxa_model *model, const xarxa_data *data)
{
    *self = (recipe){0};
    TRY(options_adopt(&self->options, sizeof self->options, given));
    if (model->recipe)
        TRY(chosen_fill(self, model->recipe, data));
    TRY(complete(self));
    return schedule_check_rates(self);
}

xarxa_status xarxa_check_train_options(const xarxa_train_options *options)
{
    HOLD_TRAPS();
    recipe checked = {0};
    TRY(options_adopt(&checked.options, sizeof checked.options, options));
    if (!checked.options.optimizer && checked.options.muon_learning_rate > 0)
        checked.options.optimizer = "muon"; /* it may yet be chosen with the network */
    return complete(&checked);
}

xarxa_status recipe_note_unused(const recipe *self, const xarxa_train_options *given, int ranks)
{
    xarxa_train_options options;
    TRY(options_adopt(&options, sizeof options, given));
    for (const option *each = option_table; ranks == 1 && each->name; each++)
        if (each->section == SECTION_CLUSTER && option_is_set(each, SCOPE(train), &options))
            call_note("%s has no effect: it is for several ranks, under mpirun or srun\n",
                      option_spelled(each).text);
    if (options.decay && self->options.weight_decay == 0)
        call_note(NO_EFFECT("decay", "it says where `weight_decay` applies, and there is none"));
    return XARXA_OK;
}

static xarxa_status check_probabilities(const sample_set *samples)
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
        const float value = samples->type == TYPE_U8 ? (float)((const uint8_t *)values)[i]
                                                     : ((const float *)values)[i];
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
    TRY(check_probabilities(&data->samples));
    return check_probabilities(&data->test);
}
