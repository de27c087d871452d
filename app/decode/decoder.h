/* What a protocol gives to `tare decode`, and the calls that it prints with. */
#ifndef APP_DECODER_H
#define APP_DECODER_H

#include <tare/bytes.h>

/* Bytes in one message, or in one that is joined from pieces. */
enum { DECODE_MESSAGE_LIMIT = 1 << 20, DECODE_NOTES_SIZE = 128 };

#define NO_MESSAGE SIZE_MAX

/* Where a message came from. */
typedef struct decoding {
    bool to_server;   /* Whether it went to the protocol's port. */
    bool is_datagram; /* Whether it came by UDP. */
    uint16_t port;    /* The server's. */
    /* DECODE_NOTES_SIZE bytes for the decoder's own use, zero at first, that both directions of a
     * conversation share. NULL on raw Ethernet. */
    void *notes;
    struct output *output;
    struct flow *flow;
} decoding;

/* A decoder sets its name, `decode`, and the fields of the ways that it travels. */
typedef struct decoder {
    const char *name; /* The value of "protocol". */
    uint16_t ethernet_type;
    uint16_t udp_ports[2];
    uint16_t tcp_port;
    /* For TCP: the size of the message that `start` begins, which may be more than is there; zero
     * if that takes more bytes to tell; or NO_MESSAGE. It must take constant time. A stream finds
     * its way back by it, so it should refuse all that it can. */
    size_t (*measure)(tare_slice start);
    /* Whether `measure` is so strict that it may pick this protocol on any TCP port. */
    bool is_unmistakable;
    /* For what travels in TPKT and COTP, instead of a port: whether this data, which is joined from
     * its segments already, is this protocol's. */
    bool (*claims_iso)(tare_slice data);
    /* Gets one message of a stream, one datagram, or what follows an EtherType, padding included.
     * It may print any number of lines. */
    void (*decode)(decoding *line, tare_slice message);
} decoder;

/* Ends with NULL. The build lists each `const decoder NAME_decoder` of app/decode/decoder_*.c. */
extern const decoder *const decoders[];

/* Starts a line with "frame", "time", "protocol", "source" and "destination". The line, and all
 * that is open in it, ends at the next call or when `decode` returns. */
void put_line(decoding *line, const decoder *protocol);

/* Each adds a member, or with a NULL key an element of an array. */
void put_unsigned(decoding *line, const char *key, uint64_t value);
void put_signed(decoding *line, const char *key, int64_t value);
void put_float(decoding *line, const char *key, float value);
void put_double(decoding *line, const char *key, double value);
void put_bool(decoding *line, const char *key, bool value);
void put_null(decoding *line, const char *key);
void put_text(decoding *line, const char *key, tare_slice text);
void put_hex(decoding *line, const char *key, tare_slice bytes);
/* As `put_hex`, but adds nothing if there are no bytes. */
void put_any_hex(decoding *line, const char *key, tare_slice bytes);
/* The bits of an IEEE 754 number of 4 or 8 bytes. */
void put_real(decoding *line, const char *key, uint64_t bits, size_t size);
/* RFC 3339 in UTC, or null outside the years 1 to 9999. */
void put_time(decoding *line, const char *key, int64_t microseconds);
/* Adds nothing if `name` is NULL. */
void put_name(decoding *line, const char *key, const char *name);
#define NAME_IN(names, index) \
    ((size_t)(index) < sizeof(names) / sizeof *(names) ? (names)[index] : NULL)

/* These nest up to 60 deep. */
void put_object(decoding *line, const char *key);
void put_array(decoding *line, const char *key);
void put_end(decoding *line);

/* Closes what is open in the line and adds "error", unless it has one. */
void put_error(decoding *line, const char *cause);
/* The same with the status's text, unless it is TARE_OK. Returns whether it was. */
bool put_status(decoding *line, tare_status status);

/* Joins the pieces of a message in one direction of a conversation. After the last piece it returns
 * true and sets `*whole`, which lasts until `decode` returns. One that passes the limit is dropped
 * and counted. */
bool join_piece(decoding *line, tare_slice piece, bool is_last, tare_slice *whole);
/* Whether pieces are waiting. A gap in the stream drops them. */
bool join_has_begun(const decoding *line);
void join_drop(decoding *line);

#endif
