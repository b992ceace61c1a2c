/* BMP, through stb_image. */
#include "data/image/codec.h"

#ifdef XARXA_WITH_BMP

#include <stb_image.h>
#include <string.h>

typedef struct {
    file_contents file;
    size_t position;
    bool is_exhausted; /* stb_image asked for more, and then makes up zeros without a word */
} bmp_state;

static int give_bytes(void *context, char *bytes, int size)
{
    bmp_state *state = context;
    const size_t count = MIN((size_t)size, state->file.size - state->position);
    memcpy(bytes, state->file.bytes + state->position, count);
    state->position += count;
    state->is_exhausted |= count == 0;
    return (int)count;
}

static void skip_bytes(void *context, int count)
{
    bmp_state *state = context;
    state->position += MIN((size_t)count, state->file.size - state->position);
}

static int is_at_end(void *context)
{
    const bmp_state *state = context;
    return state->position == state->file.size;
}

static xarxa_status open_bmp(image_reader *self)
{
    bmp_state *state = self->state;
    TRY(file_read_stream(&state->file, self->file, self->path, INT_MAX));
    int width, height, channels;
    if (!stbi_info_from_memory(state->file.bytes, (int)state->file.size, &width, &height,
                               &channels) ||
        width < 0)
        return image_refuse_kind(self, "it is compressed, or its header is damaged");
    self->width = (size_t)width;
    self->height = (size_t)llabs(height); /* negative where the top row comes first */
    self->channels = channels == 4 && self->options.keep_alpha ? 4 : 3;
    TRY(image_check_size(self));
    return image_check_length(self, self->width * self->height / 8);
}

static xarxa_status decode_bmp(image_reader *self, uint8_t *pixels)
{
    static const stbi_io_callbacks callbacks = {give_bytes, skip_bytes, is_at_end};
    bmp_state *state = self->state;
    int width, height, channels;
    uint8_t *decoded =
        stbi_load_from_callbacks(&callbacks, state, &width, &height, &channels, self->channels);
    if (!decoded)
        return image_refuse(self, stbi_failure_reason());
    const bool is_whole =
        !state->is_exhausted && (size_t)width == self->width && (size_t)height == self->height;
    if (is_whole)
        memcpy(pixels, decoded, self->height * image_row_size(self));
    stbi_image_free(decoded);
    return is_whole ? XARXA_OK : image_refuse(self, NULL);
}

static void close_bmp(image_reader *self)
{
    free(((bmp_state *)self->state)->file.bytes);
}

const image_codec bmp_codec = {.name = "BMP",
                               .state_size = sizeof(bmp_state),
                               .open = open_bmp,
                               .decode = decode_bmp,
                               .close = close_bmp};

#else

const image_codec bmp_codec = {
    .name = "BMP",
    .remedy = "install stb (Debian's libstb-dev), and build with -DXARXA_WITH_BMP=ON"};

#endif
