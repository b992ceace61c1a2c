/* The thread-local message behind xarxa_error_message(). */
#include "base/error.h"

#include "base/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Fixed, so that running out of memory can be reported too; long enough to list every tensor of a
 * network whose weights do not fit. */
enum { MESSAGE_CAPACITY = 32768, PLACE_CAPACITY = 4096 };
static _Thread_local char message[MESSAGE_CAPACITY];
static _Thread_local int system_number;

int xarxa_error_number(void)
{
    return system_number;
}

const char *xarxa_error_message(void)
{
    return message;
}

PRINTF_LIKE(2, 0) static void write_from(size_t start, const char *format, va_list arguments)
{
    char text[MESSAGE_CAPACITY]; /* an argument may be the previous message */
    const size_t room = sizeof message - start;
    message_text spelled;
    const int length = vsnprintf(text, room, message_respell(&spelled, format), arguments);
    memcpy(message + start, text, strlen(text) + 1);
    if (length >= (int)room)
        memcpy(message + sizeof message - sizeof "...", "...", sizeof "...");
}

void error_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_from(0, format, arguments);
    va_end(arguments);
    system_number = 0;
}

void error_prefix(const char *format, ...)
{
    char place[PLACE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    const int number = system_number;
    error_set("%s: %s", place, message);
    system_number = number;
}

void error_append(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_from(strlen(message), format, arguments);
    va_end(arguments);
}

void error_set_system(const char *path, const char *action)
{
    const int number = errno;
    char cause[256];
    if (strerror_r(number, cause, sizeof cause) != 0)
        snprintf(cause, sizeof cause, "error %d", number);
    error_set("%s: cannot %s: %s", path, action, cause);
    system_number = number;
}
