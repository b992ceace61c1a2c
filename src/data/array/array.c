/* Turns stored arrays of any type and order into samples. */
#include "data/array/array.h"

#include "base/half.h"
#include "data/offsets.h"

#include <string.h>

size_t array_size(const stored_array *self, int first_axis)
{
    size_t count = 1;
    for (int axis = first_axis; axis < self->rank; axis++)
        count = size_multiply(count, self->sizes[axis]);
    return count;
}

bool array_take_type(stored_array *self, const char *type)
{
    static const char *const known[] = {"b1", "u1", "u2", "u4", "u8", "i1",
                                        "i2", "i4", "i8", "f2", "f4", "f8"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(type, known[i], 2) == 0) {
            self->kind = (char)(type[0] == 'b' ? 'u' : type[0]);
            self->width = (size_t)(type[1] - '0');
            return true;
        }
    return false;
}

static void reverse_bytes(stored_array *self, size_t count)
{
    const size_t width = self->width;
    for (unsigned char *value = self->values; count-- > 0; value += width)
        for (size_t i = 0; i < width / 2; i++) {
            const unsigned char byte = value[i];
            value[i] = value[width - 1 - i];
            value[width - 1 - i] = byte;
        }
}

static xarxa_status make_row_major(stored_array *self, size_t count)
{
    char *ordered = memory_allocate_aligned(count, self->width);
    if (!ordered)
        return XARXA_ERROR_MEMORY;
    size_t place[MAX_RANK] = {0}, strides[MAX_RANK], from = 0;
    for (int axis = 0; axis < self->rank; axis++)
        strides[axis] = axis == 0 ? self->width : strides[axis - 1] * self->sizes[axis - 1];
    for (size_t i = 0; i < count; i++) {
        memcpy(ordered + i * self->width, (const char *)self->values + from, self->width);
        for (int axis = self->rank - 1; axis >= 0; axis--) {
            from += strides[axis];
            if (++place[axis] < self->sizes[axis])
                break;
            from -= strides[axis] * place[axis];
            place[axis] = 0;
        }
    }
    free(self->values);
    self->values = ordered;
    return XARXA_OK;
}

xarxa_status array_put_in_order(stored_array *self)
{
    const size_t count = array_size(self, 0);
    if (self->width > 1 && self->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        reverse_bytes(self, count);
    return self->column_major && self->rank > 1 ? make_row_major(self, count) : XARXA_OK;
}

xarxa_status array_check_room(const stored_array *self, const byte_source *source)
{
    const size_t bytes = size_multiply(array_size(self, 0), self->width);
    if (bytes > source->most)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the file is truncated: its header announces %s of values, more than it "
                    "can hold; fetch it again",
                    source->name, text_bytes(bytes).text);
    return XARXA_OK;
}

xarxa_status array_read_values(stored_array *self, byte_source *source)
{
    TRY(array_check_room(self, source));
    const size_t count = array_size(self, 0), bytes = count * self->width;
    TRY(memory_check(bytes, NULL, "%s: the values", source->name));
    self->values = memory_allocate_aligned(count, self->width);
    if (!self->values)
        return XARXA_ERROR_MEMORY;
    TRY(source_read_exactly(source, self->values, bytes));
    TRY(source_expect_end(source));
    return array_put_in_order(self);
}

double array_value(const stored_array *self, size_t index)
{
    const void *values = self->values;
    const bool is_signed = self->kind == 'i';
    if (self->kind == 'f')
        return self->width == 8   ? ((const double *)values)[index]
               : self->width == 4 ? ((const float *)values)[index]
                                  : float_from_fp16(((const uint16_t *)values)[index]);
    switch (self->width) {
    case 1:
        return is_signed ? ((const int8_t *)values)[index] : ((const uint8_t *)values)[index];
    case 2:
        return is_signed ? ((const int16_t *)values)[index] : ((const uint16_t *)values)[index];
    case 4:
        return is_signed ? (double)((const int32_t *)values)[index]
                         : ((const uint32_t *)values)[index];
    default:
        return is_signed ? (double)((const int64_t *)values)[index]
                         : (double)((const uint64_t *)values)[index];
    }
}

static xarxa_status take_floats(stored_array *self, void **result)
{
    if (self->kind == 'f' && self->width == sizeof(float)) {
        *result = self->values;
        self->values = NULL;
        return XARXA_OK;
    }
    const size_t count = array_size(self, 0);
    float *floats = *result = memory_allocate_aligned(count, sizeof *floats);
    for (size_t i = 0; floats && i < count; i++)
        floats[i] = (float)array_value(self, i);
    return floats ? XARXA_OK : XARXA_ERROR_MEMORY;
}

static element_type input_type(const stored_array *self)
{
    return self->kind == 'u' && self->width == 1 ? TYPE_U8 : TYPE_F32;
}

static bool is_wider_than_floats(const stored_array *self)
{
    return self->width > (self->kind == 'f' ? sizeof(float) : sizeof(uint16_t));
}

typedef struct {
    const stored_array *array;
    size_t columns;
} array_rows;

static double row_value(const void *context, size_t row, size_t column)
{
    const array_rows *self = context;
    return array_value(self->array, row * self->columns + column);
}

static exact_values exact_rows(const array_rows *self)
{
    const size_t count = self->array->values ? array_size(self->array, 0) / self->columns : 0;
    return (exact_values){
        .at = row_value, .context = self, .rows = count, .columns = self->columns};
}

xarxa_status array_choose_offsets(const stored_array *self, sample_set *samples,
                                  const read_request *request)
{
    /* Offsets belong to places, which sequences of other lengths would not have. */
    if (!is_wider_than_floats(self) || request_wants_steps(request))
        return XARXA_OK;
    const array_rows rows = {self, shape_size(samples->shape)};
    const exact_values values = exact_rows(&rows);
    return offsets_choose(&samples->input_offsets, OFFSETS_OF_INPUTS, &values, request);
}

xarxa_status array_take_inputs(stored_array *self, const sample_set *samples, void **inputs)
{
    if (samples->input_offsets) {
        const array_rows rows = {self, shape_size(samples->shape)};
        const exact_values values = exact_rows(&rows);
        if (!(*inputs = memory_allocate_aligned(array_size(self, 0), sizeof(float))))
            return XARXA_ERROR_MEMORY;
        offsets_subtract(*inputs, &values, samples->input_offsets);
        return XARXA_OK;
    }
    if (input_type(self) == TYPE_F32)
        return take_floats(self, inputs);
    *inputs = self->values;
    self->values = NULL;
    return XARXA_OK;
}

static bool could_be_channels(size_t size)
{
    return size == 1 || size == 3 || size == 4;
}

/* `sizes` are those of one sample. */
static void choose_axes(sample_set *samples, const size_t *sizes, int rank)
{
    samples->planar = true;
    if (rank <= 1) {
        samples->shape = shape_flat(rank == 1 ? (int)sizes[0] : 1);
    } else if (rank == 2) {
        samples->shape = (shape){1, (int)sizes[0], (int)sizes[1], SHAPE_IMAGE};
    } else {
        samples->axes_guessed = true;
        samples->planar =
            !could_be_channels(sizes[2]) || (could_be_channels(sizes[0]) && sizes[0] <= sizes[2]);
        samples->shape = samples->planar
                             ? (shape){(int)sizes[0], (int)sizes[1], (int)sizes[2], SHAPE_IMAGE}
                             : (shape){(int)sizes[2], (int)sizes[0], (int)sizes[1], SHAPE_IMAGE};
    }
}

/* A segmentation takes any size, so HxW can only be one picture, and so can three axes in colour.
 */
static bool is_lone_picture(const stored_array *self, const data_schema *model)
{
    return model->has_pixels && self->rank == (model->input.channels == 1 ? 2 : 3);
}

xarxa_status array_describe_inputs(const stored_array *self, sample_set *samples,
                                   const read_request *request)
{
    /* To predict on, one sample may come without the axis that counts them. */
    const bool is_lone = request->purpose == DATA_FOR_PREDICTION && request->expected &&
                         (request_wants_steps(request)
                              ? array_is_lone_sequence(self, request)
                              : is_lone_picture(self, request->expected) ||
                                    (self->rank >= 1 && self->rank <= 3 && self->sizes[0] != 1 &&
                                     array_size(self, 0) == shape_size(request->expected->input)));
    const int first_axis = is_lone ? 0 : 1;
    if (self->rank < 1 || self->rank > 4)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the array has %d axes; samples are NxF, NxTxF, NxHxW, NxCxHxW or NxHxWxC",
                    samples->origin, self->rank);
    if (array_size(self, 0) == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: there are no samples", samples->origin);
    if (array_size(self, first_axis) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "%s: a sample is beyond the limit of 2^30 values",
                    samples->origin);
    samples->count = is_lone ? 1 : self->sizes[0];
    choose_axes(samples, self->sizes + first_axis, self->rank - first_axis);
    samples->type = input_type(self);
    return XARXA_OK;
}

xarxa_status array_to_inputs(stored_array *self, sample_set *samples, const read_request *request)
{
    TRY(array_describe_inputs(self, samples, request));
    TRY(array_choose_offsets(self, samples, request));
    return array_take_inputs(self, samples, &samples->inputs);
}

xarxa_status array_to_targets(stored_array *self, const char *name, sample_set *samples)
{
    const size_t count = self->rank > 0 ? self->sizes[0] : 1, outputs = array_size(self, 1);
    if (count != samples->count)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: there are %zu labels or targets, but %s has %zu samples; the two must "
                    "belong together",
                    name, count, samples->origin, samples->count);
    if (outputs == 0 || outputs > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "%s: a sample has %zu targets", name, outputs);
    samples->task = TASK_REGRESS;
    samples->outputs = (int)outputs;
    samples->has_float_targets = self->kind == 'f';
    samples->target_rows = self->rank == 2 || self->rank == 3 ? (int)self->sizes[1] : 0;
    for (int axis = 1; self->rank == 4 && axis < 4; axis++)
        samples->target_axes[axis - 1] = (int)self->sizes[axis];
    if (is_wider_than_floats(self))
        TRY(ALLOCATE(samples->exact_targets, count * outputs));
    for (size_t i = 0; samples->exact_targets && i < count * outputs; i++)
        samples->exact_targets[i] = array_value(self, i);
    return take_floats(self, &samples->targets);
}
