/* Sets of samples: checking them, and matching them with a network's input. */
#include "data/array_stream.h"
#include "data/forecast.h"
#include "data/masks/masks.h"
#include "data/sequences.h"
#include "data/stored.h"

#include <math.h>
#include <string.h>

xarxa_status sample_set_view(const sample_set *self, shape input, bool *planar)
{
    *planar = false;
    if (input.kind == SHAPE_SEQUENCE)
        return sequences_view(self, input, &(int){0});
    const shape own = self->shape;
    const shape other_axes = shape_with_other_axes(own, self->planar);
    const bool in_order = self->planar || self->axes_guessed || !shape_order_matters(own);
    /* An array of N,C,L, as PyTorch's Conv1d takes, has been read as N,H,W. */
    const bool is_rows = own.channels == 1 && input.height == 1 && own.height == input.channels;
    if (shape_equal(own, input))
        *planar = self->planar;
    else if (self->axes_guessed && shape_equal(other_axes, input))
        *planar = !self->planar;
    else if (shape_size(own) == shape_size(input) &&
             (own.kind == SHAPE_FLAT || is_rows || (input.kind == SHAPE_FLAT && in_order)))
        *planar = true;
    else
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the samples are %s, but the network's input is %s; use data of that "
                    "shape, or a network with 'input %s'",
                    self->origin, shape_text(own).text, shape_text(input).text,
                    shape_text(own).text);
    return XARXA_OK;
}

xarxa_status sample_set_read(const sample_set *self, size_t row, void *values)
{
    const size_t bytes = shape_size(self->shape) * type_size(self->type);
    if (self->inputs) {
        memcpy(values, (const char *)self->inputs + row * bytes, bytes);
        return XARXA_OK;
    }
    if (self->rows) {
        stored_expand(self, row, values);
        return XARXA_OK;
    }
    if (self->stream)
        return array_stream_read(self, values, row, 1);
    picture scratch = {0};
    const xarxa_status status = pictures_read(self, row, values, &scratch);
    free(scratch.pixels);
    return status;
}

size_t sample_set_name(const sample_set *self, size_t row, char *name, size_t capacity)
{
    if (self->files)
        return (size_t)snprintf(name, capacity, "%s", string_list_at(&self->files->paths, row));
    /* A window that forecasts nothing is known by its last row. */
    const size_t back = self->series && self->series->horizon == 0;
    return (size_t)snprintf(name, capacity, "%s:%zu", self->origin,
                            self->numbers ? self->first_number + self->numbers[row] - back : row);
}

double data_part_baseline_rmse(const data_part *self)
{
    if (self->count == 0 || !self->samples->last_values)
        return NAN;
    const size_t outputs = (size_t)self->samples->outputs;
    const float *targets = self->samples->targets, *last = self->samples->last_values;
    double sum = 0;
    for (size_t i = 0; i < self->count; i++)
        for (size_t j = self->rows[i] * outputs; j < (self->rows[i] + 1) * outputs; j++)
            sum += sample_set_weight(self->samples, self->rows[i]) *
                   pow((double)targets[j] - last[j], 2);
    return sqrt(sum / (data_part_weight(self) * (double)outputs));
}

/* Only the greatest exponent carries into the sign. It has no branch, so that it is vectorised. */
static inline __attribute__((always_inline)) bool has_no_carry(const float *values, size_t count)
{
    uint32_t carries = 0;
#pragma omp simd reduction(| : carries)
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        carries |= (bits & 0x7F800000) + 0x00800000;
    }
    return carries >> 31 == 0;
}

/* A prediction pays for this on every call. In 128-bit vectors it took a sixth of a small MLP's. */
#ifdef __x86_64__
__attribute__((target("avx2"))) static bool all_finite_avx2(const float *values, size_t count)
{
    return has_no_carry(values, count);
}
#endif

bool values_are_finite(const float *values, size_t count)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return all_finite_avx2(values, count);
#endif
    return has_no_carry(values, count);
}

xarxa_status values_check_finite(const char *origin, const char *what, const float *values,
                                 size_t first, size_t count, size_t size)
{
    if (values_are_finite(values, count * size))
        return XARXA_OK;
    size_t i = 0;
    while (isfinite(values[i]))
        i++;
    return FAIL(
        XARXA_ERROR_INPUT,
        "%s: %s %zu of sample %zu (both from 0) is %s; remove the sample, or fill in the value",
        origin, what, i % size, first + i / size, isnan(values[i]) ? "NaN" : "infinite");
}

static xarxa_status check_labels(sample_set *self)
{
    const int32_t *labels = self->targets;
    const int limit = self->outputs > 0 ? self->outputs : MAX_CLASSES;
    for (size_t i = 0; i < self->count; i++) {
        if (labels[i] < 0 || labels[i] >= limit)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the label %d, but classes run from 0 to %d; "
                        "renumber them, or give quantities as targets",
                        self->origin, i, labels[i], limit - 1);
        self->outputs = MAX(self->outputs, labels[i] + 1);
    }
    return XARXA_OK;
}

xarxa_status sample_set_check(sample_set *self)
{
    const size_t size = shape_size(self->shape);
    if (self->count == 0 || size == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: there are no samples", self->origin);
    if (self->count > INT32_MAX || size > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "%s: the limits are 2^31 samples, of 2^30 values each",
                    self->origin);
    if (self->rows)
        TRY(stored_check_rows(self));
    if (self->tokens > 0 || self->shape.kind == SHAPE_SEQUENCE)
        TRY(sequences_check(self));
    else if (self->type == TYPE_F32 && self->inputs)
        TRY(values_check_finite(self->origin, "value", self->inputs, 0, self->count, size));
    TRY(sample_set_check_weights(self));
    return sample_set_check_targets(self);
}

xarxa_status sample_set_check_targets(sample_set *self)
{
    if (self->masks) /* they were checked as they were read */
        return XARXA_OK;
    if (self->target_steps > 0)
        return sequences_check_targets(self);
    if (self->task == TASK_REGRESS)
        return values_check_finite(self->origin, "target", self->targets, 0, self->count,
                                   (size_t)self->outputs);
    return self->task == TASK_CLASSIFY ? check_labels(self) : XARXA_OK;
}

/* The place of the only 1 among zeros, else -1. */
static int32_t hot_place(const float *values, int count)
{
    int32_t place = -1;
    for (int i = 0; i < count; i++) {
        if (values[i] != 0 && (values[i] != 1 || place >= 0))
            return -1;
        place = values[i] == 1 ? i : place;
    }
    return place;
}

static xarxa_status make_labels(const sample_set *self, int32_t *labels)
{
    const float *values = self->targets;
    for (size_t i = 0; i < self->count; i++, values += self->outputs) {
        const bool is_class =
            values[0] >= 0 && values[0] < MAX_CLASSES && floorf(*values) == *values;
        labels[i] = self->outputs > 1 ? hot_place(values, self->outputs)
                    : is_class        ? (int32_t)values[0]
                                      : -1;
        if (labels[i] < 0 && self->outputs > 1)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has %d targets that are not one class, one-hot; "
                        "correct them, or train on them without `task`",
                        self->origin, i, self->outputs);
        if (labels[i] < 0)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the label %s, but classes are whole numbers "
                        "from 0 to %d; renumber them, or use a model of quantities",
                        self->origin, i, text_real(values[0], 8).text, MAX_CLASSES - 1);
    }
    return XARXA_OK;
}

xarxa_status sample_set_change_task(sample_set *self, task_kind task)
{
    if (task == TASK_NONE || self->task == TASK_NONE || self->task == task)
        return XARXA_OK;
    if (self->target_steps > 0)
        return FAIL(XARXA_ERROR_USAGE, "%s: the targets of its steps are %s; leave `task` out",
                    self->origin, task == TASK_REGRESS ? "classes" : "numbers");
    void *targets = memory_allocate(self->count, sizeof(float));
    if (!targets)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; task == TASK_REGRESS && i < self->count; i++)
        ((float *)targets)[i] = (float)((const int32_t *)self->targets)[i];
    const xarxa_status status = task == TASK_CLASSIFY ? make_labels(self, targets) : XARXA_OK;
    free(self->targets);
    self->targets = targets;
    self->outputs = task == TASK_REGRESS ? 1 : self->outputs > 1 ? self->outputs : 0;
    self->task = task;
    return status;
}

xarxa_status sample_set_own_inputs(sample_set *self)
{
    if (!self->has_lent_inputs)
        return XARXA_OK;
    const size_t bytes = shape_size(self->shape) * type_size(self->type);
    void *copy = memory_allocate_aligned(self->count, bytes);
    if (!copy)
        return XARXA_ERROR_MEMORY;
    self->inputs = memcpy(copy, self->inputs, self->count * bytes);
    self->has_lent_inputs = false;
    return XARXA_OK;
}

void sample_set_free(sample_set *self)
{
    if (!self->borrowed) {
        free(self->has_lent_inputs ? NULL : self->inputs);
        free(self->targets);
        free(self->lengths);
        free(self->weights);
    }
    picture_files_free(self->files);
    mask_files_free(self->masks);
    free(self->numbers);
    free(self->is_one_hot);
    stored_rows_free(self->rows);
    free(self->input_offsets);
    free(self->target_offsets);
    free(self->exact_targets);
    free(self->last_values);
    series_rows_free(self->series);
    array_stream_free(self->stream);
    free(self->origin);
    *self = (sample_set){0};
}
