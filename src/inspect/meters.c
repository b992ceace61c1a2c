/* The meter and the profile of a command that does not train. */
#include "inspect/meters.h"

#include "predict/predictor.h"
#include "train/energy.h"

xarxa_status inspect_open_meter(energy_meter **meter, const xarxa_device_options *options)
{
    *meter = NULL;
    device *used;
    TRY(device_open(&used, options));
    const xarxa_status status = energy_open(meter, energy_scope_of(used));
    device_close(used);
    return status;
}

xarxa_status inspect_profile_predictor(profile **profile, xarxa_predictor *predictor, bool traced)
{
    TRY(profile_create(profile, traced));
    predictor_set_profile(predictor, *profile);
    return XARXA_OK;
}
