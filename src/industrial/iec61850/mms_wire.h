/* What the server, the client and GOOSE share beyond the public codec. */
#ifndef TARE_MMS_WIRE_H
#define TARE_MMS_WIRE_H

#include "../../codec/ber.h"
#include <tare/mms.h>

enum {
    MMS_PRIMITIVE = 0x80, /* Add a tag's number to these two. */
    MMS_CONSTRUCTED = 0xa0,
    MMS_IDENTIFIER = 0x1a,
    MMS_USER_DATA = 0x61
};

/* The classes of objects. */
enum { MMS_VARIABLES = 0, MMS_DATA_SETS = 2, MMS_DEVICES = 9 };

#define MMS_LEAST_PDU 256
#define MMS_MOST_PDU 65000
#define MMS_SELECTOR_LIMIT 16

static inline bool mms_entered(const tare_reader *reader) {
    return reader->status == TARE_OK;
}

/* The content of the next element, which must have this first byte. */
tare_slice tare_mms_expect(tare_reader *reader, unsigned tag);

/* The content of an unsigned number of 32 bits. Some devices leave out its leading zero. */
uint32_t tare_mms_number(tare_reader *reader, tare_slice content);

/* An element of eight bytes, with the quality that goes with the time. Zero is not known. */
void tare_mms_write_time(tare_writer *writer, unsigned tag, int64_t time, uint8_t quality);
int64_t tare_mms_time(tare_reader *reader, tare_slice content);

#define MMS_CLOCK_FAILURE 0x40
/* The accuracy is not specified, and with no time the clock has failed and is not in step. */
static inline uint8_t mms_time_quality(int64_t time) {
    return time > 0 ? 0x1f : 0x7f;
}

void tare_mms_write_name(tare_writer *writer, tare_slice device, tare_slice name);

/* Whether it is printable ASCII of at most `limit` bytes. */
bool tare_mms_is_visible(const char *text, size_t limit);

/* The association's messages. Each is whole, from the session layer up. */

typedef struct mms_terms {
    uint32_t acse, mms; /* The presentation contexts. */
    uint32_t pdu_size;
} mms_terms;

/* For our contexts, which are 1 and 3. */
void tare_mms_write_connect(tare_writer *writer, tare_slice session, tare_slice presentation,
                            uint32_t pdu_size);
/* Lowers `terms->pdu_size` to the peer's. Returns false, having written a refusal, for a
 * connection that is not to MMS. */
bool tare_mms_answer_connect(tare_writer *writer, const tare_mms_message *connect,
                             mms_terms *terms);
/* `session` is a finish or a disconnect. */
void tare_mms_write_release(tare_writer *writer, uint8_t session, uint32_t context);

/* Puts the session's and the presentation's headers before a PDU, which has this room before it. */
#define MMS_TRANSFER_HEADER 23
tare_span tare_mms_wrap(tare_span pdu, uint32_t context);

#endif
