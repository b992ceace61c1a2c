/* What a page shows of a model of text: some that it has written. */
#include "train/facts/facts.h"

#include "data/text/alphabet.h"
#include "predict/generator.h"

enum { SAMPLE_CHARACTERS = 500 };
static const double sample_temperature = 0.8;

/* On the CPU, where nothing has to be compiled or tried first, and the run holds no memory. */
static xarxa_status write_sample(text_builder *text, const run *run)
{
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS,
                                         .threads = run->trainer.engine.device->threads};
    xarxa_generator *generator;
    TRY(generator_create(&generator, run->model,
                         &(xarxa_generator_options){XARXA_GENERATOR_DEFAULTS, .device = &device,
                                                    .temperature = sample_temperature}));
    xarxa_status status = XARXA_OK;
    for (int i = 0; status == XARXA_OK && i < SAMPLE_CHARACTERS; i++) {
        const char *character;
        status = xarxa_generator_next(generator, &character);
        if (status == XARXA_OK)
            status = text_append(text, "%s", character);
    }
    xarxa_generator_free(generator);
    return status;
}

void facts_add_sample(run_facts *self)
{
    if (!self->facts || !schema_is_text(&self->run->model->schema))
        return;
    text_builder text = {0};
    if (write_sample(&text, self->run) == XARXA_OK)
        (void)json_put(self->facts, "sample", json_text(text.text));
    free(text.text);
    model_forget_fold(self->run->model); /* it may be trained again */
}
