/* Finds a picture's codec, and does what all codecs share. */
#include "data/image/codec.h"

#include "base/system.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    size_t offset, size;
    const char *bytes;
    const image_codec *codec; /* NULL for a format that is only named */
    const char *name;
} signature;

static const signature signatures[] = {
    {0, 3, "\xFF\xD8\xFF", &jpeg_codec, NULL}, {0, 4, "\x89PNG", &png_codec, NULL},
    {0, 4, "GIF8", &gif_codec, NULL},          {8, 4, "WEBP", &webp_codec, NULL},
    {0, 4, "II*\0", &tiff_codec, NULL},        {0, 4, "MM\0*", &tiff_codec, NULL},
    {0, 4, "II+\0", &tiff_codec, NULL},        {0, 4, "MM\0+", &tiff_codec, NULL},
    {4, 7, "ftyphei", NULL, "HEIC"},           {4, 8, "ftypavif", NULL, "AVIF"},
};

static const signature *identify(const unsigned char *bytes, size_t size)
{
    static const signature pnm = {.codec = &pnm_codec}, bmp = {.codec = &bmp_codec};
    if (size >= 10 && memcmp(bytes, "BM", 2) == 0 && memcmp(bytes + 6, "\0\0\0\0", 4) == 0)
        return &bmp;
    /* After "P1" to "P7" come a comment, a number or a keyword; a table's header goes on
     * otherwise. */
    if (size > 3 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '7' && bytes[2] != '\0' &&
        strchr(" \t\r\n#", bytes[2]) && (bytes[3] <= '9' || (bytes[1] == '7' && bytes[2] == '\n')))
        return &pnm;
    for (const signature *each = signatures; each < signatures + COUNT_OF(signatures); each++)
        if (each->offset + each->size <= size &&
            memcmp(bytes + each->offset, each->bytes, each->size) == 0)
            return each;
    return NULL;
}

bool image_has_signature(const unsigned char *bytes, size_t size)
{
    return identify(bytes, size) != NULL;
}

/* A pipe cannot seek, so it is handed back what was read. */
static bool go_back(FILE *file, const unsigned char *start, size_t size)
{
    if (fileno(file) < 0 || lseek(fileno(file), 0, SEEK_CUR) >= 0)
        return fseek(file, 0, SEEK_SET) == 0;
    while (size > 0)
        if (ungetc(start[--size], file) == EOF)
            return false;
    return true;
}

xarxa_status image_reader_open(image_reader *self, const char *path, const image_options *options)
{
    *self = (image_reader){.orientation = 1, .path = path, .options = *options};
    self->file = fopen(path, "rbe");
    return self->file ? image_start(self) : FAIL_SYSTEM(path, "open");
}

xarxa_status image_start(image_reader *self)
{
    const char *path = self->path;
    unsigned char start[IMAGE_SIGNATURE_SIZE];
    const size_t size = fread(start, 1, sizeof start, self->file);
    if (ferror(self->file) || !go_back(self->file, start, size))
        return FAIL_SYSTEM(path, "read");
    const signature *found = identify(start, size);
    if (!found)
        return FAIL(XARXA_ERROR_INPUT, "%s: %s", path,
                    size == 0 ? "the file is empty" : "this is not a " IMAGE_FORMATS " picture");
    if (!found->codec)
        return FAIL(XARXA_ERROR_INPUT, "%s: this is a %s picture; convert it to PNG or JPEG", path,
                    found->name);
    if (self->options.as_first_release && found->codec != &pnm_codec &&
        found->codec != &png_codec && found->codec != &jpeg_codec)
        return FAIL(XARXA_ERROR_INPUT, "%s: release 0.1.0, which began the run, read no %s", path,
                    found->codec->name);
    if (!found->codec->open)
        return FAIL(XARXA_ERROR_USAGE, "%s: this xarxa cannot read %s; %s", path,
                    found->codec->name, found->codec->remedy);
    self->codec = found->codec;
    self->state = memory_allocate(1, self->codec->state_size);
    return self->state ? self->codec->open(self) : XARXA_ERROR_MEMORY;
}

static xarxa_status copy_rows(image_reader *self, uint8_t *rows, size_t stride, size_t count)
{
    const size_t row_size = image_row_size(self);
    if (self->next_row == 0) {
        /* A library holds a copy or two of its own. */
        if (system_lacks_memory(3 * self->height * row_size))
            return FAIL(
                XARXA_ERROR_MEMORY,
                "%s: a %s picture is decoded whole, and %zux%zu does not fit in this machine's %s",
                self->path, self->codec->name, self->width, self->height,
                text_bytes(system_memory_bytes()).text);
        free(self->whole);
        TRY(ALLOCATE(self->whole, self->height * row_size));
        TRY(self->codec->decode(self, self->whole));
    }
    for (size_t y = 0; y < count; y++)
        memcpy(rows + y * stride, self->whole + (self->next_row + y) * row_size, row_size);
    return XARXA_OK;
}

xarxa_status image_reader_read(image_reader *self, uint8_t *rows, size_t stride, size_t count)
{
    if (count > self->height - self->next_row)
        return FAIL(XARXA_ERROR_USAGE, "%s: rows past the last were asked for", self->path);
    if (count > 0)
        TRY((self->codec->read ? self->codec->read : copy_rows)(self, rows, stride, count));
    self->next_row += count;
    return XARXA_OK;
}

xarxa_status image_reader_read_part(image_reader *self, uint8_t *pixels, rectangle part)
{
    if (self->codec->read_part)
        return self->codec->read_part(self, pixels, part);
    return image_reader_read(self, pixels, image_row_size(self),
                             (size_t)part.top + (size_t)part.height);
}

void image_reader_close(image_reader *self)
{
    if (self->state && self->codec->close)
        self->codec->close(self);
    free(self->state);
    free(self->whole);
    if (self->file)
        fclose(self->file);
    *self = (image_reader){0};
}

xarxa_status image_check_size(const image_reader *self)
{
    const size_t pixels = size_multiply(self->width, self->height);
    if (pixels == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the picture has no pixels", self->path);
    if (pixels > (uint64_t)1 << self->options.max_pixels_log2)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the picture is %zux%zu, and the limit is 2^%d pixels; scale it down",
                    self->path, self->width, self->height, self->options.max_pixels_log2);
    return XARXA_OK;
}

xarxa_status image_check_length(const image_reader *self, size_t least)
{
    if (self->file_size > 0)
        return least > self->file_size ? image_refuse(self, NULL) : XARXA_OK;
    struct stat facts;
    const bool is_known = fstat(fileno(self->file), &facts) == 0 && S_ISREG(facts.st_mode);
    return is_known && least > (size_t)facts.st_size ? image_refuse(self, NULL) : XARXA_OK;
}

xarxa_status image_refuse(const image_reader *self, const char *detail)
{
    if (ferror(self->file))
        return FAIL_SYSTEM(self->path, "read");
    if (!detail)
        return FAIL(XARXA_ERROR_INPUT, "%s: the %s file is truncated; fetch it again", self->path,
                    self->codec->name);
    return FAIL(XARXA_ERROR_INPUT, "%s: the %s file is damaged (%s); fetch it again", self->path,
                self->codec->name, detail);
}

xarxa_status image_refuse_kind(const image_reader *self, const char *reason)
{
    return FAIL(XARXA_ERROR_INPUT, "%s: this %s file cannot be read (%s); convert it to PNG",
                self->path, self->codec->name, reason);
}
