/* A model's shapes, layers and tensors, as a caller lists, reads and sets them. */
#include "model/model.h"

#include "base/traps.h"

#include <math.h>
#include <string.h>

int xarxa_model_input_shape(const xarxa_model *model, int64_t *sizes)
{
    return shape_axes(model->network->input, sizes);
}

int xarxa_model_output_shape(const xarxa_model *model, int64_t *sizes)
{
    return shape_axes(network_output(model->network), sizes);
}

size_t xarxa_model_layer_count(const xarxa_model *model)
{
    return (size_t)model->network->count;
}

const char *xarxa_model_layer_name(const xarxa_model *model, size_t index)
{
    return index < xarxa_model_layer_count(model) ? model->network->layers[index].name : NULL;
}

const char *xarxa_model_layer_kind(const xarxa_model *model, size_t index)
{
    return index < xarxa_model_layer_count(model) ? model->network->layers[index].kind->name : NULL;
}

int xarxa_model_layer_shape(const xarxa_model *model, size_t index, int64_t *sizes)
{
    return index < xarxa_model_layer_count(model)
               ? shape_axes(model->network->layers[index].output, sizes)
               : 0;
}

size_t xarxa_model_tensor_count(const xarxa_model *model)
{
    size_t count = 0;
    for (int i = 0; i < model->network->count; i++)
        count += (size_t)layer_own_tensors(&model->network->layers[i]);
    return count;
}

static const parameter *tensor_at(const network *self, size_t index)
{
    for (const layer *each = self->layers; each < self->layers + self->count; each++) {
        if (index < (size_t)layer_own_tensors(each))
            return &each->parameters[index];
        index -= (size_t)layer_own_tensors(each);
    }
    return NULL;
}

const char *xarxa_model_tensor_name(const xarxa_model *model, size_t index)
{
    const parameter *found = tensor_at(model->network, index);
    return found ? found->name : NULL;
}

int xarxa_model_tensor_shape(const xarxa_model *model, size_t index, int64_t *sizes)
{
    const parameter *found = tensor_at(model->network, index);
    if (!found)
        return 0;
    memcpy(sizes, found->dimensions, (size_t)found->rank * sizeof *sizes);
    return found->rank;
}

static const parameter *tensor_named(const network *self, const char *name, suggestion *closest)
{
    for (const layer *each = self->layers; each < self->layers + self->count; each++)
        for (const parameter *p = each->parameters; p < each->parameters + layer_own_tensors(each);
             p++) {
            if (strcmp(p->name, name) == 0)
                return p;
            if (closest)
                suggestion_consider(closest, p->name);
        }
    return NULL;
}

static xarxa_status find_tensor(const parameter **found, const network *self, const char *name,
                                const float *values, size_t count)
{
    name = name ? name : "";
    *found = tensor_named(self, name, NULL);
    if (!*found) {
        suggestion closest = {.word = name};
        tensor_named(self, name, &closest);
        error_set("the model has no tensor called '%s'", name);
        suggestion_offer(&closest);
        return XARXA_ERROR_USAGE;
    }
    if (count != parameter_size(*found))
        return FAIL(XARXA_ERROR_USAGE, "'%s' is %s, which is %zu values and not %zu", name,
                    text_sizes((*found)->rank, (*found)->dimensions).text, parameter_size(*found),
                    count);
    return values ? XARXA_OK : FAIL(XARXA_ERROR_USAGE, "the values for '%s' are NULL", name);
}

xarxa_status xarxa_model_get_tensor(const xarxa_model *model, const char *name, float *values,
                                    size_t count)
{
    const parameter *found;
    TRY(find_tensor(&found, model->network, name, values, count));
    parameter_export(found, values, model->values);
    return XARXA_OK;
}

xarxa_status xarxa_model_set_tensor(xarxa_model *model, const char *name, const float *values,
                                    size_t count)
{
    HOLD_TRAPS();
    const parameter *found;
    TRY(find_tensor(&found, model->network, name, values, count));
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return FAIL(XARXA_ERROR_INPUT, "value %zu (from 0) for '%s' is a NaN or an infinity", i,
                        name);
    for (size_t i = 0; i < count && strcmp(found->suffix, "running_var") == 0; i++)
        if (values[i] < 0)
            return FAIL(XARXA_ERROR_INPUT, "value %zu (from 0) for '%s' is a negative variance", i,
                        name);
    model_forget_fold(model);
    parameter_import(found, model->values, values);
    network_copy_reused(model->network, model->values);
    return XARXA_OK;
}
