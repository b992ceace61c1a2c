/* The launches that sum over each channel of a batch. */
#include "device/gpu/lowering.h"

int packs_across(const lowering *self, int channels, int vector)
{
    int across = self->routine->gpu->side;
    while (self->choice.is_fast && across / 2 * vector >= channels)
        across /= 2;
    return across;
}

/* A thread should have sixteen values or more, to repay merging its reduction. Eight packs fill a
 * line of the cache. */
xarxa_status lower_partial_sums(lowering *self, const char *defines, shape image)
{
    const gpu *gpu = self->routine->gpu;
    const int size = pack_size(self->op);
    const int vector = self->choice.is_fast && image.channels % size == 0 ? size : 1;
    const int across = MIN(packs_across(self, image.channels, vector), vector > 1 ? 8 : gpu->side);
    const size_t channels = (size_t)across * vector,
                 teams = DIVIDE_UP((size_t)image.channels, channels);
    const size_t pixels = (size_t)self->op->batch * shape_pixels(image);
    cut_into_parts(self, pixels,
                   MIN(DIVIDE_UP((size_t)4 * BUSY_BLOCKS, teams), MOST_MERGED_SUMS / channels),
                   (size_t)(vector > 1 ? 4 : 16) * gpu->side * gpu->side / across);
    const int parts = self->arguments.parts;
    const bool merges = self->choice.is_fast && gpu->blocks_can_merge && parts > 1;
    self->file = "sums";
    use_chosen(self, vector, "%s#define ACROSS %d\n#define MERGES %d\n", defines, across, merges);
    self->arguments.count = (int)pixels;
    need_scratch(self, partial_sums_bytes(parts, image));
    TRY(launch_teams(self, "channel_sums", teams, parts));
    self->arguments.parts = merges ? 1 : parts;
    return XARXA_OK;
}

xarxa_status lower_merged_sums(lowering *self, const char *defines, shape image)
{
    self->file = "sums";
    use_plain(self, defines);
    return launch_teams(self, "merge_channel_sums", teams_for(self, (size_t)image.channels), 1);
}

xarxa_status lower_sums(lowering *self, const char *defines, shape image)
{
    TRY(lower_partial_sums(self, defines, image));
    return self->arguments.parts > 1 ? lower_merged_sums(self, defines, image) : XARXA_OK;
}

xarxa_status lower_norm_sums(lowering *self)
{
    return lower_sums(self, "", self->op->output);
}
