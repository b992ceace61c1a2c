/* Shrinks a sample to a picture that a report page can carry. */
#include "report/thumbnail.h"

#include "base/memory.h"

#include <math.h>

enum { LONGEST_SIDE = 64 };

json_t *thumbnail_bytes(const unsigned char *bytes, size_t size)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = memory_allocate(DIVIDE_UP(size, 3), 4);
    if (!text)
        return NULL;
    size_t length = 0;
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        const size_t at = bit / 8;
        const unsigned pair = (unsigned)bytes[at] << 8 | (at + 1 < size ? bytes[at + 1] : 0);
        text[length++] = letters[(pair >> (10 - bit % 8)) & 63];
    }
    json_t *result = json_stringn(text, length);
    free(text);
    return result;
}

static float picture_at(const sample_picture *self, size_t index)
{
    return self->type == TYPE_U8 ? (float)((const uint8_t *)self->values)[index]
                                 : ((const float *)self->values)[index];
}

/* The mean of one channel over the square of `side` pixels from (top, left). */
static double block_mean(const sample_picture *self, int channel, int top, int left, int side)
{
    const int bottom = MIN(top + side, self->shape.height);
    const int right = MIN(left + side, self->shape.width);
    double sum = 0;
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++) {
            const size_t pixel = (size_t)y * self->shape.width + x;
            sum += picture_at(self, self->planar ? channel * shape_pixels(self->shape) + pixel
                                                 : pixel * self->shape.channels + channel);
        }
    return sum / (bottom - top) / (right - left);
}

/* Values without a range of their own are stretched over the whole. */
json_t *thumbnail_by(const sample_picture *self, int side)
{
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < shape_size(self->shape); i++) {
        low = fminf(low, picture_at(self, i));
        high = fmaxf(high, picture_at(self, i));
    }
    if (self->type == TYPE_U8 && high > 32) { /* not a bitmap or a count */
        low = 0;
        high = 255;
    }
    const double gain = high > low ? 255 / ((double)high - low) : 0;
    const int channels = self->shape.channels >= 3 ? 3 : 1;
    const int height = DIVIDE_UP(self->shape.height, side),
              width = DIVIDE_UP(self->shape.width, side);
    unsigned char *bytes = memory_allocate((size_t)height * (size_t)width, (size_t)channels);
    if (!bytes)
        return NULL;
    size_t size = 0;
    for (int top = 0; top < self->shape.height; top += side)
        for (int left = 0; left < self->shape.width; left += side)
            for (int channel = 0; channel < channels; channel++)
                bytes[size++] = (unsigned char)lround(
                    gain * (block_mean(self, channel, top, left, side) - low));
    json_t *pixels = thumbnail_bytes(bytes, size);
    free(bytes);
    return json_pack("{si si si so}", "height", height, "width", width, "channels", channels,
                     "pixels", pixels);
}

json_t *thumbnail(const sample_picture *self)
{
    return thumbnail_by(self, DIVIDE_UP(MAX(self->shape.height, self->shape.width), LONGEST_SIDE));
}
