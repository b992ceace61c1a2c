/* What the layers on sequences share: lengths, masks, and a product at each step. */
#include "net/layer.h"

xarxa_status layer_need_sequence(const layer *self)
{
    if (self->input.kind == SHAPE_SEQUENCE)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT, "%s needs a sequence, but its input is %s, %s; %s",
                self->kind->name, self->input.kind == SHAPE_FLAT ? "a list" : "an image",
                shape_text(self->input).text,
                self->input.kind == SHAPE_FLAT
                    ? "begin with a line like 'input 96x7' (steps, features), or with an embedding"
                    : "put 'sequence' before it, or begin with a line like 'input 96x7' (steps, "
                      "features)");
}

/* Beyond 2^29, any length is already one step or the whole room. */
void layer_change_length(layer *self, int64_t added, int divisor)
{
    const int64_t limit = 1 << 29, before = self->input_lengths.divisor;
    const int64_t sum = self->input_lengths.added + MAX(-limit, MIN(added, limit)) * before;
    self->output_lengths =
        (length_rule){(int)MAX(-limit, MIN(sum, limit)), (int)MIN(before * divisor, limit)};
}

static bool is_ragged(const layer *self, const layer_pass *pass)
{
    return tensor_present(pass->lengths) && self->input.kind == SHAPE_SEQUENCE &&
           self->input_lengths.divisor > 0;
}

op *layer_across_steps(const layer *self, const layer_pass *pass, op *added)
{
    if (pass->streams) {
        added->input.width = added->output.width = pass->batch;
        added->batch = 1;
    } else if (is_ragged(self, pass) && op_operand_of(added, SLOT_LENGTHS)->access != ACCESS_NONE) {
        added->tensors[SLOT_LENGTHS] = pass->lengths;
        added->length_rule = self->input_lengths;
    }
    return added;
}

tensor layer_mask(const layer *self, layer_pass *pass, tensor values, bool repeats_last)
{
    if (!is_ragged(self, pass) || !tensor_present(values))
        return values;
    op *mask = layer_across_steps(self, pass, layer_apply(self, pass, OP_MASK, &values));
    mask->output = mask->input;
    mask->repeats_last = repeats_last;
    return values;
}

/* At several steps it is a 1x1 convolution. */
static op *add_product(const layer *self, layer_pass *pass, layer_product product)
{
    const bool has_steps = self->input.kind == SHAPE_SEQUENCE && self->input.width > 1;
    op *added = layer_op(self, pass,
                         pass->in_backward ? (has_steps ? OP_CONV_BACKWARD : OP_LINEAR_BACKWARD)
                                           : (has_steps ? OP_CONV : OP_LINEAR));
    if (has_steps) {
        added->window = (window){.kernel = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
        added->groups = 1;
    }
    added->output = product.output;
    added->has_bias = product.has_bias;
    added->tensors[SLOT_INPUT] = pass->inputs[0];
    added->tensors[SLOT_WEIGHTS] = product.matrix;
    return added;
}

tensor layer_multiply(const layer *self, layer_pass *pass, layer_product product)
{
    const tensor output = program_tensor(pass->program, pass->inputs[0].type);
    add_product(self, pass, product)->tensors[SLOT_OUTPUT] = output;
    return output;
}

tensor layer_multiply_backward(const layer *self, layer_pass *pass, layer_product product,
                               tensor gradient)
{
    const tensor result =
        pass->wanted[0] ? program_tensor(pass->program, gradient.type) : (tensor){0};
    if (!pass->wanted[0] && !tensor_present(product.gradient))
        return result;
    op *backward = add_product(self, pass, product);
    backward->tensors[SLOT_GRADIENT] = gradient;
    backward->tensors[SLOT_OUTPUT] = result;
    backward->tensors[SLOT_WEIGHT_GRADIENT] = product.gradient;
    return result;
}

void layer_emit_pick(const layer *self, layer_pass *pass, pick_kind pick)
{
    layer_across_steps(self, pass, layer_forward_op(self, pass, OP_PICK))->pick = pick;
}

void layer_emit_pick_backward(const layer *self, layer_pass *pass, pick_kind pick)
{
    layer_across_steps(self, pass, layer_backward_op(self, pass, OP_PICK_BACKWARD, 0))->pick = pick;
}
