/* Refuses samples and targets that do not fit a model, and says what would. */
#include "data/sequences.h"
#include "data/targets.h"
#include "model/model.h"

static xarxa_status check_labels(const xarxa_model *self, const sample_set *samples)
{
    const size_t outputs = model_outputs(self), classes = MAX(outputs, 2);
    if (samples->target_steps > 0)
        return sequences_count_classes(samples, (int)classes, &(int){0});
    const int32_t *labels = samples->targets;
    for (size_t i = 0; i < samples->count; i++)
        if ((size_t)labels[i] >= classes)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the label %d, but the network has %zu "
                        "output%s; end it with 'linear %d', or renumber the classes from 0",
                        samples->origin, i, labels[i], outputs, outputs == 1 ? "" : "s",
                        samples->outputs);
    return XARXA_OK;
}

static xarxa_status check_places(shape output, const sample_set *samples)
{
    const int steps = output.kind == SHAPE_SEQUENCE ? output.width : 0;
    if (steps == samples->target_steps || (steps == 1 && samples->target_steps == 0))
        return XARXA_OK;
    if (samples->target_steps == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the targets are those of whole samples, but the network gives a result at "
                    "each of %d steps; put 'pick last' or 'avgpool global' before its last layer",
                    samples->origin, steps);
    if (steps == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: each of %d steps has its own target, but the network gives one result for "
                    "a whole sample; use one that keeps the steps, like 'gru 64; linear outputs'",
                    samples->origin, samples->target_steps);
    return FAIL(XARXA_ERROR_INPUT,
                "%s: a sample has targets for %d steps, but the network gives %d; pad its "
                "convolutions, or give a target for each step of its output",
                samples->origin, samples->target_steps, steps);
}

xarxa_status model_check_targets(const xarxa_model *self, const sample_set *samples)
{
    static const char *const kinds[] = {"nothing", "classes", "numbers", "the inputs"};
    if (samples->task != self->schema.task)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the model predicts %s, but the targets are %s; leave `task` out",
                    samples->origin, kinds[self->schema.task], kinds[samples->task]);
    if (model_reconstructs(self))
        return autoencoder_check_network(self->network);
    if (sample_set_targets_need_ordering(samples, self->network->input, self->schema.output))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the targets have their channels last, but the network's outputs are %s; "
                    "open the data with xarxa_data_open_for(), or save them as NxCxHxW",
                    samples->origin, shape_text(self->schema.output).text);
    if (samples->task == TASK_CLASSIFY)
        return check_labels(self, samples);
    if ((size_t)samples->outputs == model_outputs(self))
        return XARXA_OK;
    error_set("%s: a %s has %d targets, but the network has %zu outputs; end it with "
              "'linear %d'",
              samples->origin, samples->target_steps > 0 ? "step" : "sample", samples->outputs,
              model_outputs(self), samples->outputs);
    if (self->schema.task == TASK_REGRESS && samples->outputs == 1 && !samples->horizon &&
        !samples->borrowed && !samples->target_steps && targets_traits(samples).are_whole)
        error_append(", or give `task=classify` if they are classes");
    return XARXA_ERROR_INPUT;
}

xarxa_status model_check_samples(const xarxa_model *self, const sample_set *samples,
                                 bool with_targets)
{
    if (with_targets && samples->mask.channels > 0 && model_output_steps(self) == 0)
        return model_check_masks(self, samples);
    if (with_targets && self->schema.has_pixels)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the model gives each pixel a class, but the targets are no masks; give "
                    "NxHxW whole numbers, or a folder with images/ and masks/",
                    samples->origin);
    network *resized;
    TRY(model_view_samples(self, samples, &resized, &(bool){false}));
    const shape output = network_output(resized ? resized : self->network);
    const xarxa_status status =
        resized && model_reconstructs(self) ? autoencoder_check_network(resized) : XARXA_OK;
    network_free(resized);
    TRY(status);
    if (self->network->tokens > 0)
        TRY(sequences_count_tokens(samples, self->network->tokens, &(int){0}));
    if (!with_targets)
        return XARXA_OK;
    if (samples->task != TASK_NONE && samples->task != TASK_RECONSTRUCT)
        TRY(check_places(output, samples));
    return model_check_targets(self, samples);
}
