/* The default for sequences of features or of tokens. */
#include "model/defaults/defaults.h"

enum { RECURRENT = 64 };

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

xarxa_status default_for_sequences(xarxa_model *self, const xarxa_data *data)
{
    return default_build(self, data, add_recurrent_body);
}
