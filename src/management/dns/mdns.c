/* Sections are those of RFC 6762. Records are made on demand, and a set of them is a bit mask. */
#include "dns_message.h"
#include <tare/mdns.h>
#include <tare/number.h>

enum { OWN_IPV4, OWN_IPV6, OWN_ABSENCE, OWN_FIRST_SERVICE };
enum { SERVICE_KIND, SERVICE_POINTER, SERVICE_PLACE, SERVICE_TEXT, SERVICE_RECORDS };
#define SHARED (0x3333333U << OWN_FIRST_SERVICE)
#define HOST 7U
#define ABSENCE (1U << OWN_ABSENCE)
enum { PACKET_SIZE = 1472, PORT = 5353, TOP_BIT = 0x8000, PROBES = 3, ANNOUNCEMENTS = 2 };
enum { LONGEST_LABEL = 56, LONGEST_TEXT = 200, LEGACY_FACTOR = 4, LEGACY_LIFETIME = 10 };
enum { MOST_RECORDS = OWN_FIRST_SERVICE + SERVICE_RECORDS * TARE_MDNS_SERVICE_LIMIT };

typedef struct record {
    uint32_t type, class, lifetime;
    tare_writer name, data;
    uint8_t name_bytes[TARE_DNS_LONGEST_NAME], data_bytes[6 + TARE_DNS_LONGEST_NAME];
} record;

struct tare_mdns {
    tare_task task;
    tare_timer timer;
    tare_loop *loop;
    tare_endpoint *endpoint;
    tare_mdns_config config;
    tare_mdns_counters counters;
    tare_time step_at, send_at, second_at;
    uint32_t all, owed;
    uint32_t recent[2]; /* Multicast in this second, and in the one before. */
    uint16_t renames;
    uint8_t step;
    char label[64];
    record own, heard;
    uint8_t input[PACKET_SIZE], output[PACKET_SIZE];
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_mdns)) <= TARE_MDNS_SIZE, "the size macro");

static const tare_address group = TARE_MDNS_GROUP;

static void clear(record *entry) {
    entry->name = tare_writer_of(entry->name_bytes, sizeof entry->name_bytes);
    entry->data = tare_writer_of(entry->data_bytes, sizeof entry->data_bytes);
}

static void write_local(tare_writer *writer, const char *label, const char *type) {
    if (label) {
        tare_dns_write_labels(writer, tare_text(label));
    }
    if (type) {
        tare_dns_write_labels(writer, tare_text(type));
    }
    dns_write_name(writer, "local");
}

static void make_host_record(const tare_mdns_config *config, const char *label, size_t index,
                             record *entry) {
    write_local(&entry->name, label, NULL);
    entry->type = index == OWN_IPV4 ? TARE_DNS_A : index == OWN_IPV6 ? TARE_DNS_AAAA : DNS_NSEC;
    if (index == OWN_ABSENCE) {
        /* Section 6.1: a bitmap of the types that the name has. */
        const uint8_t types[4] = {config->ipv4.family ? 0x40 : 0, 0, 0, 0x08};
        write_local(&entry->data, label, NULL);
        tare_write_prefixed(&entry->data, tare_slice_of(types, config->ipv6.family ? 4 : 1), 2);
    } else {
        tare_write_bytes(&entry->data, index == OWN_IPV4 ? tare_slice_of(config->ipv4.bytes, 4)
                                                         : tare_slice_of(config->ipv6.bytes, 16));
    }
}

static void make_record(const tare_mdns_config *config, const char *label, size_t index,
                        record *entry) {
    clear(entry);
    entry->lifetime = 120;
    if (index < OWN_FIRST_SERVICE) {
        make_host_record(config, label, index, entry);
        return;
    }
    const tare_mdns_service *service =
        &config->services[(index - OWN_FIRST_SERVICE) / SERVICE_RECORDS];
    size_t role = (index - OWN_FIRST_SERVICE) % SERVICE_RECORDS;
    entry->type = role == SERVICE_PLACE ? DNS_SRV : role == SERVICE_TEXT ? DNS_TXT : DNS_PTR;
    entry->lifetime = role == SERVICE_PLACE ? 120 : 4500;
    write_local(&entry->name, entry->type == DNS_PTR ? NULL : label,
                role == SERVICE_KIND ? "_services._dns-sd._udp" : service->type);
    if (role == SERVICE_PLACE) {
        tare_write_be(&entry->data, 0, 4);
        tare_write_be(&entry->data, service->port, 2);
        write_local(&entry->data, label, NULL);
    } else if (role == SERVICE_TEXT) {
        tare_slice text = tare_text(service->text);
        do {
            tare_write_prefixed(&entry->data, tare_slice_split(&text, '\n'), 1);
        } while (text.size);
    } else {
        write_local(&entry->data, role == SERVICE_KIND ? NULL : label, service->type);
    }
}

static uint32_t all_records(const tare_mdns_config *config) {
    uint32_t all = (1U << (OWN_FIRST_SERVICE + SERVICE_RECORDS * config->service_count)) - 1;
    return all & ~((config->ipv4.family ? 0 : 1U << OWN_IPV4) |
                   (config->ipv6.family ? 0 : 1U << OWN_IPV6));
}

/* Makes the next record of `*set` in `self->own` and returns its bit; zero after the last. */
static uint32_t take(tare_mdns *self, uint32_t *set) {
    for (size_t i = 0; *set && i < MOST_RECORDS; i++) {
        if (*set >> i & 1) {
            *set &= ~(1U << i);
            make_record(&self->config, self->label, i, &self->own);
            tare_task_spend(&self->task, 64);
            return 1U << i;
        }
    }
    return 0;
}

/* Returns how many of `set` fitted. */
static uint32_t write_records(tare_mdns *self, tare_writer *out, uint32_t set, uint32_t longest,
                              bool flush) {
    uint32_t count = 0;
    for (uint32_t bit; (bit = take(self, &set));) {
        tare_writer before = *out;
        tare_write_bytes(out, tare_written(&self->own.name));
        tare_write_be(out, self->own.type, 2);
        tare_write_be(out, DNS_INTERNET | (flush && !(bit & SHARED) ? TOP_BIT : 0), 2);
        tare_write_be(out, self->own.lifetime < longest ? self->own.lifetime : longest, 4);
        tare_write_prefixed(out, tare_written(&self->own.data), 2);
        if (out->status != TARE_OK) {
            *out = before;
            break;
        }
        count++;
    }
    return count;
}

/* RFC 6763 section 12: a pointer brings its service's records, and a place its host's. */
static uint32_t extras_of(const tare_mdns *self, uint32_t set) {
    uint32_t pointers = set & 0x1111111U << (OWN_FIRST_SERVICE + SERVICE_POINTER);
    uint32_t extras = pointers << 1 | pointers << 2;
    bool host = (set | extras) & (0x1111111U << (OWN_FIRST_SERVICE + SERVICE_PLACE) | 3U);
    return (extras | (host ? HOST : 0)) & self->all & ~set;
}

static void transmit(tare_mdns *self, const uint32_t header[DNS_FIELDS], const tare_writer *out,
                     const tare_address *peer) {
    dns_put_header(self->output, header);
    tare_datagram datagram = {.data = tare_written(out), .peer = *peer};
    self->counters.unsent += tare_endpoint_send(self->endpoint, &datagram) != TARE_OK;
}

static tare_writer start_message(tare_mdns *self) {
    return (tare_writer){self->output, DNS_HEADER_SIZE, PACKET_SIZE, TARE_OK};
}

static void multicast(tare_mdns *self, uint32_t set, uint32_t longest) {
    uint32_t header[DNS_FIELDS] = {0, DNS_REPLY | DNS_AUTHORITATIVE};
    tare_writer out = start_message(self);
    header[DNS_ANSWERS] = write_records(self, &out, set, longest, true);
    header[DNS_EXTRAS] = write_records(self, &out, extras_of(self, set), longest, true);
    self->recent[0] |= set;
    transmit(self, header, &out, &group);
}

/* Section 8.1. The host's records and each service's place carry all the names that it claims. */
static void probe(tare_mdns *self) {
    uint32_t header[DNS_FIELDS] = {0};
    tare_writer out = start_message(self);
    uint32_t names = self->all & (ABSENCE | 0x1111111U << (OWN_FIRST_SERVICE + SERVICE_PLACE));
    for (; take(self, &names); header[DNS_QUESTIONS]++) {
        tare_write_bytes(&out, tare_written(&self->own.name));
        tare_write_be(&out, DNS_ANY << 16 | DNS_INTERNET, 4);
    }
    header[DNS_AUTHORITIES] =
        write_records(self, &out, self->all & ~SHARED & ~ABSENCE, UINT32_MAX, false);
    transmit(self, header, &out, &group);
}

static tare_time after_ms(tare_mdns *self, uint32_t least, uint32_t spread) {
    uint8_t chance = 0;
    if (tare_random_fill(tare_loop_random(self->loop), &chance, 1) != TARE_OK) {
        chance = 128;
    }
    return tare_task_now(&self->task) + TARE_MILLISECONDS(least + spread * chance / 256);
}

static bool holds_name(const tare_mdns *self) {
    return self->step > PROBES;
}

static void probe_again(tare_mdns *self, uint32_t pause_ms) {
    tare_writer label = tare_writer_of(self->label, sizeof self->label);
    tare_write_text(&label, self->config.name);
    if (self->renames) {
        tare_write_u8(&label, '-');
        tare_write_decimal(&label, self->renames + 1U);
    }
    tare_write_u8(&label, 0);
    self->step = 0;
    self->owed = 0;
    self->send_at = TARE_NEVER;
    /* Section 8.1: after fifteen conflicts, five seconds pass before each attempt. */
    self->step_at = after_ms(self, self->counters.conflicts >= 15 ? 5000 : pause_ms, 250);
}

static void read_entry(tare_reader *reader, tare_slice message, bool question, record *entry) {
    clear(entry);
    tare_dns_read_name(reader, message, &entry->name);
    entry->type = tare_read_be(reader, 2);
    entry->class = tare_read_be(reader, 2) & (TOP_BIT - 1);
    if (question) {
        return;
    }
    entry->lifetime = tare_read_be(reader, 4);
    tare_reader data = tare_reader_of(tare_read_prefixed(reader, 2));
    if (reader->status == TARE_OK &&
        (entry->type == DNS_PTR || entry->type == DNS_SRV || entry->type == DNS_NSEC)) {
        tare_write_bytes(&entry->data, tare_read_bytes(&data, entry->type == DNS_SRV ? 6 : 0));
        tare_dns_read_name(&data, message, &entry->data);
        tare_reader_fail(reader, data.status);
    }
    /* What does not fit is longer than any of its own, and so still differs. */
    tare_write_bytes(&entry->data,
                     tare_slice_first(data.rest, entry->data.capacity - entry->data.size));
}

/* How what was heard compares with its own records. */
typedef struct likeness {
    uint32_t named, typed, same, fresh;
    bool later; /* Section 8.2: it sorts after the one of its type. */
} likeness;

static likeness compare(tare_mdns *self) {
    const record *own = &self->own;
    const record *heard = &self->heard;
    likeness found = {0};
    uint32_t set = heard->class == DNS_INTERNET || heard->class == DNS_ANY ? self->all : 0;
    for (uint32_t bit; (bit = take(self, &set));) {
        if (!tare_slice_equal_caseless(tare_written(&own->name), tare_written(&heard->name))) {
            continue;
        }
        found.named |= bit;
        if (own->type == heard->type) {
            size_t size = own->data.size < heard->data.size ? own->data.size : heard->data.size;
            int order = memcmp(heard->data_bytes, own->data_bytes, size);
            found.typed |= bit;
            found.later = order > 0 || (order == 0 && heard->data.size > size);
            found.same |= order == 0 && own->data.size == heard->data.size ? bit : 0;
            found.fresh |= heard->lifetime >= own->lifetime / 2 ? found.same & bit : 0;
        }
    }
    return found;
}

/* Section 6.7: a plain resolver gets a plain reply, which is capped since anybody can name it. */
static void answer_plainly(tare_mdns *self, const tare_datagram *query, const uint32_t *asked,
                           size_t questions_end, uint32_t set) {
    uint32_t header[DNS_FIELDS] = {asked[DNS_ID], DNS_REPLY | DNS_AUTHORITATIVE,
                                   asked[DNS_QUESTIONS]};
    size_t limit = query->data.size * LEGACY_FACTOR;
    tare_writer out = tare_writer_of(self->output, limit < 512 ? limit : 512);
    tare_write_bytes(&out, tare_slice_first(query->data, questions_end));
    if (out.status != TARE_OK) {
        return;
    }
    header[DNS_ANSWERS] = write_records(self, &out, set, LEGACY_LIFETIME, false);
    for (uint32_t i = 0; i < header[DNS_ANSWERS]; i++) {
        set &= set - 1;
    }
    header[DNS_FLAGS] |= set ? DNS_CUT : 0;
    transmit(self, header, &out, &query->peer);
}

static void owe(tare_mdns *self, uint32_t set, bool defends, bool more_known) {
    /* Section 6: a record is multicast once a second at most, but at once in its defence. */
    set &= ~((self->recent[0] | self->recent[1]) & (defends ? SHARED : UINT32_MAX));
    if (set) {
        tare_time at = more_known              ? after_ms(self, 400, 100)
                       : set & SHARED          ? after_ms(self, 20, 100)
                       : set & self->recent[0] ? after_ms(self, 250, 0)
                                               : tare_task_now(&self->task);
        self->owed |= set;
        self->send_at = at < self->send_at ? at : self->send_at;
    }
}

static void hear(tare_mdns *self, const tare_datagram *datagram) {
    tare_reader reader = tare_reader_of(datagram->data);
    uint32_t header[DNS_FIELDS];
    if (!dns_read_header(&reader, header)) {
        self->counters.malformed++;
        return;
    }
    bool is_reply = header[DNS_FLAGS] & DNS_REPLY;
    if (header[DNS_FLAGS] & (DNS_OPCODE | 15) || (is_reply && datagram->peer.port != PORT)) {
        return;
    }
    uint32_t wanted = 0;
    for (uint32_t i = 0; i < header[DNS_QUESTIONS] && reader.status == TARE_OK; i++) {
        read_entry(&reader, datagram->data, true, &self->heard);
        likeness found = compare(self);
        wanted |= self->heard.type == DNS_ANY ? found.named & ~ABSENCE
                  : found.typed               ? found.typed
                                              : found.named & ABSENCE;
    }
    size_t questions_end = datagram->data.size - reader.rest.size;
    uint32_t count = header[DNS_ANSWERS] + header[DNS_AUTHORITIES] + header[DNS_EXTRAS];
    bool conflict = false, tie_decided = false, tie_lost = false;
    for (uint32_t i = 0; i < count && reader.status == TARE_OK; i++) {
        read_entry(&reader, datagram->data, false, &self->heard);
        likeness found = compare(self);
        bool differs = (holds_name(self) ? found.typed : found.named) & ~SHARED && !found.same &&
                       self->heard.type != DNS_NSEC;
        if (is_reply) {
            conflict |= differs && self->heard.lifetime;
        } else if (i < header[DNS_ANSWERS]) {
            wanted &= ~found.fresh; /* Section 7.1. */
        } else if (differs && !tie_decided) {
            tie_decided = true;
            tie_lost = found.later;
        }
    }
    self->counters.queries += !is_reply;
    if (reader.status != TARE_OK) {
        self->counters.malformed++;
    } else if (conflict && self->step) {
        /* Section 9: a name that is held is probed for again before it is given up. */
        self->counters.conflicts++;
        self->renames = (uint16_t)(self->renames + !holds_name(self));
        probe_again(self, 0);
    } else if (!holds_name(self)) {
        if (tie_lost) {
            probe_again(self, 1000);
        }
    } else if (!is_reply && wanted && datagram->peer.port != PORT) {
        answer_plainly(self, datagram, header, questions_end, wanted);
    } else if (!is_reply) {
        owe(self, wanted, header[DNS_AUTHORITIES], header[DNS_FLAGS] & DNS_CUT);
    }
}

static void run_mdns(tare_task *task) {
    tare_mdns *self = TARE_CONTAINER(task, tare_mdns, task);
    tare_time now = tare_task_now(task);
    tare_datagram datagram;
    tare_status status;
    if (now >= self->second_at + TARE_SECONDS(1)) {
        bool next = now < self->second_at + TARE_SECONDS(2);
        self->recent[1] = next ? self->recent[0] : 0;
        self->recent[0] = 0;
        self->second_at = next ? self->second_at + TARE_SECONDS(1) : now;
    }
    while ((status = tare_endpoint_receive(self->endpoint, tare_span_of(self->input, PACKET_SIZE),
                                           &datagram)) != TARE_AGAIN) {
        self->counters.malformed += status == TARE_ERROR_SPACE;
        if (status == TARE_OK) {
            hear(self, &datagram);
        }
    }
    if (self->step_at <= now && ++self->step <= PROBES) {
        probe(self);
        self->step_at = now + TARE_MILLISECONDS(250);
    } else if (self->step_at <= now) {
        multicast(self, self->all & ~ABSENCE, UINT32_MAX);
        self->step_at = self->step < PROBES + ANNOUNCEMENTS ? now + TARE_SECONDS(1) : TARE_NEVER;
    }
    if (self->send_at <= now) {
        multicast(self, self->owed, UINT32_MAX);
        self->owed = 0;
        self->send_at = TARE_NEVER;
    }
    tare_timer_set(&self->timer, self->step_at < self->send_at ? self->step_at : self->send_at);
}

tare_status tare_mdns_check(const tare_mdns_config *config) {
    tare_slice name = tare_text(config->name);
    if (name.size == 0 || name.size > LONGEST_LABEL || tare_slice_find(name, '.') < name.size) {
        return TARE_ERROR_ADDRESS;
    }
    if (!config->ipv4.family && !config->ipv6.family) {
        return TARE_ERROR_ARGUMENT;
    }
    if (config->service_count > TARE_MDNS_SERVICE_LIMIT) {
        return TARE_ERROR_LIMIT;
    }
    for (size_t i = 0; i < config->service_count; i++) {
        if (!config->services[i].type) {
            return TARE_ERROR_ADDRESS;
        }
        if (tare_text(config->services[i].text).size > LONGEST_TEXT) {
            return TARE_ERROR_LIMIT;
        }
    }
    size_t size = DNS_HEADER_SIZE;
    for (size_t i = 0; all_records(config) >> i; i++) {
        record entry;
        make_record(config, config->name, i, &entry);
        if (entry.name.status != TARE_OK || entry.data.status != TARE_OK) {
            return TARE_ERROR_ADDRESS;
        }
        /* The fixed fields, and room for the number that a conflict adds. */
        size += entry.name.size + entry.data.size + 10 + 6;
    }
    return size <= PACKET_SIZE ? TARE_OK : TARE_ERROR_LIMIT;
}

tare_status tare_mdns_start(tare_loop *loop, const tare_mdns_config *config,
                            tare_endpoint *endpoint, tare_memory *memory, tare_mdns **responder) {
    tare_status status = tare_mdns_check(config);
    tare_mdns *self = status == TARE_OK ? tare_memory_take(memory, TARE_MDNS_SIZE) : NULL;
    if (!self) {
        return status == TARE_OK ? TARE_ERROR_MEMORY : status;
    }
    memset(self, 0, sizeof *self);
    self->loop = loop;
    self->config = *config;
    self->all = all_records(config);
    self->endpoint = endpoint;
    endpoint->owner = &self->task;
    tare_task_init(&self->task, tare_loop_scheduler(loop), run_mdns);
    tare_timer_init(&self->timer, &self->task);
    probe_again(self, 0);
    tare_task_wake(&self->task);
    *responder = self;
    return TARE_OK;
}

tare_slice tare_mdns_name(const tare_mdns *responder) {
    return tare_text(holds_name(responder) ? responder->label : NULL);
}

const tare_mdns_counters *tare_mdns_count(const tare_mdns *responder) {
    return &responder->counters;
}

void tare_mdns_stop(tare_mdns *responder) {
    if (holds_name(responder)) {
        /* Section 10.1. Other devices may still offer its kinds of service. */
        uint32_t kinds = 0x1111111U << (OWN_FIRST_SERVICE + SERVICE_KIND);
        multicast(responder, responder->all & ~kinds, 0);
    }
    tare_endpoint_close(responder->endpoint);
    tare_timer_set(&responder->timer, TARE_NEVER);
    tare_task_cancel(&responder->task);
}
