/* A virtio network card on the MMIO transport (Virtio 1.1, sections 2.6, 4.2 and 5.1). Each
 * descriptor keeps its own buffer for good. */
#include "devices.h"

#include <string.h>

#define VIRTIO(offset) BOARD_REGISTER(base + (offset))
#define FENCE() __asm__ volatile("fence" ::: "memory")

enum {
    VERSION = 0x04,
    DEVICE = 0x08,
    DRIVER_FEATURES = 0x20,
    DRIVER_FEATURES_WORD = 0x24,
    QUEUE_SELECT = 0x30,
    QUEUE_SIZE = 0x38,
    QUEUE_READY = 0x44,
    QUEUE_NOTIFY = 0x50,
    INTERRUPT_ACKNOWLEDGE = 0x64,
    STATUS = 0x70,
    QUEUE_DESCRIPTORS = 0x80,
    QUEUE_OFFERED = 0x90,
    QUEUE_USED = 0xa0,
    CONFIGURATION = 0x100
};
enum { STATUS_DRIVER = 3, STATUS_RUNNING = 4, STATUS_FEATURES = 8 };
enum { FEATURE_MAC = 1 << 5, FEATURE_VERSION_1 = 1, DEVICE_WRITES = 2, NO_INTERRUPT = 1 };
enum { RECEIVE, SEND, DEPTH = 4, HEADER_SIZE = 12 };

typedef struct queue {
    _Alignas(16) struct {
        uint64_t address;
        uint32_t size;
        uint16_t flags, next;
    } descriptors[DEPTH];
    struct {
        uint16_t flags, count, ring[DEPTH], event;
    } offered;
    volatile struct {
        uint16_t flags, count;
        struct {
            uint32_t descriptor, size;
        } ring[DEPTH];
        uint16_t event;
    } used;
    uint8_t buffers[DEPTH][HEADER_SIZE + BOARD_FRAME_SIZE + 2];
} queue;

static uintptr_t base;
static queue queues[2];
static uint16_t frames_received;

static void offer(uint32_t which, uint32_t descriptor) {
    queue *chosen = &queues[which];
    chosen->offered.ring[chosen->offered.count % DEPTH] = (uint16_t)descriptor;
    FENCE();
    chosen->offered.count++;
    FENCE();
    VIRTIO(QUEUE_NOTIFY) = which;
}

static void start_queue(uint32_t which) {
    queue *chosen = &queues[which];
    for (size_t i = 0; i < DEPTH; i++) {
        chosen->descriptors[i].address = (uintptr_t)chosen->buffers[i];
        chosen->descriptors[i].size = sizeof chosen->buffers[i];
        chosen->descriptors[i].flags = which == RECEIVE ? DEVICE_WRITES : 0;
    }
    chosen->offered.flags = which == SEND ? NO_INTERRUPT : 0;
    VIRTIO(QUEUE_SELECT) = which;
    VIRTIO(QUEUE_SIZE) = DEPTH;
    VIRTIO(QUEUE_DESCRIPTORS) = (uintptr_t)chosen->descriptors;
    VIRTIO(QUEUE_OFFERED) = (uintptr_t)&chosen->offered;
    VIRTIO(QUEUE_USED) = (uintptr_t)&chosen->used;
    VIRTIO(QUEUE_READY) = 1;
}

bool board_ethernet_init(uint8_t address[6]) {
    for (base = 0x10008000; VIRTIO(DEVICE) != 1 || VIRTIO(VERSION) != 2; base -= 0x1000) {
        if (base == 0x10001000) {
            return false;
        }
    }
    VIRTIO(STATUS) = 0;
    VIRTIO(STATUS) = STATUS_DRIVER;
    VIRTIO(DRIVER_FEATURES_WORD) = 0;
    VIRTIO(DRIVER_FEATURES) = FEATURE_MAC;
    VIRTIO(DRIVER_FEATURES_WORD) = 1;
    VIRTIO(DRIVER_FEATURES) = FEATURE_VERSION_1;
    VIRTIO(STATUS) = STATUS_DRIVER | STATUS_FEATURES;
    if (!(VIRTIO(STATUS) & STATUS_FEATURES)) {
        return false;
    }
    for (size_t i = 0; i < 6; i++) {
        address[i] = *(volatile uint8_t *)(base + CONFIGURATION + i);
    }
    start_queue(RECEIVE);
    start_queue(SEND);
    VIRTIO(STATUS) = STATUS_DRIVER | STATUS_FEATURES | STATUS_RUNNING;
    for (uint32_t i = 0; i < DEPTH; i++) {
        offer(RECEIVE, i);
    }
    return true;
}

bool board_ethernet_waiting(void) {
    VIRTIO(INTERRUPT_ACKNOWLEDGE) = 3;
    FENCE();
    return queues[RECEIVE].used.count != frames_received;
}

size_t board_ethernet_receive(uint8_t frame[BOARD_FRAME_SIZE]) {
    queue *incoming = &queues[RECEIVE];
    size_t slot = frames_received++ % DEPTH;
    FENCE();
    uint32_t descriptor = incoming->used.ring[slot].descriptor % DEPTH;
    size_t size = incoming->used.ring[slot].size - HEADER_SIZE;
    if (frame && size <= BOARD_FRAME_SIZE) {
        memcpy(frame, incoming->buffers[descriptor] + HEADER_SIZE, size);
    } else {
        size = 0;
    }
    offer(RECEIVE, descriptor);
    return size;
}

/* After the first round, each frame goes into the next buffer that the device gave back. */
void board_ethernet_send(const uint8_t *frame, size_t size) {
    static bool all_offered;
    queue *outgoing = &queues[SEND];
    while ((uint16_t)(outgoing->offered.count - outgoing->used.count) == DEPTH) {
    }
    FENCE();
    uint32_t slot = outgoing->offered.count % DEPTH;
    uint32_t descriptor = all_offered ? outgoing->used.ring[slot].descriptor % DEPTH : slot;
    all_offered |= slot == DEPTH - 1;
    memcpy(outgoing->buffers[descriptor] + HEADER_SIZE, frame, size);
    outgoing->descriptors[descriptor].size = HEADER_SIZE + size;
    offer(SEND, descriptor);
}
