/* xarxa train: a new run, or the rest of an interrupted one. */
#include "base/file.h"
#include "cluster.h"
#include "command.h"
#include "hint.h"
#include "inspect/inspect.h"
#include "interrupt.h"
#include "progress.h"
#include "report/report.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const settings *settings;
    progress_display display;
    xarxa_data *data;
    xarxa_model *model;
    char *folder;
    json_t *result;
    xarxa_folds *folds;
    char *profile;
    bool has_started;
} training;

/* They wait for the start, so that whoever sees them can already stop the run with a checkpoint. */
static void print_first_notes(const training *self)
{
    if (!self->model)
        return;
    print_notes(self->settings, xarxa_data_notes(self->data));
    print_notes(self->settings, xarxa_model_notes(self->model));
}

static void on_progress(const xarxa_progress *progress, void *context)
{
    training *self = context;
    /* Until now there was nothing to save, and a signal could simply end the process. */
    if (progress->event == XARXA_EVENT_START) {
        interrupt_catch();
        self->has_started = true;
        print_first_notes(self);
        print_call_notes(self->settings);
    } else if (has_later_notes()) {
        progress_clear(&self->display);
        print_later_notes(self->settings);
    }
    if (!self->settings->quiet)
        progress_show(&self->display, progress);
    if (progress->event == XARXA_EVENT_FINISH) {
        self->result = describe_run(progress, self->folder);
        (void)text_copy(&self->profile, progress->profile);
    }
}

static void on_fold_progress(const xarxa_progress *progress, void *context)
{
    training *self = context;
    if (!self->settings->quiet && progress->event == XARXA_EVENT_STEPS)
        progress_show(&self->display, progress);
}

static void on_fold(const xarxa_folds *folds, void *context)
{
    training *self = context;
    progress_clear(&self->display);
    if (!self->settings->quiet)
        print_latest_fold(stderr, folds);
}

static xarxa_fold_options fold_options(const settings *settings, const xarxa_data_options *reading,
                                       const xarxa_train_options *options)
{
    return (xarxa_fold_options){XARXA_FOLD_DEFAULTS,
                                .path = settings->data_path,
                                .data = reading,
                                .network = settings->network,
                                .model = &settings->options.model,
                                .train = options,
                                .on_progress = on_fold_progress,
                                .on_fold = on_fold};
}

/* Runs that start together must not take one name. Any other failure is for the run to report. */
static bool claim_folder(const char *path)
{
    if (!job_speaks()) /* only the first rank writes */
        return true;
    (void)file_make_folder("runs");
    return mkdir(path, 0777) == 0 || errno != EEXIST;
}

/* runs/NAME-N, after the network if it has a name, else after the data. */
static xarxa_status choose_folder(char **folder, const settings *settings)
{
    const char *network = settings->network;
    const char *source = network && !strpbrk(network, " ;\n") ? network : settings->data_path;
    size_t end = strlen(source);
    while (end > 0 && source[end - 1] == '/')
        end--;
    while (end > 0 && source[end - 1] != '/')
        end--;
    const int length = (int)strcspn(source + end, "./");
    for (int number = 1;; number++) {
        TRY(length > 0 ? text_format(folder, "runs/%.*s-%d", length, source + end, number)
                       : text_format(folder, "runs/run-%d", number));
        if (claim_folder(*folder))
            return XARXA_OK;
        free(*folder);
    }
}

static xarxa_status start(training *self, xarxa_train_options *options)
{
    const settings *settings = self->settings;
    if (!settings->data_path)
        return FAIL(XARXA_ERROR_USAGE, "train needs --data PATH; for a first try, --data shapes");
    TRY(xarxa_check_train_options(options));
    if (!settings->options.train.folder)
        note_if_given(settings, "force", "without --out, a run gets a new folder");
    xarxa_data_options reading = settings->options.data;
    reading.loss = options_implied_loss(options);
    TRY(xarxa_data_open_for(&self->data, settings->data_path, &reading, settings->network,
                            &settings->options.model));
    TRY(xarxa_model_create_with(&self->model, settings->network, self->data,
                                &settings->options.model));
    const bool had_runs = file_exists("runs");
    TRY(settings->options.train.folder ? text_copy(&self->folder, settings->options.train.folder)
                                       : choose_folder(&self->folder, settings));
    options->folder = self->folder;
    if (job_speaks())
        hint_unused_gpu(settings);
    const xarxa_fold_options folding = fold_options(settings, &reading, options);
    const xarxa_status status =
        reading.folds > 0 ? xarxa_train_folds(&self->folds, self->model, self->data, &folding)
                          : xarxa_train(self->model, self->data, options);
    /* They are empty, and so go, only if the run was refused. */
    if (!settings->options.train.folder && job_speaks() && rmdir(self->folder) == 0 && !had_runs)
        (void)rmdir("runs");
    return status;
}

static xarxa_status resume(training *self, xarxa_train_options *options)
{
    const settings *settings = self->settings;
    for (int i = 0; i < settings->given_count; i++) {
        const option *given = settings->given[i];
        const bool is_path = strcmp(given->name, "data") == 0 || strcmp(given->name, "val") == 0;
        if (!given->is_resumable && !is_path)
            return FAIL(XARXA_ERROR_USAGE,
                        "--%s cannot change on --resume, which keeps the run's own options; for "
                        "others, start a new run with --weights %s",
                        given->name, settings->resume);
    }
    TRY(text_copy(&self->folder, settings->resume));
    options->data = settings->data_path;
    options->validation = settings->options.data.validation;
    const xarxa_fold_options folding = fold_options(settings, NULL, options);
    return xarxa_resume_folds(&self->folds, settings->resume, &folding);
}

static xarxa_status report_interruption(char *folder)
{
    char *words[] = {(char[]){"--resume"}, folder}, *line;
    TRY(command_text(&line, "train", &(settings){.words = words, .word_count = COUNT_OF(words)}));
    error_set("interrupted, with a checkpoint; go on with: %s", line);
    free(line);
    return XARXA_CANCELLED;
}

/* A resumed run's device may be its checkpoint's, and a rank's is its own share of the host. */
static xarxa_status add_run_profile(training *self)
{
    xarxa_device_options used = self->settings->options.device;
    used.name = text_at(self->result, "device");
    used.precision = text_at(self->result, "precision");
    used.threads = (int)number_at(self->result, "threads");
    return add_profile(self->result, self->profile, &used);
}

/* From the run's own facts, since the data and the recipe of a resumed run are not the command's to
 * see. */
static xarxa_status add_data_summary(training *self)
{
    json_t *facts;
    TRY(json_read_file(&facts, path_in(self->folder, RUN_FACTS_NAME).text, INT_MAX));
    json_object_update(self->result, json_object_get(json_object_get(facts, "data"), "summary"));
    json_object_set(self->result, "recipe", json_object_get(facts, "recipe"));
    json_object_set(self->result, "notes", json_object_get(facts, "notes"));
    if (self->folds)
        json_object_set(self->result, "folds", json_object_get(facts, "folds"));
    const xarxa_status status = inspect_add_run_labels(self->result, facts);
    json_decref(facts);
    return status;
}

static xarxa_status report(training *self, xarxa_status status)
{
    const settings *settings = self->settings;
    if (status != XARXA_OK && status != XARXA_CANCELLED)
        return status;
    if (status == XARXA_CANCELLED) /* perhaps only in a fold */
        (void)json_put(self->result, "stopped_by", json_string("interrupted"));
    if (self->profile && job_speaks())
        TRY(add_run_profile(self));
    if ((settings->json || !isnan(number_at(self->result, "val_f1"))) && job_speaks())
        TRY(add_data_summary(self));
    if (settings->json)
        TRY(print_json(json_incref(self->result)));
    if (status == XARXA_CANCELLED)
        return report_interruption(self->folder);
    if (!settings->json)
        print_run(self->result);
    if (!settings->json && self->folds)
        print_folds(self->folds);
    return XARXA_OK;
}

static xarxa_status run(const settings *given)
{
    settings own = *given;
    own.quiet |= !job_speaks();
    const settings *settings = &own;
    TRY(settings_expect_arguments(settings, 0, 0, NULL));
    training state = {.settings = settings, .display = progress_start()};
    xarxa_train_options options = settings->options.train;
    char *typed;
    TRY(command_text(&typed, "train", settings));
    options.command = typed;
    options.on_progress = on_progress;
    options.should_cancel = was_interrupted;
    options.context = &state;
    xarxa_status status = settings->resume ? resume(&state, &options) : start(&state, &options);
    if (!state.has_started) /* they may explain the refusal */
        print_first_notes(&state);
    progress_clear(&state.display);
    status = report(&state, status);
    xarxa_folds_free(state.folds);
    xarxa_model_free(state.model);
    xarxa_data_free(state.data);
    json_decref(state.result);
    free(state.profile);
    free(state.folder);
    free(typed);
    return status;
}

static const option_group own_group = {
    "Folder",
    (const option[]){
        {"resume", "DIR", OPTION_TEXT, SETTING(resume), "go on from this run's checkpoint",
         .is_resumable = true},
        {0},
    },
    SECTION_FOLDER,
};

static const option_group folds_group = {"Cross-validation", .section = SECTION_FOLDS};

const command train_command = {
    .name = "train",
    .summary = "train a network on data",
    .usage = "xarxa train --data PATH [--net NET] [--out DIR] [options]\n"
             "xarxa train --resume DIR [--epochs N | --steps N | --time SECONDS] [--data PATH]",
    .examples =
        "xarxa train --data shapes --epochs 3\n"
        "xarxa train --data mnist/ --net mlp-medium --out runs/digits\n"
        "xarxa train --data points.npz --net 'linear 64; tanh; linear outputs' --batch full\n"
        "xarxa train --resume runs/digits --epochs 20",
    .groups = (const option_group *const[]){&run_group, &own_group, &reading_group, &recipe_group,
                                            &folds_group, &device_group, &cluster_group,
                                            &measuring_group, &energy_group, &output_group, NULL},
    .run = run,
};
