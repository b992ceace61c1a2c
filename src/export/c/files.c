/* Writes a model's C file and its header. */
#include "base/file.h"
#include "export/c/source.h"

#include <string.h>

typedef struct {
    const c_source *source;
    const char *header_name;
} files;

static void print_text(FILE *stream, const text_builder *text)
{
    if (text->text)
        fputs(text->text, stream);
}

static void print_title(FILE *stream, const c_source *source)
{
    fprintf(stream, "/* %s: a neural network in %s, exported by xarxa %s.", source->prefix,
            source->has_integers ? "8-bit integers" : "floats", xarxa_version());
}

static xarxa_status write_header(FILE *stream, const void *context)
{
    const c_source *source = ((const files *)context)->source;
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

static xarxa_status write_code(FILE *stream, const void *context)
{
    const files *self = context;
    const c_source *source = self->source;
    print_title(stream, source);
    fprintf(
        stream,
        "\n * First come its kernels, then its weights, and last the functions of the header. */\n"
        "#include \"%s\"\n\n"
        "/* What passes between layers. An image is stored pixel by pixel, channels last. */\n"
        "typedef %s value;\n\n",
        self->header_name, source->has_integers ? "signed char" : "float");
    print_text(stream, &source->kernels);
    fputc('\n', stream);
    for (size_t i = 0; i < source->constant_count; i++)
        constant_print(stream, &source->constants[i]);
    print_text(stream, &source->definitions);
    return XARXA_OK;
}

xarxa_status source_write(const c_source *self, const char *path)
{
    TRY(self->status);
    char *header;
    TRY(text_copy(&header, path));
    header[strlen(header) - 1] = 'h';
    const char *slash = strrchr(header, '/');
    const files both = {self, slash ? slash + 1 : header};
    /* The larger goes first, since it is the likelier to fail. */
    xarxa_status status =
        file_is_folder(header)
            ? FAIL(XARXA_ERROR_IO, "%s: cannot write the header over a folder", header)
            : file_replace(path, write_code, &both);
    if (status == XARXA_OK)
        status = file_replace(header, write_header, &both);
    free(header);
    return status;
}
