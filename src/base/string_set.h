/* Many short strings in one block of memory: as a list, or as a set that numbers its members. */
#ifndef XARXA_BASE_STRING_SET_H
#define XARXA_BASE_STRING_SET_H

#include "base/json.h"
#include "base/memory.h"

/* Both start zeroed. */
typedef struct {
    char *text;
    size_t *starts;
    size_t count, size, text_capacity, starts_capacity;
} string_list;

typedef struct {
    string_list list; /* the members, in the order in which they came */
    uint32_t *slots;  /* a hash table of their numbers plus one */
    size_t slot_count;
} string_set;

xarxa_status string_list_add(string_list *self, const char *text, size_t length);
void string_list_free(string_list *self);

/* Valid until the next string is added. */
static inline const char *string_list_at(const string_list *self, size_t index)
{
    return self->text + self->starts[index];
}

/* A member's number, or -1. */
int32_t string_set_find(const string_set *self, const char *text);

/* Adds `text` unless it is a member, and gives its number. */
xarxa_status string_set_add(string_set *self, int32_t *number, const char *text);

/* Adds the strings of a JSON array. */
xarxa_status string_set_add_all(string_set *self, const json_t *array);

/* The members as a new JSON array, in the order of their bytes. */
xarxa_status string_set_sorted(json_t **array, const string_set *self);

void string_set_free(string_set *self);

#endif
