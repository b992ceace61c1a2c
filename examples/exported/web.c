/* A model as a WebAssembly module that imports nothing. Its host writes a sample at inputs(), calls
 * predict(), and reads the answer at the address that it gets. */
#include "model.h"

#define EXPORTED(name) __attribute__((export_name(name)))

static float inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
static char workspace[MODEL_WORKSPACE_BYTES];

EXPORTED("input_count") int input_count(void)
{
    return MODEL_INPUTS;
}

EXPORTED("output_count") int output_count(void)
{
    return MODEL_OUTPUTS;
}

EXPORTED("inputs") float *input_address(void)
{
    return inputs;
}

EXPORTED("predict") const float *predict(void)
{
    model_predict(outputs, inputs, workspace);
    return outputs;
}

#ifdef MODEL_OUTPUT_STEP /* an int8 model also gives its integers */
EXPORTED("predict_levels") const short *predict_levels(void)
{
    static model_level levels[MODEL_INPUT_LEVELS];
    static short results[MODEL_OUTPUT_LEVELS];
    model_quantize(levels, inputs);
    model_predict_levels(results, levels, workspace);
    return results;
}
#endif
