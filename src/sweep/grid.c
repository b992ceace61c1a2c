/* A sweep's axes, and the numbering of their combinations. */
#include "sweep/sweep.h"

#include <string.h>

enum { MAX_COMBINATIONS = 10000 };

static sweep_axis *find_axis(sweep_grid *self, const char *name)
{
    for (size_t i = 0; i < self->axis_count; i++)
        if (strcmp(self->axes[i].name, name) == 0)
            return &self->axes[i];
    return NULL;
}

xarxa_status grid_add_axis(sweep_grid *self, sweep_axis **axis, const option *found, bool varied)
{
    const char *name = found ? found->name : "ranks";
    *axis = find_axis(self, name);
    if (*axis && (*axis)->varied != varied)
        return FAIL(XARXA_ERROR_USAGE, "%s is both given and varied; leave out one",
                    found ? option_spelled(found).text : name);
    if (*axis)
        return XARXA_OK;
    if (self->axis_count == MAX_SWEEP_AXES)
        return FAIL(XARXA_ERROR_USAGE, "a sweep has at most %d options", MAX_SWEEP_AXES);
    *axis = &self->axes[self->axis_count++];
    **axis = (sweep_axis){.name = name, .option = found, .varied = varied};
    return XARXA_OK;
}

xarxa_status grid_add_value(sweep_axis *axis, const char *text, size_t length)
{
    if (!axis->varied && axis->count > 0) /* the last one holds, as it would for train */
        free(axis->values[--axis->count]);
    TRY(RESERVE(axis->values, axis->capacity, axis->count + 1));
    TRY(text_format(&axis->values[axis->count], "%.*s", (int)length, text));
    const char *value = axis->values[axis->count++];
    long long ranks;
    if (!*value)
        return FAIL(XARXA_ERROR_USAGE, "`vary` %s has an empty value", axis->name);
    if (!axis->option && !(text_parse_integer(value, &ranks) && ranks >= 1))
        return FAIL(XARXA_ERROR_USAGE, "`vary` ranks needs whole numbers from 1, not '%s'", value);
    if (axis->option && !axis->option->value && strcmp(value, "yes") != 0 &&
        strcmp(value, "no") != 0)
        return FAIL(XARXA_ERROR_USAGE, "%s is a flag: write `vary` %s=no,yes",
                    option_spelled(axis->option).text, axis->name);
    for (size_t i = 0; i + 1 < axis->count; i++)
        if (strcmp(axis->values[i], value) == 0)
            return FAIL(XARXA_ERROR_USAGE, "`vary` %s has '%s' twice; `repeat` N repeats runs",
                        axis->name, value);
    return XARXA_OK;
}

xarxa_status grid_finish(sweep_grid *self, const char *launcher)
{
    if (!find_axis(self, "data"))
        return FAIL(XARXA_ERROR_USAGE, "sweep needs `data` PATH; for a first try, `data` shapes");
    const bool ranked = find_axis(self, "ranks") != NULL;
    self->launcher = ranked && !launcher ? "mpirun -np {ranks}" : launcher;
    if (self->launcher && ranked != (strstr(self->launcher, "{ranks}") != NULL))
        return FAIL(XARXA_ERROR_USAGE, "`vary` ranks=... and {ranks} in `launcher` go together, as "
                                       "in `vary` ranks=1,2 `launcher` 'srun -n {ranks}'");
    self->combinations = 1;
    for (size_t i = 0; i < self->axis_count; i++)
        self->combinations = size_multiply(self->combinations, self->axes[i].count);
    if (self->combinations > MAX_COMBINATIONS)
        return FAIL(XARXA_ERROR_USAGE, "a sweep has at most %s combinations; vary less",
                    text_count(MAX_COMBINATIONS).text);
    return XARXA_OK;
}

void grid_free(sweep_grid *self)
{
    for (sweep_axis *axis = self->axes; axis < self->axes + self->axis_count; axis++) {
        for (size_t i = 0; i < axis->count; i++)
            free(axis->values[i]);
        free((void *)axis->values);
    }
}

const char *grid_value(const sweep_grid *self, const sweep_axis *axis, size_t combination)
{
    for (const sweep_axis *later = axis + 1; later < self->axes + self->axis_count; later++)
        combination /= later->count;
    return axis->values[combination % axis->count];
}

json_t *grid_options(const sweep_grid *self, size_t combination, bool varied)
{
    json_t *options = json_object();
    for (const sweep_axis *axis = self->axes; axis < self->axes + self->axis_count; axis++)
        if (axis->varied == varied &&
            json_put(options, axis->name, json_text(grid_value(self, axis, combination))) !=
                XARXA_OK) {
            json_decref(options);
            return NULL;
        }
    return options;
}
