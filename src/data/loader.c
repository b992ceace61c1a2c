/* The queue is a ring of samples in the order in which they will be asked for. Only the caller's
 * thread adds and takes them; helpers, and the caller while it waits, make the oldest that nobody
 * has claimed. */
#include "data/loader.h"

#include "data/pictures.h"
#include "data/pictures/crop.h"
#include "data/stored.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { QUEUE_BYTES = 256 << 20, LEAST_ENTRIES = 32, PHOTO_SCALE = 3 };

typedef struct {
    size_t position, row;
    uint64_t key;
    bool done, failed;
} entry;

/* Positions are asked for in runs of `length`, `period` apart; a period of 0 is one long run. */
typedef struct {
    size_t start, end; /* of the current run, so far */
    size_t length, period;
} access_pattern;

struct loader {
    loader_setting setting;
    size_t sample_bytes;
    picture scratch; /* the caller's */
    picture *photos; /* by row, as far as they fit: what random crops are taken from */
    _Atomic size_t photo_bytes;
    size_t photo_budget;

    entry *entries; /* NULL when samples are made on the spot */
    char *values;
    size_t capacity;
    access_pattern pattern;
    size_t next_position;
    pthread_t *helpers;
    int helper_count;

    pthread_mutex_t lock; /* over the rest, and the entries */
    pthread_cond_t work_added, work_done;
    size_t taken, claimed, added; /* counts, in this order */
    bool closing;
};

bool loader_crops_photos(const loader_setting *setting)
{
    const picture_files *files = setting->samples->files;
    return setting->augmentation.crop && files && files->are_photos;
}

/* The gather moves only inputs: neither fields, nor the rows that windows share. */
bool loader_expands(const loader_setting *setting)
{
    return augmentation_is_on(&setting->augmentation) &&
           (setting->samples->rows || setting->samples->input_offsets);
}

/* A photo with far more pixels than any crop needs is scaled down, so that more of them are kept.
 * Its shorter side becomes this; 0 if it stays as it is. */
static int64_t reduced_side(shape photo, shape sample)
{
    const int64_t side = (int64_t)PHOTO_SCALE * MAX(sample.width, sample.height);
    return MIN(photo.width, photo.height) > 2 * side ? side : 0;
}

typedef struct {
    shape sample;
    uint64_t key;
} crop;

static rectangle cropped_part(shape whole, const void *context)
{
    const crop *self = context;
    return reduced_side(whole, self->sample) ? (rectangle){0, 0, whole.width, whole.height}
                                             : crop_draw(whole.width, whole.height, self->key);
}

/* With `only`, no more need be decoded than that crop. */
static xarxa_status read_photo(picture *photo, const sample_set *samples, size_t row,
                               const crop *only)
{
    TRY(picture_read_part(photo, string_list_at(&samples->files->paths, row),
                          &samples->files->conversion, only ? cropped_part : NULL, only));
    const int64_t width = photo->shape.width, height = photo->shape.height;
    const int64_t side = reduced_side(photo->shape, samples->shape);
    if (side == 0)
        return XARXA_OK;
    picture small = {.shape = {photo->shape.channels, (int)(height * side / MIN(width, height)),
                               (int)(width * side / MIN(width, height)), SHAPE_IMAGE}};
    TRY(RESERVE(small.pixels, small.capacity, shape_size(small.shape)));
    const rectangle all = {0, 0, small.shape.width, small.shape.height};
    const xarxa_status status = picture_resize(
        small.pixels, photo,
        &(resizing){{0, 0, (int)width, (int)height}, all.width, all.height, all, false});
    free(photo->pixels);
    *photo = small;
    return status;
}

/* No row is in the queue twice, so its photo has one user at a time. */
static xarxa_status make_photo(loader *self, void *values, size_t row, uint64_t key,
                               picture *scratch)
{
    picture *kept = self->photos ? &self->photos[row] : NULL;
    const augmentation *layout = &self->setting.augmentation;
    if (kept && kept->pixels)
        return crop_photo(values, layout->shape, layout->planar, kept, key);
    const sample_set *samples = self->setting.samples;
    kept = atomic_load(&self->photo_bytes) < self->photo_budget ? kept : NULL;
    TRY(read_photo(scratch, samples, row, kept ? NULL : &(crop){samples->shape, key}));
    const size_t size = shape_size(scratch->shape);
    if (kept && atomic_fetch_add(&self->photo_bytes, size) + size <= self->photo_budget) {
        TRY(RESERVE(kept->pixels, kept->capacity, size));
        memcpy(kept->pixels, scratch->pixels, size);
        kept->shape = scratch->shape;
    }
    return crop_photo(values, layout->shape, layout->planar, scratch, key);
}

/* Augmentation moves values, which takes them away from their offsets. */
static xarxa_status read_inputs(const sample_set *samples, size_t row, void *values,
                                picture *scratch)
{
    if (samples->files)
        return pictures_read(samples, row, values, scratch);
    TRY(sample_set_read(samples, row, values));
    sample_set_add_offsets(samples, values);
    return XARXA_OK;
}

static xarxa_status make_sample(loader *self, void *values, size_t row, uint64_t epoch_key,
                                picture *scratch)
{
    const sample_set *samples = self->setting.samples;
    if (loader_crops_photos(&self->setting))
        return make_photo(self, values, row, augment_key(epoch_key, row), scratch);
    if (!stored_values(samples) || loader_expands(&self->setting))
        return read_inputs(samples, row, values, scratch);
    memcpy(values, stored_sample(samples, row), self->sample_bytes);
    return XARXA_OK;
}

/* Called with the lock held, which it gives up for the work. */
static void make_next(loader *self, picture *scratch)
{
    const size_t slot = self->claimed++ % self->capacity;
    entry *mine = &self->entries[slot];
    pthread_mutex_unlock(&self->lock);
    const xarxa_status status =
        make_sample(self, self->values + slot * self->sample_bytes, mine->row, mine->key, scratch);
    pthread_mutex_lock(&self->lock);
    mine->done = true;
    mine->failed = status != XARXA_OK;
    pthread_cond_signal(&self->work_done);
}

static void *run_worker(void *context)
{
    loader *self = context;
    picture scratch = {0};
    pthread_mutex_lock(&self->lock);
    while (!self->closing)
        if (self->claimed < self->added)
            make_next(self, &scratch);
        else
            pthread_cond_wait(&self->work_added, &self->lock);
    pthread_mutex_unlock(&self->lock);
    free(scratch.pixels);
    return NULL;
}

static void access_pattern_learn(access_pattern *self, size_t first, size_t count)
{
    if (first > self->end && self->end > self->start) {
        self->length = self->end - self->start;
        self->period = first - self->start;
    }
    self->start = first == self->end ? self->start : first;
    self->end = first + count;
    if (self->end - self->start > self->length)
        self->period = 0;
}

static size_t access_pattern_after(const access_pattern *self, size_t position)
{
    const bool ends_run = self->period > 0 && position >= self->start &&
                          (position + 1 - self->start) % self->period == self->length;
    return position + 1 + (ends_run ? self->period - self->length : 0);
}

/* With the lock held: leaves the sample at `position` at the front, and the queue full. */
static void arrange(loader *self, size_t position, uint64_t key)
{
    const uint32_t *order = self->setting.order;
    const entry *front = &self->entries[self->taken % self->capacity];
    if (self->taken == self->added || front->position != position ||
        front->row != order[position] || front->key != key) {
        for (self->added = self->claimed; self->taken < self->added; self->taken++)
            while (!self->entries[self->taken % self->capacity].done)
                pthread_cond_wait(&self->work_done, &self->lock);
        self->next_position = position;
    }
    for (size_t *next = &self->next_position;
         self->added - self->taken < self->capacity && *next < self->setting.positions;
         *next = access_pattern_after(&self->pattern, *next)) {
        self->entries[self->added++ % self->capacity] =
            (entry){.position = *next, .row = order[*next], .key = key};
        pthread_cond_signal(&self->work_added);
    }
}

static xarxa_status take(loader *self, void *values, size_t position, uint64_t key)
{
    pthread_mutex_lock(&self->lock);
    arrange(self, position, key);
    const size_t slot = self->taken++ % self->capacity;
    const entry *front = &self->entries[slot];
    while (!front->done)
        if (self->claimed < self->added)
            make_next(self, &self->scratch);
        else
            pthread_cond_wait(&self->work_done, &self->lock);
    pthread_mutex_unlock(&self->lock);
    /* A failure's message stayed with the thread that met it, so this one meets it again. */
    if (front->failed)
        return make_sample(self, values, front->row, key, &self->scratch);
    memcpy(values, self->values + slot * self->sample_bytes, self->sample_bytes);
    return XARXA_OK;
}

xarxa_status loader_read(loader *self, void *values, size_t first, size_t count, uint64_t key)
{
    access_pattern_learn(&self->pattern, first, count);
    for (size_t i = 0; i < count; i++) {
        char *sample = (char *)values + i * self->sample_bytes;
        const xarxa_status status =
            self->entries
                ? take(self, sample, first + i, key)
                : make_sample(self, sample, self->setting.order[first + i], key, &self->scratch);
        if (status == XARXA_ERROR_INPUT || status == XARXA_ERROR_IO)
            error_append("; `skip_bad` leaves such files out");
        TRY(status);
    }
    return XARXA_OK;
}

static xarxa_status start_helpers(loader *self)
{
    const loader_setting *setting = &self->setting;
    self->capacity =
        MIN(MAX(2 * setting->batch, LEAST_ENTRIES), QUEUE_BYTES / self->sample_bytes + 1);
    TRY(ALLOCATE_ALIGNED(self->values, self->capacity * self->sample_bytes));
    TRY(ALLOCATE(self->entries, self->capacity));
    TRY(ALLOCATE(self->helpers, (size_t)setting->helpers));
    /* With fewer helpers than were asked for, it is only slower. */
    while (self->helper_count < setting->helpers &&
           pthread_create(&self->helpers[self->helper_count], NULL, run_worker, self) == 0)
        self->helper_count++;
    return XARXA_OK;
}

size_t loader_sample_size(const loader_setting *setting)
{
    return loader_expands(setting) ? shape_size(setting->samples->shape)
                                   : stored_fields(setting->samples);
}

xarxa_status loader_create(loader **result, const loader_setting *setting)
{
    TRY(ALLOCATE(*result, 1));
    loader *self = *result;
    const sample_set *samples = setting->samples;
    self->setting = *setting;
    self->sample_bytes = loader_sample_size(setting) * type_size(samples->type);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_added, NULL);
    pthread_cond_init(&self->work_done, NULL);
    if (loader_crops_photos(setting) && samples->inputs) {
        self->photo_budget = pictures_memory();
        TRY(ALLOCATE(self->photos, samples->count));
    }
    const bool is_slow = !stored_values(samples) || loader_crops_photos(setting);
    return is_slow && setting->helpers > 0 ? start_helpers(self) : XARXA_OK;
}

void loader_free(loader *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->work_added);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->helper_count; i++)
        pthread_join(self->helpers[i], NULL);
    pthread_cond_destroy(&self->work_added);
    pthread_cond_destroy(&self->work_done);
    pthread_mutex_destroy(&self->lock);
    for (size_t i = 0; self->photos && i < self->setting.samples->count; i++)
        free(self->photos[i].pixels);
    free(self->photos);
    free(self->scratch.pixels);
    free(self->helpers);
    free(self->entries);
    free(self->values);
    free(self);
}
