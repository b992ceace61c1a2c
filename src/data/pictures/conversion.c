/* Chooses the conversion that keeps what pictures show: the background of transparent ones, and
 * the levels of black and white in those of 16 bits. */
#include "data/pictures.h"

#include <string.h>

enum { NO_BACKGROUND = PICTURE_BACKGROUNDS };

/* A camera of 10 or 12 bits starts near 0, and its white is a power of two. Temperatures and
 * heights lie anywhere, and get room for the pictures that were not looked at. */
static void choose_levels(pixel_conversion *self, const picture_survey *found)
{
    const int span = found->lightest - found->darkest;
    self->black = 0;
    self->white = UINT16_MAX;
    if (span < 0 || span > UINT16_MAX / 4)
        return;
    if (found->darkest <= MAX(span, UINT8_MAX)) {
        while (self->white / 2 >= MAX(found->lightest, UINT8_MAX))
            self->white /= 2;
        return;
    }
    const int room = MAX(span / 4, DIVIDE_UP(UINT8_MAX - span, 2));
    self->black = found->darkest - room;
    self->white = MIN(found->lightest + room, UINT16_MAX);
}

static void set_background(pixel_conversion *self, int choice)
{
    self->blends = choice != NO_BACKGROUND;
    self->background = self->blends ? picture_backgrounds[choice] : 0;
}

/* Some programs leave alpha at zero throughout, and the colours are then all that there is. */
static int best_background(const picture_survey *found)
{
    int best = 0;
    for (int i = 1; i < PICTURE_BACKGROUNDS; i++)
        best = found->lost[i] < found->lost[best] ? i : best;
    return 2 * found->lost[best] > found->transparent &&
                   2 * found->lost_without_alpha < found->lost[best]
               ? NO_BACKGROUND
               : best;
}

static xarxa_status choose_background(pixel_conversion *self, const picture_survey *found,
                                      text_builder *notes)
{
    const int best = best_background(found);
    set_background(self, best);
    if (found->transparent == 0)
        return XARXA_OK;
    return self->blends
               ? note_add(notes, "transparent pictures are laid on %s; `background` changes that\n",
                          background_names[best])
               : note_add(notes, "the pictures' alpha would hide all that they show, so it is "
                                 "dropped; `background` changes that\n");
}

/* Whether values that span this much become only a few of the 256. */
static bool is_too_narrow(int span, int black, int white)
{
    return span * (UINT8_MAX + 1) < PICTURE_FAINT / 4 * (white - black);
}

/* A few bright values may be faults of the sensor, or the very thing that is looked for. */
static xarxa_status note_levels(const pixel_conversion *self, const picture_survey *found,
                                const char *path, text_builder *notes)
{
    const int darkest = found->usual_darkest, lightest = found->usual_lightest;
    if (lightest - darkest >= PICTURE_FAINT &&
        is_too_narrow(lightest - darkest, self->black, self->white))
        return note_add(notes,
                        WARNING "%s: 16-bit pictures come out nearly blank: 99%% of their values "
                                "are from %d to %d, but a few stretch the range; give "
                                "`levels=%d,%d` to clip those, or `levels=%d,%d` if they matter\n",
                        path, darkest, lightest, darkest, lightest, self->black, self->white);
    if (self->white - self->black == UINT16_MAX)
        return XARXA_OK;
    return note_add(notes,
                    "16-bit pictures use only part of their range, so %d is taken for black and "
                    "%d for white; `levels` changes that\n",
                    self->black, self->white);
}

/* A model's conversion stays, even where it does not suit these pictures. */
static xarxa_status warn_of_background(const pixel_conversion *self, const picture_survey *found,
                                       const char *path, text_builder *notes)
{
    size_t lost = self->blends ? 0 : found->lost_without_alpha;
    for (int i = 0; self->blends && i < PICTURE_BACKGROUNDS; i++)
        lost += picture_backgrounds[i] == self->background ? found->lost[i] : 0;
    const int best = best_background(found);
    if (lost <= (best == NO_BACKGROUND ? found->lost_without_alpha : found->lost[best]))
        return XARXA_OK;
    return note_add(notes,
                    WARNING "%s: transparent pictures come out blank, since the model %s; "
                            "`background=%s` shows them\n",
                    path, self->blends ? "lays them on their own colour" : "drops their alpha",
                    background_names[best]);
}

static xarxa_status warn_of_levels(const pixel_conversion *self, const picture_survey *found,
                                   const char *path, text_builder *notes)
{
    const int black = self->black, white = self->white > 0 ? self->white : UINT16_MAX;
    const int span = found->lightest - found->darkest;
    const int kept = MIN(found->usual_lightest, white) - MAX(found->usual_darkest, black);
    const bool is_clipped = 2 * kept < found->usual_lightest - found->usual_darkest;
    if (span < PICTURE_FAINT || !(is_clipped || is_too_narrow(span, black, white)))
        return XARXA_OK;
    return note_add(notes,
                    WARNING "%s: 16-bit pictures have values from %d to %d, but the model takes %d "
                            "for black and %d for white; `levels` changes that\n",
                    path, found->darkest, found->lightest, black, white);
}

xarxa_status pictures_restore_conversion(pixel_conversion *self, const json_t *saved)
{
    self->blends = json_object_get(saved, "background") != NULL;
    const json_int_t background = json_integer_value(json_object_get(saved, "background"));
    const json_int_t black = json_integer_value(json_object_get(saved, "black"));
    const json_int_t white = json_integer_value(json_object_get(saved, "white"));
    if (background < 0 || background > UINT8_MAX || black < 0 || black > white ||
        white > UINT16_MAX)
        return FAIL(XARXA_ERROR_INPUT, "the model's record of how pictures are read is damaged");
    self->background = (int)background;
    self->black = (int)black;
    self->white = (int)white;
    return XARXA_OK;
}

static xarxa_status read_levels(pixel_conversion *self, const char *text)
{
    const char *comma = strchr(text, ',');
    short_text first;
    snprintf(first.text, sizeof first.text, "%.*s", (int)strcspn(text, ","), text);
    long long black, white;
    if (!comma || !text_parse_integer(first.text, &black) ||
        !text_parse_integer(comma + 1, &white) || black < 0 || black >= white || white > UINT16_MAX)
        return FAIL(XARXA_ERROR_USAGE,
                    "`levels` must be two rising numbers from 0 to 65535, such as 0,4095, not '%s'",
                    text);
    self->black = (int)black;
    self->white = (int)white;
    return XARXA_OK;
}

static xarxa_status settle_background(pixel_conversion *self, bool is_kept,
                                      const picture_survey *found, const read_request *request,
                                      text_builder *notes)
{
    if (!request->options->background)
        return is_kept ? warn_of_background(self, found, request->path, notes)
                       : choose_background(self, found, notes);
    int choice;
    TRY(text_choose(&choice, request->options->background, background_names, "background"));
    set_background(self, choice);
    return XARXA_OK;
}

static xarxa_status settle_levels(pixel_conversion *self, bool is_kept, const picture_survey *found,
                                  const read_request *request, text_builder *notes)
{
    if (request->options->levels)
        return read_levels(self, request->options->levels);
    if (is_kept)
        return warn_of_levels(self, found, request->path, notes);
    choose_levels(self, found);
    return note_levels(self, found, request->path, notes);
}

xarxa_status pictures_settle_conversion(pixel_conversion *self, json_t *record,
                                        const picture_survey *found, const read_request *request,
                                        text_builder *notes)
{
    const json_t *saved = request_record(request, "pictures");
    if (found->with_frames)
        TRY(note_add(notes, "%s: of such files with several frames or pages, the first is read\n",
                     found->with_frames));
    /* Weights that are trained further need not keep a conversion that was never chosen. */
    const bool is_kept = json_object_get(saved, "white") || request_has_model(request) ||
                         (request->expected && request->is_only_measured);
    self->as_first_release = request->resumes_release;
    if (is_kept)
        TRY(pictures_restore_conversion(self, saved));
    TRY(settle_background(self, is_kept, found, request, notes));
    TRY(settle_levels(self, is_kept, found, request, notes));
    if (self->blends)
        TRY(json_put(record, "background", json_integer(self->background)));
    if (self->white == 0)
        return XARXA_OK;
    TRY(json_put(record, "black", json_integer(self->black)));
    return json_put(record, "white", json_integer(self->white));
}
