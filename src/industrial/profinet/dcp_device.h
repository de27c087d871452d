/* What the parts of the device share. */
#ifndef TARE_DCP_DEVICE_H
#define TARE_DCP_DEVICE_H

#include <tare/profinet.h>
#include <tare/reader.h>

enum { FRAME_HELLO = 0xfefc, FRAME_GET_SET, FRAME_IDENTIFY, FRAME_IDENTIFIED };

#define DCP_HEADER 12
#define DCP_OUTPUT 1024
/* In a Get or a Set. */
#define MOST_BLOCKS 32

/* Where an answer goes. */
typedef struct dcp_asker {
    tare_time due; /* Zero for a free slot. */
    uint32_t xid;
    uint8_t address[6];
    uint16_t vlan;
    uint8_t priority;
    bool tagged;
} dcp_asker;

struct tare_dcp_device {
    tare_task task;
    tare_timer timer;
    tare_dcp_config config; /* With the present name and address. */
    tare_dcp_counters counters;
    tare_ethernet *link;
    uint8_t name[TARE_DCP_NAME_LIMIT];
    uint8_t input[TARE_ETHERNET_FRAME_LIMIT], output[DCP_OUTPUT];
    dcp_asker delayed[];
};

/* These take frames whose blocks are known to be whole. */
bool tare_dcp_matches(tare_dcp_device *device, tare_dcp_frame frame);
void tare_dcp_write_identity(const tare_dcp_device *device, tare_writer *reply);
void tare_dcp_get(const tare_dcp_device *device, tare_dcp_frame frame, tare_writer *reply);
void tare_dcp_set(tare_dcp_device *device, tare_dcp_frame frame, const uint8_t source[6],
                  tare_writer *reply);

void tare_dcp_keep_name(tare_dcp_device *device, tare_slice name);
bool tare_dcp_is_address(const tare_dcp_address *address);

#endif
