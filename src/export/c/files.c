/* Writes a model's C file and its header. */
#include "base/file.h"
#include "export/c/source.h"

#include <string.h>
#include <sys/stat.h>

typedef struct {
    const c_source *source;
    const char *path;
} code_file;

/* In the first line of both files. */
static const char mark[] = "exported by xarxa";

static void print_text(FILE *stream, const text_builder *text)
{
    if (text->text)
        fputs(text->text, stream);
}

static void print_title(FILE *stream, const c_source *source)
{
    fprintf(stream, "/* %s: a neural network in %s, %s %s.", source->prefix,
            source->has_integers ? "8-bit integers" : "floats", mark, xarxa_version());
}

static xarxa_status write_header(FILE *stream, const void *context)
{
    const c_source *source = context;
    const char *macro = source->macro_prefix;
    print_title(stream, source);
    fprintf(
        stream,
        "\n *\n"
        " * No function allocates or has a state of its own, so each thread needs only its own\n"
        " * workspace: so many bytes at any address, which hold nothing between calls. Inputs "
        "must\n"
        " * be finite, and no two arguments may overlap. */\n"
        "#ifndef %s_EXPORTED_H\n#define %s_EXPORTED_H\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
        "enum { %s_INPUTS = %zu, %s_OUTPUTS = %zu, %s_WORKSPACE_BYTES = %zu };\n",
        macro, macro, macro, xarxa_model_input_size(source->model), macro, source->outputs, macro,
        source->workspace_bytes);
    print_text(stream, &source->declarations);
    fputs("\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n", stream);
    return XARXA_OK;
}

/* The header is replaced once the code is on the disk, and before that gets its name: so a failure
 * leaves no new file beside an old one, whose sizes may differ. */
static xarxa_status write_code(FILE *stream, const void *context)
{
    const code_file *self = context;
    const c_source *source = self->source;
    print_title(stream, source);
    fprintf(
        stream,
        "\n * First come its kernels, then its weights, and last the functions of the header. */\n"
        "#include \"%s\"\n\n"
        "/* What passes between layers. An image is stored pixel by pixel, channels last. */\n"
        "typedef %s value;\n\n",
        path_name(source->header_path), source->has_integers ? "signed char" : "float");
    print_text(stream, &source->kernels);
    fputc('\n', stream);
    for (size_t i = 0; i < source->constant_count; i++)
        constant_print(stream, &source->constants[i]);
    print_text(stream, &source->definitions);
    TRY(file_make_durable(stream, self->path));
    return file_replace(source->header_path, write_header, source);
}

/* The user named only the C file, and may have a header of their own beside it. */
static xarxa_status check_replaceable(const char *header)
{
    struct stat facts;
    if (stat(header, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size == 0)
        return XARXA_OK;
    FILE *stream = fopen(header, "re");
    if (!stream)
        return FAIL_SYSTEM(header, "read");
    char line[160];
    const bool is_exported = fgets(line, sizeof line, stream) && strstr(line, mark);
    fclose(stream);
    return is_exported ? XARXA_OK
                       : FAIL(XARXA_ERROR_USAGE,
                              "%s: the model's header would replace this file, which xarxa did not "
                              "write; choose another name, or remove it",
                              header);
}

xarxa_status source_name_header(c_source *self, const char *path)
{
    TRY(text_copy(&self->header_path, path));
    self->header_path[strlen(path) - 1] = 'h';
    return check_replaceable(self->header_path);
}

xarxa_status source_write(const c_source *self, const char *path)
{
    TRY(self->status);
    return file_replace(path, write_code, &(code_file){self, path});
}
