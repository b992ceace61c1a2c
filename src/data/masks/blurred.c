/* Finds the classes of masks whose values JPEG, resizing or a soft brush has mixed. */
#include "base/message.h"
#include "data/masks/code.h"

/* JPEG's ringing stays within the first. Its error in a block of one colour stays within the
 * second, so values that fill such blocks may be that close and still be classes. */
enum { LEAST_APART = 48, LEAST_EVEN_APART = 16 };

enum { LEAST_EVEN_AREA = 64, MOST_BLURRED_CLASSES = 64 };

static bool is_even(const value_count *self)
{
    return self->even >= LEAST_EVEN_AREA && 4 * self->even >= self->pixels;
}

/* A few values that only form lines are classes, such as the borders between cells. */
static bool may_be_blurred(const mask_histogram *histogram)
{
    size_t thin = 0;
    for (size_t i = 0; i < histogram->count; i++)
        thin += !value_has_areas(&histogram->counts[i]);
    return histogram->lossy > 0 ||
           (thin >= 3 && 2 * thin > histogram->count && !histogram_is_dark(histogram));
}

static bool lies_between(mask_value value, mask_value from, mask_value to)
{
    int own[3], start[3], end[3];
    mask_value_channels(value, own);
    mask_value_channels(from, start);
    mask_value_channels(to, end);
    double along = 0, length = 0, off = 0;
    for (int i = 0; i < 3; i++) {
        along += (own[i] - start[i]) * (end[i] - start[i]);
        length += (end[i] - start[i]) * (end[i] - start[i]);
        off += (own[i] - start[i]) * (own[i] - start[i]);
    }
    return value.colour != MASK_CLEAR && from.colour != MASK_CLEAR && to.colour != MASK_CLEAR &&
           along > 0 && along < length && off - along * along / length < LEAST_APART * LEAST_APART;
}

/* Of two classes, other than that at `index`. */
static bool is_blend(const mask_code *self, mask_value value, int index)
{
    for (int i = 0; i < self->classes; i++)
        for (int j = 0; j < i; j++)
            if (i != index && j != index && lies_between(value, self->values[i], self->values[j]))
                return true;
    return false;
}

static int distance_to_classes(const mask_code *self, mask_value value)
{
    return self->classes == 0 ? UINT8_MAX
                              : mask_distance(value, self->values[mask_code_nearest(self, value)]);
}

/* JPEG leaves black and white a little off. */
static mask_value tidy(mask_value value)
{
    for (int32_t level = 0; level <= UINT8_MAX; level += UINT8_MAX)
        if (mask_distance(value, mask_value_of_level(level)) <= LEAST_APART / 4)
            return mask_value_of_level(level);
    return value.colour == MASK_NONE ? mask_value_of_level(value.number >> 8)
                                     : mask_value_of_colour(value.colour);
}

/* The commonest values that are far from each other, less those that only line the edges between
 * two. Where all that is marked is thin, its value is the farthest from the background. */
static void find_peaks(mask_code *self, const mask_histogram *histogram)
{
    bool is_solid[MOST_BLURRED_CLASSES] = {false};
    mask_value farthest = histogram->counts[0].value;
    for (const value_count *each = histogram->counts; each < histogram->counts + histogram->count;
         each++) {
        if (mask_code_find(self, each->value) == MASK_IGNORE)
            continue;
        const mask_value background = histogram->counts[0].value;
        if (mask_distance(each->value, background) > mask_distance(farthest, background))
            farthest = each->value;
        if (self->classes < MOST_BLURRED_CLASSES &&
            (value_has_areas(each) || each->pixels >= DIVIDE_UP(histogram->pixels, 200)) &&
            distance_to_classes(self, each->value) >=
                (is_even(each) ? LEAST_EVEN_APART : LEAST_APART)) {
            is_solid[self->classes] = value_has_areas(each);
            self->values[self->classes++] = tidy(each->value);
        }
    }
    if ((self->classes == 1 || (self->classes == 2 && !is_solid[1])) &&
        distance_to_classes(self, farthest) >= LEAST_APART) {
        is_solid[self->classes] = false;
        self->values[self->classes++] = tidy(farthest);
    }
    for (int i = self->classes; i-- > 0;)
        if (!is_solid[i] && is_blend(self, self->values[i], i))
            self->values[i] = self->values[--self->classes];
}

/* Of the pixels that would go to another value. */
typedef struct {
    size_t changed, far;
    size_t stray; /* those that are neither ringing nor a blend of two classes */
    mask_value commonest_stray;
} changes;

static changes count_changes(const mask_code *self, const mask_histogram *histogram)
{
    changes found = {histogram->uncounted, .far = histogram->uncounted / 2};
    for (const value_count *each = histogram->counts; each < histogram->counts + histogram->count;
         each++) {
        if (mask_code_find(self, each->value) != MASK_NONE)
            continue;
        found.changed += each->pixels;
        const int distance = distance_to_classes(self, each->value);
        found.far += distance > LEAST_APART / 2 ? each->pixels : 0;
        if (distance < LEAST_APART || is_blend(self, each->value, MASK_NONE))
            continue;
        if (found.stray == 0)
            found.commonest_stray = each->value;
        found.stray += each->pixels;
    }
    return found;
}

/* A few exact colours that no blending explains are classes of thin lines, such as a road's. */
static bool is_blurred(const mask_code *self, const mask_histogram *histogram, const changes *found)
{
    if (self->classes < 2 || 4 * found->far > histogram->pixels)
        return false;
    return histogram->lossy > 0 || (found->changed > 0 && (histogram->count > MAX_MASK_CLASSES ||
                                                           4 * found->stray < found->changed));
}

xarxa_status mask_code_choose_blurred(mask_code *self, const mask_histogram *histogram,
                                      const char *origin, text_builder *notes)
{
    if (!may_be_blurred(histogram))
        return XARXA_OK;
    find_peaks(self, histogram);
    const changes found = count_changes(self, histogram);
    self->takes_nearest = is_blurred(self, histogram, &found);
    if (!self->takes_nearest) {
        self->classes = 0;
        return XARXA_OK;
    }
    TRY(note_add(
        notes,
        "%s: the masks are blurred, %s, so %s%% of their pixels go to the nearest of %d "
        "values\n",
        origin, histogram->lossy > 0 ? "by lossy compression" : "as by resizing or a soft brush",
        text_real(100 * (double)found.changed / (double)histogram->pixels, 2).text, self->classes));
    if (20 * found.stray <= found.far)
        return XARXA_OK;
    return note_add(notes,
                    WARNING "%s: %s pixels, such as those of %s, are like no class and no blend of "
                            "two, so a class of small areas may be lost; save the masks again from "
                            "their source, as PNG\n",
                    origin, text_count((long long)found.stray).text,
                    mask_value_text(found.commonest_stray).text);
}
