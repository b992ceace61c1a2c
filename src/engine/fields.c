/* Makes the operands FIELDS and ENCODING, of the samples' layout and the model's scaling. */
#include "engine/fields.h"

#include "data/stored.h"

#include <string.h>

static xarxa_status make_tables(field_tables *self, const xarxa_model *model, shape input,
                                const sample_set *samples)
{
    const size_t size = shape_size(input), stride = parameter_stride((int)size);
    const size_t run = self->planar ? shape_pixels(input) : 1;
    const float *shares = samples->rows ? samples->rows->shares : NULL;
    TRY(ALLOCATE(self->bounds, (size_t)self->count + 1));
    TRY(ALLOCATE(self->encoding, 3 * stride));
    for (size_t field = 0; field <= (size_t)self->count; field++)
        self->bounds[field] = (int32_t)stored_bound(samples, field);
    for (size_t i = 0; i < size; i++) {
        const size_t channel = i / run % (size_t)input.channels;
        self->encoding[i] = scaling_scale(&model->inputs, channel);
        self->encoding[stride + i] =
            scaling_shift(&model->inputs, channel, offset_at(samples->input_offsets, i));
        self->encoding[2 * stride + i] = shares ? shares[i] : 0;
    }
    return XARXA_OK;
}

static bool are_alike(const field_tables *a, const field_tables *b, size_t floats)
{
    return a->bounds && a->count == b->count && a->planar == b->planar &&
           memcmp(a->bounds, b->bounds, ((size_t)a->count + 1) * sizeof *a->bounds) == 0 &&
           memcmp((const void *)a->encoding, (const void *)b->encoding, floats * sizeof(float)) ==
               0;
}

/* The tensors have room for the most fields that the model's input could have. */
static xarxa_status upload(const field_tables *self, engine *engine, plan_data *data, size_t size)
{
    const size_t stride = parameter_stride((int)size);
    if (!tensor_present(data->encoding)) {
        TRY(engine_allocate(engine, &data->input_scaling, TYPE_F32, 2 * stride, NULL));
        TRY(engine_allocate(engine, &data->fields, TYPE_I32, size + 1, NULL));
        TRY(engine_allocate(engine, &data->encoding, TYPE_F32, 3 * stride, NULL));
    }
    data->field_count = self->count;
    TRY(engine_upload(engine, data->fields, self->bounds, (size_t)self->count + 1));
    TRY(engine_upload(engine, data->encoding, self->encoding, 3 * stride));
    float *identity;
    TRY(scaling_rows(&(scaling){0}, self->count, NULL, &identity));
    const xarxa_status status =
        engine_upload(engine, data->input_scaling, identity, 2 * parameter_stride(self->count));
    free(identity);
    return status;
}

xarxa_status fields_place(field_tables *placed, engine *engine, plan_data *data,
                          const sample_set *samples)
{
    const size_t size = shape_size(samples->shape);
    field_tables made = {.count = (int)stored_fields(samples), .planar = data->planar};
    xarxa_status status =
        make_tables(&made, engine->model, engine_network(engine, data)->input, samples);
    if (status == XARXA_OK && !are_alike(placed, &made, 3 * parameter_stride((int)size))) {
        if (placed->bounds)
            engine_drop_plans(engine);
        field_tables_free(placed);
        status = upload(&made, engine, data, size);
        if (status == XARXA_OK) {
            *placed = made;
            return XARXA_OK;
        }
    }
    field_tables_free(&made);
    return status;
}

void field_tables_free(field_tables *self)
{
    free(self->bounds);
    free(self->encoding);
    *self = (field_tables){0};
}
