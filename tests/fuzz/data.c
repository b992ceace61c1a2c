/* Targets for the readers of data. An input is a byte that chooses how the data is opened, and
 * then the files. */
#include "fuzz.h"

#include "data/forecast.h"
#include "data/masks/masks.h"
#include "data/sequences.h"
#include "data/stored.h"
#include "inspect/inspect.h"

#include <ctype.h>
#include <math.h>

#ifdef XARXA_WITH_MINIZIP
#include <zip.h>
#endif

typedef struct {
    data_purpose purpose;
    xarxa_data_options options;
    network_hints hints;
} opening;

static const opening array_openings[] = {
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS}},
    {DATA_FOR_PREDICTION, .options = {XARXA_DATA_DEFAULTS}},
    {DATA_FOR_EVALUATION, .options = {XARXA_DATA_DEFAULTS}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "regress", .validation = "0.5"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "classify", .limit = 2}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .labels = "coarse"}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS},
     {STEPS_OF_FEATURES, .result = RESULT_OF_STEPS}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS, .missing = "1"},
     {STEPS_OF_TOKENS, .input = {5, 1, 1, SHAPE_FLAT}}},
    {DATA_FOR_EVALUATION, .options = {XARXA_DATA_DEFAULTS}, {.reading = STEPS_IF_MARKED}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "multilabel"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "reconstruct"}},
};

static const opening table_openings[] = {
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .target = "y"}},
    {DATA_FOR_EVALUATION, .options = {XARXA_DATA_DEFAULTS}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .target = "1", .validation = "0"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .target = "x,y", .task = "regress"}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS, .target = "y", .ignore = "id", .categorical = "x"}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS, .target = "y", .task = "classify", .limit = 3}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .window = 2}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS, .target = "x,y", .window = 1, .horizon = 2}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .target = "y", .header = "yes",
                                    .decimal = "comma", .missing = "-9,b"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .target = "-1", .header = "no",
                                    .encoding = "shift_jis", .exact_categories = true}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS, .target = "y", .sample_weights = "x", .folds = 2, .fold = 1}},
    {DATA_FOR_PREDICTION, .options = {XARXA_DATA_DEFAULTS, .keep = "-1,1"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .target = "y", .window = 1, .horizon = 2,
                                    .series = "k", .known = "x", .quantiles = "0.9,0.1"}},
    {DATA_FOR_TRAINING,
     .options = {XARXA_DATA_DEFAULTS, .target = "y", .window = 2, .series = "k,x", .known = "1"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "multilabel"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "multilabel", .target = "x,y"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "reconstruct"}},
    {DATA_FOR_TRAINING, .options = {XARXA_DATA_DEFAULTS, .task = "reconstruct", .window = 2,
                                    .series = "k", .sample_weights = "x"}},
};

static const opening *take_array_opening(fuzz_input *input)
{
    return &array_openings[fuzz_take_choice(input, COUNT_OF(array_openings))];
}

static void check_masks(const data_part *part, const data_schema *schema)
{
    scene_cache cache = {0};
    for (size_t i = 0; i < part->count && part->samples->task != TASK_NONE; i++) {
        scene whole;
        REQUIRE_OK(scene_open(&whole, part->samples, part->rows[i], &cache));
        const size_t pixels =
            shape_pixels(part->samples->masks ? whole.shape : part->samples->mask);
        for (size_t j = 0; j < pixels; j++)
            REQUIRE(scene_label(&whole, j) == XARXA_IGNORE ||
                    (uint32_t)scene_label(&whole, j) < (uint32_t)schema->outputs);
    }
    scene_cache_free(&cache);
}

/* Touches all that training would. */
static void check_part(const data_part *part, const data_schema *schema)
{
    if (schema->has_pixels) {
        check_masks(part, schema);
        return;
    }
    for (size_t i = 0; i < part->count; i++) {
        const sample_set *set = part->samples;
        const size_t row = part->rows[i], size = shape_size(set->shape);
        REQUIRE(row < set->count && (size == shape_size(schema->input) || sequences_room(set) > 0));
        REQUIRE(!set->lengths ||
                (set->lengths[row] > 0 && set->lengths[row] <= sequences_room(set)));
        for (size_t j = 0; j < stored_fields(set) && set->type == TYPE_F32; j++) {
            const float value = ((const float *)stored_sample(set, row))[j];
            const size_t inputs = stored_bound(set, j + 1) - stored_bound(set, j);
            REQUIRE(isfinite(value) && (inputs == 1 || value < (float)inputs));
        }
        REQUIRE(sample_set_name(set, row, NULL, 0) > 0);
        for (size_t j = 0; set->task == TASK_CLASSIFY && j < sample_set_places(set); j++)
            REQUIRE(!sample_set_counts(set, row, j) ||
                    (uint32_t)sample_set_labels(set, row)[j] < (uint32_t)schema->outputs);
    }
    (void)data_part_baseline_rmse(part);
    (void)data_part_season_rmse(part);
}

static void check_data(const xarxa_data *data)
{
    enum { MOST_DESCRIBED = 1000 }; /* classes: more only take longer */
    REQUIRE(data->training.count > 0);
    check_part(&data->training, &data->schema);
    check_part(&data->validation, &data->schema);
    check_part(&data->fold, &data->schema);
    for (size_t i = 0; i < data->training.count * xarxa_data_kept_count(data); i++)
        REQUIRE(text_is_utf8(
            xarxa_data_kept_cell(data, i % data->training.count, i / data->training.count)));
    (void)data_fingerprint(data);
    json_t *forecast;
    REQUIRE_OK(inspect_forecast(&forecast, data, data->training.count - 1));
    json_decref(forecast);
    json_t *facts = NULL;
    if (data->schema.outputs <= MOST_DESCRIBED)
        REQUIRE_OK(inspect_data(&facts, data));
    json_decref(facts);
}

/* Opens `path`, and then `later` as a model that was trained on it would. */
static xarxa_status open_data(const opening *how, const char *path, const char *later)
{
    xarxa_data *data;
    TRY(data_open_request(&data, (read_request){.path = path,
                                                .options = &how->options,
                                                .purpose = how->purpose,
                                                .hints = how->hints}));
    check_data(data);
    for (data_purpose purpose = DATA_FOR_EVALUATION;
         how->purpose == DATA_FOR_TRAINING && purpose <= DATA_FOR_PREDICTION; purpose++) {
        xarxa_data *other;
        if (data_open(&other, later, NULL, purpose, &data->schema) == XARXA_OK)
            check_data(other);
        xarxa_data_free(other);
    }
    xarxa_data_free(data);
    return XARXA_OK;
}

/* Without this a fuzzer would leave its own reader for that of tables, which has more to find. */
static bool recognizes(const data_reader *reader, const opening *how, const char *path)
{
    static file_head head;
    return source_read_head(&head, path) == XARXA_OK &&
           reader->recognizes(&(read_request){
               .path = path, .options = &how->options, .purpose = how->purpose, .head = &head});
}

static xarxa_status open_file(const data_reader *reader, const opening *how, fuzz_input input)
{
    fuzz_write("subject", input);
    if (!recognizes(reader, how, "subject"))
        return NOT_OURS;
    return open_data(how, "subject", "subject");
}

static xarxa_status open_folder(const char *const *paths, fuzz_input input)
{
    const opening *how = take_array_opening(&input);
    REQUIRE_OK(file_make_folder("folder"));
    for (; *paths; paths++)
        fuzz_write(*paths, fuzz_take_part(&input));
    return open_data(how, "folder", "folder");
}

xarxa_status fuzz_idx(fuzz_input input)
{
    static const char *const paths[] = {
        "folder/train-images-idx3-ubyte", "folder/train-labels-idx1-ubyte",
        "folder/t10k-images-idx3-ubyte", "folder/t10k-labels-idx1-ubyte", NULL};
    return open_folder(paths, input);
}

xarxa_status fuzz_cifar(fuzz_input input)
{
    static const char *const paths[] = {"folder/batches.meta.txt", "folder/data_batch_1.bin",
                                        "folder/test_batch.bin", "folder/data_batch_2.bin", NULL};
    return open_folder(paths, input);
}

xarxa_status fuzz_digits(fuzz_input input)
{
    const opening *how = take_array_opening(&input);
    return open_file(&digits_reader, how, input);
}

xarxa_status fuzz_fann(fuzz_input input)
{
    const opening *how = take_array_opening(&input);
    return open_file(&fann_reader, how, input);
}

xarxa_status fuzz_ts(fuzz_input input)
{
    static const char *const paths[] = {"folder/a_TRAIN.ts", "folder/a_TEST.ts", NULL};
    return open_folder(paths, input);
}

static void write_named(const char *folder, char *path, fuzz_input name, fuzz_input content)
{
    const int start = snprintf(path, NAME_MAX, "%s/a", folder);
    size_t length = (size_t)start;
    for (size_t i = 0; i < MIN(name.size, 40); i++)
        path[length++] = (char)(name.bytes[i] && name.bytes[i] != '/' ? name.bytes[i] : '_');
    snprintf(path + length, NAME_MAX - length, ".pgm");
    REQUIRE_OK(file_make_folder(folder));
    fuzz_write(path, content);
}

/* The parts are `missing`, a model's record of its masks, and a name and a file for each of two
 * pictures and their masks. */
xarxa_status fuzz_pairs(fuzz_input input)
{
    char *missing = fuzz_text(fuzz_take_part(&input)), *record = fuzz_text(fuzz_take_part(&input));
    const opening how = {DATA_FOR_TRAINING,
                         .options = {XARXA_DATA_DEFAULTS, .missing = *missing ? missing : NULL}};
    char paths[4][NAME_MAX];
    bool are_ours = true;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const fuzz_input name = fuzz_take_part(&input), content = fuzz_take_part(&input);
        are_ours &= content.size > 0 && content.bytes[0] == 'P';
        write_named(i % 2 ? "pairs/masks" : "pairs/images", paths[i], name, content);
    }
    xarxa_status status = are_ours ? open_data(&how, "pairs", "pairs") : NOT_OURS;
    data_schema model = {.input = {1, 2, 2, SHAPE_IMAGE},
                         .task = TASK_CLASSIFY,
                         .outputs = 3,
                         .has_pixels = true,
                         .reader = json_loads(record, 0, NULL)};
    xarxa_data *data = NULL;
    if (status == XARXA_OK &&
        (status = data_open(&data, "pairs", NULL, DATA_FOR_EVALUATION, &model)) == XARXA_OK)
        check_data(data);
    xarxa_data_free(data);
    schema_free(&model);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        fuzz_write(paths[i], (fuzz_input){0});
    free(missing);
    free(record);
    return status;
}

/* No mutation keeps an archive's checksums right, so the parts are made its members here. */
static xarxa_status open_members(const opening *how, fuzz_input input)
{
#ifdef XARXA_WITH_MINIZIP
    static const char *const names[] = {"x_train.npy", "y_train.npy",       "x_test.npy",
                                        "y_test.npy",  "lengths_train.npy", "lengths_test.npy"};
    zipFile archive = zipOpen64("subject", APPEND_STATUS_CREATE);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const fuzz_input member = fuzz_take_part(&input);
        if (member.size == 0 && i > 0)
            continue;
        REQUIRE(zipOpenNewFileInZip(archive, names[i], NULL, NULL, 0, NULL, 0, NULL, 0, 0) == 0);
        REQUIRE(zipWriteInFileInZip(archive, member.bytes, (unsigned)member.size) == 0);
    }
    REQUIRE(zipClose(archive, NULL) == 0);
    return open_data(how, "subject", "subject");
#else
    return open_file(&npy_reader, how, fuzz_take_part(&input));
#endif
}

/* A second byte chooses between an .npy file, an .npz file, and the members of one. */
xarxa_status fuzz_numpy(fuzz_input input)
{
    const opening *how = take_array_opening(&input);
    const unsigned form = fuzz_take_choice(&input, 3);
    return form == 2 ? open_members(how, input)
                     : open_file(form == 0 ? &npy_reader : &npz_reader, how, input);
}

/* A list of pictures with a slash in it could name any file. Zeros are those of UTF-16. */
static bool could_leave_folder(fuzz_input input)
{
    bool has_slash = false, has_picture = false;
    char ending[8] = "";
    for (size_t i = 0, length = 0; i < input.size; i++) {
        const char byte = (char)input.bytes[i];
        has_slash |= byte == '/' || byte == '\\';
        if (byte == '.' || length + 1 == sizeof ending)
            length = 0;
        if (byte == '.' || isalpha((unsigned char)byte)) {
            ending[length++] = byte;
            ending[length] = '\0';
            has_picture |= pictures_named_so(ending);
        }
    }
    return has_slash && has_picture;
}

/* A second part is a later table, for the model of the first. A list may name "a b.pgm". */
xarxa_status fuzz_table(fuzz_input input)
{
    const opening *how = &table_openings[fuzz_take_choice(&input, COUNT_OF(table_openings))];
    if (could_leave_folder(input))
        return NOT_OURS;
    static const char pixels[] = "P2 2 1 9 1 8";
    fuzz_write("a b.pgm", (fuzz_input){(const void *)pixels, sizeof pixels - 1});
    const fuzz_input first = fuzz_take_part(&input);
    fuzz_write("subject", first);
    fuzz_write("later", input.size > 0 ? input : first);
    return open_data(how, "subject", "later");
}
