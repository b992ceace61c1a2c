/* Says what was understood of data, and has it checked. */
#include "data/review/review.h"

#include <string.h>

enum { MOST_NAMED = 20, LONGEST_NAME = 40 };

static xarxa_status note_parts(xarxa_data *self, const xarxa_data_options *options)
{
    const data_part *training = &self->training, *validation = &self->validation;
    const sample_set *samples = training->samples;
    text_builder *notes = &self->notes;
    TRY(note_add(notes, "training part: %s sample%s of %s",
                 text_count((double)training->count).text, text_plural(training->count),
                 samples->origin));
    if (options->limit > 0 && (size_t)options->limit < samples->count && !samples->is_text)
        TRY(note_add(notes, "; `limit` leaves out the last %s",
                     text_count((double)(samples->count - (size_t)options->limit)).text));
    if (validation->count == 0)
        return note_add(notes, "\nvalidation part: none\n");
    TRY(note_add(notes, "\nvalidation part: %s sample%s",
                 text_count((double)validation->count).text, text_plural(validation->count)));
    if (validation->samples != samples)
        return note_add(notes, " of %s\n", validation->samples->origin);
    return note_add(notes, ", split off %s; `validation` changes that\n",
                    samples->horizon > 0 || samples->is_text ? "the end" : "at random");
}

static xarxa_status list_names(text_builder *notes, const json_t *names)
{
    for (size_t i = 0; i < MIN(json_array_size(names), MOST_NAMED); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        name = name ? name : "";
        size_t length = MIN(strcspn(name, "\n"), LONGEST_NAME);
        while (length > 0 && (name[length] & 0xC0) == 0x80) /* within a character */
            length--;
        TRY(text_append(notes, "%s%.*s%s", i ? ", " : ": ", (int)length, name,
                        name[length] ? "..." : ""));
    }
    return text_append(notes, "%s\n", json_array_size(names) > MOST_NAMED ? ", ..." : "");
}

static xarxa_status note_task(xarxa_data *self)
{
    const data_schema *schema = &self->schema;
    const int outputs = schema->outputs;
    if (schema->task == TASK_RECONSTRUCT)
        return note_add(&self->notes, "task: reconstruct %s input%s\n", text_count(outputs).text,
                        text_plural((size_t)outputs));
    if (schema->is_multilabel)
        TRY(note_add(&self->notes, "task: multilabel, with %s label%s", text_count(outputs).text,
                     text_plural((size_t)outputs)));
    else if (schema->task == TASK_CLASSIFY)
        TRY(note_add(&self->notes, "task: classify into %s class%s%s", text_count(outputs).text,
                     outputs == 1 ? "" : "es", schema->names ? "" : ", numbered from 0"));
    else
        TRY(note_add(&self->notes, "task: regress %s target%s", text_count(outputs).text,
                     text_plural((size_t)outputs)));
    if (self->training.samples->target_steps > 0)
        TRY(note_add(&self->notes, ", at each %s", sample_set_place_name(self->training.samples)));
    if (schema->names && outputs > 1)
        TRY(note_add(&self->notes, ", in output order"));
    return list_names(&self->notes, schema->names);
}

xarxa_status data_review(xarxa_data *self, const xarxa_data_options *options, data_purpose purpose,
                         bool is_for_model)
{
    self->review_start = self->notes.length;
    if (purpose == DATA_FOR_PREDICTION || self->schema.task == TASK_NONE)
        return XARXA_OK;
    if (purpose == DATA_FOR_EVALUATION && is_for_model) {
        const data_part *part = self->validation.count > 0 ? &self->validation : &self->training;
        TRY(note_add(&self->notes, "evaluating on %s sample%s of %s\n",
                     text_count((double)part->count).text, text_plural(part->count),
                     part->samples->origin));
        return review_values(self, part, false);
    }
    if (purpose == DATA_FOR_TRAINING) { /* `info` prints these itself */
        TRY(note_parts(self, options));
        TRY(note_task(self));
    }
    if (self->schema.task == TASK_CLASSIFY)
        TRY(review_classes(self, purpose));
    /* The same fault in both parts is worth one warning. */
    const size_t length = self->notes.length;
    TRY(review_values(self, &self->training, true));
    return self->notes.length > length ? XARXA_OK : review_values(self, &self->validation, false);
}

void data_repeat_summary(const xarxa_data *self)
{
    for (size_t start = self->review_start, length; start < self->notes.length;
         start += length + 1) {
        const char *line = self->notes.text + start;
        length = strcspn(line, "\n");
        if (strncmp(line, WARNING, strlen(WARNING)) != 0)
            call_note("%.*s\n", (int)length, line);
    }
}

json_t *data_summary(const xarxa_data *self)
{
    const data_schema *schema = &self->schema;
    return json_pack("{ss sI sI ss ss? si sO?}", "format", self->format, "training_samples",
                     (json_int_t)self->training.count, "validation_samples",
                     (json_int_t)self->validation.count, "input", shape_text(schema->input).text,
                     "task", schema_task_name(schema), "outputs", schema->outputs, "names",
                     schema->names);
}
