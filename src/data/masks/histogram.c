/* Counts the values of masks, and how many pixels of each lie within an area of their own. */
#include "base/random.h"
#include "data/masks/code.h"

/* JPEG's noise within an area is about this, and a blurred edge is steeper. */
enum { FLAT_DISTANCE = 6, LEAST_AREA = 16 };

/* Of each mask, so that photos which were taken for masks need no memory for every colour. */
enum { MOST_KEPT = 512, FIRST_SLOTS = 64 };

static value_count *slot_of(const mask_histogram *self, mask_value value, bool is_indexed)
{
    const uint64_t key = (uint64_t)(uint32_t)value.number << 32 | (uint32_t)value.colour;
    for (size_t i = random_at(key, 0);; i++) {
        value_count *slot = &self->counts[i & (self->slots - 1)];
        if (slot->pixels == 0 ||
            (mask_values_equal(slot->value, value) && slot->is_indexed == is_indexed))
            return slot;
    }
}

static xarxa_status grow(mask_histogram *self)
{
    mask_histogram larger = {.slots = MAX(2 * self->slots, FIRST_SLOTS)};
    TRY(ALLOCATE(larger.counts, larger.slots));
    for (size_t i = 0; i < self->slots; i++)
        if (self->counts[i].pixels > 0)
            *slot_of(&larger, self->counts[i].value, self->counts[i].is_indexed) = self->counts[i];
    free(self->counts);
    self->counts = larger.counts;
    self->slots = larger.slots;
    return XARXA_OK;
}

static xarxa_status add(mask_histogram *self, value_count more)
{
    if (2 * self->count >= self->slots)
        TRY(grow(self));
    value_count *slot = slot_of(self, more.value, more.is_indexed);
    self->count += slot->pixels == 0;
    more.pixels += slot->pixels;
    more.flat += slot->flat;
    more.even += slot->even;
    *slot = more;
    return XARXA_OK;
}

/* The most that a pixel differs from its four neighbours. At the mask's edge that is too much. */
static int roughness(const mask_picture *mask, const mask_value *at, int x, int y)
{
    if (x == 0 || y == 0 || x + 1 == mask->width || y + 1 == mask->height)
        return UINT8_MAX;
    const mask_value around[] = {at[-1], at[1], at[-mask->width], at[mask->width]};
    int most = 0;
    for (size_t i = 0; i < COUNT_OF(around); i++)
        if (!mask_values_equal(*at, around[i]))
            most = MAX(most, mask_distance(*at, around[i]));
    return most;
}

static void describe_numbers(mask_histogram *self)
{
    bool has_1 = false, has_255 = false;
    int32_t greatest = MASK_NONE;
    for (size_t i = 0; i < self->count; i++) {
        const int32_t number = self->counts[i].value.number;
        has_1 |= number == 1;
        has_255 |= number == UINT8_MAX;
        greatest = MAX(greatest, number);
    }
    self->with_1_and_255 = has_1 && has_255;
    self->numbered = self->count > 2 && (size_t)greatest + 1 == self->count;
    self->least_greatest = self->numbered ? greatest : 0;
}

xarxa_status histogram_count(mask_histogram *self, const mask_picture *mask)
{
    *self = (mask_histogram){.pixels = (size_t)mask->width * (size_t)mask->height,
                             .masks = 1,
                             .lossy = mask->is_lossy,
                             .deep = mask->is_deep};
    value_count run = {mask->values[0], .is_indexed = mask->is_indexed};
    const mask_value *at = mask->values;
    for (int y = 0; y < mask->height; y++)
        for (int x = 0; x < mask->width; x++, at++) {
            if (!mask_values_equal(*at, run.value)) {
                TRY(add(self, run));
                run = (value_count){*at, .is_indexed = mask->is_indexed};
            }
            run.pixels++;
            const int rough = roughness(mask, at, x, y);
            run.flat += rough <= FLAT_DISTANCE;
            run.even += rough == 0;
        }
    TRY(add(self, run));
    histogram_sort(self);
    describe_numbers(self);
    for (; self->count > MOST_KEPT; self->count--)
        self->uncounted += self->counts[self->count - 1].pixels;
    return XARXA_OK;
}

xarxa_status histogram_merge(mask_histogram *self, const mask_histogram *other)
{
    if (other->numbered > 0 &&
        (self->numbered == 0 || other->least_greatest < self->least_greatest))
        self->least_greatest = other->least_greatest;
    self->pixels += other->pixels;
    self->uncounted += other->uncounted;
    self->masks += other->masks;
    self->lossy += other->lossy;
    self->deep += other->deep;
    self->with_1_and_255 += other->with_1_and_255;
    self->numbered += other->numbered;
    for (size_t i = 0; i < other->count; i++)
        TRY(add(self, other->counts[i]));
    return XARXA_OK;
}

static int by_falling_count(const void *first, const void *second)
{
    const value_count *a = first, *b = second;
    if (a->pixels != b->pixels)
        return a->pixels > b->pixels ? -1 : 1;
    if (a->value.colour != b->value.colour)
        return a->value.colour - b->value.colour;
    return a->value.number != b->value.number ? a->value.number - b->value.number
                                              : a->is_indexed - b->is_indexed;
}

void histogram_sort(mask_histogram *self)
{
    if (self->slots > 0)
        qsort(self->counts, self->slots, sizeof *self->counts, by_falling_count);
}

bool value_has_areas(const value_count *self)
{
    return self->flat >= LEAST_AREA && 4 * self->flat >= self->pixels;
}

bool histogram_is_dark(const mask_histogram *self)
{
    bool all = true;
    for (const value_count *each = self->counts; each < self->counts + self->count; each++)
        all &= mask_value_is_grey(each->value) &&
               mask_distance(each->value, (mask_value){0, 0}) < SMALL_NUMBER;
    return all;
}
