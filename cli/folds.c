/* Prints the figures of a cross-validation. */
#include "command.h"

#include <math.h>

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
