/* The default for sequences of features or of tokens. */
#include "data/sequences.h"
#include "model/defaults/defaults.h"

enum { RECURRENT = 64, FILTERS = 64, KERNEL = 7, LEAST_BLOCKS = 3, MOST_BLOCKS = 8 };

/* Pooling stops while a usual sequence still has this many steps. On rows held out of OSULeaf's
 * training part, 53 steps gave 95% and 13 gave 91%. */
enum { FEWEST_STEPS = 32 };

/* A recurrent layer takes any length. With a target at each step it must not look ahead, since the
 * target may be the next input. */
static xarxa_status add_recurrent_body(text_builder *text, const xarxa_data *data)
{
    if (data->schema.tokens > 0)
        TRY(text_append(text, "embedding %d tokens=%d; ", RECURRENT, data->schema.tokens));
    return text_append(text, "gru %d%s; ", RECURRENT,
                       data->samples.target_steps > 0 ? "" : " bidirectional=yes; avgpool global");
}

bool default_sees_steps(const xarxa_data *data)
{
    const sample_set *samples = &data->samples;
    return sequences_are_likely(samples) &&
           (samples->task == TASK_CLASSIFY || samples->outputs < samples->shape.height);
}

static int mean_length(const data_part *part)
{
    const sample_set *samples = part->samples;
    if (!samples->lengths)
        return sequences_shape(samples).width;
    size_t sum = 0;
    for (size_t i = 0; i < part->count; i++)
        sum += (size_t)samples->lengths[part->rows[i]];
    return (int)(sum / MAX(part->count, 1));
}

/* A batch norm's statistics would count the padding, so unequal lengths get a layer norm. */
static xarxa_status add_block(text_builder *text, bool is_ragged, bool halves)
{
    return text_append(text, "conv %d kernel=%d pad=%d%s; relu; %s", FILTERS, KERNEL, KERNEL / 2,
                       is_ragged ? "; layernorm" : " bias=no; batchnorm",
                       halves ? "maxpool 2 ceil=yes; " : "");
}

/* An array keeps the input that it had as a picture, whose scaling is one for all features. So a
 * norm scales each, and must soon forget its first variance of 1, which a quiet one is far below.
 */
static xarxa_status add_convolutional_body(text_builder *text, const xarxa_data *data)
{
    const shape input = data->schema.input;
    TRY(input.kind == SHAPE_IMAGE
            ? text_append(text, "sequence steps=%d; batchnorm eps=1e-12 momentum=0.3; ",
                          input.height)
            : text_append(text, "input %s; ", shape_text(input).text));
    int steps = mean_length(&data->training);
    for (int block = 1; block <= MOST_BLOCKS; block++, steps /= 2) {
        const bool halves = steps / 2 >= FEWEST_STEPS && block < MOST_BLOCKS;
        TRY(add_block(text, data->samples.lengths != NULL, halves));
        if (!halves && block >= LEAST_BLOCKS)
            break;
    }
    return text_append(text, "avgpool global; ");
}

static xarxa_status choose_recipe(xarxa_model *self, const xarxa_data *data)
{
    enum { STEPS = 1000, LEAST_EPOCHS = 10, MOST_EPOCHS = 200 };
    const size_t samples = data->training.count, batch = samples < 2000 ? 16 : 64;
    return default_add_options(
        self, "epochs=%zu batch=%zu lr=0.003 weight_decay=0.05 decay=matrices",
        default_epochs_for(STEPS, samples, batch, LEAST_EPOCHS, MOST_EPOCHS), batch);
}

xarxa_status default_for_sequences(xarxa_model *self, const xarxa_data *data)
{
    const bool is_recurrent = data->schema.tokens > 0 || data->samples.target_steps > 0;
    text_builder text = {0};
    xarxa_status status = (is_recurrent ? add_recurrent_body : add_convolutional_body)(&text, data);
    if (status == XARXA_OK)
        status = text_append(&text, "linear outputs");
    if (status == XARXA_OK)
        status = default_describe(self, data, text.text);
    free(text.text);
    return status != XARXA_OK || is_recurrent ? status : choose_recipe(self, data);
}
