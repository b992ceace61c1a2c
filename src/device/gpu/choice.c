/* Chooses how an op runs. No card has been known to run any of this, so nothing but the plain
 * kernels is trusted: a fast kernel or a library's algorithm must first give their results on this
 * card and shape, and be faster. The outcome is kept in the user's cache, and in checkpoints. */
#include "device/gpu/lowering.h"
#include "device/gpu/trial.h"

#include "base/json.h"
#include "base/message.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OFFERS = 3 };

static const gpu_choice plain = {.is_fast = false, .offer = NO_LIBRARY};

xarxa_status gpu_start_choosing(gpu *self, const xarxa_device_options *options)
{
    const char *setting = getenv("XARXA_GPU_KERNELS");
    int policy;
    TRY(text_choose(&policy, setting && *setting ? setting : NULL,
                    (const char *const[]){"auto", "plain", "fast", "tensor", NULL},
                    "XARXA_GPU_KERNELS"));
    /* Programs that are written for another device must not depend on this one's timings. */
    const bool is_offline = options->write_kernels || options->load_kernels;
    self->policy = is_offline && policy == KERNELS_AUTO ? KERNELS_PLAIN : (kernel_policy)policy;
    self->tf32 = options->tf32;
    self->multiprocessors = 132;
    self->device.choices = json_object();
    return self->device.choices ? XARXA_OK : FAIL(XARXA_ERROR_MEMORY, "out of memory");
}

void gpu_stop_choosing(gpu *self)
{
    json_decref(self->device.choices);
}

/* ---- Remembering ---- */

static uint64_t hash_more(uint64_t hash, const void *bytes, size_t size)
{
    return random_at(hash, gpu_hash(bytes, size));
}

/* A library's size stands for its version. */
static uint64_t hash_kernels(const device *self)
{
    uint64_t hash = gpu_hash(xarxa_version(), strlen(xarxa_version()));
    for (const gpu_source *file = gpu_sources; file->name; file++)
        hash = hash_more(hash, file->text, strlen(file->text));
    json_t *libraries = json_array();
    if (self->kind->list_libraries)
        (void)self->kind->list_libraries(self, libraries);
    for (size_t i = 0; i < json_array_size(libraries); i++) {
        const char *path = json_string_value(json_object_get(json_array_get(libraries, i), "file"));
        struct stat facts;
        if (path && stat(path, &facts) == 0)
            hash = random_at(hash, (uint64_t)facts.st_size);
    }
    json_decref(libraries);
    return hash;
}

/* Of all that the outcome of a trial depends on. */
static short_text name_of(gpu *self, const op *chosen_for, bool has_library)
{
    if (self->kernels_hash == 0)
        self->kernels_hash = hash_kernels(&self->device);
    op_arguments numbers = gpu_arguments_of(chosen_for);
    for (size_t i = 0; i < COUNT_OF(numbers.offsets); i++)
        numbers.offsets[i] %= has_library ? SCRATCH_ALIGNMENT : 1;
    const uint64_t facts[] = {
        chosen_for->kind,
        op_precision(chosen_for),
        op_is_conv(chosen_for) && !is_dense(chosen_for) ? (uint64_t)chosen_for->groups : 0,
        has_library,
        self->libraries_take_all,
        self->tf32,
        self->policy,
        (uint64_t)self->block_size,
        self->software};
    uint64_t hash =
        hash_more(self->kernels_hash, self->device.hardware, strlen(self->device.hardware));
    hash = hash_more(hash_more(hash, &numbers, sizeof numbers), facts, sizeof facts);
    short_text name;
    snprintf(name.text, sizeof name.text, "choice-%016" PRIx64, hash);
    return name;
}

/* A choice is stored as one digit. */
static int number_of(gpu_choice self)
{
    return 2 * (self.offer + 1) + self.is_fast;
}

static bool read_number(gpu_choice *choice, long long number)
{
    *choice = (gpu_choice){.is_fast = number % 2 == 1, .offer = (int)(number / 2 - 1)};
    return number >= 0 && number < 2LL * (MOST_OFFERS + 1);
}

/* In the cache, while a first trial is going on, and a second. */
enum { BEGUN = '?', BEGUN_AGAIN = '!' };

static char cached(const char *name)
{
    file_contents file = {0};
    const char found =
        file_read(&file, gpu_cache_path(name).text, 1) == XARXA_OK ? (char)file.bytes[0] : '\0';
    free(file.bytes);
    return found;
}

static bool recall(const gpu *self, gpu_choice *choice, const char *name)
{
    const json_t *known = json_object_get(self->device.choices, name);
    return (json_is_integer(known) && read_number(choice, json_integer_value(known))) ||
           read_number(choice, cached(name) - '0');
}

/* The cache only saves time, so a failure to write it is passed over. */
static void cache(const char *name, int character)
{
    const path_text path = gpu_cache_path(name);
    if (path.text[0])
        (void)file_replace_bytes(path.text, &(char){(char)character}, 1);
}

/* ---- Trying ---- */

typedef struct {
    gpu_trial trial;
    gpu_choice best;
    double seconds;
    bool lacked_room;
} selection;

static void warn(const selection *self, const char *algorithm, const char *fault,
                 const char *detail)
{
    const op *tried = &self->trial.tried;
    call_note(WARNING "layer %s, %s: %s %s %s on device %s, and is not used; please report this, "
                      "with the output of gpu-check\n",
              tried->layer, op_name(tried->kind), algorithm, fault, detail,
              self->trial.gpu->device.name);
}

/* A failure that the device survives only rules the choice out. */
static xarxa_status try_choice(selection *self, gpu_choice choice, bool *exists)
{
    gpu_verdict verdict = {0};
    const xarxa_status status = gpu_trial_run(&self->trial, &verdict, choice);
    *exists = verdict.algorithm != NULL;
    if (status == XARXA_ERROR_DEVICE) {
        message_text cause;
        snprintf(cause.text, sizeof cause.text, "(%.*s)",
                 (int)MIN(strcspn(xarxa_error_message(), "\n"), 200), xarxa_error_message());
        TRY(gpu_wait(&self->trial.gpu->device));
        warn(self, *exists ? verdict.algorithm : "a fast kernel", "fails", cause.text);
        return XARXA_OK;
    }
    self->lacked_room |= status == XARXA_ERROR_MEMORY;
    if (status != XARXA_OK || !*exists)
        return status == XARXA_ERROR_MEMORY ? XARXA_OK : status;
    if (verdict.differs) {
        warn(self, verdict.algorithm, "gives a wrong", verdict.differs);
    } else if (verdict.seconds < self->seconds) {
        self->best = choice;
        self->seconds = verdict.seconds;
    }
    return XARXA_OK;
}

/* A library that was asked for by name has only to be right. */
static xarxa_status try_choices(selection *self, bool has_fast, bool has_library)
{
    bool exists = has_library;
    for (int offer = 0; exists && offer < MOST_OFFERS; offer++)
        TRY(try_choice(self, (gpu_choice){has_fast, offer}, &exists));
    if (self->best.offer != NO_LIBRARY && self->trial.gpu->libraries_take_all)
        return XARXA_OK;
    if (has_fast)
        TRY(try_choice(self, (gpu_choice){true, NO_LIBRARY}, &exists));
    if (self->trial.plain_seconds < self->seconds)
        self->best = plain;
    return XARXA_OK;
}

/* A run may end in a trial through a kernel's fault, or be interrupted. So it takes two such ends
 * to rule the fast kernels out, unless the device itself reports the fault. */
static xarxa_status try_all(gpu *self, gpu_choice *choice, const op *chosen_for, const char *name,
                            gpu_choice guess)
{
    const char earlier = cached(name);
    *choice = plain;
    if (earlier == BEGUN_AGAIN) {
        call_note(
            WARNING
            "layer %s, %s: two runs have ended in the trial of its fast kernels, so it takes the "
            "plain ones; to try again, delete %s\n",
            chosen_for->layer, op_name(chosen_for->kind), gpu_cache_path(name).text);
        return XARXA_OK;
    }
    selection found = {.best = plain, .seconds = INFINITY};
    xarxa_status status = gpu_trial_open(&found.trial, self, chosen_for);
    if (status == XARXA_OK) {
        cache(name, earlier == BEGUN ? BEGUN_AGAIN : BEGUN);
        status = try_choices(&found, guess.is_fast, guess.offer != NO_LIBRARY);
        cache(name,
              found.lacked_room ? ' ' : '0' + number_of(status == XARXA_OK ? found.best : plain));
        if (status != XARXA_OK)
            error_append(
                "; this was in the trial of a fast kernel, and the next run will do without it");
    } else if (status == XARXA_ERROR_MEMORY) {
        found.lacked_room = true;
        status = XARXA_OK;
    }
    if (found.lacked_room)
        call_note("layer %s, %s: device %s has no room to try all its kernels, and may take slower "
                  "ones\n",
                  chosen_for->layer, op_name(chosen_for->kind), self->device.name);
    gpu_trial_close(&found.trial);
    *choice = found.best;
    return status;
}

/* Returns whether the guess must stand trial. */
static bool guess_for(const gpu *self, gpu_choice *guess, const op *chosen_for)
{
    const bool is_forced = self->policy == KERNELS_FAST || self->policy == KERNELS_TENSOR;
    const bool has_library = suits_library(chosen_for) && library_for(self, chosen_for);
    guess->is_fast = has_fast_kernels(chosen_for) &&
                     (is_forced || (self->policy == KERNELS_AUTO && is_large(chosen_for)));
    guess->offer = has_library ? 0 : NO_LIBRARY;
    return !is_forced && !self->device.skips_trials && (guess->is_fast || has_library);
}

/* One process at a time, so that ranks and a sweep's runs choose alike, and do not disturb each
 * other's timings. */
static xarxa_status recall_or_try(gpu *self, gpu_choice *choice, const op *chosen_for,
                                  const char *name)
{
    bool is_taken;
    const int lock = file_lock_folder(gpu_cache_path(".").text, true, &is_taken);
    const gpu_choice guess = *choice;
    const xarxa_status status =
        recall(self, choice, name) ? XARXA_OK : try_all(self, choice, chosen_for, name, guess);
    if (lock >= 0)
        close(lock);
    return status;
}

int gpu_list_candidates(gpu *self, gpu_choice candidates[2], const op *chosen_for)
{
    gpu_choice guess;
    const bool is_tried = guess_for(self, &guess, chosen_for);
    const bool has_library = guess.offer != NO_LIBRARY;
    if (is_tried ? recall(self, candidates, name_of(self, chosen_for, has_library).text)
                 : has_library)
        return 0;
    candidates[0] =
        (gpu_choice){guess.is_fast && !(has_library && self->libraries_take_all), NO_LIBRARY};
    candidates[1] = plain;
    return is_tried ? 2 : 1;
}

xarxa_status gpu_choose(gpu *self, gpu_choice *choice, const op *chosen_for)
{
    if (!guess_for(self, choice, chosen_for))
        return XARXA_OK;
    const gpu_choice guess = *choice;
    const short_text name = name_of(self, chosen_for, guess.offer != NO_LIBRARY);
    TRY(recall_or_try(self, choice, chosen_for, name.text));
    choice->is_fast &= guess.is_fast;
    choice->offer = guess.offer == NO_LIBRARY ? NO_LIBRARY : choice->offer;
    return json_put(self->device.choices, name.text, json_integer(number_of(*choice)));
}
