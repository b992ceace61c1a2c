/* The passes over a set's pictures and masks: their sizes, their values, and their decoding. */
#include "data/masks/masks.h"

static const char *mask_path(const sample_set *samples, size_t row)
{
    return string_list_at(&samples->masks->paths, row);
}

static bool has_masks(const sample_set *samples)
{
    return samples->masks->paths.count > 0;
}

/* Labelling tools show a photo upright. A mask that fits it only as it is stored, though, was made
 * by a program that did not look at EXIF. */
static xarxa_status check_mask(picture_pair *pair, const image_reader *photo,
                               const image_reader *mask)
{
    const shape own = picture_upright_shape(mask);
    pair->mask_orientation = mask->orientation;
    pair->is_in_doubt = photo->orientation != 1 && mask->orientation == 1 &&
                        (photo->orientation < 5 || photo->width == photo->height);
    if (own.width == pair->width && own.height == pair->height)
        return XARXA_OK;
    pair->mask_orientation = photo->orientation;
    pair->is_as_stored = true;
    if (mask->orientation == 1 && mask->width == photo->width && mask->height == photo->height)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the mask is %dx%d, but %s is %dx%d; give it its picture's size, by nearest "
                "neighbours",
                mask->path, own.width, own.height, photo->path, pair->width, pair->height);
}

xarxa_status pair_measure(const sample_set *samples, size_t row, picture *scratch, void *context)
{
    (void)scratch;
    (void)context;
    picture_pair *pair = &samples->masks->pairs[row];
    const pixel_conversion *how = &samples->files->conversion;
    image_reader photo, mask = {0};
    xarxa_status status = picture_open(&photo, string_list_at(&samples->files->paths, row), how);
    if (status == XARXA_OK) {
        const shape own = picture_upright_shape(&photo);
        *pair = (picture_pair){own.width, own.height, .orientation = photo.orientation};
    }
    if (status == XARXA_OK && has_masks(samples))
        status = picture_open(&mask, mask_path(samples, row), how);
    if (status == XARXA_OK && has_masks(samples))
        status = check_mask(pair, &photo, &mask);
    image_reader_close(&mask);
    image_reader_close(&photo);
    return status;
}

xarxa_status pair_count_values(const sample_set *samples, size_t row, picture *scratch,
                               void *histogram)
{
    (void)scratch;
    mask_picture mask = {0};
    mask_histogram own = {0};
    xarxa_status status = mask_read(&mask, mask_path(samples, row));
    if (status == XARXA_OK)
        status = histogram_count(&own, &mask);
    if (status == XARXA_OK) {
#pragma omp critical(xarxa_mask_histogram)
        status = histogram_merge(histogram, &own);
    }
    free(own.counts);
    free(mask.values);
    return status;
}

static xarxa_status check_unchanged(const picture *read, const picture_pair *pair, const char *path)
{
    return read->shape.width == pair->width && read->shape.height == pair->height
               ? XARXA_OK
               : FAIL(XARXA_ERROR_INPUT, "%s: the file has changed since it was opened", path);
}

xarxa_status pair_decode(const sample_set *samples, size_t row, picture *pixels, picture *classes)
{
    const picture_pair *pair = &samples->masks->pairs[row];
    const char *path = string_list_at(&samples->files->paths, row);
    TRY(picture_read(pixels, path, &samples->files->conversion));
    TRY(check_unchanged(pixels, pair, path));
    if (!has_masks(samples))
        return XARXA_OK;
    mask_picture mask = {0};
    path = mask_path(samples, row);
    xarxa_status status = mask_read(&mask, path);
    if (status == XARXA_OK)
        status =
            mask_code_apply(classes, &samples->masks->code, &mask, pair->mask_orientation, path);
    free(mask.values);
    return status == XARXA_OK ? check_unchanged(classes, pair, path) : status;
}

void pair_release(picture_pair *self)
{
    free(self->pixels.pixels);
    free(self->classes.pixels);
    self->pixels = self->classes = (picture){0};
    self->is_held = false;
}

xarxa_status pair_hold(const sample_set *samples, size_t row, picture *scratch, void *context)
{
    (void)scratch;
    (void)context;
    picture_pair *pair = &samples->masks->pairs[row];
    xarxa_status status = pair_decode(samples, row, &pair->pixels, &pair->classes);
    if (status == XARXA_OK && has_masks(samples))
        status = ALLOCATE(pair->counts, (size_t)samples->masks->code.classes);
    for (size_t i = 0, size = shape_size(pair->classes.shape); pair->counts && i < size; i++)
        if (pair->classes.pixels[i] != MASK_IGNORE)
            pair->counts[pair->classes.pixels[i]]++;
    if (status != XARXA_OK || !pair->is_held)
        pair_release(pair);
    return status;
}

void mask_files_free(mask_files *self)
{
    if (!self)
        return;
    for (size_t row = 0; row < self->pair_count; row++) {
        pair_release(&self->pairs[row]);
        free(self->pairs[row].counts);
    }
    string_list_free(&self->paths);
    free(self->pairs);
    free(self);
}
