/* PNG, through libpng. Values are taken as they are stored, without gamma or colour profiles. */
#include "data/image/codec.h"

#ifdef XARXA_WITH_PNG

#include <png.h>
#include <string.h>

typedef struct {
    png_structp decoder;
    png_infop header;
    int passes;
    char detail[128];
} png_state;

static void on_error(png_structp decoder, png_const_charp message)
{
    png_state *state = png_get_error_ptr(decoder);
    snprintf(state->detail, sizeof state->detail, "%s", message);
    png_longjmp(decoder, 1);
}

static void on_warning(png_structp decoder, png_const_charp message)
{
    (void)decoder;
    (void)message;
}

static xarxa_status refuse(const image_reader *self)
{
    return image_refuse(self, feof(self->file) ? NULL : ((const png_state *)self->state)->detail);
}

static void keep_indices(image_reader *self, png_state *state)
{
    png_colorp colours;
    int count = 0;
    png_get_PLTE(state->decoder, state->header, &colours, &count);
    for (int i = 0; i < count; i++)
        self->palette[i] = colours[i].red << 16 | colours[i].green << 8 | colours[i].blue;
    png_set_packing(state->decoder);
    self->is_indexed = true;
}

static xarxa_status read_header(image_reader *self, png_state *state)
{
    enum { MOST_PIXELS_A_BYTE = 8 * 1032 }; /* of one bit each, deflated at best */
    png_structp decoder = state->decoder;
    png_init_io(decoder, self->file);
    png_set_user_limits(decoder, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(decoder, state->header);
    self->width = png_get_image_width(decoder, state->header);
    self->height = png_get_image_height(decoder, state->header);
    TRY(image_check_size(self));
    TRY(image_check_length(self, self->width * self->height / MOST_PIXELS_A_BYTE));
#ifdef PNG_eXIf_SUPPORTED
    png_uint_32 exif_size;
    png_bytep exif;
    if (png_get_eXIf_1(decoder, state->header, &exif_size, &exif))
        self->orientation = exif_orientation(exif, exif_size);
#endif
    if (self->options.keep_indices &&
        png_get_color_type(decoder, state->header) == PNG_COLOR_TYPE_PALETTE)
        keep_indices(self, state);
    else
        png_set_expand(decoder);
    self->is_deep = self->options.keep_depth && png_get_bit_depth(decoder, state->header) == 16;
    if (!self->is_deep)
        png_set_strip_16(decoder);
    else if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(decoder);
    if (!self->options.keep_alpha)
        png_set_strip_alpha(decoder);
    state->passes = png_set_interlace_handling(decoder);
    png_read_update_info(decoder, state->header);
    self->channels = png_get_channels(decoder, state->header);
    return XARXA_OK;
}

static void decode_rows(const png_state *state, uint8_t *rows, size_t stride, size_t count)
{
    for (int pass = 0; pass < state->passes; pass++)
        for (size_t y = 0; y < count; y++)
            png_read_row(state->decoder, rows + y * stride, NULL);
}

static xarxa_status read_png(image_reader *self, uint8_t *rows, size_t stride, size_t count)
{
    if (setjmp(png_jmpbuf(((png_state *)self->state)->decoder)))
        return refuse(self);
    decode_rows(self->state, rows, stride, count);
    return XARXA_OK;
}

static xarxa_status decode_interlaced(image_reader *self, uint8_t *pixels)
{
    return read_png(self, pixels, image_row_size(self), self->height);
}

static void close_png(image_reader *self)
{
    png_state *state = self->state;
    png_destroy_read_struct(&state->decoder, &state->header, NULL);
}

/* Each pass of an interlaced picture touches all of its rows. */
static const image_codec interlaced_codec = {
    .name = "PNG", .decode = decode_interlaced, .close = close_png};

static xarxa_status open_png(image_reader *self)
{
    png_state *state = self->state;
    state->decoder = png_create_read_struct(PNG_LIBPNG_VER_STRING, state, on_error, on_warning);
    state->header = png_create_info_struct(state->decoder);
    if (!state->header)
        return FAIL(XARXA_ERROR_MEMORY, "%s: out of memory", self->path);
    if (setjmp(png_jmpbuf(state->decoder)))
        return refuse(self);
    TRY(read_header(self, state));
    self->codec = state->passes > 1 ? &interlaced_codec : self->codec;
    return XARXA_OK;
}

const image_codec png_codec = {.name = "PNG",
                               .state_size = sizeof(png_state),
                               .open = open_png,
                               .read = read_png,
                               .close = close_png};

#else

const image_codec png_codec = {
    .name = "PNG",
    .remedy = "install libpng (Debian's libpng-dev), and build with -DXARXA_WITH_PNG=ON"};

#endif
