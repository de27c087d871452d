/* Raw Ethernet over a packet socket. */
#include "../sockets/socket_port.h"

#include "../../net/ethernet_frame.h"
#include <tare/posix_ethernet.h>

#ifdef TARE_SOCKETS_OF_LINUX

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>

static tare_socket *socket_of(tare_ethernet *link) {
    return TARE_CONTAINER(link, tare_socket, as.ethernet);
}

/* The kernel takes the tag out of a frame, and reports it apart. */
static tare_status receive(tare_ethernet *link, tare_span buffer, tare_ethernet_frame *frame) {
    tare_socket *socket = socket_of(link);
    struct tpacket_auxdata facts = {0};
    _Alignas(struct cmsghdr) uint8_t controls[CMSG_SPACE(sizeof facts)];
    struct iovec vector = {buffer.data, buffer.size};
    struct msghdr message = {.msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = controls,
                             .msg_controllen = sizeof controls};
    ssize_t size = recvmsg(socket->descriptor, &message, 0);
    if (size < 0) {
        return tare_socket_receive_failure(socket);
    }
    if (message.msg_flags & MSG_TRUNC) {
        return TARE_ERROR_SPACE;
    }
    if (CMSG_FIRSTHDR(&message)) {
        memcpy(&facts, controls + CMSG_LEN(0), sizeof facts);
    }
    tare_status status = tare_ethernet_parse(tare_slice_of(buffer.data, (size_t)size), frame);
    if (facts.tp_status & TP_STATUS_VLAN_VALID) {
        tare_ethernet_set_tag(frame, facts.tp_vlan_tci);
    }
    return status;
}

static tare_status send_frame(tare_ethernet *link, const tare_ethernet_frame *frame) {
    tare_socket *socket = socket_of(link);
    uint8_t bytes[TARE_ETHERNET_FRAME_LIMIT];
    tare_writer whole = tare_writer_of(bytes, sizeof bytes);
    tare_ethernet_write(&whole, frame);
    if (whole.status != TARE_OK || send(socket->descriptor, bytes, whole.size, 0) >= 0) {
        return whole.status;
    }
    return tare_socket_send_failure(socket);
}

static void close_link(tare_ethernet *link) {
    tare_socket_destroy(socket_of(link));
}

/* A socket that is bound to one type never learns the tag, so this one filters them all. */
static tare_status attach(tare_socket *socket, int index, uint16_t type) {
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 12),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TARE_ETHERNET_TAG, 0, 1),
                                  BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 16),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, type, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
                                  BPF_STMT(BPF_RET | BPF_K, 0)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    struct packet_mreq groups = {.mr_ifindex = index, .mr_type = PACKET_MR_ALLMULTI};
    struct sockaddr_ll own = {
        .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = index};
    socklen_t size = sizeof own;
    int descriptor = socket->descriptor;
    if (setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) ||
        setsockopt(descriptor, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &groups, sizeof groups) ||
        !tare_socket_option(descriptor, SOL_PACKET, PACKET_AUXDATA, 1) ||
        bind(descriptor, (struct sockaddr *)&own, size) ||
        getsockname(descriptor, (struct sockaddr *)&own, &size)) {
        return tare_socket_error(errno);
    }
    memcpy(socket->as.ethernet.address, own.sll_addr, 6);
    return own.sll_hatype == ARPHRD_ETHER ? TARE_OK : TARE_ERROR_FOREIGN;
}

tare_status tare_posix_ethernet_open(tare_loop *loop, const char *interface, uint16_t type,
                                     tare_ethernet **link) {
    static const tare_ethernet_operations operations = {receive, send_frame, close_link};
    unsigned index = if_nametoindex(interface);
    if (!index) {
        return TARE_ERROR_NOT_FOUND;
    }
    int descriptor = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
        return tare_socket_error(errno);
    }
    tare_socket *socket;
    tare_status status = tare_socket_adopt(tare_socket_port_of(loop), descriptor, NULL, &socket);
    if (status != TARE_OK) {
        return status;
    }
    socket->as.ethernet = (tare_ethernet){.operations = &operations, .type = type};
    status = attach(socket, (int)index, type);
    if (status != TARE_OK) {
        tare_socket_destroy(socket);
        return status;
    }
    *link = &socket->as.ethernet;
    return TARE_OK;
}

#elif defined(TARE_HAS_SOCKETS)

tare_status tare_posix_ethernet_open(tare_loop *loop, const char *interface, uint16_t type,
                                     tare_ethernet **link) {
    (void)loop, (void)interface, (void)type, (void)link;
    return TARE_ERROR_UNSUPPORTED;
}

#endif
