/* Puts a caller's sequences, which may be padded to any length, into the room of the model's. */
#include "train/stepwise/batch.h"

#include "data/sequences.h"
#include "data/stored.h"

#include <string.h>

/* As model_check_samples(), but the steps need not be any that the network could have. */
static xarxa_status check(const sample_set *own, const sample_set *given, const xarxa_model *model,
                          int *steps)
{
    const network *network = model->network;
    const int room = network_steps(network);
    *steps = (int)shape_size(given->shape);
    if (network->tokens == 0)
        TRY(sequences_view(given, network->input, steps));
    else if (shape_pixels(given->shape) > 1 && given->shape.channels > 1)
        return model_check_samples(model, given, true);
    const size_t longest = sequences_longest(given);
    const int length = given->lengths ? given->lengths[longest] : *steps;
    if (length > room)
        return FAIL(XARXA_ERROR_INPUT,
                    "the batch: sample %zu (from 0) has %d steps, but a trainer has room for its "
                    "model's %d; cut the sequence, or make the model with a longer input",
                    longest, length, room);
    if (length < room && model_reconstructs(model))
        return FAIL(
            XARXA_ERROR_INPUT,
            "the batch: a sample has %d steps, but an autoencoder's trainer needs its model's %d",
            length, room);
    if (network->tokens > 0)
        TRY(sequences_count_tokens(given, network->tokens, &(int){0}));
    const int places =
        own->target_steps > 0 ? network_length_at(network, network->count - 1, *steps) : 0;
    const bool fits =
        *steps > room && places > 0 ? given->target_steps >= places : given->target_steps == places;
    if (!fits)
        return FAIL(
            XARXA_ERROR_INPUT,
            "the batch: target_steps is %d, but for these sequences it must be %d, since the "
            "network gives %s",
            given->target_steps, places,
            places > 0 ? "a result at each step" : "one result for a whole sample");
    return model_check_targets(model, given);
}

static void copy_targets(sample_set *own, const sample_set *given, size_t row)
{
    const size_t size = sample_set_target_size(own);
    memcpy((float *)own->targets + row * size, sample_set_numbers(given, row),
           MIN(size, sample_set_target_size(given)) * sizeof(float));
}

xarxa_status sequence_batch_take(sample_set *own, const sample_set *given, const xarxa_model *model)
{
    int steps;
    TRY(check(own, given, model, &steps));
    const int room = sequences_room(own);
    const size_t size = shape_size(own->shape), features = size / (size_t)room;
    if (!own->lengths && (given->lengths || steps < room)) {
        TRY(ALLOCATE(own->lengths, own->count));
        for (size_t row = 0; row < own->count; row++)
            own->lengths[row] = room;
    }
    for (size_t row = 0; row < given->count; row++) {
        const int length = given->lengths ? given->lengths[row] : steps;
        const void *from = stored_sample(given, row);
        float *to = (float *)own->inputs + row * size;
        for (size_t i = 0; i < (size_t)length * features; i++)
            to[i] = given->type == TYPE_U8 ? (float)((const uint8_t *)from)[i]
                                           : ((const float *)from)[i];
        if (own->lengths)
            own->lengths[row] = length;
        if (given->targets)
            copy_targets(own, given, row);
    }
    return XARXA_OK;
}
