/* Collects the parts of a model's C file: its texts, and the kernels that those call. */
#include "export/c/source.h"

#include "base/file.h"
#include "export/c/kernel_texts.h"

#include <string.h>

xarxa_status source_start(c_source *self, const char *path)
{
    const char *name = path_name(path);
    const size_t length = strlen(name) - strlen(".c");
    bool can_be_included = length > 0 && !strstr(name, "??");
    for (const char *each = name; *each; each++)
        can_be_included &= (unsigned char)*each >= ' ' && !strchr("\"\\", *each);
    if (!can_be_included || strcmp(name, "math.c") == 0 || strcmp(name, "string.c") == 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: C could not include a header of that name; choose one like model.c", path);
    const short_text prefix = identifier_from(name, length, "model_");
    for (size_t i = 0; prefix.text[i]; i++) {
        const char letter = self->prefix[i] = prefix.text[i];
        self->macro_prefix[i] = (char)(letter >= 'a' ? letter - 'a' + 'A' : letter);
    }
    return source_name_header(self, path);
}

void source_free(c_source *self)
{
    free(self->header_path);
    free(self->declarations.text);
    free(self->kernels.text);
    free(self->definitions.text);
    free(self->kernel_names.text);
    for (size_t i = 0; i < self->constant_count; i++)
        free(self->constants[i].values);
    free(self->constants);
}

bool source_try(c_source *self, xarxa_status status)
{
    if (self->status == XARXA_OK)
        self->status = status;
    return self->status == XARXA_OK;
}

void source_declare(c_source *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    source_try(self, text_append_list(&self->declarations, format, arguments));
    va_end(arguments);
}

void source_define(c_source *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    source_try(self, text_append_list(&self->definitions, format, arguments));
    va_end(arguments);
}

bool source_claim(c_source *self, const char *name)
{
    char word[80];
    snprintf(word, sizeof word, " %s ", name);
    if (self->kernel_names.text && strstr(self->kernel_names.text, word))
        return false;
    return source_try(self, text_append(&self->kernel_names, "%s", word));
}

/* A kernel's file is "#pragma once", a line for each of the others that it needs, and its code. */
static void bring_in(c_source *self, const char *text)
{
    static const char include[] = "#include \"";
    for (text = strchr(text, '\n') + 1; strncmp(text, include, strlen(include)) == 0;
         text = strchr(text, '\n') + 1) {
        const char *name = text + strlen(include);
        short_text needed;
        snprintf(needed.text, sizeof needed.text, "%.*s", (int)strcspn(name, "."), name);
        source_need(self, needed.text);
    }
    source_try(self, text_append(&self->kernels, "%s", text));
}

void source_need(c_source *self, const char *kernel)
{
    for (const source_kernel *each = source_kernels; each->name; each++)
        if (strcmp(each->name, kernel) == 0 && source_claim(self, kernel))
            bring_in(self, each->text);
}

void source_need_called(c_source *self, const char *code)
{
    for (; *code; code++) {
        const size_t length = strspn(code, "abcdefghijklmnopqrstuvwxyz_");
        short_text name;
        snprintf(name.text, sizeof name.text, "%.*s", (int)length, code);
        if (code[length] == '(')
            source_need(self, name.text);
        code += length - (length > 0);
    }
}
