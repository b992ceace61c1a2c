/* Dates in a stated format. */
#include "data/table/dates.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char digits[] = "0123456789";

/* The first directive of `format` whose letter is, or else is not, one of `letters`; or NULL. */
static const char *find_directive(const char *format, const char *letters, bool is_among)
{
    for (const char *start; (start = strchr(format, '%')); format += *format != '\0') {
        format = start + 1 + (start[1] == '-');
        if ((*format && strchr(letters, *format)) == is_among)
            return start;
    }
    return NULL;
}

static bool has_directive(const char *format, const char *letters)
{
    return find_directive(format, letters, true) != NULL;
}

xarxa_status date_format_check(const char *format)
{
    if (strcmp(format, "%s") == 0 || strcmp(format, "serial") == 0)
        return XARXA_OK;
    if (strlen(format) >= sizeof(short_text) || !text_is_utf8(format))
        return FAIL(XARXA_ERROR_USAGE, "`date_format` must be UTF-8 of fewer than %zu bytes",
                    sizeof(short_text));
    /* strptime() takes weeks too, but then leaves the day unset. */
    const char *wrong = find_directive(format, "aAbBdDefFhHIjmMnprRStTuwyYzZ%", false);
    if (wrong)
        return FAIL(XARXA_ERROR_USAGE,
                    "`date_format` cannot have '%.2s'; it takes %%Y %%y %%m %%b %%d %%j %%a %%H "
                    "%%I %%p %%M %%S %%f %%z, or %%s alone",
                    wrong);
    if (has_directive(format, "yYFD") ||
        (has_directive(format, "HIrRT") && !has_directive(format, "bBdehjm")))
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "`date_format` needs a year or else a time alone, as in %%d/%%m/%%Y or %%H:%%M, "
                "not '%s'",
                format);
}

static moment moment_at(double seconds)
{
    const double day = floor(seconds / DAY);
    return (moment){.day = (int)day, .second = seconds - day * DAY, .has_day = true};
}

/* The C library would read it in the machine's own zone. */
static bool read_unix_time(const char *text, moment *result)
{
    const double most_seconds = 1e11; /* the year 5138, or 1973 in milliseconds */
    double value, units = 1;
    if (!cell_any_number(text, &value) ||
        !(value > -most_seconds / 2 && value < 1e9 * most_seconds))
        return false;
    while (value >= units * most_seconds)
        units *= 1000;
    *result = moment_at(value / units);
    result->has_offset = true;
    return true;
}

/* Its fraction has too few digits for less than a second. */
static bool read_serial(const char *text, moment *result)
{
    enum { SERIAL_OF_1970 = 25569, SERIAL_OF_10000 = 2958466 };
    double value;
    if (!cell_any_number(text, &value) || !(value >= 0 && value < SERIAL_OF_10000))
        return false;
    *result = moment_at(round((value - SERIAL_OF_1970) * DAY));
    return true;
}

/* Months' names are English, whatever locale the host program has set. */
static const char *parse(const char *text, const char *format, struct tm *parts)
{
    *parts = (struct tm){.tm_year = 70, .tm_mday = 1};
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    const locale_t before = uselocale(plain);
    const char *end = strptime(text, format, parts);
    uselocale(before);
    freelocale(plain);
    return end;
}

/* strptime() has no %f, so that and its digits are cut out before it sees them. */
static bool parse_whole(const char *text, const char *format, struct tm *parts, double *fraction)
{
    const char *directive = find_directive(format, "f", true);
    char cut_text[256], cut_format[sizeof(short_text)];
    if (directive) {
        const int before = (int)(directive - format);
        snprintf(cut_format, sizeof cut_format, "%.*s", before, format);
        const char *start = parse(text, cut_format, parts);
        if (!start || strlen(text) >= sizeof cut_text)
            return false;
        const size_t length = strspn(start, digits);
        for (size_t i = length; i-- > 0;)
            *fraction = (*fraction + start[i] - '0') / 10;
        snprintf(cut_text, sizeof cut_text, "%.*s%s", (int)(start - text), text, start + length);
        snprintf(cut_format, sizeof cut_format, "%.*s%s", before, format,
                 strchr(directive, 'f') + 1);
    }
    const char *end = directive ? parse(cut_text, cut_format, parts) : parse(text, format, parts);
    return end && *end == '\0';
}

/* Of a format whose fields have nothing between them; else 0. */
static size_t packed_width(const char *format)
{
    size_t width = 0;
    for (; format[0] == '%' && format[1] && strchr("YymdjHMS", format[1]); format += 2)
        width += format[1] == 'Y' ? 4 : format[1] == 'j' ? 3 : 2;
    return *format ? 0 : width;
}

bool cell_formatted_date(const char *text, const char *format, moment *result)
{
    if (strcmp(format, "%s") == 0)
        return read_unix_time(text, result);
    if (strcmp(format, "serial") == 0)
        return read_serial(text, result);
    /* strptime() would take 2020111 for a day. A date that was kept as a number may have lost a
     * zero in front, or gained ".0". */
    const size_t width = packed_width(format), length = strspn(text, digits);
    short_text padded;
    if (width > 0) {
        const bool lost_zero = length + 1 == width && format[1] != 'Y';
        if (length + lost_zero != width || (text[length] && strcmp(text + length, ".0") != 0))
            return false;
        snprintf(padded.text, sizeof padded.text, "%.*s%.*s", lost_zero, "0", (int)length, text);
    }
    struct tm parts;
    double fraction = 0;
    if (!parse_whole(width > 0 ? padded.text : text, format, &parts, &fraction))
        return false;
    *result =
        (moment){.second = HOUR * parts.tm_hour + MINUTE * parts.tm_min + parts.tm_sec + fraction,
                 .offset = (int)parts.tm_gmtoff,
                 .has_day = has_directive(format, "yYFD"),
                 .has_time = has_directive(format, "HIrRT"),
                 .has_offset = has_directive(format, "z"),
                 .has_short_year = has_directive(format, "yD")};
    return calendar_day(&result->day, parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}
