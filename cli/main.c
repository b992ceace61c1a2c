/* The xarxa command: finds the subcommand, runs it, and turns its status into an exit status. */
#include "cluster.h"
#include "command.h"
#include "interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

const command *const commands[] = {
    &train_command,   &eval_command,  &predict_command, &generate_command,   &info_command,
    &export_command,  &bench_command, &sweep_command,   &report_command,     &filter_command,
    &devices_command, &check_command, &manual_command,  &completion_command, NULL,
};

enum { EXIT_USAGE = 2, EXIT_SIGNAL_BASE = 128 };

static void print_overview(FILE *stream)
{
    fputs("xarxa trains and runs neural networks.\n\nUsage:\n  xarxa COMMAND [options]\n\n"
          "Commands:\n",
          stream);
    for (const command *const *each = commands; *each; each++)
        fprintf(stream, "  %-12s%s\n", (*each)->name, (*each)->summary);
    fputs("\nExamples:\n"
          "  xarxa train --data shapes --epochs 3 --out runs/first\n"
          "  xarxa eval runs/first --data shapes\n"
          "\n'xarxa COMMAND --help' has each command's options; 'xarxa --version' the version.\n",
          stream);
}

static xarxa_status find_command(const command **found, const char *name)
{
    suggestion closest = {.word = name};
    for (const command *const *each = commands; *each; each++) {
        *found = *each;
        if (strcmp(name, (*each)->name) == 0)
            return XARXA_OK;
        suggestion_consider(&closest, (*each)->name);
    }
    error_set("unknown command '%s'", name);
    if (!suggestion_offer(&closest))
        error_append("; 'xarxa --help' lists them");
    return XARXA_ERROR_USAGE;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static xarxa_status dispatch(int count, char **words)
{
    if (strcmp(words[0], "--version") == 0) {
        printf("xarxa %s\n", xarxa_version());
        return XARXA_OK;
    }
    bool help = asks_for_help(words[0]) || strcmp(words[0], "help") == 0;
    if (help && count == 1) {
        print_overview(stdout);
        return XARXA_OK;
    }
    const command *chosen;
    TRY(find_command(&chosen, words[help ? 1 : 0]));
    for (int i = 1; i < count && strcmp(words[i], "--") != 0; i++)
        help |= asks_for_help(words[i]);
    if (help) {
        print_help(chosen);
        return XARXA_OK;
    }
    /* Training goes on when nobody reads its notes any more. */
    if (chosen == &train_command || chosen == &sweep_command)
        signal(SIGPIPE, SIG_IGN);
    if (chosen == &train_command)
        TRY(job_join());
    settings parsed;
    xarxa_status status = settings_parse(&parsed, chosen, count - 1, words + 1);
    /* Pictures are decoded before there is a device, on OpenMP's default team. */
    if (status == XARXA_OK && parsed.options.device.threads > 0)
        omp_set_num_threads(MIN(parsed.options.device.threads, omp_get_num_procs()));
    if (status == XARXA_OK)
        status = chosen->run(&parsed);
    settings_free(&parsed);
    return status;
}

static void print_error(void)
{
    fputs("xarxa: ", stderr);
    for (const char *letter = xarxa_error_message(); *letter; letter++)
        fputc((*letter > 0 && *letter < ' ' && *letter != '\n') || *letter == 0x7F ? '?' : *letter,
              stderr);
    fputc('\n', stderr);
}

static int exit_status(xarxa_status status)
{
    if (status == XARXA_OK)
        return EXIT_SUCCESS;
    if (status == XARXA_CANCELLED && interrupt_signal() != 0)
        return EXIT_SIGNAL_BASE + interrupt_signal();
    return status == XARXA_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

/* The first files that we open would otherwise take a closed stream's number, and get its text.
 * Writing to a stream that was closed still fails. */
static xarxa_status occupy_closed_streams(void)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        const char *path = number == STDIN_FILENO ? "/dev/null" : "/dev/full";
        if (fcntl(number, F_GETFD) < 0 && open(path, O_RDONLY) < 0)
            return FAIL_SYSTEM(path, "open");
    }
    return XARXA_OK;
}

static xarxa_status finish_output(void)
{
    if (fflush(stdout) != 0)
        return FAIL(XARXA_ERROR_IO, "cannot write to standard output: %s", strerror(errno));
    /* The cause of an earlier failure is no longer known. */
    return ferror(stdout) ? FAIL(XARXA_ERROR_IO, "cannot write to standard output") : XARXA_OK;
}

int main(int count, char **words)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    message_set_speller(spell_as_flag);
    signal(SIGXFSZ, SIG_IGN); /* a file past `ulimit -f` is then an ordinary failure to write */
    xarxa_status status = occupy_closed_streams();
    if (status == XARXA_OK)
        status = dispatch(count - 1, words + 1);
    if (status == XARXA_OK)
        status = finish_output();
    else
        fflush(stdout); /* so that the message comes last */
    return job_end(exit_status(status), print_error);
}
