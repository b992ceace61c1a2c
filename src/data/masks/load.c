/* Settles the classes of masks and the size that suits a network, and decodes the pairs. */
#include "data/masks/masks.h"

#include <string.h>

typedef struct {
    xarxa_data *data;
    const read_request *request;
    sample_set *sets[2]; /* those with pictures, the training part first */
    size_t set_count;
    mask_code code;
} loading;

/* A pair that is being read takes its picture, its mask's values, their alpha and their classes. */
static size_t working_bytes(const sample_set *set)
{
    size_t most = 0;
    for (size_t row = 0; row < set->count; row++)
        most = MAX(most, shape_pixels(scene_shape(set, row)));
    return most * (3 + sizeof(mask_value) + 2);
}

static xarxa_status pass_over_sets(const loading *self, picture_task *work, void *context)
{
    picture_pass pass = {work, context, self->request->options->skip_bad,
                         .notes = &self->data->notes};
    for (size_t i = 0; i < self->set_count; i++) {
        pass.working_bytes = working_bytes(self->sets[i]);
        TRY(pictures_pass(self->sets[i], &pass));
    }
    return XARXA_OK;
}

static shape wanted_input(const loading *self)
{
    return self->request->expected ? self->request->expected->input : (shape){0};
}

static xarxa_status start_sets(loading *self)
{
    xarxa_data *data = self->data;
    const picture_survey found = pictures_survey(self->sets[0], self->request);
    const shape input = wanted_input(self);
    pixel_conversion conversion = {.channels = input.channels > 0 ? input.channels
                                               : found.has_colour ? 3
                                                                  : 1};
    if (input.channels > 0 &&
        (input.kind != SHAPE_IMAGE || (input.channels != 1 && input.channels != 3)))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: pictures with masks need a network whose input is a picture of 1 or 3 "
                    "channels, such as unet, and this one's is %s",
                    self->request->path, shape_text(input).text);
    data->schema.reader = json_object();
    json_t *record = json_object();
    TRY(json_put(data->schema.reader, "pictures", record));
    TRY(pictures_settle_conversion(&conversion, record, &found, self->request, &data->notes));
    for (size_t i = 0; i < self->set_count; i++) {
        sample_set *set = self->sets[i];
        TRY(pictures_note_passed_over(set, &data->notes));
        if (!set->masks)
            TRY(ALLOCATE(set->masks, 1));
        TRY(ALLOCATE(set->masks->pairs, set->count));
        set->masks->pair_count = set->count;
        set->files->conversion = conversion;
        set->type = TYPE_U8;
        free(set->targets); /* a list's, which are empty */
        set->targets = NULL;
    }
    return pass_over_sets(self, pair_measure, NULL);
}

/* A half turn, or any turn of a square, fits either way. Such masks follow the set's others. */
static xarxa_status settle_orientations(const loading *self)
{
    size_t as_stored = 0, upright = 0, doubted = 0;
    const char *example = NULL;
    for (size_t i = 0; i < self->set_count; i++)
        for (size_t row = 0; row < self->sets[i]->count; row++) {
            const picture_pair *pair = &self->sets[i]->masks->pairs[row];
            as_stored += pair->is_as_stored;
            upright += pair->orientation != 1 && !pair->is_as_stored && !pair->is_in_doubt;
            if (pair->is_in_doubt && doubted++ == 0)
                example = string_list_at(&self->sets[i]->files->paths, row);
        }
    for (size_t i = 0; as_stored > upright && i < self->set_count; i++)
        for (size_t row = 0; row < self->sets[i]->count; row++) {
            picture_pair *pair = &self->sets[i]->masks->pairs[row];
            pair->mask_orientation = pair->is_in_doubt ? pair->orientation : pair->mask_orientation;
        }
    if (as_stored > 0)
        TRY(note_add(&self->data->notes,
                     "%s: masks that fit their photos as those are stored are turned with them, by "
                     "the photos' EXIF\n",
                     self->request->path));
    if (doubted == 0 || (as_stored > 0) != (upright > 0))
        return XARXA_OK;
    return note_add(&self->data->notes,
                    WARNING "%s: EXIF turns this and %zu more photos, and their masks would fit "
                            "either way; they are taken to be %s, so look at the report\n",
                    example, doubted - 1,
                    as_stored > upright ? "as the photos are stored" : "upright");
}

static xarxa_status count_values(loading *self)
{
    const char *missing = self->request->options->missing;
    TRY(mask_code_ignore(&self->code, missing));
    mask_histogram histogram = {0};
    xarxa_status status = pass_over_sets(self, pair_count_values, &histogram);
    if (status == XARXA_OK)
        status = mask_code_choose(&self->code, &histogram, !missing, self->request->path,
                                  &self->data->notes);
    free(histogram.counts);
    return status;
}

/* A network that was trained elsewhere has an output for each number, whichever occur here. */
static void number_as_outputs(mask_code *code, int classes)
{
    if (code->kind != MASKS_COLOUR && code->classes > 0 && classes <= MAX_MASK_CLASSES &&
        code->values[code->classes - 1].number < classes) {
        code->kind = MASKS_GREY;
        mask_code_number(code, classes);
    }
}

static xarxa_status settle_classes(loading *self)
{
    const read_request *request = self->request;
    const data_schema *model = request->expected;
    mask_code *code = &self->code;
    if (request_record(request, "masks") &&
        (request_has_model(self->request) || request->is_only_measured)) {
        TRY(mask_code_restore(code, model->reader, model->outputs));
        TRY(mask_code_ignore(code, request->options->missing));
    } else {
        TRY(count_values(self));
        if (request_has_model(self->request))
            number_as_outputs(code, masks_expected_classes(model));
    }
    if (code->classes < 2)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: every pixel of the masks %s%s, and there must be at least two classes",
                    request->path, code->classes ? "has the value " : "is left out",
                    code->classes ? mask_value_text(code->values[0]).text : "");
    return mask_code_save(code, &self->data->schema);
}

static xarxa_status hold_pairs(const loading *self)
{
    const size_t room = pictures_memory();
    size_t bytes = 0;
    for (size_t i = 0; i < self->set_count; i++) {
        sample_set *set = self->sets[i];
        set->masks->code = self->code;
        set->task = TASK_CLASSIFY;
        set->outputs = self->code.classes;
        for (size_t row = 0; row < set->count; row++) {
            const shape own = scene_shape(set, row);
            bytes = size_add(bytes, shape_size(own) + shape_pixels(own));
            set->masks->pairs[row].is_held = bytes <= room;
        }
    }
    if (bytes > room)
        TRY(note_add(&self->data->notes,
                     "the pictures and masks would take %s of memory, so those beyond %s are "
                     "streamed from their files\n",
                     text_bytes(bytes).text, text_bytes(room).text));
    return pass_over_sets(self, pair_hold, NULL);
}

static xarxa_status choose_input(shape *input, const loading *self)
{
    const int side = self->request->options->image_size;
    TRY(pictures_check_side(side));
    *input = wanted_input(self);
    if (request_has_model(self->request) && side > 0 &&
        (side != input->height || side != input->width))
        return note_add(&self->data->notes,
                        NO_EFFECT("image_size", "pictures keep their size, and the model has its "
                                                "own for their tiles"));
    if (side > 0)
        *input = (shape){self->sets[0]->files->conversion.channels, side, side, SHAPE_IMAGE};
    if (input->channels > 0)
        return XARXA_OK;
    mask_survey found;
    TRY(masks_survey(&found, self->sets[0], NULL, self->sets[0]->count));
    /* Only the default meets a larger crop with a stride, and with a smaller batch. */
    if (self->request->hints.context)
        found.thickness = 0;
    *input = masks_choose_input(&found);
    return XARXA_OK;
}

/* Pictures that all have the network's size go to a device once, as arrays do. */
static xarxa_status make_arrays(sample_set *set)
{
    const size_t size = shape_size(set->shape), pixels = shape_pixels(set->shape);
    bool can = size_multiply(set->count, size + pixels * sizeof(int32_t)) <= pictures_memory() / 2;
    for (size_t row = 0; can && row < set->count; row++)
        can = set->masks->pairs[row].is_held && shape_equal(scene_shape(set, row), set->shape);
    if (!can)
        return XARXA_OK;
    set->inputs = memory_allocate_aligned(set->count, size);
    set->targets = memory_allocate_aligned(set->count, pixels * sizeof(int32_t));
    if (!set->inputs || !set->targets)
        return XARXA_ERROR_MEMORY;
    for (size_t row = 0; row < set->count; row++) {
        picture_pair *pair = &set->masks->pairs[row];
        const scene held = {.classes = pair->classes.pixels};
        memcpy((char *)set->inputs + row * size, pair->pixels.pixels, size);
        for (size_t i = 0; i < pixels; i++)
            ((int32_t *)set->targets)[row * pixels + i] = scene_label(&held, i);
        pair_release(pair);
    }
    return XARXA_OK;
}

static xarxa_status load(loading *self)
{
    const xarxa_data_options *options = self->request->options;
    const bool has_masks = self->request->purpose != DATA_FOR_PREDICTION;
    if (has_masks && options->task && !text_same_word(options->task, "classify"))
        return FAIL(XARXA_ERROR_USAGE, "%s: masks give each pixel a class; leave `task` out",
                    self->request->path);
    TRY(start_sets(self));
    if (has_masks) {
        TRY(settle_orientations(self));
        TRY(settle_classes(self));
        TRY(hold_pairs(self));
    } else if (options->skip_bad) {
        TRY(pass_over_sets(self, pair_hold, NULL));
    }
    shape input;
    TRY(choose_input(&input, self));
    self->data->schema.has_pixels = true;
    for (size_t i = 0; i < self->set_count; i++) {
        sample_set *set = self->sets[i];
        set->shape = input;
        if (!has_masks)
            continue;
        set->mask = (shape){1, input.height, input.width, SHAPE_IMAGE};
        set->target_steps = (int)shape_pixels(input);
        TRY(make_arrays(set));
    }
    return XARXA_OK;
}

xarxa_status masks_load(xarxa_data *data, const read_request *request)
{
    loading state = {data, request, .sets = {&data->samples, &data->test}, .set_count = 2};
    if (data->samples.count == 0)
        state.sets[0] = &data->test;
    state.set_count -= data->samples.count == 0 || data->test.count == 0;
    return load(&state);
}
