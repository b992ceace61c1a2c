/* Chooses among the graph's outputs, and finds the scores and the classes behind a label. */
#include "base/message.h"
#include "onnx/import/graph.h"

static bool is_of_type(const node *self, const char *type)
{
    return self && strcmp(self->type, type) == 0;
}

/* The scores that a value is a map of, or whose greatest it names; else the value itself. */
static value *scores_behind(value *given)
{
    static const char *const passing[] = {"Identity", "Cast", "Reshape", "Squeeze"};
    for (const value *each = given; each && each->maker;) {
        node *maker = each->maker;
        value *first = maker->inputs[0];
        if (is_of_type(maker, "LinearClassifier") && maker->output_count == 2)
            return each == maker->outputs[0] ? maker->outputs[1] : given;
        if (first && is_of_type(maker, "ZipMap"))
            return first;
        if (first && is_of_type(maker, "ArgMax")) {
            const int64_t axis = node_integer(maker, "axis", 0);
            const bool is_of_classes = axis == 1 || axis == -1 || axis == first->sizes.count - 1;
            return first->maker && is_of_classes ? first : given;
        }
        each = is_of_type(maker, "ArrayFeatureExtractor") ? maker->inputs[1] : NULL;
        for (size_t i = 0; i < COUNT_OF(passing); i++)
            each = is_of_type(maker, passing[i]) ? first : each;
    }
    return given;
}

static xarxa_status list_classes(json_t **classes, const ProtobufCBinaryData *texts,
                                 const int64_t *numbers, size_t count)
{
    *classes = json_array();
    for (size_t i = 0; (texts || numbers) && i < count; i++) {
        char *name;
        TRY(texts ? text_format(&name, "%.*s", (int)texts[i].len,
                                texts[i].len > 0 ? (const char *)texts[i].data : "")
                  : text_format(&name, "%" PRId64, numbers[i]));
        json_t *text = json_text(name);
        free(name);
        TRY(json_push(*classes, text));
    }
    return XARXA_OK;
}

static xarxa_status read_classes(importer *self, node *end)
{
    json_t **classes = &self->content->classes;
    for (size_t i = 0; i < end->proto->n_attribute; i++) {
        const Onnx__AttributeProto *each = end->proto->attribute[i];
        if (strncmp(or_empty(each->name), "classlabels_", strlen("classlabels_")) == 0)
            return list_classes(classes, each->n_strings > 0 ? each->strings : NULL, each->ints,
                                each->n_strings > 0 ? each->n_strings : each->n_ints);
    }
    value *labels = end->inputs[0];
    if (!is_of_type(end, "ArrayFeatureExtractor") || !is_constant(labels))
        return XARXA_OK;
    const Onnx__TensorProto *texts = labels->constant.stored;
    if (texts)
        return list_classes(classes, texts->string_data, NULL, texts->n_string_data);
    TRY(constant_make_dense(self, &labels->constant));
    return list_classes(classes, NULL, labels->constant.integers,
                        labels->constant.integers ? value_size(labels) : 0);
}

static xarxa_status note_others(importer *self, const Onnx__GraphProto *graph)
{
    enum { MOST_NAMED = 8 };
    text_builder *notes = &self->content->notes;
    TRY(note_add(notes, "the graph has %zu outputs, and '%s' is read; `layer` chooses among ",
                 graph->n_output, self->output->name));
    for (size_t i = 0; i < MIN(graph->n_output, MOST_NAMED); i++)
        TRY(text_append(notes, "%s'%s'", i > 0 ? ", " : "", or_empty(graph->output[i]->name)));
    return text_append(notes, "%s\n", graph->n_output > MOST_NAMED ? " and others" : "");
}

xarxa_status outputs_choose(importer *self)
{
    const Onnx__GraphProto *graph = self->proto->graph;
    if (graph->n_output == 0)
        return REFUSE("the graph has no output");
    const char *name = graph->output[0]->name, *asked = self->request->output;
    for (size_t i = 0; asked && graph->n_output > 1 && i < graph->n_output; i++)
        if (strcmp(or_empty(graph->output[i]->name), asked) == 0) {
            name = asked;
            self->content->has_chosen_output = true;
        }
    value *named = graph_find(self, name);
    if (!named)
        return REFUSE("the output '%s' is not made by any node", or_empty(name));
    self->output = scores_behind(named);
    for (node *each = self->latest; each && !self->content->classes; each = each->previous)
        if (!is_default_domain(each->proto->domain))
            TRY(read_classes(self, each));
    if (self->output != named)
        return self->content->classes
                   ? XARXA_OK
                   : note_add(&self->content->notes,
                              "the output '%s' is a class; its scores, '%s', are read\n", name,
                              self->output->name);
    return graph->n_output > 1 && !self->content->has_chosen_output ? note_others(self, graph)
                                                                    : XARXA_OK;
}
