/* Checksums that tell whether data is still what it was. */
#include "data/pictures.h"
#include "data/stored.h"

#include <string.h>
#include <zlib.h>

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
