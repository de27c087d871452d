/* A tun device, set up through rtnetlink(7). The endpoint's `address.scope` is its index. */
#include "../sockets/socket_port.h"

#include <tare/posix_tunnel.h>

#ifdef TARE_SOCKETS_OF_LINUX

#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/ioctl.h>

/* What a packet counts for in the work budget, beyond its bytes. */
#define PACKET_COST 256

static tare_socket *socket_of(tare_endpoint *endpoint) {
    return TARE_CONTAINER(endpoint, tare_socket, as.endpoint);
}

/* A packet that does not fit is cut, which its own length then shows. */
static tare_status receive(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    tare_socket *socket = socket_of(endpoint);
    if (!socket->readable || tare_task_yields(endpoint->owner)) {
        return TARE_AGAIN;
    }
    ssize_t size = read(socket->descriptor, buffer.data, buffer.size);
    if (size < 0) {
        return tare_socket_receive_failure(socket);
    }
    tare_task_spend(&socket->task, PACKET_COST + (size_t)size);
    *datagram = (tare_datagram){.data = {buffer.data, (size_t)size},
                                .received = tare_task_now(&socket->task)};
    return (size_t)size > buffer.size ? TARE_ERROR_SPACE : TARE_OK;
}

static tare_status send_packet(tare_endpoint *endpoint, const tare_datagram *datagram) {
    tare_socket *socket = socket_of(endpoint);
    tare_task_spend(&socket->task, PACKET_COST + datagram->data.size);
    return write(socket->descriptor, datagram->data.data, datagram->data.size) >= 0
               ? TARE_OK
               : tare_socket_send_failure(socket);
}

static void close_tunnel(tare_endpoint *endpoint) {
    tare_socket_destroy(socket_of(endpoint));
}

static tare_status cause(int error) {
    return error == EEXIST || error == EBUSY                           ? TARE_ERROR_EXISTS
           : error == EINVAL                                           ? TARE_ERROR_ARGUMENT
           : error == ENOENT || error == ENODEV || error == EOPNOTSUPP ? TARE_ERROR_UNSUPPORTED
                                                                       : tare_socket_error(error);
}

typedef struct attribute {
    unsigned short type;
    tare_slice value; /* A multiple of four bytes. */
} attribute;

/* The kernel has answered by the time that `send` returns. */
static tare_status ask(struct nlmsghdr header, tare_slice body, attribute first, attribute second) {
    struct {
        struct nlmsghdr header;
        struct nlmsgerr verdict;
    } reply = {0};
    uint8_t bytes[96];
    tare_writer request = tare_writer_of(bytes, sizeof bytes);
    tare_write_space(&request, sizeof header);
    tare_write_bytes(&request, body);
    for (attribute each = first; each.value.size; each = second, second.value.size = 0) {
        struct rtattr head = {(unsigned short)(sizeof head + each.value.size), each.type};
        tare_write_bytes(&request, tare_slice_of(&head, sizeof head));
        tare_write_bytes(&request, each.value);
    }
    header.nlmsg_len = (uint32_t)request.size;
    header.nlmsg_flags |= NLM_F_REQUEST | NLM_F_ACK;
    memcpy(bytes, &header, sizeof header);
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    bool answered = kernel >= 0 && send(kernel, bytes, request.size, 0) >= 0 &&
                    recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) >= 0;
    int error = answered ? -reply.verdict.error : errno;
    if (kernel >= 0) {
        close(kernel);
    }
    return error ? cause(error) : TARE_OK;
}

static uint8_t family_of(const tare_network *network) {
    return network->address.family == TARE_IPV4 ? AF_INET : AF_INET6;
}

static tare_slice bytes_of(const tare_network *network) {
    return tare_slice_of(network->address.bytes, network->address.family == TARE_IPV4 ? 4 : 16);
}

tare_status tare_posix_tunnel_add_address(tare_endpoint *inside, const tare_network *address) {
    struct ifaddrmsg body = {family_of(address), address->bits, IFA_F_NODAD, RT_SCOPE_UNIVERSE,
                             inside->address.scope};
    return ask(
        (struct nlmsghdr){.nlmsg_type = RTM_NEWADDR, .nlmsg_flags = NLM_F_CREATE | NLM_F_EXCL},
        tare_slice_of(&body, sizeof body), (attribute){IFA_LOCAL, bytes_of(address)},
        (attribute){IFA_ADDRESS, bytes_of(address)});
}

tare_status tare_posix_tunnel_add_route(tare_endpoint *inside, const tare_network *network) {
    tare_network prefix = *network;
    for (unsigned bit = network->bits; bit < 128; bit++) {
        prefix.address.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    }
    struct rtmsg body = {.rtm_family = family_of(network),
                         .rtm_dst_len = network->bits,
                         .rtm_table = RT_TABLE_MAIN,
                         .rtm_protocol = RTPROT_STATIC,
                         .rtm_scope = RT_SCOPE_LINK,
                         .rtm_type = RTN_UNICAST};
    return ask(
        (struct nlmsghdr){.nlmsg_type = RTM_NEWROUTE, .nlmsg_flags = NLM_F_CREATE | NLM_F_EXCL},
        tare_slice_of(&body, sizeof body), (attribute){RTA_DST, bytes_of(&prefix)},
        (attribute){RTA_OIF, tare_slice_of(&inside->address.scope, 4)});
}

tare_status tare_posix_tunnel_open(tare_loop *loop, const char *name, uint32_t mtu,
                                   tare_endpoint **inside) {
    static const tare_endpoint_operations operations = {receive, send_packet, close_tunnel, NULL,
                                                        NULL};
    struct ifreq device = {.ifr_flags = (short)(IFF_TUN | IFF_NO_PI | IFF_TUN_EXCL)};
    if (!*name || strlen(name) >= sizeof device.ifr_name) {
        return TARE_ERROR_ARGUMENT;
    }
    memcpy(device.ifr_name, name, strlen(name));
    int descriptor = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        return cause(errno);
    }
    tare_status status = ioctl(descriptor, TUNSETIFF, &device) ? cause(errno) : TARE_OK;
    uint32_t index = if_nametoindex(device.ifr_name);
    if (status == TARE_OK) {
        struct ifinfomsg body = {
            .ifi_index = (int)index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
        status =
            ask((struct nlmsghdr){.nlmsg_type = RTM_SETLINK}, tare_slice_of(&body, sizeof body),
                (attribute){IFLA_MTU, tare_slice_of(&mtu, sizeof mtu)}, (attribute){0});
    }
    if (status != TARE_OK) {
        close(descriptor);
        return status;
    }
    tare_socket *socket;
    status = tare_socket_adopt(tare_socket_port_of(loop), descriptor, NULL, &socket);
    if (status == TARE_OK) {
        socket->as.endpoint = (tare_endpoint){.operations = &operations, .address.scope = index};
        *inside = &socket->as.endpoint;
    }
    return status;
}

#elif defined(TARE_HAS_SOCKETS)

tare_status tare_posix_tunnel_open(tare_loop *loop, const char *name, uint32_t mtu,
                                   tare_endpoint **inside) {
    (void)loop, (void)name, (void)mtu, (void)inside;
    return TARE_ERROR_UNSUPPORTED;
}

tare_status tare_posix_tunnel_add_address(tare_endpoint *inside, const tare_network *address) {
    (void)inside, (void)address;
    return TARE_ERROR_UNSUPPORTED;
}

tare_status tare_posix_tunnel_add_route(tare_endpoint *inside, const tare_network *network) {
    return tare_posix_tunnel_add_address(inside, network);
}

#endif
