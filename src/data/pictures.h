/* Samples that are picture files. They are decoded once if they fit in memory, and otherwise each
 * time that they are needed. */
#ifndef XARXA_DATA_PICTURES_H
#define XARXA_DATA_PICTURES_H

#include "base/string_set.h"
#include "data/image/picture.h"
#include "data/reader.h"

struct picture_files {
    string_list paths;
    string_list other_files, empty_classes; /* that were passed over */
    pixel_conversion conversion;
    size_t targets_capacity;
    bool has_margin; /* the centre's 0.875 is kept, as is usual for ImageNet */
    bool are_photos; /* they are larger than the samples, or of other shapes */
};

/* Appends a file, and the four bytes of its class or its target, unless that is NULL. */
xarxa_status pictures_add(sample_set *samples, const char *path, const void *target);

/* Settles the shape of the samples of both parts, and decodes them if they fit. */
xarxa_status pictures_load(xarxa_data *data, const read_request *request);

/* Decodes one sample into `values`, by way of `scratch`. */
xarxa_status pictures_read(const sample_set *samples, size_t row, void *values, picture *scratch);

/* Makes of a picture in memory what a file of it would become, for the model that is expected. */
xarxa_status pictures_read_memory(uint8_t *values, const xarxa_picture *given,
                                  const read_request *request);

/* The bytes that decoded pictures may take: $XARXA_PICTURE_MEMORY, else a share of the machine's.
 */
size_t pictures_memory(void);

/* Whether a file's name ends as a picture's does. */
bool pictures_named_so(const char *name);

void picture_files_free(picture_files *self);

/* Refuses an `image_size` that is out of range. */
xarxa_status pictures_check_side(int side);

/* ---- pictures/pass.c ---- */

/* Any thread may be given any row, with a `scratch` of its own. */
typedef xarxa_status picture_task(const sample_set *samples, size_t row, picture *scratch,
                                  void *context);

typedef struct {
    picture_task *work;
    void *context;
    bool skip_bad; /* a row that fails is dropped, with a note */
    text_builder *notes;
    size_t working_bytes; /* that a thread may need, if so many that fewer should work; else 0 */
} picture_pass;

xarxa_status pictures_pass(sample_set *samples, const picture_pass *pass);

/* ---- pictures/passed_over.c ---- */

/* Remembers a file that is no picture, or a class's folder that holds none. */
xarxa_status pictures_pass_over(sample_set *samples, const char *path, bool is_class);
xarxa_status pictures_note_passed_over(const sample_set *samples, text_builder *notes);

/* Adds to the error that there is one class, if another's folder was passed over. */
void pictures_explain_lone_class(const sample_set *samples);

/* ---- pictures/survey.c ---- */

enum { PICTURE_BACKGROUNDS = 3 };

typedef struct {
    /* From headers. */
    shape first;
    bool same_size, has_colour;
    const char *with_frames; /* a file that has several */

    /* From the pixels of fewer, which have alpha or 16 bits. */
    size_t decoded, transparent;
    size_t lost[PICTURE_BACKGROUNDS], lost_without_alpha; /* those that would be blank */
    int darkest, lightest;             /* of the 16-bit values; crossed if there are none */
    int usual_darkest, usual_lightest; /* without the few at either end, such as hot pixels */
} picture_survey;

/* A broken picture is left for decoding to report. */
picture_survey pictures_survey(const sample_set *samples, const read_request *request);

/* The greys of `background_names`. */
extern const int picture_backgrounds[PICTURE_BACKGROUNDS];

/* Of 256 levels: what differs less from the background is lost in it, and fewer levels than this
 * are too few to learn from. */
enum { PICTURE_FAINT = 32 };

/* ---- pictures/conversion.c ---- */

/* From a model's record of its pictures, which may be NULL. */
xarxa_status pictures_restore_conversion(pixel_conversion *self, const json_t *saved);

/* Takes the options' conversion, the model's, or else chooses one, and adds it to the reader's
 * `record`. */
xarxa_status pictures_settle_conversion(pixel_conversion *self, json_t *record,
                                        const picture_survey *found, const read_request *request,
                                        text_builder *notes);

#endif
