/** @file
 * An EtherNet/IP adapter whose assemblies are made of points. It takes explicit messages, with a
 * connection or without; it has no cyclic I/O.
 * @ingroup industrial/enip
 */
#ifndef TARE_ENIP_ADAPTER_H
#define TARE_ENIP_ADAPTER_H

#include <tare/enip.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

#define TARE_ENIP_ASSEMBLY_LIMIT 500
#define TARE_ENIP_NAME_LIMIT 32

/** A point's place in an assembly. It has the point's type, which is no text, in little-endian
 * order. An assembly ends with its last member, and takes writes if all its points do. */
typedef struct tare_enip_member {
    uint32_t point;
    uint16_t assembly; /**< The instance, from 1. */
    uint16_t offset;   /**< In bytes. */
    uint8_t mask;      /**< For a bool, its one bit of the byte. Zero gives it the whole byte. */
    bool needs_value;  /**< An uncertain point counts as bad, as one that is yet to be polled. */
} tare_enip_member;

/** The bytes that a member of this type takes; zero for a text. */
size_t tare_enip_member_size(int type);

/** Zero means the default. What it points to is not copied, and must outlast the adapter. */
typedef struct tare_enip_config {
    tare_points *points;
    const tare_enip_member *members; /**< By rising assembly, offset and mask, without overlap. */
    uint32_t count;
    const char *allowed;         /**< As in `tare/allow_list.h`: by default loopback alone. */
    tare_enip_identity identity; /**< The revision is 1.1 by default. */
    uint16_t sessions;           /**< TCP peers at once. Default 4. */
    uint16_t connections;        /**< Of class 3, over all sessions. Default 8. */
    uint32_t idle_timeout_ms;    /**< For a session with no connection. Default 120,000. */
    bool serves_bad;             /**< Otherwise an assembly with a bad point cannot be read. */
} tare_enip_config;

#define TARE_ENIP_SIZE(sessions, connections)                                 \
    TARE_TAKE_SIZE(112 + 20 * sizeof(void *) +                                \
                   TARE_DEFAULT(sessions, 4) * (1232 + 20 * sizeof(void *)) + \
                   TARE_DEFAULT(connections, 8) * 48)

size_t tare_enip_size(const tare_enip_config *config);

typedef struct tare_enip_adapter tare_enip_adapter;

/** Listens on TCP and UDP. To hear broadcasts, `*address` must be that of every interface. It gets
 * the real port. `config` is copied. Fails as `tare_listen` does, with `TARE_ERROR_ADDRESS` for the
 * allow-list, `TARE_ERROR_ARGUMENT` for the members or the name, or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_enip_start(tare_loop *loop, const tare_enip_config *config,
                                          tare_address *address, tare_memory *memory,
                                          tare_enip_adapter **adapter);
/** Ends its sessions and their writes. Its memory is then free. */
void tare_enip_stop(tare_enip_adapter *adapter);

typedef struct tare_enip_counters {
    tare_usage sessions, connections;
    uint32_t requests;
    uint32_t denied;    /**< Peers and datagrams, by the allow-list. */
    uint32_t malformed; /**< Frames that were dropped, or refused as a whole. */
} tare_enip_counters;

/** Live counters, which last as long as the adapter. */
const tare_enip_counters *tare_enip_count(const tare_enip_adapter *adapter);

TARE_END_DECLARATIONS
#endif
