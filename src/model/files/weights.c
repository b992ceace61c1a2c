/* Between the flat array and tensors with PyTorch's names and layouts. */
#include "model/model.h"

#include <string.h>

static xarxa_status export_parameter(safetensors *file, const parameter *p, const float *values,
                                     const char *prefix)
{
    char *name;
    TRY(text_format(&name, "%s%s", prefix, p->name));
    void *dense;
    const xarxa_status status = safetensors_add(file, name, "F32", p->rank, p->dimensions, &dense);
    if (status == XARXA_OK)
        parameter_export(p, dense, values);
    free(name);
    return status;
}

xarxa_status weights_export(safetensors *file, const network *network, const float *values,
                            const char *prefix, bool whole)
{
    for (const layer *owner = network->layers; owner < network->layers + network->count; owner++)
        for (int i = 0; i < layer_own_tensors(owner); i++)
            if (whole || !owner->parameters[i].is_statistic)
                TRY(export_parameter(file, &owner->parameters[i], values, prefix));
    return XARXA_OK;
}

typedef struct {
    const safetensors *file;
    float *values;
    const char *prefix, *except;
    bool whole, allows_others;
    bool *used; /* by tensor */
    text_builder name, problems;
    float *dense;
    size_t dense_capacity;
} importer;

static xarxa_status convert(importer *self, const stored_tensor *stored, const layer *owner,
                            const parameter *p)
{
    TRY(RESERVE(self->dense, self->dense_capacity, parameter_size(p)));
    if (stored_tensor_floats(stored, self->dense) != XARXA_OK)
        return text_append(&self->problems, "\n  %s", xarxa_error_message());
    const char *fault = parameter_fault(p, owner, self->dense);
    if (fault)
        return text_append(&self->problems, "\n  '%s' holds %s", stored->name, fault);
    parameter_import(p, self->values, self->dense);
    return XARXA_OK;
}

static bool has_shape_of(const stored_tensor *stored, const parameter *p)
{
    return stored->rank == p->rank &&
           memcmp(stored->dimensions, p->dimensions, (size_t)p->rank * sizeof(int64_t)) == 0;
}

static bool are_alike(const stored_tensor *a, const stored_tensor *b)
{
    return strcmp(a->type, b->type) == 0 && a->size == b->size &&
           memcmp(a->bytes, b->bytes, a->size) == 0;
}

/* A state_dict has a shared matrix under each of its layers' names, and safetensors' save_model()
 * keeps any one of them. `stored` is the owner's, or NULL; it becomes the first that there is. */
static xarxa_status find_tied_copies(importer *self, const stored_tensor **stored,
                                     const network *network, const layer *owner)
{
    for (const layer *tied = owner + 1; tied < network->layers + network->count; tied++) {
        if (!tied->is_tied || &network->layers[tied->owner] != owner)
            continue;
        char *name;
        TRY(text_format(&name, "%s%s.weight", self->prefix, tied->name));
        const stored_tensor *copy = safetensors_find(self->file, name);
        free(name);
        if (!copy)
            continue;
        self->used[copy - self->file->tensors] = true;
        if (!*stored)
            *stored = copy;
        else if (!are_alike(*stored, copy) && !pattern_matches(self->except, tied->name) &&
                 !pattern_matches(self->except, owner->name))
            TRY(text_append(&self->problems,
                            "\n  '%s' differs from '%s', but their layers are tied; leave out tie=",
                            copy->name, (*stored)->name));
    }
    return XARXA_OK;
}

/* A state_dict may have a reused layer's tensors under the name of each use. */
static xarxa_status import_copy(importer *self, const layer *use, const parameter *p,
                                const stored_tensor *copy)
{
    self->name.length = 0;
    TRY(text_append(&self->name, "%s%s", self->prefix, p->original));
    const stored_tensor *stored = safetensors_find(self->file, self->name.text);
    if (copy)
        self->used[copy - self->file->tensors] = true;
    if (!stored || !has_shape_of(stored, p) || pattern_matches(self->except, p->original))
        return XARXA_OK; /* the owner reports any fault */
    if (copy && !are_alike(stored, copy))
        return text_append(&self->problems,
                           "\n  '%s' differs from '%s', which its layer reuses; leave out reuse=",
                           copy->name, stored->name);
    return self->problems.text ? XARXA_OK : convert(self, stored, use, p);
}

static xarxa_status import_parameter(importer *self, const network *network, const layer *owner,
                                     const parameter *p)
{
    self->name.length = 0;
    TRY(text_append(&self->name, "%s%s", self->prefix, p->name));
    const short_text wanted = text_sizes(p->rank, p->dimensions);
    const stored_tensor *stored = safetensors_find(self->file, self->name.text);
    if (p->original)
        return import_copy(self, owner, p, stored);
    if (owner->is_shared && p == owner->parameters)
        TRY(find_tied_copies(self, &stored, network, owner));
    if (pattern_matches(self->except, owner->name))
        return XARXA_OK;
    if (!stored)
        return text_append(&self->problems, "\n  '%s' (%s) is missing", self->name.text,
                           wanted.text);
    self->used[stored - self->file->tensors] = true;
    if (!has_shape_of(stored, p))
        return text_append(&self->problems, "\n  '%s' is %s, but the network's is %s", stored->name,
                           text_sizes(stored->rank, stored->dimensions).text, wanted.text);
    return convert(self, stored, owner, p);
}

static xarxa_status list_leftovers(importer *self)
{
    for (size_t i = 0; i < self->file->count; i++) {
        const char *name = self->file->tensors[i].name;
        if (!self->used[i] && name[0] != TRAINING_PREFIX[0] &&
            !text_ends_with(name, ".num_batches_tracked") &&
            !pattern_matches(self->except, name + strlen(self->prefix)))
            TRY(text_append(&self->problems, "\n  '%s' has no place in the network", name));
    }
    return XARXA_OK;
}

static xarxa_status import_all(importer *self, const network *network)
{
    TRY(ALLOCATE(self->used, self->file->count));
    for (const layer *owner = network->layers; owner < network->layers + network->count; owner++)
        for (int i = 0; i < owner->parameter_count; i++)
            if (self->whole || !owner->parameters[i].is_statistic)
                TRY(import_parameter(self, network, owner, &owner->parameters[i]));
    if (!self->allows_others)
        TRY(list_leftovers(self));
    if (self->problems.text)
        return FAIL(XARXA_ERROR_INPUT,
                    "the weights do not fit the network; give its layers the names (name=...) and "
                    "the sizes of those that were saved, or `reset` the layers that differ:%s",
                    self->problems.text);
    return XARXA_OK;
}

static xarxa_status import(importer state, const network *network)
{
    const xarxa_status status = import_all(&state, network);
    free(state.used);
    free(state.name.text);
    free(state.problems.text);
    free(state.dense);
    return status;
}

xarxa_status weights_import(const safetensors *file, const network *network, float *values,
                            const char *prefix, bool whole)
{
    return import((importer){file, values, prefix, .whole = whole, .allows_others = *prefix != 0},
                  network);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What DataParallel and torch.compile put before every name, unless the network does so too. */
static const char *wrapper_prefix(const safetensors *file, const network *network)
{
    static const char *const prefixes[] = {"module._orig_mod.", "_orig_mod.module.", "module.",
                                           "_orig_mod."};
    for (size_t which = 0; which < COUNT_OF(prefixes); which++) {
        bool is_wrapper = file->count > 0;
        for (size_t i = 0; i < file->count; i++)
            is_wrapper &= starts_with(file->tensors[i].name, prefixes[which]);
        for (int i = 0; i < network->count; i++)
            is_wrapper &= !starts_with(network->layers[i].name, prefixes[which]) &&
                          strcmp(network->layers[i].name, "module") != 0;
        if (is_wrapper)
            return prefixes[which];
    }
    return "";
}

bool weights_cover(const safetensors *file, const network *network, int end)
{
    const char *prefix = wrapper_prefix(file, network);
    for (const layer *owner = network->layers; owner < network->layers + end; owner++)
        for (const parameter *p = owner->parameters;
             p < owner->parameters + layer_own_tensors(owner); p++) {
            char name[256];
            snprintf(name, sizeof name, "%s%s", prefix, p->name);
            const stored_tensor *stored = safetensors_find(file, name);
            if (!stored || !has_shape_of(stored, p))
                return false;
        }
    return true;
}

xarxa_status weights_adopt(const safetensors *file, const network *network, float *values,
                           const char *except)
{
    return import((importer){file, values, wrapper_prefix(file, network), except, .whole = true},
                  network);
}
