#pragma once
#include "prelude.h"

/* The part of a text that tells its category. */
typedef struct {
    const char *text;
    size_t length;
    int folds; /* its case does not count */
} stem;

/* Blanks around a text never count. Nor do its case and a full stop at its end, unless it is very
 * short, or has more than `longest` bytes. */
static stem stem_of(const char *text, size_t longest)
{
    stem self;
    self.text = text + strspn(text, " \t");
    self.length = strlen(self.text);
    while (self.length > 0 && strchr(" \t", self.text[self.length - 1]))
        self.length--;
    self.folds = self.length > 2 && self.length <= longest;
    if (self.folds && self.length > 3 && self.text[self.length - 1] == '.')
        self.length--;
    return self;
}

static char stem_letter(stem self, size_t index)
{
    const char letter = self.text[index];
    return (char)(self.folds && letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}
