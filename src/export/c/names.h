/* Texts from the data, whatever they hold, as identifiers, comments and strings of exported C. */
#ifndef XARXA_EXPORT_C_NAMES_H
#define XARXA_EXPORT_C_NAMES_H

#include "base/string_set.h"
#include "export/c/source.h"

/* ---- names.c ---- */

/* The names in capitals that a header has. It starts zeroed, and its owner frees the set. */
typedef struct {
    c_source *source;
    string_set enumerators;
} name_book;

/* Once the network's functions are declared. */
void names_open(name_book *self, c_source *source);

/* Appends an identifier for each of `texts`: in lower case, so that few macros are like them. */
void names_of_members(c_source *source, string_list *chosen, const string_list *texts);

/* The same in capitals, after the prefix and `group`. */
void names_of_enumerators(name_book *self, string_list *chosen, const string_list *texts,
                          const char *group);

/* ---- texts.c ---- */

typedef struct {
    char text[160];
} quotation;

/* The start of a text, between quotes, as it can stand in a comment. */
quotation quote_in_comment(const char *text);

/* Declares the lines of an enum, each with its text in a comment from the `first_quoted` on. */
void declare_enumerators(name_book *names, const string_list *texts, const char *group,
                         size_t first_quoted);

/* Defines a function's own constant `texts`, in which each is followed by a zero. */
void define_texts(c_source *source, const string_list *texts);

/* ---- output_names.c ---- */

/* The enumerators and the names of a model's classes, labels or targets, if it has such. */
void add_output_names(name_book *names);

#endif
