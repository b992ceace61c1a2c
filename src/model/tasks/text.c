/* What any network for text must be. */
#include "model/model.h"

xarxa_status model_check_text_network(const xarxa_model *self, const data_schema *text, bool is_new)
{
    const int context = text->input.channels;
    const network *network = self->network;
    if (network->tokens == 0)
        return FAIL(XARXA_ERROR_INPUT, "a network for text takes its characters as tokens; begin "
                                       "it with a line like 'embedding 64 tokens=outputs'");
    /* It would generate from places that training never reaches. */
    if (is_new && network_steps(network) != context)
        return FAIL(XARXA_ERROR_INPUT,
                    "the network's input is %d characters, but `context` is %d; make them alike, "
                    "or leave its 'input' line out",
                    network_steps(network), context);
    if (network_output(network).kind != SHAPE_SEQUENCE)
        return FAIL(XARXA_ERROR_INPUT,
                    "a network for text predicts the next character at every step, but this one "
                    "gives one result for a whole window; leave out its pick, flatten or global "
                    "pool, and end it with 'linear outputs'");
    if (MIN(network->tokens, network_output(network).channels) < text->outputs)
        return FAIL(XARXA_ERROR_INPUT,
                    "the text has %d different characters, but the network takes %d tokens and "
                    "gives %d; give its embedding tokens=outputs, and end it with 'linear outputs'",
                    text->outputs, network->tokens, network_output(network).channels);
    for (const layer *each = network->layers; each < network->layers + network->count; each++)
        if (each->looks_ahead)
            return FAIL(XARXA_ERROR_INPUT,
                        "a network for text must not see the characters that it is to predict, but "
                        "layer '%s' (%s) %s",
                        each->name, each->kind->name, each->looks_ahead);
    return XARXA_OK;
}
