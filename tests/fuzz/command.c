/* The target for the command line. An input is a command's name and then its words, a part each.
 * A command does not run as it was asked to, since its words could name any file or program. */
#include "fuzz.h"

#include "../../cli/command.h"
#include "conformance/conformance.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WORDS = 200 };

static bool has_tried_to_fork;

pid_t __wrap_fork(void); // NOLINT: the linker's name
pid_t __wrap_fork(void)  // NOLINT
{
    has_tried_to_fork = true;
    errno = EAGAIN;
    return -1;
}

/* For --vary and --launcher. It ends where its first run would start. */
static xarxa_status start_sweep(settings *parsed)
{
    parsed->out = "sweep";
    parsed->quiet = parsed->options.train.force = true;
    has_tried_to_fork = false;
    const xarxa_status status = sweep_command.run(parsed);
    return has_tried_to_fork ? XARXA_OK : status;
}

/* For --columns and --keep, with the model that seeds.py has trained. */
static xarxa_status predict_table(const settings *parsed)
{
    char *words[] = {"made", "table.csv", "--out=out.csv", "--threads=1", "--quiet", "--json"};
    settings own;
    REQUIRE_OK(settings_parse(&own, &predict_command, COUNT_OF(words), words));
    own.columns = parsed->columns;
    own.probabilities = parsed->probabilities;
    own.options.data.keep = parsed->options.data.keep;
    const xarxa_status status = predict_command.run(&own);
    settings_free(&own);
    return status;
}

/* For --ops, which is read before the device is looked for. */
static xarxa_status choose_ops(const settings *parsed)
{
    const xarxa_device_options absent = {XARXA_DEVICE_DEFAULTS, .name = "absent"};
    json_t *report;
    const xarxa_status status =
        conformance_run(&report, &(conformance_options){.device = &absent, .ops = parsed->ops});
    REQUIRE(status == XARXA_ERROR_USAGE);
    return text_starts_with(xarxa_error_message(), "`ops`") ? status : XARXA_OK;
}

static xarxa_status use_settings(settings *parsed, const command *chosen)
{
    char *quoted;
    REQUIRE_OK(command_text(&quoted, chosen->name, parsed));
    free(quoted);
    if (chosen == &sweep_command)
        return start_sweep(parsed);
    if (chosen == &predict_command)
        return predict_table(parsed);
    return chosen == &check_command ? choose_ops(parsed) : XARXA_OK;
}

static xarxa_status parse(int count, char **words)
{
    const command *const *chosen = commands;
    while (*chosen && strcmp((*chosen)->name, words[0]) != 0)
        chosen++;
    if (!*chosen)
        return NOT_OURS;
    settings parsed;
    xarxa_status status = settings_parse(&parsed, *chosen, count - 1, words + 1);
    if (status == XARXA_OK)
        status = use_settings(&parsed, *chosen);
    settings_free(&parsed);
    return status;
}

xarxa_status fuzz_command(fuzz_input input)
{
    char *words[MOST_WORDS];
    int count = 0;
    do
        words[count++] = fuzz_text(fuzz_take_part(&input));
    while (input.size > 0 && count < MOST_WORDS);
    const xarxa_status status = parse(count, words);
    while (count > 0)
        free(words[--count]);
    return status;
}
