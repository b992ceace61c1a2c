/* The words that options choose from. A program that only predicts links these, and not the table.
 */
#include "options/choices.h"

#include "base/text.h"

const char *const optimizer_names[] = {"adamw", "adam", "sgd", "muon", NULL};
const char *const schedule_names[] = {"cosine", "constant", "step", "linear", NULL};
const char *const decay_names[] = {"all", "matrices", NULL};
const char *const save_names[] = {"last", "best", NULL};
const char *const loss_names[] = {"ce", "mse", "bce", "mae", "huber", "pinball", NULL};
const char *const sync_names[] = {"gradients", "weights", NULL};
const char *const exchange_names[] = {"allreduce", "p2p", NULL};
const char *const class_weighting_names[] = {"none", "balanced", NULL};
const char *const normalization_names[] = {"standard", "unit", "imagenet", "none", NULL};
const char *const task_names[] = {"classify", "regress", "multilabel", "reconstruct", NULL};
const char *const label_names[] = {"fine", "coarse", NULL};
const char *const gpu_library_names[] = {"cudnn", "cublas", "none", NULL};
const char *const border_names[] = {"reflect", "replicate", "zero", "wrap", NULL};
const char *const method_names[] = {"tiled", "direct", NULL};
const char *const background_names[] = {"white", "black", "grey", "none", NULL};
const char *const part_names[] = {"train", "val", "test", NULL};
const char *const answer_names[] = {"yes", "no", NULL};
const char *const decimal_names[] = {"point", "comma", NULL};

int choice_index(const char *word, const char *const *choices)
{
    for (int i = 0; word && choices[i]; i++)
        if (text_same_word(word, choices[i]))
            return i;
    return 0;
}
