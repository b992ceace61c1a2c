/* Training a step at a time: a trainer whose whole data is one batch, which each call refills. */
#include "base/traps.h"
#include "engine/range.h"
#include "train/stepwise/batch.h"
#include "train/trainer/loss_scale.h"

#include <math.h>
#include <string.h>

struct xarxa_trainer {
    xarxa_model *model;
    recipe recipe;
    cluster lone;
    trainer trainer;
    xarxa_data batch; /* floats in C,H,W order, whatever the caller's were */
    float *fetched;
    size_t samples; /* of the latest step */
    int64_t step, earlier_steps;
    bool loss_was_given;
};

static void close_trainer(xarxa_trainer *self)
{
    trainer_close(&self->trainer);
    sample_set_free(&self->batch.samples);
    free(self->batch.training.rows);
    self->trainer = (trainer){0};
    self->batch = (xarxa_data){0};
}

static xarxa_status open_trainer(xarxa_trainer *self)
{
    xarxa_model *model = self->model;
    const size_t count = (size_t)self->recipe.options.batch;
    sample_set *samples = &self->batch.samples;
    *samples =
        (sample_set){.count = count,
                     .shape = model->network->input,
                     .type = TYPE_F32,
                     .planar = model->network->input.kind != SHAPE_SEQUENCE,
                     .tokens = model->network->tokens,
                     .target_steps = model_reconstructs(model) ? 0 : model_output_steps(model),
                     .task = model->schema.task,
                     .outputs = model->schema.outputs};
    if (model->schema.has_pixels) {
        samples->mask = network_output(model->network);
        samples->mask.channels = 1;
        samples->target_steps = (int)shape_pixels(samples->mask);
    }
    TRY(text_copy(&samples->origin, "the batch"));
    samples->inputs = memory_allocate_aligned(count, shape_size(samples->shape) * sizeof(float));
    samples->targets = memory_allocate(count, sample_set_target_size(samples) * sizeof(float));
    if (!samples->inputs || !samples->targets)
        return XARXA_ERROR_MEMORY;
    if (network_steps(model->network) > 0) /* the feed checks tokens before any has been given */
        memset(samples->inputs, 0, count * shape_size(samples->shape) * sizeof(float));
    data_part *part = &self->batch.training;
    TRY(ALLOCATE(part->rows, count));
    for (part->samples = samples; part->count < count; part->count++)
        part->rows[part->count] = (uint32_t)part->count;

    TRY(recipe_fit(&self->recipe, model, &self->batch));
    model->loss = self->recipe.loss;
    self->trainer.is_refilled = true;
    return trainer_open(&self->trainer, &self->lone, &self->recipe, model, part);
}

static xarxa_status start(xarxa_trainer *self, const xarxa_train_options *given)
{
    call_notes_start();
    xarxa_train_options options;
    TRY(options_adopt(&options, sizeof options, given));
    if (options.batch == XARXA_FULL_BATCH || options.augment || options.class_weights)
        return FAIL(XARXA_ERROR_USAGE, "a trainer never sees the whole data, so it has no full "
                                       "batch, `augment` or `class_weights`; use xarxa_train()");
    options.patience = 0;
    options.save = NULL;
    self->loss_was_given = options.loss != NULL;
    TRY(recipe_read(&self->recipe, &options));
    TRY(recipe_note_unused(&self->recipe, &options, 1));
    TRY(model_note_ignored_inputs(self->model, NULL));
    TRY(ALLOCATE_ALIGNED(self->fetched, self->model->network->total_size));
    return open_trainer(self);
}

xarxa_status xarxa_trainer_create(xarxa_trainer **trainer, xarxa_model *model,
                                  const xarxa_train_options *options)
{
    HOLD_TRAPS();
    TRY(ALLOCATE(*trainer, 1));
    **trainer =
        (xarxa_trainer){.model = model, .lone = {.ranks = 1}, .earlier_steps = model->steps};
    const xarxa_status status = start(*trainer, options);
    if (status != XARXA_OK) {
        xarxa_trainer_free(*trainer);
        *trainer = NULL;
    }
    return status;
}

void xarxa_trainer_free(xarxa_trainer *trainer)
{
    if (!trainer)
        return;
    close_trainer(trainer);
    free(trainer->fetched);
    free(trainer);
}

/* A model that was made without data learns from its first batch what it is to predict. */
static xarxa_status learn_task(xarxa_trainer *self, const sample_set *view)
{
    xarxa_model *model = self->model;
    const task_kind task = view->task;
    const bool segments = view->mask.channels > 0 && model_may_segment(model);
    const bool changes = segments || (model->task_is_guess && task != model->schema.task);
    if (!changes && self->trainer.engine.device)
        return XARXA_OK;
    close_trainer(self);
    if (segments)
        model_take_pixels(model);
    else if (changes)
        model_set_task(model, task);
    if (!self->loss_was_given)
        self->recipe.options.loss = NULL;
    const xarxa_status status = open_trainer(self);
    if (status != XARXA_OK)
        close_trainer(self);
    return status;
}

static xarxa_status diverged(const xarxa_trainer *self, const char *what)
{
    return FAIL(XARXA_ERROR_DIVERGED,
                "%s became NaN or infinite by step %lld; make a new trainer with a lower "
                "`learning_rate`, or with `clip`",
                what, (long long)self->step);
}

static xarxa_status read_loss(xarxa_trainer *self, double *loss)
{
    *loss = 0;
    self->trainer.feed.first_bad_loss = 0;
    TRY(trainer_add_losses(&self->trainer, 0, self->samples, loss));
    const double divisor = feed_loss_divisor(&self->trainer.feed, 0, self->samples);
    *loss = divisor > 0 ? *loss / divisor : 0;
    return XARXA_OK;
}

static xarxa_status check_steps(xarxa_trainer *self, double loss)
{
    loss_scale state = {0};
    TRY(loss_scale_read(&self->trainer, &state));
    if (isfinite(loss) && state.scale != 0)
        return XARXA_OK;
    const xarxa_status found = loss_scale_explain(&self->trainer, loss, (span){0, self->samples});
    if (found == XARXA_OK)
        return diverged(self, isfinite(loss) ? "the gradient, in fp16," : "the loss");
    error_prefix("by step %lld", (long long)self->step);
    return found == XARXA_ERROR_INPUT ? XARXA_ERROR_DIVERGED : found;
}

xarxa_status xarxa_trainer_step_at(xarxa_trainer *trainer, double *loss, const xarxa_arrays *batch,
                                   double learning_rate)
{
    HOLD_TRAPS();
    if (!(learning_rate >= 0 && learning_rate < 1e30))
        return FAIL(XARXA_ERROR_USAGE, "the learning rate must be finite, and not negative");
    sample_set view;
    TRY(batch_view(&view, batch, (size_t)trainer->recipe.options.batch,
                   model_reconstructs(trainer->model)));
    TRY(learn_task(trainer, &view));
    TRY(batch_take(&trainer->batch.samples, &view, trainer->model, trainer->recipe.loss));
    trainer->model->task_is_guess = false;
    TRY(feed_check_range(&trainer->trainer.feed, view.count));
    TRY(feed_reload(&trainer->trainer.feed));

    /* Each step is an epoch of its own, and so draws its own dropout. */
    TRY(trainer_step(&trainer->trainer, (int)(trainer->step % INT32_MAX), (span){0, view.count},
                     trainer->step, learning_rate));
    trainer->step++;
    trainer->samples = view.count;
    if (!loss)
        return XARXA_OK;
    TRY(read_loss(trainer, loss));
    return check_steps(trainer, *loss);
}

xarxa_status xarxa_trainer_step(xarxa_trainer *trainer, double *loss, const xarxa_arrays *batch,
                                double learning_rate)
{
    HOLD_TRAPS();
    return xarxa_trainer_step_at(trainer, loss, batch,
                                 learning_rate == 0 ? trainer->recipe.options.learning_rate
                                                    : learning_rate);
}

xarxa_status xarxa_trainer_step_data(xarxa_trainer *trainer, double *loss, const xarxa_data *data,
                                     size_t first, size_t count, const double *learning_rate)
{
    HOLD_TRAPS();
    xarxa_arrays batch;
    xarxa_status status = batch_gather(&batch, trainer->model, &data->training, first, count);
    if (status == XARXA_OK)
        status = learning_rate ? xarxa_trainer_step_at(trainer, loss, &batch, *learning_rate)
                               : xarxa_trainer_step(trainer, loss, &batch, 0);
    batch_free(&batch);
    return status;
}

xarxa_status xarxa_trainer_skipped_steps(xarxa_trainer *trainer, int64_t *count)
{
    HOLD_TRAPS();
    loss_scale state = {0};
    const xarxa_status status = loss_scale_read(&trainer->trainer, &state);
    *count = state.skipped;
    return status;
}

/* A caller that asks for no loss has not been told of a forward pass that overflows. In fp16 that
 * spoils no weight, but nothing is learnt either. */
static xarxa_status check_unseen_steps(xarxa_trainer *self)
{
    loss_scale state = {0};
    double loss = 0;
    TRY(loss_scale_read(&self->trainer, &state));
    if (state.skipped == self->step)
        TRY(read_loss(self, &loss));
    return check_steps(self, loss);
}

xarxa_status xarxa_trainer_update_model(xarxa_trainer *trainer)
{
    HOLD_TRAPS();
    if (trainer->step == 0)
        return XARXA_OK;
    xarxa_model *model = trainer->model;
    TRY(check_unseen_steps(trainer));
    bool finite;
    TRY(trainer_fetch_weights(&trainer->trainer, trainer->fetched, &finite));
    if (!finite)
        return diverged(trainer, "the weights");
    if (range_check_weights(&trainer->trainer.engine, trainer->fetched) != XARXA_OK)
        return XARXA_ERROR_DIVERGED;
    model_forget_fold(model);
    memcpy(model->values, trainer->fetched, model->network->total_size * sizeof(float));
    model->threshold = 0;
    model->steps = trainer->earlier_steps + trainer->step;
    return XARXA_OK;
}
