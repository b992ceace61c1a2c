/* Makes prediction plans with only the fusions that exported kernels have. */
#include "export/c/lowering.h"

xarxa_status planner_open(planner *self, const xarxa_model *model, fusion_test *supports)
{
    engine *engine = &self->engine;
    TRY(engine_open(engine, model, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .threads = 1},
                    false));
    self->kind = (device_kind){.supports = supports};
    self->stand_in = (device){&self->kind, .precision = TYPE_F32};
    engine->setting.device = &self->stand_in;
    self->data = (plan_data){.planar = true, .has_pixels = true};
    TRY(engine_allocate(engine, &self->data.samples, TYPE_F32, xarxa_model_input_size(model),
                        NULL));
    return engine_choose_network(engine, &self->data, NULL);
}

void planner_close(planner *self)
{
    engine_close(&self->engine);
}

shape planner_result(const planner *self)
{
    const plan_setting *setting = &self->engine.setting;
    return setting->result == NETWORK_INPUT ? setting->network->input
                                            : setting->network->layers[setting->result].stored;
}
