/* WebP, through libwebp. Its decoder of animations takes a still picture for one frame. */
#include "data/image/codec.h"

#ifdef XARXA_WITH_WEBP

#include <string.h>
#include <webp/demux.h>

static int find_orientation(const WebPDemuxer *chunks)
{
    static const char prefix[6] = "Exif\0"; /* JPEG's, which some writers keep */
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(chunks, "EXIF", 1, &found))
        return 1;
    const WebPData exif = found.chunk;
    WebPDemuxReleaseChunkIterator(&found);
    const bool has_prefix =
        exif.size >= sizeof prefix && memcmp(exif.bytes, prefix, sizeof prefix) == 0;
    const size_t start = has_prefix ? sizeof prefix : 0;
    return exif_orientation(exif.bytes + start, exif.size - start);
}

static bool is_lossy(const WebPDemuxer *chunks)
{
    WebPIterator frame;
    if (!WebPDemuxGetFrame(chunks, 1, &frame))
        return false;
    const bool is_exact = frame.fragment.size >= 4 && memcmp(frame.fragment.bytes, "VP8L", 4) == 0;
    WebPDemuxReleaseIterator(&frame);
    return !is_exact;
}

static xarxa_status open_webp(image_reader *self)
{
    file_contents *file = self->state;
    TRY(file_read_stream(file, self->file, self->path, INT_MAX));
    WebPDemuxState progress = WEBP_DEMUX_PARSE_ERROR;
    WebPDemuxer *chunks = WebPDemuxPartial(&(WebPData){file->bytes, file->size}, &progress);
    if (chunks && progress == WEBP_DEMUX_DONE) {
        const bool has_alpha = WebPDemuxGetI(chunks, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG;
        self->width = WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH);
        self->height = WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT);
        self->channels = has_alpha && self->options.keep_alpha ? 4 : 3;
        self->has_more_frames = WebPDemuxGetI(chunks, WEBP_FF_FRAME_COUNT) > 1;
        self->is_lossy = is_lossy(chunks);
        self->orientation = find_orientation(chunks);
    }
    WebPDemuxDelete(chunks);
    if (self->channels == 0)
        return image_refuse(self, progress == WEBP_DEMUX_PARSE_ERROR ? "a chunk is wrong" : NULL);
    return image_check_size(self);
}

static xarxa_status decode_webp(image_reader *self, uint8_t *pixels)
{
    const file_contents *file = self->state;
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&(WebPData){file->bytes, file->size}, NULL);
    uint8_t *rgba;
    int time;
    const bool is_decoded = decoder && WebPAnimDecoderGetNext(decoder, &rgba, &time);
    for (size_t i = 0; is_decoded && i < self->width * self->height; i++)
        for (int channel = 0; channel < self->channels; channel++)
            *pixels++ = rgba[4 * i + (size_t)channel];
    WebPAnimDecoderDelete(decoder);
    return is_decoded ? XARXA_OK : image_refuse(self, "its pixels do not decode");
}

static void close_webp(image_reader *self)
{
    free(((file_contents *)self->state)->bytes);
}

const image_codec webp_codec = {.name = "WebP",
                                .state_size = sizeof(file_contents),
                                .open = open_webp,
                                .decode = decode_webp,
                                .close = close_webp};

#else

const image_codec webp_codec = {
    .name = "WebP",
    .remedy = "install libwebp (Debian's libwebp-dev), and build with -DXARXA_WITH_WEBP=ON"};

#endif
