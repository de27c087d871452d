/* From a query to its reply: RFC 1035, with negative answers by RFC 2308 and EDNS by RFC 6891. */
#include "../../core/endian.h"
#include "dns_message.h"
#include <tare/dns_server.h>
#include <tare/number.h>

enum { FORMAT_ERROR = 1, SERVER_FAILURE = 2, NO_NAME = 3, NOT_IMPLEMENTED = 4, REFUSED = 5 };
enum { BAD_VERSION = 16, ECHOED_FLAGS = DNS_OPCODE | 0x110, OPT_SIZE = 11, DNSSEC_OK = 0x8000 };
/* The second avoids fragments on any IPv6 path. */
enum { PLAIN_LIMIT = 512, EDNS_LIMIT = 1232, POINTER = 0xc000, LONGEST_LABEL = 63 };

typedef struct exchange {
    const tare_dns_zone *zone;
    tare_writer *reply;
    tare_slice name; /* Dotted, with no final dot. */
    uint32_t type, class, answers, lifetime;
    uint32_t edns_size, edns_flags; /* The size is zero without EDNS. */
    bool exists;
} exchange;

static bool is_name(const char *text) {
    uint8_t bytes[TARE_DNS_LONGEST_NAME];
    tare_writer name = tare_writer_of(bytes, sizeof bytes);
    dns_write_name(&name, text);
    return name.status == TARE_OK && name.size == strlen(text) + 2;
}

tare_status tare_dns_record_check(const tare_dns_record *record) {
    if (!record->name || !!record->address.family + !!record->text + !!record->target != 1) {
        return TARE_ERROR_ARGUMENT;
    }
    return is_name(record->name) && (!record->target || is_name(record->target))
               ? TARE_OK
               : TARE_ERROR_ADDRESS;
}

/* The first name has nothing to point to, so one that is compressed is malformed. A dot inside a
 * label becomes a byte that no name of the table has. Returns where the question ends, or zero. */
static size_t read_question(exchange *self, tare_slice query, uint8_t *dotted) {
    tare_slice name =
        tare_slice_first(tare_slice_after(query, DNS_HEADER_SIZE), TARE_DNS_LONGEST_NAME);
    size_t at = 0;
    while (at < name.size && name.data[at]) {
        size_t end = at + 1 + name.data[at];
        if (name.data[at] > LONGEST_LABEL || end > name.size) {
            return 0;
        }
        for (dotted[at++] = '.'; at < end; at++) {
            dotted[at] = name.data[at] == '.' ? 0 : name.data[at];
        }
    }
    if (at == name.size || DNS_HEADER_SIZE + at + 5 > query.size) {
        return 0;
    }
    self->name = tare_slice_of(dotted + 1, at ? at - 1 : 0);
    self->type = tare_load_be16(name.data + at + 1);
    self->class = tare_load_be16(name.data + at + 3);
    return DNS_HEADER_SIZE + at + 5;
}

/* Whether `name` is `parent` or below it. */
static bool is_within(tare_slice name, tare_slice parent) {
    if (parent.size == 0 || name.size < parent.size) {
        return parent.size == 0;
    }
    const uint8_t *start = name.data + (name.size - parent.size);
    if (start != name.data && start[-1] != '.') {
        return false;
    }
    size_t same = 0;
    while (same < parent.size && start[same] == parent.data[same]) {
        same++;
    }
    return same == parent.size ||
           tare_slice_equal_caseless(tare_slice_of(start, parent.size), parent);
}

/* The result is for `close_record`. */
static size_t open_record(exchange *self, size_t name_at, uint32_t type) {
    uint8_t *at = tare_write_space(self->reply, 12);
    if (at) {
        tare_store_be16(at, (uint16_t)(POINTER | name_at));
        tare_store_be32(at + 2, type << 16 | DNS_INTERNET);
        tare_store_be32(at + 6, self->lifetime);
    }
    return self->reply->size;
}

static void close_record(exchange *self, size_t start) {
    if (self->reply->status == TARE_OK) {
        tare_store_be16(self->reply->data + start - 2, (uint16_t)(self->reply->size - start));
    }
}

static bool wants(const exchange *self, uint32_t type) {
    return self->type == type || self->type == DNS_ANY;
}

static void offer(exchange *self, const tare_dns_record *record) {
    bool ipv4 = record->address.family == TARE_IPV4;
    uint32_t type = record->text     ? DNS_TXT
                    : record->target ? DNS_PTR
                    : ipv4           ? TARE_DNS_A
                                     : TARE_DNS_AAAA;
    self->exists = true;
    if (!wants(self, type)) {
        return;
    }
    size_t mark = open_record(self, DNS_HEADER_SIZE, type);
    if (record->text) {
        tare_slice text = tare_text(record->text);
        do {
            tare_write_prefixed(self->reply, tare_slice_first(text, UINT8_MAX), 1);
            text = tare_slice_after(text, UINT8_MAX);
        } while (text.size);
    } else if (record->target) {
        dns_write_name(self->reply, record->target);
    } else {
        tare_write_bytes(self->reply, tare_slice_of(record->address.bytes, ipv4 ? 4 : 16));
    }
    close_record(self, mark);
    self->answers++;
}

/* RFC 1035 section 3.5 and RFC 3596 section 2.5. */
static void offer_reverse(exchange *self, const tare_dns_record *record) {
    uint8_t bytes[72];
    tare_writer name = tare_writer_of(bytes, sizeof bytes);
    bool ipv4 = record->address.family == TARE_IPV4;
    for (size_t i = ipv4 ? 4 : 32; i--;) {
        if (ipv4) {
            tare_write_decimal(&name, record->address.bytes[i]);
        } else {
            unsigned byte = record->address.bytes[i / 2];
            tare_write_hex_number(&name, i % 2 ? byte % 16 : byte / 16, 1);
        }
        tare_write_u8(&name, '.');
    }
    tare_write_text(&name, ipv4 ? "in-addr.arpa" : "ip6.arpa");
    if (is_within(tare_written(&name), self->name)) {
        self->exists = true;
        if (name.size == self->name.size) {
            offer(self, &(tare_dns_record){.target = record->name});
        }
    }
}

static void search(exchange *self) {
    bool reverse = is_within(self->name, TARE_TEXT("arpa"));
    for (size_t i = 0; i < self->zone->count && self->reply->status == TARE_OK; i++) {
        const tare_dns_record *record = &self->zone->records[i];
        tare_slice name = tare_text(record->name);
        /* RFC 8020: a name with others below it exists. */
        if (is_within(name, self->name)) {
            self->exists = true;
            if (name.size == self->name.size) {
                offer(self, record);
            }
        }
        if (reverse && record->address.family && self->answers == 0) {
            offer_reverse(self, record);
        }
    }
}

/* The origin is the end of the question's name, and stands for the server and its keeper too. */
static void write_origin_record(exchange *self, uint32_t type) {
    size_t origin_at = DNS_HEADER_SIZE + self->name.size - strlen(self->zone->origin);
    size_t mark = open_record(self, origin_at, type);
    tare_write_be(self->reply, (uint32_t)(POINTER | origin_at), 2);
    if (type == DNS_SOA) {
        const uint32_t numbers[] = {1, 3600, 600, 86400, self->lifetime};
        tare_write_be(self->reply, (uint32_t)(POINTER | origin_at), 2);
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
            tare_write_be(self->reply, numbers[i], 4);
        }
    }
    close_record(self, mark);
}

/* Returns the reply's code. */
static uint32_t answer(exchange *self, uint32_t *authorities) {
    const tare_dns_zone *zone = self->zone;
    if (self->edns_flags >> 16 & UINT8_MAX) {
        return BAD_VERSION;
    }
    if ((self->class != DNS_INTERNET && self->class != DNS_ANY) || self->type == DNS_TRANSFER ||
        self->type == DNS_TRANSFER_CHANGES) {
        return REFUSED;
    }
    search(self);
    bool inside = zone->origin && is_within(self->name, tare_text(zone->origin));
    if (inside && self->name.size == strlen(zone->origin)) {
        self->exists = true;
        if (wants(self, DNS_SOA) || self->type == DNS_NS) {
            write_origin_record(self, self->type == DNS_NS ? DNS_NS : DNS_SOA);
            self->answers++;
        }
    }
    if (zone->captive.family && !self->exists) {
        self->lifetime = 0;
        offer(self, &(tare_dns_record){.address = zone->captive});
    }
    if (inside && self->answers == 0) {
        write_origin_record(self, DNS_SOA);
        *authorities = 1;
    }
    return self->exists ? 0 : zone->origin && !inside ? REFUSED : NO_NAME;
}

static void read_extras(exchange *self, tare_reader *reader, tare_slice query, uint32_t count) {
    for (; count && reader->status == TARE_OK; count--) {
        uint8_t bytes[TARE_DNS_LONGEST_NAME];
        tare_writer name = tare_writer_of(bytes, sizeof bytes);
        tare_dns_read_name(reader, query, &name);
        uint32_t type = tare_read_be(reader, 2);
        uint32_t size = tare_read_be(reader, 2);
        uint32_t flags = tare_read_be(reader, 4);
        tare_read_prefixed(reader, 2);
        if (type == DNS_OPT) {
            /* RFC 6891 section 6.1.1: there is one, and the root owns it. */
            tare_reader_fail(reader,
                             self->edns_size || name.size != 1 ? TARE_ERROR_SYNTAX : TARE_OK);
            self->edns_size = size < PLAIN_LIMIT  ? PLAIN_LIMIT
                              : size < EDNS_LIMIT ? size
                                                  : EDNS_LIMIT;
            self->edns_flags = flags;
        }
    }
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

tare_status tare_dns_respond(const tare_dns_zone *zone, tare_slice query, bool over_udp,
                             tare_writer *reply) {
    tare_reader reader = tare_reader_of(query);
    uint32_t header[DNS_FIELDS];
    size_t capacity = reply->capacity;
    if (reply->size || capacity < PLAIN_LIMIT) {
        return TARE_ERROR_ARGUMENT;
    }
    /* To answer a reply could set two servers talking for ever. */
    if (!dns_read_header(&reader, header) || header[DNS_FLAGS] & DNS_REPLY) {
        return TARE_ERROR_SYNTAX;
    }
    uint8_t bytes[TARE_DNS_LONGEST_NAME];
    exchange self = {zone, reply, .lifetime = (uint32_t)TARE_DEFAULT(zone->lifetime_s, 60)};
    size_t asked = read_question(&self, query, bytes);
    reader.rest = tare_slice_after(query, asked ? asked : query.size);
    read_extras(&self, &reader, query,
                header[DNS_ANSWERS] + header[DNS_AUTHORITIES] + header[DNS_EXTRAS]);
    uint32_t own[DNS_FIELDS] = {header[DNS_ID], DNS_REPLY | (header[DNS_FLAGS] & ECHOED_FLAGS)};
    bool is_query = !(header[DNS_FLAGS] & DNS_OPCODE);
    bool good = asked && header[DNS_QUESTIONS] == 1 && tare_reader_finish(&reader) == TARE_OK;
    if (!good) {
        own[DNS_FLAGS] |= is_query ? FORMAT_ERROR : NOT_IMPLEMENTED;
        reply->size = DNS_HEADER_SIZE;
        dns_put_header(reply->data, own);
        return is_query ? TARE_ERROR_SYNTAX : TARE_ERROR_REFUSED;
    }
    size_t limit = smaller(capacity, UINT16_MAX);
    if (over_udp) {
        size_t factor = smaller(TARE_DEFAULT(zone->amplification, 4), EDNS_LIMIT);
        limit = smaller(smaller(limit, TARE_DEFAULT(self.edns_size, PLAIN_LIMIT)),
                        smaller(query.size, EDNS_LIMIT) * factor);
    }
    reply->capacity = limit - (self.edns_size ? OPT_SIZE : 0);
    tare_write_bytes(reply, tare_slice_first(query, asked));
    uint32_t code = is_query ? answer(&self, &own[DNS_AUTHORITIES]) : NOT_IMPLEMENTED;
    bool fits = reply->status == TARE_OK;
    dns_rewind(reply, fits ? reply->size : asked, capacity);
    if (!fits) {
        own[DNS_FLAGS] |= over_udp ? DNS_CUT : 0;
        own[DNS_AUTHORITIES] = self.answers = 0;
        code = over_udp ? code : SERVER_FAILURE;
    }
    bool served = code == 0 || code == NO_NAME;
    own[DNS_FLAGS] |= (code & 15) | (served ? DNS_AUTHORITATIVE : 0);
    own[DNS_QUESTIONS] = 1;
    own[DNS_ANSWERS] = self.answers;
    if (self.edns_size) {
        own[DNS_EXTRAS] = 1;
        tare_write_be(reply, DNS_OPT, 3);
        tare_write_be(reply, TARE_DNS_QUERY_LIMIT, 2);
        tare_write_be(reply, code >> 4 << 24 | (self.edns_flags & DNSSEC_OK), 4);
        tare_write_be(reply, 0, 2);
    }
    dns_put_header(reply->data, own);
    return !fits ? TARE_ERROR_LIMIT : served ? TARE_OK : TARE_ERROR_REFUSED;
}
