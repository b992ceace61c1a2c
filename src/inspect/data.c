/* What `info` shows of data. */
#include "data/data.h"
#include "base/memory.h"
#include "data/sequences.h"
#include "inspect/inspect.h"

static xarxa_status count_classes(json_t *facts, const xarxa_data *data)
{
    size_t *counts;
    TRY(ALLOCATE(counts, (size_t)data->schema.outputs));
    const data_part *part = &data->training;
    const size_t outputs = (size_t)data->schema.outputs;
    if (!data->schema.is_multilabel)
        data_part_count_classes(part, counts);
    for (size_t i = 0; data->schema.is_multilabel && i < part->count; i++)
        for (size_t j = 0; j < sample_set_target_size(part->samples); j++)
            counts[j % outputs] += sample_set_numbers(part->samples, part->rows[i])[j] == 1;
    json_t *list = json_array();
    xarxa_status status = json_put(facts, "class_counts", list);
    for (int i = 0; status == XARXA_OK && i < data->schema.outputs; i++)
        status = json_push(list, json_integer((json_int_t)counts[i]));
    free(counts);
    return status;
}

/* Null for data that is not known to be sequences. */
static json_t *describe_sequences(const xarxa_data *data)
{
    const sample_set *samples = data->training.samples;
    if (samples->shape.kind != SHAPE_SEQUENCE && samples->tokens == 0)
        return json_null();
    int shortest = sequences_room(samples), longest = 1;
    for (const sample_set *set = samples; set; set = set == &data->test ? NULL : &data->test)
        for (size_t row = 0; row < set->count; row++) {
            shortest = MIN(shortest, sequences_length(set, row));
            longest = MAX(longest, sequences_length(set, row));
        }
    return json_pack("{si si si si}", "shortest", shortest, "longest", longest, "tokens",
                     data->schema.tokens, "target_steps", samples->target_steps);
}

xarxa_status inspect_data(json_t **facts, const xarxa_data *data)
{
    const data_schema *schema = &data->schema;
    *facts = json_pack("{ss sI sI sb ss ss ss? si sO? sO?}", "format", data->format,
                       "training_samples", (json_int_t)data->training.count, "validation_samples",
                       (json_int_t)data->validation.count, "validation_is_test",
                       data->validation_is_test, "input", shape_text(schema->input).text, "type",
                       data->samples.type == TYPE_U8 ? "uint8" : "float32", "task",
                       schema_task_name(schema), "outputs", schema->outputs, "names", schema->names,
                       "columns", data->columns);
    TRY(json_put(*facts, "segmentation", json_boolean(schema->has_pixels)));
    TRY(json_put(*facts, "sequences", describe_sequences(data)));
    return schema->task == TASK_CLASSIFY || schema->is_multilabel
               ? count_classes(*facts, data)
               : json_put(*facts, "class_counts", json_null());
}
