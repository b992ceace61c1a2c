/* The default for pictures with masks: a U-Net on crops, fitted to their size and their count. */
#include "model/defaults/defaults.h"

#include "data/masks/tiles.h"

#include <math.h>

/* A larger input is first made about so small, by a stride. */
enum { FINEST_SIDE = 128, LEAST_SIDE = 8, MOST_HALVINGS = 3, BATCH = 8 };
static const int widths[MOST_HALVINGS + 1] = {16, 32, 64, 96};

/* So many steps for so many crops in an epoch, and with their square root for others. */
enum { USUAL_STEPS = 720, USUAL_CROPS = 384, LEAST_STEPS = 400, MOST_STEPS = 8000 };

static xarxa_status add_conv(text_builder *text, int width, const char *name)
{
    return text_append(text, "conv %d pad=1 bias=no; batchnorm; relu%s; ", width, name);
}

static bool divides(int divisor, shape input)
{
    return input.height % divisor == 0 && input.width % divisor == 0;
}

/* Each level's result is added to what comes up from the one below, which takes half the work of
 * joining their channels. */
static xarxa_status add_levels(text_builder *text, shape input, int classes)
{
    int stride = 1, halvings = 0;
    while (2 * MAX(input.height, input.width) > 3 * stride * FINEST_SIDE &&
           divides(2 * stride, input))
        stride *= 2;
    while (halvings < MOST_HALVINGS && divides(stride << (halvings + 1), input) &&
           MIN(input.height, input.width) >= LEAST_SIDE * stride << halvings)
        halvings++;
    /* The finest level must have room to tell the classes apart. */
    const int least = MIN(ROUND_UP(classes, 16), 64);
    TRY(text_append(text, "input %s; ", shape_text(input).text));
    if (stride > 1)
        TRY(text_append(text, "conv %d kernel=%d stride=%d pad=%d bias=no; batchnorm; relu; ",
                        least, 2 * stride, stride, stride / 2));
    for (int level = 0; level <= halvings; level++) {
        short_text name = {""};
        if (level < halvings)
            snprintf(name.text, sizeof name.text, " name=level%d; maxpool 2", level);
        if (level > 0 || stride == 1)
            TRY(add_conv(text, MAX(widths[level], least), ""));
        TRY(add_conv(text, MAX(widths[level], least), name.text));
    }
    for (int level = halvings; level-- > 0;) {
        TRY(text_append(text, "convtranspose %d kernel=2 stride=2; add level%d; ",
                        MAX(widths[level], least), level));
        TRY(add_conv(text, MAX(widths[level], least), ""));
    }
    TRY(text_append(text, "conv outputs kernel=1"));
    return stride > 1 ? text_append(text, "; upsample %d mode=bilinear", stride) : XARXA_OK;
}

static xarxa_status choose_recipe(xarxa_model *self, const xarxa_data *data,
                                  const mask_survey *found)
{
    const shape input = self->network->input;
    const size_t crops = MAX(tiling_count(&data->training, input, true), 1);
    const double steps =
        fmin(fmax(USUAL_STEPS * sqrt((double)crops / USUAL_CROPS), LEAST_STEPS), MOST_STEPS);
    const bool is_whole = crops == data->training.count, flips = found->sided_class < 0;
    if (!flips) {
        const char *name =
            json_string_value(json_array_get(data->schema.names, (size_t)found->sided_class));
        TRY(note_add(&self->notes,
                     "pictures are not mirrored, since class %s keeps to one side; `augment=flip` "
                     "mirrors them\n",
                     name ? name : text_count(found->sided_class).text));
    }
    TRY(default_add_options(self, "epochs=%zu batch=%d",
                            default_epochs_for((size_t)steps, crops, BATCH, 1, SIZE_MAX), BATCH));
    TRY(default_add_options(
        self, "optimizer=muon lr=0.01 muon_lr=0.04 schedule=linear momentum=0.85 betas=0.85,0.99"));
    /* Crops lie anywhere already. */
    return flips || is_whole ? default_add_options(self, "augment=%s",
                                                   !is_whole ? "flip"
                                                   : flips   ? "flip,shift"
                                                             : "shift")
                             : XARXA_OK;
}

xarxa_status default_for_masks(xarxa_model *self, const xarxa_data *data)
{
    const data_part *part = &data->training;
    mask_survey found;
    TRY(masks_survey(&found, part->samples, part->rows, part->count));
    const bool is_settled = part->samples->masks ||
                            !shape_equal(data->schema.input, part->samples->shape) ||
                            json_integer_value(json_object_get(data->source, "image_size")) > 0;
    text_builder text = {0};
    xarxa_status status = add_levels(
        &text, is_settled ? data->schema.input : masks_choose_input(&found), data->schema.outputs);
    if (status == XARXA_OK)
        status = default_describe(self, data, text.text);
    free(text.text);
    return status == XARXA_OK ? choose_recipe(self, data, &found) : status;
}
