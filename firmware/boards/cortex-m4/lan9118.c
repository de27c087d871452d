/* The SMSC LAN9118 Ethernet controller. Frames pass through its FIFOs a word at a time. */
#include "devices.h"

#include <string.h>

#define LAN(offset) BOARD_REGISTER(0x40200000 + (offset))

enum {
    RX_DATA = 0x00,
    TX_DATA = 0x20,
    RX_STATUS = 0x40,
    IRQ_CFG = 0x54,
    INT_STS = 0x58,
    INT_EN = 0x5c,
    BYTE_TEST = 0x64,
    TX_CFG = 0x70,
    RX_FIFO_INF = 0x7c,
    TX_FIFO_INF = 0x80,
    MAC_CSR_CMD = 0xa4,
    MAC_CSR_DATA = 0xa8
};
enum { MAC_CR = 1, MAC_ADDRH = 2, MAC_ADDRL = 3 };
enum {
    IRQ_ACTIVE_HIGH = 0x111,
    INT_RECEIVED = 1 << 3,
    TX_ON_IGNORING_STATUS = 6,
    TX_WHOLE_FRAME = 3 << 12,
    RX_DAMAGED = 1 << 15,
    MAC_READ = 1 << 30,
    MAC_SEND_AND_RECEIVE = 0x0c,
    MAC_ALL_MULTICAST = 1 << 19,
    CHECKSUM_SIZE = 4
};
#define MAC_BUSY 0x80000000U

static uint32_t mac_command(uint32_t command) {
    LAN(MAC_CSR_CMD) = MAC_BUSY | command;
    while (LAN(MAC_CSR_CMD) & MAC_BUSY) {
    }
    return LAN(MAC_CSR_DATA);
}

bool board_ethernet_init(uint8_t address[6]) {
    if (LAN(BYTE_TEST) != 0x87654321) {
        return false;
    }
    const uint32_t words[] = {mac_command(MAC_READ | MAC_ADDRL), mac_command(MAC_READ | MAC_ADDRH)};
    memcpy(address, words, 6);
    LAN(INT_EN) = INT_RECEIVED;
    LAN(IRQ_CFG) = IRQ_ACTIVE_HIGH;
    LAN(TX_CFG) = TX_ON_IGNORING_STATUS;
    LAN(MAC_CSR_DATA) = MAC_SEND_AND_RECEIVE | MAC_ALL_MULTICAST;
    mac_command(MAC_CR);
    return true;
}

bool board_ethernet_waiting(void) {
    LAN(INT_STS) = INT_RECEIVED;
    return LAN(RX_FIFO_INF) >> 16 & 0xff;
}

size_t board_ethernet_receive(uint8_t frame[BOARD_FRAME_SIZE]) {
    uint32_t status = LAN(RX_STATUS);
    size_t stored = status >> 16 & 0x3fff, size = stored - CHECKSUM_SIZE, done = 0;
    if (!frame || status & RX_DAMAGED || size > BOARD_FRAME_SIZE) {
        size = 0;
    }
    for (; done + 4 <= size; done += 4) {
        uint32_t word = LAN(RX_DATA);
        memcpy(frame + done, &word, 4);
    }
    for (; done < stored; done += 4) {
        uint32_t word = LAN(RX_DATA);
        for (size_t i = done; i < size; i++, word >>= 8) {
            frame[i] = (uint8_t)word;
        }
    }
    return size;
}

void board_ethernet_send(const uint8_t *frame, size_t size) {
    while ((LAN(TX_FIFO_INF) & 0xffff) < size + 12) {
    }
    LAN(TX_DATA) = TX_WHOLE_FRAME | size;
    LAN(TX_DATA) = size;
    uint32_t word;
    for (; size >= 4; size -= 4, frame += 4) {
        memcpy(&word, frame, 4);
        LAN(TX_DATA) = word;
    }
    if (size) {
        word = 0;
        memcpy(&word, frame, size);
        LAN(TX_DATA) = word;
    }
}
