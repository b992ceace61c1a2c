/* Checks training options, and fills in their defaults. */
#include "train/recipe/recipe.h"

#include "base/augment.h"
#include "base/precision.h"
#include "base/traps.h"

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
