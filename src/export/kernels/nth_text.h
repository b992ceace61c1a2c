#pragma once
#include "prelude.h"

/* Of texts that follow each other, each with its zero: a table of pointers would be writable data
 * in a shared library. */
static const char *nth_text(const char *texts, int count, int index)
{
    if (index < 0 || index >= count)
        return NULL;
    for (; index > 0; index--)
        texts += strlen(texts) + 1;
    return texts;
}
