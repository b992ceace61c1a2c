/* Reads a model's quantiles, and makes sense of their outputs. */
#include "data/quantiles.h"

#include <string.h>

bool quantiles_load(quantile_list *self, const json_t *table)
{
    const json_t *list = json_object_get(table, "quantiles");
    self->count = 0;
    if (json_array_size(list) > MAX_QUANTILES)
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        self->levels[i] = json_number_value(json_array_get(list, i));
        if (self->levels[i] <= (i > 0 ? self->levels[i - 1] : 0) || self->levels[i] >= 1)
            return false;
    }
    self->count = (int)json_array_size(list);
    return true;
}

quantile_list quantiles_of(const data_schema *schema)
{
    quantile_list result = {0};
    (void)quantiles_load(&result, json_object_get(schema->reader, "table"));
    if (result.count > 0 && (schema->task != TASK_REGRESS || schema->outputs % result.count != 0))
        result.count = 0;
    return result;
}

short_text quantile_name(const quantile_list *self, int index)
{
    short_text name;
    snprintf(name.text, sizeof name.text, "q%.32s", text_real(self->levels[index], 15).text);
    return name;
}

xarxa_status quantiles_name_targets(json_t **names, const data_schema *schema)
{
    const size_t runs = (size_t)quantiles_of(schema).count;
    *names = runs > 0 ? json_array() : json_incref(schema->names);
    if (runs == 0)
        return XARXA_OK;
    xarxa_status status = json_check(*names != NULL);
    for (size_t i = 0; status == XARXA_OK && i < json_array_size(schema->names) / runs; i++) {
        const char *name = json_string_value(json_array_get(schema->names, i));
        const char *end = name ? strrchr(name, ' ') : NULL;
        status =
            json_push(*names, end ? json_stringn(name, (size_t)(end - name)) : json_text(name));
    }
    if (status != XARXA_OK) {
        json_decref(*names);
        *names = NULL;
    }
    return status;
}

void quantiles_sort(const quantile_list *self, float *outputs, size_t count)
{
    const size_t stride = count / (size_t)MAX(self->count, 1);
    for (size_t next = stride; next < count; next++)
        for (size_t i = next; i >= stride && outputs[i] < outputs[i - stride]; i -= stride) {
            const float lower = outputs[i];
            outputs[i] = outputs[i - stride];
            outputs[i - stride] = lower;
        }
}

float quantiles_median(const quantile_list *self, const float *values, size_t stride)
{
    size_t above = 0;
    while (above + 1 < (size_t)self->count && self->levels[above] < 0.5)
        above++;
    if (above == 0 || self->levels[above] <= 0.5)
        return values[above * stride];
    const double share =
        (0.5 - self->levels[above - 1]) / (self->levels[above] - self->levels[above - 1]);
    return (float)((1 - share) * values[(above - 1) * stride] + share * values[above * stride]);
}
