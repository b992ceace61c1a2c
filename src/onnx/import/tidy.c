/* Rewrites the drafts, once it is known who reads what: a graph's way round may be one layer here.
 */
#include "onnx/import/drafts.h"

static void count_readers(importer *self)
{
    const drafting *all = &self->drafting;
    for (int i = 0; i < all->count; i++)
        all->drafts[i]->readers = i == all->last;
    for (int i = all->last; i >= 0; i--) {
        const draft *reader = all->drafts[i];
        for (int which = 0; reader->readers > 0 && which <= reader->kind->joins; which++)
            if (reader->sources[which] != NETWORK_INPUT)
                all->drafts[reader->sources[which]]->readers++;
    }
}

/* A causal convolution is often padded at both ends, and then has its last steps cut off. */
static bool unpads(const draft *crop, draft *conv)
{
    enum { PAD_WORD = 3 };
    if (crop->kind != &crop_layer || conv->kind != &conv_layer || conv->readers != 1 ||
        conv->word_count <= PAD_WORD || conv->window.stride.width != 1 ||
        conv->window.stride.height != 1)
        return false;
    const window *own = &conv->window, *cut = &crop->window;
    const int64_t sides[] = {own->pad_top + cut->pad_top, own->pad_left + cut->pad_left,
                             own->pad_bottom + cut->pad_bottom, own->pad_right + cut->pad_right};
    if (sides[0] < 0 || sides[1] < 0 || sides[2] < 0 || sides[3] < 0)
        return false;
    conv->words[PAD_WORD] = word_sides("pad", conv->input, sides);
    conv->readers = 0; /* they are now the crop's, so no further crop can go into it */
    conv->output = crop->output;
    return true;
}

/* Queries, keys and values that one layer gave are cut apart, only to be joined again. */
static void join_slices(const importer *self, draft *joined)
{
    if (joined->kind != &concat_layer)
        return;
    const draft *left = draft_at(self, joined->sources[0]),
                *right = draft_at(self, joined->sources[1]);
    if (left->kind != &slice_layer || right->kind != &slice_layer ||
        left->sources[0] != right->sources[0] ||
        left->first_feature + left->output.channels != right->first_feature)
        return;
    joined->kind = &slice_layer;
    joined->sources[0] = left->sources[0];
    joined->input = left->input;
    joined->first_feature = left->first_feature;
    joined->words[0] = word_count(NULL, joined->first_feature);
    joined->words[1] = word_count(NULL, joined->first_feature + joined->output.channels);
    joined->word_count = 2;
}

/* A draft that comes to nothing has its source for `position`, until positions are given. */
static void merge(importer *self)
{
    drafting *all = &self->drafting;
    for (int i = 0; i <= all->last; i++) {
        draft *each = all->drafts[i];
        for (int which = 0; which <= each->kind->joins; which++)
            each->sources[which] = draft_at(self, each->sources[which])->position;
        join_slices(self, each);
        const bool takes_all =
            each->kind == &slice_layer && each->output.channels == each->input.channels;
        const bool is_void =
            takes_all || (each->readers > 0 && unpads(each, draft_at(self, each->sources[0])));
        each->position = is_void ? each->sources[0] : i;
    }
    all->last = draft_at(self, all->last)->position;
}

/* Exporters write a shared matrix twice, once transposed. Two linears in another's file may be
 * equal by chance, as the copies of one layer are before training. */
static bool can_share(const importer *self, const draft *owner, const draft *linear)
{
    const bool is_table = owner->kind == &embedding_layer;
    if (!is_table && !(self->is_own && owner->kind == &linear_layer && owner->tie == NO_SOURCE &&
                       owner->input.kind != SHAPE_IMAGE &&
                       strcmp(or_empty(owner->weights_name), or_empty(linear->weights_name)) == 0))
        return false;
    const size_t size = (size_t)linear->output.channels * linear->weights_per_channel;
    return owner->readers > 0 && owner->weight_count == size &&
           (is_table ? owner->output : owner->input).channels == linear->input.channels &&
           memcmp(owner->parameters[0], linear->parameters[0], size * sizeof(float)) == 0;
}

static void tie(const importer *self, draft *linear, int index)
{
    for (int i = 0; linear->kind == &linear_layer && linear->input.kind != SHAPE_IMAGE && i < index;
         i++)
        if (linear->tie == NO_SOURCE && can_share(self, draft_at(self, i), linear))
            linear->tie = i;
}

void drafts_tidy(importer *self)
{
    const drafting *all = &self->drafting;
    count_readers(self);
    merge(self);
    count_readers(self);
    for (int i = 0, count = 0; i < all->count; i++) {
        draft *each = all->drafts[i];
        each->position = each->readers > 0 ? count++ : -1;
        if (each->readers > 0 && count <= MAX_LAYERS && !self->is_traced)
            tie(self, each, i);
    }
}
