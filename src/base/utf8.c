/* The parts of text.h that need to know Unicode. */
#include "base/text.h"

#include <string.h>
#include <utf8proc.h>

size_t text_utf8_length(const char *text, size_t size)
{
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text;
    size_t length = 0;
    for (utf8proc_int32_t code; length < size;) {
        /* ASCII is most of a table, and is spared the call. */
        uint64_t eight = UINT64_MAX;
        if (size - length >= sizeof eight)
            memcpy(&eight, bytes + length, sizeof eight);
        utf8proc_ssize_t step = eight & 0x8080808080808080u ? 1 : (utf8proc_ssize_t)sizeof eight;
        if (bytes[length] >= 0x80)
            step = utf8proc_iterate(bytes + length, (utf8proc_ssize_t)(size - length), &code);
        if (step < 1)
            break;
        length += (size_t)step;
    }
    return length;
}

bool text_is_utf8(const char *text)
{
    return text[text_utf8_length(text, strlen(text))] == '\0';
}

void text_repair_utf8(char *text)
{
    for (char *end = text + strlen(text); *(text += text_utf8_length(text, (size_t)(end - text)));)
        *text = '?';
}
