/* Takes requests one at a time: checks who asks, has the reply made, and sends it. */
#include "snmp_agent.h"

enum { RECEIVING, DECRYPTING, ANSWERING, SEALING, SENDING };

#define DEFAULT_MESSAGE_SIZE 1472
#define SMALLEST_MESSAGE_SIZE 484
#define DEFAULT_BULK_FACTOR 8

_Static_assert(sizeof(tare_snmp_agent) + 4 * sizeof(void *) + 2 + TARE_ALIGNMENT <=
                   TARE_SNMP_SIZE(0, 1),
               "the size macro covers the agent");

static bool is_community(tare_slice given, const char *community) {
    tare_slice right = tare_text(community);
    return community && given.size == right.size &&
           tare_secret_equal(given.data, right.data, right.size);
}

static bool is_request(const snmp_request *request) {
    uint8_t type = request->pdu.type;
    return type == SNMP_GET || type == SNMP_GET_NEXT || type == SNMP_SET ||
           (type == SNMP_GET_BULK && request->version != SNMP_V1);
}

/* This and the stages below return the next stage. */
static uint8_t accept_request(tare_snmp_agent *agent) {
    agent->request.bindings = tare_reader_of(agent->request.pdu.bindings);
    tare_snmp_begin_reply(agent, 0, 0);
    return ANSWERING;
}

static uint8_t drop(uint32_t *counter) {
    ++*counter;
    return RECEIVING;
}

static uint8_t open_message(tare_snmp_agent *agent) {
    snmp_request *request = &agent->request;
    const tare_snmp_config *config = &agent->config;
    tare_reader outer = tare_reader_of(agent->datagram.data);
    tare_reader message = tare_ber_enter(&outer, TARE_DER_SEQUENCE);
    *request = (snmp_request){
        .version = (int)tare_ber_read_integer(&message, TARE_DER_INTEGER, 0, INT16_MAX)};
    if (message.status != TARE_OK) {
        return drop(&agent->counters.malformed);
    }
    if (request->version == SNMP_V3 && config->usm) {
        tare_span whole = tare_span_of(agent->input, agent->datagram.data.size);
        return config->usm->security->open(config->usm, whole, &agent->envelope) == TARE_OK
                   ? DECRYPTING
                   : drop(&agent->counters.malformed);
    }
    if (request->version > SNMP_V2C || (!config->community && !config->write_community)) {
        return drop(&agent->counters.bad_versions);
    }
    request->community = tare_ber_read(&message, TARE_DER_OCTET_STRING);
    tare_snmp_read_pdu(&message, &request->pdu);
    tare_der_leave(&outer, &message);
    if (tare_reader_finish(&outer) != TARE_OK || !is_request(request)) {
        return drop(&agent->counters.malformed);
    }
    request->writes = is_community(request->community, config->write_community);
    if (!is_community(request->community, config->community) && !request->writes) {
        return drop(&agent->counters.bad_logins);
    }
    return accept_request(agent);
}

static uint8_t decrypt(tare_snmp_agent *agent) {
    snmp_request *request = &agent->request;
    snmp_envelope *envelope = &agent->envelope;
    tare_snmp_usm *usm = agent->config.usm;
    tare_status status = usm->security->read(usm, envelope, &request->pdu, &agent->task);
    if (status != TARE_OK) {
        return status == TARE_AGAIN ? DECRYPTING : drop(&agent->counters.malformed);
    }
    /* RFC 3412 section 6.4: the flag counts only where the PDU cannot be read. */
    bool confirmed = request->pdu.type ? is_request(request) || request->pdu.type == SNMP_INFORM
                                       : envelope->flags & SNMP_REPORTABLE;
    envelope->flags &= SNMP_AUTHENTICATED | SNMP_ENCRYPTED;
    if (!confirmed) {
        return drop(envelope->refusal ? &agent->counters.bad_logins : &agent->counters.malformed);
    }
    if (envelope->refusal) {
        /* Every manager begins by asking for the engine's id. */
        agent->counters.bad_logins += envelope->refusal != SNMP_UNKNOWN_ENGINE;
        agent->output =
            (snmp_output){.writer = tare_writer_of(agent->reply, agent->config.message_size)};
        usm->security->report(usm, envelope, request->pdu.id, &agent->output);
        return SEALING;
    }
    if (envelope->flags != envelope->keys->level) {
        agent->counters.denied++;
        tare_snmp_refuse(agent, SNMP_NOT_AUTHORIZED, 0);
        return SEALING;
    }
    request->writes = envelope->keys->writes;
    return accept_request(agent);
}

static uint8_t seal(tare_snmp_agent *agent) {
    tare_status status;
    if (agent->request.version == SNMP_V3) {
        status = agent->config.usm->security->seal(&agent->envelope, &agent->output, &agent->task);
    } else {
        tare_snmp_close(&agent->output, 0);
        status = agent->output.writer.status;
    }
    agent->datagram.data = tare_written(&agent->output.writer);
    return status == TARE_OK      ? SENDING
           : status == TARE_AGAIN ? SEALING
                                  : drop(&agent->counters.dropped);
}

/* Whether to go on at once. */
static bool receive(tare_snmp_agent *agent) {
    tare_span buffer = tare_span_of(agent->input, agent->config.message_size);
    tare_status status = tare_endpoint_receive(agent->endpoint, buffer, &agent->datagram);
    agent->counters.received += status == TARE_OK || status == TARE_ERROR_SPACE;
    agent->counters.malformed += status == TARE_ERROR_SPACE;
    if (status == TARE_OK) {
        agent->stage = open_message(agent);
    }
    return status != TARE_AGAIN;
}

static void run(tare_task *task) {
    tare_snmp_agent *agent = TARE_CONTAINER(task, tare_snmp_agent, task);
    for (;;) {
        uint8_t stage = agent->stage;
        switch (stage) {
        case RECEIVING:
            if (tare_task_yields(task) || !receive(agent)) {
                return;
            }
            continue;
        case DECRYPTING:
            agent->stage = decrypt(agent);
            break;
        case ANSWERING:
            agent->stage = tare_snmp_answer(agent) ? SEALING : ANSWERING;
            break;
        case SEALING:
            agent->stage = seal(agent);
            break;
        default:
            if (tare_endpoint_send(agent->endpoint, &agent->datagram) != TARE_AGAIN) {
                agent->stage = RECEIVING;
            }
        }
        if (agent->stage == stage) {
            return;
        }
    }
}

size_t tare_snmp_size(const tare_snmp_config *config) {
    return TARE_SNMP_SIZE(config->table_count, config->message_size);
}

static bool is_empty(const char *community) {
    return community && !*community;
}

tare_status tare_snmp_start(tare_loop *loop, const tare_snmp_config *config, tare_address *address,
                            tare_memory *memory, tare_snmp_agent **agent) {
    size_t message_size = TARE_DEFAULT(config->message_size, DEFAULT_MESSAGE_SIZE);
    if (message_size < SMALLEST_MESSAGE_SIZE || config->table_count > UINT16_MAX ||
        is_empty(config->community) || is_empty(config->write_community) ||
        (address && !config->community && !config->write_community && !config->usm)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_snmp_agent *self = tare_memory_take(memory, tare_snmp_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self = (tare_snmp_agent){.loop = loop, .config = *config, .event.task = &self->task};
    self->config.message_size = (uint16_t)message_size;
    self->config.bulk_factor = (uint16_t)TARE_DEFAULT(config->bulk_factor, DEFAULT_BULK_FACTOR);
    self->tables = (const tare_snmp_table **)(void *)(self + 1);
    self->input = (uint8_t *)(self->tables + config->table_count + 4);
    self->reply = self->input + message_size;
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    self->started = tare_task_now(&self->task);
    if (config->usm) {
        config->usm->message_size = (uint32_t)message_size;
    }
    tare_status status = tare_snmp_list_tables(self);
    if (status == TARE_OK && address) {
        status = tare_endpoint_open(loop, address, &self->task, &self->endpoint);
        *address = status == TARE_OK ? self->endpoint->address : *address;
    }
    if (status == TARE_OK) {
        *agent = self;
    }
    return status;
}

void tare_snmp_stop(tare_snmp_agent *agent) {
    tare_snmp_usm *usm = agent->config.usm;
    if (agent->request.waiting) {
        tare_snmp_change(agent, TARE_SNMP_CANCEL);
    }
    if (agent->endpoint) {
        tare_endpoint_close(agent->endpoint);
    }
    if (usm) {
        tare_wipe(usm->users, usm->user_count * sizeof *usm->users);
    }
    tare_task_cancel(&agent->task);
    tare_wipe(agent->input, 2 * (size_t)agent->config.message_size);
}

const tare_snmp_counters *tare_snmp_count(const tare_snmp_agent *agent) {
    return &agent->counters;
}
