/* Replaces the runs of nodes in which exporters spell out a layer. A pattern is matched backwards
 * from its last node, which then reads the pattern's inputs; pruning drops what only it needed. */
#include "onnx/import/graph.h"

#include <math.h>

/* No exporter's chain is as long, and a file's cannot make matching quadratic. */
enum { LONGEST_CHAIN = 16 };

static bool passes_on(node *maker)
{
    if (!maker || maker->is_skipped || !maker->op || is_constant(maker->inputs[0]))
        return false;
    return node_is(maker, "Identity") || node_is(maker, "CastLike") ||
           (node_is(maker, "Cast") && node_integer(maker, "to", 0) == TYPE(FLOAT) &&
            maker->inputs[0]->maker);
}

value *value_source(value *self)
{
    for (int i = 0; i < LONGEST_CHAIN && passes_on(self->maker); i++)
        self = self->maker->inputs[0];
    return self;
}

node *made_by(value *self, const char *type)
{
    self = self ? value_source(self) : NULL;
    node *maker = self && self->kind == VALUE_SAMPLES ? self->maker : NULL;
    return maker && !maker->is_skipped && maker->outputs[0] == self && node_is(maker, type) ? maker
                                                                                            : NULL;
}

bool value_is_scalar(const value *self, double *number)
{
    return is_constant(self) && value_size(self) == 1 && value_is_uniform(self, number) &&
           !constant_is_of_batch(&self->constant);
}

/* Takes the term one node further back. */
static bool unwrap(term *self)
{
    node *maker = self->base->maker;
    if (!maker || maker->is_skipped || !maker->op || self->base->readers > 1)
        return false;
    if (passes_on(maker) || node_is(maker, "Neg")) {
        self->scale *= node_is(maker, "Neg") ? -1 : 1;
        self->base = maker->inputs[0];
        return true;
    }
    double number;
    const int side = !is_constant(maker->inputs[0]); /* of the number */
    if (!value_is_scalar(maker->inputs[side], &number) || !isfinite(number) ||
        !list_equal(&maker->inputs[!side]->sizes, &self->base->sizes))
        return false;
    if (node_is(maker, "Mul") || (node_is(maker, "Div") && side == 1 && number != 0)) {
        self->scale *= node_is(maker, "Mul") ? number : 1 / number;
    } else if (node_is(maker, "Add") || node_is(maker, "Sub")) {
        self->shift += self->scale * (node_is(maker, "Sub") && side == 1 ? -number : number);
        self->scale *= node_is(maker, "Sub") && side == 0 ? -1 : 1;
    } else {
        return false;
    }
    self->base = maker->inputs[!side];
    return true;
}

term term_of(value *self)
{
    term found = {self, 1, 0};
    for (int i = 0; i < LONGEST_CHAIN && found.base->kind == VALUE_SAMPLES && unwrap(&found);)
        i++;
    return found;
}

void node_replace(node *self, const onnx_operator *op, fusion fused, value *first, value *second,
                  value *third)
{
    self->op = op;
    self->fused = fused;
    self->is_rewritten = true;
    self->inputs[0] = first;
    self->inputs[1] = second;
    self->inputs[2] = third;
    self->input_count = 3;
}

void graph_rewrite(importer *self)
{
    for (node *each = self->first; each; each = each->next)
        if (each->is_live && !each->is_skipped && each->op)
            (void)(rewrite_activation(each) || rewrite_norm(each) ||
                   rewrite_attention(self, each) || rewrite_two_classes(each));
}
