#include "webdav_response.h"

#include "../../core/compiler.h"
#include <string.h>
#include <tare/date.h>
#include <tare/number.h>
#include <tare/url.h>
#include <tare/webdav.h>

const char *const tare_dav_live_names[TARE_DAV_LIVE_COUNT] = {
    "resourcetype", "getcontentlength", "getlastmodified", "getcontenttype",
    "getetag",      "supportedlock",    "lockdiscovery",   "creationdate"};

/* With a constant size, the copy is a few stores. */
TARE_INLINE_FOR_SPEED void put(tare_writer *writer, tare_slice literal) {
    uint8_t *space = tare_write_space(writer, literal.size);
    if (space) {
        memcpy(space, literal.data, literal.size);
    }
}
#define PUT(writer, literal) put(writer, TARE_TEXT(literal))

#define LAST_SECOND_OF_9999 253402300799

unsigned tare_dav_live_of(const tare_file *facts) {
    unsigned of_files = 1U << TARE_DAV_LENGTH | 1U << TARE_DAV_MEDIA_TYPE | 1U << TARE_DAV_TAG;
    bool dated = facts->modified > 0 && facts->modified <= LAST_SECOND_OF_9999;
    return 1U << TARE_DAV_TYPE | 1U << TARE_DAV_SUPPORTED_LOCK | 1U << TARE_DAV_LOCK_DISCOVERY |
           (unsigned)dated << TARE_DAV_MODIFIED | (facts->is_folder ? 0 : of_files);
}

void tare_dav_write_tag(tare_writer *writer, const tare_file *facts) {
    PUT(writer, "\"");
    tare_write_hex_number(writer, facts->version, 1);
    PUT(writer, "-");
    tare_write_hex_number(writer, facts->size, 1);
    PUT(writer, "\"");
}

void tare_dav_write_live(tare_writer *writer, unsigned wanted, tare_slice path,
                         const tare_file *facts) {
    wanted &= tare_dav_live_of(facts);
    if (wanted >> TARE_DAV_TYPE & 1 && facts->is_folder) {
        PUT(writer, "<D:resourcetype><D:collection/></D:resourcetype>");
    } else if (wanted >> TARE_DAV_TYPE & 1) {
        PUT(writer, "<D:resourcetype/>");
    }
    if (wanted >> TARE_DAV_LENGTH & 1) {
        PUT(writer, "<D:getcontentlength>");
        tare_write_decimal(writer, facts->size);
        PUT(writer, "</D:getcontentlength>");
    }
    if (wanted >> TARE_DAV_MODIFIED & 1) {
        PUT(writer, "<D:getlastmodified>");
        tare_write_http_date(writer, facts->modified);
        PUT(writer, "</D:getlastmodified>");
    }
    if (wanted >> TARE_DAV_MEDIA_TYPE & 1) {
        PUT(writer, "<D:getcontenttype>");
        put(writer, tare_text(tare_media_type(path)));
        PUT(writer, "</D:getcontenttype>");
    }
    if (wanted >> TARE_DAV_TAG & 1) {
        PUT(writer, "<D:getetag>");
        tare_dav_write_tag(writer, facts);
        PUT(writer, "</D:getetag>");
    }
    for (unsigned i = 0; i < 2 && wanted >> TARE_DAV_SUPPORTED_LOCK & 1; i++) {
        tare_write_text(writer, i ? "<D:lockentry><D:lockscope><D:shared/>"
                                  : "<D:supportedlock><D:lockentry><D:lockscope><D:exclusive/>");
        tare_write_text(writer, "</D:lockscope><D:locktype><D:write/></D:locktype></D:lockentry>");
        tare_write_text(writer, i ? "</D:supportedlock>" : "");
    }
}

static void write_other(tare_writer *writer, uint8_t byte) {
    static const char digits[] = "0123456789ABCDEF";
    char escape[] = {'%', digits[byte >> 4], digits[byte & 15]};
    if (byte == '_' || byte == '~') {
        tare_write_u8(writer, byte);
    } else {
        put(writer, tare_slice_of(escape, sizeof escape));
    }
}

void tare_dav_write_path(tare_writer *writer, tare_slice path) {
    while (path.size) {
        size_t run = 0;
        while (run < path.size && ((path.data[run] | 0x20U) - 'a' < 26U ||
                                   (unsigned)path.data[run] - '-' <= '9' - '-')) {
            run++;
        }
        if (run) {
            put(writer, tare_slice_first(path, run));
        } else {
            write_other(writer, path.data[run++]);
        }
        path = tare_slice_after(path, run);
    }
}

void tare_dav_write_status(tare_writer *writer, unsigned code) {
    if (code == 200) {
        PUT(writer, "<D:status>HTTP/1.1 200 OK</D:status>");
        return;
    }
    tare_write_text(writer, "<D:status>HTTP/1.1 ");
    tare_write_decimal(writer, code);
    tare_write_text(writer, code == 403   ? " Forbidden"
                            : code == 404 ? " Not Found"
                            : code == 409 ? " Conflict"
                            : code == 424 ? " Failed Dependency"
                            : code == 507 ? " Insufficient Storage"
                                          : " Failed");
    tare_write_text(writer, "</D:status>");
}

void tare_dav_change_propstat(tare_writer *writer, unsigned from, unsigned to) {
    if (from && from != to) {
        PUT(writer, "</D:prop>");
        tare_dav_write_status(writer, from);
        if (from == 403) {
            tare_write_text(writer, "<D:error><D:cannot-modify-protected-property/></D:error>");
        }
        PUT(writer, "</D:propstat>");
    }
    if (to && from != to) {
        PUT(writer, "<D:propstat><D:prop>");
    }
}

void tare_webdav_write_response(tare_writer *writer, tare_slice path, const tare_file *facts) {
    PUT(writer, "<D:response><D:href>");
    tare_dav_write_path(writer, path);
    if (facts->is_folder && (path.size == 0 || path.data[path.size - 1] != '/')) {
        PUT(writer, "/");
    }
    PUT(writer, "</D:href>");
    tare_dav_change_propstat(writer, 0, 200);
    tare_dav_write_live(writer, (1U << TARE_DAV_SUPPORTED_LOCK) - 1, path, facts);
    tare_dav_change_propstat(writer, 200, 0);
    PUT(writer, "</D:response>");
}
