/* Writes the layers between the transport and the PDU. */
#include "mms_wire.h"

#include <string.h>
#include <tare/mms_server.h>

#define ACSE_SYNTAX "\x52\1\0\1"
#define MMS_SYNTAX "\x28\xca\x22\2\1"
#define MMS_APPLICATION "\x28\xca\x22\2\3"
#define BER_SYNTAX "\x51\1"

/* Arrays, structures, named variables and named lists. */
#define PARAMETERS 0xe1
/* Status, GetNameList, Identify, Read, Write, the attributes of variables and of lists, Conclude
 * and Cancel. */
#define SERVICES "\x82\x0c\3\xee\x08\0\0\0\0\0\0\0\0\x18"
/* Requests wait in the stream, so this costs nothing. */
#define OUTSTANDING 5
/* So many results keep the answer within the one byte of the session's length. */
#define MOST_CONTEXTS 8
#define SMALLEST_PEER_PDU 128

enum { CALLED = 52, SESSION_DATA = 193 };

typedef struct nest {
    tare_writer *writer;
    size_t marks[10];
    size_t depth;
} nest;

static void enter(nest *self, const char *tags) {
    for (; *tags; tags++) {
        self->marks[self->depth++] = tare_der_open(self->writer, (uint8_t)*tags);
    }
}

static void leave(nest *self, size_t count) {
    for (; count; count--) {
        tare_der_close(self->writer, self->marks[--self->depth]);
    }
}

typedef struct initiation {
    uint32_t pdu_size, calling, called, nesting;
    uint8_t parameters;
} initiation;

static void write_initiation(nest *self, bool asks, uint32_t context, const initiation *offer) {
    tare_writer *writer = self->writer;
    enter(self, "\xbe\x28");
    tare_ber_write_integer(writer, TARE_DER_INTEGER, context);
    enter(self, asks ? "\xa0\xa8" : "\xa0\xa9");
    tare_ber_write_integer(writer, MMS_PRIMITIVE, offer->pdu_size);
    tare_ber_write_integer(writer, MMS_PRIMITIVE + 1, offer->calling);
    tare_ber_write_integer(writer, MMS_PRIMITIVE + 2, offer->called);
    tare_ber_write_integer(writer, MMS_PRIMITIVE + 3, offer->nesting);
    tare_write_bytes(writer, TARE_TEXT("\xa4\x16\x80\1\1\x81\3\5"));
    tare_write_be(writer, (uint32_t)offer->parameters << 8, 2);
    tare_write_bytes(writer, TARE_TEXT(SERVICES));
    leave(self, self->depth);
}

/* Up to the parameters of the presentation's normal mode. The session is full duplex. */
static void open_session(nest *self, uint8_t session, uint8_t version, tare_slice selector,
                         size_t lengths[2]) {
    tare_writer *writer = self->writer;
    tare_write_u8(writer, session);
    lengths[0] = tare_write_open(writer, 1);
    tare_write_bytes(writer, TARE_TEXT("\5\6\x13\1\0\x16\1"));
    tare_write_u8(writer, version);
    tare_write_bytes(writer, TARE_TEXT("\x14\2\0\2"));
    if (session == TARE_MMS_CONNECT) {
        tare_write_bytes(writer, TARE_TEXT("\x33\2\0\1"));
    }
    if (selector.size) {
        tare_write_u8(writer, CALLED);
        tare_write_prefixed(writer, selector, 1);
    }
    tare_write_u8(writer, SESSION_DATA);
    lengths[1] = tare_write_open(writer, 1);
    enter(self, "\x31");
    tare_write_bytes(writer, TARE_TEXT("\xa0\3\x80\1\1"));
    enter(self, "\xa2");
}

static void open_acse(nest *self, bool asks, uint32_t context) {
    enter(self, "\x61\x30");
    tare_ber_write_integer(self->writer, TARE_DER_INTEGER, context);
    enter(self, asks ? "\xa0\x60" : "\xa0\x61");
    tare_write_bytes(self->writer, TARE_TEXT("\xa1\7\6\5" MMS_APPLICATION));
}

void tare_mms_write_connect(tare_writer *writer, tare_slice session, tare_slice presentation,
                            uint32_t pdu_size) {
    nest self = {.writer = writer};
    size_t lengths[2];
    open_session(&self, TARE_MMS_CONNECT, 2, session, lengths);
    tare_write_bytes(writer, TARE_TEXT("\x81\4\0\0\0\1"));
    tare_der_write(writer, MMS_PRIMITIVE + 2, presentation);
    tare_write_bytes(writer, TARE_TEXT("\xa4\x23"
                                       "\x30\x0f\2\1\1\6\4" ACSE_SYNTAX "\x30\4\6\2" BER_SYNTAX
                                       "\x30\x10\2\1\3\6\5" MMS_SYNTAX "\x30\4\6\2" BER_SYNTAX));
    open_acse(&self, true, 1);
    /* The customary titles, 1.1.1.999.1 and 1.1.1.999, each with the qualifier 12. */
    tare_write_bytes(writer, TARE_TEXT("\xa2\7\6\5\x29\1\x87\x67\1\xa3\3\2\1\x0c"
                                       "\xa6\6\6\4\x29\1\x87\x67\xa7\3\2\1\x0c"));
    write_initiation(
        &self, true, 3,
        &(initiation){pdu_size, OUTSTANDING, OUTSTANDING, TARE_MMS_DEPTH_LIMIT, PARAMETERS});
    tare_write_close(writer, lengths[1], 1);
    tare_write_close(writer, lengths[0], 1);
}

static bool has_ber(tare_reader syntaxes) {
    while (syntaxes.rest.size) {
        if (tare_slice_equal(tare_mms_expect(&syntaxes, TARE_DER_OID), TARE_TEXT(BER_SYNTAX))) {
            return true;
        }
    }
    return false;
}

/* Accepts the first context of ACSE and the first of MMS, and gives a result for each. */
static bool answer_contexts(tare_writer *writer, tare_slice proposed, mms_terms *terms) {
    tare_reader list = tare_reader_of(proposed);
    terms->acse = terms->mms = 0;
    for (size_t count = 0; list.rest.size && count < MOST_CONTEXTS; count++) {
        tare_reader item = tare_reader_of(tare_mms_expect(&list, TARE_DER_SEQUENCE));
        uint32_t number = tare_mms_number(&item, tare_mms_expect(&item, TARE_DER_INTEGER));
        tare_slice syntax = tare_mms_expect(&item, TARE_DER_OID);
        uint32_t *context = tare_slice_equal(syntax, TARE_TEXT(ACSE_SYNTAX))  ? &terms->acse
                            : tare_slice_equal(syntax, TARE_TEXT(MMS_SYNTAX)) ? &terms->mms
                                                                              : NULL;
        if (context && !*context && number <= INT32_MAX &&
            has_ber(tare_mms_enter(&item, TARE_DER_SEQUENCE))) {
            *context = number;
            tare_write_bytes(writer, TARE_TEXT("\x30\7\x80\1\0\x81\2" BER_SYNTAX));
        } else {
            tare_write_bytes(writer, TARE_TEXT("\x30\6\x80\1\2\x82\1"));
            tare_write_u8(writer, context ? 2 : 1);
        }
        tare_reader_fail(&list, item.status);
    }
    return tare_reader_finish(&list) == TARE_OK && terms->acse && terms->mms;
}

static uint32_t at_most(tare_reader *proposal, unsigned number, uint32_t ours) {
    tare_reader field = tare_mms_enter(proposal, MMS_PRIMITIVE + number);
    uint32_t theirs = mms_entered(&field) ? tare_mms_number(proposal, field.rest) : ours;
    return theirs < ours ? theirs : ours;
}

static bool negotiate(tare_slice body, initiation *agreed) {
    tare_reader proposal = tare_reader_of(body);
    agreed->pdu_size = at_most(&proposal, 0, agreed->pdu_size);
    agreed->calling = at_most(&proposal, 1, OUTSTANDING);
    agreed->called = at_most(&proposal, 2, OUTSTANDING);
    agreed->nesting = at_most(&proposal, 3, TARE_MMS_DEPTH_LIMIT);
    tare_reader detail = tare_mms_enter(&proposal, MMS_CONSTRUCTED + 4);
    uint32_t version = at_most(&detail, 0, 1);
    tare_slice parameters = tare_mms_expect(&detail, MMS_PRIMITIVE + 1);
    agreed->parameters = parameters.size > 1 ? parameters.data[1] & PARAMETERS : 0;
    return detail.status == TARE_OK && version && agreed->pdu_size >= SMALLEST_PEER_PDU;
}

bool tare_mms_answer_connect(tare_writer *writer, const tare_mms_message *connect,
                             mms_terms *terms) {
    nest self = {.writer = writer};
    tare_writer before = *writer;
    initiation agreed = {.pdu_size = terms->pdu_size};
    size_t lengths[2];
    open_session(&self, TARE_MMS_ACCEPT, connect->versions & 2 ? 2 : 1, connect->session_selector,
                 lengths);
    if (connect->presentation_selector.size) {
        tare_der_write(writer, MMS_PRIMITIVE + 3, connect->presentation_selector);
    }
    enter(&self, "\xa5");
    bool good = answer_contexts(writer, connect->contexts, terms) &&
                connect->context == terms->acse && connect->pdu == TARE_MMS_INITIATE &&
                tare_slice_equal(connect->application, TARE_TEXT(MMS_APPLICATION)) &&
                connect->session_selector.size <= MMS_SELECTOR_LIMIT &&
                connect->presentation_selector.size <= MMS_SELECTOR_LIMIT &&
                negotiate(connect->body, &agreed);
    if (!good) {
        /* The transport is released, and the user gives no reason. */
        *writer = before;
        tare_write_bytes(writer, TARE_TEXT("\x0c\6\x11\1\1\x32\1\0"));
        return false;
    }
    leave(&self, 1);
    open_acse(&self, false, terms->acse);
    tare_write_bytes(writer, TARE_TEXT("\xa2\3\2\1\0\xa3\5\xa1\3\2\1\0"));
    write_initiation(&self, false, terms->mms, &agreed);
    tare_write_close(writer, lengths[1], 1);
    tare_write_close(writer, lengths[0], 1);
    terms->pdu_size = agreed.pdu_size;
    return true;
}

void tare_mms_write_release(tare_writer *writer, uint8_t session, uint32_t context) {
    nest self = {.writer = writer};
    /* Lengths this short are alike in the session layer and in BER. */
    enter(&self, session == TARE_MMS_FINISH ? "\x09\xc1\x61\x30" : "\x0a\xc1\x61\x30");
    tare_ber_write_integer(writer, TARE_DER_INTEGER, context);
    enter(&self, session == TARE_MMS_FINISH ? "\xa0\x62" : "\xa0\x63");
    tare_write_bytes(writer, TARE_TEXT("\x80\1\0"));
    leave(&self, self.depth);
}

static uint8_t *put_head(uint8_t *at, const uint8_t *end, uint8_t tag) {
    size_t size = (size_t)(end - at);
    *--at = (uint8_t)size;
    if (size > 0xff) {
        *--at = (uint8_t)(size >> 8);
    }
    if (size > 0x7f) {
        *--at = size > 0xff ? 0x82 : 0x81;
    }
    *--at = tag;
    return at;
}

/* Backwards, so that the PDU is not moved. */
tare_span tare_mms_wrap(tare_span pdu, uint32_t context) {
    const uint8_t *end = pdu.data + pdu.size;
    uint8_t *value = put_head(pdu.data, end, MMS_CONSTRUCTED), *at = value;
    do {
        *--at = (uint8_t)context;
        context >>= 8;
    } while (context || *at >= 0x80);
    at = put_head(at, value, TARE_DER_INTEGER);
    at = put_head(put_head(at, end, TARE_DER_SEQUENCE), end, MMS_USER_DATA) - 4;
    memcpy(at, (const uint8_t[]){TARE_MMS_TRANSFER, 0, TARE_MMS_TRANSFER, 0}, 4);
    return tare_span_of(at, (size_t)(end - at));
}
