/* Looking at networks, models, data and devices without training or running anything on them. */
#ifndef XARXA_INSPECT_INSPECT_H
#define XARXA_INSPECT_INSPECT_H

#include "base/text.h"

#include <jansson.h>
#include <stdio.h>

/* ---- subject.c ---- */

typedef enum { SUBJECT_NETWORK, SUBJECT_MODEL, SUBJECT_DATA } subject_kind;

/* What a path or a name stands for, by its content. */
subject_kind inspect_subject(const char *argument);

/* Opens data with no model in mind: nothing is split off. `network`, which may be NULL, says
 * whether arrays are sequences. */
xarxa_status inspect_open_data(xarxa_data **data, const char *path,
                               const xarxa_data_options *options, const char *network);

/* As xarxa_data_open_for(), but to evaluate that model on: nothing is split off. */
xarxa_status inspect_open_data_for(xarxa_data **data, const char *path,
                                   const xarxa_data_options *options, const char *network,
                                   const xarxa_model_options *model_options);

/* As xarxa_model_open_inputs(), but a large table comes in pieces. While `*rest`, which starts as
 * NULL, is not that again, a call gives the same path's next piece, or NULL if no row was left. */
typedef struct table_pieces table_pieces;
xarxa_status inspect_open_inputs(xarxa_data **data, table_pieces **rest, const xarxa_model *model,
                                 const char *path, const xarxa_data_options *options);
void inspect_free_pieces(table_pieces *rest);

/* Reads a list of names, one a line, into an array for the caller to release. */
xarxa_status inspect_read_names(json_t **names, const char *path);

/* ---- model.c, data.c, devices.c ---- */

/* The built-in networks' names, and NULL after the last. */
const char *inspect_builtin_network(size_t index);

/* These give a JSON object for the caller to release, after a failure too; docs/commands.md has
 * the keys. */
xarxa_status inspect_model(json_t **facts, const xarxa_model *model, int batch,
                           const char *precision);
xarxa_status inspect_data(json_t **facts, const xarxa_data *data);
xarxa_status inspect_devices(json_t **facts);

/* ---- evaluation.c ---- */

/* The name of an output, or its number. */
const char *inspect_output_name(const xarxa_model *model, size_t index, short_text *storage);

/* The facts of `eval`, likewise, with nulls for the figures that do not apply. */
xarxa_status inspect_evaluation(json_t **facts, const xarxa_evaluation *result,
                                const xarxa_model *model);
xarxa_status inspect_add_importance(json_t *facts, const xarxa_importance *importance);

/* Adds `labels` to the result of `train`, from the run's facts. */
xarxa_status inspect_add_run_labels(json_t *result, const json_t *facts);

/* ---- forecast.c ---- */

bool inspect_is_series_model(const xarxa_model *model);

/* As quantiles_name_targets(). */
xarxa_status inspect_target_names(json_t **names, const xarxa_model *model);

/* Of a series, {"time", "targets", "series", "quantiles", "horizon"}: the names of its columns and
 * of its quantiles. NULL for other data. The caller releases it, as it does the next. */
xarxa_status inspect_series(json_t **facts, const xarxa_data *data);

/* Of one of its samples, {"series": {name: value}, "dates": [...]}, each where the data has such.
 */
xarxa_status inspect_forecast(json_t **facts, const xarxa_data *data, size_t index);

/* ---- masks.c ---- */

/* Whether it gives each pixel a class; and has one do so that has met no targets, if it can. */
bool inspect_segments(const xarxa_model *model);
void inspect_take_pixels(xarxa_model *model);

/* Whether there is a picture at `path` that is no predicted mask, and so may be a true one. */
bool inspect_is_foreign_picture(const char *path);

/* The rest is of sample `index` of the training part. A name for its mask, to be freed: without an
 * ending, and with the folders that lie between the data's and the picture. */
xarxa_status inspect_mask_name(char **name, const xarxa_data *data, size_t index);

/* Adds to `counts` the pixels that each class gets. */
xarxa_status inspect_count_pixels(size_t *counts, xarxa_predictor *predictor,
                                  const xarxa_data *data, size_t index);

/* Writes its values as C,H,W floats, from the stream's position to where it leaves that, and gives
 * those three sizes. */
xarxa_status inspect_write_pixels(FILE *stream, int64_t *sizes, xarxa_predictor *predictor,
                                  const xarxa_data *data, size_t index);

/* ---- peak.c ---- */

/* Measures what the device can do at best: {"gflops", "gflops_of", "gigabytes_per_second"}. */
xarxa_status inspect_peak(json_t **facts, const xarxa_device_options *options);

typedef struct {
    /* For xarxa_model_load(); or with `options`, for xarxa_model_create_with(). */
    const char *path, *network;
    const xarxa_data *data;
    const xarxa_model_options *options;

    /* For an ONNX graph with several outputs, or with an input of no fixed size. */
    const char *output, *samples;
    const xarxa_data_options *reading;
    bool has_targets;
} model_opening;

xarxa_status inspect_open_model(xarxa_model **model, const model_opening *how);

/* Whether the model is that of the graph's output which was asked for. */
bool inspect_has_chosen_output(const xarxa_model *model);

#endif
