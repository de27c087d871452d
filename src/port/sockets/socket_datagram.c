/* The datagram contract over a UDP socket. Where the system has no packet information, the local
 * address is the bound one and the receive time is that of the loop's turn. */
#include "socket_port.h"
#ifdef TARE_HAS_SOCKETS

#ifdef TARE_SOCKETS_OF_LINUX
#include <netinet/udp.h>
#define SEND_SEGMENTS send_message
#define RECEIVE_BATCH receive_batch
#define LARGEST_BATCH 16
#else
#define SEND_SEGMENTS NULL
#define RECEIVE_BATCH NULL
#endif

/* What a datagram counts for in the work budget, beyond its bytes. */
#define DATAGRAM_COST 256

typedef union control_space {
    struct cmsghdr header;
    uint8_t bytes[128];
} control_space;

static tare_socket *socket_of(tare_endpoint *endpoint) {
    return TARE_CONTAINER(endpoint, tare_socket, as.endpoint);
}

static void read_control(tare_loop *loop, struct cmsghdr *control, tare_datagram *datagram) {
    (void)loop;
#ifdef IP_PKTINFO
    /* lwIP can give an IPv6 socket this message, left over from another's datagram. */
    if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO &&
        datagram->local.family == TARE_IPV4) {
        struct in_pktinfo info;
        memcpy(&info, CMSG_DATA(control), sizeof info);
#ifdef TARE_SOCKETS_OF_LINUX
        /* For a broadcast, this is the address of the interface, which a reply can come from. */
        info.ipi_addr = info.ipi_spec_dst;
#endif
        memcpy(datagram->local.bytes, &info.ipi_addr, 4);
    }
#endif
#ifdef IPV6_RECVPKTINFO
    if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
        struct in6_pktinfo info;
        memcpy(&info, CMSG_DATA(control), sizeof info);
        tare_socket_address system = {.ipv6 = {.sin6_family = AF_INET6,
                                               .sin6_port = htons(datagram->local.port),
                                               .sin6_addr = info.ipi6_addr,
                                               .sin6_scope_id = datagram->peer.scope}};
        datagram->local = tare_socket_address_to(&system);
    }
#endif
#ifdef SCM_TIMESTAMP
    int64_t wall;
    if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_TIMESTAMP &&
        tare_socket_wall_clock(loop, &wall) == TARE_OK) {
        struct timeval stamp;
        memcpy(&stamp, CMSG_DATA(control), sizeof stamp);
        tare_time age = (tare_time)(wall - ((int64_t)stamp.tv_sec * 1000000 + stamp.tv_usec));
        tare_time now = tare_socket_now(loop);
        datagram->received = age <= now ? now - age : now;
    }
#endif
}

/* What the system fills in beside the bytes. */
typedef struct envelope {
    tare_socket_address peer;
    struct iovec vector;
    _Alignas(struct cmsghdr) uint8_t controls[sizeof(control_space)];
} envelope;

static void prepare(struct msghdr *message, envelope *room, tare_span buffer) {
    room->peer = (tare_socket_address){0};
    room->vector = (struct iovec){buffer.data, buffer.size};
    *message = (struct msghdr){.msg_name = &room->peer,
                               .msg_namelen = sizeof room->peer,
                               .msg_iov = &room->vector,
                               .msg_iovlen = 1,
                               .msg_control = room->controls,
                               .msg_controllen = sizeof room->controls};
}

static void unpack(tare_socket *socket, struct msghdr *message, size_t size,
                   tare_datagram *datagram) {
    *datagram = (tare_datagram){tare_slice_of(message->msg_iov->iov_base, size),
                                tare_socket_address_to(message->msg_name),
                                socket->as.endpoint.address, tare_task_now(&socket->task)};
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control)) {
        read_control(&socket->port->loop, control, datagram);
    }
}

static tare_status receive(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    tare_socket *socket = socket_of(endpoint);
    if (!socket->readable || tare_task_yields(endpoint->owner)) {
        return TARE_AGAIN;
    }
    envelope room;
    struct msghdr message;
    prepare(&message, &room, buffer);
    ssize_t size = recvmsg(socket->descriptor, &message, 0);
    tare_task_spend(&socket->task, DATAGRAM_COST + (size > 0 ? (size_t)size : 0));
    if (size < 0) {
        return tare_socket_receive_failure(socket);
    }
    if (message.msg_flags & MSG_TRUNC) {
        return TARE_ERROR_SPACE;
    }
    unpack(socket, &message, (size_t)size, datagram);
    return TARE_OK;
}

#ifdef TARE_SOCKETS_OF_LINUX
static tare_status receive_batch(tare_endpoint *endpoint, tare_span first, tare_datagram *datagrams,
                                 size_t *count) {
    tare_socket *socket = socket_of(endpoint);
    if (!socket->readable || tare_task_yields(endpoint->owner)) {
        return TARE_AGAIN;
    }
    envelope rooms[LARGEST_BATCH];
    struct mmsghdr messages[LARGEST_BATCH];
    size_t most = *count < LARGEST_BATCH ? *count : LARGEST_BATCH;
    for (size_t i = 0; i < most; i++) {
        prepare(&messages[i].msg_hdr, &rooms[i],
                tare_span_of(first.data + i * first.size, first.size));
    }
    int received = recvmmsg(socket->descriptor, messages, (unsigned)most, 0, NULL);
    tare_task_spend(&socket->task, DATAGRAM_COST);
    if (received < 0) {
        return tare_socket_receive_failure(socket);
    }
    *count = (size_t)received;
    socket->readable = *count == most;
    for (size_t i = 0; i < *count; i++) {
        struct msghdr *message = &messages[i].msg_hdr;
        unpack(socket, message, message->msg_flags & MSG_TRUNC ? 0 : messages[i].msg_len,
               &datagrams[i]);
        tare_task_spend(&socket->task, messages[i].msg_len);
    }
    return TARE_OK;
}
#endif

/* An IPv6 socket names IPv4 hosts by mapped addresses. */
static tare_address in_family(tare_address address, uint8_t family) {
    if (family == TARE_IPV6 && address.family == TARE_IPV4) {
        memcpy(address.bytes + 12, address.bytes, 4);
        memset(address.bytes, 0, 4);
        memset(address.bytes + 10, 0xff, 2);
        address.family = TARE_IPV6;
    }
    return address;
}

#ifdef TARE_SOCKETS_OF_LINUX
static void set_source(struct msghdr *message, control_space *controls, tare_address source) {
    struct in_pktinfo ipv4 = {0};
    struct in6_pktinfo ipv6 = {.ipi6_ifindex = source.scope};
    memcpy(&ipv4.ipi_spec_dst, source.bytes, 4);
    memcpy(&ipv6.ipi6_addr, source.bytes, 16);
    bool is_ipv4 = source.family == TARE_IPV4;
    size_t size = is_ipv4 ? sizeof ipv4 : sizeof ipv6;
    controls->header.cmsg_level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    controls->header.cmsg_type = is_ipv4 ? IP_PKTINFO : IPV6_PKTINFO;
    controls->header.cmsg_len = CMSG_LEN(size);
    memcpy(controls->bytes + CMSG_LEN(0), is_ipv4 ? (void *)&ipv4 : (void *)&ipv6, size);
    message->msg_control = controls;
    message->msg_controllen = CMSG_SPACE(size);
}

static void set_segment_size(struct msghdr *message, control_space *controls, uint16_t size) {
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof size), .cmsg_level = IPPROTO_UDP, .cmsg_type = UDP_SEGMENT};
    memcpy(controls->bytes + message->msg_controllen, &header, sizeof header);
    memcpy(controls->bytes + message->msg_controllen + CMSG_LEN(0), &size, sizeof size);
    message->msg_control = controls;
    message->msg_controllen += CMSG_SPACE(sizeof size);
}
#endif

/* A `segment_size` of zero sends one datagram. */
static tare_status send_message(tare_endpoint *endpoint, const tare_datagram *datagram,
                                uint16_t segment_size) {
    tare_socket *socket = socket_of(endpoint);
    tare_address peer = in_family(datagram->peer, endpoint->address.family);
    tare_socket_address system;
    struct iovec vector = {(void *)datagram->data.data, datagram->data.size};
    struct msghdr message = {.msg_name = &system,
                             .msg_namelen = tare_socket_address_from(&peer, &system),
                             .msg_iov = &vector,
                             .msg_iovlen = 1};
#ifdef TARE_SOCKETS_OF_LINUX
    control_space controls = {.bytes = {0}};
    if (datagram->local.family) {
        set_source(&message, &controls, in_family(datagram->local, endpoint->address.family));
    }
    if (segment_size) {
        set_segment_size(&message, &controls, segment_size);
    }
#endif
    tare_task_spend(&socket->task, DATAGRAM_COST + datagram->data.size);
    if (sendmsg(socket->descriptor, &message, 0) >= 0) {
        return TARE_OK;
    }
    tare_status status = tare_socket_send_failure(socket);
    return segment_size && status != TARE_AGAIN ? TARE_ERROR_UNSUPPORTED : status;
}

static tare_status send_datagram(tare_endpoint *endpoint, const tare_datagram *datagram) {
    return send_message(endpoint, datagram, 0);
}

static void close_endpoint(tare_endpoint *endpoint) {
    tare_socket_destroy(socket_of(endpoint));
}

tare_status tare_socket_open_endpoint(tare_loop *loop, const tare_address *address,
                                      tare_task *owner, tare_endpoint **endpoint) {
    static const tare_endpoint_operations operations = {receive, send_datagram, close_endpoint,
                                                        SEND_SEGMENTS, RECEIVE_BATCH};
    tare_socket *socket;
    tare_status status = tare_socket_open(loop, address, SOCK_DGRAM, owner, &socket);
    if (status != TARE_OK) {
        return status;
    }
#ifdef IP_PKTINFO
    if (address->family == TARE_IPV4) {
        tare_socket_option(socket->descriptor, IPPROTO_IP, IP_PKTINFO, 1);
    }
#endif
#ifdef IPV6_RECVPKTINFO
    if (address->family == TARE_IPV6) {
        tare_socket_option(socket->descriptor, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
    }
#endif
#ifdef SCM_TIMESTAMP
    tare_socket_option(socket->descriptor, SOL_SOCKET, SO_TIMESTAMP, 1);
#endif
    status = tare_socket_bind(socket, address);
    if (status != TARE_OK) {
        tare_socket_destroy(socket);
        return status;
    }
    socket->readable = false;
    socket->as.endpoint = (tare_endpoint){&operations, owner, tare_socket_local_address(socket)};
    *endpoint = &socket->as.endpoint;
    return TARE_OK;
}

#endif
