/* Reads a message down through the session (X.225), presentation (X.226), ACSE (X.227) and PDU. */
#include "mms_wire.h"

enum { CONNECT_ITEM = 5, VERSIONS = 22, REASON = 50, CALLED = 52, DATA = 193, LONG_DATA = 194 };
enum { AARQ = 0x60, AARE = 0x61, EXTERNAL = 0x28, USER_INFORMATION = 0xbe };

static tare_slice read_unit(tare_reader *reader, uint8_t *code) {
    *code = tare_read_u8(reader);
    size_t size = tare_read_u8(reader);
    return tare_read_bytes(reader, size == 255 ? tare_read_be(reader, 2) : size);
}

/* Gives the user's data. */
static tare_slice read_session(tare_reader *reader, tare_mms_message *message) {
    /* Data follows an SPDU that gives tokens, which has the same code as its own. */
    if (tare_read_if(reader, TARE_TEXT("\1\0\1\0"))) {
        message->session = TARE_MMS_TRANSFER;
        return reader->rest;
    }
    tare_reader parameters = tare_reader_of(read_unit(reader, &message->session));
    tare_slice data = {0};
    uint8_t code;
    if (message->session == TARE_MMS_TRANSFER) {
        read_unit(reader, &code);
        tare_der_require(reader, code == TARE_MMS_TRANSFER);
        return reader->rest;
    }
    while (parameters.rest.size) {
        tare_reader value = tare_reader_of(read_unit(&parameters, &code));
        if (code == DATA || code == LONG_DATA || code == REASON) {
            data = tare_slice_after(value.rest, code == REASON);
        } else if (code == CALLED) {
            message->session_selector = value.rest;
        }
        for (bool group = code == CONNECT_ITEM; group && value.rest.size;) {
            tare_slice item = read_unit(&value, &code);
            message->versions = code == VERSIONS && item.size ? item.data[0] : message->versions;
        }
        tare_reader_fail(&parameters, value.status);
    }
    tare_der_leave(reader, &parameters);
    return data;
}

/* Passes over others, whose order in a set is free. The cursor has failed if there is none. */
static tare_reader find(tare_reader within, unsigned tag) {
    while (within.rest.size && !tare_der_next_is(&within, tag)) {
        tare_mms_read_element(&within);
    }
    return tare_mms_enter(&within, tag);
}

/* A PDV list and an EXTERNAL are alike: perhaps a syntax, a context, and the value. */
static tare_reader read_value(tare_reader outer, unsigned tag, uint32_t *context) {
    tare_reader fields = tare_mms_enter(&outer, tag);
    tare_mms_enter(&fields, TARE_DER_OID);
    tare_reader number = tare_mms_enter(&fields, TARE_DER_INTEGER);
    *context = mms_entered(&number) ? tare_mms_number(&fields, number.rest) : 0;
    tare_mms_element value = tare_mms_read_element(&fields);
    bool good = (value.tag == MMS_CONSTRUCTED || value.tag == MMS_PRIMITIVE + 1) &&
                fields.status == TARE_OK && !outer.rest.size;
    return good ? tare_reader_of(value.content) : (tare_reader){.status = TARE_ERROR_SYNTAX};
}

/* Gives the PDU, which a refusal may lack. */
static tare_reader read_association(tare_reader reader, tare_mms_message *message) {
    bool asks = message->session == TARE_MMS_CONNECT;
    tare_reader normal = message->session == TARE_MMS_REFUSE
                             ? tare_mms_enter(&reader, TARE_DER_SEQUENCE)
                             : find(tare_mms_enter(&reader, TARE_DER_SET), MMS_CONSTRUCTED + 2);
    message->presentation_selector = find(normal, MMS_PRIMITIVE + (asks ? 2 : 3)).rest;
    message->contexts = find(normal, MMS_CONSTRUCTED + 4).rest;
    tare_reader data =
        read_value(find(normal, MMS_USER_DATA), TARE_DER_SEQUENCE, &message->context);
    tare_reader acse = tare_mms_enter(&data, asks ? AARQ : AARE);
    message->application = find(find(acse, MMS_CONSTRUCTED + 1), TARE_DER_OID).rest;
    if (!asks) {
        tare_slice result = find(find(acse, MMS_CONSTRUCTED + 2), TARE_DER_INTEGER).rest;
        message->result = tare_mms_number(&acse, result);
    }
    tare_reader information = find(acse, USER_INFORMATION);
    uint32_t context;
    return mms_entered(&information)
               ? read_value(information, EXTERNAL, &context)
               : (tare_reader){.status = message->session == TARE_MMS_REFUSE ? 0 : acse.status};
}

static void read_invoke(tare_reader *pdu, unsigned tag, tare_mms_message *message) {
    message->invoke = tare_mms_number(pdu, tare_mms_expect(pdu, tag));
    message->has_invoke = pdu->status == TARE_OK;
}

/* A choice whose tag is the class, and whose content the code. */
static void read_cause(tare_reader *pdu, tare_reader choice, tare_mms_message *message) {
    tare_mms_element cause = tare_mms_read_element(&choice);
    message->service = cause.number;
    message->code = tare_mms_number(pdu, cause.content);
}

static void read_service(tare_reader *pdu, tare_mms_message *message) {
    tare_mms_element service = tare_mms_read_element(pdu);
    tare_der_require(pdu, service.tag >> 6 == 2);
    message->service = service.number;
    message->body = service.content;
}

static tare_status read_pdu(tare_reader *reader, tare_mms_message *message) {
    tare_mms_element whole = tare_mms_read_element(reader);
    tare_reader pdu = {whole.content, tare_reader_finish(reader)};
    if (pdu.status != TARE_OK || whole.tag >> 6 != 2 || whole.number >= TARE_MMS_NO_PDU) {
        return TARE_ERROR_SYNTAX;
    }
    message->pdu = (uint8_t)whole.number;
    message->body = whole.content;
    switch (message->pdu) {
    case TARE_MMS_REQUEST:
    case TARE_MMS_RESPONSE:
        read_invoke(&pdu, TARE_DER_INTEGER, message);
        message->modified = tare_mms_enter(&pdu, TARE_DER_SEQUENCE).status == TARE_OK;
        read_service(&pdu, message);
        break;
    case TARE_MMS_UNCONFIRMED:
        read_service(&pdu, message);
        break;
    case TARE_MMS_ERROR:
    case TARE_MMS_CANCEL_ERROR:
        read_invoke(&pdu, MMS_PRIMITIVE, message);
        read_cause(&pdu,
                   find(find(pdu, MMS_CONSTRUCTED + (message->pdu == TARE_MMS_ERROR ? 2 : 1)),
                        MMS_CONSTRUCTED),
                   message);
        break;
    case TARE_MMS_INITIATE_ERROR:
    case TARE_MMS_CONCLUDE_ERROR:
        read_cause(&pdu, find(pdu, MMS_CONSTRUCTED), message);
        break;
    case TARE_MMS_REJECT:
        if (tare_der_next_is(&pdu, MMS_PRIMITIVE)) {
            read_invoke(&pdu, MMS_PRIMITIVE, message);
        }
        read_cause(&pdu, pdu, message);
        break;
    case TARE_MMS_CANCEL:
    case TARE_MMS_CANCELLED:
        message->invoke = tare_mms_number(&pdu, whole.content);
        message->has_invoke = pdu.status == TARE_OK;
        break;
    default:
        break;
    }
    return pdu.status == TARE_OK ? TARE_OK : TARE_ERROR_SYNTAX;
}

tare_status tare_mms_parse(tare_slice bytes, tare_mms_message *message) {
    tare_reader reader = tare_reader_of(bytes);
    *message = (tare_mms_message){.pdu = TARE_MMS_NO_PDU};
    tare_reader data = tare_reader_of(read_session(&reader, message));
    if (reader.status != TARE_OK) {
        return TARE_ERROR_PROTOCOL;
    }
    switch (message->session) {
    case TARE_MMS_TRANSFER:
        data =
            read_value(tare_mms_enter(&data, MMS_USER_DATA), TARE_DER_SEQUENCE, &message->context);
        return data.status == TARE_OK ? read_pdu(&data, message) : TARE_ERROR_PROTOCOL;
    case TARE_MMS_CONNECT:
    case TARE_MMS_ACCEPT:
    case TARE_MMS_REFUSE:
        data = read_association(data, message);
        return data.status != TARE_OK ? TARE_ERROR_PROTOCOL
               : data.rest.size       ? read_pdu(&data, message)
                                      : TARE_OK;
    case TARE_MMS_FINISH:
    case TARE_MMS_DISCONNECT:
    case TARE_MMS_ABORT:
        return TARE_OK;
    default:
        return TARE_ERROR_PROTOCOL;
    }
}
