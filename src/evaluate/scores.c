/* Holds one sample's outputs against its classes, or against its numbers. */
#include "evaluate/evaluator.h"

/* As the loss's CHOICES. */
typedef struct {
    size_t predicted, above_label;
} choice;

/* For place `index` of the batch. Ties go to the lower class. */
static choice choose(const evaluator *self, size_t index, size_t label)
{
    if (self->choices)
        return (choice){(size_t)self->choices[2 * index], (size_t)self->choices[2 * index + 1]};
    const xarxa_model *model = self->feed.engine->model;
    const size_t count = model_outputs(model);
    const float *outputs = self->outputs + index * count;
    choice result = {0, 0};
    if (count == 1)
        result.predicted = outputs[0] > (model->loss == LOSS_BCE ? 0 : 0.5f);
    for (size_t i = 0; count > 1 && i < count; i++) {
        result.predicted = outputs[i] > outputs[result.predicted] ? i : result.predicted;
        result.above_label +=
            i < label ? !(outputs[i] < outputs[label]) : outputs[i] > outputs[label];
    }
    return result;
}

void evaluation_count_class(xarxa_evaluation *result, size_t label, size_t predicted)
{
    result->per_class[label].samples++;
    result->per_class[label].correct += predicted == label;
    result->per_class[predicted].predicted++;
    if (result->confusion)
        result->confusion[label * result->classes + predicted]++;
}

/* The two accuracies hold counts until the end. */
void evaluator_score_classes(evaluator *self, size_t sample, size_t position)
{
    const int32_t *labels = feed_labels(&self->feed, sample, position);
    bool has_mistake = false;
    for (size_t place = 0, places = evaluator_places(self); place < places; place++) {
        if (labels[place] < 0)
            continue;
        const size_t label = (size_t)labels[place];
        const choice made = choose(self, sample * places + place, label);
        self->result.accuracy += evaluator_weight(self, position) * (made.predicted == label);
        self->result.top5_accuracy += evaluator_weight(self, position) * (made.above_label < 5);
        if (self->shown)
            evaluation_count_class(&self->result, label, made.predicted);
        if (has_mistake)
            continue;
        has_mistake = made.predicted != label;
        self->predictions[position] = (float)made.predicted;
        if (self->shown)
            self->shown[position] = (float)place;
    }
}

/* All is reckoned less the targets' offsets, as they are stored. */
static void count_errors(const evaluator *self, const float *outputs, const float *targets,
                         float *kept, double weight)
{
    const xarxa_model *model = self->feed.engine->model;
    const sample_set *samples = self->feed.part->samples;
    struct target_errors *errors = self->errors;
    for (size_t i = 0, count = model_outputs(model); i < count; i++) {
        const double answer = model->loss == LOSS_BCE
                                  ? 1 / (1 + exp(-(double)outputs[i]))
                                  : scaling_undo(&model->targets, i, outputs[i]);
        const double predicted = answer - offset_at(samples->target_offsets, i);
        if (i < self->kept)
            kept[i] = (float)predicted;
        target_errors_add(&errors[i], predicted, targets[i], weight);
    }
}

void evaluator_score_numbers(evaluator *self, size_t sample, size_t position)
{
    const size_t outputs = model_outputs(self->feed.engine->model), places = evaluator_places(self);
    const float *targets = feed_targets(&self->feed, self->feed.part->rows[position]);
    evaluator_score_forecast(self, self->outputs + sample * places * outputs, targets, position);
    for (size_t place = 0; place < places; place++) {
        if (isnan(targets[place * outputs]))
            continue;
        evaluator_score_labels(self, self->outputs + (sample * places + place) * outputs,
                               targets + place * outputs, position);
        count_errors(self, self->outputs + (sample * places + place) * outputs,
                     targets + place * outputs, self->predictions + position * self->kept,
                     evaluator_weight(self, position));
        if (self->shown)
            self->shown[position] = (float)place;
    }
}
