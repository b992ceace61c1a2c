/* Names the tasks, and fits the samples of any format to the one that is asked for. */
#include "data/tasks.h"

#include "data/sequences.h"
#include "data/targets.h"

static const struct {
    task_kind kind;
    bool is_multilabel;
} tasks[] = {/* in the order of `task_names` */
             {TASK_CLASSIFY, false},
             {TASK_REGRESS, false},
             {TASK_REGRESS, true},
             {TASK_RECONSTRUCT, false}};

const char *schema_task_name(const data_schema *self)
{
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        if (tasks[i].kind == self->task && tasks[i].is_multilabel == self->is_multilabel)
            return task_names[i];
    return NULL;
}

xarxa_status schema_choose_task(data_schema *self, const char *name)
{
    int index;
    TRY(text_choose(&index, name, task_names, "task"));
    self->task = tasks[index].kind;
    self->is_multilabel = tasks[index].is_multilabel;
    return XARXA_OK;
}

int32_t one_hot_place(const float *values, int count, size_t stride)
{
    int32_t place = -1;
    for (int i = 0; i < count; i++, values += stride) {
        if (*values != 0 && (*values != 1 || place >= 0))
            return -1;
        place = *values == 1 ? i : place;
    }
    return place;
}

static xarxa_status make_labels(const sample_set *self, int32_t *labels)
{
    const float *values = self->targets;
    for (size_t i = 0; i < self->count; i++, values += self->outputs) {
        const bool is_class =
            values[0] >= 0 && values[0] < MAX_CLASSES && floorf(*values) == *values;
        labels[i] = self->outputs > 1 ? one_hot_place(values, self->outputs, 1)
                    : is_class        ? (int32_t)values[0]
                                      : -1;
        if (labels[i] < 0 && self->outputs > 1)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has %d targets that are not one class, one-hot; "
                        "correct them, or train on them without `task`",
                        self->origin, i, self->outputs);
        if (labels[i] < 0)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the label %s, but classes are whole numbers "
                        "from 0 to %d; renumber them, or use a model of quantities",
                        self->origin, i, text_real(values[0], 8).text, MAX_CLASSES - 1);
    }
    return XARXA_OK;
}

xarxa_status sample_set_change_task(sample_set *self, task_kind task)
{
    if (task == TASK_NONE || self->task == TASK_NONE || self->task == task)
        return XARXA_OK;
    if (self->target_steps > 0)
        return FAIL(XARXA_ERROR_USAGE, "%s: the targets of its steps are %s; leave `task` out",
                    self->origin, task == TASK_REGRESS ? "classes" : "numbers");
    void *targets = memory_allocate(self->count, sizeof(float));
    if (!targets)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; task == TASK_REGRESS && i < self->count; i++)
        ((float *)targets)[i] = (float)((const int32_t *)self->targets)[i];
    const xarxa_status status = task == TASK_CLASSIFY ? make_labels(self, targets) : XARXA_OK;
    free(self->targets);
    self->targets = targets;
    self->outputs = task == TASK_REGRESS ? 1 : self->outputs > 1 ? self->outputs : 0;
    self->task = task;
    return status;
}

/* Beside 0, a -1 rather says that the answer is not known. */
static void make_zeros_of_negatives(sample_set *self)
{
    float *targets = self->targets;
    const size_t count = sample_set_target_count(self);
    for (size_t i = 0; i < count; i++)
        if (targets[i] == 0)
            return;
    for (size_t i = 0; i < count; i++)
        targets[i] = targets[i] == -1 ? 0 : targets[i];
}

static xarxa_status check_labels(sample_set *self)
{
    if (self->task == TASK_CLASSIFY)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: each sample has one class; `task=multilabel` needs a table or a list of "
                    "pictures with their labels, or an array with a 0 or a 1 for each label",
                    self->origin);
    if (self->task != TASK_REGRESS)
        return XARXA_OK;
    if (!self->borrowed)
        make_zeros_of_negatives(self);
    const size_t size = sample_set_target_size(self), outputs = (size_t)self->outputs;
    for (size_t i = 0; i < self->count * size; i++) {
        const double target = sample_set_numbers(self, i / size)[i % size] +
                              offset_at(self->target_offsets, i % outputs);
        if (target != 0 && target != 1 && sample_set_counts(self, i / size, i % size / outputs))
            return FAIL(
                XARXA_ERROR_INPUT,
                "%s: sample %zu (from 0) has the target %s, but `task=multilabel` needs a "
                "0 or a 1 for each label%s",
                self->origin, sample_set_number(self, i / size), text_real(target, 8).text,
                message_spell(target == -1 ? "; if it is not known, give `missing=-1`" : "").text);
    }
    return XARXA_OK;
}

xarxa_status data_make_multilabel(xarxa_data *self)
{
    self->schema.is_multilabel = self->samples.task != TASK_NONE;
    TRY(check_labels(&self->samples));
    return check_labels(&self->test);
}

xarxa_status sample_set_make_reconstructing(sample_set *self)
{
    if (self->tokens > 0 || self->is_text)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `task=reconstruct` is for numbers, and these samples are tokens",
                    self->origin);
    if (self->lengths)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: `task=reconstruct` needs sequences of one length, and these differ; cut "
                    "them into windows of one length",
                    self->origin);
    if (!self->borrowed)
        free(self->targets);
    free(self->target_offsets);
    self->targets = self->target_offsets = NULL;
    self->target_steps = 0;
    self->task = TASK_RECONSTRUCT;
    self->outputs = (int)MIN(shape_size(self->shape), SHAPE_MAX_SIZE);
    return XARXA_OK;
}

xarxa_status data_make_reconstructing(xarxa_data *self)
{
    if (!self->column_fields) { /* a table has named its inputs */
        json_decref(self->schema.names);
        self->schema.names = NULL;
    }
    self->has_flags = false;
    self->outputs_as_classes = 0;
    TRY(sample_set_make_reconstructing(&self->samples));
    return self->test.count > 0 ? sample_set_make_reconstructing(&self->test) : XARXA_OK;
}
