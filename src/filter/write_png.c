/* PNG, through libpng, which reports a failure by jumping back to the call that began the work. */
#include "filter/writer.h"

#ifdef XARXA_WITH_PNG

#include "base/memory.h"

#include <png.h>

typedef struct {
    png_structp png;
    png_infop info;
} png_encoder;

static void on_error(png_structp png, png_const_charp message)
{
    const image_writer *self = png_get_error_ptr(png);
    if (ferror(self->stream))
        error_set_system(self->path, "write");
    else
        error_set("%s: cannot write: %s", self->path, message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static xarxa_status start(image_writer *self)
{
    static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    png_encoder *encoder;
    TRY(ALLOCATE(encoder, 1));
    self->encoder = encoder;
    encoder->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, self, on_error, on_warning);
    encoder->info = png_create_info_struct(encoder->png);
    if (!encoder->info)
        return FAIL(XARXA_ERROR_MEMORY, "%s: cannot start libpng", self->path);
    if (setjmp(png_jmpbuf(encoder->png)))
        return XARXA_ERROR_IO;
    png_init_io(encoder->png, self->stream);
    png_set_user_limits(encoder->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(encoder->png, encoder->info, (png_uint_32)self->width, (png_uint_32)self->height,
                 8 << self->is_deep,
                 self->palette ? PNG_COLOR_TYPE_PALETTE : colour_types[self->channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (self->palette)
        png_set_PLTE(encoder->png, encoder->info, (png_const_colorp)self->palette, UINT8_MAX + 1);
    if (self->comment)
        png_set_text(encoder->png, encoder->info,
                     &(png_text){.compression = PNG_TEXT_COMPRESSION_NONE,
                                 .key = "Comment",
                                 .text = (png_charp)self->comment},
                     1);
    /* Compressing takes far longer than filtering, so it is set for speed. */
    png_set_compression_level(encoder->png, 1);
    png_set_filter(encoder->png, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
    png_write_info(encoder->png, encoder->info);
    uint8_t exif[EXIF_BYTES];
    if (image_writer_exif(self, exif))
        png_write_chunk(encoder->png, (png_const_bytep) "eXIf", exif, sizeof exif);
    return XARXA_OK;
}

static xarxa_status write_rows(image_writer *self, const uint8_t *rows, size_t count)
{
    const png_encoder *encoder = self->encoder;
    if (setjmp(png_jmpbuf(encoder->png)))
        return XARXA_ERROR_IO;
    for (size_t y = 0; y < count; y++)
        png_write_row(encoder->png,
                      rows + (y * self->width * (size_t)self->channels << self->is_deep));
    return XARXA_OK;
}

static xarxa_status finish(image_writer *self)
{
    const png_encoder *encoder = self->encoder;
    if (setjmp(png_jmpbuf(encoder->png)))
        return XARXA_ERROR_IO;
    png_write_end(encoder->png, NULL);
    return XARXA_OK;
}

static void release(image_writer *self)
{
    png_encoder *encoder = self->encoder;
    if (encoder)
        png_destroy_write_struct(&encoder->png, &encoder->info);
    free(encoder);
}

const image_format png_format = {
    .name = "PNG",
    .holds_alpha = true,
    .max_side = PNG_UINT_31_MAX,
    .start = start,
    .write = write_rows,
    .finish = finish,
    .release = release,
};

#else

const image_format png_format = {.name = "PNG", .library = "libpng"};

#endif
