/* Decides which of the masks' values are classes, and which mark pixels to
 * ignore. */
#include "base/message.h"
#include "data/masks/code.h"

/* Pascal VOC's colour for what is not labelled. */
enum { VOID_COLOUR = 0xE0E0C0 };

/* An optimiser of PNG gives each file a palette of its own, and only the colours then count. */
static bool share_a_palette(const mask_histogram *histogram)
{
    int32_t colours[UINT8_MAX + 1];
    bool is_used[UINT8_MAX + 1] = {false}, any = false;
    for (const value_count *each = histogram->counts; each < histogram->counts + histogram->count;
         each++) {
        const mask_value value = each->value;
        if (each->is_indexed ? is_used[value.number] && colours[value.number] != value.colour
                             : !mask_value_is_grey(value) || value.number > UINT8_MAX)
            return false;
        if (each->is_indexed) {
            any = is_used[value.number] = true;
            colours[value.number] = value.colour;
        }
    }
    return any;
}

/* False if there are too many. The palette's own come first, since two may have one colour. */
static bool list_values(mask_code *self, const mask_histogram *histogram)
{
    const bool has_palette = self->kind == MASKS_PALETTE;
    for (size_t i = 0; i < 2 * histogram->count; i++) {
        const value_count *each = &histogram->counts[i % histogram->count];
        const bool is_entry = each->is_indexed && has_palette;
        if (is_entry != (i < histogram->count))
            continue;
        const mask_value value = each->is_indexed && !has_palette
                                     ? mask_value_of_colour(each->value.colour)
                                     : each->value;
        const int found = mask_code_find(self, value);
        if (found == MASK_IGNORE || (found != MASK_NONE && !is_entry))
            continue;
        if (self->classes == MAX_MASK_CLASSES)
            return false;
        self->values[self->classes++] = value;
    }
    return histogram->uncounted == 0;
}

static int by_number(const void *first, const void *second)
{
    return ((const mask_value *)first)->number - ((const mask_value *)second)->number;
}

/* What is transparent is the background, and so comes first. */
static int by_colour(const void *first, const void *second)
{
    const int32_t a = ((const mask_value *)first)->colour, b = ((const mask_value *)second)->colour;
    return a == b ? by_number(first, second)
                  : (a == MASK_CLEAR ? -2 : a) - (b == MASK_CLEAR ? -2 : b);
}

static void sort_classes(mask_code *self, const mask_histogram *histogram)
{
    if (self->kind != MASKS_PALETTE) {
        self->kind = histogram->deep > 0 && !self->takes_nearest ? MASKS_DEEP : MASKS_GREY;
        for (int i = 0; i < self->classes; i++)
            self->kind = self->values[i].number == MASK_NONE ? MASKS_COLOUR : self->kind;
    }
    for (int i = 0; self->kind == MASKS_COLOUR && i < self->classes; i++)
        if (self->values[i].colour != MASK_NONE)
            self->values[i].number = MASK_NONE;
    qsort(self->values, (size_t)self->classes, sizeof *self->values,
          self->kind == MASKS_COLOUR ? by_colour : by_number);
}

static void remove_class(mask_code *self, int index)
{
    for (self->classes--; index < self->classes; index++)
        self->values[index] = self->values[index + 1];
}

/* The class that by custom is none; else MASK_NONE. */
static int find_void(const mask_code *self)
{
    const int last = self->classes - 1;
    if (self->classes < 3)
        return MASK_NONE;
    if (self->kind == MASKS_COLOUR)
        return mask_code_find(self, (mask_value){MASK_NONE, VOID_COLOUR});
    const int32_t mark = self->values[last].number, greatest = self->values[last - 1].number;
    const bool are_numbers = greatest < SMALL_NUMBER || 2 * self->classes > greatest;
    return are_numbers && (mark == UINT8_MAX || mark == UINT16_MAX) ? last : MASK_NONE;
}

static xarxa_status settle_marks(mask_code *self, const mask_histogram *histogram,
                                 const char *origin, text_builder *notes)
{
    if (self->kind == MASKS_GREY && self->classes == 3 && self->values[1].number == 1 &&
        self->values[2].number == UINT8_MAX && histogram->with_1_and_255 == 0) {
        remove_class(self, 1);
        return note_add(notes,
                        "%s: some masks are of 0 and 1, and others of 0 and 255, so 1 and 255 are "
                        "one class; `missing=255` leaves that value's pixels out\n",
                        origin);
    }
    const int mark = find_void(self);
    if (mark == MASK_NONE || mark == MASK_IGNORE)
        return XARXA_OK;
    const short_text name = mask_value_text(self->values[mark]);
    remove_class(self, mark);
    TRY(mask_code_ignore(self, name.text));
    return note_add(notes, MASK_VOID_NOTE, origin, name.text);
}

/* Classes are not found in every mask from the first on. */
static xarxa_status warn_of_instances(const mask_code *self, const mask_histogram *histogram,
                                      const char *origin, text_builder *notes)
{
    enum { MANY = 8 };
    if (self->classes <= MANY || histogram->masks < 4 ||
        10 * histogram->numbered < 9 * histogram->masks ||
        histogram->least_greatest + 1 >= self->classes)
        return XARXA_OK;
    return note_add(notes,
                    WARNING "%s: each mask counts from 0 up without a gap, to as far as %d, so the "
                            "numbers may be of objects and not of classes; if so, save mask > 0\n",
                    origin, self->classes - 1);
}

static xarxa_status refuse_many(const mask_histogram *histogram, const char *origin)
{
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the masks have %s%zu different values, and the limit is %d classes; if they "
                "number objects, save mask > 0, and if they are photos, they are no masks",
                origin, histogram->uncounted > 0 ? "over " : "", histogram->count,
                MAX_MASK_CLASSES);
}

static bool look_like_photos(const mask_histogram *histogram)
{
    size_t thin = 0;
    for (size_t i = 0; i < histogram->count; i++)
        thin += value_has_areas(&histogram->counts[i]) ? 0 : histogram->counts[i].pixels;
    return histogram->count > 2 * (size_t)SMALL_NUMBER && 2 * thin > histogram->pixels;
}

xarxa_status mask_code_choose(mask_code *self, mask_histogram *histogram, bool may_ignore,
                              const char *origin, text_builder *notes)
{
    histogram_sort(histogram);
    if (histogram->lossy > 0 && histogram->count > 1 && histogram_is_dark(histogram))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the masks are class numbers in JPEG files or other lossy ones, whose "
                    "noise has changed them; "
                    "save them again from their source, as PNG",
                    origin);
    if (look_like_photos(histogram))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the masks have %zu or more values that form no areas, as photos do; a "
                    "mask has one value for each class",
                    origin, histogram->count);
    TRY(mask_code_choose_blurred(self, histogram, origin, notes));
    if (!self->takes_nearest) {
        self->kind = share_a_palette(histogram) ? MASKS_PALETTE : MASKS_GREY;
        if (!list_values(self, histogram))
            return refuse_many(histogram, origin);
    }
    sort_classes(self, histogram);
    if (may_ignore && !self->takes_nearest)
        TRY(settle_marks(self, histogram, origin, notes));
    return warn_of_instances(self, histogram, origin, notes);
}
