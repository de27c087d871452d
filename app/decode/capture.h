/* Reads the packets of a pcap or pcapng file, in one pass and without seeking. */
#ifndef APP_CAPTURE_H
#define APP_CAPTURE_H

#include <stdio.h>
#include <tare/bytes.h>

enum { CAPTURE_RECORD_LIMIT = 16 << 20, CAPTURE_INTERFACES = 1024 };

/* Which packet it is. Frames count from 1, as in Wireshark. */
typedef struct stamp {
    uint64_t frame;
    int64_t microseconds;
} stamp;

typedef struct captured {
    stamp when;
    uint16_t link;
    tare_slice bytes; /* Lasts until the next packet is read. */
} captured;

typedef struct capture_interface {
    uint64_t offset_seconds;
    uint32_t snap_length;
    uint16_t link;
    uint8_t resolution; /* As pcapng's if_tsresol. */
} capture_interface;

/* Set `file` and zero the rest. */
typedef struct capture {
    FILE *file;
    const char *cause; /* Of the failure. */
    uint64_t frames;
    tare_span record;
    size_t record_header, interface_count;
    bool has_begun, is_pcapng, is_big_endian;
    capture_interface interfaces[CAPTURE_INTERFACES];
} capture;

/* False at the end of the file, or with `cause` set. */
bool capture_next(capture *reading, captured *next);
void capture_free(capture *reading);

#endif
