/* What the words of a column's name say about time. */
#include "data/table/series/series.h"

#include <string.h>

const char year_words[] = " year years yr yyyy fy jahr año ano anno année annee jaar rok ";
const char date_words[] =
    " date dates datetime timestamp stamp datum fecha dt ds ts unix unixtime utc "
    "epoch created when tradedate yyyymm yyyymmdd yearmonth ";
const char day_words[] = " date datetime timestamp datum fecha "; /* the surest of those */
const char step_words[] = " t time step timestep day week month period zeit ";

/* With one space between its words, also where only their case parted them, as in TradeDate. */
static folded_name words_of(const char *name)
{
    folded_name parted = {""};
    for (size_t i = 0, length = 0; name[i] && length + 2 < sizeof parted.text; i++) {
        if (i > 0 && name[i] >= 'A' && name[i] <= 'Z' && name[i - 1] >= 'a' && name[i - 1] <= 'z')
            parted.text[length++] = ' ';
        parted.text[length++] = (char)(strchr("()[]/:#", name[i]) ? ' ' : name[i]);
    }
    return name_fold(parted.text);
}

static bool is_listed(const char *word, size_t length, const char *words)
{
    for (; length > 0 && words[1]; words = strchr(words + 1, ' '))
        if (strcspn(words + 1, " ") == length && strncmp(words + 1, word, length) == 0)
            return true;
    return false;
}

bool name_is_one_of(const char *name, const char *words)
{
    const folded_name folded = name_fold(name);
    return is_listed(folded.text, strlen(folded.text), words);
}

bool name_has_one_of(const char *name, const char *words)
{
    const folded_name folded = words_of(name);
    for (const char *word = folded.text; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (is_listed(word, length, words))
            return true;
        word += length;
    }
    return false;
}

bool name_ends_in_one_of(const char *name, const char *words)
{
    const folded_name folded = words_of(name);
    const char *space = strrchr(folded.text, ' '), *last = space ? space + 1 : folded.text;
    return is_listed(last, strlen(last), words);
}

bool name_is_of_time(const char *name)
{
    return name_has_one_of(name, year_words) || name_has_one_of(name, date_words) ||
           name_has_one_of(name, step_words) ||
           name_has_one_of(name, " quarter hour hr minute clock uhrzeit heure hora ");
}
