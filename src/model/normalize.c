/* Measures the normalisation of inputs and targets. */
#include "model/normalize.h"

#include "data/masks/tiles.h"
#include "data/sequences.h"
#include "data/stored.h"

#include <math.h>

/* A set's inputs or its targets, of which value i belongs to channel i / run % channels. */
typedef struct {
    const sample_set *samples;
    const double *offsets;
    size_t size, run, channels;
    bool are_inputs;
} sample_table;

/* For each position, as it is stored: a value to measure from, and the sums of the distances from
 * that and of their squares. So there is no cancellation, however large the mean is. */
typedef struct {
    double *origins, *sums, *squares;
} position_sums;

static void add_distances(position_sums to, size_t first, const void *values, element_type type,
                          size_t count, double weight)
{
    const double *restrict origins = to.origins + first;
    double *restrict sums = to.sums + first, *restrict squares = to.squares + first;
    for (size_t i = 0; i < count; i++) {
        const double distance = stored_value(values, type, i) - origins[i];
        sums[i] += weight * distance;
        squares[i] += weight * distance * distance;
    }
}

/* One pass over the data in its own order, from the first sample's values. */
static void sum_positions(position_sums to, const sample_table *table, const data_part *part)
{
    const sample_set *samples = table->samples;
    const element_type type = table->are_inputs ? samples->type : TYPE_F32;
    for (size_t sample = 0; sample < part->count; sample++) {
        const size_t row = part->rows[sample];
        const void *values = table->are_inputs
                                 ? stored_sample(samples, row)
                                 : (const float *)samples->targets + row * table->size;
        for (size_t i = 0; sample == 0 && i < table->size; i++)
            to.origins[i] = stored_value(values, type, i);
        add_distances(to, 0, values, type, table->size, sample_set_weight(samples, row));
    }
}

/* The same for rows with categories, which are counted. Until the end, the first of a column's
 * `squares` counts its missing cells. */
static void sum_fields(position_sums to, const sample_set *samples, const data_part *part)
{
    const size_t fields = stored_fields(samples);
    for (size_t sample = 0; sample < part->count; sample++) {
        const float *values = stored_sample(samples, part->rows[sample]);
        const double weight = sample_set_weight(samples, part->rows[sample]);
        for (size_t field = 0; field < fields; field++) {
            const size_t first = stored_bound(samples, field);
            if (!stored_is_category(samples, field)) {
                to.origins[first] = sample == 0 ? values[field] : to.origins[first];
                add_distances(to, first, values + field, TYPE_F32, 1, weight);
            } else if (values[field] == MISSING_CATEGORY) {
                to.squares[first] += weight;
            } else {
                to.sums[first + (size_t)values[field]] += weight;
            }
        }
    }
    for (size_t field = 0; field < fields; field++) {
        const size_t first = stored_bound(samples, field), end = stored_bound(samples, field + 1);
        const double missing = to.squares[first];
        for (size_t i = first; stored_is_category(samples, field) && i < end; i++) {
            const double share = samples->rows->shares[i];
            to.squares[i] = to.sums[i] + missing * share * share;
            to.sums[i] += missing * share;
        }
    }
}

/* The same with a step for a sample, over those that exist or count. Returns their weight. */
static double sum_steps(position_sums to, const sample_table *table, const data_part *part)
{
    const sample_set *samples = table->samples;
    const element_type type = table->are_inputs ? samples->type : TYPE_F32;
    double count = 0;
    for (const uint32_t *row = part->rows; row < part->rows + part->count; row++) {
        const char *values =
            table->are_inputs ? stored_sample(samples, *row) : sample_set_numbers(samples, *row);
        const size_t steps =
            (size_t)(table->are_inputs ? samples->lengths[*row] : samples->target_steps);
        for (size_t step = 0; step < steps; step++, values += table->size * type_size(type)) {
            if (!table->are_inputs && !sample_set_counts(samples, *row, step))
                continue;
            for (size_t i = 0; count == 0 && i < table->size; i++)
                to.origins[i] = stored_value(values, type, i);
            add_distances(to, 0, values, type, table->size, sample_set_weight(samples, *row));
            count += sample_set_weight(samples, *row);
        }
    }
    return count;
}

/* Leaves each channel's mean, and its deviation; or 0 for one that varies by rounding alone. */
static void merge_positions(scaling *self, const sample_table *table, position_sums from,
                            double samples, double *stored_means)
{
    const double share = (double)table->channels / (double)table->size;
    double *means = from.origins;
    for (size_t i = 0; i < table->size; i++) {
        const size_t channel = i / table->run % table->channels;
        means[i] += from.sums[i] / samples;
        stored_means[channel] += share * means[i];
        means[i] += offset_at(table->offsets, i);
        self->mean[channel] += share * means[i];
    }
    for (size_t i = 0; i < table->size; i++) {
        const size_t channel = i / table->run % table->channels;
        const double within = from.squares[i] / samples - pow(from.sums[i] / samples, 2);
        self->deviation[channel] += share * (within + pow(means[i] - self->mean[channel], 2));
    }
    for (size_t channel = 0; channel < table->channels; channel++) {
        const double deviation = sqrt(fmax(self->deviation[channel], 0));
        const bool varies = deviation > 1e-7 * fabs(stored_means[channel]) &&
                            deviation > DOUBLE_NOISE * fabs(self->mean[channel]) &&
                            deviation > 1e-30;
        self->deviation[channel] = varies ? deviation : 0;
    }
}

/* The weights of an input that never varied are never trained, and would make noise of any other
 * value. A constant target is only centred. So are the inputs if none varies: such data teaches
 * nothing, and only lends a model its shape. */
static void settle_constants(scaling *self, bool are_inputs)
{
    bool any_varies = false;
    for (int i = 0; i < self->count; i++)
        any_varies |= self->deviation[i] > 0;
    for (int i = 0; i < self->count; i++)
        if (self->deviation[i] == 0)
            self->deviation[i] = are_inputs && any_varies ? SCALING_IGNORES : 1;
}

static xarxa_status measure(scaling *self, const sample_table *table, const data_part *part)
{
    TRY(scaling_resize(self, (int)table->channels));
    double *room;
    TRY(ALLOCATE(room, 3 * table->size + table->channels));
    const position_sums sums = {room, room + table->size, room + 2 * table->size};
    double count = data_part_weight(part);
    if (table->are_inputs ? table->samples->lengths != NULL : table->samples->target_steps > 0)
        count = sum_steps(sums, table, part);
    else if (table->are_inputs && stored_fields(table->samples) < table->size)
        sum_fields(sums, table->samples, part);
    else
        sum_positions(sums, table, part);
    merge_positions(self, table, sums, count > 0 ? count : 1, room + 3 * table->size);
    settle_constants(self, table->are_inputs);
    free(room);
    return XARXA_OK;
}

/* A flat network on images: each pixel takes its channel's figures, not its own, which in a blank
 * corner would blow up the first speck. */
static xarxa_status measure_by_image(scaling *self, sample_table table, const data_part *part)
{
    const sample_set *samples = part->samples;
    table.channels = (size_t)samples->shape.channels;
    table.run = samples->planar ? shape_pixels(samples->shape) : 1;
    scaling channels = {0};
    xarxa_status status = measure(&channels, &table, part);
    if (status == XARXA_OK)
        status = scaling_resize(self, (int)table.size);
    for (size_t i = 0; status == XARXA_OK && i < table.size; i++) {
        self->mean[i] = channels.mean[i / table.run % table.channels];
        self->deviation[i] = channels.deviation[i / table.run % table.channels];
    }
    scaling_free(&channels);
    return status;
}

static xarxa_status standardize(scaling *self, shape input, const data_part *part)
{
    const sample_set *samples = part->samples;
    bool planar;
    TRY(sample_set_view(samples, input, &planar));
    const sample_table table = {samples,
                                samples->input_offsets,
                                samples->lengths ? (size_t)input.channels
                                                 : shape_size(samples->shape),
                                planar ? shape_pixels(input) : 1,
                                (size_t)input.channels,
                                true};
    if (input.kind == SHAPE_FLAT && samples->shape.kind != SHAPE_FLAT)
        return measure_by_image(self, table, part);
    TRY(measure(self, &table, part));
    /* Divided by its deviation, a rare category would drown the other inputs. */
    const bool has_columns =
        input.kind == SHAPE_FLAT || (input.kind == SHAPE_SEQUENCE && sequences_room(samples) > 0);
    for (int i = 0; samples->is_one_hot && has_columns && i < self->count; i++)
        self->deviation[i] = samples->is_one_hot[i] ? 1 : self->deviation[i];
    return XARXA_OK;
}

/* Pictures are measured on an even choice of them, which is the same whether or not they are
 * streamed. */
static xarxa_status standardize_pictures(scaling *self, shape input, const data_part *part)
{
    enum { MOST_BYTES = 32 << 20, LEAST_PICTURES = 64 };
    const size_t size = shape_size(part->samples->shape);
    sample_set chosen = *part->samples;
    chosen.weights = NULL;
    data_part all = {&chosen, .count = MIN(part->count, MAX(MOST_BYTES / size, LEAST_PICTURES))};
    chosen.inputs = memory_allocate_aligned(all.count, size);
    xarxa_status status = chosen.inputs ? ALLOCATE(all.rows, all.count) : XARXA_ERROR_MEMORY;
    for (size_t i = 0; status == XARXA_OK && i < all.count; i++) {
        all.rows[i] = (uint32_t)i;
        status = sample_set_read(part->samples, part->rows[i * part->count / all.count],
                                 (char *)chosen.inputs + i * size);
    }
    if (status == XARXA_OK)
        status = standardize(self, input, &all);
    free(all.rows);
    free(chosen.inputs);
    return status;
}

xarxa_status scaling_for_inputs(scaling *self, normalization method, shape input,
                                const data_part *part)
{
    static const double imagenet_mean[] = {0.485, 0.456, 0.406};
    static const double imagenet_deviation[] = {0.229, 0.224, 0.225};
    if (method == NORMALIZE_STANDARD && !part)
        return FAIL(XARXA_ERROR_USAGE, "`normalize=standard` is measured on training data, and "
                                       "there is none; use unit, imagenet or none");
    if (method == NORMALIZE_STANDARD && tiling_is_needed(part->samples, input) &&
        input.channels == part->samples->shape.channels)
        input = part->samples->shape;
    if (method == NORMALIZE_STANDARD)
        return part->samples->files ? standardize_pictures(self, input, part)
                                    : standardize(self, input, part);
    if (method == NORMALIZE_IMAGENET && input.channels != 3)
        return FAIL(XARXA_ERROR_USAGE,
                    "`normalize=imagenet` is for 3 channels, but the input is %s",
                    shape_text(input).text);
    TRY(scaling_resize(self, method == NORMALIZE_NONE ? 0 : input.channels));
    for (int i = 0; i < self->count; i++) {
        self->mean[i] = method == NORMALIZE_IMAGENET ? 255 * imagenet_mean[i] : 0;
        self->deviation[i] = method == NORMALIZE_IMAGENET ? 255 * imagenet_deviation[i] : 255;
    }
    return XARXA_OK;
}

xarxa_status scaling_for_targets(scaling *self, const data_part *part)
{
    const size_t outputs = (size_t)part->samples->outputs;
    return measure(
        self,
        &(sample_table){part->samples, part->samples->target_offsets, outputs, 1, outputs, false},
        part);
}
