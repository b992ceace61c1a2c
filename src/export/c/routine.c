/* Collects a routine's calls, and places the tensors between them. */
#include "export/c/routine.h"

#include <limits.h>
#include <string.h>

/* Large tensors of floats are for processors with vectors, whose loads should not cross lines. */
enum { LARGE_TENSOR = 2048 };

argument routine_expression(routine *self, const char *format, ...)
{
    argument made = {.kind = ARGUMENT_TEXT};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    source_need_called(self->source, made.text);
    return made;
}

argument routine_constant(routine *self, const char *role, constant_type type, const void *values,
                          size_t count)
{
    const size_t number = source_add_constant(self->source, self->layer, role, type, values, count);
    return (argument){ARGUMENT_CONSTANT, (long long)number,
                      .element = type == CONSTANT_FLOATS ? sizeof(float) : 1};
}

argument routine_floats(routine *self, const char *role, const float *values, size_t count)
{
    return values ? routine_constant(self, role, CONSTANT_FLOATS, values, count) : NO_ARRAY;
}

argument routine_tensor(routine *self, size_t count, size_t element)
{
    if (!source_try(self->source,
                    RESERVE(self->tensors, self->tensor_capacity, self->tensor_count + 1)))
        return NO_ARRAY;
    self->tensors[self->tensor_count] = (lifetime){.bytes = size_multiply(count, element)};
    return (argument){ARGUMENT_TENSOR, (long long)self->tensor_count++, .element = element};
}

void routine_begin_layer(routine *self, const char *layer, shape output)
{
    if (self->layer && strcmp(self->layer, layer) == 0)
        return;
    self->layer = layer;
    snprintf(self->comment.text, sizeof self->comment.text, "%.36s: %.24s",
             identifier_from(layer, strlen(layer), "layer_").text, shape_text(output).text);
}

void routine_call(routine *self, const char *kernel, const argument *arguments, size_t count)
{
    c_source *source = self->source;
    source_need(source, kernel);
    source_try(source, RESERVE(self->calls, self->call_capacity, self->call_count + 1));
    if (!source_try(source, RESERVE(self->arguments, self->argument_capacity,
                                    self->argument_count + count)))
        return;
    call *added = &self->calls[self->call_count++];
    *added = (call){.comment = self->comment, .first = self->argument_count, .count = count};
    snprintf(added->kernel.text, sizeof added->kernel.text, "%s", kernel);
    memcpy(self->arguments + self->argument_count, arguments, count * sizeof *arguments);
    self->argument_count += count;
    self->comment.text[0] = '\0';
}

void routine_call_other(routine *self, const routine *other, argument outputs, argument inputs)
{
    const argument workspace = routine_tensor(self, other->workspace_bytes, 1);
    CALL(self, other->name.text, outputs, inputs, workspace);
}

argument routine_expose(routine *self, argument tensor)
{
    for (argument *each = self->arguments; each < self->arguments + self->argument_count; each++)
        if (each->kind == ARGUMENT_TENSOR && each->number == tensor.number)
            each->kind = ARGUMENT_OUTPUTS;
    tensor.kind = ARGUMENT_OUTPUTS;
    return tensor;
}

/* Calls count from 1 here, so that a tensor which none of them names is told by a `last` of 0. */
static void measure_lifetimes(routine *self)
{
    for (size_t i = 0; i < self->call_count; i++)
        for (size_t j = 0; j < self->calls[i].count; j++) {
            const argument *each = &self->arguments[self->calls[i].first + j];
            if (each->kind != ARGUMENT_TENSOR)
                continue;
            lifetime *life = &self->tensors[each->number];
            life->first = life->last == 0 ? i + 1 : life->first;
            life->last = i + 1;
        }
}

static xarxa_status place_tensors(routine *self)
{
    measure_lifetimes(self);
    self->alignment = sizeof(float);
    for (lifetime *each = self->tensors; each < self->tensors + self->tensor_count; each++) {
        each->bytes = each->last == 0 ? 0 : MIN(each->bytes, INT_MAX);
        if (each->bytes >= LARGE_TENSOR && !self->source->has_integers)
            self->alignment = CACHE_LINE;
    }
    for (lifetime *each = self->tensors; each < self->tensors + self->tensor_count; each++)
        each->bytes = ROUND_UP(each->bytes, self->alignment);
    TRY(arena_place(&self->workspace_bytes, self->tensors, self->tensor_count));
    self->workspace_bytes += self->alignment;
    if (self->workspace_bytes <= INT_MAX)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "one sample needs a workspace beyond exported C's limit of 2 GB; give the network "
                "a smaller input");
}

void routine_finish(routine *self, const function_text *text)
{
    c_source *source = self->source;
    snprintf(self->name.text, sizeof self->name.text, "%.36s_%s", source->prefix, text->name);
    if (source->status != XARXA_OK || !source_try(source, place_tensors(self)))
        return;
    source->workspace_bytes = MAX(source->workspace_bytes, self->workspace_bytes);
    routine_print(self, text);
}

void routine_free(routine *self)
{
    free(self->calls);
    free(self->arguments);
    free(self->tensors);
    *self = (routine){0};
}
