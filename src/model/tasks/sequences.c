/* Matches a model with sequences, whose number of steps need not be its own. */
#include "data/sequences.h"
#include "data/stored.h"
#include "model/model.h"

static xarxa_status view_tokens(const sample_set *samples, int *steps)
{
    const shape own = samples->shape;
    *steps = (int)shape_size(own);
    if (own.kind != SHAPE_FLAT && !(own.kind == SHAPE_SEQUENCE && own.channels == 1))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the samples are %s, but the network's embedding reads a token at each "
                    "step; use an array of NxT whole numbers, or a network without it",
                    samples->origin, shape_text(own).text);
    if (stored_is_encoded(samples) ||
        (samples->rows && samples->rows->starts && samples->rows->width > 1))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the network's embedding reads a token at each step, but these columns are "
                    "not such; use an array of NxT whole numbers, or a network without it",
                    samples->origin);
    return XARXA_OK;
}

static xarxa_status resize(network **resized, const network *own, const sample_set *samples,
                           int steps)
{
    const xarxa_status status = network_with_steps(resized, own, steps);
    if (status != XARXA_ERROR_INPUT)
        return status;
    const size_t row = sequences_longest(samples);
    if (samples->lengths && samples->lengths[row] <= network_steps(own))
        error_prefix("%s: the samples have room for %d steps", samples->origin, steps);
    else
        error_prefix("%s: sample %zu (from 0) has %d steps", samples->origin,
                     sample_set_number(samples, row),
                     samples->lengths ? samples->lengths[row] : steps);
    return status;
}

static xarxa_status check_lengths(const network *self, const sample_set *samples)
{
    for (const layer *each = self->layers; each < self->layers + self->count; each++)
        if (samples->lengths && each->kind->needs_equal_lengths &&
            each->input.kind == SHAPE_SEQUENCE && each->input_lengths.divisor > 0)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: the sequences differ in length, which layer %s, a %s, cannot follow; "
                        "cut or pad them to one length",
                        samples->origin, each->name, each->kind->name);
    return XARXA_OK;
}

xarxa_status model_view_samples(const xarxa_model *self, const sample_set *samples,
                                network **resized, bool *planar)
{
    const network *own = self->network;
    *resized = NULL;
    *planar = false;
    if (network_steps(own) == 0 && samples->lengths)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the sequences differ in length, but the network's input, %s, is no "
                    "sequence; begin it with %s",
                    samples->origin, shape_text(own->input).text,
                    samples->tokens > 0 ? "an embedding"
                                        : "a line like 'input 96x7' (steps, features)");
    if (network_steps(own) == 0)
        return sample_set_view(samples, own->input, planar);
    if (samples->lengths && model_reconstructs(self))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: an autoencoder needs sequences of one length, and these differ or are "
                    "padded; cut them into windows of %d steps",
                    samples->origin, network_steps(own));
    if (samples->has_unread_lengths)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the samples were not read as sequences, so their lengths were left out; "
                    "open the data with xarxa_data_open_for()",
                    samples->origin);
    TRY(check_lengths(own, samples));
    int steps;
    TRY(own->tokens > 0 ? view_tokens(samples, &steps)
                        : sequences_view(samples, own->input, &steps));
    return steps == network_steps(own) ? XARXA_OK : resize(resized, own, samples, steps);
}

xarxa_status model_view_rows(const xarxa_model *self, const row_encoding *rows, network **resized)
{
    const network *own = self->network;
    const size_t size = row_encoding_size(rows),
                 step = own->tokens > 0 ? 1 : (size_t)own->input.channels;
    *resized = NULL;
    if (rows->count == 0 || size == shape_size(own->input))
        return XARXA_OK;
    if (network_steps(own) > 0 && (own->tokens > 0 || row_encoding_width(rows) == step))
        return network_with_steps(resized, own, (int)(size / step));
    return FAIL(
        XARXA_ERROR_INPUT,
        "the model's columns make %zu inputs, but its network's input is %s; train it again", size,
        shape_text(own->input).text);
}

static bool takes_steps(const network *own, int steps)
{
    network *resized = NULL;
    const bool takes =
        steps == network_steps(own) || network_with_steps(&resized, own, steps) == XARXA_OK;
    network_free(resized);
    return takes;
}

xarxa_status model_fit_room(const xarxa_model *self, xarxa_data *data)
{
    const network *own = self->network;
    sample_set *const sets[] = {&data->samples, &data->test};
    for (size_t i = 0; network_steps(own) > 0 && i < COUNT_OF(sets); i++) {
        sample_set *set = sets[i];
        const int room = sequences_room(set);
        if (room == 0 || takes_steps(own, room) ||
            (own->tokens == 0 && set->shape.channels != own->input.channels))
            continue;
        const int fitting = MAX(network_steps(own), sequences_length(set, sequences_longest(set)));
        if (!sequences_can_resize(set, fitting))
            continue;
        if (!set->lengths && fitting > room)
            TRY(note_add(&data->notes,
                         WARNING "%s: the sequences have %d steps, which the network cannot take, "
                                 "so they are padded to its %d\n",
                         set->origin, room, fitting));
        TRY(sequences_resize(set, fitting));
    }
    return XARXA_OK;
}

/* A token that only follows others, as a label, may need its row in a tied embedding too. */
static xarxa_status count_tokens(int *tokens, const xarxa_data *data)
{
    const sample_set *const sets[] = {&data->samples, &data->test};
    const bool has_next = data->samples.target_steps > 0 && data->schema.task == TASK_CLASSIFY;
    *tokens = MAX(data->schema.tokens, has_next ? data->schema.outputs : 0);
    for (size_t i = 0; i < COUNT_OF(sets) && sets[i]->count > 0 && sets[i]->tokens == 0; i++) {
        int count;
        TRY(view_tokens(sets[i], &count));
        TRY(sequences_count_tokens(sets[i], MAX_TOKENS, &count));
        *tokens = MAX(*tokens, count);
    }
    return XARXA_OK;
}

xarxa_status model_fit_to_data(network_fit *fit, const xarxa_data *data, const char *source)
{
    fit->input = data->schema.input;
    fit->outputs = data->schema.outputs;
    fit->sequence = sequences_shape(&data->samples);
    if (source && data->schema.task == TASK_RECONSTRUCT)
        autoencoder_fit_outputs(fit, source);
    if (data->schema.has_pixels && source && network_is_builtin(source)) { /* unet pools twice */
        fit->input.height = ROUND_UP(fit->input.height, 4);
        fit->input.width = ROUND_UP(fit->input.width, 4);
    }
    network_input wanted;
    /* What is wrong with a description is reported when it is opened. */
    if (!source || network_open_input(&wanted, source) != XARXA_OK || !wanted.is_tokens)
        return XARXA_OK;
    fit->input = shape_flat((int)shape_size(fit->input));
    return count_tokens(&fit->tokens, data);
}
