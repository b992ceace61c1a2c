/* The default for a table's rows, and for other lists of features. */
#include "model/defaults/defaults.h"

xarxa_status default_for_table(xarxa_model *self, const xarxa_data *data)
{
    return default_describe(self, data, "linear 128; relu; linear 128; relu; linear outputs");
}
