/* Writes texts from the data into comments and strings, where they must stay text. */
#include "export/c/names.h"

#include <string.h>
#include <utf8proc.h>

/* C99 promises no longer string than this. */
enum { LONGEST_LITERAL = 4095, LONGEST_QUOTED = 60, LONGEST_LINE = 90 };

/* Whether two characters would open or close a comment, or begin a trigraph. */
static bool is_token(char first, utf8proc_int32_t second)
{
    return (first == '/' && second == '*') || (first == '*' && second == '/') ||
           (first == '?' && second == '?');
}

quotation quote_in_comment(const char *text)
{
    quotation result = {"\""};
    char *end = result.text + 1;
    const utf8proc_uint8_t *next = (const utf8proc_uint8_t *)text;
    utf8proc_int32_t code;
    for (utf8proc_ssize_t size; *next && end < result.text + LONGEST_QUOTED &&
                                (size = utf8proc_iterate(next, -1, &code)) > 0;
         next += size) {
        /* Among those that cannot be seen are the ends of lines, and changes of direction. */
        const bool is_unseen = code != ' ' && strchr("CZ", *utf8proc_category_string(code));
        if (is_unseen || is_token(end[-1], code))
            end += snprintf(end, sizeof "<U+10FFFF>", "<U+%04X>", (unsigned)code & 0x1FFFFF);
        else
            end += utf8proc_encode_char(code, (utf8proc_uint8_t *)end);
    }
    snprintf(end, sizeof "\"...", "\"%s", *next ? "..." : "");
    return result;
}

void declare_enumerators(name_book *names, const string_list *texts, const char *group,
                         size_t first_quoted)
{
    c_source *source = names->source;
    string_list chosen = {0};
    names_of_enumerators(names, &chosen, texts, group);
    for (size_t i = 0; i < chosen.count; i++) {
        source_declare(source, "    %s%s", string_list_at(&chosen, i),
                       i + 1 < chosen.count ? "," : "");
        if (i >= first_quoted)
            source_declare(source, " /* %s */", quote_in_comment(string_list_at(texts, i)).text);
        source_declare(source, "\n");
    }
    string_list_free(&chosen);
}

/* Three octal digits, unlike hexadecimal ones, never run on into the next character. */
static short_text escape(char byte, char quote)
{
    short_text result;
    if (byte == quote || byte == '\\' || byte == '?')
        snprintf(result.text, sizeof result.text, "\\%c", byte);
    else if (byte >= ' ' && byte <= '~')
        snprintf(result.text, sizeof result.text, "%c", byte);
    else
        snprintf(result.text, sizeof result.text, "\\%03o", (unsigned char)byte);
    return result;
}

static void define_text(c_source *source, const char *text, bool is_literal)
{
    const char *quote = is_literal ? "\"" : "";
    size_t line = source->definitions.length;
    source_define(source, "\n        %s", quote);
    for (; *text; text++) {
        if (source->definitions.length - line > LONGEST_LINE) {
            line = source->definitions.length;
            source_define(source, "%s\n        %s", quote, quote);
        }
        source_define(source, is_literal ? "%s" : "'%s',",
                      escape(*text, is_literal ? '"' : '\'').text);
    }
    source_define(source, "%s", is_literal ? "\\0\"" : "0,");
}

void define_texts(c_source *source, const string_list *texts)
{
    const bool is_literal = texts->size <= LONGEST_LITERAL;
    source_define(source, "    static const char texts[] =%s", is_literal ? "" : " {");
    for (size_t i = 0; i < texts->count; i++)
        define_text(source, string_list_at(texts, i), is_literal);
    source_define(source, "%s;\n", is_literal ? "" : "\n    }");
    source->flash_bytes += texts->size;
}
