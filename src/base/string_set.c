/* Lists and sets of strings. */
#include "base/string_set.h"

#include <string.h>

xarxa_status string_list_add(string_list *self, const char *text, size_t length)
{
    TRY(RESERVE(self->text, self->text_capacity, self->size + length + 1));
    TRY(RESERVE(self->starts, self->starts_capacity, self->count + 1));
    memcpy(self->text + self->size, text, length);
    self->text[self->size + length] = '\0';
    self->starts[self->count++] = self->size;
    self->size += length + 1;
    return XARXA_OK;
}

void string_list_free(string_list *self)
{
    free(self->text);
    free(self->starts);
    *self = (string_list){0};
}

/* The slot that holds `text`, or the empty one where it belongs. The hash is FNV-1a. */
static uint32_t *slot_of(const string_set *self, const char *text)
{
    uint64_t hash = 0xCBF29CE484222325u;
    for (const char *byte = text; *byte; byte++)
        hash = (hash ^ (unsigned char)*byte) * 0x100000001B3u;
    for (hash ^= hash >> 32;; hash++) {
        uint32_t *slot = &self->slots[hash & (self->slot_count - 1)];
        if (*slot == 0 || strcmp(string_list_at(&self->list, *slot - 1), text) == 0)
            return slot;
    }
}

int32_t string_set_find(const string_set *self, const char *text)
{
    return self->slots ? (int32_t)*slot_of(self, text) - 1 : -1;
}

static xarxa_status grow(string_set *self)
{
    const size_t count = MAX(4 * self->slot_count, 16);
    uint32_t *slots;
    TRY(ALLOCATE(slots, count));
    free(self->slots);
    self->slots = slots;
    self->slot_count = count;
    for (size_t i = 0; i < self->list.count; i++)
        *slot_of(self, string_list_at(&self->list, i)) = (uint32_t)i + 1;
    return XARXA_OK;
}

xarxa_status string_set_add(string_set *self, int32_t *number, const char *text)
{
    if (2 * self->list.count >= self->slot_count)
        TRY(grow(self));
    uint32_t *slot = slot_of(self, text);
    if (*slot == 0) {
        TRY(string_list_add(&self->list, text, strlen(text)));
        *slot = (uint32_t)self->list.count;
    }
    *number = (int32_t)*slot - 1;
    return XARXA_OK;
}

xarxa_status string_set_add_all(string_set *self, const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        int32_t number = -1;
        if (text)
            TRY(string_set_add(self, &number, text));
        if ((size_t)number != i)
            return FAIL(XARXA_ERROR_INPUT,
                        "the model's names of classes or categories are not distinct texts");
    }
    return XARXA_OK;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

xarxa_status string_set_sorted(json_t **array, const string_set *self)
{
    const size_t count = self->list.count;
    *array = json_array();
    const char **members = (const char **)memory_allocate(count, sizeof(char *));
    if (!members)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        members[i] = string_list_at(&self->list, i);
    qsort((void *)members, count, sizeof(char *), by_bytes);
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i < count; i++)
        status = json_push(*array, json_text(members[i]));
    free((void *)members);
    return status;
}

void string_set_free(string_set *self)
{
    string_list_free(&self->list);
    free(self->slots);
    *self = (string_set){0};
}
