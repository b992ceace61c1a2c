/* Prints a routine as a C function. */
#include "export/c/routine.h"

#include <string.h>

enum { COLUMNS = 100 };

typedef struct {
    char text[160];
} argument_text;

/* The workspace is counted in `value`s. Another's workspace may begin anywhere, and is not cast. */
static argument_text tensor_text(const routine *self, const argument *tensor)
{
    const size_t native = self->source->has_integers ? 1 : sizeof(float);
    const size_t at =
        (self->tensors[tensor->number].offset + tensor->offset * tensor->element) / native;
    argument_text result;
    if (tensor->element <= native)
        snprintf(result.text, sizeof result.text, at > 0 ? "memory + %zu" : "memory", at);
    else
        snprintf(result.text, sizeof result.text, "(%s *)(void *)(memory + %zu)",
                 tensor->element == sizeof(float) ? "float" : "short", at);
    return result;
}

static argument_text text_of(const routine *self, const argument *given)
{
    argument_text result;
    const char *start = given->text;
    short_text number;
    switch (given->kind) {
    case ARGUMENT_NULL:
        return (argument_text){"NULL"};
    case ARGUMENT_NUMBER:
        snprintf(result.text, sizeof result.text, "%lld", given->number);
        return result;
    case ARGUMENT_REAL:
        number = float_literal(given->real);
        start = number.text;
        break;
    case ARGUMENT_TEXT:
        break;
    case ARGUMENT_CONSTANT: {
        const source_constant *constant = &self->source->constants[given->number];
        start = constant->name.text;
        if (constant->type != CONSTANT_GEOMETRY && constant->type != CONSTANT_LEVELS)
            break;
        snprintf(result.text, sizeof result.text, "&%s", start);
        return result;
    }
    case ARGUMENT_TENSOR:
        return tensor_text(self, given);
    case ARGUMENT_INPUTS:
        start = "inputs";
        break;
    case ARGUMENT_OUTPUTS:
        start = "outputs";
        break;
    }
    snprintf(result.text, sizeof result.text, given->offset > 0 ? "%s + %zu" : "%s", start,
             given->offset);
    return result;
}

static void print_call(const routine *self, const call *made)
{
    c_source *source = self->source;
    if (made->comment.text[0])
        source_define(source, "    /* %s */\n", made->comment.text);
    source_define(source, "    %s(", made->kernel.text);
    const size_t indent = strlen("    (") + strlen(made->kernel.text);
    size_t column = indent;
    for (size_t i = 0; i < made->count; i++) {
        const argument_text next = text_of(self, &self->arguments[made->first + i]);
        const size_t width = strlen(next.text) + strlen(", ");
        if (i > 0 && column + width > COLUMNS) {
            source_define(source, ",\n%*s", (int)indent, "");
            column = indent;
        } else if (i > 0) {
            source_define(source, ", ");
        }
        source_define(source, "%s", next.text);
        column += width;
    }
    source_define(source, ");\n");
}

static bool passes_workspace(const routine *self)
{
    for (size_t i = 0; i < self->argument_count; i++)
        if (strcmp(self->arguments[i].text, "workspace") == 0)
            return true;
    return false;
}

void routine_print(const routine *self, const function_text *text)
{
    c_source *source = self->source;
    const char *result = text->result ? text->result : "void";
    source_declare(source, "%s %s(%s);\n", result, self->name.text, text->parameters);
    source_define(source, "\n%s %s(%s)\n{\n", result, self->name.text, text->parameters);
    if (self->workspace_bytes > self->alignment) {
        source_need(source, "aligned");
        source_define(source, "    value *const memory = (value *)aligned(workspace, %zu);\n",
                      self->alignment);
    } else if (strstr(text->parameters, "workspace") && !passes_workspace(self)) {
        source_define(source, "    (void)workspace;\n");
    }
    source_define(source, "%s", text->before ? text->before : "");
    for (size_t i = 0; i < self->call_count; i++)
        print_call(self, &self->calls[i]);
    source_define(source, "%s}\n", text->after ? text->after : "");
}
