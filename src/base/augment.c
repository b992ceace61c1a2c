/* Draws a picture's shift, flip and cutout, and applies them to its rows on the host. */
#include "base/augment.h"

#include <string.h>

xarxa_status augmentation_parse(augmentation *self, const char *list)
{
    static const char *const names[] = {"flip",      "crop", "cutout", "shift",
                                        "alternate", "none", NULL};
    for (short_text word; text_next_word(&word, &list);) {
        int index;
        TRY(text_choose(&index, word.text, names, "augmentation"));
        self->flip |= index == 0 || index == 4;
        self->alternates |= index == 4;
        self->crop |= index == 1;
        self->cutout |= index == 2;
        self->shift |= index == 3;
    }
    if (self->crop && self->shift)
        return FAIL(XARXA_ERROR_USAGE, "`augment` has crop and shift, which both move the picture; "
                                       "keep one");
    return XARXA_OK;
}

/* A hole has half the width and half the height, and its centre is anywhere in the picture. */
picture_changes augment_draw(const augmentation *self, uint64_t epoch_key, size_t row)
{
    const int width = self->shape.width, height = self->shape.height;
    const uint64_t key = augment_key(epoch_key, row);
    const bool is_drawn = self->alternates ? (int)((random_at(STREAM_AUGMENT, row) ^ epoch_key) & 1)
                                           : random_below(key, DRAW_FLIP, 2);
    picture_changes drawn = {.mirrored = self->flip && is_drawn};
    if (self->crop || self->shift) {
        const int divisor = self->shift ? SHIFT_DIVISOR : CROP_DIVISOR;
        const int x_pad = DIVIDE_UP(width, divisor), y_pad = DIVIDE_UP(height, divisor);
        drawn.right = random_below(key, DRAW_LEFT, 2 * x_pad + 1) - x_pad;
        drawn.down = random_below(key, DRAW_TOP, 2 * y_pad + 1) - y_pad;
    }
    if (self->cutout) {
        const int left = random_below(key, DRAW_CUTOUT_X, width) - width / 4;
        const int top = random_below(key, DRAW_CUTOUT_Y, height) - height / 4;
        drawn.hole.left = MAX(left, 0);
        drawn.hole.right = MIN(left + width / 2, width);
        drawn.hole.top = MAX(top, 0);
        drawn.hole.bottom = MIN(top + height / 2, height);
    }
    return drawn;
}

#define INLINE static inline __attribute__((always_inline))

INLINE void copy_mirrored(char *restrict to, const char *restrict from, size_t count, size_t cell)
{
    size_t x = 0;
    for (uint64_t bytes; cell == 1 && x + sizeof bytes <= count; x += sizeof bytes) {
        memcpy(&bytes, from + count - x - sizeof bytes, sizeof bytes);
        bytes = __builtin_bswap64(bytes);
        memcpy(to + x, &bytes, sizeof bytes);
    }
    if (cell == 3 && count > 0) { /* one move a pixel, whose fourth byte the next overwrites */
        memcpy(to, from + (count - 1) * cell, cell);
        for (x = 1; x + 1 < count; x++)
            memcpy(to + x * cell, from + (count - 1 - x) * cell, 4);
    }
    for (; x < count; x++)
        memcpy(to + x * cell, from + (count - 1 - x) * cell, cell);
}

INLINE void fill_cells(char *restrict row, int first, int end, const char *restrict fill,
                       size_t cell)
{
    for (size_t x = (size_t)first; x < (size_t)end; x++)
        memcpy(row + x * cell, fill, cell);
}

/* Fills a row around its `kept` cells, which start at `first`. A picture that is one cell wide may
 * have none left. */
INLINE void repeat_edges(char *row, const char *source, int first, int kept, int width, size_t cell)
{
    const char *left = kept > 0 ? row + (size_t)first * cell : source;
    const char *right = kept > 0 ? left + (size_t)(kept - 1) * cell : source;
    fill_cells(row, 0, first, left, cell);
    fill_cells(row, first + kept, width, right, cell);
}

/* `to` holds zeros. */
INLINE void write_rows(char *to, const changed_picture *self, size_t first, size_t count,
                       size_t cell)
{
    const picture_changes changes = self->changes;
    const int width = self->augmentation->shape.width, height = self->augmentation->shape.height;
    const size_t row_size = cell * (size_t)width, kept = (size_t)(width - abs(changes.right));
    const size_t skipped = cell * (size_t)MAX(-changes.right, 0);
    const size_t margin = changes.mirrored ? skipped : cell * (size_t)MAX(changes.right, 0);
    const bool repeats = self->augmentation->shift;
    size_t plane = first / (size_t)height;
    for (int y = (int)(first % (size_t)height); count-- > 0; to += row_size) {
        const int source = repeats ? MAX(0, MIN(y - changes.down, height - 1)) : y - changes.down;
        if (source >= 0 && source < height) {
            const char *from =
                (const char *)self->values + (plane * (size_t)height + (size_t)source) * row_size;
            if (changes.mirrored)
                copy_mirrored(to + margin, from + skipped, kept, cell);
            else
                memcpy(to + margin, from + skipped, kept * cell);
            if (repeats)
                repeat_edges(to, from, (int)(margin / cell), (int)kept, width, cell);
        }
        if (y >= changes.hole.top && y < changes.hole.bottom)
            fill_cells(to, changes.hole.left, changes.hole.right,
                       (const char *)self->fill + plane * cell, cell);
        if (++y == height) {
            y = 0;
            plane++;
        }
    }
}

/* The usual cells get loops of their own: one or three values, of either type. */
void augment_rows(void *result, const changed_picture *picture, size_t first, size_t count)
{
    const augmentation *layout = picture->augmentation;
    const size_t cell =
        type_size(picture->type) * (layout->planar ? 1 : (size_t)layout->shape.channels);
    memset(result, 0, count * (size_t)layout->shape.width * cell);
    if (cell == 1)
        write_rows(result, picture, first, count, 1);
    else if (cell == 3)
        write_rows(result, picture, first, count, 3);
    else if (cell == sizeof(float))
        write_rows(result, picture, first, count, sizeof(float));
    else if (cell == 3 * sizeof(float))
        write_rows(result, picture, first, count, 3 * sizeof(float));
    else
        write_rows(result, picture, first, count, cell);
}
