/* Does some work on each of a set's picture files, on all cores, and reports or drops those that
 * fail. */
#include "base/system.h"
#include "data/masks/masks.h"

#include <omp.h>
#include <string.h>

enum { MOST_NAMED = 5 };

static int count_threads(const picture_pass *pass)
{
    const size_t cores = (size_t)MIN(omp_get_max_threads(), system_cpu_count());
    const size_t affordable =
        pass->working_bytes > 0 ? pictures_memory() / pass->working_bytes : cores;
    return (int)MAX(MIN(cores, affordable), 1);
}

/* Unless bad files are skipped, nothing after the first failure is tried. */
static void work_on_all(const sample_set *samples, bool *failed, const picture_pass *pass)
{
    _Atomic size_t end = samples->count;
#pragma omp parallel if (samples->count > 1) num_threads(count_threads(pass))
    {
        picture scratch = {0};
#pragma omp for schedule(dynamic)
        for (size_t row = 0; row < samples->count; row++) {
            failed[row] =
                row <= end && pass->work(samples, row, &scratch, pass->context) != XARXA_OK;
            if (failed[row] && !pass->skip_bad)
                end = row;
        }
        free(scratch.pixels);
    }
}

/* Has this thread meet the failure again, since its message stayed with another. */
static xarxa_status fail_again(const sample_set *samples, size_t row, const picture_pass *pass)
{
    picture scratch = {0};
    const xarxa_status status = pass->work(samples, row, &scratch, pass->context);
    free(scratch.pixels);
    return status != XARXA_OK ? status
                              : FAIL(XARXA_ERROR_MEMORY, "%s: out of memory",
                                     string_list_at(&samples->files->paths, row));
}

static xarxa_status report(const sample_set *samples, const bool *failed, const picture_pass *pass)
{
    size_t count = 0;
    for (size_t row = 0; row < samples->count; row++) {
        if (!failed[row] || count++ >= MOST_NAMED)
            continue;
        const xarxa_status status = fail_again(samples, row, pass);
        if (status == XARXA_ERROR_MEMORY || status == XARXA_ERROR_USAGE)
            return status;
        if (!pass->skip_bad) {
            error_append("; `skip_bad` leaves such files out");
            return status;
        }
        TRY(text_append(pass->notes, "skipped %s\n", xarxa_error_message()));
    }
    if (count == samples->count) {
        error_prefix("%s: none of the %zu pictures can be read", samples->origin, count);
        return XARXA_ERROR_INPUT;
    }
    return count == 0 ? XARXA_OK
                      : text_append(pass->notes, "%s: skipped %zu of %zu pictures\n",
                                    samples->origin, count, samples->count);
}

static void move_item(void *items, size_t size, size_t to, size_t from)
{
    if (items)
        memcpy((char *)items + to * size, (char *)items + from * size, size);
}

static void move_row(sample_set *samples, size_t to, size_t from)
{
    mask_files *masks = samples->masks;
    samples->files->paths.starts[to] = samples->files->paths.starts[from];
    move_item(samples->inputs, shape_size(samples->shape), to, from);
    move_item(samples->targets, sample_set_target_size(samples) * sizeof(float), to, from);
    move_item(samples->numbers, sizeof *samples->numbers, to, from);
    if (!masks)
        return;
    move_item(masks->paths.starts, sizeof *masks->paths.starts, to, from);
    masks->pairs[to] = masks->pairs[from];
}

static void drop_rows(sample_set *samples, const bool *failed)
{
    size_t kept = 0;
    for (size_t row = 0; row < samples->count; row++)
        if (!failed[row] && kept++ < row)
            move_row(samples, kept - 1, row);
    samples->files->paths.count = samples->count = kept;
    if (!samples->masks)
        return;
    samples->masks->paths.count = MIN(samples->masks->paths.count, kept);
    samples->masks->pair_count = kept;
}

xarxa_status pictures_pass(sample_set *samples, const picture_pass *pass)
{
    if (samples->count == 0)
        return XARXA_OK;
    bool *failed;
    TRY(ALLOCATE(failed, samples->count));
    work_on_all(samples, failed, pass);
    const xarxa_status status = report(samples, failed, pass);
    if (status == XARXA_OK)
        drop_rows(samples, failed);
    free(failed);
    return status;
}
