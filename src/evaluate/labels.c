/* What evaluation adds for outputs that each say whether a sample has a label. */
#include "data/targets.h"
#include "evaluate/evaluator.h"

/* Without the task, flags at each step, or so many that they may be pixels, are no labels. */
enum { MOST_GUESSED_LABELS = 100 };

static bool has_labels(const evaluator *self)
{
    const xarxa_model *model = self->feed.engine->model;
    const sample_set *samples = self->feed.part->samples;
    if (samples->task != TASK_REGRESS || model->loss != LOSS_BCE || samples->target_offsets)
        return false;
    if (model->schema.is_multilabel)
        return true;
    return network_output(model->network).kind == SHAPE_FLAT &&
           samples->outputs <= MOST_GUESSED_LABELS && targets_traits(samples).are_flags;
}

xarxa_status evaluator_open_labels(evaluator *self)
{
    if (!has_labels(self))
        return XARXA_OK;
    self->result.labels = model_outputs(self->feed.engine->model);
    return ALLOCATE(self->result.per_label, self->result.labels);
}

/* `accuracy` holds a count until the end. */
void evaluator_score_labels(evaluator *self, const float *logits, const float *targets,
                            size_t position)
{
    xarxa_evaluation *result = &self->result;
    bool all_are_right = result->labels > 0;
    for (size_t i = 0; i < result->labels; i++) {
        const bool has = targets[i] > 0.5f, is_taken = logits[i] > 0;
        result->per_label[i].samples += has;
        result->per_label[i].predicted += is_taken;
        result->per_label[i].correct += has && is_taken;
        all_are_right &= has == is_taken;
    }
    result->accuracy += all_are_right * evaluator_weight(self, position);
}

/* A model of quantities keeps their figures, and one of labels has only its own. */
void evaluation_conclude_labels(xarxa_evaluation *result, bool is_multilabel)
{
    double sum = 0, known = 0, correct = 0, both = 0;
    for (size_t i = 0; i < result->labels; i++) {
        const xarxa_class_counts *each = &result->per_label[i];
        const double count = (double)(each->samples + each->predicted);
        sum += count > 0 ? 2 * (double)each->correct / count : 0;
        known += count > 0;
        correct += (double)each->correct;
        both += count;
    }
    result->f1 = known > 0 ? sum / known : NAN;
    result->micro_f1 = both > 0 ? 2 * correct / both : NAN;
    if (is_multilabel)
        result->rmse = result->mae = result->r2 = NAN;
    else if (result->labels > 0)
        result->accuracy = NAN;
}
