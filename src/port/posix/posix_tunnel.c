/* A tun device, set up through rtnetlink(7). The endpoint's `address.scope` is its index. */
#include "../sockets/socket_port.h"

#include "../../core/compiler.h"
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

/* An address of the host, or a route of its main table. `interface` is zero if it has several. */
typedef struct entry {
    tare_network network;
    uint32_t interface;
} entry;

static entry read_entry(uint16_t type, tare_slice body) {
    struct rtmsg route = {0};
    struct ifaddrmsg address = {0};
    bool is_route = type == RTM_NEWROUTE;
    size_t size = tare_min(body.size, is_route ? sizeof route : sizeof address);
    memcpy(is_route ? (void *)&route : (void *)&address, body.data, size);
    entry found = {.interface = address.ifa_index};
    struct rtattr head;
    while ((body = tare_slice_after(body, RTA_ALIGN(size))).size >= sizeof head) {
        memcpy(&head, body.data, sizeof head);
        size = head.rta_len < sizeof head ? body.size : head.rta_len;
        tare_slice value = tare_slice_after(tare_slice_first(body, size), sizeof head);
        if (is_route && head.rta_type == RTA_OIF) {
            memcpy(&found.interface, value.data, tare_min(value.size, sizeof found.interface));
        } else if (is_route ? head.rta_type == RTA_DST
                            : head.rta_type == IFA_ADDRESS || head.rta_type == IFA_LOCAL) {
            memcpy(found.network.address.bytes, value.data, tare_min(value.size, 16));
        }
    }
    found.network.bits = is_route ? route.rtm_dst_len : address.ifa_family == AF_INET ? 32 : 128;
    if (is_route && route.rtm_table != RT_TABLE_MAIN) {
        found.network.bits = UINT8_MAX;
    }
    return found;
}

static tare_network prefix_of(const tare_network *network) {
    tare_network prefix = *network;
    for (unsigned bit = network->bits; bit < 128; bit++) {
        prefix.address.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    }
    return prefix;
}

/* Goes through the host's routes or addresses, and tells whether `interface` has exactly this one,
 * and whether any other does. */
static tare_status search(uint16_t type, const tare_network *network, uint32_t interface,
                          bool *here, bool *elsewhere) {
    struct {
        struct nlmsghdr header;
        struct rtgenmsg body;
    } request = {{NLMSG_LENGTH(1), type, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}, {family_of(network)}};
    tare_network prefix = prefix_of(network);
    uint8_t bytes[8192];
    tare_slice rest = {0};
    struct nlmsghdr header = {0};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    int error = kernel < 0 || send(kernel, &request, NLMSG_LENGTH(1), 0) < 0 ? errno : 0;
    *here = *elsewhere = false;
    while (!error && header.nlmsg_type != NLMSG_DONE) {
        if (rest.size < sizeof header) {
            ssize_t size = recv(kernel, bytes, sizeof bytes, MSG_DONTWAIT);
            error = size < 0 ? errno : 0;
            rest = tare_slice_of(bytes, size < 0 ? 0 : (size_t)size);
            continue;
        }
        memcpy(&header, rest.data, sizeof header);
        tare_slice body = tare_slice_after(tare_slice_first(rest, header.nlmsg_len), sizeof header);
        rest = tare_slice_after(rest, sizeof header + NLMSG_ALIGN(body.size));
        error = header.nlmsg_type == NLMSG_ERROR ? EIO : 0;
        if (header.nlmsg_type >= RTM_BASE) {
            entry found = read_entry(header.nlmsg_type, body);
            *(found.interface == interface ? here : elsewhere) |=
                found.network.bits == prefix.bits &&
                !memcmp(found.network.address.bytes, prefix.address.bytes, 16);
        }
    }
    if (kernel >= 0) {
        close(kernel);
    }
    return error ? cause(error) : TARE_OK;
}

/* The kernel itself objects only to a route with the same metric. */
static tare_status check_route(const tare_endpoint *inside, const tare_network *network,
                               bool *routed) {
    bool taken;
    tare_status status = search(RTM_GETROUTE, network, inside->address.scope, routed, &taken);
    bool link_local = network->address.family == TARE_IPV6 && network->address.bytes[0] == 0xfe;
    return status == TARE_OK && taken && !link_local ? TARE_ERROR_EXISTS : status;
}

tare_status tare_posix_tunnel_add_address(tare_endpoint *inside, const tare_network *address) {
    struct ifaddrmsg body = {family_of(address), address->bits, IFA_F_NODAD, RT_SCOPE_UNIVERSE,
                             inside->address.scope};
    bool routed;
    tare_status status = check_route(inside, address, &routed);
    if (status != TARE_OK) {
        return status;
    }
    return ask(
        (struct nlmsghdr){.nlmsg_type = RTM_NEWADDR, .nlmsg_flags = NLM_F_CREATE | NLM_F_EXCL},
        tare_slice_of(&body, sizeof body), (attribute){IFA_LOCAL, bytes_of(address)},
        (attribute){IFA_ADDRESS, bytes_of(address)});
}

tare_status tare_posix_tunnel_add_route(tare_endpoint *inside, const tare_network *network) {
    tare_network prefix = prefix_of(network);
    struct rtmsg body = {.rtm_family = family_of(network),
                         .rtm_dst_len = network->bits,
                         .rtm_table = RT_TABLE_MAIN,
                         .rtm_protocol = RTPROT_STATIC,
                         .rtm_scope = RT_SCOPE_LINK,
                         .rtm_type = RTN_UNICAST};
    bool routed;
    tare_status status = check_route(inside, network, &routed);
    if (status != TARE_OK || routed) {
        return status;
    }
    return ask(
        (struct nlmsghdr){.nlmsg_type = RTM_NEWROUTE, .nlmsg_flags = NLM_F_CREATE | NLM_F_EXCL},
        tare_slice_of(&body, sizeof body), (attribute){RTA_DST, bytes_of(&prefix)},
        (attribute){RTA_OIF, tare_slice_of(&inside->address.scope, 4)});
}

static const tare_endpoint_operations operations = {receive, send_packet, close_tunnel, NULL, NULL};

/* Linux takes a packet for any of its addresses from any interface, unless the socket names one. */
static tare_status confine(tare_socket *bound, const tare_address *address) {
    tare_network own = {*address, address->family == TARE_IPV4 ? 32 : 128};
    const tare_link *all = &bound->port->open;
    tare_status status = TARE_OK;
    for (tare_link *link = all->next; link != all && status == TARE_OK; link = link->next) {
        const tare_endpoint *inside = &TARE_CONTAINER(link, tare_socket, open)->as.endpoint;
        char name[IF_NAMESIZE];
        bool here = false, elsewhere;
        if (inside->operations == &operations) {
            status = search(RTM_GETADDR, &own, inside->address.scope, &here, &elsewhere);
        }
        if (here && (!if_indextoname(inside->address.scope, name) ||
                     setsockopt(bound->descriptor, SOL_SOCKET, SO_BINDTODEVICE, name,
                                (socklen_t)strlen(name)))) {
            status = tare_socket_error(errno);
        }
    }
    return status;
}

tare_status tare_posix_tunnel_open(tare_loop *loop, const char *name, uint32_t mtu,
                                   tare_endpoint **inside) {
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
        socket->port->confine = confine;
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
