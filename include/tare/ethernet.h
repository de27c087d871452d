/** @file
 * Raw Ethernet, for protocols that run below IP.
 *
 * A link carries the frames of one EtherType. It hears those that are sent to its own address or to
 * any group, with a VLAN tag or without. `tare_posix_ethernet_open`, `tare_lwip_ethernet_open` and
 * `tare_sim_ethernet_open` make one. As with datagrams, `TARE_AGAIN` changes nothing, the owner is
 * woken later, and no failure is final.
 * @ingroup net
 */
#ifndef TARE_ETHERNET_H
#define TARE_ETHERNET_H

#include <tare/task.h>
#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

#define TARE_ETHERNET_PAYLOAD_LIMIT 1500
/** Room for any frame, with its header and tag. */
#define TARE_ETHERNET_FRAME_LIMIT (18 + TARE_ETHERNET_PAYLOAD_LIMIT)

typedef struct tare_ethernet_frame {
    uint8_t destination[6], source[6];
    uint16_t type;
    bool tagged;      /**< Whether it has an IEEE 802.1Q tag, with the next two fields. */
    uint8_t priority; /**< 0 to 7. */
    uint16_t vlan;    /**< 0 to 4,095. */
    tare_slice data;  /**< A short payload arrives with padding after it. */
} tare_ethernet_frame;

/** `frame->data` points into `bytes`. Fails with `TARE_ERROR_TRUNCATED`. */
TARE_MUST_USE tare_status tare_ethernet_parse(tare_slice bytes, tare_ethernet_frame *frame);

/** Pads it to the 60 bytes of the shortest frame. The checksum is the hardware's to add. */
void tare_ethernet_write(tare_writer *writer, const tare_ethernet_frame *frame);

typedef struct tare_ethernet tare_ethernet;

/** For writers of ports. `receive` gives any frame that it has, and `send` gets a whole one. */
typedef struct tare_ethernet_operations {
    tare_status (*receive)(tare_ethernet *link, tare_span buffer, tare_ethernet_frame *frame);
    tare_status (*send)(tare_ethernet *link, const tare_ethernet_frame *frame);
    void (*close)(tare_ethernet *link);
} tare_ethernet_operations;

struct tare_ethernet {
    const tare_ethernet_operations *operations;
    tare_task *owner; /**< Whom to wake; may be NULL. Whoever uses the link sets it. */
    uint8_t address[6];
    uint16_t type;
};

/** Takes the next frame into `buffer`. One that is too large is dropped, with `TARE_ERROR_SPACE`.
 * Call until `TARE_AGAIN`. */
TARE_MUST_USE tare_status tare_ethernet_receive(tare_ethernet *link, tare_span buffer,
                                                tare_ethernet_frame *frame);

/** Copies the frame out, with the link's own address and type in place of its `source` and `type`.
 * Fails with `TARE_ERROR_LIMIT` past `TARE_ETHERNET_PAYLOAD_LIMIT`. */
TARE_MUST_USE tare_status tare_ethernet_send(tare_ethernet *link, const tare_ethernet_frame *frame);

/** Stop its user first. */
static inline void tare_ethernet_close(tare_ethernet *link) {
    (link->operations->close)(link);
}

TARE_END_DECLARATIONS
#endif
