/* The default for sequences of features or of tokens. */
#include "data/sequences.h"
#include "model/defaults/defaults.h"

enum { RECURRENT = 64, FILTERS = 64, KERNEL = 7, LEAST_BLOCKS = 3, MOST_BLOCKS = 8 };

/* Pooling stops while a usual sequence still has this many steps. On rows held out of OSULeaf's
 * training part, 53 steps gave 95% and 13 gave 91%. */
enum { FEWEST_STEPS = 32 };

/* A recurrent layer takes any length. With a target at each step it must not look ahead, since the
 * target may be the next input. */
static xarxa_status add_recurrent_body(network_builder *self, const xarxa_data *data)
{
    const bool keeps_steps = data->samples.target_steps > 0;
    if (data->schema.tokens > 0)
        TRY(builder_append(
            self, &embedding_layer,
            WORDS(word_count(NULL, RECURRENT), word_count("tokens", data->schema.tokens))));
    if (keeps_steps)
        return builder_append(self, &gru_layer, WORDS(word_count(NULL, RECURRENT)));
    TRY(builder_append(self, &gru_layer,
                       WORDS(word_count(NULL, RECURRENT), word_text("bidirectional", "yes"))));
    return builder_append(self, &avgpool_layer, WORDS(word_text(NULL, "global")));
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
static xarxa_status add_block(network_builder *self, bool is_ragged, bool halves)
{
    TRY(builder_append(self, &conv_layer,
                       WORDS(word_count(NULL, FILTERS), word_count("kernel", KERNEL),
                             word_count("pad", KERNEL / 2),
                             is_ragged ? NO_WORD : word_text("bias", "no"))));
    TRY(builder_append(self, is_ragged ? &layernorm_layer : &batchnorm_layer, NULL, 0));
    TRY(builder_append(self, &activation_layers[ACTIVATION_RELU], NULL, 0));
    return halves ? builder_append(self, &maxpool_layer,
                                   WORDS(word_count(NULL, 2), word_text("ceil", "yes")))
                  : XARXA_OK;
}

/* An array keeps the input that it had as a picture, whose scaling is one for all features. So a
 * norm scales each, and must soon forget its first variance of 1, which a quiet one is far below.
 */
static xarxa_status add_convolutional_body(network_builder *self, const xarxa_data *data)
{
    const shape input = data->schema.input;
    if (input.kind == SHAPE_IMAGE) {
        TRY(builder_append(self, &sequence_layer, WORDS(word_count("steps", input.height))));
        TRY(builder_append(self, &batchnorm_layer,
                           WORDS(word_text("eps", "1e-12"), word_text("momentum", "0.3"))));
    }
    int steps = mean_length(&data->training);
    for (int block = 1; block <= MOST_BLOCKS; block++, steps /= 2) {
        const bool halves = steps / 2 >= FEWEST_STEPS && block < MOST_BLOCKS;
        TRY(add_block(self, data->samples.lengths != NULL, halves));
        if (!halves && block >= LEAST_BLOCKS)
            break;
    }
    return builder_append(self, &avgpool_layer, WORDS(word_text(NULL, "global")));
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
    if (data->schema.tokens > 0 || data->samples.target_steps > 0)
        return default_build(self, data, add_recurrent_body);
    TRY(default_build(self, data, add_convolutional_body));
    return choose_recipe(self, data);
}
