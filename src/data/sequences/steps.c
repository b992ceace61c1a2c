/* The steps of sequences, and how a network reads samples as such. */
#include "data/sequences.h"

#include "data/masks/masks.h"
#include "data/stored.h"

static bool is_windows(const sample_set *self)
{
    return self->rows && self->rows->starts;
}

int sequences_room(const sample_set *self)
{
    return self->shape.kind == SHAPE_SEQUENCE ? self->shape.width
           : self->tokens > 0                 ? self->shape.channels
           : is_windows(self)                 ? (int)self->rows->steps
                                              : 0;
}

shape sequences_shape(const sample_set *self)
{
    const shape own = self->shape;
    if (own.kind == SHAPE_SEQUENCE)
        return own;
    if (own.kind == SHAPE_FLAT) {
        const int steps = is_windows(self) ? (int)self->rows->steps : own.channels;
        return shape_sequence(steps, own.channels / steps);
    }
    return own.channels == 1 && !self->files ? shape_sequence(own.height, own.width) : (shape){0};
}

xarxa_status sequences_view(const sample_set *self, shape input, int *steps)
{
    const shape own = sequences_shape(self);
    const bool is_list = self->shape.kind == SHAPE_FLAT && sequences_room(self) == 0;
    *steps = is_list ? input.width : own.width;
    if (is_list ? shape_size(own) == shape_size(input) : own.channels == input.channels)
        return XARXA_OK;
    const shape shown = is_list || own.channels == 0 ? self->shape : own;
    error_set("%s: the samples are %s, but the network's input is %s, with %d feature%s at each "
              "step; ",
              self->origin, shape_text(shown).text, shape_text(input).text, input.channels,
              text_plural(input.channels));
    if (shown.kind != SHAPE_SEQUENCE)
        error_append("use an array of NxTxF, or for a series `window=%d`", input.width);
    else if (own.width == input.channels && !is_windows(self))
        error_append("if they are NxFxT, put the steps first with x.transpose(0, 2, 1)");
    else
        error_append("use data with those, or a network with 'input %s'", shape_text(own).text);
    return XARXA_ERROR_INPUT;
}

bool sequences_are_likely(const sample_set *self)
{
    enum { LEAST_STEPS = 16, STEPS_A_FEATURE = 3 };
    const shape own = self->shape;
    return own.kind == SHAPE_IMAGE && own.channels == 1 && !self->files && self->type == TYPE_F32 &&
           own.height >= LEAST_STEPS && own.height / STEPS_A_FEATURE >= own.width;
}

size_t sequences_longest(const sample_set *self)
{
    size_t longest = 0;
    for (size_t row = 1; self->lengths && row < self->count; row++)
        longest = self->lengths[row] > self->lengths[longest] ? row : longest;
    return longest;
}

size_t data_part_count_classes(const data_part *self, size_t *counts)
{
    const sample_set *samples = self->samples;
    const size_t places = sample_set_places(samples);
    size_t total = 0;
    for (size_t i = 0; samples->masks && i < self->count; i++)
        total += scene_count_classes(samples, self->rows[i], counts);
    for (size_t i = 0; !samples->masks && i < self->count; i++)
        for (size_t place = 0; place < places; place++)
            if (sample_set_counts(samples, self->rows[i], place)) {
                counts[sample_set_labels(samples, self->rows[i])[place]]++;
                total++;
            }
    return total;
}

int xarxa_data_steps(const xarxa_data *data)
{
    return sequences_room(data->training.samples);
}
