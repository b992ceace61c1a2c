/* Turns rows into inputs. A number is one; a category is one-hot; a date is its day, and its place
 * in the year, the week and the day as points on circles. What is missing or was never seen takes
 * the mean of the training rows, which says nothing either way; in a series, the row before it. */
#include "data/offsets.h"
#include "data/table/row_encoding.h"
#include "data/table/table.h"

enum { DATE_INPUTS = 5, TIME_INPUTS = 2 };

const double date_periods[] = {365.2425, 7, 1};

size_t column_input_count(const column *self)
{
    if (self->kind == KIND_DATE)
        return DATE_INPUTS + (self->has_time ? TIME_INPUTS : 0);
    return self->kind == KIND_CATEGORY ? self->categories.list.count : 1;
}

size_t column_field_count(const column *self)
{
    return !self->fill ? 0 : self->kind == KIND_CATEGORY ? 1 : column_input_count(self);
}

/* A number, a date's day, or a category's place among `categories`. */
static double value_of(const column *self, const double *slots)
{
    return self->kind == KIND_DATE && self->has_time ? slots[0] + slots[1] / 86400 : slots[0];
}

void column_encode(const column *self, const double *slots, float *fields)
{
    fields[0] = (float)(value_of(self, slots) - self->offset);
    if (self->kind != KIND_DATE)
        return;
    /* Without an offset, a second has a float's digits: checkpoints know their data by its bits. */
    const double day = value_of(self, (const double[]){slots[0], (float)slots[1]});
    if (self->offset == 0)
        fields[0] = (float)day;
    for (size_t i = 1; i < column_input_count(self); i += 2) {
        const double turns = day / date_periods[i / 2];
        const float angle = (float)(2 * M_PI * (turns - floor(turns)));
        fields[i] = sinf(angle);
        fields[i + 1] = cosf(angle);
    }
}

/* The rows that the training samples see: their own, or all before the last one's target. */
static size_t training_row_count(const table *self)
{
    const data_part *part = &self->data->training;
    if (self->training_rows)
        return self->training_row_count;
    return self->window > 0 ? part->samples->numbers[part->rows[part->count - 1]] : part->count;
}

static const double *training_row(const table *self, size_t index)
{
    const data_part *part = &self->data->training;
    if (self->training_rows)
        index = self->training_rows[index];
    return self->values +
           self->slots * (self->window > 0 ? index : part->samples->numbers[part->rows[index]]);
}

static xarxa_status learn_categories(const table *table, column *self)
{
    bool *is_seen;
    TRY(ALLOCATE(is_seen, self->words.list.count));
    for (size_t i = 0, count = training_row_count(table); i < count; i++) {
        const double word = training_row(table, i)[self->slot];
        if (!isnan(word))
            is_seen[(size_t)word] = true;
    }
    string_set seen = {0};
    json_t *sorted = NULL;
    xarxa_status status = XARXA_OK;
    int32_t number;
    for (size_t i = 0; status == XARXA_OK && i < self->words.list.count; i++)
        if (is_seen[i])
            status = string_set_add(&seen, &number, string_list_at(&self->words.list, i));
    if (status == XARXA_OK)
        status = string_set_sorted(&sorted, &seen);
    if (status == XARXA_OK)
        status = string_set_add_all(&self->categories, sorted);
    json_decref(sorted);
    string_set_free(&seen);
    free(is_seen);
    return status;
}

static xarxa_status renumber_words(table *table, column *self)
{
    int32_t *categories;
    TRY(ALLOCATE(categories, self->words.list.count));
    for (size_t i = 0; i < self->words.list.count; i++)
        categories[i] = string_set_find(&self->categories, string_list_at(&self->words.list, i));
    for (size_t row = 0; row < table->rows; row++) {
        double *slot = row_slots(table, row, self);
        if (!isnan(*slot)) {
            const int32_t category = categories[(size_t)*slot];
            *slot = category < 0 ? (double)NAN : category;
            self->unseen += category < 0;
        }
    }
    free(categories);
    return XARXA_OK;
}

static bool takes_offset(const table *table, const column *self)
{
    return column_is_input(table, self) && self->kind != KIND_CATEGORY;
}

static double training_value(const void *context, size_t index, size_t place)
{
    const table *self = context;
    const column *of = &self->columns[place];
    return takes_offset(self, of) ? value_of(of, training_row(self, index) + of->slot) : NAN;
}

static xarxa_status learn_offsets(table *self)
{
    size_t *places;
    TRY(ALLOCATE(places, self->count + 1));
    for (size_t i = 0; i < self->count; i++) {
        const column *each = &self->columns[i];
        places[i + 1] = places[i] + (column_is_input(self, each) ? column_input_count(each) : 0);
    }
    double *offsets;
    const xarxa_status status = offsets_choose(
        &offsets, OFFSETS_OF_INPUTS,
        &(exact_values){training_value, self, training_row_count(self), self->count, places},
        self->request);
    for (size_t i = 0; status == XARXA_OK && i < self->count; i++)
        self->columns[i].offset = takes_offset(self, &self->columns[i]) ? offset_at(offsets, i) : 0;
    free(offsets);
    free(places);
    return status;
}

static void add_to_fill(column *self, const double *slots, double weight)
{
    if (self->kind == KIND_CATEGORY) {
        self->fill[(size_t)slots[0]] += weight;
        return;
    }
    float fields[DATE_INPUTS + TIME_INPUTS] = {0};
    column_encode(self, slots, fields);
    for (size_t i = 0; i < column_input_count(self); i++)
        self->fill[i] += weight * fields[i];
}

static xarxa_status learn_fills(table *self)
{
    for (column *each = self->columns; each < self->columns + self->count; each++)
        if (column_is_input(self, each))
            TRY(ALLOCATE(each->fill, column_input_count(each)));
    const data_part *part = &self->data->training;
    double *filled;
    TRY(ALLOCATE(filled, self->count));
    for (size_t index = 0, count = training_row_count(self); index < count; index++) {
        const double *row = training_row(self, index);
        const double weight =
            self->window > 0 ? 1 : sample_set_weight(part->samples, part->rows[index]);
        for (size_t i = 0; i < self->count; i++)
            if (self->columns[i].fill && !isnan(row[self->columns[i].slot])) {
                add_to_fill(&self->columns[i], row + self->columns[i].slot, weight);
                filled[i] += weight;
            }
    }
    for (size_t i = 0; i < self->count; i++) {
        column *each = &self->columns[i];
        for (size_t j = 0; filled[i] > 0 && j < column_input_count(each); j++)
            each->fill[j] = each->fill[j] / filled[i] + (j == 0 ? each->offset : 0);
    }
    free(filled);
    return XARXA_OK;
}

xarxa_status table_make_inputs(table *self)
{
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        if (!column_is_input(self, each))
            continue;
        if (each->kind == KIND_CATEGORY && !self->is_saved)
            TRY(learn_categories(self, each));
        if (each->kind == KIND_CATEGORY && each->categories.list.count < 2) {
            each->role = ROLE_UNUSED;
            each->reason = each->missing > 0 && each->categories.list.count == 1
                               ? "it has one value in the training rows, or is missing; if that "
                                 "tells something, write another in its missing cells"
                               : "it is the same in all training rows";
            continue;
        }
        if (each->kind == KIND_CATEGORY)
            TRY(renumber_words(self, each));
    }
    TRY(learn_offsets(self));
    if (!self->is_saved)
        TRY(learn_fills(self));
    TRY(table_store_inputs(self));
    return table_store_targets(self);
}
