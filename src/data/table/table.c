/* The reader of tables and series. table.h lists its steps. */
#include "data/table/table.h"

#include "data/table/kept.h"
#include "data/table/labels/labels.h"
#include "data/table/list/list.h"
#include "data/table/series/series.h"

static bool recognizes(const read_request *request)
{
    return head_is_text(request->head) || (request->options->encoding && request->head->size > 0);
}

/* Only `info` can do without one. */
static xarxa_status require_target(const table *self)
{
    const read_request *request = self->request;
    if (request_reconstructs(request))
        return XARXA_OK;
    for (size_t i = 0; i < self->count; i++)
        if (self->columns[i].role == ROLE_TARGET || self->list.masks)
            return XARXA_OK;
    if (self->window == 0 && (request->purpose == DATA_FOR_PREDICTION ||
                              (request->purpose == DATA_FOR_EVALUATION && !request->expected)))
        return XARXA_OK;
    error_set("%s: say which column to predict, with `target=COLUMN`", request->path);
    table_list_columns(self, NULL);
    return XARXA_ERROR_USAGE;
}

static xarxa_status read_columns(table *self, const json_t *saved)
{
    if (!saved)
        TRY(list_tidy_text(self));
    TRY(table_name_columns(self, saved));
    TRY(table_choose_kept(self));
    TRY(saved ? table_adopt(self, saved) : list_assign_roles(self));
    TRY(table_drop_targets(self, saved));
    TRY(table_mark_labels(self));
    table_start_lines(self);
    /* The survey may find the target of a series. */
    if (self->window == 0)
        TRY(require_target(self));
    TRY(table_find_times(self));
    TRY(table_survey(self));
    TRY(require_target(self));
    TRY(table_check_series_roles(self));
    TRY(table_read_rows(self));
    if (self->pieces)
        return XARXA_OK;
    free(self->text.bytes);
    self->text = (file_contents){0};
    return XARXA_OK;
}

void table_free(table *self)
{
    columns_free(self->columns, self->count);
    column_index_free(&self->index);
    record_reader_free(&self->reader);
    record_reader_free(&self->verbatim);
    kept_cells_free(self->kept);
    layout_free(&self->layout);
    free(self->text.bytes);
    free(self->values);
    free(self->follows_gap);
    free(self->times);
    free(self->series_starts);
    free(self->training_rows);
    string_list_free(&self->list.cells);
    string_list_free(&self->list.mask_cells);
    free(self->list.lines);
}

/* Gigabytes are not read only to be refused for a limit that their first rows are past. Any other
 * fault of those rows may be of the cut's making, and is left for the whole to show. */
static xarxa_status check_start(table start, const json_t *saved)
{
    xarxa_status status =
        text_file_read_start(&start.text, start.request->path, &start.encoding, MAX_CELL_BYTES);
    if (status == XARXA_OK && start.text.bytes)
        status = read_columns(&start, saved);
    const bool is_final = start.is_past_limit || start.layout.is_past_limit ||
                          start.reader.is_past_limit || status == XARXA_ERROR_MEMORY;
    table_free(&start);
    return is_final ? status : XARXA_OK;
}

static xarxa_status read_steps(table *self, table_dialect *dialect)
{
    const read_request *request = self->request;
    const xarxa_data_options *options = request->options;
    xarxa_data *data = self->data;
    if (options->window < 0 || options->horizon < 0)
        return FAIL(XARXA_ERROR_USAGE, "`window` and `horizon` must be at least 1");
    json_t *remembered = request->expected ? request->expected->reader : NULL;
    const json_t *saved = json_object_get(remembered, "table");
    self->is_saved = saved != NULL;
    self->is_plain = !saved && request_uses_model(request);
    TRY(dialect_settle(dialect, options, saved ? saved : request_record(request, "list")));
    table_take_dialect(self, dialect, saved);
    TRY(table_read_series_options(self, saved != NULL));

    TRY(text_copy(&data->samples.origin, request->path));
    if (!self->given) {
        TRY(check_start(*self, saved));
        TRY(table_start_pieces(self, saved));
        if (!self->pieces)
            TRY(text_file_read_as(&self->text, request->path, &self->encoding));
    }
    TRY(read_columns(self, saved));
    TRY(table_give_kept(self));
    TRY(table_arrange_rows(self));
    TRY(table_make_targets(self));
    if (self->list.paths) {
        TRY(list_make_samples(self));
        TRY(table_make_weights(self));
        return table_describe(self);
    }
    TRY(list_note_unfound(self));
    TRY(table_make_weights(self));
    TRY(table_record_series(self));
    TRY(data_split(data, options, request->purpose));
    TRY(table_list_training_rows(self));
    TRY(table_make_inputs(self));
    TRY(table_review_known(self));
    TRY(table_record_inputs(self, saved));
    TRY(table_name_number_inputs(self));
    TRY(table_name_inputs(self));
    data->format = self->window > 0 ? "series" : "table";
    data->schema.reader = saved ? json_deep_copy(remembered) : json_object();
    TRY(json_check(data->schema.reader != NULL));
    if (!saved)
        TRY(table_save(self, data->schema.reader));
    TRY(dialect_save(options, json_object_get(data->schema.reader, "table")));
    return table_describe(self);
}

static xarxa_status read_table(xarxa_data *data, const read_request *request)
{
    table self = {.request = request, .data = data, .given = request->table};
    table_dialect dialect = {0};
    const xarxa_status status = read_steps(&self, &dialect);
    if (status == XARXA_OK && self.pieces)
        table_suspend(&self);
    missing_list_free(&dialect.missing);
    table_free(&self);
    return status;
}

const data_reader table_reader = {"table", recognizes, read_table};
