/* What a model's outputs are called: its classes, its labels or its targets. */
#include "export/c/names.h"

#include <string.h>

typedef struct {
    const char *word, *count, *remark;
} output_kind;

static const output_kind classes = {"class", "CLASSES", "The classes"},
                         labels = {"label", "LABELS", "The labels"},
                         targets = {"target", "TARGETS", "The targets"};

/* A network may have more outputs than its data had classes. Those go by their numbers. */
static void list_names(c_source *source, string_list *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        short_text number;
        snprintf(number.text, sizeof number.text, "%zu", i);
        const char *name = xarxa_model_output_name(source->model, i);
        name = name ? name : number.text;
        source_try(source, string_list_add(list, name, strlen(name)));
    }
}

static void add_name_function(c_source *source, const output_kind *kind, const string_list *list)
{
    const char *prefix = source->prefix;
    source_declare(source,
                   "\n/* Its name in the data, in UTF-8; NULL for any other number. */\n"
                   "const char *%s_%s_name(int number);\n",
                   prefix, kind->word);
    source_need(source, "nth_text");
    source_define(source, "\nconst char *%s_%s_name(int number)\n{\n", prefix, kind->word);
    define_texts(source, list);
    source_define(source, "    return nth_text(texts, %s_%s, number);\n}\n", source->macro_prefix,
                  kind->count);
}

static void add_likeliest_class(c_source *source)
{
    const char *prefix = source->prefix;
    source_declare(source,
                   "\n/* The likeliest class, by the outputs for %s. */\n"
                   "int %s_class_of(const float *outputs);\n",
                   model_output_steps(source->model) > 0 ? "one step" : "a sample", prefix);
    source_define(source, "\nint %s_class_of(const float *outputs)\n{\n", prefix);
    if (model_outputs(source->model) == 1)
        source_define(source, "    return outputs[0] > 0.5f;\n}\n");
    else
        source_define(source,
                      "    int best = 0;\n"
                      "    for (int i = 1; i < %s_CLASSES; i++)\n"
                      "        best = outputs[i] > outputs[best] ? i : best;\n"
                      "    return best;\n}\n",
                      source->macro_prefix);
}

void add_output_names(name_book *names)
{
    c_source *source = names->source;
    const xarxa_model *model = source->model;
    if (!xarxa_model_output_name(model, 0) || model_reconstructs(model))
        return;
    const size_t class_count = xarxa_model_class_count(model);
    const size_t count = class_count > 0 ? class_count : model_outputs(model);
    const output_kind *kind = class_count > 0               ? &classes
                              : model->schema.is_multilabel ? &labels
                                                            : &targets;
    string_list list = {0};
    list_names(source, &list, count);
    source_declare(source, "\n/* %s%s. */\nenum {\n", kind->remark,
                   count > model_outputs(model)
                       ? ". The one output is the probability of the second"
                       : ", in the order of the outputs");
    declare_enumerators(names, &list, kind->word, 0);
    source_declare(source, "};\nenum { %s_%s = %zu };\n", source->macro_prefix, kind->count, count);
    add_name_function(source, kind, &list);
    if (class_count > 0 && !model->schema.has_pixels)
        add_likeliest_class(source);
    string_list_free(&list);
}
