/* Stores a text's tokens as windows that overlap, and divides those into parts. */
#include "data/sequences.h"
#include "data/stored.h"
#include "data/text/text.h"

#include <math.h>

static const double validation_share = 0.1;

typedef struct {
    const read_request *request;
    bool trains;
    size_t characters, context;
    size_t steps; /* the characters that something is predicted from */
} layout;

static xarxa_status check_length(const layout *self)
{
    const char *path = self->request->path;
    /* A model's own context is only the most that it reads at once. */
    const bool is_asked = self->request->options->context > 0 && !self->request->is_validation;
    if ((self->trains || is_asked) && self->characters <= self->context)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the text has %s character%s, but `context=%zu` needs %s, for one window "
                    "and the character after it; give a longer text, or a smaller `context`",
                    path, text_count((double)self->characters).text, text_plural(self->characters),
                    self->context, text_count((double)self->context + 1).text);
    if (self->steps == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the text has no character that follows another; give a longer one", path);
    const size_t stored = size_add(self->characters, self->context);
    if (stored > INT32_MAX)
        return FAIL(
            XARXA_ERROR_INPUT,
            "%s: the text and its context are beyond the limit of 2^31 characters; split it", path);
    return memory_check(stored * (sizeof(float) + sizeof(int32_t)), "use a part of it",
                        "%s: the text's tokens", path);
}

static xarxa_status encode(float *tokens, const layout *self, const char *text,
                           const alphabet *alphabet)
{
    if (alphabet_encode(alphabet, tokens, text) == XARXA_OK)
        return XARXA_OK;
    error_prefix("%s", self->request->path);
    error_append("; remove or replace it, or train a new model on a text that has it");
    return XARXA_ERROR_INPUT;
}

/* With no labels to say where the text ends, it takes lengths to have nothing predicted there. */
static xarxa_status end_with_lengths(sample_set *samples, const layout *self)
{
    if (self->steps % self->context == 0)
        return XARXA_OK;
    TRY(ALLOCATE(samples->lengths, samples->count));
    for (size_t row = 0; row < samples->count; row++)
        samples->lengths[row] = (int32_t)MIN(self->context, self->steps - row);
    return XARXA_OK;
}

static xarxa_status store(sample_set *samples, const layout *self, const char *text,
                          const alphabet *alphabet)
{
    const size_t room = ROUND_UP(self->steps, self->context);
    *samples = (sample_set){.count = room - self->context + 1,
                            .shape = shape_flat((int)self->context),
                            .type = TYPE_F32,
                            .tokens = alphabet->count,
                            .is_text = true};
    TRY(text_copy(&samples->origin, self->request->path));
    TRY(ALLOCATE(samples->rows, 1));
    *samples->rows = (stored_rows){.count = room, .width = 1, .steps = self->context};
    TRY(ALLOCATE_ALIGNED(samples->rows->values, room + 1)); /* the last may be only a label */
    TRY(encode(samples->rows->values, self, text, alphabet));
    if (self->request->purpose == DATA_FOR_PREDICTION)
        return end_with_lengths(samples, self);
    int32_t *labels;
    TRY(ALLOCATE_ALIGNED(labels, room));
    for (size_t i = 0; i < room; i++)
        labels[i] = i < self->steps ? (int32_t)samples->rows->values[i + 1] : XARXA_IGNORE;
    samples->targets = labels;
    samples->task = TASK_CLASSIFY;
    samples->outputs = alphabet->count;
    samples->target_steps = (int)self->context;
    samples->target_overlap = self->context - 1;
    return XARXA_OK;
}

static xarxa_status take_tiles(data_part *part, const sample_set *samples, size_t first, size_t end)
{
    *part = (data_part){samples, .count = end - first};
    TRY(ALLOCATE(part->rows, part->count));
    for (size_t i = 0; i < part->count; i++)
        part->rows[i] = (uint32_t)((first + i) * sample_set_tile(samples));
    return XARXA_OK;
}

/* The windows at the end that are held out, of `count`. */
static xarxa_status count_held_out(size_t *held, const layout *self, size_t count)
{
    const xarxa_data_options *options = self->request->options;
    double share;
    TRY(data_validation_share(&share, options,
                              self->trains || options->part ? validation_share : 0));
    *held = share > 0 ? MAX((size_t)llround(share * (double)count), 1) : 0;
    if (*held < count)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the text is too short to validate on its end; give a longer one, a smaller "
                "`context`, or `validation=0`",
                self->request->path);
}

static xarxa_status divide(xarxa_data *data, const layout *self)
{
    const xarxa_data_options *options = self->request->options;
    const size_t count = DIVIDE_UP(self->steps, self->context);
    size_t held;
    TRY(count_held_out(&held, self, count));
    if (options->part && choice_index(options->part, part_names) == PART_VAL && held > 0)
        return take_tiles(&data->training, &data->samples, count - held, count);
    size_t steps = MIN(self->steps, (count - held) * self->context);
    if (options->limit > 0)
        steps = MIN(steps, size_multiply((size_t)options->limit, self->context));
    TRY(take_tiles(&data->training, &data->samples, 0,
                   self->trains ? steps / self->context : DIVIDE_UP(steps, self->context)));
    data->training.drawn_rows = self->trains ? steps - self->context + 1 : 0;
    if (held == 0 || options->part)
        return XARXA_OK;
    return take_tiles(&data->validation, &data->samples, count - held, count);
}

xarxa_status text_make_windows(xarxa_data *data, const read_request *request, const char *text,
                               const alphabet *alphabet)
{
    const int given = request->options->context;
    layout self = {request, request->purpose == DATA_FOR_TRAINING && !request->is_only_measured,
                   characters_in(text),
                   .context =
                       (size_t)(given > 0 ? given : MAX(request->expected->input.channels, 1))};
    self.steps = self.characters - (self.characters > 0 && request->purpose != DATA_FOR_PREDICTION);
    TRY(check_length(&self));
    TRY(store(&data->samples, &self, text, alphabet));
    TRY(note_add(&data->notes,
                 "%s: a text of %s characters, in an alphabet of %s; a sample is a window of %s\n",
                 request->path, text_count((double)self.characters).text,
                 text_count(alphabet->count).text, text_count((double)self.context).text));
    return request->is_validation ? XARXA_OK : divide(data, &self);
}
