/* LSTM and GRU. */
#include "onnx/import/drafts.h"

#include <strings.h>

enum { STEPS, WEIGHTS, RECURRENCE, BIASES, LENGTHS, FIRST_STATE };

typedef struct {
    bool is_lstm, has_batch_first;
    int64_t steps, batch, features, directions, units, gates;
} cell;

static xarxa_status read_cell(cell *self, node *node)
{
    const integer_list *sizes = &node->inputs[STEPS]->sizes;
    const bool has_batch_first = node_integer(node, "layout", 0) != 0;
    *self =
        (cell){.is_lstm = node_is(node, "LSTM"),
               .has_batch_first = has_batch_first,
               .steps = sizes->at[has_batch_first],
               .batch = sizes->at[!has_batch_first],
               .features = sizes->at[2],
               .directions = node_has_text(node, "direction", "bidirectional", false) ? 2 : 1,
               .units = node_integer(node, "hidden_size", node->inputs[RECURRENCE]->sizes.at[2]),
               .gates = cell_gates(node_is(node, "LSTM") ? CELL_LSTM : CELL_GRU)};
    if (sizes->count != 3 || self->units < 1 || self->units > SHAPE_MAX_SIZE)
        return REFUSE("it needs an input of 3 axes, and a hidden_size");
    const int64_t rows = self->gates * self->units;
    const integer_list expected[] = {*LIST(self->directions, rows, self->features),
                                     *LIST(self->directions, rows, self->units),
                                     *LIST(self->directions, 2 * rows)};
    for (int i = WEIGHTS; i <= BIASES; i++)
        if (node->inputs[i] && !list_equal(&node->inputs[i]->sizes, &expected[i - WEIGHTS]))
            return REFUSE("its input '%s' should be %s", node->inputs[i]->name,
                          list_text(&expected[i - WEIGHTS]).text);
    return XARXA_OK;
}

static xarxa_status measure_recurrent(importer *self, node *node)
{
    (void)self;
    cell own;
    TRY(read_cell(&own, node));
    node->outputs[0]->sizes = own.has_batch_first
                                  ? *LIST(own.batch, own.steps, own.directions, own.units)
                                  : *LIST(own.steps, own.directions, own.batch, own.units);
    for (int i = 1; i < node->output_count; i++)
        node->outputs[i]->sizes = own.has_batch_first ? *LIST(own.batch, own.directions, own.units)
                                                      : *LIST(own.directions, own.batch, own.units);
    return XARXA_OK;
}

static bool has_usual_activations(const cell *own, node *node)
{
    const Onnx__AttributeProto *given = node_attribute(node, "activations", ATTRIBUTE(STRINGS));
    const size_t each = own->is_lstm ? 3 : 2;
    bool usual = !given || given->n_strings == each * (size_t)own->directions;
    for (size_t i = 0; given && usual && i < given->n_strings; i++) {
        const char *name = i % each == 0 ? "Sigmoid" : "Tanh";
        usual = given->strings[i].len == strlen(name) &&
                strncasecmp((const char *)given->strings[i].data, name, strlen(name)) == 0;
    }
    return usual;
}

static xarxa_status check_variant(const cell *own, node *node)
{
    double number;
    if (own->directions == 1 && !node_has_text(node, "direction", "forward", true))
        return REFUSE("xarxa runs forward, or in both directions");
    if (!has_usual_activations(own, node) ||
        (own->is_lstm && node_integer(node, "input_forget", 0)))
        return REFUSE("xarxa has only the usual activations and gates");
    if (!own->is_lstm && node_integer(node, "linear_before_reset", 0) == 0)
        return REFUSE("xarxa has only linear_before_reset=1, as PyTorch, and Keras by default");
    const value *lengths = node->inputs[LENGTHS];
    if (lengths && !(value_is_uniform(lengths, &number) && number == (double)own->steps))
        return REFUSE("its sequence_lens should be those of the input");
    for (int i = FIRST_STATE; i < node->input_count; i++)
        if (node->inputs[i] && !(value_is_uniform(node->inputs[i], &number) && number == 0))
            return REFUSE("its input '%s' should be zeros: xarxa starts from those, and has no "
                          "peepholes",
                          node->inputs[i]->name);
    return XARXA_OK;
}

/* A direction's tensors are a matrix and a bias for the input, and the same for the state. */
static xarxa_status copy_tensor(importer *self, const node *node, const cell *own, int index)
{
    /* Where ONNX has each of PyTorch's gates. */
    static const size_t lstm_places[] = {0, 2, 3, 1}, gru_places[] = {1, 0, 2};
    const int direction = index / 4, is_state = index / 2 % 2, is_bias = index % 2;
    const int from = is_bias ? BIASES : WEIGHTS + is_state;
    const size_t gate = (size_t)(own->units * (is_bias    ? 1
                                               : is_state ? own->units
                                                          : own->features));
    const size_t size = gate * (size_t)own->gates;
    TRY(draft_fill(self, index, size, 0));
    if (!node->inputs[from])
        return XARXA_OK;
    TRY(node_reals(node, from));
    TRY(constant_make_dense(self, &node->inputs[from]->constant));
    const float *values = node->inputs[from]->constant.reals +
                          size * (size_t)(is_bias ? 2 * direction + is_state : direction);
    for (size_t i = 0; i < (size_t)own->gates; i++)
        memcpy(draft_latest(self)->parameters[index] + i * gate,
               values + (own->is_lstm ? lstm_places : gru_places)[i] * gate, gate * sizeof *values);
    return XARXA_OK;
}

/* The layers of one module are NAME, NAME.l1 and so on. */
static xarxa_status name_layer(importer *self)
{
    draft *added = draft_latest(self);
    int earlier = 0;
    for (int i = 0; added->scope && i < self->drafting.count - 1; i++) {
        const draft *each = draft_at(self, i);
        earlier += each->kind == added->kind && strcmp(or_empty(each->scope), added->scope) == 0;
    }
    if (earlier > 0 &&
        !(added->own_name = scratch_text(&self->drafting.memory, "%s.l%d", added->scope, earlier)))
        return XARXA_ERROR_MEMORY;
    return XARXA_OK;
}

/* Each direction's last state, from all of them as [batch][steps][directions][units]. */
static xarxa_status take_last_states(importer *self, view *last, const view *all, const cell *own)
{
    for (int direction = 0; direction < own->directions; direction++) {
        view part = *all;
        (void)layout_slice(&part.layout, 1, direction == 0 ? own->steps - 1 : 0, 1, 1);
        (void)layout_slice(&part.layout, 2, direction, 1, 1);
        TRY(view_in_order(self, &part));
        if (direction == 0)
            *last = part;
        else
            TRY(draft_join(self, last, &concat_layer, part.source));
    }
    last->layout = layout_planar(LIST(own->batch, own->directions, own->units), 2);
    if (!own->has_batch_first)
        layout_transpose(&last->layout, LIST(1, 0, 2));
    return XARXA_OK;
}

static xarxa_status read_recurrent(importer *self, node *node)
{
    cell own;
    view samples;
    TRY(read_cell(&own, node));
    TRY(check_variant(&own, node));
    TRY(node_view(node, STEPS, &samples));
    if (!own.has_batch_first)
        layout_transpose(&samples.layout, LIST(1, 0, 2));
    const layout target = layout_planar(&samples.layout.sizes, 2);
    TRY(view_store(
        self, &samples, &target,
        shape_sequence((int)MIN(own.steps, INT32_MAX), (int)MIN(own.features, INT32_MAX))));
    TRY(draft_add(self, &samples, own.is_lstm ? &lstm_layer : &gru_layer,
                  WORDS(word_count(NULL, own.units),
                        own.directions == 2 ? word_text("bidirectional", "yes") : NO_WORD)));
    for (int index = 0; index < 4 * own.directions; index++)
        TRY(copy_tensor(self, node, &own, index));
    TRY(name_layer(self));
    samples.layout = layout_planar(LIST(own.batch, own.steps, own.directions, own.units), 3);
    samples.scope = NULL;
    if (node->output_count > 1 && node->outputs[1]->readers > 0)
        TRY(take_last_states(self, &node->outputs[1]->view, &samples, &own));
    if (!own.has_batch_first)
        layout_transpose(&samples.layout, LIST(1, 2, 0, 3));
    return node_give(node, &samples);
}

const onnx_operator recurrent_operators[] = {
    {"LSTM", 3, 8, measure_recurrent, .read = read_recurrent},
    {"GRU", 3, 6, measure_recurrent, .read = read_recurrent},
    {0},
};
