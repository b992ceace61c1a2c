/* Says which ops have an integer form, and names the layers of those that do not. */
#include "export/int8/int8.h"

#include <string.h>

/* The sum of a mean's levels, and its remainder in 256ths, stay in 31 bits. */
enum { WIDEST_MEAN = 1 << 23, MOST_NAMED = 8 };

/* An activation that is more than limits needs a table, and so an input of 8 bits. */
bool integers_support(const device *self, const op *fused)
{
    (void)self;
    const activation_kind function = fused->epilogue.activation.kind;
    const bool only_limits = function == ACTIVATION_NONE || activations[function].ceiling > 0;
    if (fused->kind == OP_MAP)
        return only_limits || !op_has(fused, SLOT_RESIDUAL);
    if (fused->pooled && (fused->kind != OP_CONV || op_is_depthwise(fused)))
        return false;
    return op_is_product(fused) && only_limits && !op_has(fused, SLOT_RESIDUAL) &&
           !op_has_norms(fused) && !op_has(fused, SLOT_UNACTIVATED);
}

const op *plan_next_reader(const plan *self, int tensor, const op *previous)
{
    const op *end = self->program.ops + self->program.count;
    for (const op *each = previous ? previous + 1 : self->program.ops; each < end; each++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (each->tensors[slot].id == tensor && op_reads(each, slot))
                return each;
    return NULL;
}

static bool has_integer_form(const op *self)
{
    if (self->kind == OP_POOL && self->pool != POOL_MAX)
        return (int64_t)self->window.kernel.height * self->window.kernel.width < WIDEST_MEAN;
    if (self->kind == OP_PICK)
        return self->input.width < WIDEST_MEAN;
    return op_is_product(self) || op_only_moves(self) || op_takes_floats(self) ||
           self->kind == OP_MAP || self->kind == OP_MULTIPLY || self->kind == OP_CONCAT ||
           self->kind == OP_RESIZE;
}

/* Ramps have 16 bits, which only linear layers take. So then have the inputs beside them. */
static xarxa_status check_ramps(const plan *checked)
{
    const op *const first = checked->program.ops, *const end = first + checked->program.count;
    bool has_ramps = false;
    for (const op *each = first; each < end; each++)
        has_ramps |= each->kind == OP_RAMPS;
    for (const op *each = first; has_ramps && each < end; each++) {
        const int id = each->tensors[SLOT_OUTPUT].id;
        for (const op *reader = NULL;
             op_takes_floats(each) && (reader = plan_next_reader(checked, id, reader));)
            if (reader->kind != OP_LINEAR && reader->kind != OP_RAMPS)
                return FAIL(XARXA_ERROR_INPUT,
                            "cannot quantise layer '%s': in a network with ramps, only linear "
                            "layers can read those and the input; leave `precision` out to export "
                            "floats",
                            reader->layer);
        if (op_takes_floats(each) && id == checked->output.id)
            return FAIL(XARXA_ERROR_INPUT, "cannot quantise layer '%s': its ramps are the result",
                        each->layer);
    }
    return XARXA_OK;
}

xarxa_status integers_check_plan(const plan *checked, const network *network)
{
    const char *latest = "";
    int count = 0;
    for (size_t i = 0; i < checked->program.count; i++) {
        const op *each = &checked->program.ops[i];
        if (has_integer_form(each) || strcmp(each->layer, latest) == 0)
            continue;
        latest = each->layer;
        const int index = network_find(network, latest);
        if (count == 0)
            error_set("cannot quantise");
        if (count++ < MOST_NAMED)
            error_append("%s layer '%s' (%s)", count > 1 ? "," : "", latest,
                         index < 0 ? op_name(each->kind) : network->layers[index].kind->name);
    }
    if (count == 0)
        return check_ramps(checked);
    if (count > MOST_NAMED)
        error_append(" and %d more", count - MOST_NAMED);
    error_append(": int8 is for dense and convolutional networks; leave `precision` out to export "
                 "floats");
    return XARXA_ERROR_INPUT;
}
