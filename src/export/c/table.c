/* Prepares a table's model for export.
 *
 * A float keeps too few digits of a column such as a timestamp (data/offsets.h). The network is
 * then exported as that of a *centred* model, whose inputs and targets are less offsets, and the
 * usual functions take those off and put them back in double. */
#include "export/c/table.h"

#include "base/message.h"
#include "data/offsets.h"

#include <string.h>

/* The size of a value, in deviations, beyond which a float's rounding shows in the answers. */
enum { MOST_DEVIATIONS = 1 << 14 };

static size_t channel_of(shape input, size_t index)
{
    return index / (input.kind == SHAPE_IMAGE ? shape_pixels(input) : 1) % (size_t)input.channels;
}

/* An offset can only join a mean that is its column's own. */
static bool can_centre_inputs(const xarxa_model *view, const double *offsets, size_t count)
{
    const shape input = view->network->input;
    bool can = view->inputs.count > 0 && view->network->tokens == 0 && input.kind != SHAPE_IMAGE;
    for (size_t i = 0; can && i < count; i++)
        can = offsets[i] == offsets[channel_of(input, i)];
    return can;
}

static void warn_of_lost_digits(const xarxa_model *view, const double *offsets, size_t count)
{
    for (size_t i = 0; view->inputs.count > 0 && view->network->tokens == 0 && i < count; i++)
        if (fabs(offsets[i]) >
            MOST_DEVIATIONS * view->inputs.deviation[channel_of(view->network->input, i)]) {
            call_note(WARNING "large columns share the channels of this network's input, and lose "
                              "digits that vary as floats; subtract a constant from them before "
                              "training\n");
            return;
        }
}

static xarxa_status centre_view(c_table *self)
{
    xarxa_model *view = &self->view;
    const size_t size = row_encoding_size(&self->rows);
    TRY(row_encoding_offsets(&self->rows, &self->input_offsets));
    if (self->input_offsets && !can_centre_inputs(view, self->input_offsets, size)) {
        warn_of_lost_digits(view, self->input_offsets, size);
        free(self->input_offsets);
        self->input_offsets = NULL;
    }
    for (int i = 0; self->input_offsets && i < view->inputs.count; i++)
        view->inputs.mean[i] -= self->input_offsets[i];
    if (model_target_scaling(view)->count > 0 &&
        offsets_are_recorded(&view->schema, OFFSETS_OF_TARGETS)) {
        self->output_offsets = self->model->targets.mean;
        memset(view->targets.mean, 0, (size_t)view->targets.count * sizeof(double));
    }
    return XARXA_OK;
}

static xarxa_status make_view(c_table *self)
{
    const xarxa_model *model = self->model;
    TRY(model_view_rows(model, &self->rows, &self->resized));
    self->view = (xarxa_model){self->resized ? self->resized : model->network,
                               model->values,
                               model->schema,
                               model->normalize,
                               .loss = model->loss,
                               .threshold = model->threshold};
    TRY(scaling_copy(&self->view.inputs, &model->inputs));
    TRY(scaling_copy(&self->view.targets, &model->targets));
    return centre_view(self);
}

/* Gives a set its own copy of the `count` offsets that it had, less those of the view. */
static xarxa_status move_offsets(double **moved, const double *own, size_t count,
                                 const double *offsets, size_t offset_count)
{
    if (!own && !(offsets && count == offset_count))
        return XARXA_OK;
    TRY(ALLOCATE(*moved, count));
    for (size_t i = 0; i < count; i++)
        (*moved)[i] = offset_at(own, i) - (count == offset_count ? offset_at(offsets, i) : 0);
    return XARXA_OK;
}

static xarxa_status centre_samples(const c_table *self, sample_set *set, const sample_set *own)
{
    TRY(move_offsets(&set->input_offsets, own->input_offsets, shape_size(own->shape),
                     self->input_offsets, row_encoding_size(&self->rows)));
    return move_offsets(&set->target_offsets, own->target_offsets, (size_t)own->outputs,
                        self->output_offsets, (size_t)self->view.targets.count);
}

/* The same samples, which only claim other offsets. Without its `source`, none is read anew. */
static xarxa_status centre_data(c_table *self, const xarxa_data *own)
{
    xarxa_data *data = &self->data;
    *data = *own;
    data->source = NULL;
    data->samples.input_offsets = data->samples.target_offsets = NULL;
    data->test.input_offsets = data->test.target_offsets = NULL;
    data_part *const parts[] = {&data->training, &data->validation, &data->fold};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i]->samples = parts[i]->samples == &own->test ? &data->test : &data->samples;
    TRY(centre_samples(self, &data->samples, &own->samples));
    return centre_samples(self, &data->test, &own->test);
}

/* A prefix is cut at 36 letters. */
static void rename_network(c_table *self)
{
    c_source *source = self->source;
    const short_text start = identifier_from(source->prefix, MIN(strlen(source->prefix), 28), "");
    snprintf(source->prefix, sizeof source->prefix, "%.28s_centred", start.text);
    source_declare(source,
                   "\n/* Some of this model's numbers are too large for a float to keep the digits "
                   "that vary.\n"
                   " * So the functions that begin with %s take and give them less offsets. */\n",
                   source->prefix);
}

xarxa_status c_table_before_network(c_table *self, const xarxa_data **data)
{
    c_source *source = self->source;
    self->model = source->model;
    TRY(row_encoding_make(&self->rows, &self->model->schema));
    if (self->rows.count == 0)
        return XARXA_OK;
    TRY(make_view(self));
    source->model = &self->view;
    snprintf(self->prefix.text, sizeof self->prefix.text, "%s", source->prefix);
    if (c_table_is_centred(self))
        rename_network(self);
    snprintf(self->network_prefix.text, sizeof self->network_prefix.text, "%s", source->prefix);
    if (!*data || !c_table_is_centred(self))
        return XARXA_OK;
    TRY(centre_data(self, *data));
    *data = &self->data;
    return XARXA_OK;
}

xarxa_status c_table_after_network(c_table *self)
{
    c_source *source = self->source;
    if (self->rows.count > 0)
        snprintf(source->prefix, sizeof source->prefix, "%.47s", self->prefix.text);
    names_open(&self->names, source);
    add_output_names(&self->names);
    if (self->rows.count > 0)
        c_table_add_row(self);
    if (self->rows.count > 0 && source->status == XARXA_OK) {
        c_table_add_encoding(self);
        c_table_add_prediction(self);
    }
    return source->status;
}

void c_table_close(c_table *self)
{
    if (self->model)
        self->source->model = self->model;
    row_encoding_free(&self->rows);
    string_set_free(&self->names.enumerators);
    string_list_free(&self->members);
    model_forget_fold(&self->view);
    scaling_free(&self->view.inputs);
    scaling_free(&self->view.targets);
    network_free(self->resized);
    free(self->data.samples.input_offsets);
    free(self->data.samples.target_offsets);
    free(self->data.test.input_offsets);
    free(self->data.test.target_offsets);
    free(self->input_offsets);
}
