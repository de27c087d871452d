#include <string.h>
#include <tare/url.h>

/* Extensions, then their type. One string is smaller than a table of pointers. */
static const char types[] = "html,htm\0text/html; charset=utf-8\0"
                            "css\0text/css; charset=utf-8\0"
                            "js,mjs\0text/javascript; charset=utf-8\0"
                            "txt,log,md,ini\0text/plain; charset=utf-8\0"
                            "csv\0text/csv; charset=utf-8\0"
                            "json,map\0application/json\0"
                            "webmanifest\0application/manifest+json\0"
                            "xml\0application/xml\0"
                            "pdf\0application/pdf\0"
                            "wasm\0application/wasm\0"
                            "zip\0application/zip\0"
                            "gz\0application/gzip\0"
                            "svg\0image/svg+xml\0"
                            "png\0image/png\0"
                            "jpg,jpeg\0image/jpeg\0"
                            "gif\0image/gif\0"
                            "webp\0image/webp\0"
                            "ico\0image/x-icon\0"
                            "woff\0font/woff\0"
                            "woff2\0font/woff2\0"
                            "wav\0audio/wav\0"
                            "mp3\0audio/mpeg\0"
                            "mp4\0video/mp4\0"
                            "webm\0video/webm\0";

const char *tare_media_type(tare_slice file_name) {
    size_t start = file_name.size;
    while (start && file_name.data[start - 1] != '.') {
        start--;
    }
    for (const char *entry = types; start && *entry;) {
        const char *type = entry + strlen(entry) + 1;
        if (tare_list_has(tare_text(entry), tare_slice_after(file_name, start))) {
            return type;
        }
        entry = type + strlen(type) + 1;
    }
    return "application/octet-stream";
}
