/* The graph's inputs: which has the samples, where their batch is, and the sizes left free. */
#include "base/message.h"
#include "onnx/import/graph.h"

#include <math.h>

/* Shapes are computed with this in the place of a free batch. It is a prime that no layer's size is
 * likely to have as a factor. */
enum { SOME_BATCH = 1009 };

enum { USUAL_SIDE = 224, USUAL_CHANNELS = 3, USUAL_STEPS = 64, LARGEST_GUESS = 1 << 24 };

/* Tokenizers give these beside the tokens. For one text without padding they are constants. */
static const struct {
    const char *name;
    int64_t filler;
} companions[] = {{"attention_mask", 1}, {"token_type_ids", 0}};

static int companion_of(const char *name)
{
    for (int i = 0; i < (int)COUNT_OF(companions); i++)
        if (strcmp(or_empty(name), companions[i].name) == 0)
            return i;
    return -1;
}

static bool is_integer_type(int32_t type)
{
    return type != TYPE(FLOAT) && type != TYPE(DOUBLE) && type != TYPE(FLOAT16) &&
           type != TYPE(BFLOAT16);
}

/* A free axis gets 0. */
static xarxa_status read_sizes(integer_list *sizes, const Onnx__TypeProto *type)
{
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ||
        !type->tensor_type->shape)
        return REFUSE("it is not a tensor of a known shape");
    const int32_t element = type->tensor_type->elem_type;
    if (element == TYPE(STRING) || element == TYPE(COMPLEX64) || element == TYPE(COMPLEX128))
        return REFUSE("it does not hold real numbers");
    const Onnx__TensorShapeProto *axes = type->tensor_type->shape;
    if (axes->n_dim < 2 || axes->n_dim > 4)
        return REFUSE("the samples have %zu ax%ss with the batch's, and xarxa has 2 (features), 3 "
                      "(steps or rows) or 4 (images)",
                      axes->n_dim, axes->n_dim == 1 ? "i" : "e");
    sizes->count = (int)axes->n_dim;
    for (int i = 0; i < sizes->count; i++) {
        const Onnx__TensorShapeProto__Dimension *axis = axes->dim[i];
        const bool is_fixed =
            axis->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        sizes->at[i] = is_fixed ? MAX(axis->dim_value, 0) : 0;
    }
    return XARXA_OK;
}

/* A picture's axes in the graph's order. An array's reader may have guessed another for channels.
 */
static void offer_picture(int64_t *offered, const int64_t *own, shape given)
{
    const bool is_last = own[2] > 0 && own[0] == 0;
    const int64_t channels = own[is_last ? 2 : 0];
    if (channels > 0 && given.channels != channels && given.height == channels)
        given = (shape){given.height, given.width, given.channels, SHAPE_IMAGE};
    else if (channels > 0 && given.channels != channels && given.width == channels)
        given = (shape){given.width, given.channels, given.height, SHAPE_IMAGE};
    offered[is_last ? 2 : 0] = given.channels;
    offered[!is_last] = given.height;
    offered[1 + !is_last] = given.width;
}

/* `own` are the sizes of a sample's `count` axes. */
static xarxa_status fix_sizes(importer *self, int64_t *own, int count)
{
    const onnx_request *request = self->request;
    shape given = {0};
    if (request->measure && (request->side == 0 || (count == 3 && own[0] + own[2] == 0)))
        TRY(request->measure(request->context, &given));
    const bool is_guess = request->side == 0 && given.channels == 0;
    if (self->guessed_side == 0)
        self->guessed_side = count == 3 ? USUAL_SIDE : USUAL_STEPS;
    const int side = request->side > 0 ? request->side : self->guessed_side;
    int64_t offered[3] = {side, side, side};
    if (count == 3 && (is_guess || request->side > 0))
        given =
            (shape){given.channels > 0 ? given.channels : USUAL_CHANNELS, side, side, SHAPE_IMAGE};
    if (count == 3)
        offer_picture(offered, own, given);
    else if (given.channels > 0 && count == 1)
        offered[0] = (int64_t)shape_size(given);
    else if (given.channels > 0 && given.kind == SHAPE_IMAGE)
        memcpy(offered, (int64_t[]){given.height, given.width}, 2 * sizeof *offered);
    else if (given.channels > 0)
        shape_axes(given.kind == SHAPE_FLAT ? shape_sequence(given.channels, 1) : given, offered);
    for (int i = 0; i < count; i++) {
        self->guessed_axes += own[i] == 0 && offered[i] == side;
        own[i] = own[i] > 0 ? own[i] : offered[i];
    }
    self->has_guessed_sizes = is_guess;
    self->content->has_free_size = true;
    return note_add(&self->content->notes,
                    "the graph leaves its input's size free, and was read for %s; `image_size` "
                    "gives another, though arrays keep their own\n",
                    text_sizes(count, own).text);
}

static xarxa_status read_samples(importer *self, value *input, const Onnx__TypeProto *type)
{
    integer_list sizes = {0};
    TRY(read_sizes(&sizes, type));
    self->input_is_integer = is_integer_type(type->tensor_type->elem_type);
    self->batch_is_free = sizes.at[self->batch_axis] == 0;
    self->batch = self->batch_is_free ? SOME_BATCH : sizes.at[self->batch_axis];
    sizes.at[self->batch_axis] = sizes.at[0];
    if (list_product(&sizes, 1, sizes.count) == 0)
        TRY(fix_sizes(self, sizes.at + 1, sizes.count - 1));
    if (list_product(&sizes, 1, sizes.count) > SHAPE_MAX_SIZE)
        return REFUSE("a sample should have from 1 to 2^30 values");
    sizes.at[0] = sizes.at[self->batch_axis];
    sizes.at[self->batch_axis] = self->batch;
    input->sizes = sizes;
    return sizes_check(&sizes);
}

static xarxa_status read_input(importer *self, const Onnx__ValueInfoProto *port)
{
    TRY(graph_declare(self, &self->input, port->name));
    value *input = self->input;
    const xarxa_status status = read_samples(self, input, port->type);
    input->kind = status == XARXA_OK ? VALUE_SAMPLES : VALUE_UNKNOWN;
    input->is_guess = status != XARXA_OK;
    if (status != XARXA_ERROR_INPUT)
        return status;
    self->input_problem = scratch_text(&self->memory, "%s", xarxa_error_message());
    return self->input_problem ? XARXA_OK : XARXA_ERROR_MEMORY;
}

static xarxa_status read_further_input(importer *self, const Onnx__ValueInfoProto *port)
{
    value *declared;
    TRY(graph_declare(self, &declared, port->name));
    declared->kind = VALUE_EXTRA_INPUT;
    const int index = companion_of(port->name);
    integer_list sizes = {0};
    if (index < 0 || self->input->sizes.count != 2 || read_sizes(&sizes, port->type) != XARXA_OK ||
        sizes.count != 2)
        return XARXA_OK;
    constant filled;
    TRY(constant_make(self, &filled, &(integer_list){0},
                      !is_integer_type(port->type->tensor_type->elem_type), false));
    if (filled.reals)
        filled.reals[0] = (float)companions[index].filler;
    else
        filled.integers[0] = companions[index].filler;
    TRY(constant_expand(self, &filled, &self->input->sizes));
    value_set_constant(declared, &filled);
    return note_add(&self->content->notes,
                    WARNING
                    "the input '%s' is taken to be all %d, as for one text without padding\n",
                    companions[index].name, (int)companions[index].filler);
}

xarxa_status inputs_read(importer *self)
{
    const Onnx__GraphProto *graph = self->proto->graph;
    /* Early files list their initializers here too. */
    for (size_t i = 0; !self->input && i < graph->n_input; i++)
        if (!graph_find(self, graph->input[i]->name) && companion_of(graph->input[i]->name) < 0)
            TRY(read_input(self, graph->input[i]));
    if (!self->input) {
        TRY(SCRATCH(&self->memory, self->input, 1));
        *self->input = (value){.kind = VALUE_UNKNOWN, .name = ""};
    }
    for (size_t i = 0; i < graph->n_input; i++)
        if (!graph_find(self, graph->input[i]->name))
            TRY(read_further_input(self, graph->input[i]));
    return XARXA_OK;
}

/* The size that a refused node's constant is for, over that which it got; 1 if it does not say. */
static double misfit(node *refused)
{
    const int own = is_constant(refused->inputs[0]) && !is_constant(refused->inputs[1]);
    const value *given = refused->inputs[own], *fixed = refused->inputs[!own];
    if (!given || !is_constant(fixed) || given->sizes.count == 0 || fixed->sizes.count == 0)
        return 1;
    const integer_list *got = &given->sizes, *wanted = &fixed->sizes;
    integer_list shape = {0};
    if (node_is(refused, "Reshape") && node_list(refused, &shape, "shape", 1) == XARXA_OK)
        return (double)list_size(&shape) / (double)list_size(got);
    if (node_is(refused, "Gather")) /* of the positions' table */
        return (double)got->at[0] / (double)wanted->at[wanted->count - 1];
    if (node_is(refused, "Gemm") || node_is(refused, "MatMul"))
        return (double)wanted->at[node_integer(refused, "transB", 0) != 0] /
               (double)got->at[got->count - 1];
    for (int back = 1; back <= MIN(got->count, wanted->count); back++) {
        const int64_t a = got->at[got->count - back], b = wanted->at[wanted->count - back];
        if (a != b && a != 1 && b != 1)
            return (double)b / (double)a;
    }
    return 1;
}

int inputs_better_side(const importer *self)
{
    node *refused = self->first;
    while (refused && !(refused->problem && refused->is_skipped))
        refused = refused->next;
    if (!refused || !self->has_guessed_sizes || self->guessed_axes == 0)
        return 0;
    const double ratio = misfit(refused), guess = self->guessed_side;
    const double scaled = round(guess * pow(ratio, 1.0 / self->guessed_axes));
    const double side = ratio < 1 ? fmin(scaled, guess - 1) : fmax(scaled, guess + 1);
    return ratio > 0 && ratio != 1 && pow(side, self->guessed_axes) <= LARGEST_GUESS ? (int)side
                                                                                     : 0;
}

bool inputs_may_have_steps_first(const importer *self)
{
    const value *input = self->input;
    if (self->is_traced || !input || input->sizes.count != 3 - self->input_is_integer ||
        input->sizes.at[0] == 1)
        return false;
    for (const node *each = self->first; each; each = each->next)
        if (node_is(each, "LSTM") || node_is(each, "GRU") || node_is(each, "Attention") ||
            each->op == &attention_operator)
            return true;
    return false;
}
