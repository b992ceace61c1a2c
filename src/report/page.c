/* Writes a report page around its facts, and reads them back. */
#include "report/report.h"

#include "base/file.h"

#include <string.h>

enum { MAX_PAGE_BYTES = 1 << 28 };

/* The policy keeps the page from loading anything, whatever its facts hold. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<title>xarxa report</title>\n";
static const char facts_tag[] = "<script id=\"facts\" type=\"application/json\">";

/* In JSON these three occur only inside strings, where an escape means the same; without them no
 * text can end the script element or be mistaken for markup. */
static int write_escaped(const char *piece, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++)
        if (piece[i] == '<' || piece[i] == '>' || piece[i] == '&')
            fprintf(stream, "\\u%04x", (unsigned)piece[i]);
        else
            putc_unlocked(piece[i], (FILE *)stream);
    return 0;
}

static xarxa_status write_page(FILE *stream, const void *facts)
{
    const report_asset *style = report_assets;
    fprintf(stream,
            "%s<style>\n%s</style>\n<main></main>\n<noscript>This page draws itself with "
            "JavaScript, and needs no network.</noscript>\n%s",
            head, style->text, facts_tag);
    if (json_dump_callback(facts, write_escaped, stream, JSON_COMPACT | JSON_REAL_PRECISION(7)))
        return FAIL(XARXA_ERROR_MEMORY, "out of memory while writing the report");
    fputs("</script>\n<script>\n\"use strict\";\n", stream);
    for (const report_asset *script = style + 1; script->name; script++)
        fputs(script->text, stream);
    fputs("</script>\n</html>\n", stream);
    return XARXA_OK;
}

xarxa_status report_write_page(const char *path, const json_t *facts)
{
    return file_replace(path, write_page, facts);
}

xarxa_status report_draw_page(char **page, const json_t *facts)
{
    size_t size;
    *page = NULL;
    FILE *stream = open_memstream(page, &size);
    bool is_whole = stream && write_page(stream, facts) == XARXA_OK && !ferror(stream);
    is_whole &= stream && fclose(stream) == 0;
    if (is_whole && *page)
        return XARXA_OK;
    free(*page);
    *page = NULL;
    return FAIL(XARXA_ERROR_MEMORY, "out of memory while writing the report");
}

xarxa_status report_read_page(json_t **facts, const char *path)
{
    *facts = NULL;
    file_contents page;
    TRY(file_read(&page, path, MAX_PAGE_BYTES));
    const char *tag = strstr((const char *)page.bytes, facts_tag);
    *facts = tag ? json_loads(tag + strlen(facts_tag), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    free(page.bytes);
    return XARXA_OK;
}
