/* The default for forecasting a series. */
#include "model/defaults/defaults.h"

xarxa_status default_for_series(xarxa_model *self, const xarxa_data *data)
{
    return default_describe(self, data, "linear 128; relu; linear 128; relu; linear outputs");
}
