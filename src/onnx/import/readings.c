/* A graph does not say which axis of its input has the channels. Each way to read it is drafted,
 * until one needs the input in no other order; else that with the fewest moves is taken. */
#include "base/message.h"
#include "onnx/import/drafts.h"

enum { MOST_READINGS = 3 };

typedef struct {
    shape sample;
    layout layout;
} reading;

/* The sizes that the input's one reader gives it, past any casts and plain numbers. */
static const integer_list *first_reshaped(const importer *self)
{
    const value *current = self->input;
    for (const node *each = self->first; each && current->readers == 1; each = each->next) {
        const int own = each->inputs[1] == current;
        double number;
        if (!each->is_live || each->is_skipped || each->inputs[own] != current)
            continue;
        current = each->outputs[0];
        if (current->sizes.count > 2)
            return node_is(each, "Reshape") || node_is(each, "Unsqueeze") ? &current->sizes : NULL;
        const bool is_arithmetic = node_is(each, "Add") || node_is(each, "Sub") ||
                                   node_is(each, "Mul") || node_is(each, "Div");
        if (!(is_arithmetic
                  ? value_is_uniform(each->inputs[!own], &number)
                  : node_is(each, "Cast") || node_is(each, "Identity") || node_is(each, "Reshape")))
            break;
    }
    return NULL;
}

static reading as_image(const integer_list *sizes, int channel_axis)
{
    const int64_t *places = sizes->at + (channel_axis == 1 ? 2 : 1);
    return (reading){{(int)sizes->at[channel_axis], sizes->count == 4 ? (int)places[0] : 1,
                      (int)places[sizes->count - 3], SHAPE_IMAGE},
                     layout_planar(sizes, channel_axis)};
}

/* The likeliest first. */
static int list_readings(reading *found, const importer *self)
{
    integer_list sizes = self->input->sizes;
    const int64_t *at = sizes.at;
    int count = 0;
    sizes.at[self->batch_axis] = at[0];
    sizes.at[0] = self->batch;
    const bool is_free = !self->is_own && !self->is_traced && self->batch_axis == 0;
    const integer_list *image = is_free && sizes.count == 2 ? first_reshaped(self) : NULL;
    if (image && image->count <= 4 && image->at[0] == self->batch)
        found[count++] = as_image(image, 1);
    if (sizes.count == 2)
        found[count++] = (reading){shape_flat((int)at[1]), layout_planar(&sizes, 1)};
    if (sizes.count == 4 || (sizes.count == 3 && is_free))
        found[count++] = as_image(&sizes, 1);
    if (sizes.count == 3)
        found[count++] =
            (reading){shape_sequence((int)at[1], (int)at[2]), layout_planar(&sizes, 2)};
    if (sizes.count == 3 && is_free)
        found[count++] = as_image(LIST(at[0], 1, at[1], at[2]), 1);
    /* Only its sizes tell that an array has its channels last. */
    if (sizes.count == 4 && is_free && !(at[1] == at[2] && at[2] == at[3]))
        found[count++] = as_image(&sizes, 3);
    for (int i = 0; i < count; i++) {
        (void)layout_reshape(&found[i].layout, &sizes);
        if (self->batch_axis == 1)
            layout_transpose(&found[i].layout, &(integer_list){sizes.count, {1, 0, 2}});
    }
    return count;
}

static xarxa_status draft_reading(importer *self, const reading *tried)
{
    drafting_free(&self->drafting);
    self->drafting.input = tried->sample;
    view input = view_of_source(NETWORK_INPUT, &tried->layout);
    input.exclusive = !self->is_traced; /* whose arithmetic no scaling is to replace */
    input.is_integer = self->input_is_integer;
    TRY(graph_translate(self, &input));
    TRY(graph_refuse(self));
    const xarxa_status status = drafts_end(self);
    if (status == XARXA_OK)
        drafts_tidy(self);
    else if (self->output->maker)
        error_prefix("the output '%s' of node '%s' (%s)", self->output->name,
                     node_name(self->output->maker), self->output->maker->type);
    return status;
}

/* 0 where weights read the input as it is: they would not, had it other channels. */
static int count_moves(const importer *self)
{
    int moves = 0;
    bool is_settled = true;
    for (int i = 0; i < self->drafting.count; i++) {
        const draft *each = draft_at(self, i);
        if (each->position < 0)
            continue;
        moves += each->is_move;
        for (int which = 0; which <= each->kind->joins; which++)
            is_settled &= each->sources[which] != NETWORK_INPUT || each->parameters[0];
    }
    return is_settled ? 0 : moves;
}

static xarxa_status draft_best(importer *self)
{
    reading readings[MOST_READINGS];
    const int count = list_readings(readings, self);
    int best = 0, fewest = INT32_MAX, tried = 0;
    for (; tried < count && fewest > 0; tried++) {
        const xarxa_status status = draft_reading(self, &readings[tried]);
        if (status != XARXA_OK && (tried == 0 || status != XARXA_ERROR_INPUT))
            return status;
        const int moves = status == XARXA_OK ? count_moves(self) : INT32_MAX;
        if (moves < fewest || (moves == fewest && readings[tried].sample.kind == SHAPE_FLAT)) {
            best = tried;
            fewest = moves;
        }
    }
    return best == tried - 1 ? XARXA_OK : draft_reading(self, &readings[best]);
}

xarxa_status graph_draft(importer *self)
{
    const value *output = self->output;
    if (output->kind != VALUE_SAMPLES || self->input->kind != VALUE_SAMPLES) {
        TRY(graph_refuse(self));
        return REFUSE("the output '%s' is a constant, from %s", output->name,
                      output->maker ? output->maker->type : "no node");
    }
    TRY(draft_best(self));
    text_builder *notes = &self->content->notes;
    if (self->batch_axis == 1)
        TRY(note_add(notes, WARNING "the graph has its steps before the batch, and xarxa takes and "
                                    "gives them after it: N x steps x features\n"));
    if (!self->drafting.spells_products)
        return XARXA_OK;
    return note_add(notes, "a product of two branches is not plain or causal attention, so each of "
                           "its terms is stored, which is slow\n");
}
