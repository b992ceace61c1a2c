/* Names and ranks predictions, and writes them as a NumPy array or as JSON. */
#include "predictions.h"

#include <float.h>
#include <math.h>
#include <string.h>

int by_falling_score(const void *a, const void *b)
{
    const ranked_class *left = a, *right = b;
    if (left->score > right->score || left->score < right->score)
        return left->score > right->score ? -1 : 1;
    return left->class < right->class ? -1 : 1;
}

/* Whenever `ranks` is full it is sorted and halved, and most classes are then passed over by one
 * comparison with the last one kept. */
void predictions_rank(const predictions *self, const float *values)
{
    const size_t width = self->answers.width, top = self->top;
    ranked_class *ranks = self->ranks;
    float least = -INFINITY;
    size_t count = 0;
    for (size_t i = 0; i < MAX(width, 2); i++) {
        const float score = width > 1 ? values[i] : i ? values[0] : 1 - values[0];
        if (score <= least)
            continue;
        ranks[count++] = (ranked_class){i, score};
        if (count == 2 * top) {
            qsort(ranks, count, sizeof *ranks, by_falling_score);
            count = top;
            least = ranks[top - 1].score;
        }
    }
    qsort(ranks, count, sizeof *ranks, by_falling_score);
    /* A model fitted with `mse` can stray a little past either end. */
    for (size_t i = 0; i < top; i++)
        ranks[i].score = ranks[i].score < 0 ? 0 : ranks[i].score > 1 ? 1 : ranks[i].score;
}

const char *predictions_class(const predictions *self, size_t index, short_text *storage)
{
    return self->names ? json_string_value(json_array_get(self->names, index))
                       : inspect_output_name(self->answers.model, index, storage);
}

const char *predictions_column(const predictions *self, size_t index, short_text *storage)
{
    const answers *all = &self->answers;
    const size_t classes = xarxa_model_class_count(all->model);
    if (self->verdict != VERDICT_NONE)
        return self->verdict == VERDICT_LABELS ? predictions_class(self, index, storage) : "error";
    if (!all->raw && classes > 0) /* a lone output is the probability of the second of two */
        return predictions_class(self, all->width > 1 ? index : 1, storage);
    const bool is_feature = all->settings->options.predictor.layer != NULL;
    const bool is_class = !is_feature && classes == all->width;
    if ((is_class || !all->raw) && (self->names || xarxa_model_output_name(all->model, index)))
        return predictions_class(self, index, storage);
    snprintf(storage->text, sizeof storage->text, "%s_%zu", is_feature ? "feature" : "output",
             index);
    return storage->text;
}

size_t predictions_probability_count(const predictions *self)
{
    if (self->verdict == VERDICT_LABELS)
        return self->answers.width;
    return self->answers.settings->probabilities ? xarxa_model_class_count(self->answers.model) : 0;
}

/* A lone output is the probability of the second of two. One that was fitted with `mse` can stray a
 * little past either end. */
float predictions_probability(const predictions *self, const float *row, size_t class)
{
    const float share = self->answers.width > 1 || self->verdict == VERDICT_LABELS ? row[class]
                        : class                                                    ? row[0]
                                                                                   : 1 - row[0];
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

void predictions_write_npy_header(FILE *stream, size_t width, const char *sizes)
{
    enum { PREAMBLE = 10, HEADER = 128 - PREAMBLE };
    char header[HEADER];
    snprintf(header, sizeof header,
             "{'descr': '<f%zu', 'fortran_order': False, 'shape': (%.60s), }", width, sizes);
    fwrite((const unsigned char[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER, 0}, 1, PREAMBLE,
           stream);
    fprintf(stream, "%-*s\n", HEADER - 1, header);
}

static void write_npy_header(FILE *stream, const answers *block)
{
    char sizes[80], steps[24] = "";
    if (block->steps > 0)
        snprintf(steps, sizeof steps, "%zu, ", block->steps);
    snprintf(sizes, sizeof sizes, "%zu, %s%zu", answers_total(block), steps, block->width);
    predictions_write_npy_header(stream, block->offsets ? sizeof(double) : sizeof(float), sizes);
}

/* The count in the header is put right once the last input has been opened and read. */
xarxa_status predictions_write_npy(predictions *self, FILE *stream)
{
    const answers *block = &self->answers;
    if (block->first == 0)
        write_npy_header(stream, block);
    if (!block->offsets)
        fwrite(block->values, sizeof(float), block->count * answers_size(block), stream);
    for (size_t i = 0; block->offsets && i < block->count * answers_size(block); i++)
        fwrite(
            &(double){answers_value(block, block->values + i - i % block->width, i % block->width)},
            sizeof(double), 1, stream);
    if (block->first == 0 || !answers_are_done(block))
        return XARXA_OK;
    if (fseek(stream, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(block->settings->out, "go back to the header of");
    write_npy_header(stream, block);
    return XARXA_OK;
}

static xarxa_status write_row(const answers *block, FILE *stream, json_t *row, bool is_first)
{
    if (!row)
        return FAIL(XARXA_ERROR_MEMORY, "out of memory while building JSON");
    fputs(is_first ? "" : ", ", stream);
    json_dumpf(row, stream, block->offsets ? JSON_REAL_PRECISION(DBL_DECIMAL_DIG) : JSON_STYLE);
    json_decref(row);
    return XARXA_OK;
}

/* What --keep and --probabilities add. */
static xarxa_status extend_row(const predictions *self, json_t *row, size_t sample, int step)
{
    const answers *block = &self->answers;
    const char *cell = answers_name(block, sample);
    if (json_array_size(block->kept) > 0)
        TRY(json_put(row, "kept", json_object()));
    for (size_t i = 0; i < json_array_size(block->kept); i++) {
        cell += strlen(cell) + 1;
        TRY(json_put(json_object_get(row, "kept"),
                     json_string_value(json_array_get(block->kept, i)), json_text(cell)));
    }
    if (predictions_probability_count(self) > 0)
        TRY(json_put(row, "probabilities", json_object()));
    for (size_t i = 0; i < predictions_probability_count(self); i++) {
        short_text storage;
        TRY(json_put(
            json_object_get(row, "probabilities"), predictions_class(self, i, &storage),
            json_figure(predictions_probability(self, answers_row(block, sample, step), i))));
    }
    return XARXA_OK;
}

/* NULL when memory runs out. It takes over `result`, the keys that follow those of its place. */
static json_t *place_row(const predictions *self, size_t sample, int step, json_t *result)
{
    const answers *block = &self->answers;
    json_t *row = json_pack("{so}", "input", json_text(answers_name(block, sample)));
    const bool is_whole =
        (block->steps == 0 || json_put(row, "step", json_integer(step)) == XARXA_OK) &&
        json_object_update(row, result) == 0 &&
        (!block->forecasts ||
         json_object_update(row, json_array_get(block->forecasts, sample)) == 0) &&
        extend_row(self, row, sample, step) == XARXA_OK;
    json_decref(result);
    if (!is_whole)
        json_decref(row);
    return is_whole ? row : NULL;
}

static xarxa_status write_step(predictions *self, FILE *stream, size_t sample, int step)
{
    const answers *block = &self->answers;
    const float *row = answers_row(block, sample, step);
    const bool is_first = block->first + sample == 0 && step == 0;
    if (self->verdict != VERDICT_NONE)
        return write_row(block, stream, place_row(self, sample, step, verdict_describe(self, row)),
                         is_first);
    if (self->top == 0) {
        json_t *values = json_array();
        for (size_t i = 0; i < block->width; i++)
            if (json_push(values, json_figure(answers_value(block, row, i))) != XARXA_OK) {
                json_decref(values);
                return XARXA_ERROR_MEMORY;
            }
        return write_row(block, stream,
                         place_row(self, sample, step, json_pack("{so}", "values", values)),
                         is_first);
    }
    predictions_rank(self, row);
    for (size_t i = 0; i < self->top; i++) {
        short_text storage;
        const ranked_class *rank = &self->ranks[i];
        json_t *result =
            json_pack("{so so}", "class", json_text(predictions_class(self, rank->class, &storage)),
                      "probability", json_figure(rank->score));
        TRY(write_row(block, stream, place_row(self, sample, step, result), is_first && i == 0));
    }
    return XARXA_OK;
}

xarxa_status predictions_write_json(predictions *self, FILE *stream)
{
    const answers *block = &self->answers;
    if (block->first == 0)
        fputs("{\"predictions\": [", stream);
    for (size_t sample = 0; sample < block->count; sample++)
        for (int step = 0; step < block->lengths[sample]; step++)
            TRY(write_step(self, stream, sample, step));
    if (!answers_are_done(block))
        return XARXA_OK;
    fputs("], ", stream);
    return print_json_rest(json_pack("{sI}", "samples", (json_int_t)answers_total(block)));
}
