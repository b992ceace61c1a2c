/* Typed access to a node's attributes and constant inputs. */
#include "onnx/import/graph.h"

/* Its name, or else that of its output, which is what viewers show. */
const char *node_name(const node *self)
{
    const Onnx__NodeProto *proto = self->proto;
    return *or_empty(proto->name) ? proto->name : proto->n_output > 0 ? proto->output[0] : "";
}

bool node_is(const node *self, const char *type)
{
    if (self->op)
        return strcmp(self->op->name, type) == 0;
    return is_default_domain(self->proto->domain) &&
           strcmp(or_empty(self->proto->op_type), type) == 0;
}

const Onnx__AttributeProto *node_attribute(node *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    for (size_t i = 0; !self->is_rewritten && i < self->proto->n_attribute; i++) {
        const Onnx__AttributeProto *each = self->proto->attribute[i];
        if (each->name && strcmp(each->name, name) == 0 && each->type == type) {
            self->attribute_used[i] = true;
            return each;
        }
    }
    return NULL;
}

xarxa_status node_check_attributes(const node *self)
{
    for (size_t i = 0; !self->is_rewritten && i < self->proto->n_attribute; i++)
        if (!self->attribute_used[i])
            return REFUSE("the attribute '%s' is not supported",
                          or_empty(self->proto->attribute[i]->name));
    return XARXA_OK;
}

int64_t node_integer(node *self, const char *name, int64_t fallback)
{
    const Onnx__AttributeProto *found = node_attribute(self, name, ATTRIBUTE(INT));
    return found ? found->i : fallback;
}

float node_real(node *self, const char *name, float fallback)
{
    const Onnx__AttributeProto *found = node_attribute(self, name, ATTRIBUTE(FLOAT));
    return found ? found->f : fallback;
}

short_text node_text(node *self, const char *name, const char *fallback)
{
    const Onnx__AttributeProto *found = node_attribute(self, name, ATTRIBUTE(STRING));
    short_text result;
    if (found && found->s.len > 0)
        snprintf(result.text, sizeof result.text, "%.*s",
                 (int)MIN(found->s.len, sizeof result.text), (const char *)found->s.data);
    else
        snprintf(result.text, sizeof result.text, "%s", fallback);
    return result;
}

bool node_has_text(node *self, const char *name, const char *text, bool is_default)
{
    return strcmp(node_text(self, name, is_default ? text : "").text, text) == 0;
}

xarxa_status node_list(node *self, integer_list *list, const char *name, int index)
{
    const value *input = index >= 0 ? self->inputs[index] : NULL;
    const Onnx__AttributeProto *found = input ? NULL : node_attribute(self, name, ATTRIBUTE(INTS));
    if (!input && !found)
        return XARXA_OK;
    if (input)
        TRY(node_integers(self, index));
    const size_t count = input ? value_size(input) : found->n_ints;
    if (count > MAX_RANK)
        return REFUSE("'%s' has %zu values, and the limit is %d", name, count, MAX_RANK);
    *list = (integer_list){.count = (int)count};
    cursor next = input ? cursor_start(&input->constant.layout) : (cursor){0};
    for (size_t i = 0; i < count; i++)
        list->at[i] = input ? input->constant.integers[cursor_next(&next)] : found->ints[i];
    return XARXA_OK;
}

xarxa_status node_scalar(node *self, float *scalar, const char *name, int index)
{
    const value *input = self->inputs[index];
    if (!input) {
        *scalar = node_real(self, name, *scalar);
        return XARXA_OK;
    }
    TRY(node_reals(self, index));
    if (value_size(input) != 1)
        return REFUSE("'%s' should be a single number", name);
    *scalar = input->constant.reals[input->constant.layout.offset];
    return XARXA_OK;
}

xarxa_status node_axis(node *self, int *axis, int64_t fallback, int rank)
{
    int64_t given = node_integer(self, "axis", fallback);
    TRY(axis_resolve(&given, rank));
    *axis = (int)given;
    return XARXA_OK;
}

static xarxa_status expect_constant(const value *input)
{
    if (input->kind != VALUE_CONSTANT)
        return REFUSE("its input '%s' depends on the samples, where xarxa needs a constant",
                      input->name);
    return XARXA_OK;
}

xarxa_status node_reals(const node *self, int index)
{
    const value *input = self->inputs[index];
    TRY(expect_constant(input));
    if (!input->constant.reals)
        return REFUSE("its input '%s' should hold floating-point numbers", input->name);
    if (constant_is_of_batch(&input->constant))
        return REFUSE("its input '%s' is computed from the batch's size, which xarxa allows only "
                      "for a shape",
                      input->name);
    return XARXA_OK;
}

xarxa_status node_integers(const node *self, int index)
{
    const value *input = self->inputs[index];
    TRY(expect_constant(input));
    return input->constant.integers ? XARXA_OK
                                    : REFUSE("its input '%s' should hold integers", input->name);
}

xarxa_status axis_resolve(int64_t *axis, int rank)
{
    if (*axis < -rank || *axis >= rank)
        return REFUSE("there is no axis %" PRId64 " among %d", *axis, rank);
    *axis += *axis < 0 ? rank : 0;
    return XARXA_OK;
}

xarxa_status axes_resolve(axis_set *set, integer_list axes, int rank)
{
    *set = 0;
    for (int i = 0; i < axes.count; i++) {
        TRY(axis_resolve(&axes.at[i], rank));
        if (*set >> axes.at[i] & 1)
            return REFUSE("axis %" PRId64 " is given twice", axes.at[i]);
        *set |= 1u << axes.at[i];
    }
    return XARXA_OK;
}
