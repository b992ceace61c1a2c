/* The first page of a TIFF file, through libtiff, which is loaded when one is met. Grey and RGB of
 * 8 or 16 bits are taken as they are stored; libtiff turns all else into 8-bit RGB. */
#include "data/image/codec.h"

#ifdef XARXA_WITH_TIFF

#include "base/library.h"

#include <pthread.h>
#include <string.h>
#include <tiffio.h>

#define TIFF_FUNCTIONS(X)                   \
    X(TIFFOpenOptionsAlloc)                 \
    X(TIFFOpenOptionsFree)                  \
    X(TIFFOpenOptionsSetErrorHandlerExtR)   \
    X(TIFFOpenOptionsSetWarningHandlerExtR) \
    X(TIFFClientOpenExt)                    \
    X(TIFFCleanup)                          \
    X(TIFFGetFieldDefaulted)                \
    X(TIFFLastDirectory)                    \
    X(TIFFIsTiled)                          \
    X(TIFFReadTile)                         \
    X(TIFFComputeStrip)                     \
    X(TIFFReadEncodedStrip)                 \
    X(TIFFRGBAImageBegin)                   \
    X(TIFFRGBAImageEnd)                     \
    X(TIFFReadRGBAImageOriented)

#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct {
    TIFF_FUNCTIONS(DECLARE)
    bool is_loaded;
} libtiff;

static void load_libtiff(void)
{
    void *library;
    if (library_open(&library, (const char *const[]){"libtiff.so.6", NULL}) != XARXA_OK)
        return;
    libtiff.is_loaded = true;
#define FIND(name) libtiff.is_loaded &= library_find(library, #name, (void *)&libtiff.name);
    TIFF_FUNCTIONS(FIND)
    library_close(library);
}

typedef struct {
    TIFF *file;
    uint16_t bits, samples, format, photometric, planes;
    int colours;
    bool is_as_stored, is_premultiplied;
    uint32_t block_width, block_height; /* of a tile, or of a strip */
    void *block;
    char detail[1024]; /* the size that TIFFRGBAImageBegin() takes */
} tiff_state;

PRINTF_LIKE(4, 0)
static int on_error(TIFF *file, void *context, const char *module, const char *format,
                    va_list arguments)
{
    (void)file;
    (void)module;
    tiff_state *state = context;
    vsnprintf(state->detail, sizeof state->detail, format, arguments);
    return true;
}

/* After these warnings the decoders of faxes and of JPEG make pixels up, and report success. The
 * rest are about untidy files. */
PRINTF_LIKE(4, 0)
static int on_warning(TIFF *file, void *context, const char *module, const char *format,
                      va_list arguments)
{
    static const char *const losses[] = {"Premature",   "premature",      "Line length mismatch",
                                         "bad Huffman", "bad arithmetic", "instead of RST"};
    (void)file;
    (void)module;
    tiff_state *state = context;
    char text[sizeof state->detail];
    vsnprintf(text, sizeof text, format, arguments);
    for (size_t i = 0; i < COUNT_OF(losses); i++)
        if (strstr(text, losses[i]))
            memcpy(state->detail, text, strlen(text) + 1);
    return true;
}

static xarxa_status refuse(const image_reader *self)
{
    const tiff_state *state = self->state;
    return image_refuse(self, *state->detail ? state->detail : NULL);
}

/* libtiff reads through the stream, which may be of memory. It neither writes nor closes it. */
static tmsize_t read_stream(thandle_t stream, void *bytes, tmsize_t size)
{
    return (tmsize_t)fread(bytes, 1, (size_t)size, stream);
}

static toff_t seek_stream(thandle_t stream, toff_t offset, int origin)
{
    return (toff_t)(fseeko(stream, (off_t)offset, origin) == 0 ? ftello(stream) : -1);
}

static toff_t measure_stream(thandle_t stream)
{
    const toff_t place = seek_stream(stream, 0, SEEK_CUR), size = seek_stream(stream, 0, SEEK_END);
    return seek_stream(stream, place, SEEK_SET) == place ? size : 0;
}

static int leave_stream(thandle_t stream)
{
    (void)stream;
    return 0;
}

static xarxa_status open_file(const image_reader *self, tiff_state *state)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_libtiff);
    if (!libtiff.is_loaded)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: reading TIFF needs libtiff.so.6; install it (Debian's libtiff6)",
                    self->path);
    if (fseeko(self->file, 0, SEEK_SET) != 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: TIFF cannot be read from a pipe; save it to a file",
                    self->path);
    TIFFOpenOptions *options = libtiff.TIFFOpenOptionsAlloc();
    if (!options)
        return FAIL(XARXA_ERROR_MEMORY, "%s: out of memory", self->path);
    libtiff.TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, state);
    libtiff.TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, state);
    /* "m": not mapped, so that a file that shrinks is an error and no signal. */
    state->file =
        libtiff.TIFFClientOpenExt("TIFF", "rm", self->file, read_stream, read_stream, seek_stream,
                                  leave_stream, measure_stream, NULL, NULL, options);
    libtiff.TIFFOpenOptionsFree(options);
    return state->file ? XARXA_OK : refuse(self);
}

static uint16_t short_field(const tiff_state *state, uint32_t tag)
{
    uint16_t value = 0;
    libtiff.TIFFGetFieldDefaulted(state->file, tag, &value);
    return value;
}

static uint32_t long_field(const tiff_state *state, uint32_t tag)
{
    uint32_t value = 0;
    libtiff.TIFFGetFieldDefaulted(state->file, tag, &value);
    return value;
}

/* TIFFRGBAImageOK() lets through what then finds no routine, such as CMYK of 16 bits. */
static bool can_convert(tiff_state *state)
{
    TIFFRGBAImage conversion;
    if (!libtiff.TIFFRGBAImageBegin(&conversion, state->file, true, state->detail))
        return false;
    libtiff.TIFFRGBAImageEnd(&conversion);
    return true;
}

static xarxa_status choose_channels(image_reader *self, tiff_state *state)
{
    uint16_t extra_count = 0, *extra = NULL;
    libtiff.TIFFGetFieldDefaulted(state->file, TIFFTAG_EXTRASAMPLES, &extra_count, &extra);
    const bool has_alpha = extra_count == 1 && extra[0] != EXTRASAMPLE_UNSPECIFIED;
    const bool is_grey = state->photometric <= PHOTOMETRIC_MINISBLACK;
    const bool is_plain = is_grey || state->photometric == PHOTOMETRIC_RGB;
    state->colours = is_grey ? 1 : 3;
    if (is_plain && state->samples != state->colours + has_alpha)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the TIFF file has %d bands, which are not grey or RGB; save such pictures "
                    "as an array, with numpy.savez",
                    self->path, state->samples);
    if (state->format == SAMPLEFORMAT_IEEEFP || state->bits > 16)
        return FAIL(
            XARXA_ERROR_INPUT,
            "%s: the TIFF file holds %d-bit %s; convert it to 16-bit integers, or save such "
            "pictures as an array, with numpy.savez",
            self->path, state->bits, state->format == SAMPLEFORMAT_IEEEFP ? "floats" : "integers");
    state->is_as_stored = is_plain && (state->bits == 8 || state->bits == 16);
    if (!state->is_as_stored && !can_convert(state))
        return image_refuse_kind(self, state->detail);
    state->is_premultiplied =
        has_alpha && (!state->is_as_stored || extra[0] == EXTRASAMPLE_ASSOCALPHA);
    self->channels = state->colours + (has_alpha && self->options.keep_alpha);
    self->is_deep = state->is_as_stored && state->bits == 16 && self->options.keep_depth;
    return XARXA_OK;
}

static xarxa_status open_tiff(image_reader *self)
{
    tiff_state *state = self->state;
    TRY(open_file(self, state));
    self->width = long_field(state, TIFFTAG_IMAGEWIDTH);
    self->height = long_field(state, TIFFTAG_IMAGELENGTH);
    self->has_more_frames = !libtiff.TIFFLastDirectory(state->file);
    self->is_lossy = short_field(state, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG;
    state->bits = short_field(state, TIFFTAG_BITSPERSAMPLE);
    state->samples = short_field(state, TIFFTAG_SAMPLESPERPIXEL);
    state->format = short_field(state, TIFFTAG_SAMPLEFORMAT);
    state->planes =
        short_field(state, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? state->samples : 1;
    const int orientation = short_field(state, TIFFTAG_ORIENTATION);
    self->orientation = orientation >= 1 && orientation <= 8 ? orientation : 1;
    if (!libtiff.TIFFGetFieldDefaulted(state->file, TIFFTAG_PHOTOMETRIC, &state->photometric))
        state->photometric = state->samples >= 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK;
    TRY(image_check_size(self));
    return choose_channels(self, state);
}

/* Unsigned, from black at 0, and of the reader's depth. */
static unsigned block_value(const image_reader *self, size_t index, int channel)
{
    const tiff_state *state = self->state;
    unsigned value = state->bits == 16 ? ((const uint16_t *)state->block)[index]
                                       : ((const uint8_t *)state->block)[index];
    if (state->format == SAMPLEFORMAT_INT && !self->options.keep_indices)
        value ^= 1U << (state->bits - 1);
    if (state->photometric == PHOTOMETRIC_MINISWHITE && channel == 0)
        value ^= (1U << state->bits) - 1;
    return self->is_deep ? value : value >> (state->bits - 8);
}

static void place_block(const image_reader *self, uint8_t *pixels, size_t left, size_t top,
                        int plane)
{
    const tiff_state *state = self->state;
    const int depth = state->samples / state->planes, end = MIN(plane + depth, self->channels);
    for (size_t y = 0; y < MIN(state->block_height, self->height - top); y++)
        for (size_t x = 0; x < MIN(state->block_width, self->width - left); x++) {
            size_t from = (y * state->block_width + x) * (size_t)depth;
            const size_t to = ((top + y) * self->width + left + x) * (size_t)self->channels;
            for (int channel = plane; channel < end; channel++)
                image_set_value(self, pixels, to + (size_t)channel,
                                block_value(self, from++, channel));
        }
}

static xarxa_status decode_as_stored(const image_reader *self, uint8_t *pixels)
{
    tiff_state *state = self->state;
    TIFF *file = state->file;
    const bool is_tiled = libtiff.TIFFIsTiled(file);
    const uint32_t width = state->block_width =
        is_tiled ? long_field(state, TIFFTAG_TILEWIDTH) : (uint32_t)self->width;
    const uint32_t height = state->block_height =
        is_tiled ? long_field(state, TIFFTAG_TILELENGTH)
                 : MIN(long_field(state, TIFFTAG_ROWSPERSTRIP), (uint32_t)self->height);
    const size_t area = size_multiply(width, height);
    if (area == 0 || area > (uint64_t)1 << self->options.max_pixels_log2)
        return image_refuse(self, "its tiles or strips have a wrong size");
    state->block = memory_allocate(area, (size_t)state->samples / state->planes * state->bits / 8);
    if (!state->block)
        return XARXA_ERROR_MEMORY;
    for (uint16_t plane = 0; plane < state->planes; plane++)
        for (uint32_t top = 0; top < self->height; top += height)
            for (uint32_t left = 0; left < self->width; left += width) {
                const tmsize_t size =
                    is_tiled
                        ? libtiff.TIFFReadTile(file, state->block, left, top, 0, plane)
                        : libtiff.TIFFReadEncodedStrip(
                              file, libtiff.TIFFComputeStrip(file, top, plane), state->block, -1);
                if (size < 0)
                    return refuse(self);
                place_block(self, pixels, left, top, plane);
            }
    return XARXA_OK;
}

static xarxa_status decode_converted(const image_reader *self, uint8_t *pixels)
{
    tiff_state *state = self->state;
    uint32_t *rgba = state->block = memory_allocate(self->width * self->height, sizeof *rgba);
    if (!rgba)
        return XARXA_ERROR_MEMORY;
    /* Asked for the corner that the file starts in, libtiff mirrors nothing. It takes only the four
     * orientations that do not swap the axes. */
    const int corner = (self->orientation - 1) % 4 + 1;
    if (!libtiff.TIFFReadRGBAImageOriented(state->file, (uint32_t)self->width,
                                           (uint32_t)self->height, rgba, corner, true))
        return refuse(self);
    for (size_t i = 0; i < self->width * self->height; i++)
        for (int channel = 0; channel < self->channels; channel++)
            *pixels++ = (uint8_t)(rgba[i] >> 8 * (channel < state->colours ? channel : 3));
    return XARXA_OK;
}

static void divide_by_alpha(const image_reader *self, uint8_t *pixels)
{
    const size_t colours = (size_t)self->channels - 1;
    const unsigned white = self->is_deep ? UINT16_MAX : UINT8_MAX;
    for (size_t i = 0; i < self->width * self->height * (colours + 1); i += colours + 1) {
        const unsigned alpha = image_value(self, pixels, i + colours);
        for (size_t j = i; alpha > 0 && j < i + colours; j++)
            image_set_value(self, pixels, j,
                            MIN((image_value(self, pixels, j) * white + alpha / 2) / alpha, white));
    }
}

static xarxa_status decode_tiff(image_reader *self, uint8_t *pixels)
{
    tiff_state *state = self->state;
    *state->detail = '\0'; /* what was said of the tags did not stop it */
    TRY(state->is_as_stored ? decode_as_stored(self, pixels) : decode_converted(self, pixels));
    if (*state->detail)
        return refuse(self);
    if (state->is_premultiplied && image_has_alpha(self))
        divide_by_alpha(self, pixels);
    return XARXA_OK;
}

static void close_tiff(image_reader *self)
{
    tiff_state *state = self->state;
    if (state->file)
        libtiff.TIFFCleanup(state->file);
    free(state->block);
}

const image_codec tiff_codec = {.name = "TIFF",
                                .state_size = sizeof(tiff_state),
                                .open = open_tiff,
                                .decode = decode_tiff,
                                .close = close_tiff};

#else

const image_codec tiff_codec = {
    .name = "TIFF",
    .remedy = "install libtiff 4.5 or later (Debian's libtiff-dev), and build with "
              "-DXARXA_WITH_TIFF=ON"};

#endif
