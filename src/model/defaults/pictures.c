/* The default for pictures: K. Jordan's airbench, fitted to the data's size and count. */
#include "model/defaults/defaults.h"

#include "data/pictures.h"
#include "model/defaults/symmetry.h"

#include <math.h>
#include <string.h>

/* The first layer strides so that at most about so many places are left along a side. */
enum { GREATEST_GRID = 40, MOST_STEM_CHANNELS = 48 };
enum { LEAST_GROUPS = 2, MOST_GROUPS = 4, LEAST_POOLED_SIDE = 6, MOST_UNPOOLED_PLACES = 256 };
static const int widths[MOST_GROUPS] = {32, 64, 128, 192};

/* The operations of a whole run's products: a minute or two on two cores. */
static const double most_work = 3e13;

/* So many pictures that face one way are seen only a few times each, and shifts then cost more than
 * they bring: 0.8 points on a tenth of Fashion-MNIST's training part. */
enum { MANY_PICTURES = 30000 };

/* Fewer photos than this for each class teach a new network little. */
enum { FEW_PHOTOS = 300, LEAST_PHOTO_SIDE = 64 };

typedef struct {
    text_builder text;
    shape output;
    double terms; /* the multiplications of one picture's forward pass */
} network_draft;

static xarxa_status add_stem(network_draft *self)
{
    const shape input = self->output;
    const int shorter = MIN(input.height, input.width);
    const int wanted = (int)ceil(sqrt((double)shape_pixels(input)) / GREATEST_GRID);
    const int stride = MIN(wanted, shorter / 4);
    int kernel = MAX(stride, 2);
    while (kernel > 1 && (size_t)input.channels * kernel * kernel > MAX_WHITENED_PATCH)
        kernel--;
    const size_t patch = (size_t)input.channels * kernel * kernel;
    self->output =
        (shape){(int)MIN(2 * patch, MOST_STEM_CHANNELS), (input.height - kernel) / stride + 1,
                (input.width - kernel) / stride + 1, SHAPE_IMAGE};
    self->terms = (double)shape_size(self->output) * (double)patch;
    TRY(text_append(&self->text, "conv %d kernel=%d", self->output.channels, kernel));
    if (stride > 1)
        TRY(text_append(&self->text, " stride=%d", stride));
    return text_append(&self->text, "%s; gelu; ",
                       patch <= MAX_WHITENED_PATCH ? " bias=no init=whiten frozen=yes" : "");
}

/* An odd side is padded once more before a pool, which would else drop its last row. Winograd's
 * tiles have room for that, and it gains CIFAR-10 half a point. */
static xarxa_status add_conv(network_draft *self, int width, extent pool)
{
    const extent added = {self->output.height % pool.height, self->output.width % pool.width};
    self->terms += 9.0 * width * (double)shape_size(self->output);
    self->output = (shape){width, DIVIDE_UP(self->output.height, pool.height),
                           DIVIDE_UP(self->output.width, pool.width), SHAPE_IMAGE};
    TRY(text_append(&self->text, "conv %d pad=1", width));
    if (added.height > 0 || added.width > 0)
        TRY(text_append(&self->text, "x1x%dx%d", 1 + added.height, 1 + added.width));
    TRY(text_append(&self->text, " bias=no init=identity; "));
    if (pool.height != pool.width)
        TRY(text_append(&self->text, "maxpool %dx%d; ", pool.height, pool.width));
    else if (pool.height > 1)
        TRY(text_append(&self->text, "maxpool %d; ", pool.height));
    return text_append(&self->text, "batchnorm momentum=0.4; gelu; ");
}

static int halvings_of(int side)
{
    int count = 0;
    for (; side >= LEAST_POOLED_SIDE && count < MOST_GROUPS; side /= 2)
        count++;
    return count;
}

/* A short side is halved by the last groups only, unless the picture is large. A class may be
 * anywhere in a picture, but a number may say where something is. */
static xarxa_status add_layers(network_draft *self, bool classifies, bool mirrors)
{
    TRY(add_stem(self));
    const int down = halvings_of(self->output.height), across = halvings_of(self->output.width);
    const int groups = MAX(MAX(down, across), LEAST_GROUPS);
    for (int i = 0; i < groups; i++) {
        const bool is_large = shape_pixels(self->output) > MOST_UNPOOLED_PLACES;
        const extent pool = {1 + (i >= groups - down || is_large),
                             1 + (i >= groups - across || is_large)};
        TRY(add_conv(
            self, widths[i],
            (extent){MIN(pool.height, self->output.height), MIN(pool.width, self->output.width)}));
        TRY(add_conv(self, widths[i], (extent){1, 1}));
    }
    if (classifies)
        TRY(text_append(&self->text, "maxpool %dx%d; ", self->output.height, self->output.width));
    return text_append(&self->text, "flatten; %s", mirrors ? "mirror; " : "");
}

static xarxa_status note_symmetry(xarxa_model *self, const xarxa_data *data, symmetry found)
{
    const int percent = (int)lround(100 * found.share);
    if (found.verdict == SYMMETRY_FOUND)
        return note_add(
            &self->notes,
            "pictures are mirrored, to train and to predict, since they face either way; "
            "`augment=shift` keeps them as they are\n");
    TRY(text_append(&self->notes, "pictures are not mirrored, since "));
    const char *name = json_string_value(json_array_get(data->schema.names, (size_t)found.label));
    if (found.verdict == SYMMETRY_UNKNOWN)
        TRY(text_append(&self->notes, "they are too few to tell whether that would change them"));
    else if (found.label < 0)
        TRY(text_append(&self->notes, "%d%% face the same way as the likest of their class",
                        percent));
    else
        TRY(text_append(&self->notes, "%d%% of class %s face the same way as their likest", percent,
                        name ? name : text_sizes(1, &(int64_t){found.label}).text));
    return note_add(&self->notes, "; `augment=flip,shift` mirrors them\n");
}

static xarxa_status decide_mirror(bool *mirrors, xarxa_model *self, const xarxa_data *data,
                                  const char *augment)
{
    augmentation given = {0};
    TRY(augmentation_parse(&given, augment));
    *mirrors = given.flip;
    if (augment)
        return XARXA_OK;
    symmetry found;
    TRY(symmetry_measure(&found, &data->training));
    *mirrors = found.verdict == SYMMETRY_FOUND;
    return note_symmetry(self, data, found);
}

static xarxa_status note_few_photos(xarxa_model *self, const xarxa_data *data)
{
    const shape input = data->schema.input;
    const size_t count = data->training.count;
    const char *path = json_string_value(json_object_get(data->source, "path"));
    if (!path || !data->samples.files || !data->samples.files->are_photos ||
        MIN(input.height, input.width) < LEAST_PHOTO_SIDE ||
        count >= FEW_PHOTOS * (size_t)MAX(data->schema.outputs, 2))
        return XARXA_OK;
    const char *quote = path[strcspn(path, " \t\"$&()*;<>?[\\]`|")] ? "'" : "";
    return note_add(
        &self->notes,
        WARNING "%zu photos are too few to learn from nothing; start from a pretrained body, with "
                "'curl -L -o resnet18.safetensors "
                "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors' and "
                "then: xarxa train `data` %s%s%s `weights=resnet18.safetensors`\n",
        count, quote, path, quote);
}

/* Muon's rate is airbench's at the largest batch, and follows the batch's square root. A short run
 * needs its steps: on 8,000 of CIFAR-10's training pictures, 128 gain 0.8 points on 256. */
static const struct {
    size_t below, batch; /* pictures */
    const char *rate;
} batches[] = {
    {2000, 32, "0.08"}, {4000, 64, "0.12"}, {100000, 128, "0.17"}, {SIZE_MAX, 256, "0.24"}};

/* A batch near `wanted` that leaves an epoch's last one nearly full. The norms' running statistics
 * come largely from that one, and from a few pictures they would be poor. */
static size_t even_batch(size_t count, size_t wanted)
{
    size_t best = wanted;
    for (size_t batch = wanted; batch >= wanted - wanted / 4; batch--) {
        const size_t last = (count - 1) % batch + 1;
        if (4 * last >= 3 * batch || count <= batch)
            return batch;
        best = last > (count - 1) % best + 1 ? batch : best;
    }
    return best;
}

/* More pictures need fewer epochs. */
static xarxa_status choose_recipe(xarxa_model *self, size_t count, double terms,
                                  const char *of_task, const char *augment)
{
    const double wanted = fmax(fmin(8 * sqrt(1e4 / (double)count), 40), 6);
    const double affordable = most_work / (6 * terms * (double)count);
    size_t row = 0;
    while (count >= batches[row].below)
        row++;
    return default_add_options(
        self,
        "epochs=%ld batch=%zu muon_lr=%s optimizer=muon schedule=linear momentum=0.6 "
        "betas=0.85,0.99 %s %s",
        lround(fmax(fmin(wanted, affordable), 1)), even_batch(count, batches[row].batch),
        batches[row].rate, of_task, augment);
}

/* Numbers may depend on where things are, and on which way they face, so their pictures are left as
 * they are. */
static xarxa_status choose(xarxa_model *self, const xarxa_data *data, const char *augment,
                           network_draft *planned)
{
    const bool classifies = data->schema.task == TASK_CLASSIFY;
    const bool has_labels = data->schema.is_multilabel;
    bool mirrors = false;
    if (classifies)
        TRY(decide_mirror(&mirrors, self, data, augment));
    TRY(add_layers(planned, classifies || has_labels, mirrors));
    /* Smaller features slow the last layer beside the norms, which gains CIFAR-10 0.7 points. */
    TRY(text_append(&planned->text, "%slinear outputs init=normal std=%s",
                    classifies ? "scale init=0.125 bias=no shared=yes frozen=yes; " : "",
                    classifies ? "0.08" : "0.01"));
    TRY(default_describe(self, data, planned->text.text));
    TRY(note_few_photos(self, data));
    const size_t count = MAX(data->training.count, 1);
    const bool shifts = (classifies || has_labels) && count < MANY_PICTURES;
    return choose_recipe(self, count, planned->terms,
                         classifies ? "lr=0.015 label_smoothing=0.2" : "lr=0.01",
                         mirrors  ? "augment=alternate,shift"
                         : shifts ? "augment=shift"
                                  : "");
}

xarxa_status default_for_pictures(xarxa_model *self, const xarxa_data *data, const char *augment)
{
    network_draft planned = {.output = data->schema.input};
    const xarxa_status status = choose(self, data, augment, &planned);
    free(planned.text.text);
    return status;
}
