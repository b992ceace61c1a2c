/* Dates and times: 2024-03-05, 2024-03, 5/3/2024, 5.3.24, 5 Mar 2024, March 5, 2024 and Mar-2024,
 * each perhaps with a time of day and its zone after it; and periods such as 2024Q1. */
#include "data/table/dates.h"

#include <stdlib.h>
#include <string.h>

/* A number, or with no digits a month's name. */
typedef struct {
    int value, digits;
} part;

static bool is_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static const char *take_number(const char *text, part *self)
{
    for (*self = (part){0}; *text >= '0' && *text <= '9' && self->digits < 5; self->digits++)
        self->value = 10 * self->value + (*text++ - '0');
    return text;
}

/* Takes a word that is at least the first three letters of one of the names; its number is from 1.
 */
static const char *take_name(const char *text, const char *const *names, int count, int *number)
{
    size_t length = 0;
    while (is_letter(text[length]))
        length++;
    for (*number = count; length >= 3 && *number > 0; --*number) {
        const char *name = names[*number - 1];
        size_t same = 0;
        while (same < length && (text[same] | 0x20) == name[same])
            same++;
        if (same == length)
            return text + length;
    }
    *number = 0;
    return text;
}

static const char *take_month(const char *text, int *number)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    return take_name(text, months, COUNT_OF(months), number);
}

int month_number(const char *text)
{
    int number;
    return *take_month(text, &number) ? 0 : number;
}

/* NULL if there is none. */
static const char *take_part(const char *text, part *self)
{
    static const char *const ordinals[] = {"st", "nd", "rd", "th"};
    text = take_number(text, self);
    if (self->digits == 0)
        text = take_month(text, &self->value);
    for (size_t i = 0; self->digits > 0 && i < COUNT_OF(ordinals); i++)
        text += strncmp(text, ordinals[i], 2) == 0 ? 2 : 0;
    return self->digits > 0 || self->value > 0 ? text : NULL;
}

static bool starts_time(const char *text)
{
    const size_t digits = strspn(text, "0123456789");
    return digits >= 1 && digits <= 2 && text[digits] == ':';
}

/* A name, an offset or both: Z, CEST, +02:00, -0500, GMT+2. Some names have several meanings, but
 * the order of rows depends only on the hour between a zone's winter and its summer. */
static bool parse_zone(const char *text, moment *result)
{
    static const struct {
        char name[5];
        int hours;
    } zones[] = {{"Z", 0},    {"UTC", 0},  {"GMT", 0},   {"BST", 1},  {"WET", 0},  {"WEST", 1},
                 {"CET", 1},  {"CEST", 2}, {"EET", 2},   {"EEST", 3}, {"AST", -4}, {"ADT", -3},
                 {"EST", -5}, {"EDT", -4}, {"CST", -6},  {"CDT", -5}, {"MST", -7}, {"MDT", -6},
                 {"PST", -8}, {"PDT", -7}, {"AEST", 10}, {"AEDT", 11}};
    const size_t letters = strspn(text, "ABCDEGMPSTUWZ");
    for (size_t i = 0; letters > 0 && i < COUNT_OF(zones); i++)
        if (strncmp(text, zones[i].name, letters) == 0 && strlen(zones[i].name) == letters) {
            result->offset = HOUR * zones[i].hours;
            result->has_offset = true;
        }
    const char *sign = text + letters;
    if (*sign != '+' && *sign != '-')
        return *sign == '\0' && letters <= 4;
    part hours, minutes = {0};
    text = take_number(sign + 1, &hours);
    if (*text == ':')
        text = take_number(text + 1, &minutes);
    const int size = hours.digits > 2 ? HOUR * (hours.value / 100) + MINUTE * (hours.value % 100)
                                      : HOUR * hours.value + MINUTE * minutes.value;
    result->offset = *sign == '-' ? -size : size;
    result->has_offset = size < DAY;
    return letters <= 4 && text[strspn(text, "0123456789:")] == '\0';
}

static bool parse_time(const char *text, moment *result)
{
    part hour, minute, whole = {0, 2};
    text = take_number(take_number(text, &hour) + 1, &minute);
    if (*text == ':')
        text = take_number(text + 1, &whole);
    double fraction = 0, unit = 1;
    if (*text == '.' || *text == ',')
        for (text++; *text >= '0' && *text <= '9'; text++)
            fraction += (unit /= 10) * (*text - '0');
    text += strncmp(text, "\u202F", 3) == 0 ? 3 : strspn(text, " ");
    const int half = *text | 0x20;
    if ((half == 'a' || half == 'p') && (text[1] | 0x20) == 'm' && !is_letter(text[2])) {
        hour.value = hour.value > 12 ? 99 : hour.value % 12 + 12 * (half == 'p');
        text += 2 + strspn(text + 2, " ");
    }
    result->second = HOUR * hour.value + MINUTE * minute.value + whole.value + fraction;
    return parse_zone(text, result) && minute.digits == 2 && whole.digits == 2 &&
           hour.value <= 24 && minute.value < 60 && whole.value <= 60;
}

static bool count_days(part year, part month, part day, moment *result)
{
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || month.value < 1 ||
        month.value > 12 || day.digits < 1 || day.digits > 2)
        return false;
    result->has_day = true;
    result->has_short_year = year.digits == 2;
    if (result->has_short_year)
        year.value += year.value < USUAL_CENTURY % 100 ? 2000 : 1900;
    return calendar_day(&result->day, year.value, month.value, day.value);
}

static bool interpret(const part *parts, int count, char separator, bool day_first, moment *result)
{
    const part first = {1, 1};
    const bool has_name = !parts[0].digits || !parts[1].digits;
    if (count < 2 || (separator == ' ' && !has_name))
        return false;
    if (count == 2 && parts[0].digits == 4)
        return parts[1].digits != 1 && count_days(parts[0], parts[1], first, result);
    if (count == 2)
        return (parts[1].digits == 4 || (!parts[0].digits && separator == '-')) &&
               count_days(parts[1], parts[0], first, result);
    if (parts[0].digits == 4)
        return count_days(parts[0], parts[1], parts[2], result);
    /* Those who write points all put the day first. */
    day_first = has_name ? parts[0].digits > 0 : day_first || separator == '.';
    return count_days(parts[2], parts[day_first], parts[!day_first], result);
}

bool cell_date(const char *text, bool day_first, moment *result)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    *result = (moment){0};
    int weekday, count = 0;
    text = take_name(text, weekdays, COUNT_OF(weekdays), &weekday);
    text += weekday ? strspn(text, ", ") : 0;
    part parts[3] = {{0}};
    char separator = 0;
    for (; *text && count < 3 && !starts_time(text); count++) {
        text = take_part(text, &parts[count]);
        if (!text)
            return false;
        separator = (char)(count == 0 ? *text : separator);
        text += strspn(text, count == 2 ? ", T" : "-/., ");
    }
    result->has_time = *text != '\0';
    if (result->has_time && !(starts_time(text) && parse_time(text, result)))
        return false;
    return count == 0 ? result->has_time : interpret(parts, count, separator, day_first, result);
}

/* As in ISO 8601, the first week is the one with 4 January, and weeks begin on Monday. */
static bool count_weeks(part year, int week, int weekday, moment *result)
{
    if (week < 1 || week > 53 || weekday < 1 || weekday > 7 ||
        !count_days(year, (part){1, 1}, (part){4, 1}, result))
        return false;
    const int since_monday = (calendar_parts((double)result->day * DAY).tm_wday + 6) % 7;
    result->day += 7 * (week - 1) + weekday - 1 - since_monday;
    return true;
}

bool cell_period(const char *text, moment *result)
{
    static const char between[] = " -/_.:'";
    *result = (moment){0};
    part year, number, weekday = {1, 0};
    text = take_number(text, &year);
    text += strspn(text, between);
    const int unit = *text | 0x20;
    if (!is_letter(*text))
        return false;
    text = take_number(text + 1, &number);
    if (year.digits == 0) { /* Q4 2019 */
        text = take_number(text + strspn(text, between), &year);
    } else if (year.digits == 1) { /* 4Q19, or 4Q 2019 */
        const part quarter = year;
        year = number;
        text = year.digits ? text : take_number(text + strspn(text, between), &year);
        number = quarter;
    } else if (unit == 'w' && *text == '-') {
        text = take_number(text + 1, &weekday);
    }
    if (*text || number.digits < 1 || number.digits > 2)
        return false;
    if (unit == 'w')
        return count_weeks(year, number.value, weekday.value, result);
    const int months = unit == 'm' ? 1 : unit == 'q' ? 3 : unit == 'h' || unit == 's' ? 6 : 0;
    return months > 0 &&
           count_days(year, (part){months * (number.value - 1) + 1, 2}, (part){1, 1}, result);
}
