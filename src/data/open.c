/* Opening data and its validation part, and remembering how to do it again. */
#include "data/pictures.h"
#include "data/review/review.h"
#include "data/sequences.h"
#include "data/table/kept.h"

#include "base/traps.h"

#include <string.h>

/* What a model needs of other data, and a training part of its validation part. */
static network_hints hints_for(shape input, int tokens, result_kind result)
{
    return (network_hints){.reading = tokens > 0                     ? STEPS_OF_TOKENS
                                      : input.kind == SHAPE_SEQUENCE ? STEPS_OF_FEATURES
                                                                     : STEPS_NEVER,
                           .input = input,
                           .result = result};
}

/* Other data's test part, or all of it, takes the place of this data's own. */
static xarxa_status read_validation(xarxa_data *self, read_request request)
{
    xarxa_data *other;
    TRY(ALLOCATE(other, 1));
    self->schema.input = self->samples.shape;
    self->schema.task = self->samples.task;
    self->schema.outputs = self->samples.outputs;
    request.table = request.options->validation_table;
    request.samples = request.options->validation_samples;
    request.path = request.options->validation;
    request.purpose = DATA_FOR_EVALUATION;
    request.expected = &self->schema;
    request.is_validation = true;
    request.hints = hints_for(self->samples.shape, self->samples.tokens,
                              self->schema.has_pixels          ? RESULT_OF_PIXELS
                              : self->samples.target_steps > 0 ? RESULT_OF_STEPS
                                                               : RESULT_OF_SAMPLE);
    xarxa_status status = data_read(other, request);
    if (status == XARXA_OK)
        status = text_append(&self->notes, "%s", xarxa_data_notes(other));
    if (status == XARXA_OK) {
        sample_set *taken = other->test.count > 0 ? &other->test : &other->samples;
        sample_set_free(&self->test);
        self->test = *taken;
        *taken = (sample_set){0};
    }
    xarxa_data_free(other);
    return status;
}

/* Absolute, so that a run can be resumed from any folder. */
static json_t *lasting_path(const char *path)
{
    const bool is_generated = shapes_reader.recognizes(&(read_request){.path = path});
    char *absolute = is_generated ? NULL : realpath(path, NULL);
    json_t *text = json_text(absolute ? absolute : path);
    free(absolute);
    return text;
}

static xarxa_status note_unused_options(xarxa_data *self, const read_request *request)
{
    static const char *const with_marks[] = {"npz", "ts", "idx"}; /* for missing targets */
    const xarxa_data_options *options = request->options;
    const bool is_table = self->columns != NULL, is_table_file = is_table && !options->table;
    const bool has_fixed_columns = is_table && request_record(request, "table");
    const bool has_files = self->samples.files || self->test.files;
    const struct {
        bool holds;
        const char *note;
    } cases[] = {
        {options->sample_weights && request->purpose == DATA_FOR_PREDICTION,
         NO_EFFECT("sample_weights", "a prediction has no loss")},
        {options->labels && strcmp(self->format, "cifar-100") != 0,
         NO_EFFECT("labels", "it is for CIFAR-100")},
        {options->skip_bad && !has_files, NO_EFFECT("skip_bad", "it is for picture files")},
        {options->background && !has_files, NO_EFFECT("background", "it is for picture files")},
        {options->levels && !has_files, NO_EFFECT("levels", "it is for picture files")},
        {options->label_separator && !(is_table && self->schema.is_multilabel),
         NO_EFFECT("label_separator", "it is for a column of labels, with `task=multilabel`")},
        {options->ignore && has_fixed_columns,
         NO_EFFECT("ignore", "the model has its own columns")},
        {options->categorical && has_fixed_columns,
         NO_EFFECT("categorical", "the model has its own columns")},
        {options->numeric && has_fixed_columns,
         NO_EFFECT("numeric", "the model has its own columns")},
        {options->encoding && !is_table_file && !self->samples.is_text,
         NO_EFFECT("encoding", "it is for a table's file, or a text")},
        {options->header && !is_table_file, NO_EFFECT("header", "it is for a table's file")},
        {options->decimal && !is_table, NO_EFFECT("decimal", "it is for tables")},
        {options->date_format && !is_table, NO_EFFECT("date_format", "it is for tables")},
        {options->missing && !is_table && !self->schema.has_pixels && !options->samples &&
             !TEXT_IS_AMONG(self->format, with_marks),
         NO_EFFECT("missing", "it is for tables")},
        {options->exact_categories && !is_table && !has_files,
         NO_EFFECT("exact_categories", "it is for tables")},
        {options->numeric && !is_table, NO_EFFECT("numeric", "it is for tables")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (cases[i].holds)
            TRY(text_append(&self->notes, "%s", message_spell(cases[i].note).text));
    return XARXA_OK;
}

/* A run of release 0.1.0 goes on with its targets as they are stored. */
static xarxa_status order_targets(xarxa_data *self, const read_request *request)
{
    const data_schema *expected = request->expected;
    if (request->resumes_release)
        self->samples.target_axes[0] = self->test.target_axes[0] = 0;
    return expected ? data_order_targets(self, expected->input, expected->output) : XARXA_OK;
}

static xarxa_status load(xarxa_data *self, const read_request *request)
{
    const xarxa_data_options *options = request->options;
    const bool has_path = data_validates_on_path(options);
    TRY(data_read(self, *request));
    if (has_path)
        TRY(read_validation(self, *request));
    if (request->purpose == DATA_FOR_TRAINING || !request->expected)
        TRY(data_share_room(self, request->hints.input));
    /* With no model and nothing to train, a table can be looked at before its target is chosen. */
    const bool is_preview = self->columns && self->samples.task == TASK_NONE && !request->expected;
    TRY(data_finish(self, options, is_preview ? DATA_FOR_PREDICTION : request->purpose));
    TRY(order_targets(self, request));
    TRY(note_unused_options(self, request));
    if (options->keep && request->purpose == DATA_FOR_PREDICTION && !self->kept)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `keep` names columns, and this is no table; leave it out", request->path);
    self->is_only_measured = request->is_only_measured;
    TRY(self->is_only_measured
            ? data_review(self, options, DATA_FOR_EVALUATION, true)
            : data_review(self, options, request->purpose, request->expected != NULL));

    if (options->table || options->validation_table || options->samples ||
        options->validation_samples) /* nothing could open those again */
        return XARXA_OK;
    self->source = options_record(SCOPE(data), options);
    if (!request->resumes_release)
        TRY(json_put(self->source, "knows_parts", json_true()));
    TRY(json_put(self->source, "path", lasting_path(request->path)));
    return has_path ? json_put(self->source, "validation", lasting_path(options->validation))
                    : XARXA_OK;
}

xarxa_status data_open_request(xarxa_data **self, read_request request)
{
    HOLD_TRAPS();
    *self = NULL;
    xarxa_data_options adopted;
    TRY(options_adopt(&adopted, sizeof adopted, request.options));
    if (!request.path && !adopted.table && !adopted.samples)
        return FAIL(XARXA_ERROR_USAGE, "the data's path is NULL");
    if (adopted.validation_table && adopted.validation)
        return FAIL(XARXA_ERROR_USAGE, "give `validation` or `validation_table`, not both");
    if (adopted.validation_table)
        adopted.validation = "the validation table";
    if ((adopted.samples && adopted.table) || (adopted.validation_samples && adopted.validation))
        return FAIL(XARXA_ERROR_USAGE, "give samples in the place of other data, not beside it");
    if (adopted.validation_samples)
        adopted.validation = "the validation arrays";
    TRY(ALLOCATE(*self, 1));
    request.path = request.path ? request.path : adopted.table ? "the table" : "the arrays";
    request.samples = adopted.samples;
    request.table = adopted.table;
    request.options = &adopted;
    request.resumes_release = request.expected && request.expected->resumes_release;
    const data_schema *model = request.expected;
    if (model && model->task != TASK_NONE)
        request.hints = hints_for(model->input, model->tokens, result_of(model->output));
    const xarxa_status status = load(*self, &request);
    if (status != XARXA_OK) {
        xarxa_data_free(*self);
        *self = NULL;
    }
    return status;
}

xarxa_status data_open(xarxa_data **self, const char *path, const xarxa_data_options *options,
                       data_purpose purpose, const data_schema *expected)
{
    return data_open_request(
        self,
        (read_request){.path = path, .options = options, .purpose = purpose, .expected = expected});
}

xarxa_status xarxa_data_open(xarxa_data **data, const char *path, const xarxa_data_options *options)
{
    return data_open(data, path, options, DATA_FOR_TRAINING, NULL);
}

size_t xarxa_data_training_count(const xarxa_data *data)
{
    return data->training.count;
}

size_t xarxa_data_validation_count(const xarxa_data *data)
{
    return data->validation.count;
}

size_t xarxa_data_sample_name(const xarxa_data *data, size_t index, char *name, size_t capacity)
{
    const data_part *part = &data->training;
    if (index >= part->count)
        return (size_t)snprintf(name, capacity, "%s", "");
    return sample_set_name(part->samples, part->rows ? part->rows[index] : index, name, capacity);
}

const char *xarxa_data_notes(const xarxa_data *data)
{
    return data->notes.text ? data->notes.text : "";
}

void xarxa_data_free(xarxa_data *data)
{
    if (!data)
        return;
    schema_free(&data->schema);
    sample_set_free(&data->samples);
    sample_set_free(&data->test);
    free(data->training.rows);
    free(data->validation.rows);
    free(data->fold.rows);
    kept_cells_free(data->kept);
    json_decref(data->column_fields);
    json_decref(data->source);
    json_decref(data->columns);
    json_decref(data->number_inputs);
    free(data->notes.text);
    free(data);
}
