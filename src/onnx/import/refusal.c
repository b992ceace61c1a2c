/* One message with everything that stands in the way of a graph's output. */
#include "onnx/import/graph.h"

/* Of different operators, and of different reasons. A message has room for so many. */
enum { MOST_LISTED = 64 };

typedef struct {
    const node *first[MOST_LISTED];
    size_t nodes[MOST_LISTED];
    size_t count, left_out;
} listing;

static void list(listing *self, const node *added)
{
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(self->first[i]->type, added->type) == 0 &&
            (added->is_lacking || strcmp(self->first[i]->problem, added->problem) == 0)) {
            self->nodes[i]++;
            return;
        }
    if (self->count == MOST_LISTED) {
        self->left_out++;
        return;
    }
    self->first[self->count] = added;
    self->nodes[self->count++] = 1;
}

static void name_lacking(const listing *lacking)
{
    error_append("xarxa lacks the operator%s ", lacking->count > 1 ? "s" : "");
    for (size_t i = 0; i < lacking->count; i++) {
        const node *each = lacking->first[i];
        const bool plain = is_default_domain(each->proto->domain);
        error_append("%s%s%s%s (node '%s')", i > 0 ? ", " : "", plain ? "" : each->proto->domain,
                     plain ? "" : ".", each->type, node_name(each));
    }
}

static void blame_input(const importer *self, const char *separator)
{
    const node *reader = self->first;
    while (reader && reader->inputs[0] != self->input && reader->inputs[1] != self->input)
        reader = reader->next;
    error_append("%s", separator);
    if (reader)
        error_append("node '%s' (%s): ", node_name(reader), reader->type);
    error_append("the input '%s': %s", self->input->name, self->input_problem);
}

xarxa_status graph_refuse(const importer *self)
{
    listing lacking = {0}, refused = {0};
    for (const node *each = self->first; each; each = each->next)
        if (each->is_live && (each->is_lacking || each->problem))
            list(each->is_lacking ? &lacking : &refused, each);
    const size_t reasons = (self->input_problem != NULL) + (lacking.count > 0) + refused.count;
    if (reasons == 0)
        return XARXA_OK;
    const char *separator = reasons > 1 ? "\n  " : "";
    if (reasons > 1)
        error_set("%zu things stand in the way:", reasons);
    else
        error_set("%s", "");
    if (self->input_problem)
        blame_input(self, separator);
    if (lacking.count > 0) {
        error_append("%s", separator);
        name_lacking(&lacking);
        error_append("; export the model with the layers of xarxa's descriptions only");
    }
    for (size_t i = 0; i < refused.count; i++) {
        const node *each = refused.first[i];
        error_append("%snode '%s' (%s)", separator, node_name(each), each->type);
        if (refused.nodes[i] > 1)
            error_append(" and %zu more", refused.nodes[i] - 1);
        error_append(": %s", each->problem);
    }
    if (lacking.left_out + refused.left_out > 0)
        error_append("%sand %zu more nodes", separator, lacking.left_out + refused.left_out);
    return XARXA_ERROR_INPUT;
}
