/* The one table of options: each one's name, type, range, default and help. The command's parser
 * and help, checkpoints, the ranks' comparison and xarxa_options_set() all read it. */
#ifndef XARXA_OPTIONS_OPTIONS_H
#define XARXA_OPTIONS_OPTIONS_H

#include "base/json.h"
#include "base/message.h"
#include "options/choices.h"

/* Every struct of options. A row's places are offsets in this. */
struct xarxa_options {
    xarxa_device_options device;
    xarxa_data_options data;
    xarxa_model_options model;
    xarxa_train_options train;
    xarxa_predictor_options predictor;
    xarxa_generator_options generator;
    xarxa_export_options exporting;
    xarxa_filter_options filter;
    char **texts; /* by row: the values that xarxa_options_set() has copied */
};

typedef enum {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_COUNT,    /* int, from 1 */
    OPTION_INTEGER,  /* int64_t, from 0 */
    OPTION_LIMIT,    /* int64_t, from 1 */
    OPTION_WHOLE,    /* int, from 0, which is stored as XARXA_ZERO */
    OPTION_REAL,     /* double, from 0, likewise */
    OPTION_POSITIVE, /* double, above 0 */
    OPTION_STEPS,    /* int: a count, or 0 for "epoch" */
    OPTION_BATCH,    /* int: a count, or "full" */
    OPTION_INTERVAL, /* double: seconds, or "epoch" */
} option_type;

/* The headings of the help. */
typedef enum {
    SECTION_NONE,
    SECTION_DEVICE,
    SECTION_RUN,
    SECTION_FOLDER,
    SECTION_FOLDS,
    SECTION_READING,
    SECTION_RECIPE,
    SECTION_CLUSTER,
    SECTION_MEASURING,
    SECTION_ENERGY,
    SECTION_PREDICTING,
    SECTION_GENERATING,
    SECTION_EXPORTING,
    SECTION_FILTERING,
} option_section;

typedef struct {
    const char *member; /* NULL past an option's last */
    size_t offset;
} option_place;

enum { MAX_PLACES = 4 };
/* NOLINTBEGIN(bugprone-macro-parentheses): a member's path takes none */
#define PLACE(structure, member)                           \
    {                                                      \
#member, offsetof(xarxa_options, structure.member) \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    const char *name;  /* the command's, without the dashes */
    const char *value; /* how the help writes it; NULL for a flag */
    option_type type;
    option_place places[MAX_PLACES];
    const char *help; /* without the choices and the default; may be NULL */
    option_section section;
    const char *key; /* in messages and for C, if that is not the first place's member */

    const char *const *choices; /* NULL-terminated */
    bool has_more_choices;      /* than these, and the help says which */
    const char *noun;           /* for a wrong choice, in the place of the option's name */
    double below;               /* a number's limit, or 0 */
    const char *fallback;       /* the default, as a value that could be given */
    const char *rule;           /* or else the default in words */

    bool may_be_empty; /* a text */
    bool is_recorded;  /* in checkpoints */
    bool is_resumable; /* it may change when a run is resumed */
} option;

/* It ends with a NULL name. */
extern const option option_table[];

/* ---- option.c: one option ---- */

/* By its key or its name, with `_` and `-` alike; NULL if there is none. */
const option *option_named(const char *name);
bool option_is_named(const option *self, const char *name);

const char *option_key(const option *self);

/* As a message names it. */
message_text option_spelled(const option *self);

/* Its line of help, with the choices and the default. */
message_text option_help(const option *self);

/* What a value must be, in words. */
const char *option_range(option_type type);

/* Parses `text`, which must outlive the use, into each of the option's places in `base`. NULL
 * clears them. After a failure they are as they were. */
xarxa_status option_store(const option *self, void *base, const char *text);

/* The same for one member; false if the text is out of range. */
bool option_parse(void *member, option_type type, const char *text);

/* The C type of a member. */
field_type option_field_type(option_type type);

/* ---- structs.c: all the options of one struct ---- */

typedef struct {
    size_t offset, size; /* in xarxa_options */
} option_scope;
#define SCOPE(structure) \
    ((option_scope){offsetof(xarxa_options, structure), sizeof((xarxa_options *)NULL)->structure})

/* Gives each struct its size, and its device. */
void options_start(xarxa_options *self);

/* The loss that is given or, where other options go with no other, "ce"; else NULL. */
static inline const char *options_implied_loss(const xarxa_train_options *self)
{
    return self->loss || !(self->label_smoothing > 0 || self->class_weights) ? self->loss : "ce";
}

bool option_is_set(const option *self, option_scope scope, const void *structure);

/* A set option with its value, as a message names it. */
message_text option_with_value(const option *self, option_scope scope, const void *structure);

/* Sets each open option to its value in `offer`, and clears there those that were not taken. */
void options_fill(option_scope scope, void *structure, void *offer);

/* Checks the ranges and the choices, spells those as the table does, and fills in the defaults. The
 * XARXA_ZERO of an OPTION_REAL becomes 0, which is then no different. */
xarxa_status options_complete(option_scope scope, void *structure);

/* The recorded members, by their names; NULL when memory runs out. An OPTION_WHOLE is null if it is
 * not set. */
json_t *options_record(option_scope scope, const void *structure);

/* The reverse, but a resumable member that is set stays. Strings point into `record`. */
xarxa_status options_restore(option_scope scope, void *structure, const json_t *record);

#endif
