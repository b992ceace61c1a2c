/* The survey's verdicts on time: how each column writes its dates, and what a series is left with.
 */
#include "data/table/survey/survey.h"

bool count_date(column_counts *self, const char *cell, size_t line)
{
    moment read[2];
    const bool valid[] = {cell_date(cell, true, &read[0]), cell_date(cell, false, &read[1])};
    if (!valid[0] && !valid[1])
        return false;
    ambiguity_add(&self->orders, valid, read[0].day == read[1].day, cell, line);
    self->has_time |= read[!valid[0]].second > 0;
    self->dates++;
    return true;
}

static xarxa_status choose_order(const table *table, column *self, const column_counts *count,
                                 const ambiguity *file)
{
    if (*self->dates.format.text)
        return XARXA_OK;
    const ambiguity *own = &count->orders, *best = own->only[0] != own->only[1] ? own : file;
    if (best->only[0] != best->only[1])
        self->date_order = best->only[0] > best->only[1] ? DAY_FIRST : MONTH_FIRST;
    if (self->date_order == ORDER_UNKNOWN && own->either > 0)
        return refuse_ambiguity(
            table, self, own,
            "the day or the month comes first; give `date_format=%d/%m/%Y` or "
            "`date_format=%m/%d/%Y`, with the signs and the time that the cells have");
    return XARXA_OK;
}

/* A date is no input of a series, since the future's would be out of its range. One that only
 * begins far down the file may still order it. */
static void choose_series_roles(table *self)
{
    column *candidate = NULL;
    size_t candidates = 0;
    bool has_order = false, has_target = false;
    for (size_t i = 0; i < self->count; i++)
        has_order |= self->columns[i].role == ROLE_ORDER;
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        if (each->role == ROLE_INPUT && each->kind == KIND_DATE && !(each->is_known && has_order)) {
            each->role = has_order ? ROLE_UNUSED : ROLE_ORDER;
            each->reason = "a series needs only one date";
            has_order = true;
        }
        has_target |= each->role == ROLE_TARGET;
        if (each->role == ROLE_INPUT && each->kind == KIND_NUMBER && !each->is_known &&
            candidates++ == 0)
            candidate = each;
    }
    if (!has_target && candidates == 1 && self->horizon > 0)
        candidate->role = ROLE_TARGET;
}

xarxa_status survey_times(table *self, const column_counts *counts)
{
    ambiguity orders = {0};
    for (size_t i = 0; i < self->count; i++)
        if (column_is_read(&self->columns[i]) && self->columns[i].kind == KIND_DATE)
            for (int way = 0; way < 2; way++)
                orders.only[way] += counts[i].orders.only[way];
    if (self->window > 0 && !self->is_saved)
        choose_series_roles(self);
    for (size_t i = 0; i < self->count; i++)
        if (column_is_read(&self->columns[i]) && self->columns[i].kind == KIND_DATE)
            TRY(choose_order(self, &self->columns[i], &counts[i], &orders));
    return XARXA_OK;
}
