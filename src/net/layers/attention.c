/* Scaled dot-product attention. It has no weights: a linear layer before it makes each step's
 * queries, keys and values. */
#include "net/layer.h"

static xarxa_status refuse_heads(int heads, int width)
{
    int fewer = MIN(heads, width);
    while (width % fewer != 0)
        fewer--;
    return FAIL(XARXA_ERROR_INPUT,
                "%d heads do not divide the width of %d, which is a third of the input's "
                "features; use %d, or put 'linear %lld' before it",
                heads, width, fewer, 3LL * ROUND_UP((long long)width, heads));
}

static xarxa_status configure(layer *self, layer_options *options)
{
    attention_setting *setting = &self->attention;
    TRY(options_count_argument(options, "the number of heads", &setting->heads));
    TRY(options_flag(options, "causal", &setting->causal));
    const char *dropout = options_text(options, "dropout");
    if (dropout)
        TRY(parse_probability(dropout, "dropout", &setting->dropout));
    TRY(layer_need_sequence(self));
    const int features = self->input.channels;
    if (features % 3 != 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "attention reads queries, keys and values of one width, but its input has %d "
                    "features; put 'linear %lld' before it",
                    features, 3LL * features);
    self->output.channels = features / 3;
    if (self->output.channels % setting->heads != 0)
        return refuse_heads(setting->heads, self->output.channels);
    setting->capacity = self->input.width;
    self->looks_ahead = setting->causal ? NULL : "is not causal; give it causal=yes";
    self->state_size = op_state_size(
        &(op){.kind = OP_CACHED_ATTENTION, .output = self->output, .attention = *setting});
    return XARXA_OK;
}

static op *complete(op *added, const layer *self, const layer_pass *pass)
{
    added->attention = self->attention;
    added->attention.dropout = pass->training ? self->attention.dropout : 0;
    added->epilogue.dropout_layer = pass->index;
    if (pass->streams || added->attention.dropout > 0)
        added->tensors[SLOT_STEP] = pass->step;
    added->tensors[SLOT_LOG_SUMS] = pass->kept[0];
    return layer_across_steps(self, pass, added);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    if (pass->wanted[0])
        pass->kept[0] = program_tensor(pass->program, TYPE_F32);
    op *forward = layer_forward_op(self, pass, pass->streams ? OP_CACHED_ATTENTION : OP_ATTENTION);
    complete(forward, self, pass)->tensors[SLOT_STATE] = pass->state;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    op *backward = complete(layer_backward_op(self, pass, OP_ATTENTION_BACKWARD, 0), self, pass);
    backward->tensors[SLOT_INPUT] = pass->inputs[0];
    backward->tensors[SLOT_OTHER] = pass->output;
}

const layer_kind attention_layer = {
    .name = "attention",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
    .counts_steps = true,
};
