/* At inference a batch norm is a fixed scale and shift, which the linear or the conv before it can
 * carry in its own weights and bias. */
#include "model/model.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

struct folded_network {
    network network; /* its layers borrow the names of the model's */
    float *values;
    _Atomic(uint16_t *) fp16, bf16;
};

static const layer_kind folded_layer = {.name = "folded batchnorm", .forward = layer_emit_identity};

static bool can_fold(const network *self, int index)
{
    const layer *norm = &self->layers[index];
    const int source = norm->sources[0];
    if (!norm->kind->normalizes_batch || source == NETWORK_INPUT ||
        !self->layers[source].kind->has_matrix || self->layers[source].is_tied ||
        self->layers[source].is_shared)
        return false;
    for (const layer *reader = self->layers; reader < self->layers + self->count; reader++)
        if (reader != norm && layer_reads(reader, source))
            return false;
    return true;
}

static void scale_outputs(const layer *self, float *row, const float *scale)
{
    const parameter *matrix = self->parameters;
    const size_t columns = (size_t)matrix->columns, channels = (size_t)matrix->channels;
    for (size_t index = 0; index < matrix->taps * channels; index++) {
        if (self->kind->is_transposed)
            for (size_t i = 0; i < columns; i++)
                row[i] *= scale[i / (columns / (size_t)self->groups) * channels + index % channels];
        else
            for (size_t i = 0; i < columns; i++)
                row[i] *= scale[i];
        row += parameter_stride(matrix->columns);
    }
}

static void fold_layer(layer *norm, layer *source, float *values)
{
    const size_t columns = (size_t)norm->output.channels, stride = parameter_stride((int)columns);
    float *scale = values + norm->weights_offset, *weights = values + source->weights_offset;
    const float *shift = scale + stride;
    const float *mean = values + norm->statistics_offset, *variance = mean + stride;
    float *bias = weights + source->weights_size - stride;
    for (size_t i = 0; i < columns; i++) {
        const double factor = scale[i] / sqrt((double)variance[i] + norm->norm.epsilon);
        bias[i] = (float)(((double)bias[i] - mean[i]) * factor + shift[i]);
        scale[i] = (float)factor;
    }
    scale_outputs(source, weights, scale);
    source->has_bias = true;
    norm->kind = &folded_layer;
}

static void free_folded(folded_network *self)
{
    if (!self)
        return;
    free(self->network.layers);
    free(self->values);
    free(self->fp16);
    free(self->bf16);
    free(self);
}

static xarxa_status fold(folded_network **self, const xarxa_model *model)
{
    const network *original = model->network;
    TRY(ALLOCATE(*self, 1));
    network *copy = &(*self)->network;
    *copy = *original;
    TRY(ALLOCATE(copy->layers, (size_t)copy->count));
    memcpy(copy->layers, original->layers, (size_t)copy->count * sizeof(layer));
    for (int i = 0; i < copy->count; i++) {
        if (!can_fold(original, i))
            continue;
        if (!(*self)->values) {
            TRY(ALLOCATE_ALIGNED((*self)->values, copy->total_size));
            memcpy((*self)->values, model->values, copy->total_size * sizeof(float));
        }
        fold_layer(&copy->layers[i], &copy->layers[copy->layers[i].sources[0]], (*self)->values);
    }
    return XARXA_OK;
}

xarxa_status model_fold(const xarxa_model *self, const network **folded, const float **values)
{
    /* Threads that race here each fold, and all but the first throw theirs away. */
    _Atomic(folded_network *) *shared = &((xarxa_model *)self)->folded;
    if (!atomic_load(shared)) {
        folded_network *made = NULL, *none = NULL;
        const xarxa_status status = fold(&made, self);
        if (status != XARXA_OK || !atomic_compare_exchange_strong(shared, &none, made))
            free_folded(made);
        TRY(status);
    }
    const folded_network *result = atomic_load(shared);
    *folded = &result->network;
    *values = result->values ? result->values : self->values;
    return XARXA_OK;
}

const uint16_t *model_share_rounded(const xarxa_model *self, element_type type, uint16_t *offered)
{
    folded_network *folded = atomic_load(&((xarxa_model *)self)->folded);
    uint16_t *earlier = NULL;
    if (atomic_compare_exchange_strong(type == TYPE_F16 ? &folded->fp16 : &folded->bf16, &earlier,
                                       offered))
        return offered;
    free(offered);
    return earlier;
}

void model_forget_fold(xarxa_model *self)
{
    free_folded(atomic_exchange(&self->folded, NULL));
}
