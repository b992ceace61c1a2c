/* Picks layers by patterns of their names, to freeze them or to start them anew. */
#include "model/model.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* A glob, with room for the ".*" that extends it to a module's members. */
typedef struct {
    char text[256];
} glob_text;

/* Takes the next glob off a pattern; false at its end. */
static bool next_glob(glob_text *glob, const char **pattern)
{
    *pattern += strspn(*pattern, ", ");
    const size_t length = strcspn(*pattern, ", ");
    snprintf(glob->text, sizeof glob->text - 2, "%.*s", (int)length, *pattern);
    *pattern += length;
    return length > 0;
}

static bool glob_matches(glob_text glob, const char *name)
{
    if (fnmatch(glob.text, name, 0) == 0)
        return true;
    memcpy(glob.text + strlen(glob.text), ".*", sizeof ".*");
    return fnmatch(glob.text, name, 0) == 0;
}

bool pattern_matches(const char *pattern, const char *name)
{
    for (glob_text glob; pattern && next_glob(&glob, &pattern);)
        if (glob_matches(glob, name))
            return true;
    return false;
}

static xarxa_status check_glob(glob_text glob, const network *network, const char *option)
{
    suggestion closest = {.word = glob.text};
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        if (each->parameter_count == 0)
            continue;
        if (glob_matches(glob, each->name))
            return XARXA_OK;
        suggestion_consider(&closest, each->name);
    }
    error_set("%s '%s' matches no layer that has weights", option, glob.text);
    if (!suggestion_offer(&closest))
        error_append("; 'xarxa info' lists the layers' names");
    return XARXA_ERROR_USAGE;
}

xarxa_status pattern_check(const char *pattern, const network *network, const char *option)
{
    glob_text glob;
    if (!pattern)
        return XARXA_OK;
    if (!next_glob(&glob, &pattern))
        return FAIL(XARXA_ERROR_USAGE, "%s needs layers' names, such as 'conv1,layer*'", option);
    do
        TRY(check_glob(glob, network, option));
    while (next_glob(&glob, &pattern));
    return XARXA_OK;
}

xarxa_status model_freeze(xarxa_model *self, const char *pattern, const char *except)
{
    network *network = self->network;
    TRY(pattern_check(pattern, network, message_spell("`freeze`").text));
    int count = 0;
    size_t trained = 0;
    for (layer *each = network->layers; each < network->layers + network->count; each++) {
        each->frozen = each->parameter_count > 0 && pattern_matches(pattern, each->name) &&
                       !pattern_matches(except, each->name);
        each->frozen |= each->stays_frozen;
        each->frozen = each->reuses ? network->layers[each->owner].frozen : each->frozen;
        count += each->frozen;
        trained += each->frozen || each->is_all_fixed ? 0 : layer_parameter_count(each);
    }
    if (!pattern)
        return XARXA_OK;
    if (trained == 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "`freeze` '%s' leaves nothing to train; leave a layer out, or `reset` one",
                    pattern);
    return text_append(&self->notes, "froze %d layer%s; %s of %s parameters are trained\n", count,
                       count == 1 ? "" : "s", text_count((double)trained).text,
                       text_count((double)network_parameter_count(network)).text);
}
