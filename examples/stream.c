/* A sensor's readings, a step at a time. Without a model's file, an untrained network stands in. */
#include <math.h>
#include <stdio.h>
#include <xarxa.h>

enum { MOST_VALUES = 64, STEPS = 1000 };

static xarxa_status follow(xarxa_stream *stream)
{
    float reading[MOST_VALUES], answer[MOST_VALUES];
    for (int step = 0; step < STEPS; step++) {
        for (size_t i = 0; i < xarxa_stream_input_size(stream); i++)
            reading[i] = sinf(0.05f * (float)step + (float)i);
        const xarxa_status status = xarxa_stream_feed(stream, answer, reading, 1);
        if (status != XARXA_OK)
            return status;
        if (step % 250 == 0)
            printf("step %3d: the first output is %.3f\n", step, answer[0]);
    }
    return XARXA_OK;
}

int main(int count, char **arguments)
{
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .threads = 1};
    const xarxa_predictor_options options = {XARXA_PREDICTOR_DEFAULTS, .device = &device,
                                             .batch = 1};
    const char *network = "input 50x3; conv 16 pad=causal; relu; gru 32; pick last; linear 4";
    xarxa_model *model = NULL;
    xarxa_stream *stream = NULL;
    bool failed = (count > 1 ? xarxa_model_load(&model, arguments[1])
                             : xarxa_model_create(&model, network, NULL)) ||
                  xarxa_stream_create(&stream, model, &options);
    const bool fits = failed || (xarxa_stream_input_size(stream) <= MOST_VALUES &&
                                 xarxa_stream_output_size(stream) <= MOST_VALUES);
    failed = failed || !fits || follow(stream);
    if (failed)
        fprintf(stderr, "%s\n", fits ? xarxa_error_message() : "a step has too many values");
    xarxa_stream_free(stream);
    xarxa_model_free(model);
    return failed;
}
