/* Numbers and missing values as people and spreadsheets write them. */
#include "data/table/cells.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

bool cell_is_missing(const char *text, bool among_numbers)
{
    static const char *const anywhere[] = {"",    "na",   "n/a",  "nan", "null", "?",
                                           "\\n", "#n/a", "<na>", "nat", "n.a."};
    static const char *const only_among_numbers[] = {"none", "missing", "nil", "-",
                                                     "--",   ".",       "–",   "—"};
    return TEXT_IS_AMONG(text, anywhere) ||
           (among_numbers && TEXT_IS_AMONG(text, only_among_numbers));
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* The length of whichever of the NULL-terminated `signs` starts `text`; else 0. */
static size_t sign_at(const char *text, const char *const *signs)
{
    for (; *text && *signs; signs++)
        if (*text == **signs && strncmp(text, *signs, strlen(*signs)) == 0)
            return strlen(*signs);
    return 0;
}

/* Digits, as a whole number times a power of ten. */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

static const char *take_digits(const char *text, decimal *self, bool after_mark)
{
    for (; is_digit(*text); text++) {
        const bool has_room = self->digits < UINT64_MAX / 100;
        self->digits = has_room ? 10 * self->digits + (uint64_t)(*text - '0') : self->digits;
        self->exponent += !has_room - after_mark;
    }
    return text;
}

/* Groups of three that follow a first group of one to three digits. Blanks and the other mark do
 * not mix, so 8 098,121 is a fraction. */
static const char *take_groups(const char *text, char mark, decimal *self)
{
    static const char *const separators[] = {" ", "'", "’", "\u00A0", "\u202F", "\u2009", NULL};
    const char other = mark == '.' ? ',' : '.';
    for (const bool by_mark = *text == other;;) {
        const size_t length = by_mark ? *text == other : sign_at(text, separators);
        if (length == 0 || strspn(text + length, "0123456789") != 3)
            return text;
        text = take_digits(text + length, self, false);
    }
}

static const char *take_exponent(const char *text, decimal *self)
{
    enum { BEYOND_ANY = 100000 };
    const char *digit = text + 1 + (text[1] == '-' || text[1] == '+');
    if (!is_digit(*digit))
        return text;
    int power = 0;
    for (; is_digit(*digit); digit++)
        power = power < BEYOND_ANY ? 10 * power + (*digit - '0') : power;
    self->exponent += text[1] == '-' ? -power : power;
    return digit;
}

/* Correctly rounded up to 15 digits, and beyond that still far finer than the float it becomes. */
static double value_of(decimal self)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int size = self.exponent < 0 ? -self.exponent : self.exponent;
    const double power = size < (int)COUNT_OF(powers) ? powers[size] : pow(10, size);
    return self.exponent <= 0 || self.digits == 0 ? (double)self.digits / power
                                                  : (double)self.digits * power;
}

static const char *const currency_signs[] = {"$", "€", "£", "¥", "₹", NULL};

currency_place cell_currency(const char *number)
{
    for (const char *const *each = currency_signs; *each; each++) {
        const char *sign = strstr(number, *each);
        if (sign)
            return strpbrk(sign, "0123456789") ? CURRENCY_BEFORE : CURRENCY_AFTER;
    }
    return CURRENCY_NONE;
}

static const char *skip_currency(const char *text)
{
    static const char *const spaces[] = {" ", "\u00A0", "\u202F", NULL};
    for (size_t length;
         !is_digit(*text) && (length = sign_at(text, spaces) + sign_at(text, currency_signs)) > 0;)
        text += length;
    return text;
}

/* Whatever comes before the digits. */
static const char *take_prefix(const char *text, bool *negative, bool *bracketed)
{
    static const char *const minus_signs[] = {"-", "−", "–", NULL};
    text = skip_currency(text + (*text == '\'')); /* a spreadsheet's mark of text */
    *bracketed = *text == '(';
    const size_t minus = sign_at(text, minus_signs);
    *negative = *bracketed || minus > 0;
    return skip_currency(text + (minus ? minus : *bracketed || *text == '+'));
}

/* Digits with perhaps a minus and a mark, which is nearly every cell. Where those two stand cannot
 * be predicted, so only the end is a branch. */
static bool plain_number(const char *text, char mark, double *value)
{
    enum { MOST_DIGITS = 17 };
    const bool negative = text[0] == '-';
    decimal number = {0};
    int marks = 0, digits = 0, length = 0;
    for (text += negative; text[length]; length++) {
        const unsigned digit = (unsigned char)text[length] - (unsigned)'0', counts = digit <= 9;
        number.digits = number.digits * (1 + 9 * counts) + digit * counts;
        number.exponent -= marks & 1;
        marks += text[length] == mark;
        digits += (int)counts;
    }
    if (digits == 0 || digits > MOST_DIGITS || marks > 1 || digits + marks != length)
        return false;
    *value = (1 - 2 * negative) * value_of(number);
    return true;
}

bool cell_number(const char *text, char mark, double *value)
{
    if (plain_number(text, mark, value))
        return true;
    bool negative, bracketed;
    text = take_prefix(text, &negative, &bracketed);
    if (!is_digit(text[text[0] == mark]))
        return false;
    decimal number = {0};
    const char *start = text;
    text = take_digits(text, &number, false);
    if (*text && *text != mark && *start != '0' && text - start <= 3)
        text = take_groups(text, mark, &number);
    if (*text == mark)
        text = take_digits(text + 1, &number, true);
    if (*text == 'e' || *text == 'E')
        text = take_exponent(text, &number);
    if (*text || bracketed) {
        text = skip_currency(text);
        number.exponent -= *text == '%' ? 2 : 0;
        text += *text == '%';
        if (!negative && *text == '-') { /* as ledgers write it */
            negative = true;
            text++;
        }
        if (bracketed && *text++ != ')')
            return false;
    }
    *value = negative ? -value_of(number) : value_of(number);
    return *text == '\0';
}
