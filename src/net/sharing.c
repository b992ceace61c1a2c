/* Which of a layer's tensors are trained, and which other layer they are trained with. */
#include "net/layer.h"

#include <string.h>

static xarxa_status fix_tensor(layer *self, const char *name, size_t length)
{
    parameter *const end = self->parameters + self->parameter_count;
    for (parameter *each = self->parameters; each < end; each++)
        if (!each->is_statistic && strlen(each->suffix) == length &&
            strncmp(each->suffix, name, length) == 0) {
            each->is_fixed = true;
            return XARXA_OK;
        }
    error_set("frozen should be yes, no, or some of the layer's tensors, not '%.*s'",
              (int)MIN(length, 100), name);
    for (const parameter *each = self->parameters; each < end && !each->is_statistic; each++)
        error_append("%s%s", each == self->parameters ? "; it has " : ", ", each->suffix);
    return XARXA_ERROR_INPUT;
}

xarxa_status layer_read_frozen(layer *self, layer_options *options)
{
    const bool has_weights = self->weights_size > 0 || self->kind->has_matrix;
    const char *list = has_weights ? options_text(options, "frozen") : NULL;
    if (!list || text_same_word(list, "no"))
        return XARXA_OK;
    self->frozen = self->stays_frozen = text_same_word(list, "yes");
    for (const char *name = list; !self->frozen && *name; name += *name == ',') {
        const size_t length = strcspn(name, ",");
        TRY(fix_tensor(self, name, length));
        name += length;
    }
    self->is_all_fixed = !self->frozen;
    for (int i = 0; i < self->parameter_count; i++)
        self->is_all_fixed &= self->parameters[i].is_fixed || self->parameters[i].is_statistic;
    return XARXA_OK;
}

static bool are_alike(const parameter *a, const parameter *b)
{
    return a->rank == b->rank && a->columns == b->columns && a->channels == b->channels &&
           a->padding == b->padding &&
           memcmp(a->dimensions, b->dimensions, (size_t)a->rank * sizeof(int64_t)) == 0;
}

xarxa_status layer_reuse(layer *self, layer *owner)
{
    bool fits = owner->kind == self->kind && owner->parameter_count == self->parameter_count &&
                owner->weights_size > 0 && owner->groups == self->groups;
    if (self->is_tied || owner->is_tied || owner->is_shared)
        return FAIL(XARXA_ERROR_INPUT, "a layer that has a part in a tie cannot be reused");
    for (int i = 0; fits && i < self->parameter_count; i++)
        fits = are_alike(&self->parameters[i], &owner->parameters[i]);
    if (!fits)
        return FAIL(XARXA_ERROR_INPUT,
                    "reuse should name a %s with weights of the same shapes, and %s is none",
                    self->kind->name, owner->name);
    if (self->kind->is_dense &&
        (self->input.kind == SHAPE_IMAGE || owner->input.kind == SHAPE_IMAGE))
        return FAIL(XARXA_ERROR_INPUT,
                    "a linear that is reused cannot read images; put 'flatten' before each");
    owner->is_reused = true;
    self->frozen = self->stays_frozen = owner->stays_frozen;
    self->is_all_fixed = owner->is_all_fixed;
    for (int i = 0; i < self->parameter_count; i++) {
        self->parameters[i] = owner->parameters[i];
        self->parameters[i].original = owner->parameters[i].name;
        self->parameters[i].name = NULL;
        self->parameters[i].init = INIT_ZERO;
    }
    return XARXA_OK;
}
