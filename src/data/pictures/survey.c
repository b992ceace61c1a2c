/* Looks at some of a set's pictures: their sizes, and what alpha and 16 bits hold in them. */
#include "data/pictures.h"

enum { HEADERS_READ = 1024, MOST_DECODED = 64 };

/* One value in RARE is about one pixel of the smallest pictures that are trained on. */
enum { BIN_LEVELS = 32, BINS = (UINT16_MAX + 1) / BIN_LEVELS, RARE = 200 };

const int picture_backgrounds[PICTURE_BACKGROUNDS] = {UINT8_MAX, 0, 128};

typedef struct {
    picture_survey found;
    size_t deep_count, deep_values[BINS];
} survey_state;

/* One picture's levels, in 8 bits. */
typedef struct {
    int darkest, lightest;             /* without regard to alpha */
    int contrast[PICTURE_BACKGROUNDS]; /* the most that it differs from each, times 255 */
    bool is_transparent;
} picture_levels;

static void count_deep_value(survey_state *self, int value)
{
    /* The two ends are also dead pixels, and places without data. */
    if (value == 0 || value == UINT16_MAX)
        return;
    self->found.darkest = MIN(self->found.darkest, value);
    self->found.lightest = MAX(self->found.lightest, value);
    self->deep_values[value / BIN_LEVELS]++;
    self->deep_count++;
}

static void measure_row(survey_state *self, picture_levels *levels, const image_reader *reader,
                        const uint8_t *row)
{
    const size_t step = (size_t)reader->channels, colours = step - image_has_alpha(reader);
    const int shift = 8 * reader->is_deep;
    for (size_t first = 0; first < reader->width * step; first += step) {
        const int alpha =
            colours == step ? UINT8_MAX : (int)image_value(reader, row, first + colours) >> shift;
        levels->is_transparent |= alpha <= UINT8_MAX / 2;
        for (size_t i = first; i < first + colours; i++) {
            const int value = (int)image_value(reader, row, i), level = value >> shift;
            levels->darkest = MIN(levels->darkest, level);
            levels->lightest = MAX(levels->lightest, level);
            for (int j = 0; j < PICTURE_BACKGROUNDS; j++)
                levels->contrast[j] =
                    MAX(levels->contrast[j], abs(level - picture_backgrounds[j]) * alpha);
            if (reader->is_deep && alpha > UINT8_MAX / 2)
                count_deep_value(self, value);
        }
    }
}

static void measure_picture(survey_state *self, image_reader *reader)
{
    picture_levels levels = {.darkest = UINT8_MAX};
    uint8_t *row;
    if (ALLOCATE(row, image_row_size(reader)) != XARXA_OK)
        return;
    while (reader->next_row < reader->height && image_reader_read(reader, row, 0, 1) == XARXA_OK)
        measure_row(self, &levels, reader, row);
    free(row);
    if (!levels.is_transparent)
        return;
    self->found.transparent++;
    self->found.lost_without_alpha += levels.darkest == levels.lightest;
    for (int i = 0; i < PICTURE_BACKGROUNDS; i++)
        self->found.lost[i] += levels.contrast[i] < PICTURE_FAINT * UINT8_MAX;
}

static void find_usual_levels(survey_state *self)
{
    int first = 0, last = BINS - 1;
    const size_t rare = self->deep_count / RARE;
    for (size_t passed = 0; first < last && (passed += self->deep_values[first]) <= rare;)
        first++;
    for (size_t passed = 0; first < last && (passed += self->deep_values[last]) <= rare;)
        last--;
    self->found.usual_darkest = MAX(first * BIN_LEVELS, self->found.darkest);
    self->found.usual_lightest = MIN((last + 1) * BIN_LEVELS - 1, self->found.lightest);
}

static void survey_picture(survey_state *state, image_reader *reader, bool may_decode)
{
    picture_survey *self = &state->found;
    const shape size = picture_upright_shape(reader);
    self->first = self->first.channels ? self->first : size;
    self->same_size &= size.width == self->first.width && size.height == self->first.height;
    self->has_colour |= size.channels > 1;
    if (reader->has_more_frames && !self->with_frames)
        self->with_frames = reader->path;
    if (may_decode && (reader->is_deep || image_has_alpha(reader))) {
        self->decoded++;
        measure_picture(state, reader);
    }
}

picture_survey pictures_survey(const sample_set *samples, const read_request *request)
{
    const pixel_conversion whole = {
        .blends = true, .white = UINT16_MAX, .as_first_release = request->resumes_release};
    survey_state state = {.found = {.same_size = true, .darkest = UINT16_MAX}};
    picture_survey *found = &state.found;
    for (size_t i = 0; i < samples->count; i += DIVIDE_UP(samples->count, HEADERS_READ)) {
        image_reader reader;
        /* The decoding is spread over the set, which is sorted by class. */
        if (picture_open(&reader, string_list_at(&samples->files->paths, i), &whole) == XARXA_OK)
            survey_picture(&state, &reader, found->decoded * samples->count <= i * MOST_DECODED);
        image_reader_close(&reader);
    }
    found->same_size &= found->first.channels > 0;
    find_usual_levels(&state);
    return *found;
}
