/* Checks, completes, records and restores a struct of options, by the table's rows for it. */
#include "options/options.h"

#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MAX_MEMBERS = 64 };

void options_start(xarxa_options *self)
{
    *self = (xarxa_options){.device = {XARXA_DEVICE_DEFAULTS},
                            .data = {XARXA_DATA_DEFAULTS},
                            .model = {XARXA_MODEL_DEFAULTS},
                            .train = {XARXA_TRAIN_DEFAULTS, .device = &self->device},
                            .predictor = {XARXA_PREDICTOR_DEFAULTS, .device = &self->device},
                            .generator = {XARXA_GENERATOR_DEFAULTS, .device = &self->device},
                            .exporting = {XARXA_EXPORT_DEFAULTS},
                            .filter = {XARXA_FILTER_DEFAULTS, .device = &self->device}};
}

/* The option's member in a struct; one with a NULL name if it has none there. */
static field member_of(const option *self, option_scope scope)
{
    for (const option_place *place = self->places; place < self->places + MAX_PLACES; place++)
        if (place->member && place->offset - scope.offset < scope.size)
            return (field){place->member, option_field_type(self->type),
                           place->offset - scope.offset};
    return (field){0};
}

static field_value value_of(field member, const void *structure)
{
    field_value value = {0};
    memcpy(&value, (const char *)structure + member.offset, field_size(member.type));
    return value;
}

bool option_is_set(const option *self, option_scope scope, const void *structure)
{
    const field member = member_of(self, scope);
    if (!member.name)
        return false;
    const field_value value = value_of(member, structure);
    return member.type == FIELD_REAL ? value.real != 0 : value.wide != 0;
}

static short_text value_text(const option *self, field member, field_value value)
{
    short_text text;
    if (member.type == FIELD_REAL)
        return text_real(value.real == XARXA_ZERO ? 0 : value.real, 15);
    if (member.type == FIELD_TEXT)
        snprintf(text.text, sizeof text.text, "%s", value.text);
    else if (self->type == OPTION_BATCH && value.integer == XARXA_FULL_BATCH)
        snprintf(text.text, sizeof text.text, "full");
    else
        snprintf(text.text, sizeof text.text, "%lld",
                 (long long)(member.type == FIELD_INT ? MAX(value.integer, 0) : value.wide));
    return text;
}

message_text option_with_value(const option *self, option_scope scope, const void *structure)
{
    if (self->type == OPTION_FLAG)
        return option_spelled(self);
    const field member = member_of(self, scope);
    message_text token;
    snprintf(token.text, sizeof token.text, "`%s=%s`", option_key(self),
             value_text(self, member, value_of(member, structure)).text);
    return message_spell(token.text);
}

void options_fill(option_scope scope, void *structure, void *offer)
{
    for (const option *each = option_table; each->name; each++) {
        if (!option_is_set(each, scope, offer))
            continue;
        const field member = member_of(each, scope);
        char *offered = (char *)offer + member.offset;
        if (option_is_set(each, scope, structure))
            memset(offered, 0, field_size(member.type));
        else
            memcpy((char *)structure + member.offset, offered, field_size(member.type));
    }
}

/* Zero has the default's place, so it is in every range. */
static xarxa_status check_range(const option *self, double value)
{
    const double limit = self->below > 0 ? self->below : 1e30; /* any float can hold it */
    const bool is_word = (self->type == OPTION_WHOLE && value == XARXA_ZERO) ||
                         (self->type == OPTION_BATCH && value == XARXA_FULL_BATCH) ||
                         (self->type == OPTION_INTERVAL && value == XARXA_EVERY_EPOCH);
    if (is_word || (value >= 0 && value < limit))
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE, "%s must be at least 0 and below %s, not %s",
                option_spelled(self).text, text_real(limit, 6).text, text_real(value, 6).text);
}

static xarxa_status check_choice(const option *self, const char **word)
{
    int chosen;
    TRY(text_choose(&chosen, *word, self->choices,
                    self->noun ? self->noun : option_spelled(self).text));
    *word = self->choices[chosen];
    return XARXA_OK;
}

xarxa_status options_complete(option_scope scope, void *structure)
{
    for (const option *each = option_table; each->name; each++) {
        const field member = member_of(each, scope);
        if (!member.name)
            continue;
        void *place = (char *)structure + member.offset;
        if (each->fallback && !option_is_set(each, scope, structure))
            (void)option_parse(place, each->type, each->fallback);
        if (each->type == OPTION_REAL && *(double *)place == XARXA_ZERO)
            *(double *)place = 0;
        const field_value value = value_of(member, structure);
        if (member.type == FIELD_INT || member.type == FIELD_REAL)
            TRY(check_range(each, member.type == FIELD_INT ? value.integer : value.real));
        if (each->choices && !each->has_more_choices && value.text)
            TRY(check_choice(each, (const char **)place));
    }
    return XARXA_OK;
}

static bool is_recorded_whole(const option *self, option_scope scope)
{
    return self->is_recorded && self->type == OPTION_WHOLE && member_of(self, scope).name;
}

/* Those that are recorded as they stand. `given` is the struct that is to be restored, or NULL. */
static void list_recorded(field *members, option_scope scope, const void *given)
{
    size_t count = 0;
    for (const option *each = option_table; each->name && count + 1 < MAX_MEMBERS; each++)
        if (each->is_recorded && member_of(each, scope).name && each->type != OPTION_WHOLE &&
            !(given && each->is_resumable && option_is_set(each, scope, given)))
            members[count++] = member_of(each, scope);
    members[count] = (field){0};
}

json_t *options_record(option_scope scope, const void *structure)
{
    field members[MAX_MEMBERS];
    list_recorded(members, scope, NULL);
    json_t *record = fields_to_json(members, structure);
    for (const option *each = option_table; record && each->name; each++) {
        const field member = member_of(each, scope);
        if (!is_recorded_whole(each, scope))
            continue;
        const int value = value_of(member, structure).integer;
        if (json_put(record, member.name, value ? json_integer(MAX(value, 0)) : json_null()) !=
            XARXA_OK) {
            json_decref(record);
            record = NULL;
        }
    }
    return record;
}

static xarxa_status restore_whole(int *member, const char *name, const json_t *record)
{
    const json_t *value = json_object_get(record, name);
    const json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    *member = 0;
    if (!value || json_is_null(value))
        return XARXA_OK;
    if (number < 0 || number > INT_MAX)
        return FAIL(XARXA_ERROR_INPUT, "'%s' has a value of the wrong type", name);
    *member = number > 0 ? (int)number : XARXA_ZERO;
    return XARXA_OK;
}

xarxa_status options_restore(option_scope scope, void *structure, const json_t *record)
{
    field members[MAX_MEMBERS];
    list_recorded(members, scope, structure);
    /* A record that is older than an option has its default, whatever the caller has set. */
    for (const field *member = members; member->name; member++)
        memset((char *)structure + member->offset, 0, field_size(member->type));
    for (const option *each = option_table; each->name; each++) {
        const field member = member_of(each, scope);
        if (is_recorded_whole(each, scope))
            TRY(restore_whole((int *)((char *)structure + member.offset), member.name, record));
    }
    return fields_from_json(members, structure, record);
}
