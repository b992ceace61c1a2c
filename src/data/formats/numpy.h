/* NumPy's array format, which is also that of the members of an .npz. */
#ifndef XARXA_DATA_FORMATS_NUMPY_H
#define XARXA_DATA_FORMATS_NUMPY_H

#include "data/array/array.h"

xarxa_status npy_read(stored_array *array, byte_source *source);

#endif
