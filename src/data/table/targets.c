/* Makes the samples' targets: classes, numbers, or the next rows of a series. */
#include "data/targets.h"
#include "data/labels.h"
#include "data/table/labels/labels.h"
#include "data/table/series/series.h"

#include <string.h>

static xarxa_status match_words(table *self, const column *target)
{
    sample_set *samples = &self->data->samples;
    for (size_t i = 0; i < samples->count; i++) {
        const int32_t label = (int32_t)*row_slots(self, samples->numbers[i], target);
        memcpy((int32_t *)samples->targets + i, &label, sizeof label);
    }
    TRY(column_warn_of_lists(self, target));
    return labels_match(samples, &target->words, &self->data->schema, self->request);
}

/* `lone` is the only target; NULL if there are several. */
static xarxa_status settle_numbers(table *self, const column *lone)
{
    sample_set *samples = &self->data->samples;
    double *exact;
    TRY(ALLOCATE(exact, lone ? samples->count : 0));
    for (size_t i = 0; lone && i < samples->count; i++)
        exact[i] = *row_slots(self, samples->numbers[i], lone);
    const target_source source = {self->list.paths ? TARGETS_IN_LIST : TARGETS_IN_TABLE,
                                  lone ? lone->name : NULL, .exact = lone ? exact : NULL};
    const xarxa_status status = targets_settle(self->data, samples, source, self->request);
    free(exact);
    return status;
}

static xarxa_status name_quantiles(const table *self, json_t *names)
{
    const size_t count = json_array_size(names);
    for (int quantile = 0; quantile < self->quantiles.count; quantile++)
        for (size_t i = 0; i < count; i++)
            TRY(json_push(names, json_sprintf("%s %s", json_string_value(json_array_get(names, i)),
                                              quantile_name(&self->quantiles, quantile).text)));
    for (size_t i = 0; self->quantiles.count > 0 && i < count; i++)
        json_array_remove(names, 0);
    return XARXA_OK;
}

static xarxa_status name_numbers(const table *self)
{
    json_t *names = self->data->schema.names = json_array();
    for (int step = 1; step <= MAX(self->horizon, 1); step++)
        for (const column *each = self->columns; each < self->columns + self->count; each++)
            if (each->role == ROLE_TARGET)
                TRY(json_push(names, self->horizon > 1 ? json_sprintf("%s+%d", each->name, step)
                                                       : json_text(each->name)));
    return name_quantiles(self, names);
}

static xarxa_status refuse_words(const table *self, const column *target, bool is_alone)
{
    error_set("%s: column '%s' holds words such as '%s', which can only be classes",
              self->request->path, target->name,
              target->words.list.count ? string_list_at(&target->words.list, 0) : "");
    if (self->window > 0)
        error_append(", and a series forecasts numbers; leave `window` out");
    else if (!is_alone)
        error_append("; make it the only `target`, or write the words as numbers, such as 0 and 1; "
                     "for several labels, give `task=multilabel`");
    else if (self->request->expected && self->request->expected->task == TASK_REGRESS)
        error_append(", but the model predicts numbers");
    else
        error_append("; leave `task` out, or write the words as numbers");
    return XARXA_ERROR_INPUT;
}

static xarxa_status check_target(const table *self, const column *target, bool is_alone)
{
    const task_kind task = self->request->task;
    if (target->kind == KIND_DATE)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: column '%s' holds dates, which cannot be a target; predict a number of "
                    "days, or if they are classes, name the column in `categorical`",
                    self->request->path, target->name);
    if (target->kind == KIND_CATEGORY && (!is_alone || task == TASK_REGRESS))
        return refuse_words(self, target, is_alone);
    if (self->window > 0 && task == TASK_CLASSIFY)
        return FAIL(XARXA_ERROR_USAGE,
                    "a series forecasts numbers; leave out `task=classify`, or else `window`");
    return XARXA_OK;
}

static xarxa_status make_targets(table *self, size_t *slots)
{
    const read_request *request = self->request;
    column *target = NULL;
    size_t count = 0;
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        if (each->role == ROLE_TARGET && column_is_read(each))
            slots[count++] = (target = each)->slot;
    }
    const bool is_alone = count == 1 && self->window == 0;
    if (request_reconstructs(request) || self->list.masks)
        return table_choose_samples(self, slots, 0);
    if (request->purpose == DATA_FOR_PREDICTION)
        return self->window > 0 ? table_take_last_windows(self, slots, count)
                                : table_choose_samples(self, slots, 0);
    if (request->is_multilabel && count > 0)
        return table_make_labels(self);
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_TARGET)
            TRY(check_target(self, each, is_alone));
    TRY(table_choose_samples(self, slots, count));
    if (is_alone && target->kind == KIND_CATEGORY)
        return match_words(self, target);
    if (self->window == 0 && count > 0)
        TRY(settle_numbers(self, is_alone ? target : NULL));
    /* Classes that came one-hot are called as their columns are. */
    return is_alone && self->data->samples.task == TASK_CLASSIFY ? XARXA_OK : name_numbers(self);
}

xarxa_status table_make_targets(table *self)
{
    size_t *slots;
    TRY(ALLOCATE(slots, self->count));
    const xarxa_status status = make_targets(self, slots);
    free(slots);
    return status;
}
