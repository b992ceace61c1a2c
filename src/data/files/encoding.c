/* Brings text into UTF-8 from the encodings in which editors and spreadsheets save it. */
#include "data/files/encoding.h"
#include "base/message.h"

#include <iconv.h>
#include <string.h>
#include <utf8proc.h>

static const struct {
    const char *mark;
    size_t size;
    const char *encoding;
} marks[] = {{"\xFF\xFE\0\0", 4, "UTF-32LE"},
             {"\0\0\xFE\xFF", 4, "UTF-32BE"},
             {"\xFF\xFE", 2, "UTF-16LE"},
             {"\xFE\xFF", 2, "UTF-16BE"}};

size_t text_line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n' && text[i + 1] != '\r');
    return line;
}

/* 0 if all are UTF-8. */
static size_t find_stray_line(const char *text, size_t size)
{
    const size_t valid = text_utf8_length(text, size);
    return valid < size ? text_line_at(text, valid) : 0;
}

/* Where the bytes are not in `encoding`, the text stays as it was and `*stray_line` is the first
 * that shows it. Otherwise that is 0. */
static xarxa_status convert(file_contents *text, const char *encoding, size_t *stray_line)
{
    enum { GREATEST_GROWTH = 4 }; /* a byte as a character of UTF-8 */
    char *result;
    size_t left = text->size, room = size_multiply(left, GREATEST_GROWTH);
    TRY(ALLOCATE(result, size_add(room, 1)));
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        free(result);
        return FAIL(
            XARXA_ERROR_INPUT,
            "this system cannot convert '%s'; give `encoding` a name that 'iconv -l' lists, "
            "or save the file as UTF-8",
            encoding);
    }
    char *from = (char *)text->bytes, *to = result;
    const bool valid = iconv(converter, &from, &left, &to, &room) != (size_t)-1 &&
                       iconv(converter, NULL, NULL, &to, &room) != (size_t)-1;
    iconv_close(converter);
    const size_t size = (size_t)(to - result);
    /* glibc's iconv lets numbers beyond Unicode through. */
    *stray_line = valid ? find_stray_line(result, size) : text_line_at(result, size);
    free(*stray_line == 0 ? (char *)text->bytes : result);
    if (*stray_line == 0)
        *text = (file_contents){(unsigned char *)result, size};
    return XARXA_OK;
}

static const char *wide_encoding(const file_contents *text)
{
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text->size >= marks[i].size && memcmp(text->bytes, marks[i].mark, marks[i].size) == 0)
            return marks[i].encoding;
    if (text->size >= 2 && (text->bytes[0] == 0 || text->bytes[1] == 0))
        return text->bytes[0] == 0 ? "UTF-16BE" : "UTF-16LE";
    return NULL;
}

/* Whether most of the bytes beyond ASCII are UTF-8. It only chooses a message. */
static bool is_mostly_utf8(const file_contents *text)
{
    size_t valid = 0, stray = 0;
    for (size_t i = 0; i < text->size;) {
        utf8proc_int32_t code;
        const utf8proc_ssize_t size =
            utf8proc_iterate(text->bytes + i, (utf8proc_ssize_t)(text->size - i), &code);
        valid += size > 1;
        stray += size < 1;
        i += size < 1 ? 1 : (size_t)size;
    }
    return valid > stray;
}

static xarxa_status convert_to_utf8(file_contents *text, text_encoding *encoding)
{
    /* iconv would take no name for the locale's, and with //IGNORE skip what it cannot convert. */
    if (encoding->name && (!*encoding->name || strchr(encoding->name, '/')))
        return FAIL(XARXA_ERROR_USAGE, "`encoding` needs a plain name, such as windows-1251");
    const char *wide = encoding->is_given ? NULL : wide_encoding(text);
    if (!encoding->is_given && !wide) {
        encoding->stray_line = find_stray_line((const char *)text->bytes, text->size);
        if (encoding->stray_line == 0)
            return XARXA_OK;
    }
    encoding->name = wide ? wide : encoding->name ? encoding->name : "Windows-1252";
    const bool looks_like_utf8 = !wide && is_mostly_utf8(text);
    const size_t size = text->size;
    size_t line;
    TRY(convert(text, encoding->name, &line));
    encoding->is_mostly_utf8 = looks_like_utf8 && text->size != size;
    if (line > 0 && encoding->stray_line > 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "line %zu is not UTF-8, and line %zu is not %s; give `encoding=NAME`, or save "
                    "the file as UTF-8",
                    encoding->stray_line, line, encoding->name);
    if (line > 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "line %zu is not %s, or is truncated; correct it, or name the file's own "
                    "encoding with `encoding=NAME`",
                    line, encoding->name);
    return XARXA_OK;
}

static xarxa_status decode(file_contents *text, text_encoding *encoding)
{
    TRY(convert_to_utf8(text, encoding));
    /* DOS ends a text with ^Z, and some programs pad it with zeros. */
    while (text->size > 0 && (text->bytes[text->size - 1] == 0x1A || !text->bytes[text->size - 1]))
        text->bytes[--text->size] = 0;
    const size_t length = strlen((const char *)text->bytes);
    if (length < text->size)
        return FAIL(XARXA_ERROR_INPUT, "line %zu has a NUL byte, which is not text; remove it",
                    text_line_at((const char *)text->bytes, length));
    if (text_mark_length((const char *)text->bytes) > 0)
        memmove(text->bytes, text->bytes + 3, (text->size -= 3) + 1);
    return XARXA_OK;
}

xarxa_status text_file_read_as(file_contents *text, const char *path, text_encoding *encoding)
{
    TRY(source_read_file(text, path));
    const xarxa_status status = decode(text, encoding);
    if (status != XARXA_OK)
        error_prefix("%s", path);
    return status;
}

/* Gives no bytes where the file ends within its start. */
static xarxa_status read_start(file_contents *text, byte_source *source, text_encoding *encoding,
                               size_t longest_line)
{
    /* More than the survey reads, and little beside the least file that is called large. */
    enum { START_BYTES = 10 << 20, LARGE = 128 << 20 };
    if (source->most < LARGE)
        return XARXA_OK;
    TRY(ALLOCATE(text->bytes, START_BYTES + 1));
    TRY(source->read(source, text->bytes, START_BYTES, &text->size));
    if (text->size < START_BYTES) {
        free(text->bytes);
        *text = (file_contents){0};
        return XARXA_OK;
    }
    /* Half a character would make UTF-8 pass for Windows-1252. */
    for (bool is_part = !wide_encoding(text); is_part && text->size > 0;) {
        is_part = (text->bytes[--text->size] & 0xC0) == 0x80;
        text->bytes[text->size] = 0;
    }
    TRY(decode(text, encoding));
    /* Half a word would be one more category. A longer line is kept, to be refused. */
    for (size_t end = text->size; end > 0 && text->size - end <= longest_line; end--)
        if (text->bytes[end - 1] == '\n' || text->bytes[end - 1] == '\r') {
            text->bytes[text->size = end] = 0;
            break;
        }
    return XARXA_OK;
}

xarxa_status text_file_read_start(file_contents *text, const char *path, text_encoding *encoding,
                                  size_t longest_line)
{
    *text = (file_contents){0};
    byte_source source;
    xarxa_status status = source_open(&source, path);
    if (status == XARXA_OK)
        status = read_start(text, &source, encoding, longest_line);
    source_close(&source);
    return status;
}

xarxa_status text_encoding_note(text_builder *notes, const char *path,
                                const text_encoding *encoding, bool matters)
{
    if (encoding->is_mostly_utf8 && encoding->stray_line == 0)
        return note_add(notes,
                        WARNING "%s: the file is read as %s, but it looks like UTF-8; if it is, "
                                "leave `encoding` out\n",
                        path, encoding->name);
    if (encoding->is_mostly_utf8)
        return note_add(notes,
                        WARNING "%s:%zu: this line is not UTF-8, though others are, and reading "
                                "all as %s garbles those; correct it, or give `encoding=NAME`\n",
                        path, encoding->stray_line, encoding->name);
    if (encoding->stray_line == 0)
        return XARXA_OK;
    return note_add(notes,
                    "%s%s:%zu: this line is not UTF-8, so the file is read as %s; for another "
                    "encoding, give `encoding=NAME`\n",
                    matters ? WARNING : "", path, encoding->stray_line, encoding->name);
}
