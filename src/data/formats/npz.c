/* .npz: a zip archive of the arrays x_train, y_train and perhaps lengths_train, and likewise of
 * val and test. */
#include "data/array/array.h"
#include "data/parts.h"

#include <string.h>

static bool recognizes(const read_request *request)
{
    enum { NAME_LENGTH = 26, NAME = 30 }; /* offsets in the first member's header */
    const file_head *head = request->head;
    return head->size > NAME && head_has(head, 0, "PK\3\4", 4) &&
           head_has(head, NAME + head->bytes[NAME_LENGTH] - strlen(".npy"), ".npy", 4);
}

#ifdef XARXA_WITH_MINIZIP

#include <sys/stat.h>
#include <unzip.h>

enum { IGNORE_CASE = 2 };

static xarxa_status refuse_damaged(const char *name)
{
    return FAIL(XARXA_ERROR_INPUT, "%s: the archive is truncated or damaged; save it again", name);
}

static xarxa_status read_member(byte_source *self, void *bytes, size_t size, size_t *done)
{
    int count = 1;
    for (*done = 0; *done < size && count > 0; *done += (size_t)count) {
        count = unzReadCurrentFile(self->handle, (char *)bytes + *done,
                                   (unsigned)MIN(size - *done, 1 << 30));
        if (count < 0)
            return refuse_damaged(self->name);
    }
    return XARXA_OK;
}

/* How the names of a part's arrays go on, before and after their x, y or lengths. */
typedef struct {
    const char *before, *after;
} spelling;

/* The first that a file has counts. */
static const spelling *const spellings[PART_NONE] = {
    [PART_TRAIN] = (const spelling[]){{"", "_train"},
                                      {"", ""},
                                      {"train_", ""},
                                      {"", "train"},
                                      {"", "_training"},
                                      {"training_", ""},
                                      {0}},
    [PART_VAL] = (const spelling[]){{"", "_val"},
                                    {"", "_valid"},
                                    {"", "_validation"},
                                    {"", "_dev"},
                                    {"", "_eval"},
                                    {"val_", ""},
                                    {"valid_", ""},
                                    {"validation_", ""},
                                    {"dev_", ""},
                                    {"eval_", ""},
                                    {"", "val"},
                                    {"", "valid"},
                                    {0}},
    [PART_TEST] =
        (const spelling[]){
            {"", "_test"}, {"test_", ""}, {"", "test"}, {"", "_testing"}, {"testing_", ""}, {0}},
};

static short_text array_name(const spelling *part, const char *role, const char *ending)
{
    short_text name;
    snprintf(name.text, sizeof name.text, "%s%s%s%s", part->before, role, part->after, ending);
    return name;
}

static bool locate(unzFile archive, const spelling *part, const char *role)
{
    return unzLocateFile(archive, array_name(part, role, ".npy").text, IGNORE_CASE) == UNZ_OK;
}

typedef enum { AS_INPUTS, AS_TARGETS, AS_LENGTHS } member_role;
static const char *const role_names[] = {"x", "y", "lengths"};

/* Reads the member that was located last. */
static xarxa_status read_located(sample_set *samples, unzFile archive, const char *name,
                                 member_role role, const read_request *request)
{
    unz_file_info64 member;
    struct stat facts;
    if (unzGetCurrentFileInfo64(archive, &member, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK ||
        stat(request->path, &facts) != 0 || unzOpenCurrentFile(archive) != UNZ_OK)
        return refuse_damaged(name);
    const size_t bound =
        size_multiply((size_t)facts.st_size, member.compression_method ? GREATEST_COMPRESSION : 1);
    byte_source source = {.name = name,
                          .most = MIN(member.uncompressed_size, bound),
                          .handle = archive,
                          .read = read_member};
    stored_array array = {0};
    xarxa_status status = npy_read(&array, &source);
    if (unzCloseCurrentFile(archive) != UNZ_OK && status == XARXA_OK)
        status = refuse_damaged(name);
    if (status == XARXA_OK)
        status = role == AS_INPUTS    ? array_to_inputs(&array, samples, request)
                 : role == AS_TARGETS ? array_to_targets(&array, name, samples)
                                      : array_to_lengths(&array, name, samples);
    free(array.values);
    return status;
}

static short_text current_name(unzFile archive)
{
    short_text name = {""};
    unzGetCurrentFileInfo64(archive, NULL, name.text, sizeof name.text - 1, NULL, 0, NULL, 0);
    text_repair_utf8(name.text);
    return name;
}

static xarxa_status refuse_missing(unzFile archive, const char *path, const char *wanted,
                                   const char *advice)
{
    error_set("%s: there is no array %s; the file holds", path, wanted);
    const char *separator = " ";
    for (int code = unzGoToFirstFile(archive); code == UNZ_OK; code = unzGoToNextFile(archive)) {
        const short_text name = current_name(archive);
        error_append("%s%.*s", separator, (int)strcspn(name.text, "."), name.text);
        separator = ", ";
    }
    error_append("; %s", advice);
    return XARXA_ERROR_INPUT;
}

static bool reads_lengths(const read_request *request)
{
    return request_wants_steps(request) || request->hints.reading == STEPS_IF_MARKED;
}

static xarxa_status read_beside_inputs(sample_set *samples, unzFile archive, const spelling *part,
                                       member_role role, const read_request *request)
{
    char *name;
    TRY(text_format(&name, "%s[%s]", request->path, array_name(part, role_names[role], "").text));
    const xarxa_status status = read_located(samples, archive, name, role, request);
    free(name);
    return status;
}

static xarxa_status read_part(sample_set *samples, unzFile archive, const spelling *part,
                              const read_request *request)
{
    TRY(text_format(&samples->origin, "%s[%s]", request->path, array_name(part, "x", "").text));
    if (!locate(archive, part, "x"))
        return refuse_damaged(request->path);
    TRY(read_located(samples, archive, samples->origin, AS_INPUTS, request));
    const bool has_lengths = locate(archive, part, "lengths");
    if (has_lengths && reads_lengths(request))
        TRY(read_beside_inputs(samples, archive, part, AS_LENGTHS, request));
    samples->has_unread_lengths = has_lengths && !reads_lengths(request);
    if (!request_reads_targets(request))
        return XARXA_OK;
    const short_text wanted = array_name(part, "y", "");
    if (!locate(archive, part, "y")) {
        const xarxa_status status =
            refuse_missing(archive, request->path, wanted.text, "save the targets under that name");
        error_append("%s", request_other_task(request).text);
        return status;
    }
    return read_beside_inputs(samples, archive, part, AS_TARGETS, request);
}

/* Release 0.1.0 knew only the names with "x_", and of validation only the first two. */
static const spelling *find_part(unzFile archive, part_kind kind, const read_request *request)
{
    const ptrdiff_t known = kind == PART_TEST ? 1 : 2;
    for (const spelling *each = spellings[kind]; each->before; each++)
        if ((!request->resumes_release || each - spellings[kind] < known) &&
            locate(archive, each, "x"))
            return each;
    return NULL;
}

static bool is_of_a_part(const char *name, const spelling *const found[PART_NONE],
                         const read_request *request)
{
    const member_role last = reads_lengths(request) ? AS_LENGTHS : AS_TARGETS;
    for (part_kind kind = 0; kind < PART_NONE; kind++)
        for (member_role role = 0; found[kind] && role <= last; role++)
            if (text_same_word(name, array_name(found[kind], role_names[role], ".npy").text))
                return true;
    return false;
}

static xarxa_status note_other_arrays(text_builder *notes, unzFile archive,
                                      const spelling *const found[PART_NONE],
                                      const read_request *request)
{
    enum { MOST_NAMED = 8 };
    size_t count = 0;
    for (int code = unzGoToFirstFile(archive); code == UNZ_OK; code = unzGoToNextFile(archive)) {
        const short_text name = current_name(archive);
        if (is_of_a_part(name.text, found, request) || count++ >= MOST_NAMED)
            continue;
        if (count == 1)
            TRY(text_append(notes, "%s: left out", request->path));
        TRY(text_append(notes, "%s %.*s", count > 1 ? "," : "", (int)strcspn(name.text, ".\n"),
                        name.text));
    }
    return count == 0
               ? XARXA_OK
               : text_append(notes, "%s; a part is a pair of arrays, such as x_val and y_val%s\n",
                             count > MOST_NAMED ? ", ..." : "",
                             request_wants_steps(request) ? ", and its lengths are lengths_val"
                                                          : "");
}

/* A competition's test part comes without its answers, and is only to predict on. */
static bool is_unlabelled(unzFile archive, const spelling *const found[PART_NONE],
                          const read_request *request)
{
    const bool is_to_measure =
        request->is_only_measured || (request->expected && request->purpose == DATA_FOR_EVALUATION);
    return found[PART_TEST] && request_reads_targets(request) && part_asked(request) != PART_TEST &&
           (found[PART_VAL] || (found[PART_TRAIN] && !is_to_measure)) &&
           !locate(archive, found[PART_TEST], "y");
}

static xarxa_status warn_of_lacking_lengths(xarxa_data *data, unzFile archive,
                                            const spelling *const found[PART_NONE],
                                            const read_request *request)
{
    const spelling *with = NULL, *without = NULL;
    for (part_kind kind = 0; reads_lengths(request) && kind < PART_NONE; kind++)
        if (found[kind])
            *(locate(archive, found[kind], "lengths") ? &with : &without) = found[kind];
    if (!with || !without)
        return XARXA_OK;
    return text_append(&data->notes,
                       WARNING "%s: there is %s but no %s, so any padding of %s counts as steps, "
                               "unless it is NaN\n",
                       request->path, array_name(with, "lengths", "").text,
                       array_name(without, "lengths", "").text, array_name(without, "x", "").text);
}

static xarxa_status read_parts(xarxa_data *data, unzFile archive, const read_request *request)
{
    const spelling *found[PART_NONE];
    for (part_kind kind = 0; kind < PART_NONE; kind++)
        found[kind] = find_part(archive, kind, request);
    if (is_unlabelled(archive, found, request))
        found[PART_TEST] = NULL;
    for (part_kind kind = 0; kind < PART_NONE; kind++)
        if (found[kind])
            data->parts[kind] = array_name(found[kind], "x", "");
    TRY(note_other_arrays(&data->notes, archive, found, request));
    const part_kind held = parts_choose_held(data, request, PART_TEST);
    if (held != PART_NONE)
        TRY(read_part(&data->test, archive, found[held], request));
    if (found[PART_TRAIN] && reader_needs_training_part(data, request))
        TRY(read_part(&data->samples, archive, found[PART_TRAIN], request));
    const bool has_other = found[PART_VAL] || found[PART_TEST];
    if (!found[PART_TRAIN] && (!has_other || request->purpose == DATA_FOR_TRAINING))
        return refuse_missing(archive, request->path, "x_train",
                              "write numpy.savez(FILE, x_train=x, y_train=y)");
    TRY(warn_of_lacking_lengths(data, archive, found, request));
    TRY(array_settle_sequences(data, request));
    return array_settle_targets(data, request);
}

static xarxa_status read_npz(xarxa_data *data, const read_request *request)
{
    unzFile archive = unzOpen64(request->path);
    if (!archive) {
        refuse_damaged(request->path);
        error_append("%s", text_ends_with(request->path, ".gz") ? ", or gunzip it" : "");
        return XARXA_ERROR_INPUT;
    }
    const xarxa_status status = read_parts(data, archive, request);
    unzClose(archive);
    return status;
}

#else

static xarxa_status read_npz(xarxa_data *data, const read_request *request)
{
    (void)data;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: this xarxa cannot read .npz; install minizip (Debian's libminizip-dev), and "
                "build with -DXARXA_WITH_MINIZIP=ON",
                request->path);
}

#endif

const data_reader npz_reader = {"npz", recognizes, read_npz};
