/* The function from rows to answers; and for a centred network, the usual functions around it. */
#include "export/c/table.h"

#include <limits.h>

static void add_offsets(c_source *source, const char *role, const double *offsets, size_t count,
                        const char *remark)
{
    source_declare(source, "extern const double %s_%s_offsets[%zu];%s\n", source->prefix, role,
                   count, remark);
    source_define(source, "\nconst double %s_%s_offsets[%zu] = ", source->prefix, role, count);
    define_doubles(source, offsets, count);
}

/* The place among `count` offsets of value `i` of `total`. */
static short_text place_among(size_t count, size_t total)
{
    short_text place = {"i"};
    if (count < total)
        snprintf(place.text, sizeof place.text, "i %% %zu", count);
    return place;
}

static void move_inputs(const c_table *self, const char *to, char sign)
{
    c_source *source = self->source;
    source_define(
        source,
        "    for (int i = 0; i < %s_INPUTS; i++)\n"
        "        %s[i] = (float)((double)inputs[i] %c %s_input_offsets[%s]);\n",
        source->macro_prefix, to, sign, source->prefix,
        place_among(row_encoding_width(&self->rows), row_encoding_size(&self->rows)).text);
}

static void restore_outputs(const c_table *self, const char *from, bool as_floats)
{
    c_source *source = self->source;
    source_define(source,
                  "    for (int i = 0; i < %s_OUTPUTS; i++)\n"
                  "        outputs[i] = %s(double)%s[i] + %s_output_offsets[%s]%s;\n",
                  source->macro_prefix, as_floats ? "(float)(" : "", from, source->prefix,
                  place_among((size_t)self->view.targets.count, source->outputs).text,
                  as_floats ? ")" : "");
}

static void add_usual_prediction(const c_table *self)
{
    static const char parameters[] = "float *outputs, const float *inputs, void *workspace";
    c_source *source = self->source;
    source_declare(source, "void %s_predict(%s);\n", source->prefix, parameters);
    source_define(source, "\nvoid %s_predict(%s)\n{\n", source->prefix, parameters);
    if (self->input_offsets) {
        source_define(source,
                      "    float *const centred = (float *)aligned(workspace, sizeof(float));\n");
        move_inputs(self, "centred", '-');
        source_define(source, "    %s_predict(outputs, centred, centred + %s_INPUTS);\n",
                      self->network_prefix.text, source->macro_prefix);
    } else {
        source_define(source, "    %s_predict(outputs, inputs, workspace);\n",
                      self->network_prefix.text);
    }
    if (self->output_offsets)
        restore_outputs(self, "outputs", true);
    source_define(source, "}\n");
}

static void add_usual_encoding(const c_table *self)
{
    c_source *source = self->source;
    const quotation parameter = c_table_row_parameter(self);
    source_declare(source, "int %s_encode(float *inputs, %s);\n", source->prefix, parameter.text);
    source_define(source,
                  "\nint %s_encode(float *inputs, %s)\n{\n"
                  "    if (!%s_encode(inputs, %s))\n        return 0;\n",
                  source->prefix, parameter.text, self->network_prefix.text,
                  c_table_row_argument(self));
    if (self->input_offsets)
        move_inputs(self, "inputs", '+');
    source_define(source, "    return 1;\n}\n");
}

static void add_usual_functions(const c_table *self)
{
    c_source *source = self->source;
    source_declare(source, "\n/* What is taken off. */\n");
    if (self->input_offsets)
        add_offsets(source, "input", self->input_offsets, row_encoding_width(&self->rows),
                    self->rows.window > 0 ? " /* for each row */" : "");
    if (self->output_offsets)
        add_offsets(source, "output", self->output_offsets, (size_t)self->view.targets.count, "");
    source_declare(source,
                   "\n/* The same two in the data's own units, and so with a float's digits. */\n");
    add_usual_encoding(self);
    add_usual_prediction(self);
}

/* The floats that these functions keep come before the network's own workspace. */
static void enlarge_workspace(const c_table *self)
{
    c_source *source = self->source;
    const size_t floats =
        1 + row_encoding_size(&self->rows) + (self->output_offsets ? source->outputs : 0);
    source_need(source, "aligned");
    source->workspace_bytes += floats * sizeof(float);
    if (source->workspace_bytes > INT_MAX)
        source_try(source, FAIL(XARXA_ERROR_INPUT,
                                "a sample's rows need a workspace beyond exported C's limit of 2 "
                                "GB; train with fewer categories, or a smaller `window`"));
}

void c_table_add_prediction(c_table *self)
{
    c_source *source = self->source;
    const char *prefix = source->prefix, *macro = source->macro_prefix;
    const char *network = self->network_prefix.text;
    const quotation parameter = c_table_row_parameter(self);
    enlarge_workspace(self);
    if (c_table_is_centred(self))
        add_usual_functions(self);
    source_declare(
        source,
        "\n/* The whole way, as `xarxa predict` goes it. Where %s_encode() returns 0, so "
        "does\n * this, and it leaves the outputs alone. */\n"
        "typedef %s %s_output;\n"
        "int %s_predict_row(%s_output *outputs, %s, void *workspace);\n",
        prefix, self->output_offsets ? "double" : "float", prefix, prefix, prefix, parameter.text);
    source_define(source,
                  "\nint %s_predict_row(%s_output *outputs, %s, void *workspace)\n{\n"
                  "    float *const inputs = (float *)aligned(workspace, sizeof(float));\n"
                  "    if (!%s_encode(inputs, %s))\n        return 0;\n",
                  prefix, prefix, parameter.text, network, c_table_row_argument(self));
    if (self->output_offsets) {
        source_define(source,
                      "    float *const centred = inputs + %s_INPUTS;\n"
                      "    %s_predict(centred, inputs, centred + %s_OUTPUTS);\n",
                      macro, network, macro);
        restore_outputs(self, "centred", false);
    } else {
        source_define(source, "    %s_predict(outputs, inputs, inputs + %s_INPUTS);\n", network,
                      macro);
    }
    source_define(source, "    return 1;\n}\n");
}
