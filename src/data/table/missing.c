/* The words and numbers that the user says mark a missing cell. */
#include "data/table/missing.h"

#include "data/spelling.h"
#include "data/table/cells.h"

#include <float.h>
#include <math.h>
#include <string.h>

xarxa_status missing_list_parse(missing_list *self, const char *words, bool keeps_case)
{
    *self = (missing_list){.is_given = words != NULL, .keeps_case = keeps_case};
    for (folded_name item; (words = list_next_item(words, &item));)
        TRY(string_list_add(&self->words, item.text, strlen(item.text)));
    TRY(ALLOCATE(self->numbers, self->words.count));
    for (size_t i = 0; i < self->words.count; i++)
        self->number_count +=
            cell_number(string_list_at(&self->words, i), '.', &self->numbers[self->number_count]);
    return XARXA_OK;
}

void missing_list_free(missing_list *self)
{
    string_list_free(&self->words);
    free(self->numbers);
}

/* Two spellings of one number may be read a rounding apart. */
static bool is_same(double value, double listed)
{
    return value == listed || fabs(value - listed) < 2 * DBL_EPSILON * fabs(listed);
}

bool missing_has_number(const missing_list *self, double value)
{
    for (const double *each = self->numbers; each < self->numbers + self->number_count; each++) {
        /* -99.9 is -99.90000152587891 once it has been through a float. */
        const bool is_rounded = fabs(*each) <= FLT_MAX && is_same(value, (float)*each);
        if (is_rounded || is_same(value, *each))
            return true;
    }
    return false;
}

static bool has_value(const missing_list *self, const char *cell, char mark)
{
    double value;
    return cell_number(cell, mark, &value) && missing_has_number(self, value);
}

bool missing_has_cell(const missing_list *self, const char *cell, char mark)
{
    for (size_t i = 0; i < self->words.count; i++) {
        const char *word = string_list_at(&self->words, i);
        if (self->keeps_case ? strcmp(cell, word) == 0 : text_same_word(cell, word))
            return true;
    }
    return self->number_count > 0 && ((mark != ',' && has_value(self, cell, '.')) ||
                                      (mark != '.' && has_value(self, cell, ',')));
}

bool missing_matches(const missing_list *self, const char *cell, bool among_numbers)
{
    if (!*cell || (self->is_given && missing_has_cell(self, cell, 0)))
        return true;
    return (among_numbers || !self->is_given) && cell_is_missing(cell, among_numbers);
}
