/* The server's answer to each PDU. */
#include "mms_serving.h"

/* A negative answer: the PDU, the class of error or the kind of reject, and the code. */
#define REFUSAL(pdu, cause, code) ((pdu) << 16 | (cause) << 8 | (code))
enum {
    ANSWERED = 0,
    TOO_LARGE = REFUSAL(TARE_MMS_ERROR, 4, 3),
    ACCESS_UNSUPPORTED = REFUSAL(TARE_MMS_ERROR, 7, 1),
    NO_SUCH_OBJECT = REFUSAL(TARE_MMS_ERROR, 7, 2),
    NOTHING_TO_CANCEL = REFUSAL(TARE_MMS_CANCEL_ERROR, 10, 1),
    UNKNOWN_SERVICE = REFUSAL(TARE_MMS_REJECT, 1, 1),
    UNKNOWN_MODIFIER = REFUSAL(TARE_MMS_REJECT, 1, 2),
    INVALID_ARGUMENT = REFUSAL(TARE_MMS_REJECT, 1, 4),
    UNKNOWN_PDU = REFUSAL(TARE_MMS_REJECT, 5, 0),
    INVALID_PDU = REFUSAL(TARE_MMS_REJECT, 5, 1)
};

/* After a list of names: the flag that more follow, and three lengths that may grow. */
#define LIST_END (3 + 3 * 2)

static void refuse(tare_writer *reply, const tare_mms_message *message, uint32_t refusal) {
    uint32_t pdu = refusal >> 16;
    size_t mark = tare_der_open(reply, MMS_CONSTRUCTED + pdu);
    if (message->has_invoke) {
        tare_ber_write_integer(reply, MMS_PRIMITIVE, message->invoke);
    }
    if (pdu != TARE_MMS_REJECT) {
        tare_write_be(reply, pdu == TARE_MMS_ERROR ? 0xa205a003 : 0xa105a003, 4);
    }
    tare_ber_write_integer(reply, MMS_PRIMITIVE + (refusal >> 8 & 0xff), refusal & 0xff);
    tare_der_close(reply, mark);
}

static void write_failure(tare_mms_server *server, tare_writer *reply, int failure) {
    server->counters.rejected++;
    tare_ber_write_integer(reply, MMS_PRIMITIVE + TARE_MMS_FAILURE, failure);
}

static tare_slice read_key(tare_reader *reader, mms_key *key) {
    tare_slice device, name = tare_mms_read_name(reader, &device);
    return tare_mms_key(key, device, name);
}

/* One of a list of variables. Only whole ones, by name, are served. Gives a DataAccessError. */
static int read_variable(const mms_model *model, tare_reader *list, mms_node *node) {
    tare_reader item = tare_reader_of(tare_mms_expect(list, TARE_DER_SEQUENCE));
    tare_mms_element specification = tare_mms_read_element(&item);
    tare_reader_fail(list, item.status);
    if (specification.tag != MMS_CONSTRUCTED || item.rest.size) {
        return MMS_UNSUPPORTED;
    }
    mms_key key;
    tare_reader name = tare_reader_of(specification.content);
    bool found = tare_mms_find(model, read_key(&name, &key), node);
    tare_der_leave(list, &name);
    return found ? MMS_SUCCESS : MMS_NON_EXISTENT;
}

static uint32_t get_name_list(const mms_model *model, tare_reader *request, tare_writer *reply) {
    tare_reader choice = tare_reader_of(tare_mms_expect(request, MMS_CONSTRUCTED));
    tare_mms_element category = tare_mms_read_element(&choice);
    uint32_t number = tare_mms_number(request, category.content);
    choice = tare_reader_of(tare_mms_expect(request, MMS_CONSTRUCTED + 1));
    tare_mms_element scope = tare_mms_read_element(&choice);
    tare_slice after = tare_mms_enter(request, MMS_PRIMITIVE + 2).rest;
    tare_der_leave(request, &choice);
    tare_der_require(request, after.size <= TARE_MMS_NAME_LIMIT);
    if (scope.number == 1 && !tare_mms_has_device(model, scope.content)) {
        return NO_SUCH_OBJECT;
    }
    size_t mark = tare_der_open(reply, MMS_CONSTRUCTED);
    bool more = category.tag == MMS_PRIMITIVE && scope.number <= 1 &&
                tare_mms_list(model, reply, LIST_END, number, scope.content, after);
    tare_der_close(reply, mark);
    tare_write_be(reply, more ? 0x8101ff : 0x810100, 3);
    return ANSWERED;
}

static uint32_t read_data_set(const mms_model *model, tare_reader *name, tare_writer *reply) {
    mms_key key;
    mms_node node;
    const tare_mms_data_set *set = tare_mms_find_data_set(model, read_key(name, &key));
    for (uint32_t i = 0; set && i < set->count && reply->status == TARE_OK; i++) {
        if (tare_mms_find(model, tare_text(set->members[i]), &node)) {
            tare_mms_write_values(model, reply, &node);
        }
    }
    return set ? ANSWERED : NO_SUCH_OBJECT;
}

static uint32_t read_variables(tare_mms_server *server, tare_reader *request, tare_writer *reply) {
    tare_slice repeats = tare_mms_enter(request, MMS_PRIMITIVE).rest;
    tare_reader access = tare_reader_of(tare_mms_expect(request, MMS_CONSTRUCTED + 1));
    if (repeats.size && repeats.data[0]) {
        tare_der_write(reply, MMS_CONSTRUCTED, access.rest);
    }
    tare_mms_element choice = tare_mms_read_element(&access);
    tare_reader list = tare_reader_of(choice.content);
    size_t mark = tare_der_open(reply, MMS_CONSTRUCTED + 1);
    uint32_t outcome =
        choice.tag == MMS_CONSTRUCTED + 1 ? read_data_set(&server->model, &list, reply) : ANSWERED;
    while (choice.tag == MMS_CONSTRUCTED && list.rest.size) {
        mms_node node;
        int result = read_variable(&server->model, &list, &node);
        if (result == MMS_SUCCESS) {
            tare_mms_write_values(&server->model, reply, &node);
        } else {
            write_failure(server, reply, result);
        }
    }
    tare_der_close(reply, mark);
    tare_der_require(request, (choice.tag & 0xfe) == MMS_CONSTRUCTED);
    tare_der_leave(request, &access);
    tare_der_leave(request, &list);
    return outcome;
}

/* Nothing is written unless the whole request is well formed, and its answer will fit. */
static uint32_t begin_write(mms_connection *connection, tare_reader *request) {
    mms_exchange *exchange = &connection->exchange;
    tare_mms_element choice = tare_mms_read_element(request);
    tare_reader variables = exchange->variables = tare_reader_of(choice.content);
    tare_reader data = exchange->data = tare_reader_of(tare_mms_expect(request, MMS_CONSTRUCTED));
    if (choice.tag != MMS_CONSTRUCTED) {
        return choice.tag == MMS_CONSTRUCTED + 1 ? ACCESS_UNSUPPORTED : INVALID_ARGUMENT;
    }
    size_t size = exchange->reply.size + 2 * sizeof(uint16_t);
    for (mms_node node; variables.rest.size; size += 3) {
        read_variable(&connection->server->model, &variables, &node);
        tare_mms_read_element(&data);
    }
    tare_der_leave(request, &variables);
    tare_der_leave(request, &data);
    return size > exchange->reply.capacity ? TOO_LARGE : ANSWERED;
}

static int failure_of(tare_status status) {
    switch (status) {
    case TARE_OK:
    case TARE_AGAIN:
        return MMS_SUCCESS;
    case TARE_ERROR_READ_ONLY:
    case TARE_ERROR_DENIED:
    case TARE_ERROR_REJECTED:
        return MMS_DENIED;
    case TARE_ERROR_RANGE:
    case TARE_ERROR_LIMIT:
    case TARE_ERROR_ENCODING:
        return MMS_VALUE_INVALID;
    default:
        return MMS_UNAVAILABLE;
    }
}

static int write_next(mms_connection *connection) {
    mms_exchange *exchange = &connection->exchange;
    const mms_model *model = &connection->server->model;
    mms_node node;
    uint32_t point;
    tare_value value;
    int result = read_variable(model, &exchange->variables, &node);
    if (result != MMS_SUCCESS) {
        tare_mms_read_element(&exchange->data);
        return result;
    }
    if ((result = tare_mms_match(model, &exchange->data, &node, &point, &value)) != MMS_SUCCESS) {
        return result;
    }
    tare_status status = tare_points_write(model->config.points, &exchange->command, point, value,
                                           &connection->task);
    exchange->waiting = status == TARE_AGAIN;
    return failure_of(status);
}

static void close_response(mms_exchange *exchange) {
    tare_der_close(&exchange->reply, exchange->marks[1]);
    tare_der_close(&exchange->reply, exchange->marks[0]);
}

void tare_mms_resume(mms_connection *connection) {
    mms_exchange *exchange = &connection->exchange;
    while (exchange->waiting || exchange->variables.rest.size) {
        int result;
        if (exchange->waiting) {
            tare_status status = tare_point_command_result(&exchange->command);
            exchange->waiting = status == TARE_AGAIN;
            result = failure_of(status);
        } else {
            result = write_next(connection);
        }
        if (exchange->waiting) {
            return;
        }
        if (result == MMS_SUCCESS) {
            tare_write_be(&exchange->reply, 0x8100, 2);
        } else {
            write_failure(connection->server, &exchange->reply, result);
        }
    }
    close_response(exchange);
}

/* The answers to this and the next begin by saying that the object cannot be deleted. */
static uint32_t get_type(const mms_model *model, tare_reader *request, tare_writer *reply) {
    tare_mms_element choice = tare_mms_read_element(request);
    tare_reader name = tare_reader_of(choice.content);
    mms_key key;
    mms_node node;
    if (choice.tag != MMS_CONSTRUCTED) {
        return ACCESS_UNSUPPORTED;
    }
    bool found = tare_mms_find(model, read_key(&name, &key), &node);
    tare_der_leave(request, &name);
    if (!found) {
        return NO_SUCH_OBJECT;
    }
    tare_write_be(reply, 0x800100, 3);
    size_t mark = tare_der_open(reply, MMS_CONSTRUCTED + 2);
    tare_mms_write_type(model, reply, &node);
    tare_der_close(reply, mark);
    return ANSWERED;
}

static uint32_t get_members(const mms_model *model, tare_reader *request, tare_writer *reply) {
    mms_key key;
    const tare_mms_data_set *set = tare_mms_find_data_set(model, read_key(request, &key));
    tare_write_be(reply, 0x800100, 3);
    size_t list = tare_der_open(reply, MMS_CONSTRUCTED + 1);
    for (uint32_t i = 0; set && i < set->count && reply->status == TARE_OK; i++) {
        tare_slice name = tare_text(set->members[i]), device = tare_slice_split(&name, '/');
        size_t item = tare_der_open(reply, TARE_DER_SEQUENCE);
        size_t specification = tare_der_open(reply, MMS_CONSTRUCTED);
        tare_mms_write_name(reply, device, name);
        tare_der_close(reply, specification);
        tare_der_close(reply, item);
    }
    tare_der_close(reply, list);
    return set ? ANSWERED : NO_SUCH_OBJECT;
}

static uint32_t serve(mms_connection *connection, uint32_t service, tare_reader *request) {
    const mms_model *model = &connection->server->model;
    tare_writer *reply = &connection->exchange.reply;
    switch (service) {
    case TARE_MMS_STATUS:
        tare_read_u8(request);
        /* Changes of state are allowed, and the device is operational. */
        tare_write_bytes(reply, TARE_TEXT("\x80\1\0\x81\1\0"));
        return ANSWERED;
    case TARE_MMS_GET_NAME_LIST:
        return get_name_list(model, request, reply);
    case TARE_MMS_IDENTIFY:
        tare_der_write(reply, MMS_PRIMITIVE, tare_text(model->config.vendor));
        tare_der_write(reply, MMS_PRIMITIVE + 1, tare_text(model->config.model));
        tare_der_write(reply, MMS_PRIMITIVE + 2, tare_text(model->config.revision));
        return ANSWERED;
    case TARE_MMS_READ:
        return read_variables(connection->server, request, reply);
    case TARE_MMS_WRITE:
        return begin_write(connection, request);
    case TARE_MMS_GET_TYPE:
        return get_type(model, request, reply);
    case TARE_MMS_GET_MEMBERS:
        return get_members(model, request, reply);
    default:
        return UNKNOWN_SERVICE;
    }
}

static uint32_t respond(mms_connection *connection, const tare_mms_message *message) {
    mms_exchange *exchange = &connection->exchange;
    tare_writer *reply = &exchange->reply;
    tare_reader request = tare_reader_of(message->body);
    connection->server->counters.requests++;
    exchange->marks[0] = tare_der_open(reply, MMS_CONSTRUCTED + TARE_MMS_RESPONSE);
    tare_ber_write_integer(reply, TARE_DER_INTEGER, message->invoke);
    exchange->marks[1] = tare_der_open(reply, MMS_CONSTRUCTED + (message->service & 0x1f));
    uint32_t outcome =
        message->modified ? UNKNOWN_MODIFIER : serve(connection, message->service, &request);
    if (outcome >> 16 != TARE_MMS_REJECT && tare_reader_finish(&request) != TARE_OK) {
        return INVALID_ARGUMENT;
    }
    if (outcome != ANSWERED) {
        return outcome;
    }
    if (message->service == TARE_MMS_WRITE) {
        tare_mms_resume(connection);
    } else {
        close_response(exchange);
    }
    return reply->status == TARE_OK ? ANSWERED : TOO_LARGE;
}

void tare_mms_answer(mms_connection *connection, const tare_mms_message *message,
                     tare_status parsed) {
    tare_writer *reply = &connection->exchange.reply, fresh = *reply;
    uint32_t outcome = ANSWERED, rejected = connection->server->counters.rejected;
    if (message->pdu == TARE_MMS_REJECT) {
        return;
    }
    if (parsed != TARE_OK) {
        outcome = INVALID_PDU;
    } else if (message->pdu == TARE_MMS_REQUEST) {
        outcome = respond(connection, message);
    } else if (message->pdu == TARE_MMS_CONCLUDE) {
        tare_der_write(reply, MMS_PRIMITIVE + TARE_MMS_CONCLUDED, TARE_TEXT(""));
    } else {
        /* Requests are answered in order, so none is left by the time that a cancel is read. */
        outcome = message->pdu == TARE_MMS_CANCEL ? NOTHING_TO_CANCEL : UNKNOWN_PDU;
    }
    if (outcome != ANSWERED) {
        connection->server->counters.rejected = rejected + 1;
        tare_task_spend(&connection->task, reply->size);
        *reply = fresh;
        refuse(reply, message, outcome);
    }
}
