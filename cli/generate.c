/* xarxa generate: text from a model of text, printed as it comes. */
#include "base/system.h"
#include "command.h"
#include "interrupt.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TOKENS = 500 };

/* The eye sees no delay, and a small model is spared a system call for each character. */
static const double flush_seconds = 0.02;

typedef struct {
    const settings *settings;
    bool is_terminal, reader_has_gone;
    double flushed;
    text_builder kept; /* for the JSON */
    int tokens;
    double seconds;
} writing;

/* A reader that leaves, as `head` does, has all that it wants. */
static xarxa_status check_written(writing *self, bool is_written)
{
    if (is_written)
        return XARXA_OK;
    if (errno != EPIPE)
        return FAIL(XARXA_ERROR_IO, "cannot write to standard output: %s", strerror(errno));
    self->reader_has_gone = true;
    clearerr(stdout);
    return XARXA_OK;
}

static xarxa_status flush(writing *self)
{
    self->flushed = system_seconds();
    return check_written(self, fflush(stdout) == 0);
}

/* A model knows whatever characters its text had, and a terminal would obey some of them. */
static xarxa_status put(writing *self, const char *character)
{
    if (self->settings->json)
        return text_append(&self->kept, "%s", character);
    if (self->is_terminal && *character != '\n' && *character != '\t')
        print_text(stdout, character);
    else
        TRY(check_written(self, fputs(character, stdout) != EOF));
    return system_seconds() - self->flushed >= flush_seconds ? flush(self) : XARXA_OK;
}

static xarxa_status write_text(writing *self, xarxa_generator *generator)
{
    const settings *settings = self->settings;
    const int wanted = settings->tokens > 0 ? settings->tokens : DEFAULT_TOKENS;
    const char *prompt = settings->options.generator.prompt, *character = "";
    if (prompt && !settings->json)
        TRY(check_written(self, fputs(prompt, stdout) != EOF));
    const double start = system_seconds();
    for (; self->tokens < wanted && !self->reader_has_gone && interrupt_signal() == 0;
         self->tokens++) {
        TRY(xarxa_generator_next(generator, &character));
        TRY(put(self, character));
    }
    self->seconds = system_seconds() - start;
    if (self->is_terminal && !settings->json && *character != '\n')
        putchar('\n');
    return flush(self);
}

static xarxa_status report(const writing *self)
{
    const settings *settings = self->settings;
    print_later_notes(settings);
    if (settings->json)
        TRY(print_json(
            json_pack("{so so si so so}", "prompt", json_text(settings->options.generator.prompt),
                      "text", json_text(self->kept.text ? self->kept.text : ""), "tokens",
                      self->tokens, "seconds", json_figure(self->seconds), "tokens_per_second",
                      json_figure(self->seconds > 0 ? self->tokens / self->seconds : NAN))));
    if (interrupt_signal() != 0)
        return FAIL(XARXA_CANCELLED, "interrupted after %s characters",
                    text_count(self->tokens).text);
    return XARXA_OK;
}

static xarxa_status generate(writing *self, const xarxa_model *model)
{
    xarxa_generator *generator;
    TRY(xarxa_generator_create(&generator, model, &self->settings->options.generator));
    print_call_notes(self->settings);
    interrupt_catch();
    const xarxa_status status = write_text(self, generator);
    xarxa_generator_free(generator);
    return status == XARXA_OK ? report(self) : status;
}

static xarxa_status run(const settings *settings)
{
    if (settings->argument_count > 1)
        return FAIL(XARXA_ERROR_USAGE,
                    "unexpected argument '%s'; a text to write on from goes in --prompt 'TEXT'",
                    settings->arguments[1]);
    xarxa_model *model;
    int used;
    TRY(load_model(&model, &used, settings, NULL));
    writing state = {settings, .is_terminal = isatty(STDOUT_FILENO)};
    const xarxa_status status = generate(&state, model);
    free(state.kept.text);
    xarxa_model_free(model);
    return status;
}

static const option_group own_group = {
    "Text",
    (const option[]){
        {"tokens", "N", OPTION_COUNT, SETTING(tokens), "characters to write [500]"},
        {"seed", "N", OPTION_INTEGER, .places = {PLACE(generator, seed)},
         "another gives another text [0]"},
        {0},
    },
    SECTION_GENERATING,
};

const command generate_command = {
    .name = "generate",
    .summary = "write text with a model that was trained on text",
    .usage = "xarxa generate MODEL [--prompt TEXT] [--tokens N] [options]",
    .examples = "xarxa generate runs/plays --prompt 'ROMEO:' --tokens 300\n"
                "xarxa generate runs/plays --temperature 0.8 --top 20 --seed 7",
    .groups = (const option_group *const[]){&own_group, &device_group, &output_group, NULL},
    .run = run,
};
