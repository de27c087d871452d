#include "goose_columns.h"

#include "services/service_points.h"
#include "url_options.h"
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>

#define PUBLISH "goose_publish"
#define SUBSCRIBE "goose_subscribe"
enum { MOST_LEAVES = TARE_ETHERNET_PAYLOAD_LIMIT / 2 };

/* What a cell of either column says. */
typedef struct cell_options {
    tare_goose_input places;
    tare_goose_subscription from;
    uint8_t form;
    uint32_t last_place;
} cell_options;

bool goose_is_name(tare_slice name) {
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] < ' ' || name.data[i] > '~') {
            return false;
        }
    }
    return name.size && name.size <= GOOSE_NAME;
}

bool goose_read_appid(tare_slice text, uint16_t *appid) {
    tare_reader reader = tare_reader_of(text);
    if (!tare_read_if(&reader, TARE_TEXT("0x")) && !tare_read_if(&reader, TARE_TEXT("0X"))) {
        *appid = (uint16_t)tare_read_decimal(&reader, UINT16_MAX);
        return tare_reader_finish(&reader) == TARE_OK;
    }
    char digits[] = "0000";
    uint8_t bytes[2] = {0};
    tare_writer number = tare_writer_of(bytes, sizeof bytes);
    if (reader.rest.size - 1 >= 4) {
        return false;
    }
    memcpy(digits + 4 - reader.rest.size, reader.rest.data, reader.rest.size);
    tare_hex_decode(&number, tare_slice_of(digits, 4));
    *appid = (uint16_t)(bytes[0] << 8 | bytes[1]);
    return number.status == TARE_OK;
}

bool goose_read_address(tare_slice text, uint8_t address[6]) {
    tare_writer bytes = tare_writer_of(address, 6);
    bool good = text.size == 17;
    for (size_t i = 0; good && i < text.size; i += 3) {
        tare_hex_decode(&bytes, tare_slice_of(text.data + i, 2));
        good = !i || text.data[i - 1] == ':' || text.data[i - 1] == '-';
    }
    return good && bytes.status == TARE_OK;
}

static void take_option(url_option *given, void *user) {
    static const char *const forms[] = {"value", "position", "f32,float", "i32,integer"};
    cell_options *cell = user;
    if (url_option_is(given, "as")) {
        cell->form = url_option_word(given, forms, 4, "value, position, f32 or i32");
    } else if (url_option_is(given, "revision")) {
        cell->from.revision = url_option_number(given, 1, UINT32_MAX);
    } else if (url_option_is(given, "appid")) {
        cell->from.has_appid = goose_read_appid(given->value, &cell->from.appid);
        given->wanted = cell->from.has_appid ? NULL : "a number from 0 to 65535, or 0x0 to 0xffff";
    } else if (url_option_is(given, "from")) {
        given->wanted = goose_read_address(given->value, cell->from.source)
                            ? NULL
                            : "a hardware address such as 02:00:00:00:00:01";
    } else {
        uint16_t *place = url_option_is(given, "value")     ? &cell->places.value
                          : url_option_is(given, "quality") ? &cell->places.quality
                                                            : &cell->places.time;
        *place = (uint16_t)url_option_number(given, 1, cell->last_place);
    }
}

static const char *add_members(goose_columns *self, const char *text, uint32_t point, uint8_t type,
                               bool taken[GOOSE_MEMBERS]) {
    static const uint8_t types[] = {0, 0, TARE_TYPE_F32, TARE_TYPE_I32};
    cell_options cell = {.last_place = GOOSE_MEMBERS};
    tare_slice query = tare_text(text);
    url_option first = {.value = tare_slice_trim(tare_slice_split(&query, '?'))};
    uint32_t value = url_option_number(&first, 1, GOOSE_MEMBERS);
    const char *fault = first.wanted
                            ? "is not a place in the data set from 1 to 500"
                            : url_options_read(query, "quality,time,as", take_option, &cell);
    if (fault || (cell.form && type == TARE_TYPE_TEXT)) {
        return fault ? fault : "is for a number, and the point is a text";
    }
    const uint32_t places[] = {value, cell.places.quality, cell.places.time};
    const uint8_t kinds[] = {cell.form == 1 ? TARE_MMS_POSITION : TARE_MMS_VALUE, TARE_MMS_QUALITY,
                             TARE_MMS_TIME};
    for (size_t i = 0; i < 3; i++) {
        if (!places[i]) {
            continue;
        }
        if (taken[places[i] - 1]) {
            return "has a place that is taken already";
        }
        taken[places[i] - 1] = true;
        self->members[places[i] - 1] = (tare_mms_attribute){point, kinds[i], types[cell.form]};
        self->member_count = places[i] > self->member_count ? places[i] : self->member_count;
    }
    return NULL;
}

static int read_members(goose_columns *self, gateway *all) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool taken[GOOSE_MEMBERS] = {0};
    for (uint32_t point = 0; point < count; point++) {
        const char *cell = gateway_point_cell(all, point, PUBLISH);
        const char *fault =
            *cell ? add_members(self, cell, point, points[point].type, taken) : NULL;
        if (fault) {
            return gateway_point_fault(all, point, PUBLISH, "%s", fault);
        }
    }
    for (uint32_t i = 0; i < self->member_count; i++) {
        if (!taken[i]) {
            return gateway_point_fault(all, self->members[self->member_count - 1].point, PUBLISH,
                                       "has the place %u, but no point has %u", self->member_count,
                                       i + 1);
        }
    }
    return EXIT_DONE;
}

/* What one cell demands of a publisher holds for all of its points. */
static bool merge(tare_goose_subscription *all, const tare_goose_subscription *one) {
    static const uint8_t any[6] = {0};
    bool has_source = memcmp(one->source, any, 6) != 0;
    bool agrees =
        (!one->revision || !all->revision || one->revision == all->revision) &&
        (!one->has_appid || !all->has_appid || one->appid == all->appid) &&
        (!has_source || !memcmp(all->source, any, 6) || !memcmp(all->source, one->source, 6));
    all->revision |= one->revision;
    all->has_appid |= one->has_appid;
    all->appid |= one->appid;
    if (has_source) {
        memcpy(all->source, one->source, 6);
    }
    return agrees;
}

static const char *add_input(goose_columns *self, const char *text, uint32_t point, bool fills) {
    cell_options cell = {.places = {.point = point}, .last_place = MOST_LEAVES};
    tare_slice query = tare_text(text);
    tare_slice name = tare_slice_trim(tare_slice_split(&query, '?'));
    const char *fault =
        url_options_read(query, "value,quality,time,revision,appid,from", take_option, &cell);
    if (fault || !goose_is_name(name) || !cell.places.value) {
        return fault ? fault : "is not a control block and a place, as in Bay/LLN0$GO$gcb1?value=1";
    }
    uint32_t index = 0;
    while (index < self->subscription_count &&
           !tare_slice_equal(name, tare_text(self->control_blocks[index]))) {
        index++;
    }
    if (index == GOOSE_SUBSCRIPTIONS) {
        return "is one control block more than 256";
    }
    tare_goose_subscription *subscription = &self->subscriptions[index];
    if (index == self->subscription_count) {
        subscription->control_block =
            memcpy(self->control_blocks[self->subscription_count++], name.data, name.size);
    }
    if (fills) {
        self->inputs[(size_t)(subscription->inputs - self->inputs) + subscription->count] =
            cell.places;
    }
    subscription->count++;
    return merge(subscription, &cell.from)
               ? NULL
               : "has another revision, appid or from than an earlier cell of its control block";
}

/* The first pass finds the control blocks and counts their inputs, and the second fills them in. */
static int read_inputs(goose_columns *self, gateway *all, bool fills) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    for (uint32_t point = 0; point < count; point++) {
        const char *cell = gateway_point_cell(all, point, SUBSCRIBE);
        const char *fault =
            !*cell                                      ? NULL
            : gateway_point_source(all, point).url.size ? "is for a point that has a source already"
            : points[point].writable ? "is for a writable point, but no write can reach a publisher"
                                     : add_input(self, cell, point, fills);
        if (fault) {
            return gateway_point_fault(all, point, SUBSCRIBE, "%s", fault);
        }
    }
    return EXIT_DONE;
}

int goose_columns_read(goose_columns *self, gateway *all) {
    uint32_t count;
    gateway_point_definitions(all, &count);
    int exit_status = read_members(self, all);
    if (exit_status || (exit_status = read_inputs(self, all, false))) {
        return exit_status;
    }
    const tare_goose_input *next = self->inputs = calloc(count + 1, sizeof *self->inputs);
    if (!next) {
        return complain(EXIT_FAILED, "not enough memory for the GOOSE subscriptions");
    }
    for (uint32_t i = 0; i < self->subscription_count; i++) {
        self->subscriptions[i].inputs = next;
        next += self->subscriptions[i].count;
        self->subscriptions[i].count = 0;
    }
    return read_inputs(self, all, true);
}
