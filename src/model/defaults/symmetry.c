/* Looks for each picture's nearest neighbour among the others of its class and their mirror images.
 * Where a mirrored picture is as good an example as any, either wins half of the time. */
#include "model/defaults/symmetry.h"

#include "base/random.h"
#include "data/stored.h"

#include <math.h>

enum { MOST_PICTURES = 2000, MOST_NEIGHBOURS = 200, LEAST_PICTURES = 40 };

/* A picture is described by the directions of its edges: in each cell of a grid, which tells what
 * lies where; and over the whole, which tells a slant or a point wherever it lies. */
enum { SIDE = 32, CELLS = 4, DIRECTIONS = 8, BY_PLACE = CELLS * CELLS * DIRECTIONS };
static const struct {
    size_t first, size;
} views[] = {{0, BY_PLACE}, {BY_PLACE, DIRECTIONS}};

typedef struct {
    int32_t label;
    uint32_t row;
    float edges[2][BY_PLACE + DIRECTIONS]; /* as it is, and mirrored */
} described;

typedef struct {
    int height, width;
    float at[SIDE][SIDE];
} thumbnail;

/* The mean over the channels, and over the pixels that fall in each place. */
static thumbnail shrink(const sample_set *samples, const void *values, bool mirrored)
{
    const size_t height = (size_t)samples->shape.height, width = (size_t)samples->shape.width;
    const size_t channels = (size_t)samples->shape.channels, pixels = height * width;
    thumbnail small = {.height = (int)MIN(height, SIDE), .width = (int)MIN(width, SIDE)};
    float counts[SIDE][SIDE] = {0};
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const size_t column = mirrored ? width - 1 - pixel % width : pixel % width;
        const size_t y = pixel / width * (size_t)small.height / height;
        const size_t x = column * (size_t)small.width / width;
        for (size_t channel = 0; channel < channels; channel++) {
            const size_t i =
                samples->planar ? channel * pixels + pixel : pixel * channels + channel;
            small.at[y][x] += stored_value(values, samples->type, i);
        }
        counts[y][x] += (float)channels;
    }
    for (int y = 0; y < small.height; y++)
        for (int x = 0; x < small.width; x++)
            small.at[y][x] /= counts[y][x];
    return small;
}

static void describe(float *edges, const thumbnail *picture)
{
    const double slant = M_SQRT1_2;
    double sums[BY_PLACE + DIRECTIONS] = {0};
    for (int y = 1; y + 1 < picture->height; y++)
        for (int x = 1; x + 1 < picture->width; x++) {
            const double across = (double)picture->at[y][x + 1] - picture->at[y][x - 1];
            const double down = (double)picture->at[y + 1][x] - picture->at[y - 1][x];
            const double rises[] = {across, down, slant * (across + down), slant * (across - down)};
            const int cell = y * CELLS / picture->height * CELLS + x * CELLS / picture->width;
            for (int i = 0; i < DIRECTIONS / 2; i++) {
                const int direction = 2 * i + (rises[i] < 0);
                const double strength = fabs(rises[i] * rises[i] * rises[i]);
                sums[cell * DIRECTIONS + direction] += strength;
                sums[BY_PLACE + direction] += strength;
            }
        }
    double total = 1e-300;
    for (int i = 0; i < DIRECTIONS; i++)
        total += sums[BY_PLACE + i];
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        edges[i] = (float)sqrt(sums[i] / total);
}

static int by_label(const void *a, const void *b)
{
    const described *left = a, *right = b;
    if (left->label != right->label)
        return left->label < right->label ? -1 : 1;
    return (left->row > right->row) - (left->row < right->row);
}

static xarxa_status describe_all(described *all, size_t count, const data_part *part, void *values)
{
    for (size_t i = 0; i < count; i++) {
        /* One at random from each stretch, since the classes may take turns. */
        const size_t first = i * part->count / count, end = (i + 1) * part->count / count;
        all[i].row = part->rows[first + random_at(0, i) % (end - first)];
        all[i].label = *sample_set_labels(part->samples, all[i].row);
        TRY(sample_set_read(part->samples, all[i].row, values));
        for (int side = 0; side < 2; side++) {
            const thumbnail small = shrink(part->samples, values, side == 1);
            describe(all[i].edges[side], &small);
        }
    }
    qsort(all, count, sizeof *all, by_label);
    return XARXA_OK;
}

/* 1 if the picture's nearest is as it was given, 0 if it is mirrored, and a half for a tie. */
static double faces_as_given(const described *group, size_t count, size_t index, size_t view)
{
    const float *own = group[index].edges[0] + views[view].first;
    float nearest[2] = {INFINITY, INFINITY};
    for (size_t step = 1; step < MIN(count, MOST_NEIGHBOURS); step++)
        for (int side = 0; side < 2; side++) {
            const float *other = group[(index + step) % count].edges[side] + views[view].first;
            float distance = 0;
            for (size_t i = 0; i < views[view].size && distance < nearest[side]; i++)
                distance += (own[i] - other[i]) * (own[i] - other[i]);
            nearest[side] = MIN(nearest[side], distance);
        }
    return nearest[0] < nearest[1] ? 1 : nearest[0] > nearest[1] ? 0 : 0.5;
}

/* Whether a share is at least `least`, and so many deviations above that of tossed coins. */
static bool stands_out(double share, size_t count, double least, double deviations)
{
    return share >= least && (2 * share - 1) * sqrt((double)count) >= deviations;
}

/* A class is one of many, so it must stand out further than the whole. */
static symmetry judge(const described *all, size_t count, size_t view)
{
    symmetry by_class = {SYMMETRY_UNKNOWN, 0, -1};
    double sum = 0;
    size_t compared = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].label == all[first].label)
            end++;
        const size_t size = end - first;
        if (size < 2)
            continue;
        double own = 0;
        for (size_t i = 0; i < size; i++)
            own += faces_as_given(all + first, size, i, view);
        const double share = own / (double)size;
        if (stands_out(share, size, 0.75, 4.5) && share > by_class.share)
            by_class = (symmetry){SYMMETRY_LACKING, share, all[first].label};
        sum += own;
        compared += size;
    }
    const double share = sum / (double)MAX(compared, 1);
    if (stands_out(share, compared, 0.6, 3))
        return (symmetry){SYMMETRY_LACKING, share, -1};
    if (by_class.verdict == SYMMETRY_LACKING)
        return by_class;
    return (symmetry){compared < LEAST_PICTURES ? SYMMETRY_UNKNOWN : SYMMETRY_FOUND, share, -1};
}

xarxa_status symmetry_measure(symmetry *result, const data_part *part)
{
    const size_t count = MIN(part->count, MOST_PICTURES);
    described *all = memory_allocate(count, sizeof *all);
    void *values = memory_allocate(shape_size(part->samples->shape), sizeof(float));
    const xarxa_status status =
        all && values ? describe_all(all, count, part, values) : XARXA_ERROR_MEMORY;
    *result = (symmetry){SYMMETRY_UNKNOWN, 0, -1};
    for (size_t view = 0; status == XARXA_OK && view < COUNT_OF(views); view++) {
        const symmetry found = judge(all, count, view);
        if (view == 0 || (found.verdict == SYMMETRY_LACKING && result->verdict != SYMMETRY_LACKING))
            *result = found;
    }
    free(all);
    free(values);
    return status;
}
