/* Draws the progress bar, and prints each epoch's line. */
#include "progress.h"

#include "base/system.h"
#include "energy.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

progress_display progress_start(void)
{
    const char *terminal = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    const bool on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    return (progress_display){.on_terminal = on_terminal,
                              .coloured = on_terminal && !(no_colour && *no_colour)};
}

void progress_clear(progress_display *self)
{
    if (self->bar_is_shown)
        fputs("\r\033[K", stderr);
    self->bar_is_shown = false;
}

static void draw_bar(progress_display *self, const xarxa_progress *progress)
{
    enum { WIDEST = 24 };
    const int later_epochs = progress->epochs - progress->epoch - 1;
    const size_t length = later_epochs > 0 ? progress->samples : progress->last_samples;
    const double left = later_epochs * (double)progress->samples + (double)progress->last_samples -
                        (double)progress->position;
    char before[48], after[256];
    snprintf(before, sizeof before, "epoch %d/%d ", progress->epoch + 1, progress->epochs);
    snprintf(after, sizeof after, " loss %.4g  %s samples/s  %s left", progress->train_loss,
             text_count(progress->samples_per_second).text,
             duration_text(fmax(1, left / progress->samples_per_second)).text);

    /* A line that wraps cannot be drawn over. */
    struct winsize window = {0};
    const int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    const int room = MAX(columns - 3 - (int)strlen(before), 0);
    const int width = MAX(0, MIN(WIDEST, room - (int)strlen(after)));
    const int filled = (int)((size_t)width * MIN(progress->position, length) / length);
    fprintf(stderr, "\r%s[%s%.*s%s%*s]%.*s\033[K", before, self->coloured ? "\033[32m" : "", filled,
            "########################", self->coloured ? "\033[0m" : "", width - filled, "",
            room - width, after);
    self->bar_is_shown = true;
}

static void print_start(const xarxa_progress *progress)
{
    fprintf(stderr, "training on %s samples with %s (%s%s%s, %d thread%s)",
            text_count((double)progress->samples).text, progress->device,
            progress->isa ? progress->isa : "", progress->isa ? ", " : "", progress->precision,
            progress->threads, progress->threads == 1 ? "" : "s");
    if (progress->ranks > 1)
        fprintf(stderr, " on each of %d ranks", progress->ranks);
    fputc('\n', stderr);
}

static void print_epoch(const xarxa_progress *progress)
{
    fprintf(stderr, "epoch %d/%d  train_loss %#.4g", progress->epoch, progress->epochs,
            progress->train_loss);
    if (!isnan(progress->val_loss))
        fprintf(stderr, "  val_loss %#.4g", progress->val_loss);
    if (!isnan(progress->val_accuracy))
        fprintf(stderr, "  val_accuracy %.2f%%", 100 * progress->val_accuracy);
    if (!isnan(progress->val_f1))
        fprintf(stderr, "  val_f1 %.2f%%", 100 * progress->val_f1);
    if (!isnan(progress->val_iou))
        fprintf(stderr, "  val_iou %.4f", progress->val_iou);
    if (!isnan(progress->val_rmse))
        fprintf(stderr, "  val_rmse %#.4g", progress->val_rmse);
    if (progress->skipped_steps > 0)
        fprintf(stderr, "  skipped_steps %lld", (long long)progress->skipped_steps);
    if (!isnan(progress->joules))
        fprintf(stderr, "  %s so far", joules_text(progress->joules).text);
    fprintf(stderr, "  %s samples/s\n", text_count(progress->samples_per_second).text);
}

void progress_show(progress_display *self, const xarxa_progress *progress)
{
    if (progress->event == XARXA_EVENT_STEPS) {
        if (self->on_terminal)
            draw_bar(self, progress);
        return;
    }
    progress_clear(self);
    if (progress->event == XARXA_EVENT_START)
        print_start(progress);
    if (progress->event != XARXA_EVENT_EPOCH)
        return;
    /* Thousands of short epochs would scroll by unread, and slow a terminal down. */
    const double now = system_seconds();
    if (self->on_terminal && progress->epochs > 100 && progress->epoch < progress->epochs &&
        now - self->last_line < 0.25)
        return;
    self->last_line = now;
    print_epoch(progress);
}
