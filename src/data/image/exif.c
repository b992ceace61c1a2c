/* Finds the orientation in EXIF data, which is laid out as a TIFF file is. */
#include "data/image/codec.h"

static size_t tiff_number(const uint8_t *bytes, size_t offset, int size)
{
    size_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[offset + (size_t)(bytes[0] == 'M' ? i : size - 1 - i)];
    return value;
}

int exif_orientation(const uint8_t *bytes, size_t size)
{
    enum { HEADER = 8, ENTRY = 12, ENTRY_VALUE = 8, ORIENTATION_TAG = 0x112 };
    if (size < HEADER)
        return 1;
    size_t offset = tiff_number(bytes, 4, 4);
    if (offset > size - 2)
        return 1;
    size_t entries = tiff_number(bytes, offset, 2);
    for (offset += 2; entries > 0 && offset + ENTRY <= size; entries--, offset += ENTRY)
        if (tiff_number(bytes, offset, 2) == ORIENTATION_TAG) {
            const size_t value = tiff_number(bytes, offset + ENTRY_VALUE, 2);
            return value >= 1 && value <= 8 ? (int)value : 1;
        }
    return 1;
}
