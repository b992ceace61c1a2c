/* The default autoencoder: dense for lists and sequences, and convolutional for pictures. Its
 * narrowest layer is called `code`. */
#include "model/defaults/defaults.h"

#include "data/stored.h"

#include <math.h>

/* A smaller picture is taken for a list of features. */
enum { LEAST_SIDE = 12 };

enum {
    MOST_CODES = 64,
    MOST_LEVELS = 5,
    CODE_SIDE = 4,
    PIXELS_A_CODE = 24,
    MOST_CODE_CHANNELS = 32
};
static const int widths[MOST_LEVELS] = {16, 32, 64, 64, 64};

enum { LEAST_STEPS = 3000, LEAST_EPOCHS = 20, MOST_EPOCHS = 300 };

/* Multiplications of the forward passes: about a minute of two cores with AVX-512. */
static const double most_work = 8e11;

typedef struct {
    text_builder text;
    double terms; /* the multiplications of one sample's forward pass */
} network_draft;

/* A code with room for everything would reconstruct anomalies too. A category counts once. */
static xarxa_status add_dense_layers(network_draft *self, const sample_set *samples)
{
    const double fields = (double)stored_fields(samples),
                 inputs = (double)shape_size(samples->shape);
    const int code = (int)fmax(fmin(fmin(round(sqrt(fields)), fields - 1), MOST_CODES), 1);
    const int width = fields <= 64 ? 64 : fields <= 256 ? 128 : 256;
    self->terms = 2 * width * (inputs + width + code);
    if (samples->shape.kind == SHAPE_SEQUENCE)
        TRY(text_append(&self->text, "input %s; flatten; ", shape_text(samples->shape).text));
    return text_append(&self->text,
                       "linear %d; silu; linear %d; silu; linear %d name=code; linear %d; silu; "
                       "linear %d; silu; linear outputs",
                       width, width, code, width, width);
}

/* A kernel of 4 halves an even side and one of 3 an odd one, and their transposes restore it. */
static xarxa_status add_level(network_draft *self, const char *layer, shape large, shape small,
                              int width)
{
    const extent kernel = {4 - large.height % 2, 4 - large.width % 2};
    self->terms += (double)shape_size(small) * large.channels * kernel.height * kernel.width;
    TRY(text_append(&self->text, "%s %d kernel=%d", layer, width, kernel.height));
    if (kernel.width != kernel.height)
        TRY(text_append(&self->text, "x%d", kernel.width));
    return text_append(&self->text, " stride=2 pad=1");
}

static xarxa_status add_convolutions(network_draft *self, shape input)
{
    shape levels[MOST_LEVELS + 1] = {input};
    int depth = 0;
    for (; depth < MOST_LEVELS && MIN(levels[depth].height, levels[depth].width) > CODE_SIDE;
         depth++) {
        levels[depth + 1] = (shape){widths[depth], DIVIDE_UP(levels[depth].height, 2),
                                    DIVIDE_UP(levels[depth].width, 2), SHAPE_IMAGE};
        TRY(add_level(self, "conv", levels[depth], levels[depth + 1], widths[depth]));
        TRY(text_append(&self->text, "; silu; "));
    }
    const size_t wanted = DIVIDE_UP(shape_size(input), PIXELS_A_CODE * shape_pixels(levels[depth]));
    TRY(text_append(&self->text, "conv %zu kernel=1 name=code; conv %d pad=1",
                    MIN(wanted, MOST_CODE_CHANNELS), levels[depth].channels));
    while (depth-- > 0) {
        TRY(text_append(&self->text, "; silu; "));
        TRY(add_level(self, "convtranspose", levels[depth], levels[depth + 1],
                      levels[depth].channels));
    }
    return XARXA_OK;
}

static xarxa_status choose(xarxa_model *self, const xarxa_data *data, network_draft *planned)
{
    const shape input = data->schema.input;
    const bool is_picture = MIN(input.height, input.width) >= LEAST_SIDE;
    TRY(is_picture ? add_convolutions(planned, input) : add_dense_layers(planned, &data->samples));
    TRY(default_describe(self, data, planned->text.text));
    const size_t count = MAX(data->training.count, 1);
    const size_t batch = is_picture      ? (count < 2000 ? 16 : 32)
                         : count < 2000  ? 32
                         : count < 50000 ? 64
                                         : 256;
    const size_t wanted = MAX(DIVIDE_UP(LEAST_STEPS, DIVIDE_UP(count, batch)), LEAST_EPOCHS);
    const double affordable = most_work / (planned->terms * (double)count);
    return default_add_options(self, "epochs=%d batch=%zu lr=0.003 betas=0.9,0.99 save=best",
                               (int)fmax(fmin(fmin((double)wanted, affordable), MOST_EPOCHS), 1),
                               batch);
}

xarxa_status default_autoencoder(xarxa_model *self, const xarxa_data *data)
{
    network_draft planned = {0};
    const xarxa_status status = choose(self, data, &planned);
    free(planned.text.text);
    return status;
}
