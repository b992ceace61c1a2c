/* What an evaluation adds for a segmentation: its IoU, and small copies of some predicted masks. */
#include "evaluate/evaluator.h"

#include <math.h>

static const data_part *pictures_of(const evaluator *self)
{
    return feed_is_tiled(&self->feed) ? self->feed.tiles.source : self->feed.part;
}

size_t evaluator_preview_count(const evaluator *self)
{
    return self->feed.data.has_pixels ? MIN(pictures_of(self)->count, MOST_PREVIEWS) : 0;
}

mask_preview evaluator_preview(const evaluator *self, size_t index)
{
    const data_part *part = pictures_of(self);
    const size_t row = part->rows[index * part->count / MIN(part->count, MOST_PREVIEWS)];
    const shape mask = part->samples->masks ? scene_shape(part->samples, row) : part->samples->mask;
    const int step = DIVIDE_UP(MAX(mask.height, mask.width), PREVIEW_SIDE);
    return (mask_preview){row, mask, step, DIVIDE_UP(mask.width, step),
                          DIVIDE_UP(mask.height, step)};
}

size_t evaluator_open_masks(const evaluator *self)
{
    return evaluator_preview_count(self) * PREVIEW_SIDE * PREVIEW_SIDE;
}

static float class_at(const evaluator *self, size_t place)
{
    if (self->choices)
        return (float)self->choices[2 * place];
    return (float)(self->outputs[place] > (self->feed.engine->model->loss == LOSS_BCE ? 0 : 0.5f));
}

void evaluator_preview_mask(evaluator *self, size_t sample, size_t position)
{
    const feed *feed = &self->feed;
    for (size_t i = 0; i < evaluator_preview_count(self); i++) {
        const mask_preview small = evaluator_preview(self, i);
        if (small.row != feed->order[position])
            continue;
        const rectangle all = {0, 0, small.mask.width, small.mask.height};
        const tile part = feed_is_tiled(feed) ? tiling_at(&feed->tiles, small.row, position, 0)
                                              : (tile){all, all};
        const rectangle seen = part.seen, given = part.given;
        const size_t first = sample * sample_set_places(feed->part->samples);
        float *classes = self->previews + i * PREVIEW_SIDE * PREVIEW_SIDE;
        for (int y = ROUND_UP(given.top, small.step); y < given.top + given.height; y += small.step)
            for (int x = ROUND_UP(given.left, small.step); x < given.left + given.width;
                 x += small.step)
                classes[y / small.step * small.width + x / small.step] =
                    class_at(self, first + (size_t)((y - seen.top) * seen.width + x - seen.left));
    }
}

double evaluation_mean_iou(const xarxa_evaluation *result)
{
    double sum = 0, count = 0;
    for (const xarxa_class_counts *each = result->per_class;
         each < result->per_class + result->classes; each++)
        if (each->samples + each->predicted > 0) {
            sum +=
                (double)each->correct / (double)(each->samples + each->predicted - each->correct);
            count++;
        }
    return count > 0 ? sum / count : NAN;
}
