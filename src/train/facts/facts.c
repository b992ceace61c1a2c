/* Gathers a run's facts, and decides when they are worth writing. */
#include "train/facts/facts.h"

#include "base/system.h"
#include "data/quantiles.h"
#include "data/review/review.h"
#include "report/report.h"

#include <math.h>
#include <string.h>
#include <time.h>

/* The wait between refreshes, as a multiple of the latest one's cost; and the wait for the first.
 */
static const double wait_over_cost = 100, first_wait_seconds = 0.25;

#define FIGURE(member, type) FIELD(xarxa_progress, member, type)
static const field progress_fields[] = {
    FIGURE(epoch, FIELD_INT),
    FIGURE(epochs, FIELD_INT),
    FIGURE(step, FIELD_INT64),
    FIGURE(best_epoch, FIELD_INT),
    FIGURE(validated_on_test, FIELD_BOOL),
    FIGURE(train_loss, FIELD_REAL),
    FIGURE(val_loss, FIELD_REAL),
    FIGURE(val_accuracy, FIELD_REAL),
    FIGURE(val_iou, FIELD_REAL),
    FIGURE(val_rmse, FIELD_REAL),
    FIGURE(val_baseline_rmse, FIELD_REAL),
    FIGURE(val_season_rmse, FIELD_REAL),
    FIGURE(val_coverage, FIELD_REAL),
    FIGURE(val_f1, FIELD_REAL),
    FIGURE(threshold, FIELD_REAL),
    FIGURE(season, FIELD_INT),
    FIGURE(train_seconds, FIELD_REAL),
    FIGURE(samples_per_second, FIELD_REAL),
    FIGURE(device, FIELD_TEXT),
    FIGURE(isa, FIELD_TEXT),
    FIGURE(precision, FIELD_TEXT),
    FIGURE(loss_scale, FIELD_REAL),
    FIGURE(skipped_steps, FIELD_INT64),
    FIGURE(threads, FIELD_INT),
    FIGURE(ranks, FIELD_INT),
    FIGURE(joules, FIELD_REAL),
    FIGURE(energy_source, FIELD_TEXT),
    {NULL, 0, 0},
};

/* Sets each member of `more`, which it takes over. */
static xarxa_status merge(json_t *facts, json_t *more)
{
    const bool merged = json_object_update(facts, more) == 0;
    json_decref(more);
    return merged ? XARXA_OK : FAIL(XARXA_ERROR_MEMORY, "out of memory while writing the report");
}

static xarxa_status add_network(json_t *facts, const network *network)
{
    json_t *layers = json_array();
    TRY(json_put(facts, "network",
                 json_pack("{ss sI so}", "input", shape_text(network->input).text, "parameters",
                           (json_int_t)network_parameter_count(network), "layers", layers)));
    for (int i = 0; i < network->count; i++) {
        const layer *each = &network->layers[i];
        TRY(json_push(layers, json_pack("{so ss ss sI}", "name", json_text(each->name), "kind",
                                        each->kind->name, "output", shape_text(each->output).text,
                                        "parameters", (json_int_t)layer_parameter_count(each))));
    }
    return XARXA_OK;
}

static xarxa_status add_setting(json_t *facts, const run *run)
{
    const short_text mode = energy_power_mode();
    const xarxa_data *data = run->data;
    const char *path = json_string_value(json_object_get(data->source, "path"));
    json_t *names;
    TRY(quantiles_name_targets(&names, &run->model->schema));
    TRY(merge(facts,
              json_pack("{so ss so so so so so? s{so sI sI}}", "name", json_text(run->folder.path),
                        "version", XARXA_VERSION, "machine", json_text(system_host_name().text),
                        "hardware", json_text(run->trainer.engine.device->hardware), "power_mode",
                        json_text(*mode.text ? mode.text : NULL), "recipe",
                        options_record(SCOPE(train), &run->recipe.options), "names", names, "data",
                        "origin", json_text(path ? path : "arrays"), "training",
                        (json_int_t)data->training.count, "validation",
                        (json_int_t)data->validation.count)));
    TRY(json_put(json_object_get(facts, "data"), "summary", data_summary(data)));
    if (!json_is_array(json_object_get(facts, "commands")))
        TRY(json_put(facts, "commands", json_array()));
    if (run->recipe.options.command)
        TRY(json_push(json_object_get(facts, "commands"), json_text(run->recipe.options.command)));
    if (run->fold_plan)
        TRY(json_put(facts, "fold_plan", json_copy(run->fold_plan)));
    if (json_is_object(json_object_get(facts, "fold_plan")) &&
        data->source) /* which may have moved */
        TRY(json_put(json_object_get(facts, "fold_plan"), "data", json_incref(data->source)));
    return add_network(facts, run->model->network);
}

static xarxa_status add_lines(json_t *lines, const char *notes)
{
    while (*notes) {
        const size_t length = strcspn(notes, "\n");
        char *line;
        TRY(text_format(&line, "%.*s", (int)length, notes));
        const xarxa_status status = json_push(lines, json_text(line));
        free(line);
        TRY(status);
        notes += length + (notes[length] == '\n');
    }
    return XARXA_OK;
}

/* A resumed run keeps the notes of its start, when the data's reader had everything to decide, and
 * repeats the warnings among them. */
static xarxa_status add_notes(json_t *facts, const run *run)
{
    json_t *notes = json_object_get(facts, "notes");
    if (!json_is_array(notes)) {
        notes = json_array();
        TRY(json_put(facts, "notes", notes));
        TRY(add_lines(notes, xarxa_data_notes(run->data)));
        TRY(add_lines(notes, xarxa_model_notes(run->model)));
        TRY(add_lines(notes, run->choice.text ? run->choice.text : ""));
    }
    for (size_t i = 0; run->is_resumed && i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i));
        if (note && strncmp(note, WARNING, strlen(WARNING)) == 0)
            call_note("%s\n", note);
    }
    return XARXA_OK;
}

/* The epoch whose mistakes are shown: that of the model which the run is going to keep. */
static int shown_epoch(const run *run)
{
    return run->recipe.keeps_best ? run->state.best_epoch : run->state.epoch;
}

xarxa_status facts_open(run_facts *self, const run *run, energy_meter *meter)
{
    if (!run->folder.path && !(run->recipe.options.gives_facts && run->cluster.rank == 0))
        return XARXA_OK;
    *self = (run_facts){.run = run,
                        .meter = meter,
                        .validated = shown_epoch(run),
                        .due = system_seconds() + first_wait_seconds};
    TRY(run->folder.path ? report_read_facts(&self->facts, run->folder.place)
                         : json_check((self->facts = json_object()) != NULL));
    json_object_del(self->facts, "error");
    json_object_del(self->facts, "sample");
    json_object_del(self->facts, "importance");
    /* The facts may be of a later epoch than the checkpoint. */
    const json_t *validation = json_object_get(self->facts, "validation");
    if (json_integer_value(json_object_get(validation, "epoch")) != shown_epoch(run))
        json_object_del(self->facts, "validation");
    self->earlier_power = json_incref(json_object_get(self->facts, "power"));
    TRY(add_notes(self->facts, run));
    return add_setting(self->facts, run);
}

void facts_forget_epoch(run_facts *self, int epoch)
{
    self->validated = MIN(self->validated, epoch - 1);
}

void facts_close(run_facts *self)
{
    json_decref(self->facts);
    json_decref(self->earlier_power);
    validation_pass_free(&self->pass);
    *self = (run_facts){0};
}

static xarxa_status add_standing(json_t *facts, const run *run, const xarxa_progress *progress)
{
    const engine *engine = &run->trainer.engine;
    const double on_device = (double)engine->buffer_bytes + (double)engine->arena_bytes;
    char written[32];
    strftime(written, sizeof written, "%Y-%m-%d %H:%M:%S UTC",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    TRY(merge(facts, fields_to_json(progress_fields, progress)));
    TRY(json_put(facts, "best_val_loss", json_figure(run->state.best.loss)));
    return merge(
        facts,
        json_pack("{ss? ss so so}", "stopped_by",
                  json_object_get(facts, "error") ? "error" : report_stop_names[progress->stop],
                  "written", written, "memory_bytes", json_figure(system_peak_memory()),
                  "device_memory_bytes",
                  json_figure(engine->device->shares_host_memory ? NAN : on_device)));
}

/* The trace goes on from where it ended before the run was resumed. */
static xarxa_status add_power(run_facts *self)
{
    const json_t *earlier = self->earlier_power;
    const json_t *last = json_array_get(earlier, json_array_size(earlier) - 1);
    const double start = json_number_value(json_array_get(last, 0));
    json_t *trace = energy_trace(self->meter);
    TRY(json_put(self->facts, "power", trace));
    for (size_t i = 0; i < json_array_size(trace); i++) {
        json_t *seconds = json_array_get(json_array_get(trace, i), 0);
        json_real_set(seconds, start + json_real_value(seconds));
    }
    for (size_t i = 0; i < json_array_size(earlier); i++)
        if (json_array_insert(trace, i, json_array_get(earlier, i)) != 0)
            return FAIL(XARXA_ERROR_MEMORY, "out of memory while writing the report");
    return XARXA_OK;
}

/* The validator holds only the latest epoch's pass. */
static xarxa_status take_pass(run_facts *self)
{
    const run *run = self->run;
    const int epoch = run->state.epoch;
    const bool is_new = self->validated != epoch && self->pass.epoch != epoch;
    if (run->data->validation.count == 0 || !is_new || shown_epoch(run) != epoch)
        return XARXA_OK;
    return validation_pass_take(&self->pass, run);
}

static xarxa_status add_validation(run_facts *self)
{
    TRY(take_pass(self));
    if (self->pass.epoch <= self->validated)
        return XARXA_OK;
    json_t *validation;
    const xarxa_status status = facts_validation(&validation, &self->pass, self->run);
    if (status != XARXA_OK)
        json_decref(validation);
    TRY(status);
    TRY(json_put(self->facts, "validation", validation));
    self->validated = self->pass.epoch;
    return XARXA_OK;
}

static xarxa_status gather(run_facts *self, const xarxa_progress *progress)
{
    const run *run = self->run;
    TRY(add_standing(self->facts, run, progress));
    if (self->meter)
        TRY(add_power(self));
    if (run->profile && run->recipe.options.profile)
        TRY(json_put(self->facts, "profile", profile_rows(run->profile)));
    return add_validation(self);
}

xarxa_status facts_write(run_facts *self, const xarxa_progress *progress)
{
    if (!self->facts)
        return XARXA_OK;
    if (!self->run->folder.path)
        return gather(self, progress);
    TRY(folder_check_held(&self->run->folder));
    const double start = system_seconds();
    xarxa_status status = gather(self, progress);
    if (status == XARXA_OK)
        status = report_save_run(self->run->folder.place, self->facts);
    const double end = system_seconds();
    self->due = end + wait_over_cost * (end - start);
    return status;
}

void facts_refresh(run_facts *self, const xarxa_progress *progress)
{
    if (!self->facts)
        return;
    if (self->run->folder.path && system_seconds() >= self->due)
        (void)facts_write(self, progress);
    else if (self->run->recipe.keeps_best) /* a best epoch may be the one that is kept */
        (void)take_pass(self);
}

void facts_write_failure(run_facts *self, const xarxa_progress *progress)
{
    char *message;
    /* A run with nothing to show leaves its folder free for the next try. */
    if (!self->facts || self->run->state.epoch == 0)
        return;
    if (text_copy(&message, xarxa_error_message()) != XARXA_OK)
        return;
    self->validated = self->run->state.epoch; /* the validator may hold a pass that failed */
    if (json_put(self->facts, "error", json_text(message)) == XARXA_OK)
        (void)facts_write(self, progress);
    error_set("%s", message);
    free(message);
}
