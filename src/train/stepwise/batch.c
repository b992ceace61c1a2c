/* Checks a caller's batch, and copies it into the trainer's own samples. */
#include "train/stepwise/batch.h"

#include "data/sequences.h"
#include "data/stored.h"
#include "data/tasks.h"
#include "train/recipe/recipe.h"

#include <string.h>

xarxa_status batch_view(sample_set *view, const xarxa_arrays *given, size_t capacity,
                        bool reconstructs)
{
    xarxa_arrays arrays;
    TRY(options_adopt(&arrays, sizeof arrays, given));
    if (!arrays.floats == !arrays.bytes || (!arrays.labels == !arrays.targets && !reconstructs))
        return FAIL(XARXA_ERROR_USAGE, "a batch needs floats or bytes, and labels or targets");
    if (arrays.count < 1 || arrays.count > capacity)
        return FAIL(XARXA_ERROR_USAGE,
                    "the batch has %zu samples, but the trainer's `batch` allows from 1 to %zu",
                    arrays.count, capacity);
    if (arrays.steps != 0 || arrays.lengths || arrays.target_steps != 0 || reconstructs) {
        TRY(sample_set_borrow(view, &arrays, "the batch"));
        view->origin = (char *)"the batch";
        if (reconstructs)
            TRY(sample_set_make_reconstructing(view));
        return sample_set_check(view);
    }
    if (arrays.channels < 1 || arrays.height < 0 || arrays.width < 0 ||
        arrays.outputs < (arrays.targets ? 1 : 0))
        return FAIL(XARXA_ERROR_USAGE, "a batch needs its channels, and with targets its outputs");
    *view = (sample_set){
        .origin = (char *)"the batch",
        .count = arrays.count,
        .shape = {arrays.channels, MAX(arrays.height, 1), MAX(arrays.width, 1), !arrays.width},
        .type = arrays.bytes ? TYPE_U8 : TYPE_F32,
        .planar = !arrays.channels_last,
        .inputs = arrays.bytes ? (void *)arrays.bytes : (void *)arrays.floats,
        .task = arrays.labels ? TASK_CLASSIFY : TASK_REGRESS,
        .outputs = arrays.outputs,
        .targets = arrays.labels ? (void *)arrays.labels : (void *)arrays.targets,
        .weights = (float *)arrays.sample_weights,
    };
    return sample_set_check(view);
}

/* As model_check_samples(), but the steps need not be any that the network could have. */
static xarxa_status check_sequences(const sample_set *own, const sample_set *given,
                                    const xarxa_model *model, int *steps)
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

/* They may be padded to any length. With the first that is shorter than the model's, `own` gains
 * lengths. */
static xarxa_status take_sequences(sample_set *own, const sample_set *given,
                                   const xarxa_model *model)
{
    int steps;
    TRY(check_sequences(own, given, model, &steps));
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
            to[i] = stored_value(from, given->type, i);
        if (own->lengths)
            own->lengths[row] = length;
        if (given->targets)
            copy_targets(own, given, row);
    }
    return XARXA_OK;
}

static xarxa_status check_batch(const sample_set *view, const xarxa_model *model, loss_kind loss)
{
    const network *network = model->network;
    if (network_steps(network) == 0)
        TRY(model_check_samples(model, view, true));
    if (view->mask.channels > 0) /* a trainer cuts no crops */
        TRY(sample_set_view(view, network->input, &(bool){false}));
    for (const layer *each = network->layers; each < network->layers + network->count; each++)
        if (view->count == 1 && layer_learns_from_batch(each) && shape_pixels(each->input) == 1)
            return FAIL(XARXA_ERROR_USAGE, "layer %s, a %s, needs at least 2 samples a step",
                        each->name, each->kind->name);
    return loss == LOSS_BCE ? recipe_check_probabilities(view) : XARXA_OK;
}

static void copy_batch(sample_set *own, const sample_set *view)
{
    if (view->targets)
        memcpy(own->targets, view->targets,
               view->count * sample_set_target_size(own) * sizeof(float));
    const size_t channels = (size_t)view->shape.channels, pixels = shape_pixels(view->shape);
    if (view->type == TYPE_F32 && view->planar) {
        memcpy(own->inputs, view->inputs, view->count * channels * pixels * sizeof(float));
        return;
    }
    const size_t channel_step = view->planar ? pixels : 1, pixel_step = view->planar ? 1 : channels;
    float *to = own->inputs;
    for (size_t plane = 0; plane < view->count * channels; plane++) {
        size_t from = plane / channels * channels * pixels + plane % channels * channel_step;
        for (size_t pixel = 0; pixel < pixels; pixel++, from += pixel_step)
            *to++ = stored_value(view->inputs, view->type, from);
    }
}

/* Over their mean, so that the room which the batch leaves empty can have ones. */
static xarxa_status copy_weights(sample_set *own, const sample_set *view)
{
    if (!view->weights && !own->weights)
        return XARXA_OK;
    if (!own->weights)
        TRY(ALLOCATE(own->weights, own->count));
    double mean = 0;
    for (size_t i = 0; i < view->count; i++)
        mean += sample_set_weight(view, i) / (double)view->count;
    for (size_t i = 0; i < own->count; i++)
        own->weights[i] = i < view->count ? (float)(sample_set_weight(view, i) / mean) : 1;
    return XARXA_OK;
}

xarxa_status batch_take(sample_set *own, const sample_set *view, const xarxa_model *model,
                        loss_kind loss)
{
    TRY(check_batch(view, model, loss));
    if (network_steps(model->network) > 0)
        TRY(take_sequences(own, view, model));
    else
        copy_batch(own, view);
    return copy_weights(own, view);
}
