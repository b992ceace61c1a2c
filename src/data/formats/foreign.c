/* Says what to do with archives and other formats that are known but not read. */
#include "data/reader.h"

#include <string.h>

#define UNPACK "; unpack it with '%s', and give the folder or the file that comes out"
#define CONVERT                                                                                  \
    "; load it in Python, and write numpy.savez('data.npz', x_train=..., y_train=...) or a CSV " \
    "file"

static const struct {
    size_t offset, size;
    const char *bytes, *what, *unpacker;
} foreign_formats[] = {
    {257, 5, "ustar", "a tar archive", "tar xf"},
    {0, 4, "PK\3\4", "a zip archive", "unzip"},
    {0, 3, "BZh", "compressed with bzip2", "bunzip2"},
    {0, 6,
     "\xFD"
     "7zXZ",
     "compressed with xz", "unxz"},
    {0, 4, "\x28\xB5\x2F\xFD", "compressed with zstd", "unzstd"},
    {0, 2, "\x1F\x9D", "compressed with compress", "uncompress"},
    {0, 6, "7z\xBC\xAF\x27\x1C", "a 7-Zip archive", "7z x"},
    {0, 6, "Rar!\x1A\x07", "a RAR archive", "unrar x"},
    {0, 4, "\x89HDF", "an HDF5 file", NULL},
    {0, 4, "PAR1", "a Parquet file", NULL},
    {0, 6, "ARROW1", "an Arrow file", NULL},
    {0, 7, "MATLAB ", "a MATLAB file", NULL},
    {0, 15, "SQLite format 3", "an SQLite database", NULL},
};

static bool head_contains(const file_head *head, const char *text)
{
    for (size_t i = 0, length = strlen(text); i < head->size; i++)
        if (head_has(head, i, text, length))
            return true;
    return false;
}

xarxa_status refuse_foreign_file(const char *path, const file_head *head)
{
    const bool is_zip = head_has(head, 0, "PK\3\4", 4);
    if ((head->size > 1 && head->bytes[0] == 0x80 && head->bytes[1] >= 2 && head->bytes[1] <= 5) ||
        (is_zip && head_contains(head, "data.pkl")))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: this is a Python pickle, which only Python can read" CONVERT
                    "; of CIFAR, fetch the binary version",
                    path);
    if (head_has(head, 0, "\xD0\xCF\x11\xE0", 4) ||
        (is_zip && (head_contains(head, "xl/") || head_contains(head, "[Content_Types].xml") ||
                    head_contains(head, "opendocument.spreadsheet"))))
        return FAIL(XARXA_ERROR_INPUT, "%s: this is a spreadsheet's own file; save it as CSV",
                    path);
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++) {
        const char *what = foreign_formats[i].what, *unpacker = foreign_formats[i].unpacker;
        if (head_has(head, foreign_formats[i].offset, foreign_formats[i].bytes,
                     foreign_formats[i].size))
            return unpacker ? FAIL(XARXA_ERROR_INPUT, "%s: this is %s" UNPACK, path, what, unpacker)
                            : FAIL(XARXA_ERROR_INPUT, "%s: this is %s" CONVERT, path, what);
    }
    return XARXA_OK;
}
