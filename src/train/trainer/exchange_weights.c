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

/* Lengthens `range` by `own` if they are neighbours; else averages it, and begins anew. */
static xarxa_status extend(exchange *self, tensor array, span *range, span own, size_t *bytes)
{
    if (own.count > 0 && own.first != range->first + range->count) {
        TRY(average(self, array, *range, bytes));
        *range = (span){own.first, 0};
    }
    range->count += own.count;
    return XARXA_OK;
}

static xarxa_status extend_by_weights(exchange *self, tensor array, span *range,
                                      const layer *trained, size_t *bytes)
{
    size_t first = trained->weights_offset;
    for (int i = 0; i < trained->parameter_count; i++) {
        const parameter *each = &trained->parameters[i];
        if (!each->is_fixed)
            continue;
        TRY(extend(self, array, range, (span){first, each->offset - first}, bytes));
        first = parameter_row(each, each->taps * each->channels);
    }
    const size_t end = trained->weights_offset + trained->weights_size;
    return extend(self, array, range, (span){first, end - first}, bytes);
}

/* What is frozen stays out, and so do ramps: the average of equal floats may differ from them. */
static xarxa_status average_layers(exchange *self, tensor array, bool statistics, size_t *bytes)
{
    const network *network = self->engine->setting.network;
    span range = {0, 0};
    for (int i = 0; tensor_present(array) && i < network->count; i++) {
        const layer *each = &network->layers[i];
        if (each->frozen || each->kind->has_ramps)
            continue;
        if (statistics)
            TRY(extend(self, array, &range, (span){each->statistics_offset, each->statistics_size},
                       bytes));
        else if (layer_is_trained(each))
            TRY(extend_by_weights(self, array, &range, each, bytes));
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
