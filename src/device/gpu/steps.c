/* The launches of the ops on a sequence's steps that sum, and of the row norms. */
#include "device/gpu/lowering.h"

xarxa_status lower_embedding_backward(lowering *self)
{
    const op *embedding = self->op;
    const table_setting table = embedding->table;
    const int channels = embedding->output.channels;
    const size_t tokens = table.by_columns ? parameter_stride(table.rows) : (size_t)table.rows;
    const size_t strips =
        teams_for(self, table.by_columns ? (size_t)channels : parameter_stride(channels));
    self->arguments.count = (int)op_elements(embedding, SLOT_INPUT);
    self->arguments.parts = (int)MIN(strips, DIVIDE_UP(BUSY_BLOCKS, tokens));
    return launch_teams(self, "embedding_backward", tokens, self->arguments.parts);
}

/* ---- The sums of columns.cl ---- */

static size_t count_columns(const lowering *self)
{
    return (size_t)self->arguments.m * (size_t)self->arguments.stride;
}

static size_t bytes_of_parts(const lowering *self)
{
    return sizeof(float) * self->arguments.parts * count_columns(self);
}

/* A thread should have sixteen terms or more, to repay the launch that merges the parts. */
static void cut_columns(lowering *self, int rows, size_t terms)
{
    self->arguments.m = rows;
    self->arguments.k = (int)terms;
    cut_into_parts(self, terms, DIVIDE_UP(BUSY_BLOCKS, teams_for(self, count_columns(self))),
                   (size_t)16 * self->routine->gpu->side);
}

static xarxa_status launch_columns(lowering *self, const char *name, int parts)
{
    self->file = "columns";
    use_plain(self, "");
    return launch_teams(self, name, teams_for(self, count_columns(self)), parts);
}

xarxa_status lower_merged_columns(lowering *self)
{
    return launch_columns(self, "merge_columns", 1);
}

static xarxa_status lower_columns(lowering *self)
{
    TRY(launch_columns(self, "column_sums", self->arguments.parts));
    if (self->arguments.parts == 1)
        return XARXA_OK;
    need_scratch(self, bytes_of_parts(self));
    return lower_merged_columns(self);
}

xarxa_status lower_sum_rows(lowering *self)
{
    const op *sum = self->op;
    cut_columns(self, sum->table.rows,
                (size_t)sum->batch * (sum->table.broadcast ? sum->output.width : 1));
    return lower_columns(self);
}

/* ---- Row norms ---- */

static xarxa_status lower_plain_row_norm(lowering *self, size_t rows)
{
    if (self->op->kind == OP_ROW_NORM)
        return launch_teams(self, "row_norm", teams_for(self, rows), 1);
    cut_columns(self, 2, rows);
    TRY(launch_teams(self, "row_norm_backward", teams_for(self, rows), 1));
    if (!op_has(self->op, SLOT_WEIGHT_GRADIENT))
        return XARXA_OK;
    need_scratch(self, bytes_of_parts(self) + 2 * sizeof(float) * rows);
    return lower_columns(self);
}

/* A thread holds this many values of a row, or half as many if they come one by one. Backward it
 * has five registers for each. */
enum { MOST_HELD = 16 };

static xarxa_status lower_held_rows(lowering *self, size_t rows, int vector, int across)
{
    const op *norm = self->op;
    const gpu *gpu = self->routine->gpu;
    op_arguments *sizes = &self->arguments;
    const size_t at_once = (size_t)(gpu->side * gpu->side / across);
    const bool learns = op_has(norm, SLOT_WEIGHT_GRADIENT);
    const size_t rounds = learns ? DIVIDE_UP(rows, at_once * 2 * BUSY_BLOCKS) : 1;
    sizes->m = 2;
    sizes->part_size = (int)(rounds * at_once);
    sizes->parts = (int)DIVIDE_UP(rows, rounds * at_once);
    const bool has_parts = learns && sizes->parts > 1;
    const bool merges = has_parts && gpu->blocks_can_merge &&
                        (size_t)sizes->parts * sizes->stride <= MOST_MERGED_SUMS;
    self->file = "held_rows";
    use_chosen(self, vector,
               "#define ACROSS %d\n#define PACKS %d\n#define CENTERS %d\n#define LEARNS %d\n"
               "#define MERGES %d\n#define NEEDS_REGISTERS\n",
               across, DIVIDE_UP(norm->input.channels, across * vector), sizes->centers, learns,
               merges);
    need_scratch(self, has_parts ? bytes_of_parts(self) : 0);
    TRY(launch_teams(self, norm->kind == OP_ROW_NORM ? "held_row_norm" : "held_row_norm_backward",
                     (size_t)sizes->parts, 1));
    return has_parts && !merges ? lower_merged_columns(self) : XARXA_OK;
}

xarxa_status lower_row_norm(lowering *self)
{
    const size_t rows = (size_t)self->op->batch * shape_pixels(self->op->input);
    self->arguments.count = (int)rows;
    const int channels = self->op->input.channels, side = self->routine->gpu->side;
    const int vector = channels % pack_size(self->op) == 0 ? pack_size(self->op) : 1;
    const int held = vector > 1 ? MOST_HELD : MOST_HELD / 2;
    if (!may_use_warps(self) || channels > side * side * held)
        return lower_plain_row_norm(self, rows);
    int across = 1;
    while (across * held < channels)
        across *= 2;
    return lower_held_rows(self, rows, vector, across);
}
