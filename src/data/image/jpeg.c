/* JPEG, through libjpeg. */
#include "data/image/codec.h"

#ifdef XARXA_WITH_JPEG

#include <setjmp.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

typedef struct {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    bool started;
    uint8_t *inks; /* a row of CMYK */
} jpeg_state;

static void on_error(j_common_ptr decoder)
{
    longjmp(((jpeg_state *)decoder)->escape, 1);
}

/* After these warnings libjpeg would make pixels up. The rest are about untidy files. */
static void on_message(j_common_ptr decoder, int level)
{
    const int code = decoder->err->msg_code;
    bool loses_pixels = code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                        code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC;
#ifdef D_ARITH_CODING_SUPPORTED
    loses_pixels |= code == JWRN_ARITH_BAD_CODE;
#endif
    if (level < 0 && loses_pixels)
        on_error(decoder);
}

static xarxa_status refuse(const image_reader *self)
{
    jpeg_state *state = self->state;
    char detail[JMSG_LENGTH_MAX];
    state->errors.format_message((j_common_ptr)&state->decoder, detail);
    if (state->errors.msg_code == JERR_OUT_OF_MEMORY)
        return FAIL(XARXA_ERROR_MEMORY, "%s: out of memory", self->path);
    if (state->errors.msg_code == JERR_BAD_PRECISION ||
        state->errors.msg_code == JERR_SOF_UNSUPPORTED)
        return image_refuse_kind(self, detail); /* of 12 bits, or lossless, as in medicine */
    return image_refuse(self, state->errors.msg_code == JWRN_JPEG_EOF ? NULL : detail);
}

static xarxa_status read_header(image_reader *self, jpeg_state *state)
{
    static const char exif[6] = "Exif\0";
    struct jpeg_decompress_struct *decoder = &state->decoder;
    jpeg_create_decompress(decoder);
    jpeg_stdio_src(decoder, self->file);
    jpeg_save_markers(decoder, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(decoder, TRUE);
    for (jpeg_saved_marker_ptr marker = decoder->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof exif && memcmp(marker->data, exif, sizeof exif) == 0) {
            self->orientation =
                exif_orientation(marker->data + sizeof exif, marker->data_length - sizeof exif);
            break;
        }
    self->is_lossy = true;
    self->width = decoder->image_width;
    self->height = decoder->image_height;
    self->channels = decoder->out_color_space == JCS_GRAYSCALE ? 1 : 3;
    if (decoder->out_color_space == JCS_UNKNOWN)
        return image_refuse(self, "its colour space is unknown");
    TRY(image_check_size(self));
    return decoder->out_color_space == JCS_CMYK ? ALLOCATE(state->inks, 4 * self->width) : XARXA_OK;
}

static xarxa_status open_jpeg(image_reader *self)
{
    jpeg_state *state = self->state;
    state->decoder.err = jpeg_std_error(&state->errors);
    state->errors.error_exit = on_error;
    state->errors.emit_message = on_message;
    if (setjmp(state->escape))
        return refuse(self);
    return read_header(self, self->state);
}

/* Adobe's files, which are nearly all, store the light that an ink leaves, not the ink. */
static void convert_inks(uint8_t *row, const uint8_t *inks, size_t width, bool is_adobe)
{
    const int flip = is_adobe ? 0 : 255;
    for (size_t x = 0; x < width; x++, inks += 4)
        for (int channel = 0; channel < 3; channel++)
            *row++ = (uint8_t)(((inks[channel] ^ flip) * (inks[3] ^ flip) + 127) / 255);
}

static void decode_rows(jpeg_state *state, uint8_t *rows, size_t stride, size_t count)
{
    enum { ROWS_AT_ONCE = 16 };
    struct jpeg_decompress_struct *decoder = &state->decoder;
    if (!state->started)
        jpeg_start_decompress(decoder);
    state->started = true;
    for (size_t y = 0; y < count;) {
        JSAMPROW targets[ROWS_AT_ONCE];
        const size_t wanted = state->inks ? 1 : MIN(count - y, ROWS_AT_ONCE);
        for (size_t i = 0; i < wanted; i++)
            targets[i] = state->inks ? state->inks : rows + (y + i) * stride;
        const size_t done = jpeg_read_scanlines(decoder, targets, (JDIMENSION)wanted);
        if (state->inks)
            convert_inks(rows + y * stride, state->inks, decoder->output_width,
                         decoder->saw_Adobe_marker);
        y += done;
    }
}

static xarxa_status read_jpeg(image_reader *self, uint8_t *rows, size_t stride, size_t count)
{
    if (setjmp(((jpeg_state *)self->state)->escape))
        return refuse(self);
    decode_rows(self->state, rows, stride, count);
    return XARXA_OK;
}

/* Colour is interpolated across blocks, so a margin makes the part's pixels those of the whole.
 * Before its version 2.1, libjpeg-turbo skipped rows wrongly in some files. */
static void decode_part(const image_reader *self, uint8_t *pixels, rectangle part)
{
    jpeg_state *state = self->state;
    const size_t stride = self->width * (size_t)self->channels;
    JDIMENSION left = 0, top = 0;
#if defined(LIBJPEG_TURBO_VERSION_NUMBER) && LIBJPEG_TURBO_VERSION_NUMBER >= 2001000
    enum { MARGIN = 8 };
    jpeg_start_decompress(&state->decoder);
    state->started = true;
    left = (JDIMENSION)MAX(part.left - MARGIN, 0);
    JDIMENSION width = (JDIMENSION)MIN(part.left + part.width + MARGIN, (int)self->width) - left;
    jpeg_crop_scanline(&state->decoder, &left, &width);
    if (part.top > MARGIN)
        top = jpeg_skip_scanlines(&state->decoder, (JDIMENSION)(part.top - MARGIN));
#endif
    decode_rows(state, pixels + top * stride + left * (size_t)self->channels, stride,
                (size_t)part.top + (size_t)part.height - top);
}

static xarxa_status read_jpeg_part(image_reader *self, uint8_t *pixels, rectangle part)
{
    if (setjmp(((jpeg_state *)self->state)->escape))
        return refuse(self);
    decode_part(self, pixels, part);
    return XARXA_OK;
}

static void close_jpeg(image_reader *self)
{
    jpeg_state *state = self->state;
    jpeg_destroy_decompress(&state->decoder);
    free(state->inks);
}

const image_codec jpeg_codec = {.name = "JPEG",
                                .state_size = sizeof(jpeg_state),
                                .open = open_jpeg,
                                .read = read_jpeg,
                                .read_part = read_jpeg_part,
                                .close = close_jpeg};

#else

const image_codec jpeg_codec = {
    .name = "JPEG",
    .remedy = "install libjpeg-turbo (Debian's libjpeg-dev), and build with -DXARXA_WITH_JPEG=ON"};

#endif
