/* Permutation importance: how much worse a model does when a column's cells change places.
 *
 * The samples are copied once. One evaluator then serves every shuffle, which rewrites only its
 * column's fields. Those are as the table is stored, so a category or a date moves as a whole. */
#include "evaluate/importance.h"

#include "base/random.h"
#include "base/traps.h"
#include "data/stored.h"

#include <math.h>
#include <string.h>

enum { USUAL_REPEATS = 5, MOST_VALUES = 1 << 26 };

/* It starts zeroed but for the first two members, and is closed whether or not opening it worked.
 */
typedef struct {
    const xarxa_data *data;
    const xarxa_importance_options *options;
    const sample_set *source;
    uint32_t *rows;     /* each copy's, in `source` */
    uint32_t *shuffled; /* those that lend a column's cells */
    sample_set copy;    /* it shares what is not of one sample */
    stored_rows stored;
    data_part part;
    engine engine;
    evaluator evaluator;
} shuffler;

typedef struct {
    size_t first, count; /* in each row of a sample */
} field_range;

static void shuffler_close(shuffler *self)
{
    evaluator_close(&self->evaluator);
    engine_close(&self->engine);
    free(self->copy.inputs);
    free(self->copy.targets);
    free(self->copy.weights);
    free(self->stored.values);
    free(self->stored.starts);
    free(self->part.rows);
    free(self->rows);
    free(self->shuffled);
}

static uint64_t key_of(const shuffler *self, int purpose)
{
    return random_at(random_key((uint64_t)self->options->seed, STREAM_IMPORTANCE),
                     (uint64_t)purpose);
}

static xarxa_status choose_rows(shuffler *self, const data_part *whole)
{
    const size_t size = stored_fields(self->source) + sample_set_target_size(self->source);
    const size_t most =
        self->options->limit > 0 ? (size_t)self->options->limit : MAX(MOST_VALUES / size, 2);
    const size_t count = MIN(whole->count, most);
    if (count < 2)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: one sample cannot be shuffled; measure importance on more",
                    self->source->origin);
    TRY(ALLOCATE(self->rows, whole->count));
    TRY(ALLOCATE(self->shuffled, count));
    TRY(ALLOCATE(self->part.rows, count));
    memcpy(self->rows, whole->rows, whole->count * sizeof *self->rows);
    if (count < whole->count)
        random_shuffle(self->rows, whole->count, key_of(self, 0));
    for (self->part.samples = &self->copy; self->part.count < count; self->part.count++)
        self->part.rows[self->part.count] = (uint32_t)self->part.count;
    return XARXA_OK;
}

/* Windows no longer overlap in the copy, since each gets the column of another. */
static xarxa_status make_copy(shuffler *self)
{
    const sample_set *source = self->source;
    const size_t count = self->part.count, bytes = stored_fields(source) * type_size(source->type);
    const size_t targets = sample_set_target_size(source) * sizeof(float);
    sample_set *copy = &self->copy;
    *copy = *source;
    copy->count = count;
    copy->inputs = copy->targets = copy->weights = copy->last_values = NULL;
    copy->numbers = NULL;
    void *values = memory_allocate_aligned(count, bytes);
    if (source->rows) {
        self->stored = *source->rows;
        self->stored.count = count * source->rows->steps;
        self->stored.values = values;
        self->stored.starts = NULL;
        copy->rows = &self->stored;
    } else {
        copy->inputs = values;
    }
    if (!values || !(copy->targets = memory_allocate_aligned(count, targets)))
        return XARXA_ERROR_MEMORY;
    if (source->rows && source->rows->starts)
        TRY(ALLOCATE(self->stored.starts, count));
    if (source->weights)
        TRY(ALLOCATE(copy->weights, count));
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)values + i * bytes, stored_sample(source, self->rows[i]), bytes);
        memcpy((char *)copy->targets + i * targets, sample_set_numbers(source, self->rows[i]),
               targets);
        if (self->stored.starts)
            self->stored.starts[i] = (uint32_t)(i * self->stored.steps);
        if (copy->weights)
            copy->weights[i] = source->weights[self->rows[i]];
    }
    return sample_set_check_weights(copy);
}

static xarxa_status shuffler_open(shuffler *self, const xarxa_model *model)
{
    const data_part *whole = data_measured_part(self->data);
    const sample_set *source = self->source = whole->samples;
    if (model_reconstructs(model))
        return FAIL(XARXA_ERROR_USAGE, "importance is for a target, and an autoencoder has none; "
                                       "its evaluation has each input's error");
    const bool has_features = source->shape.kind == SHAPE_FLAT && source->tokens == 0;
    if (!stored_values(source) || source->target_steps > 0 ||
        !(has_features || self->data->column_fields))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: importance is of a table's columns or an array's features, and these "
                    "samples have neither",
                    source->origin);
    TRY(model_check_samples(model, source, true));
    TRY(choose_rows(self, whole));
    TRY(make_copy(self));
    TRY(engine_open(&self->engine, model, self->options->device, false));
    TRY(evaluator_open(&self->evaluator, &self->engine, &self->part, 8));
    return evaluator_run(&self->evaluator, &(cluster){.ranks = 1});
}

/* Gives each copy the column of the source's sample in `rows`. */
static void write_column(shuffler *self, field_range column, const uint32_t *rows)
{
    const sample_set *source = self->source;
    const size_t fields = stored_fields(source), size = type_size(source->type);
    const size_t width = source->rows ? source->rows->width : fields;
    char *to = stored_values(&self->copy);
    for (size_t i = 0; i < self->part.count; i++, to += fields * size) {
        const char *from = stored_sample(source, rows[i]);
        for (size_t field = column.first; field < fields; field += width)
            memcpy(to + field * size, from + field * size, column.count * size);
    }
}

/* Every column meets the same shuffles, so that chance does not tell them apart. */
static xarxa_status evaluate_shuffled(shuffler *self, field_range column, int repeat)
{
    memcpy(self->shuffled, self->rows, self->part.count * sizeof *self->rows);
    random_shuffle(self->shuffled, self->part.count, key_of(self, 1 + repeat));
    write_column(self, column, self->shuffled);
    const plan_data *placed = &self->evaluator.feed.data;
    if (!self->engine.device->shares_host_memory && !placed->staged)
        TRY(engine_upload(&self->engine, placed->samples, stored_values(&self->copy),
                          stored_count(&self->copy)));
    return evaluator_run(&self->evaluator, &(cluster){.ranks = 1});
}

static xarxa_status measure_column(xarxa_column_importance *result, shuffler *self,
                                   field_range column, const xarxa_evaluation *before)
{
    const xarxa_evaluation *after = &self->evaluator.result;
    const int repeats = self->options->repeats;
    double spread = 0;
    for (int i = 0; i < repeats; i++) {
        TRY(evaluate_shuffled(self, column, i));
        const double increase = after->loss - before->loss,
                     distance = increase - result->loss_increase;
        result->loss_increase += distance / (i + 1);
        spread += distance * (increase - result->loss_increase);
        result->accuracy_drop += (before->accuracy - after->accuracy) / repeats;
        result->rmse_increase += (after->rmse - before->rmse) / repeats;
    }
    result->deviation = repeats > 1 ? sqrt(spread / (repeats - 1)) : NAN;
    write_column(self, column, self->rows);
    return XARXA_OK;
}

static int by_falling_increase(const void *a, const void *b)
{
    const xarxa_column_importance *left = a, *right = b;
    const double first = isnan(left->loss_increase) ? INFINITY : left->loss_increase;
    const double second = isnan(right->loss_increase) ? INFINITY : right->loss_increase;
    return first != second ? (first < second) - (first > second) : strcmp(left->name, right->name);
}

static xarxa_status measure_columns(xarxa_importance *result, shuffler *self)
{
    const json_t *named = self->data->column_fields;
    const size_t count = named ? json_array_size(named) : stored_fields(self->source);
    const xarxa_evaluation before = self->evaluator.result;
    result->samples = self->part.count;
    TRY(ALLOCATE(result->columns, count));
    for (size_t i = 0; i < count; i++) {
        xarxa_column_importance *each = &result->columns[result->count++];
        const json_t *column = json_array_get(named, i);
        const field_range range = column ? (field_range){(size_t)number_at(column, "first"),
                                                         (size_t)number_at(column, "count")}
                                         : (field_range){i, 1};
        TRY(column ? text_copy(&each->name, text_at(column, "name"))
                   : text_format(&each->name, "input_%zu", i));
        TRY(measure_column(each, self, range, &before));
    }
    qsort(result->columns, count, sizeof *result->columns, by_falling_increase);
    return XARXA_OK;
}

xarxa_status importance_measure(xarxa_importance **result, const xarxa_model *model,
                                const xarxa_data *data, const xarxa_importance_options *options)
{
    TRY(ALLOCATE(*result, 1));
    shuffler state = {.data = data, .options = options};
    xarxa_status status = shuffler_open(&state, model);
    if (status == XARXA_OK)
        status = measure_columns(*result, &state);
    shuffler_close(&state);
    if (status != XARXA_OK) {
        xarxa_importance_free(*result);
        *result = NULL;
    }
    return status;
}

xarxa_status xarxa_measure_importance(xarxa_importance **importance, const xarxa_model *model,
                                      const xarxa_data *data,
                                      const xarxa_importance_options *options)
{
    HOLD_TRAPS();
    *importance = NULL;
    call_notes_start();
    xarxa_importance_options adopted;
    TRY(options_adopt(&adopted, sizeof adopted, options));
    if (adopted.repeats < 0 || adopted.limit < 0)
        return FAIL(XARXA_ERROR_USAGE, "the repeats and the `limit` must not be negative");
    adopted.repeats = adopted.repeats > 0 ? adopted.repeats : USUAL_REPEATS;
    return importance_measure(importance, model, data, &adopted);
}

void xarxa_importance_free(xarxa_importance *importance)
{
    if (!importance)
        return;
    for (size_t i = 0; i < importance->count; i++)
        free(importance->columns[i].name);
    free(importance->columns);
    free(importance);
}
