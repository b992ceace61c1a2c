/* Puts a kernel file's whole source together, and has the driver compile it once a device. */
#include "device/gpu/gpu.h"

#include "base/system.h"

#include <inttypes.h>
#include <omp.h>
#include <string.h>

/* A program, or one of its kernels. Kernels are listed before their program. */
typedef struct gpu_compiled {
    struct gpu_compiled *next;
    char *key;
    gpu_program *program;
    gpu_kernel *kernel;
    text_builder pending; /* its source, until that is precompiled */
} compiled;

uint64_t gpu_hash(const void *bytes, size_t size)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = random_at(hash, ((const unsigned char *)bytes)[i]);
    return hash;
}

const gpu_source *gpu_source_of(const char *name)
{
    const gpu_source *source = gpu_sources;
    while (source->name && strcmp(source->name, name) != 0)
        source++;
    return source;
}

xarxa_status gpu_append_file(text_builder *source, const gpu_source *file)
{
    return text_append(source, "#line 1 \"%s\"\n%s", file->name, file->text);
}

path_text gpu_cache_path(const char *name)
{
    const char *root = getenv("XDG_CACHE_HOME");
    const bool in_home = !root || root[0] != '/';
    if (in_home)
        root = getenv("HOME");
    if (!root || root[0] != '/')
        return (path_text){""};
    const path_text folder = path_in(root, in_home ? ".cache/xarxa" : "xarxa");
    return file_make_folder(folder.text) == XARXA_OK ? path_in(folder.text, name) : (path_text){""};
}

/* The files that a file of kernels builds on, in their order. */
static const struct {
    const char *file, *needs[8];
} prerequisites[] = {
    {"elementwise", {"pack", "augment"}},
    {"rows", {"augment"}},
    {"norm", {"pack"}},
    {"pool", {"pack"}},
    {"resize", {"pack"}},
    {"group_norm", {"pack"}},
    {"sums", {"pack", "reduction"}},
    {"steps", {"pack"}},
    {"row_norm", {"rows"}},
    {"attention", {"head"}},
    {"recurrent", {"cell"}},
    {"held_rows", {"pack"}},
    {"held_loop", {"pack", "cell"}},
    {"head_tile", {"pack", "head", "fragment", "head_slab"}},
    {"product", {"terms"}},
    {"library", {"pack"}},
    {"filters", {"stored", "team", "filter_list"}},
    {"merge", {"pack", "reduction", "terms"}},
    {"depthwise", {"pack", "terms", "conv_packs"}},
    {"tile", {"pack", "reduction", "terms", "conv_packs", "fragment", "slab", "slice"}},
};

static xarxa_status assemble(const gpu *self, text_builder *source, const gpu_unit *unit)
{
    TRY(text_append(source, "#define BLOCK %d\n#define SIDE %d\n%s\n", self->block_size, self->side,
                    unit->defines));
    TRY(text_append(
        source,
        "#define TYPE_F32 %d\n#define TYPE_F16 %d\n#define TYPE_BF16 %d\n#define TYPE_I32 %d\n",
        TYPE_F32, TYPE_F16, TYPE_BF16, TYPE_I32));
    TRY(gpu_append_file(source, gpu_source_of("prelude")));
    if (unit->op != GPU_NO_OP)
        TRY(gpu_append_op_support(source, unit->op));
    for (size_t i = 0; i < COUNT_OF(prerequisites); i++)
        if (strcmp(prerequisites[i].file, unit->file->name) == 0)
            for (const char *const *need = prerequisites[i].needs; *need; need++)
                TRY(gpu_append_file(source, gpu_source_of(*need)));
    return gpu_append_file(source, unit->file);
}

/* A key begins with the file's name. */
static short_text name_of(const compiled *self, const text_builder *source)
{
    short_text name;
    snprintf(name.text, sizeof name.text, "%.*s-%016" PRIx64, (int)strcspn(self->key, "/"),
             self->key, gpu_hash(source->text, source->length));
    return name;
}

static xarxa_status compile(gpu *self, compiled *whole, const gpu_unit *unit)
{
    text_builder source = {0};
    xarxa_status status = assemble(self, &source, unit);
    if (status == XARXA_OK)
        status =
            self->driver->compile(self, &whole->program, name_of(whole, &source).text, source.text);
    free(source.text);
    return status;
}

xarxa_status gpu_precompile_listed(gpu *self)
{
    size_t count = 0;
    for (const compiled *each = self->compiled; each; each = each->next)
        count += each->pending.text != NULL;
    if (count == 0)
        return XARXA_OK;
    compiled **wanted = (compiled **)memory_allocate(count, sizeof(compiled *));
    if (!wanted)
        return XARXA_ERROR_MEMORY;
    size_t listed = 0;
    for (compiled *each = self->compiled; each; each = each->next)
        if (each->pending.text)
            wanted[listed++] = each;
#pragma omp parallel for schedule(dynamic) \
    num_threads(MIN(omp_get_max_threads(), system_cpu_count()))
    for (size_t i = 0; i < listed; i++) {
        text_builder *source = &wanted[i]->pending;
        self->driver->precompile(self, name_of(wanted[i], source).text, source->text);
        free(source->text);
        *source = (text_builder){0};
    }
    free((void *)wanted);
    return XARXA_OK;
}

/* Finds or adds an entry; a program's has the name "". */
static xarxa_status look_up(gpu *self, compiled **entry, const gpu_unit *unit, const char *name)
{
    char *key;
    TRY(text_format(&key, "%s/%d/%s/%s", unit->file->name, unit->op, name, unit->defines));
    for (*entry = self->compiled; *entry && strcmp((*entry)->key, key) != 0;)
        *entry = (*entry)->next;
    if (*entry || ALLOCATE(*entry, 1) != XARXA_OK) {
        free(key);
        return *entry ? XARXA_OK : XARXA_ERROR_MEMORY;
    }
    **entry = (compiled){.next = self->compiled, .key = key};
    self->compiled = *entry;
    return XARXA_OK;
}

xarxa_status gpu_find_kernel(gpu *self, gpu_kernel **kernel, const gpu_unit *unit, const char *name)
{
    if (!unit->file->name)
        return FAIL(XARXA_ERROR_DEVICE, "this build lacks the file of kernel '%s'", name);
    compiled *whole, *wanted;
    TRY(look_up(self, &whole, unit, ""));
    if (self->only_lists_programs) {
        *kernel = NULL;
        return whole->program || whole->pending.text ? XARXA_OK
                                                     : assemble(self, &whole->pending, unit);
    }
    if (!whole->program)
        TRY(compile(self, whole, unit));
    TRY(look_up(self, &wanted, unit, name));
    if (!wanted->kernel)
        TRY(self->driver->find_kernel(self, &wanted->kernel, whole->program, name));
    *kernel = wanted->kernel;
    return XARXA_OK;
}

void gpu_free_programs(gpu *self)
{
    while (self->compiled) {
        compiled *entry = self->compiled;
        self->compiled = entry->next;
        if (entry->kernel && self->driver->free_kernel)
            self->driver->free_kernel(self, entry->kernel);
        if (entry->program)
            self->driver->free_program(self, entry->program);
        free(entry->pending.text);
        free(entry->key);
        free(entry);
    }
}
