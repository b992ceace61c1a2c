/* The exchange between steps: ranks that have trained apart take the average of what they hold. */
#include "train/trainer/exchange.h"

static xarxa_status average(exchange *self, tensor array, span range, size_t *bytes)
{
    const float weight = (float)self->weight;
    *bytes += range.count * sizeof(float);
    if (self->nccl && range.count > 0)
        return nccl_weighted_sum(self->nccl, tensor_from(array, range.first), range.count, weight);
    for (size_t done = 0; done < range.count; done += SUM_MAX_COUNT) {
        const tensor piece = tensor_from(array, range.first + done);
        cluster_sum sum = {.method = self->recipe->exchange,
                           .type = PAYLOAD_FP32,
                           .room = self->sum_room,
                           .count = MIN(range.count - done, SUM_MAX_COUNT)};
        float *floats;
        TRY(exchange_take(self, &floats, self->staged, piece, sum.count));
        for (size_t i = 0; i < sum.count; i++)
            floats[i] *= weight;
        sum.values = floats;
        TRY(sum_start(&sum, self->cluster));
        TRY(sum_finish(&sum, self->cluster));
        TRY(exchange_give_back(self, floats, piece, sum.count));
    }
    return XARXA_OK;
}

/* Neighbours go together. Frozen layers and ramps stay out: the average of equal floats may differ
 * from them. */
static xarxa_status average_layers(exchange *self, tensor array, bool statistics, size_t *bytes)
{
    const network *network = self->engine->setting.network;
    span range = {0, 0};
    for (int i = 0; tensor_present(array) && i < network->count; i++) {
        const layer *each = &network->layers[i];
        const span own = statistics ? (span){each->statistics_offset, each->statistics_size}
                                    : (span){each->weights_offset, each->weights_size};
        if (each->frozen || each->kind->has_ramps || own.count == 0)
            continue;
        if (own.first != range.first + range.count) {
            TRY(average(self, array, range, bytes));
            range = (span){own.first, 0};
        }
        range.count += own.count;
    }
    return average(self, array, range, bytes);
}

xarxa_status exchange_average_statistics(exchange *self)
{
    size_t bytes = 0;
    TRY(exchange_begin(self));
    TRY(average_layers(self, self->engine->setting.state.weights, true, &bytes));
    return exchange_end(self, "batch norm", bytes);
}

xarxa_status exchange_average_all(exchange *self)
{
    const plan_state *state = &self->engine->setting.state;
    size_t bytes = 0;
    TRY(exchange_begin(self));
    TRY(average_layers(self, state->weights, false, &bytes));
    TRY(average_layers(self, state->weights, true, &bytes));
    TRY(average_layers(self, state->velocity, false, &bytes));
    TRY(average_layers(self, state->squares, false, &bytes));
    TRY(engine_round_weights(self->engine));
    return exchange_end(self, self->nccl ? "weights by NCCL" : "weights", bytes);
}
