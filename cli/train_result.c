/* The result of `xarxa train`, and of its folds: as JSON, and as text. */
#include "command.h"
#include "energy.h"
#include "report/report.h"

#include <math.h>
#include <string.h>

enum { LABELS_PRINTED = 20 };

json_t *describe_run(const xarxa_progress *progress, const char *folder)
{
    json_t *result = json_pack(
        "{si so so so so so so ss ss? ss si si sn ss so sb so so so so so so so so so sI sI}",
        "epochs", progress->epoch, "train_loss", json_figure(progress->train_loss), "val_loss",
        json_figure(progress->val_loss), "val_accuracy", json_figure(progress->val_accuracy),
        "val_rmse", json_figure(progress->val_rmse), "train_seconds",
        json_figure(progress->train_seconds), "samples_per_second",
        json_figure(progress->samples_per_second), "device", progress->device, "isa", progress->isa,
        "precision", progress->precision, "threads", progress->threads, "ranks", progress->ranks,
        "joules", "stopped_by", report_stop_names[progress->stop], "best_epoch",
        progress->best_epoch > 0 ? json_integer(progress->best_epoch) : json_null(),
        "validated_on_test", progress->validated_on_test, "out", json_text(folder),
        "val_baseline_rmse", json_figure(progress->val_baseline_rmse), "val_season_rmse",
        json_figure(progress->val_season_rmse), "val_iou", json_figure(progress->val_iou),
        "val_coverage", json_figure(progress->val_coverage), "val_f1",
        json_figure(progress->val_f1), "threshold", json_figure(progress->threshold), "season",
        progress->season > 0 ? json_integer(progress->season) : json_null(), "loss_scale",
        json_figure(progress->loss_scale), "skipped_steps", (json_int_t)progress->skipped_steps,
        "steps", (json_int_t)progress->step);
    (void)add_run_energy(result, progress);
    return result;
}

static void print_forecast_figures(const json_t *result)
{
    if (isnan(number_at(result, "val_baseline_rmse")))
        return;
    printf(" (repeating the last value: %#.4g", number_at(result, "val_baseline_rmse"));
    if (!isnan(number_at(result, "val_season_rmse")))
        printf("; the last season, of %.0f rows: %#.4g", number_at(result, "season"),
               number_at(result, "val_season_rmse"));
    putchar(')');
    if (!isnan(number_at(result, "val_coverage")))
        printf("\n%.1f%% of the values lie between the outermost quantiles",
               100 * number_at(result, "val_coverage"));
}

void print_run(const json_t *result)
{
    const char *reason = text_at(result, "stopped_by");
    const int epochs = (int)number_at(result, "epochs");
    const double steps = number_at(result, "steps");
    if (strcmp(reason, "steps") == 0 || strcmp(reason, "time") == 0)
        printf("trained %s step%s", text_count(steps).text, steps == 1 ? "" : "s");
    else
        printf("trained %d epoch%s", epochs, epochs == 1 ? "" : "s");
    printf(" in %s (%s samples/s)%s\n", duration_text(number_at(result, "train_seconds")).text,
           text_count(number_at(result, "samples_per_second")).text,
           strcmp(reason, "target-loss") == 0 ? ": the target loss is reached"
           : strcmp(reason, "patience") == 0  ? ": val_loss has stopped falling"
           : strcmp(reason, "time") == 0      ? ": the time is spent"
                                              : "");
    printf("train_loss %#.4g", number_at(result, "train_loss"));
    if (!isnan(number_at(result, "val_loss")))
        printf("  val_loss %#.4g", number_at(result, "val_loss"));
    if (!isnan(number_at(result, "val_accuracy")))
        printf("  val_accuracy %.2f%%", 100 * number_at(result, "val_accuracy"));
    if (!isnan(number_at(result, "val_f1")))
        printf("  val_f1 %.2f%%", 100 * number_at(result, "val_f1"));
    if (!isnan(number_at(result, "val_iou")))
        printf("  val_iou %.4f", number_at(result, "val_iou"));
    if (!isnan(number_at(result, "val_rmse")))
        printf("  val_rmse %#.4g", number_at(result, "val_rmse"));
    print_forecast_figures(result);
    putchar('\n');
    if (!isnan(number_at(result, "threshold")))
        printf("threshold %#.4g: predict calls a sample with a greater error an anomaly\n",
               number_at(result, "threshold"));
    const double skipped = number_at(result, "skipped_steps");
    if (!isnan(number_at(result, "loss_scale")))
        printf("loss scale %.8g; %s step%s skipped for overflow\n", number_at(result, "loss_scale"),
               text_count(skipped).text, skipped == 1 ? "" : "s");
    print_energy(stdout, result);
    printf("saved ");
    print_text(stdout, text_at(result, "out"));
    printf("/model.safetensors and report.html\n");
    if (!isnan(number_at(result, "best_epoch")))
        printf("best.safetensors is epoch %.0f, which had the lowest val_loss%s\n",
               number_at(result, "best_epoch"),
               json_is_true(json_object_get(result, "validated_on_test")) ? " on the test part"
                                                                          : "");
    print_labels(result, LABELS_PRINTED);
    print_profile(stdout, result);
}

static void print_figure(FILE *stream, const char *name, double value, double deviation,
                         bool is_share)
{
    if (isnan(value))
        return;
    if (is_share)
        fprintf(stream, "  %s %.2f%%", name, 100 * value);
    else
        fprintf(stream, "  %s %#.4g", name, value);
    if (!isnan(deviation))
        fprintf(stream, is_share ? " ± %.2f" : " ± %.2g", (is_share ? 100 : 1) * deviation);
}

static void print_line(FILE *stream, const xarxa_fold_figures *value,
                       const xarxa_fold_figures *deviation)
{
    print_figure(stream, "loss", value->loss, deviation->loss, false);
    print_figure(stream, "accuracy", value->accuracy, deviation->accuracy, true);
    print_figure(stream, "F1", value->f1, deviation->f1, true);
    print_figure(stream, "IoU", value->iou, deviation->iou, false);
    print_figure(stream, "AUC", value->auc, deviation->auc, false);
    print_figure(stream, "RMSE", value->rmse, deviation->rmse, false);
    print_figure(stream, "MAE", value->mae, deviation->mae, false);
    print_figure(stream, "R²", value->r2, deviation->r2, false);
    fputc('\n', stream);
}

void print_latest_fold(FILE *stream, const xarxa_folds *folds)
{
    static const xarxa_fold_figures none = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    fprintf(stream, "fold %d/%d", folds->finished, folds->count);
    print_line(stream, &folds->each[folds->finished - 1], &none);
}

void print_folds(const xarxa_folds *folds)
{
    printf("over %d folds:", folds->finished);
    print_line(stdout, &folds->mean, &folds->deviation);
}
