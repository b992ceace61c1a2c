/* What needs the whole graph: how outputs lie in memory, and where the parameters lie. */
#include "net/network.h"

#include "base/system.h"

#include <math.h>
#include <string.h>

void network_free(network *self)
{
    if (!self)
        return;
    for (int index = 0; index < self->count; index++) {
        layer *each = &self->layers[index];
        for (int i = 0; i < each->parameter_count; i++)
            free(each->parameters[i].name);
        free(each->name);
        free(each->words);
    }
    free(self->layers);
    free(self->description);
    free(self);
}

static bool passes_order_on(const layer *self)
{
    return self->kind->elementwise || (self->kind->flattens && self->input.kind == SHAPE_FLAT);
}

/* PyTorch flattens in C,H,W order, and we store H,W,C. Where only linear layers see the result,
 * their rows are permuted instead, once, and the flatten costs nothing. */
static void choose_storage(network *self, bool *order_is_seen)
{
    for (int i = 0; i < self->count; i++)
        order_is_seen[i] = false;
    for (int i = self->count - 1; i >= 0; i--) {
        const layer *reader = &self->layers[i];
        const bool permutes = reader->kind->is_dense && !layer_shares_weights(reader);
        const bool sees = passes_order_on(reader) ? order_is_seen[i] : !permutes;
        for (int which = 0; sees && which <= reader->kind->joins; which++)
            if (reader->sources[which] != NETWORK_INPUT)
                order_is_seen[reader->sources[which]] = true;
    }
    for (int i = 0; i < self->count; i++) {
        layer *reader = &self->layers[i];
        const int source = reader->sources[0];
        const shape stored = source == NETWORK_INPUT ? self->input : self->layers[source].stored;
        const bool undone =
            reader->kind->flattens && !order_is_seen[i] && stored.kind != SHAPE_SEQUENCE;
        reader->stored = undone || passes_order_on(reader) ? stored : reader->output;
        if (reader->kind->is_dense && stored.kind == SHAPE_IMAGE) {
            reader->parameters[0].channels = stored.channels;
            reader->parameters[0].taps = (int)shape_pixels(stored);
        }
    }
}

/* Kaiming's initialisation suits rectifiers, Xavier's everything else. The activation that counts
 * is the first that the layer's output reaches without passing through other weights. */
static void choose_inits(network *self, bool *is_rectified)
{
    for (int i = 0; i < self->count; i++)
        is_rectified[i] = false;
    for (int i = self->count - 1; i >= 0; i--) {
        layer *reader = &self->layers[i];
        const activation_kind kind = reader->activation.kind;
        const bool rectified =
            kind == ACTIVATION_NONE ? is_rectified[i] : activations[kind].rectifies;
        if (reader->kind->has_matrix) {
            if (reader->parameters[0].init == INIT_AUTOMATIC)
                reader->parameters[0].init = rectified ? INIT_KAIMING : INIT_XAVIER;
            continue;
        }
        for (int which = 0; rectified && which <= reader->kind->joins; which++)
            if (reader->sources[which] != NETWORK_INPUT)
                is_rectified[reader->sources[which]] = true;
    }
}

static void assign_offsets(network *self)
{
    for (int i = 0; i < self->count; i++) {
        self->layers[i].weights_offset = self->weights_size;
        self->weights_size = size_add(self->weights_size, self->layers[i].weights_size);
    }
    self->total_size = self->weights_size;
    for (int i = 0; i < self->count; i++) {
        layer *owner = &self->layers[i];
        owner->statistics_offset = self->total_size;
        self->total_size = size_add(self->total_size, owner->statistics_size);
        owner->state_offset = self->state_size;
        self->state_size = size_add(self->state_size, ROUND_UP(owner->state_size, CACHE_LINE));
        for (parameter *p = owner->parameters; p < owner->parameters + owner->parameter_count; p++)
            p->offset += p->is_statistic ? owner->statistics_offset : owner->weights_offset;
    }
}

void network_finish(network *self, bool *scratch)
{
    choose_storage(self, scratch);
    choose_inits(self, scratch);
    assign_offsets(self);
}

xarxa_status network_allocate_values(const network *self, float **values)
{
    const size_t bytes = size_multiply(self->total_size, sizeof(float));
    if (system_lacks_memory(bytes))
        return FAIL(XARXA_ERROR_MEMORY,
                    "the network's weights take %s, but this machine has %s; make its layers "
                    "smaller, or pool before the first linear",
                    text_bytes(bytes).text, text_bytes(system_memory_bytes()).text);
    return ALLOCATE_ALIGNED(*values, self->total_size);
}

int network_find(const network *self, const char *name)
{
    for (int i = 0; i < self->count; i++)
        if (self->layers[i].name && strcmp(self->layers[i].name, name) == 0)
            return i;
    return -1;
}

int network_mirror(const network *self)
{
    for (int i = 0; i < self->count; i++)
        if (self->layers[i].kind->mirrors)
            return i;
    return -1;
}

size_t layer_parameter_count(const layer *self)
{
    size_t count = 0;
    for (int i = 0; i < layer_own_tensors(self); i++)
        count += self->parameters[i].is_statistic ? 0 : parameter_size(&self->parameters[i]);
    return count;
}

size_t network_parameter_count(const network *self)
{
    size_t count = 0;
    for (int i = 0; i < self->count; i++)
        count += layer_parameter_count(&self->layers[i]);
    return count;
}

/* A transposition, a cache line of columns at a time so that both sides are read in whole lines. */
static void move_parameter(const parameter *self, float *to, const float *from, bool exporting)
{
    enum { BLOCK = CACHE_LINE / sizeof(float) };
    const size_t stride = parameter_stride(self->columns), columns = (size_t)self->columns;
    const size_t taps = (size_t)self->taps, channels = (size_t)self->channels;
    for (size_t first = 0; first < columns; first += BLOCK)
        for (size_t channel = 0; channel < channels; channel++)
            for (size_t tap = 0; tap < taps; tap++)
                for (size_t column = first; column < MIN(first + BLOCK, columns); column++) {
                    const size_t flat = self->offset + (tap * channels + channel) * stride + column;
                    const size_t dense = self->is_table
                                             ? channel * columns + column
                                             : (column * channels + channel) * taps + tap;
                    to[exporting ? dense : flat] = from[exporting ? flat : dense];
                }
}

void parameter_export(const parameter *self, float *dense, const float *values)
{
    move_parameter(self, dense, values, true);
}

void parameter_import(const parameter *self, float *values, const float *dense)
{
    move_parameter(self, values, dense, false);
}

/* Rounding may have left a variance just below 0, which does no harm until it outweighs eps. */
const char *parameter_fault(const parameter *self, const layer *owner, const float *dense)
{
    const bool is_variance = strcmp(self->suffix, "running_var") == 0;
    for (size_t i = 0, count = parameter_size(self); i < count; i++) {
        if (!isfinite(dense[i]))
            return "a NaN or an infinity";
        if (is_variance && dense[i] <= -owner->norm.epsilon)
            return "a negative variance";
    }
    return NULL;
}
