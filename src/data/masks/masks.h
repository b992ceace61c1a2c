/* Pictures with a class for each pixel. They keep their own sizes, and are never resized:
 *
 *   folders.c   which folders hold pictures, and which their masks
 *   pairs.c     which mask is whose
 *   values.c    a mask's file as the values that it stores
 *   histogram.c how often each value occurs, and whether in areas or only along edges
 *   classes.c   the classes that those values stand for
 *   blurred.c   those of masks that JPEG or resizing has blurred
 *   code.c      from values to classes and back, and a model's record of that
 *   load.c      settles the classes and the network's size
 *   passes.c    the passes over the files, which hold the pairs that fit in memory
 *   arrays.c    NxHxW labels
 *   one_hot.c   those of an array with a channel for each class
 *   scene.c     one picture with its classes, whether of files or of an array
 *   survey.c    how coarse the masks are, and whether a class keeps to one side
 *   tiles.c     the crops and the tiles in which a network of another size takes them */
#ifndef XARXA_DATA_MASKS_MASKS_H
#define XARXA_DATA_MASKS_MASKS_H

#include "data/masks/code.h"
#include "data/pictures.h"

typedef struct {
    int width, height;                 /* upright */
    int orientation, mask_orientation; /* as in image_reader */
    bool is_as_stored, is_in_doubt; /* the mask fits only the photo's stored pixels; or both ways */
    bool is_held;
    picture pixels, classes; /* while it is */
    uint32_t *counts;        /* of its pixels, by their classes */
} picture_pair;

/* Beside a set's `files`. The set's `shape` is then only the size that suits a network. If all
 * pictures have that size and fit in memory, they are its `inputs` and `targets`. */
struct mask_files {
    string_list paths; /* none, to predict on */
    mask_code code;
    picture_pair *pairs;
    size_t pair_count;
};

static inline bool shapes_cover(shape a, shape b)
{
    return a.height == b.height && a.width == b.width;
}

/* ---- folders.c ---- */

extern const data_reader mask_folder_reader;

/* Whether FOLDER/NAME has a folder of pictures and one of their masks. */
bool masks_are_inside(const char *folder, const char *name);

/* ---- pairs.c ---- */

/* Take the first word for pictures, or for masks, out of a name's letters, if they hold any. */
bool name_cut_picture_word(short_text *letters);
bool name_cut_mask_word(short_text *letters);

/* Appends the mask of the set's latest picture. */
xarxa_status masks_add(sample_set *samples, const char *path);

/* Gives each of the set's pictures its mask among those of `masks`. */
xarxa_status masks_pair(sample_set *samples, const sample_set *masks, bool skip_bad,
                        text_builder *notes);

/* ---- load.c ---- */

/* As pictures_load(), for sets with masks, or for a model that predicts them. */
xarxa_status masks_load(xarxa_data *data, const read_request *request);

/* ---- passes.c ---- */

/* The second needs a mask_histogram for its `context`. */
picture_task pair_measure, pair_count_values, pair_hold;

xarxa_status pair_decode(const sample_set *samples, size_t row, picture *pixels, picture *classes);
void pair_release(picture_pair *self);
void mask_files_free(mask_files *self);

/* The classes of a model, which may be one that has yet to find out that it segments. */
static inline int masks_expected_classes(const data_schema *model)
{
    return model->has_pixels ? model->outputs : MAX(model->output.channels, 2);
}

/* ---- arrays.c ---- */

/* By either reading of the samples' axes, where those were guessed. */
bool mask_fits_samples(shape mask, const sample_set *samples);

/* Once both parts are read: makes labels of targets that are a class for each pixel, if they are.
 */
xarxa_status array_settle_masks(xarxa_data *data, const read_request *request);

/* ---- one_hot.c ---- */

/* Whether an array's targets are such masks; and makes Nx1xHxW class numbers of them, if so. */
bool masks_are_one_hot(const sample_set *samples);
void masks_undo_one_hot(sample_set *samples);

/* ---- scene.c ---- */

typedef struct {
    shape shape;
    element_type type;
    bool planar;
    const void *values;
    const uint8_t *classes; /* a mask's */
    const int32_t *labels;  /* or else an array's; neither, to predict on */
} scene;

/* Keeps the latest picture that had to be read. It starts zeroed. */
typedef struct {
    size_t row; /* plus one */
    picture pixels, classes;
} scene_cache;

/* A picture's own size. */
shape scene_shape(const sample_set *samples, size_t row);

xarxa_status scene_open(scene *self, const sample_set *samples, size_t row, scene_cache *cache);
void scene_cache_free(scene_cache *self);

/* Has an array whose axes were guessed show so many channels, or says why it cannot. */
xarxa_status scene_fit_channels(scene *self, shape input, const sample_set *samples);

static inline int32_t scene_label(const scene *self, size_t pixel)
{
    return self->labels                          ? self->labels[pixel]
           : self->classes[pixel] == MASK_IGNORE ? XARXA_IGNORE
                                                 : self->classes[pixel];
}

/* Writes a part of the picture, in its own type and layout. Beyond its edges it is mirrored. */
void scene_cut(void *values, const scene *self, rectangle part);

/* Writes the labels of that part. All outside `counted` are to be ignored. */
void scene_cut_labels(int32_t *labels, const scene *self, rectangle part, rectangle counted);

/* The middle of a picture, as a sample of the set's `shape`. */
xarxa_status scene_read_middle(const sample_set *samples, size_t row, void *values);

/* Adds a picture's pixels to `counts`, by their classes; returns how many count. */
size_t scene_count_classes(const sample_set *samples, size_t row, size_t *counts);

/* ---- survey.c ---- */

typedef struct {
    shape usual;      /* the median height and width */
    double thickness; /* the pixels outside the commonest class, for each one of edge */
    int sided_class;  /* one that keeps to the left or to the right; else -1 */
} mask_survey;

/* Looks at a few of the pictures. `rows` is NULL for the set's first `count`. */
xarxa_status masks_survey(mask_survey *self, const sample_set *samples, const uint32_t *rows,
                          size_t count);

/* The input of a network for such pictures. */
shape masks_choose_input(const mask_survey *found);

#endif
