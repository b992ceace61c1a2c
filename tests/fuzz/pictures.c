/* Targets for what we parse of pictures, and for the masks that filter them. */
#include "fuzz.h"

#include "data/image/codec.h"
#include "data/image/picture.h"
#include "filter/mask.h"

#include <math.h>

/* The ways in which a picture is read: whole, to train on; by rows, to filter; and from memory. */
xarxa_status fuzz_pnm(fuzz_input input)
{
    enum { SIDE = 3 };
    static const pixel_conversion conversions[] = {
        {.channels = 1},
        {.channels = 3},
        {.channels = 1, .blends = true, .background = 255, .white = 4095},
        {.channels = 3, .blends = true, .black = 300, .white = 65535}};
    const pixel_conversion *conversion =
        &conversions[fuzz_take_choice(&input, COUNT_OF(conversions))];
    if (input.size == 0 || input.bytes[0] != 'P')
        return NOT_OURS;
    fuzz_write("subject", input);
    picture whole = {0};
    const xarxa_status status = picture_read(&whole, "subject", conversion);
    if (status == XARXA_OK) {
        uint8_t small[SIDE * SIDE * 3];
        const resizing how = {.from = {0, 0, whole.shape.width, whole.shape.height},
                              .width = SIDE,
                              .height = SIDE,
                              .kept = {0, 0, SIDE, SIDE}};
        REQUIRE_OK(picture_resize(small, &whole, &how));
    }
    free(whole.pixels);

    image_reader reader;
    uint8_t *row = NULL;
    xarxa_status by_rows = image_reader_open(
        &reader, "subject", &(image_options){.keep_alpha = true, .max_pixels_log2 = 31});
    if (by_rows == XARXA_OK)
        REQUIRE_OK(ALLOCATE(row, reader.width * (size_t)reader.channels));
    while (by_rows == XARXA_OK && reader.next_row < reader.height)
        by_rows = image_reader_read(&reader, row, 0, 1);
    REQUIRE(by_rows == status);
    free(row);
    image_reader_close(&reader);

    const xarxa_picture bytes = {XARXA_PICTURE_DEFAULTS, .file = input.bytes, input.size};
    const image_options options = picture_options(conversion);
    whole = (picture){0};
    xarxa_status from_memory = image_reader_open_memory(&reader, "subject", &bytes, &options);
    if (from_memory == XARXA_OK)
        from_memory = picture_decode(&whole, &reader, conversion, NULL, NULL);
    REQUIRE(from_memory == status);
    free(whole.pixels);
    image_reader_close(&reader);
    return status;
}

xarxa_status fuzz_exif(fuzz_input input)
{
    const int orientation = exif_orientation(input.bytes, input.size);
    REQUIRE(orientation >= 1 && orientation <= 8);
    return orientation > 1 ? XARXA_OK : FAIL(XARXA_ERROR_INPUT, "the picture is not turned");
}

/* A mask that is accepted is applied, so that none is accepted that the kernels cannot take. */
xarxa_status fuzz_mask(fuzz_input input)
{
    enum { WIDTH = 3, HEIGHT = 2, CHANNELS = 3 };
    static const char *const borders[] = {"reflect", "replicate", "zero", "wrap"};
    const xarxa_filter_options options = {
        XARXA_FILTER_DEFAULTS, .kernel = "./subject",
        .border = borders[fuzz_take_choice(&input, COUNT_OF(borders))],
        .device = &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .threads = 1}};
    fuzz_write("subject", input);
    static filter_mask mask;
    TRY(mask_create(&mask, &options));
    REQUIRE(MIN(mask.height, mask.width) >= 1 && MAX(mask.height, mask.width) <= MASK_MAX_SIDE);
    for (int plane = 0; plane < mask.plane_count; plane++)
        for (int i = 0; i < mask.height * mask.width; i++)
            REQUIRE(isfinite(mask.planes[plane].weights[i / mask.width][i % mask.width]));
    uint8_t from[WIDTH * HEIGHT * CHANNELS] = {255, 0, 128, 1, 254, 77, 255, 255}, to[sizeof from];
    REQUIRE_OK(xarxa_filter(&(xarxa_image){to, WIDTH, HEIGHT, 0, CHANNELS},
                            &(xarxa_image){from, WIDTH, HEIGHT, 0, CHANNELS}, &options));
    return XARXA_OK;
}
