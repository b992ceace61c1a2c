/* Checks training options, fills in their defaults, and defines the schedules. */
#include "train/recipe.h"

#include "base/augment.h"
#include "base/precision.h"
#include "base/traps.h"
#include "data/targets.h"

#include <math.h>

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

xarxa_status recipe_read(recipe *self, const xarxa_train_options *given)
{
    xarxa_train_options *options = &self->options;
    TRY(options_adopt(options, sizeof *options, given));
    TRY(options_adopt(&self->device, sizeof self->device, options->device));
    TRY(options_complete(SCOPE(train), options));
    TRY(read_cluster_options(self));
    TRY(augmentation_parse(&(augmentation){0}, options->augment));
    const optimizer_kind kind = (optimizer_kind)choice_index(options->optimizer, optimizer_names);
    if (kind != OPTIMIZER_SGD && (options->momentum > 0 || options->nesterov))
        return FAIL(XARXA_ERROR_USAGE, "`momentum` and `nesterov` are for `optimizer=sgd`");
    if (options->nesterov && options->momentum == 0)
        return FAIL(XARXA_ERROR_USAGE, "`nesterov` needs `momentum`, such as 0.9");
    if (options->learning_rate == 0)
        options->learning_rate = kind == OPTIMIZER_SGD ? SGD_RATE : ADAM_RATE;
    self->schedule = (schedule_kind)choice_index(options->schedule, schedule_names);
    self->loss = (loss_kind)choice_index(options->loss, loss_names);
    self->optimizer = (optimizer){.kind = kind,
                                  .nesterov = options->nesterov,
                                  .momentum = (float)options->momentum,
                                  .weight_decay = (float)options->weight_decay,
                                  .clip = (float)options->clip,
                                  .beta1 = 0.9,
                                  .beta2 = 0.999};
    return XARXA_OK;
}

xarxa_status xarxa_check_train_options(const xarxa_train_options *options)
{
    HOLD_TRAPS();
    recipe checked;
    return recipe_read(&checked, options);
}

xarxa_status recipe_note_unused(const xarxa_train_options *given, int ranks)
{
    xarxa_train_options options;
    TRY(options_adopt(&options, sizeof options, given));
    for (const option *each = option_table; ranks == 1 && each->name; each++)
        if (each->section == SECTION_CLUSTER && option_is_set(each, SCOPE(train), &options))
            call_note("%s has no effect: it is for several ranks, under mpirun or srun\n",
                      option_spelled(each).text);
    return XARXA_OK;
}

static xarxa_status check_probabilities(const sample_set *samples)
{
    const size_t outputs = (size_t)samples->outputs;
    for (size_t i = 0; samples->task == TASK_REGRESS && i < samples->count * outputs; i++) {
        const double target = sample_set_target(samples, i / outputs, i % outputs);
        if (target < 0 || target > 1)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the target %s, but `loss=bce` needs them "
                        "between 0 and 1; give `loss=mse`, mae or huber",
                        samples->origin, i / outputs, text_real(target, 6).text);
    }
    return XARXA_OK;
}

/* Offers classes only where the targets can become them. */
static xarxa_status refuse_numbers(const char *what, const sample_set *samples)
{
    error_set("%s is for classes, but the targets are numbers; leave it out",
              message_spell(what).text);
    if (samples->task != TASK_REGRESS || !samples->targets || samples->borrowed || samples->horizon)
        return XARXA_ERROR_USAGE;
    const target_traits traits = targets_traits(samples);
    if (traits.are_one_hot || (traits.are_whole && samples->outputs == 1))
        error_append(", or give `task=classify`");
    return XARXA_ERROR_USAGE;
}

static xarxa_status check_loss(const recipe *self, const xarxa_model *model, const xarxa_data *data)
{
    const bool is_smoothed = self->options.label_smoothing > 0;
    if (self->loss != LOSS_CE && !is_smoothed)
        return XARXA_OK;
    const char *what = self->loss == LOSS_CE ? "`loss=ce`" : "`label_smoothing`";
    if (model->schema.task != TASK_CLASSIFY)
        return refuse_numbers(what, &data->samples);
    if (xarxa_model_output_size(model) == 1)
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
    self->loss = options->loss ? self->loss : model->loss;
    options->loss = loss_names[self->loss];
    TRY(check_loss(self, model, data));
    if (options->patience > 0 && data->validation.count == 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "`patience` needs something to validate on; give `validation`");
    if (self->loss != LOSS_BCE)
        return XARXA_OK;
    if (layer_is_logistic(last) && last->activation.parameter != 1)
        return FAIL(XARXA_ERROR_USAGE, "`loss=bce` includes a final %s, whose %s must be 1",
                    last->kind->name, activations[last->activation.kind].parameter.key);
    TRY(check_probabilities(&data->samples));
    return check_probabilities(&data->test);
}

double recipe_rate(const recipe *self, int64_t step, int64_t steps)
{
    const double rate = self->options.learning_rate;
    if (self->schedule == SCHEDULE_CONSTANT)
        return rate;
    if (self->schedule == SCHEDULE_STEP)
        return rate * (4 * step >= 3 * steps ? 0.01 : 2 * step >= steps ? 0.1 : 1);
    const int64_t warm_up = steps / 20;
    if (step < warm_up)
        return rate * (double)(step + 1) / (double)warm_up;
    return rate * (1 + cos(M_PI * (double)(step - warm_up) / (double)(steps - warm_up))) / 2;
}
