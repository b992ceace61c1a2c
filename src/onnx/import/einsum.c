/* An Einsum of two tensors is a MatMul between transposes and reshapes. */
#include "onnx/import/graph.h"

typedef struct {
    char text[MAX_RANK + 1];
} letters;

typedef struct {
    importer *importer;
    node *node;
    int64_t sizes[128]; /* of each letter */
} expansion;

static bool parse(letters terms[3], const char *equation)
{
    static const char *const endings[] = {",", "->", ""};
    for (int i = 0; i < 3; i++) {
        size_t count = 0;
        terms[i] = (letters){0};
        for (; *equation == ' ' || (*equation >= 'A' && *equation <= 'z'); equation++) {
            if (*equation != ' ' && (count == MAX_RANK || strchr(terms[i].text, *equation)))
                return false;
            if (*equation != ' ')
                terms[i].text[count++] = *equation;
        }
        if (strncmp(equation, endings[i], strlen(endings[i])) != 0)
            return false;
        equation += strlen(endings[i]);
    }
    return *equation == '\0';
}

/* Those of `all` that are in `a` and in `b`, or not, as asked. */
static letters choose(const letters *all, const letters *a, bool in_a, const letters *b, bool in_b)
{
    letters chosen = {0};
    size_t count = 0;
    for (const char *each = all->text; *each; each++)
        if (!strchr(a->text, *each) == !in_a && !strchr(b->text, *each) == !in_b)
            chosen.text[count++] = *each;
    return chosen;
}

static short_text join(const letters *first, const letters *second, const letters *third)
{
    short_text joined;
    snprintf(joined.text, sizeof joined.text, "%s%s%s", first->text, second->text, third->text);
    return joined;
}

static integer_list sizes_of(const expansion *self, const char *text)
{
    integer_list sizes = {0};
    for (; *text; text++)
        sizes.at[sizes.count++] = self->sizes[(int)*text];
    return sizes;
}

static xarxa_status transpose(expansion *self, value **tensor, const char *from, const char *to)
{
    integer_list order = {0};
    for (const char *each = to; *each; each++)
        order.at[order.count++] = strchr(from, *each) - from;
    return strcmp(from, to) == 0 ? XARXA_OK
                                 : graph_imply(self->importer, tensor, self->node, "Transpose",
                                               *tensor, NULL, "perm", &order);
}

static xarxa_status reshape(expansion *self, value **tensor, const integer_list *sizes)
{
    return list_equal(&(*tensor)->sizes, sizes)
               ? XARXA_OK
               : graph_imply(self->importer, tensor, self->node, "Reshape", *tensor, NULL, "shape",
                             sizes);
}

static xarxa_status as_matrices(expansion *self, value **tensor, const letters *own,
                                const letters *stack, const letters *rows, const letters *columns)
{
    TRY(transpose(self, tensor, own->text, join(stack, rows, columns).text));
    const integer_list down = sizes_of(self, rows->text), across = sizes_of(self, columns->text);
    integer_list sizes = sizes_of(self, stack->text);
    sizes.at[sizes.count++] = (int64_t)list_size(&down);
    sizes.at[sizes.count++] = (int64_t)list_size(&across);
    return reshape(self, tensor, &sizes);
}

static bool read_sizes(expansion *self, const letters *terms)
{
    for (int i = 0; i < 2; i++) {
        const value *input = self->node->inputs[i];
        if (!input || input->kind > VALUE_SAMPLES ||
            input->sizes.count != (int)strlen(terms[i].text))
            return false;
        for (int axis = 0; axis < input->sizes.count; axis++) {
            int64_t *size = &self->sizes[(int)terms[i].text[axis]];
            if (input->sizes.at[axis] == 0 || (*size != 0 && *size != input->sizes.at[axis]))
                return false;
            *size = input->sizes.at[axis];
        }
    }
    return true;
}

static xarxa_status multiply(expansion *self, value **result, const letters *terms, int first)
{
    const letters *a = &terms[first], *b = &terms[!first], *out = &terms[2];
    const letters stack = choose(out, a, true, b, true), summed = choose(a, b, true, out, false);
    const letters rows = choose(out, a, true, b, false), columns = choose(out, a, false, b, true);
    const short_text product = join(&stack, &rows, &columns);
    if (strlen(product.text) != strlen(out->text) || strlen(stack.text) > MAX_RANK - 2 ||
        *choose(a, b, false, out, false).text || *choose(b, a, false, out, false).text)
        return REFUSE("xarxa sums only over the axes that both tensors have");
    value *left = self->node->inputs[first], *right = self->node->inputs[!first];
    TRY(as_matrices(self, &left, a, &stack, &rows, &summed));
    TRY(as_matrices(self, &right, b, &stack, &summed, &columns));
    TRY(graph_imply(self->importer, result, self->node, "MatMul", left, right, NULL, NULL));
    const integer_list sizes = sizes_of(self, product.text);
    TRY(reshape(self, result, &sizes));
    return transpose(self, result, product.text, out->text);
}

xarxa_status einsum_expand(importer *self, node *einsum, value **result)
{
    expansion state = {.importer = self, .node = einsum};
    letters terms[3];
    for (int i = 0; i < 2; i++)
        if (is_constant(einsum->inputs[i]))
            TRY(tensor_load(self, einsum->inputs[i]));
    if (einsum->input_count != 2 || !parse(terms, node_text(einsum, "equation", "").text) ||
        !read_sizes(&state, terms))
        return REFUSE("xarxa has it only as a product of two tensors, with a letter for each axis "
                      "and an output after '->'");
    /* Weights go on the right, and so does whichever has the output's last axis. */
    const char *last = terms[2].text + MAX(strlen(terms[2].text), 1) - 1;
    const bool is_swapped = is_constant(einsum->inputs[0]) ||
                            (!is_constant(einsum->inputs[1]) && !strchr(terms[1].text, *last));
    return multiply(&state, result, terms, is_swapped);
}
