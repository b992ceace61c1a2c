/* A checksum of every sample. It adds up a term for each piece of the data, which is the piece's
 * CRC mixed with its place, so threads can take the pieces in any order. */
#include "base/random.h"
#include "base/system.h"
#include "data/masks/masks.h"
#include "data/reopen.h"
#include "data/stored.h"

#include <fcntl.h>
#include <omp.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* A piece takes far longer than handing it to a thread does. */
enum { PIECE_BYTES = 1 << 20, READ_BYTES = 1 << 15 };

static int thread_count(size_t pieces)
{
    const int threads = MIN(omp_get_max_threads(), system_cpu_count());
    return pieces > (size_t)threads ? threads : 1;
}

static uint64_t add_bytes(uint64_t key, const void *bytes, size_t size)
{
    const size_t pieces = DIVIDE_UP(size, (size_t)PIECE_BYTES);
    uint64_t sum = size;
#pragma omp parallel for reduction(+ : sum) num_threads(thread_count(pieces))
    for (size_t i = 0; i < pieces; i++) {
        const size_t first = i * PIECE_BYTES;
        sum += random_at(random_at(key, i), crc32_z(0, (const Bytef *)bytes + first,
                                                    MIN(size - first, (size_t)PIECE_BYTES)));
    }
    return random_at(key, sum);
}

/* A file that cannot be read is left for decoding to report. */
static uLong file_checksum(const char *path)
{
    const char *name = path_name(path);
    uLong sum = crc32_z(0, (const Bytef *)name, strlen(name) + 1);
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return sum;
    Bytef block[READ_BYTES];
    const off_t end = lseek(file, 0, SEEK_END); /* a device may have no end to read to */
    for (off_t done = 0; done < end;) {
        const ssize_t size = pread(file, block, sizeof block, done);
        if (size <= 0)
            break;
        sum = crc32_z(sum, block, (size_t)size);
        done += size;
    }
    close(file);
    return sum;
}

/* Pictures count by their files' bytes. Those are the same whether or not they are streamed, take
 * no decoding, and include what only a random crop sees. */
static uint64_t add_files(uint64_t key, const data_part *part, const string_list *paths)
{
    uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 16) \
    num_threads(thread_count(part->count))
    for (size_t i = 0; i < part->count; i++)
        sum += random_at(random_at(key, i), file_checksum(string_list_at(paths, part->rows[i])));
    return random_at(key, sum);
}

/* An array that may be absent. */
static uint64_t add_array(uint64_t key, const void *items, size_t count, size_t size)
{
    return add_bytes(key, items, items ? count * size : 0);
}

/* As they are stored, so that neither windows nor one-hot columns are written out. */
static uint64_t add_values(uint64_t key, const sample_set *set)
{
    key = add_array(key, set->targets, sample_set_target_count(set), sizeof(float));
    key = add_array(key, set->target_offsets, sample_set_target_size(set), sizeof(double));
    if (set->lengths) /* the digests in earlier checkpoints have no term for them */
        key = add_array(key, set->lengths, set->count, sizeof *set->lengths);
    if (set->weights)
        key = add_array(key, set->weights, set->count, sizeof *set->weights);
    if (set->files)
        return key;
    key = add_array(key, stored_values(set), stored_count(set), type_size(set->type));
    key = add_array(key, set->input_offsets, shape_size(set->shape), sizeof(double));
    return add_array(key, set->rows ? set->rows->starts : NULL, set->count, sizeof(uint32_t));
}

static uint64_t add_part(uint64_t key, const data_part *part, bool with_values)
{
    key = add_bytes(key, part->rows, part->count * sizeof *part->rows);
    if (part->count == 0)
        return key;
    const sample_set *set = part->samples;
    if (set->masks)
        key = add_files(key, part, &set->masks->paths);
    else if (with_values)
        key = add_values(key, set);
    return set->files ? add_files(key, part, &set->files->paths) : key;
}

int64_t data_digest(const xarxa_data *self)
{
    const uint64_t key = add_part(add_part(0, &self->training, true), &self->validation,
                                  self->validation.samples != self->training.samples);
    return (int64_t)(key >> 1 | 1);
}

/* ---- The checksum of release 0.1.0, which its checkpoints hold ---- */

/* The sample's inputs, as if they were written out. */
static uLong add_sample(uLong sum, const sample_set *set, size_t row)
{
    const size_t size = type_size(set->type);
    if (stored_fields(set) == shape_size(set->shape))
        return crc32_z(sum, stored_sample(set, row), stored_fields(set) * size);
    for (size_t field = 0; field < stored_fields(set); field++)
        for (size_t i = stored_bound(set, field); i < stored_bound(set, field + 1); i++)
            sum = crc32_z(sum, (const Bytef *)&(float){stored_input(set, row, field, i)}, size);
    return sum;
}

static uLong add_to_fingerprint(uLong sum, const data_part *part)
{
    enum { SAMPLES_READ = 256 };
    sum = crc32_z(sum, (const Bytef *)&(uint64_t){part->count}, sizeof(uint64_t));
    for (size_t i = 0; i < part->count; i++) {
        const sample_set *set = part->samples;
        const size_t target = 4 * sample_set_target_step(set);
        if (target > 0 && set->targets && !set->masks)
            sum = crc32_z(sum, (const Bytef *)set->targets + part->rows[i] * target, target);
        if (i % DIVIDE_UP(part->count, SAMPLES_READ) != 0)
            continue;
        /* Pictures count by their names, which do not depend on whether they are streamed. */
        const char *name =
            set->files ? path_name(string_list_at(&set->files->paths, part->rows[i])) : NULL;
        sum = name ? crc32_z(sum, (const Bytef *)name, strlen(name))
                   : add_sample(sum, set, part->rows[i]);
    }
    return sum;
}

uint32_t data_fingerprint(const xarxa_data *self)
{
    return (uint32_t)add_to_fingerprint(add_to_fingerprint(0, &self->training), &self->validation);
}
