#pragma once
#include "stem_of.h"

/* The place among `texts`, from 1, of `text` itself, or else of the first with its stem; or 0. */
static int find_text(const char *text, const char *texts, int count, size_t longest)
{
    const stem wanted = stem_of(text ? text : "", longest);
    int found = 0;
    for (int place = 1; place <= count; place++, texts += strlen(texts) + 1) {
        if (text && strcmp(text, texts) == 0)
            return place;
        const stem each = stem_of(texts, longest);
        if (found || each.length != wanted.length)
            continue;
        size_t same = 0;
        while (same < each.length && stem_letter(each, same) == stem_letter(wanted, same))
            same++;
        found = same == each.length ? place : 0;
    }
    return found;
}
