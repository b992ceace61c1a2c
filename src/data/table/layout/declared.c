/* Text that says what it is. Weka's ARFF declares its columns, and the others are no tables. */
#include "data/table/layout/layout.h"

#include <string.h>

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static const char *skip_comments(const char *text)
{
    for (text = skip_space(text); *text == '%' || *text == '#'; text = skip_space(text))
        text += strcspn(text, "\r\n");
    return text;
}

/* A label, and then pairs such as 3:0.25. Times of day have two digits after their colon. */
static bool is_libsvm(const char *text)
{
    size_t pairs = 0, clocks = 0;
    text += strspn(text, "+-.0123456789");
    for (size_t index; *text == ' ' && (index = strspn(text + 1, "0123456789")) > 0; pairs++) {
        if (text[1 + index] != ':')
            return false;
        const size_t value = strspn(text + index + 2, "+-.0123456789eE");
        clocks += value == 2;
        text += index + 2 + value;
    }
    return pairs >= 2 && clocks < pairs && strchr(" \r\n", *text);
}

static xarxa_status refuse_other_text(const char *text, const char *path)
{
    const char *inner = skip_space(text + (*text != '\0')), *what = NULL;
    if ((*text == '{' && *inner == '"') || (*text == '[' && (*inner == '{' || *inner == '[')))
        what = "JSON; save it as CSV, for instance with pandas.read_json() and to_csv()";
    else if (text_starts_with(text, "<?xml") || text_starts_with(text, "<!doctype") ||
             text_starts_with(text, "<html"))
        what = "a web page or XML; fetch the data's own file, or save its table as CSV";
    else if (text_starts_with(text, "version https://git-lfs"))
        what = "a pointer to a file in Git LFS; fetch the file with 'git lfs pull'";
    else if (is_libsvm(text))
        what = "in LIBSVM's sparse format; load it with scikit-learn's load_svmlight_file(), and "
               "write numpy.savez('data.npz', x=x.toarray(), y=y)";
    return what ? FAIL(XARXA_ERROR_INPUT, "%s: this is %s", path, what) : XARXA_OK;
}

static xarxa_status add_attribute(table_layout *self, const record_reader *reader)
{
    const char *name = record_cell(reader, 1), *type = record_cell(reader, 2);
    const char *brace = *type == '{' ? NULL : strchr(name, '{');
    if (!*name || self->width == MAX_COLUMNS || text_same_word(type, "relational"))
        return FAIL(XARXA_ERROR_INPUT, "%s:%zu: %s", reader->path, reader->start.line,
                    !*name ? "this attribute has no name; give it one"
                    : self->width == MAX_COLUMNS
                        ? "the table is wider than the limit of 100,000 columns; save it as an .npz"
                        : "this attribute holds tables of its own; save the data as an .npz");
    TRY(string_list_add(&self->names, name, brace ? (size_t)(brace - name) : strlen(name)));
    int32_t number;
    if (brace || *type == '{')
        TRY(string_set_add(&self->nominal, &number, string_list_at(&self->names, self->width)));
    self->width++;
    return XARXA_OK;
}

static xarxa_status refuse_series(const char *path)
{
    return FAIL(XARXA_ERROR_INPUT,
                "%s: this is a .tsf file, with a whole series on each line; load it with "
                "sktime or aeon, give the series one length, and write numpy.savez('data.npz', "
                "x=..., y=...)",
                path);
}

static xarxa_status read_arff(table_layout *self, record_reader *reader)
{
    for (;;) {
        TRY(record_next(reader));
        const char *keyword = record_cell(reader, 0);
        if (text_same_word(keyword, "@data") && self->width > 0)
            break;
        if (text_same_word(keyword, "@attribute"))
            TRY(add_attribute(self, reader));
        else if (text_same_word(keyword, "@frequency") || text_same_word(keyword, "@missing"))
            return refuse_series(reader->path);
        else if (!text_same_word(keyword, "@relation"))
            return FAIL(
                XARXA_ERROR_INPUT,
                "%s:%zu: an ARFF file has @attribute lines here, and then @data; correct it",
                reader->path, reader->start.line);
    }
    self->body = reader->next;
    self->delimiter = ',';
    self->has_header = self->is_arff = true;
    if (*skip_comments(self->body.text) == '{')
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: this ARFF file is sparse; save it with Weka's SparseToNonSparse filter",
                    reader->path);
    return XARXA_OK;
}

xarxa_status layout_read_declared(table_layout *self, const char *text, const char *path)
{
    const char *first = skip_comments(text);
    if (!text_starts_with(first, "@relation ") && !text_starts_with(first, "@relation\t"))
        return refuse_other_text(first, path);
    record_reader reader = {.path = path, .delimiter = ' ', .is_arff = true, .next = {first, 1}};
    reader.next.line = text_line_at(text, (size_t)(first - text));
    const xarxa_status status = read_arff(self, &reader);
    record_reader_free(&reader);
    return status;
}
