/* Traps and informs to one manager (RFC 3416 sections 4.2.6 and 4.2.7). */
#include "snmp_agent.h"

enum { IDLE, RESOLVING, COMPOSING, SEALING, SENDING, WAITING, DECRYPTING };

/* The most that any version puts around the bindings. */
#define WRAPPING_SIZE 300
/* Sends that the manager's reports may add: for its id and then its time, twice if it restarts. */
#define EXTRA_SENDS 4

struct tare_snmp_notifier {
    tare_task task;
    tare_timer timer;
    tare_snmp_agent *agent;
    tare_snmp_notifier_config config;
    tare_task *owner;
    tare_endpoint *endpoint;
    tare_address peer;
    tare_status result;
    tare_status silence; /* The result if no more comes. */
    int32_t request_id, message_id;
    uint32_t sent, extra;
    uint8_t stage;
    tare_writer content; /* The bindings; in version 1 the whole PDU. */
    uint8_t *message;
    snmp_output output;
    snmp_envelope envelope;
    snmp_engine manager;
    snmp_keys keys;
    tare_snmp_user user;
    tare_lookup lookup;
};

_Static_assert(sizeof(tare_snmp_notifier) + 2 + TARE_ALIGNMENT <= TARE_SNMP_NOTIFIER_SIZE(1),
               "the size macro covers the notifier");

static void release(tare_snmp_notifier *self) {
    tare_lookup_cancel(&self->lookup);
    tare_timer_set(&self->timer, TARE_NEVER);
    if (self->endpoint) {
        tare_endpoint_close(self->endpoint);
        self->endpoint = NULL;
    }
}

/* This and the stages below return the next stage. */
static uint8_t finish(tare_snmp_notifier *self, tare_status result) {
    release(self);
    if (result != TARE_OK) {
        tare_log(self->agent->loop, TARE_LOG_WARNING, "snmp", "a notification was not delivered",
                 result);
    }
    self->result = result;
    tare_task_wake(self->owner);
    return IDLE;
}

static uint8_t resolve(tare_snmp_notifier *self) {
    tare_status status = tare_lookup_poll(&self->lookup);
    if (status == TARE_OK) {
        tare_lookup_address(&self->lookup, 0, self->config.port, &self->peer);
        tare_address any = {.family = self->peer.family};
        status = tare_endpoint_open(self->agent->loop, &any, &self->task, &self->endpoint);
    }
    return status == TARE_OK ? COMPOSING : status == TARE_AGAIN ? RESOLVING : finish(self, status);
}

static int32_t next_id(int32_t id) {
    return id < INT32_MAX ? id + 1 : 0;
}

static uint8_t compose(tare_snmp_notifier *self) {
    const tare_snmp_notifier_config *config = &self->config;
    tare_snmp_usm *usm = self->agent->config.usm;
    snmp_output *output = &self->output;
    *output =
        (snmp_output){.writer = tare_writer_of(self->message, self->agent->config.message_size)};
    bool discovers = config->user && config->informs && !self->manager.id_size;
    if (config->user) {
        self->message_id = next_id(self->message_id);
        self->envelope = (snmp_envelope){
            .engine = config->informs ? &self->manager : &usm->engine,
            .keys = &self->keys,
            .user = tare_text(discovers ? "" : self->user.name),
            .context_engine = tare_slice_of(usm->engine.id, discovers ? 0 : usm->engine.id_size),
            .id = self->message_id,
            .flags = (uint8_t)((discovers ? 0 : self->keys.level) |
                               (config->informs ? SNMP_REPORTABLE : 0))};
        usm->security->begin(usm, &self->envelope, usm->message_size, output);
    } else {
        tare_snmp_begin_community(output, config->version_1 ? SNMP_V1 : SNMP_V2C,
                                  tare_text(config->community));
    }
    if (!config->version_1) {
        unsigned type = discovers ? SNMP_GET : config->informs ? SNMP_INFORM : SNMP_TRAP;
        tare_snmp_begin_pdu(output, type, self->request_id, 0, 0);
    }
    if (!discovers) {
        tare_write_bytes(&output->writer, tare_written(&self->content));
    }
    return SEALING;
}

static uint8_t seal(tare_snmp_notifier *self) {
    tare_status status;
    if (self->config.user) {
        status =
            self->agent->config.usm->security->seal(&self->envelope, &self->output, &self->task);
    } else {
        tare_snmp_close(&self->output, 0);
        status = self->output.writer.status;
    }
    return status == TARE_OK ? SENDING : status == TARE_AGAIN ? SEALING : finish(self, status);
}

static uint8_t send_message(tare_snmp_notifier *self) {
    tare_datagram datagram = {.data = tare_written(&self->output.writer), .peer = self->peer};
    tare_status status = tare_endpoint_send(self->endpoint, &datagram);
    if (status == TARE_AGAIN) {
        return SENDING;
    }
    if (!self->config.informs) {
        return finish(self, status);
    }
    self->silence = status == TARE_OK ? self->silence : status;
    tare_time wait = TARE_MILLISECONDS(self->config.timeout_ms)
                     << (self->sent < 8 ? self->sent : 8);
    tare_timer_set(&self->timer, tare_task_now(&self->task) + wait);
    return WAITING;
}

static uint8_t take_response(tare_snmp_notifier *self, const snmp_pdu *pdu) {
    if (pdu->type != SNMP_RESPONSE || pdu->id != self->request_id) {
        return WAITING;
    }
    return finish(self, pdu->error ? TARE_ERROR_REJECTED : TARE_OK);
}

static uint8_t open_answer(tare_snmp_notifier *self, tare_span whole) {
    if (self->config.user) {
        tare_snmp_usm *usm = self->agent->config.usm;
        self->envelope.id = self->message_id;
        return usm->security->open_answer(usm, whole, &self->user, &self->manager, &self->keys,
                                          &self->envelope) == TARE_OK
                   ? DECRYPTING
                   : WAITING;
    }
    snmp_pdu pdu;
    tare_reader outer = tare_reader_of(tare_slice_of(whole.data, whole.size));
    tare_reader message = tare_ber_enter(&outer, TARE_DER_SEQUENCE);
    tare_ber_read_integer(&message, TARE_DER_INTEGER, SNMP_V2C, SNMP_V2C);
    tare_ber_read(&message, TARE_DER_OCTET_STRING);
    tare_snmp_read_pdu(&message, &pdu);
    return message.status == TARE_OK ? take_response(self, &pdu) : WAITING;
}

static uint8_t await_answer(tare_snmp_notifier *self) {
    tare_span buffer = tare_span_of(self->message, self->agent->config.message_size);
    tare_datagram answer;
    tare_status status;
    while ((status = tare_endpoint_receive(self->endpoint, buffer, &answer)) != TARE_AGAIN) {
        uint8_t next = status == TARE_OK && tare_address_equal(&answer.peer, &self->peer)
                           ? open_answer(self, tare_span_of(buffer.data, answer.data.size))
                           : WAITING;
        if (next != WAITING) {
            return next;
        }
    }
    if (!tare_timer_expired(&self->timer)) {
        return WAITING;
    }
    return ++self->sent < self->config.tries ? COMPOSING : finish(self, self->silence);
}

static uint8_t decrypt(tare_snmp_notifier *self) {
    tare_snmp_usm *usm = self->agent->config.usm;
    snmp_pdu pdu;
    tare_status status = usm->security->read(usm, &self->envelope, &pdu, &self->task);
    if (status != TARE_OK) {
        return status == TARE_AGAIN ? DECRYPTING : WAITING;
    }
    uint8_t level = self->envelope.flags & (SNMP_AUTHENTICATED | SNMP_ENCRYPTED);
    if (pdu.type != SNMP_REPORT) {
        return level && level == self->keys.level ? take_response(self, &pdu) : WAITING;
    }
    /* The report has told the manager's id or its time. Anyone could have sent any other. */
    if ((level || self->envelope.refusal) && self->extra < EXTRA_SENDS) {
        self->extra++;
        return COMPOSING;
    }
    self->silence = TARE_ERROR_AUTHENTICATION;
    return WAITING;
}

static void run(tare_task *task) {
    tare_snmp_notifier *self = TARE_CONTAINER(task, tare_snmp_notifier, task);
    for (uint8_t stage = IDLE; stage != self->stage;) {
        switch (stage = self->stage) {
        case RESOLVING:
            self->stage = resolve(self);
            break;
        case COMPOSING:
            self->stage = compose(self);
            break;
        case SEALING:
            self->stage = seal(self);
            break;
        case SENDING:
            self->stage = send_message(self);
            break;
        case WAITING:
            self->stage = await_answer(self);
            break;
        case DECRYPTING:
            self->stage = decrypt(self);
            break;
        default:
            break;
        }
    }
}

/* The fields before the bindings, by RFC 3584 section 3.2. The address is left as unknown. */
static void write_old_fields(tare_snmp_notifier *self, tare_snmp_oid kind) {
    static const uint32_t standard_arcs[] = {1, 3, 6, 1, 6, 3, 1, 1, 5};
    static const uint8_t unknown[4] = {0};
    tare_snmp_oid standard = TARE_SNMP_OID(standard_arcs);
    tare_writer *writer = &self->content;
    uint32_t last = kind.arcs[kind.count - 1];
    bool generic =
        kind.count == standard.count + 1 && last - 1 < 6 && tare_snmp_within(kind, standard);
    kind.count -= kind.arcs[kind.count - 2] ? 1 : 2;
    tare_snmp_write_name(writer, kind);
    tare_der_write(writer, TARE_SNMP_ADDRESS, tare_slice_of(unknown, sizeof unknown));
    tare_ber_write_integer(writer, TARE_DER_INTEGER, generic ? last - 1 : 6);
    tare_ber_write_integer(writer, TARE_DER_INTEGER, generic ? 0 : last);
    tare_ber_write_integer(writer, TARE_SNMP_TICKS, snmp_uptime(self->agent).as.integer);
}

static void write_content(tare_snmp_notifier *self, tare_snmp_oid kind,
                          const tare_snmp_variable *variables, size_t count) {
    static const uint32_t uptime_name[] = {1, 3, 6, 1, 2, 1, 1, 3, 0};
    static const uint32_t kind_name[] = {1, 3, 6, 1, 6, 3, 1, 1, 4, 1, 0};
    tare_writer *writer = &self->content;
    bool old = self->config.version_1;
    size_t pdu = 0;
    size_t list = 0;
    if (old) {
        pdu = tare_der_open(writer, SNMP_TRAP_V1);
        write_old_fields(self, kind);
        list = tare_der_open(writer, TARE_DER_SEQUENCE);
    } else {
        tare_snmp_value value = snmp_uptime(self->agent);
        tare_snmp_write_binding(writer, (tare_snmp_oid)TARE_SNMP_OID(uptime_name), &value);
        value = (tare_snmp_value){.type = TARE_SNMP_IDENTIFIER, .as.oid = kind};
        tare_snmp_write_binding(writer, (tare_snmp_oid)TARE_SNMP_OID(kind_name), &value);
    }
    for (size_t i = 0; i < count; i++) {
        if (old && variables[i].value.type == TARE_SNMP_COUNTER64) {
            tare_writer_fail(writer, TARE_ERROR_RANGE);
        }
        tare_snmp_write_binding(writer, variables[i].name, &variables[i].value);
    }
    if (old) {
        tare_der_close(writer, list);
        tare_der_close(writer, pdu);
    }
}

tare_status tare_snmp_notify(tare_snmp_notifier *notifier, tare_snmp_oid kind,
                             const tare_snmp_variable *variables, size_t count, tare_task *task) {
    if (notifier->stage != IDLE) {
        notifier->owner = notifier->owner ? notifier->owner : task;
        return TARE_AGAIN;
    }
    if (kind.count < 2) {
        return TARE_ERROR_RANGE;
    }
    size_t size = notifier->agent->config.message_size;
    notifier->content = tare_writer_of(notifier->message + size, size - WRAPPING_SIZE);
    write_content(notifier, kind, variables, count);
    if (notifier->content.status != TARE_OK) {
        return notifier->content.status;
    }
    notifier->owner = task;
    notifier->result = TARE_AGAIN;
    notifier->silence = TARE_ERROR_TIMEOUT;
    notifier->request_id = next_id(notifier->request_id);
    notifier->sent = notifier->extra = 0;
    notifier->stage = RESOLVING;
    tare_lookup_start(&notifier->lookup, notifier->agent->loop, notifier->config.resolver,
                      notifier->config.host, &notifier->task);
    tare_task_wake(&notifier->task);
    return TARE_OK;
}

tare_status tare_snmp_notifier_result(const tare_snmp_notifier *notifier) {
    return notifier->result;
}

tare_status tare_snmp_notifier_start(tare_snmp_agent *agent,
                                     const tare_snmp_notifier_config *config, tare_memory *memory,
                                     tare_snmp_notifier **notifier) {
    tare_snmp_usm *usm = agent->config.usm;
    bool has_login = config->user ? usm && !config->community && !config->version_1
                                  : tare_text(config->community).size - 1 < 255;
    if (!config->host.size || !has_login || (config->version_1 && config->informs)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_snmp_notifier *self =
        tare_memory_take(memory, TARE_SNMP_NOTIFIER_SIZE(agent->config.message_size));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self =
        (tare_snmp_notifier){.agent = agent, .config = *config, .message = (uint8_t *)(self + 1)};
    self->config.port = (uint16_t)TARE_DEFAULT(config->port, 162);
    self->config.timeout_ms = (uint32_t)TARE_DEFAULT(config->timeout_ms, 1000);
    self->config.tries = (uint32_t)TARE_DEFAULT(config->tries, 5);
    tare_task_init(&self->task, tare_loop_scheduler(agent->loop), run);
    tare_timer_init(&self->timer, &self->task);
    uint32_t ids[2] = {0};
    tare_status status = config->informs
                             ? tare_random_fill(tare_loop_random(agent->loop), ids, sizeof ids)
                             : TARE_OK;
    self->request_id = (int32_t)(ids[0] >> 1);
    self->message_id = (int32_t)(ids[1] >> 1);
    if (status == TARE_OK && config->user &&
        (status = usm->security->localise(config->user, &usm->engine, &self->keys)) == TARE_OK) {
        self->user = *config->user;
        self->config.user = &self->user;
    }
    if (status == TARE_OK) {
        *notifier = self;
    }
    return status;
}

void tare_snmp_notifier_stop(tare_snmp_notifier *notifier) {
    release(notifier);
    tare_task_cancel(&notifier->task);
    tare_wipe(&notifier->keys, sizeof notifier->keys);
    tare_wipe(&notifier->user, sizeof notifier->user);
}
