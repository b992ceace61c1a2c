/* Bare weights that come without a network: which built-in one they are of, and how to fit it to
 * new pictures. */
#include "model/defaults/defaults.h"

#include <math.h>
#include <string.h>

/* All were trained on ImageNet. The name is that of the last layer. */
static const struct {
    const char *network, *head;
} bodies[] = {{"resnet18", "fc"}, {"resnet50", "fc"}, {"mobilenetv2", "classifier.1"}};

/* With fewer pictures than this, in all or for each class, only the last layer is trained. */
enum { FEW_PICTURES = 2000, FEW_A_CLASS = 50 };

/* A last layer alone costs next to nothing a step, so it gets about this many. A whole network
 * sees about so many pictures. */
enum { HEAD_STEPS = 200, TUNED_PICTURES = 20000 };

static xarxa_status find_body(const char **name, const model_source *weights)
{
    for (size_t i = 0; !*name && i < COUNT_OF(bodies); i++) {
        network *body;
        TRY(network_open(&body, bodies[i].network, (network_fit){0}, NULL));
        if (weights_cover(&weights->tensors, body, network_find(body, bodies[i].head)))
            *name = bodies[i].network;
        network_free(body);
    }
    return XARXA_OK;
}

xarxa_status pretrained_recognize(const char **network, const model_source *weights)
{
    *network = NULL;
    return weights->path && !weights->model ? find_body(network, weights) : XARXA_OK;
}

static xarxa_status choose_recipe(xarxa_model *self, const xarxa_data *data, bool is_frozen)
{
    const double count = (double)MAX(data->training.count, 1);
    const int batch = count < 500 ? 8 : 32;
    const double epochs = is_frozen ? fmin(fmax(HEAD_STEPS * batch / count, 10), 30)
                                    : fmin(fmax(TUNED_PICTURES / count, 1), 5);
    return default_add_options(self, "epochs=%ld batch=%d lr=%s weight_decay=0.05 decay=matrices%s",
                               lround(epochs), batch, is_frozen ? "0.003" : "0.0005",
                               data->schema.task == TASK_CLASSIFY ? " label_smoothing=0.1" : "");
}

xarxa_status pretrained_choose(xarxa_model *self, xarxa_model_options *options, const char *network,
                               const xarxa_data *data)
{
    size_t which = 0;
    while (bodies[which].network != network)
        which++;
    TRY(note_add(&self->notes, "recognised the weights, and chose: `network` %s", network));
    if (!options->normalize) {
        options->normalize = normalization_names[NORMALIZE_IMAGENET];
        TRY(note_add(&self->notes, " `normalize=imagenet`"));
    }
    if (!data || data->is_only_measured || data->schema.task == TASK_NONE)
        return text_append(&self->notes, "\n");
    if (!options->reset) {
        options->reset = bodies[which].head;
        TRY(note_add(&self->notes, " `reset` %s", options->reset));
    }
    const size_t count = data->training.count;
    if (!options->freeze &&
        (count < FEW_PICTURES || count < FEW_A_CLASS * (size_t)data->schema.outputs)) {
        options->freeze = "*";
        TRY(note_add(&self->notes, " `freeze` '*'"));
    }
    TRY(text_append(&self->notes, "\n"));
    return choose_recipe(self, data, options->freeze && strcmp(options->freeze, "*") == 0);
}
