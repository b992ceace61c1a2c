/* Reads a mask as the values that its file stores: indices, levels of any depth, or colours. */
#include "data/masks/code.h"

static mask_value value_at(const image_reader *reader, const uint8_t *row, size_t x)
{
    const size_t first = x * (size_t)reader->channels;
    const int32_t red = (int32_t)image_value(reader, row, first);
    if (reader->is_indexed)
        return (mask_value){red, reader->palette[red]};
    if (reader->channels < 3)
        return mask_value_of_level(red);
    const int32_t green = (int32_t)image_value(reader, row, first + 1);
    const int32_t blue = (int32_t)image_value(reader, row, first + 2);
    const int shift = 8 * reader->is_deep;
    return red == green && red == blue
               ? mask_value_of_level(red)
               : mask_value_of_colour(red >> shift << 16 | green >> shift << 8 | blue >> shift);
}

static uint8_t alpha_at(const image_reader *reader, const uint8_t *row, size_t x)
{
    return (uint8_t)(image_value(reader, row, (x + 1) * (size_t)reader->channels - 1) >>
                     8 * reader->is_deep);
}

/* Paint is often translucent, so that the photo shows through it. Its alpha is the median of those
 * above zero, unless that is too faint to be seen. */
static int alpha_of_paint(const uint8_t *alphas, size_t count)
{
    enum { LEAST_SEEN = 16 };
    size_t counts[UINT8_MAX + 1] = {0}, below = 0;
    for (size_t i = 0; i < count; i++)
        counts[alphas[i]]++;
    int alpha = 0;
    while (2 * below < count - counts[0])
        below += counts[++alpha];
    return alpha < LEAST_SEEN ? UINT8_MAX : alpha;
}

/* Some programs leave alpha at zero throughout, and the colours are then all that there is. */
static void apply_alpha(mask_picture *self, const uint8_t *alphas)
{
    const size_t count = (size_t)self->width * (size_t)self->height;
    const int most_clear = alpha_of_paint(alphas, count) / 2;
    bool any_shows = false, varies = false;
    for (size_t i = 0; i < count; i++) {
        any_shows |= alphas[i] > most_clear;
        varies |= !mask_values_equal(self->values[i], self->values[0]);
    }
    for (size_t i = 0; (any_shows || !varies) && i < count; i++)
        if (alphas[i] <= most_clear)
            self->values[i] = (mask_value){MASK_NONE, MASK_CLEAR};
}

static xarxa_status read_values(mask_picture *self, image_reader *reader)
{
    self->width = (int)reader->width;
    self->height = (int)reader->height;
    self->orientation = reader->orientation;
    self->is_indexed = reader->is_indexed;
    self->is_deep = reader->is_deep;
    self->is_lossy = reader->is_lossy;
    const size_t count = reader->width * reader->height;
    TRY(RESERVE(self->values, self->capacity, count));
    uint8_t *row, *alphas = NULL;
    xarxa_status status = ALLOCATE(row, image_row_size(reader));
    if (status == XARXA_OK && image_has_alpha(reader))
        status = ALLOCATE(alphas, count);
    for (size_t first = 0; status == XARXA_OK && first < count; first += reader->width) {
        status = image_reader_read(reader, row, 0, 1);
        for (size_t x = 0; x < reader->width; x++)
            self->values[first + x] = value_at(reader, row, x);
        for (size_t x = 0; alphas && x < reader->width; x++)
            alphas[first + x] = alpha_at(reader, row, x);
    }
    if (status == XARXA_OK && alphas)
        apply_alpha(self, alphas);
    free(alphas);
    free(row);
    return status;
}

xarxa_status mask_read(mask_picture *self, const char *path)
{
    const image_options as_stored = {
        .keep_alpha = true, .keep_depth = true, .keep_indices = true, .max_pixels_log2 = 28};
    image_reader reader;
    xarxa_status status = image_reader_open(&reader, path, &as_stored);
    if (status == XARXA_OK)
        status = read_values(self, &reader);
    image_reader_close(&reader);
    return status;
}

short_text mask_value_text(mask_value value)
{
    short_text text = {"transparent"};
    if (value.number != MASK_NONE)
        snprintf(text.text, sizeof text.text, "%d", value.number);
    else if (value.colour != MASK_CLEAR)
        snprintf(text.text, sizeof text.text, "#%06x", (unsigned)value.colour);
    return text;
}

void mask_value_channels(mask_value value, int channels[3])
{
    for (int i = 0; i < 3; i++)
        channels[i] =
            value.colour == MASK_NONE ? value.number >> 8 : value.colour >> (16 - 8 * i) & 255;
}

int mask_distance(mask_value a, mask_value b)
{
    if ((a.colour == MASK_CLEAR) != (b.colour == MASK_CLEAR))
        return UINT8_MAX + 1;
    int first[3], second[3], most = 0;
    mask_value_channels(a, first);
    mask_value_channels(b, second);
    for (int i = 0; i < 3; i++)
        most = MAX(most, abs(first[i] - second[i]));
    return most;
}
