/* Allocation that reports its failures. */
#include "base/memory.h"

#include "base/message.h"
#include "base/system.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static void *refuse(size_t bytes)
{
    if (bytes == SIZE_MAX)
        error_set("out of memory: the size needed is beyond the address space");
    else
        error_set("out of memory: cannot allocate %s", text_bytes(bytes).text);
    return NULL;
}

void *memory_allocate(size_t count, size_t size)
{
    const size_t bytes = size_multiply(count, size);
    void *memory = bytes <= PTRDIFF_MAX ? calloc(MAX(bytes, 1), 1) : NULL;
    return memory ? memory : refuse(bytes);
}

void *memory_allocate_aligned(size_t count, size_t size)
{
    const size_t bytes = size_multiply(count, size);
    const bool huge = bytes >= HUGE_PAGE;
    void *memory = NULL;
    if (bytes > PTRDIFF_MAX ||
        posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, MAX(bytes, 1)) != 0)
        return refuse(bytes);
    if (huge)
        system_clear_huge(memory, bytes);
    else
        memset(memory, 0, bytes);
    return memory;
}

xarxa_status memory_check(size_t bytes, const char *remedy, const char *format, ...)
{
    if (!system_lacks_memory(bytes))
        return XARXA_OK;
    char what[PATH_MAX + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    return FAIL(XARXA_ERROR_MEMORY, "%s take %s, but this machine has %s%s%s", what,
                text_bytes(bytes).text, text_bytes(system_memory_bytes()).text, remedy ? "; " : "",
                message_spell(remedy ? remedy : "").text);
}

xarxa_status memory_reserve(void *array, size_t *capacity, size_t count, size_t size)
{
    if (count <= *capacity)
        return XARXA_OK;
    const size_t grown = MAX(count, size_add(*capacity, *capacity / 2 + 8));
    const size_t bytes = size_multiply(grown, size);
    void *items;
    memcpy((void *)&items, array, sizeof items);
    items = bytes <= PTRDIFF_MAX ? realloc(items, MAX(bytes, 1)) : NULL;
    if (!items) {
        refuse(bytes);
        return XARXA_ERROR_MEMORY;
    }
    memcpy(array, (void *)&items, sizeof items);
    *capacity = grown;
    return XARXA_OK;
}

xarxa_status options_adopt(void *options, size_t size, const void *given)
{
    memset(options, 0, size);
    if (given) {
        size_t given_size;
        memcpy(&given_size, given, sizeof given_size);
        if (given_size < sizeof given_size)
            return FAIL(XARXA_ERROR_USAGE,
                        "an option struct has no size; start it with its XARXA_..._DEFAULTS");
        for (size_t i = size; i < given_size; i++)
            if (((const unsigned char *)given)[i] != 0)
                return FAIL(XARXA_ERROR_USAGE, "an option is set that xarxa " XARXA_VERSION
                                               " does not have; link a newer library");
        memcpy(options, given, MIN(size, given_size));
    }
    memcpy(options, &size, sizeof size);
    return XARXA_OK;
}
