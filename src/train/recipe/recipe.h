/* A recipe: the training options, checked and with their defaults filled in. */
#ifndef XARXA_TRAIN_RECIPE_RECIPE_H
#define XARXA_TRAIN_RECIPE_RECIPE_H

#include "cluster/sum.h"
#include "model/model.h"
#include "options/options.h"

typedef enum { SCHEDULE_COSINE, SCHEDULE_CONSTANT, SCHEDULE_STEP, SCHEDULE_LINEAR } schedule_kind;
typedef enum { DECAY_ALL, DECAY_MATRICES } decay_kind;
typedef enum { SAVE_LAST, SAVE_BEST } save_kind;
typedef enum { SYNC_GRADIENTS, SYNC_WEIGHTS } sync_kind;

typedef struct {
    xarxa_train_options options; /* complete, but for `warmup`; `epochs` or `steps` is 0 */
    xarxa_device_options device;
    optimizer optimizer;
    schedule_kind schedule;
    decay_kind decay;
    loss_kind loss;
    bool keeps_best;
    sync_kind sync;
    sum_method exchange;
    payload_type payload;
    struct json_t *kernel_choices; /* of a checkpoint, while its run is being opened; else NULL */

    xarxa_train_options chosen; /* those of `options` that came from the model's recipe */
    int chosen_steps;           /* that recipe's own length, or 0 */
    char chosen_text[512];      /* that its texts point into */
} recipe;

static inline bool optimizer_has_momentum(optimizer_kind kind)
{
    return kind == OPTIMIZER_SGD || kind == OPTIMIZER_MUON;
}

static inline double recipe_default_rate(optimizer_kind kind)
{
    return kind == OPTIMIZER_SGD ? SGD_RATE : ADAM_RATE;
}

/* The checks that need no data, so that a slip is reported before a long load. */
xarxa_status recipe_read(recipe *self, const xarxa_train_options *given);

/* The same for a new run, which takes what is left open from the model's own recipe. */
xarxa_status recipe_read_for(recipe *self, const xarxa_train_options *given,
                             const xarxa_model *model, const xarxa_data *data);

/* Adds the thread's notes on what a caller has given that the recipe, or so many ranks, have no use
 * for. */
xarxa_status recipe_note_unused(const recipe *self, const xarxa_train_options *given, int ranks);

/* ---- loss.c ---- */

/* The rest: picks the loss, and checks that it suits the model and the data. */
xarxa_status recipe_fit(recipe *self, const xarxa_model *model, const xarxa_data *data);

/* Refuses targets that `loss=bce` cannot take. */
xarxa_status recipe_check_probabilities(const sample_set *samples);

/* ---- schedule.c ---- */

static inline bool schedule_has_final_rate(schedule_kind kind)
{
    return kind == SCHEDULE_COSINE || kind == SCHEDULE_LINEAR;
}

/* The checks that can be made at once; once the rate is settled; and once the length is known. */
xarxa_status schedule_check(const recipe *self);
xarxa_status schedule_check_rates(const recipe *self);
xarxa_status schedule_check_length(const recipe *self, int64_t steps);

/* The learning rate of a step, counted from 0, in a run of `steps`. */
double schedule_rate(const recipe *self, int64_t step, int64_t steps);

/* ---- chosen.c ---- */

/* Fills `options`, which are still as the caller gave them, from the text of a model's recipe. */
xarxa_status chosen_fill(recipe *self, const char *text, const xarxa_data *data);

/* Shortens a chosen warm-up, and a chosen average, for a short run. */
void chosen_fit_length(recipe *self, int64_t steps);

/* Appends a line with the options that repeat the choice, if there was any. */
xarxa_status chosen_add_note(text_builder *notes, const recipe *self);

#endif
