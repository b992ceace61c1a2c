/* The recipe that comes with a network of xarxa's own choosing. It fills in what the caller has
 * left open, and gives way wherever it would contradict the caller. */
#include "train/recipe/recipe.h"

#include <string.h>

/* Its values point into `text`, which is cut into words. */
static xarxa_status parse(xarxa_train_options *chosen, char *text)
{
    xarxa_options all;
    options_start(&all);
    for (char *rest, *name = strtok_r(text, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        const option *found = option_named(name);
        if (!value || !found || found->section != SECTION_RECIPE || !found->is_recorded)
            return FAIL(XARXA_ERROR_USAGE, "'%s' is not one of a recipe's NAME=VALUE", name);
        TRY(option_store(found, &all, value));
    }
    *chosen = all.train;
    chosen->device = NULL;
    return XARXA_OK;
}

static optimizer_kind optimizer_of(const xarxa_train_options *options)
{
    return (optimizer_kind)choice_index(options->optimizer, optimizer_names);
}

static void yield_optimizer(xarxa_train_options *chosen, const xarxa_train_options *given)
{
    const optimizer_kind own = optimizer_of(chosen);
    if (given->betas && own == OPTIMIZER_SGD)
        chosen->optimizer = NULL;
    const optimizer_kind used = optimizer_of(given->optimizer ? given : chosen);
    if ((used == OPTIMIZER_SGD) != (own == OPTIMIZER_SGD) ||
        (own == OPTIMIZER_MUON && used != own)) {
        chosen->learning_rate = chosen->muon_learning_rate = chosen->momentum = 0;
        chosen->betas = NULL;
        chosen->nesterov = false;
    }
    /* A decay that suits AdamW would swamp the gradient that the others add it to. */
    if (used != own)
        chosen->weight_decay = 0;
    if ((given->weight_decay != 0 ? given : chosen)->weight_decay <= 0)
        chosen->decay = NULL;
    if (given->momentum == XARXA_ZERO)
        chosen->nesterov = false;
}

static double rate_of(const xarxa_train_options *first, const xarxa_train_options *second)
{
    const double rate = (first->learning_rate != 0 ? first : second)->learning_rate;
    return rate != 0 ? rate : recipe_default_rate(optimizer_of(first->optimizer ? first : second));
}

static bool ends_at_final_rate(const char *schedule)
{
    return schedule_has_final_rate((schedule_kind)choice_index(schedule, schedule_names));
}

/* The final rate keeps its share of the first, to the few digits that the note gives. */
static void yield_schedule(xarxa_train_options *chosen, const xarxa_train_options *given,
                           double own_rate)
{
    if (given->final_learning_rate > 0 && !ends_at_final_rate(chosen->schedule))
        chosen->schedule = NULL;
    const double scaled = chosen->final_learning_rate * rate_of(given, chosen) / own_rate;
    if (!ends_at_final_rate(given->schedule) || !(scaled > 0) ||
        !text_parse_real(text_real(scaled, 6).text, &chosen->final_learning_rate))
        chosen->final_learning_rate = 0;
}

/* So does Muon's. */
static void yield_muon_rate(xarxa_train_options *chosen, const xarxa_train_options *given,
                            double own_rate)
{
    const double scaled = chosen->muon_learning_rate * rate_of(given, chosen) / own_rate;
    if (!text_parse_real(text_real(scaled, 6).text, &chosen->muon_learning_rate))
        chosen->muon_learning_rate = 0;
}

static void yield_to_caller(xarxa_train_options *chosen, const xarxa_train_options *given)
{
    const double own_rate = rate_of(chosen, chosen);
    if (given->epochs != 0 || given->steps != 0 || given->time != 0)
        chosen->epochs = chosen->steps = chosen->patience = 0;
    yield_optimizer(chosen, given);
    yield_schedule(chosen, given, own_rate);
    yield_muon_rate(chosen, given, own_rate);
    if (choice_index(given->loss, loss_names) != LOSS_CE)
        chosen->label_smoothing = 0;
    if (given->label_smoothing > 0)
        chosen->loss = NULL;
}

xarxa_status chosen_fill(recipe *self, const char *text, const xarxa_data *data)
{
    if (strlen(text) >= sizeof self->chosen_text)
        return FAIL(XARXA_ERROR_USAGE, "the default network's recipe is over %zu bytes",
                    sizeof self->chosen_text - 1);
    memcpy(self->chosen_text, text, strlen(text) + 1);
    const xarxa_status status = parse(&self->chosen, self->chosen_text);
    if (status != XARXA_OK) {
        error_prefix("the default network's recipe");
        return status;
    }
    self->chosen_steps = self->chosen.steps;
    if (!data_may_pick_an_epoch(data)) {
        self->chosen.patience = 0;
        self->chosen.save = NULL;
    }
    yield_to_caller(&self->chosen, &self->options);
    options_fill(SCOPE(train), &self->options, &self->chosen);
    return XARXA_OK;
}

void chosen_fit_length(recipe *self, int64_t steps)
{
    /* An average must soon forget the first steps. */
    if (self->chosen.average > steps / 10)
        self->options.average = self->chosen.average = (int)(steps / 10);
    const int64_t own = self->chosen.warmup;
    if (own <= 0)
        return;
    /* It takes no greater share of a run than it has of its own, or than a tenth if that has no
     * count of steps. */
    const int64_t most = self->chosen_steps > 0
                             ? own * MIN(steps, self->chosen_steps) / self->chosen_steps
                             : steps / 10;
    self->options.warmup = self->chosen.warmup = most > 0 ? (int)MIN(own, most) : XARXA_ZERO;
}

xarxa_status chosen_add_note(text_builder *notes, const recipe *self)
{
    const size_t start = notes->length;
    for (const option *each = option_table; each->name; each++)
        if (option_is_set(each, SCOPE(train), &self->chosen))
            TRY(text_append(notes, "%s %s", notes->length == start ? "chose the recipe:" : "",
                            option_with_value(each, SCOPE(train), &self->chosen).text));
    return notes->length > start ? text_append(notes, "\n") : XARXA_OK;
}
