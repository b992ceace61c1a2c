/* Makes identifiers of texts. One depends on its own text alone, unless two would be the same: so a
 * program still means the same once its model has been trained on more categories. */
#include "export/c/names.h"

#include <string.h>
#include <utf8proc.h>

enum { LONGEST_WORDS = 40 };

/* Each is between spaces. Macros that take arguments do no harm to a member. */
static const char reserved_members[] =
    /* C and C++ */
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue contract_assert decltype default delete do double dynamic_cast else enum"
    " explicit export extern false float for fortran friend goto if inline int long mutable"
    " namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast struct switch template this thread_local throw true try typedef typeid typename"
    " typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"
    /* macros of their libraries, and of POSIX */
    " complex errno imaginary math_errhandling noreturn stderr stdin stdout d_fileno h_addr h_errno"
    " s6_addr sa_handler sa_sigaction sched_priority si_addr si_pid si_status si_uid si_value"
    " st_atime st_ctime st_mtime"
    /* of compilers, of Windows and of Qt */
    " i386 linux mc68000 mips pixel powerpc sparc sun unix vector cdecl far hyper interface near"
    " pascal small emit foreach forever signals slots ";

/* Macros of the standard headers that have three words, as the enumerators have at least. */
static const char reserved_enumerators[] =
    " M_1_PI M_2_PI M_2_SQRTPI M_PI_2 M_PI_4 M_SQRT1_2 FP_FAST_FMA FP_FAST_FMAF FP_FAST_FMAL"
    " FP_INT_DOWNWARD FP_INT_TONEAREST FP_INT_TOWARDZERO FP_INT_UPWARD FLT_EVAL_METHOD"
    " HUGE_VAL_F32 HUGE_VAL_F32X HUGE_VAL_F64 HUGE_VAL_F64X HUGE_VAL_F128 ";

typedef struct {
    char text[200];
} identifier;

/* ---- A text as words of small letters and digits, with one underscore between ---- */

typedef struct {
    short_text words;
    size_t length;
    bool follows_gap;
} wording;

static void add_letters(wording *self, const char *letters)
{
    if (self->follows_gap && self->length > 0 && self->length + 1 < LONGEST_WORDS)
        self->words.text[self->length++] = '_';
    for (; *letters && self->length < LONGEST_WORDS; letters++)
        self->words.text[self->length++] = *letters;
    self->follows_gap = false;
}

static void add_word(wording *self, const char *word)
{
    self->follows_gap = true;
    add_letters(self, word);
    self->follows_gap = true;
}

static void add_code(wording *self, utf8proc_int32_t code)
{
    char word[16];
    snprintf(word, sizeof word, "u%x", (unsigned)code);
    add_word(self, word);
}

/* Signs that are often all the difference between two categories, as in A+ and A-, or <5 and >5. */
static void add_ascii(wording *self, char letter, bool is_at_an_end)
{
    static const char *const signs[128] = {['+'] = "plus",    ['<'] = "less", ['>'] = "greater",
                                           ['%'] = "percent", ['&'] = "and",  ['='] = "equal"};
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9'))
        add_letters(self, (const char[]){letter, '\0'});
    else if (letter == '-' && is_at_an_end)
        add_word(self, "minus");
    else if (signs[(int)letter])
        add_word(self, signs[(int)letter]);
    else
        self->follows_gap = true;
}

/* A Latin letter loses its accents. Other letters and symbols go by their numbers in Unicode. */
static void add_character(wording *self, utf8proc_int32_t code, bool is_at_an_end)
{
    enum { MOST_PARTS = 8, FIRST_ACCENT = 0x300, LAST_ACCENT = 0x36F };
    utf8proc_int32_t parts[MOST_PARTS];
    const utf8proc_ssize_t count = utf8proc_decompose_char(
        code, parts, MOST_PARTS, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD, NULL);
    if (count > 0 && count <= MOST_PARTS && parts[0] < 0x80) {
        for (utf8proc_ssize_t i = 0; i < count; i++)
            if (parts[i] < 0x80)
                add_ascii(self, (char)parts[i], is_at_an_end);
    } else if (!strchr("LMNS", *utf8proc_category_string(code))) {
        self->follows_gap = true;
    } else if (code < FIRST_ACCENT || code > LAST_ACCENT) {
        add_code(self, code);
    }
}

static short_text words_of(const char *text)
{
    wording words = {0}, codes = {0};
    const utf8proc_uint8_t *next = (const utf8proc_uint8_t *)text;
    utf8proc_int32_t code;
    for (utf8proc_ssize_t size; *next && (size = utf8proc_iterate(next, -1, &code)) > 0;
         next += size) {
        add_character(&words, code, codes.length == 0 || !next[size]);
        add_code(&codes, code);
    }
    return words.length > 0 ? words.words : codes.length > 0 ? codes.words : (short_text){"empty"};
}

/* ---- Identifiers that differ ---- */

typedef struct {
    c_source *source;
    const char *group; /* of enumerators; NULL for members */
    string_set *taken;
} naming;

static bool is_listed(const char *list, const char *name)
{
    char word[sizeof(identifier) + 2];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(list, word) != NULL;
}

/* `number` follows the words, unless it is 0. */
static identifier spell(const naming *self, const char *words, size_t number)
{
    short_text ending = {""};
    if (number > 0)
        snprintf(ending.text, sizeof ending.text, "_%zu", number);
    identifier name;
    if (self->group) {
        snprintf(name.text, sizeof name.text, "%s_%.80s_%.40s%.24s", self->source->macro_prefix,
                 self->group, words, ending.text);
        for (char *letter = name.text; *letter; letter++)
            *letter = (char)(*letter >= 'a' ? *letter - 'a' + 'A' : *letter);
        return name;
    }
    /* In C++, no member may be called as the type of another is. */
    const bool is_reserved =
        is_listed(reserved_members, words) ||
        (text_starts_with(words, self->source->prefix) && text_ends_with(words, "_category"));
    snprintf(name.text, sizeof name.text, "%s%.40s%.24s", *words <= '9' ? "column_" : "", words,
             number == 0 && is_reserved ? "_" : ending.text);
    return name;
}

/* Its number among those taken, or -1 if it was taken already. */
static int32_t take(const naming *self, identifier name)
{
    int32_t number = -1;
    if (string_set_find(self->taken, name.text) < 0 && !is_listed(reserved_enumerators, name.text))
        source_try(self->source, string_set_add(self->taken, &number, name.text));
    return number;
}

/* Texts that are identifiers as they stand choose first. The last to come get their places too. */
static void choose(const naming *self, string_list *chosen, const string_list *texts)
{
    c_source *source = self->source;
    int32_t *numbers;
    source_try(source, ALLOCATE(numbers, texts->count));
    if (!numbers)
        return;
    for (size_t i = 0; i < texts->count; i++) {
        const short_text words = words_of(string_list_at(texts, i));
        const bool is_plain = text_same_word(words.text, string_list_at(texts, i));
        numbers[i] = is_plain ? take(self, spell(self, words.text, 0)) : -1;
    }
    for (size_t i = 0; i < texts->count; i++)
        if (numbers[i] < 0)
            numbers[i] = take(self, spell(self, words_of(string_list_at(texts, i)).text, 0));
    for (size_t i = 0; i < texts->count; i++)
        for (size_t place = i + 1; numbers[i] < 0 && source->status == XARXA_OK; place++)
            numbers[i] = take(self, spell(self, words_of(string_list_at(texts, i)).text, place));
    for (size_t i = 0; i < texts->count && source->status == XARXA_OK; i++) {
        const char *name = string_list_at(&self->taken->list, (size_t)numbers[i]);
        source_try(source, string_list_add(chosen, name, strlen(name)));
    }
    free(numbers);
}

void names_of_members(c_source *source, string_list *chosen, const string_list *texts)
{
    string_set taken = {0};
    choose(&(naming){source, NULL, &taken}, chosen, texts);
    string_set_free(&taken);
}

static void take_declared(const naming *self, const char *code)
{
    const char *prefix = self->source->macro_prefix;
    for (; code && (code = strstr(code, prefix)); code++) {
        identifier name;
        snprintf(name.text, sizeof name.text, "%.*s",
                 (int)strspn(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"), code);
        take(self, name);
    }
}

void names_open(name_book *self, c_source *source)
{
    self->source = source;
    const naming all = {source, .taken = &self->enumerators};
    take_declared(&all, source->declarations.text);
    take(&all, spell(&(naming){source, "workspace", NULL}, "bytes", 0));
    take(&all, spell(&(naming){source, "exported", NULL}, "h", 0));
}

void names_of_enumerators(name_book *self, string_list *chosen, const string_list *texts,
                          const char *group)
{
    choose(&(naming){self->source, group, &self->enumerators}, chosen, texts);
}
