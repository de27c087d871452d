/* The files of wg(8) and wg-quick(8). A file is read twice: to count, and then to fill in. */
#include "../../core/compiler.h"
#include <string.h>
#include <tare/encoding.h>
#include <tare/reader.h>
#include <tare/wireguard.h>

/* Anything longer may be a key that lost its name. */
#define LONGEST_NAME 24

enum {
    PRIVATE_KEY,
    LISTEN_PORT,
    ADDRESS,
    MTU,
    TABLE,
    MARK,
    SAVE_CONFIG,
    DNS,
    PRE_UP,
    POST_UP,
    PRE_DOWN,
    POST_DOWN,
    PUBLIC_KEY,
    PRESHARED_KEY,
    ALLOWED,
    ENDPOINT,
    KEEPALIVE,
    NAMES
};

static const char *const names[NAMES] = {
    "PrivateKey", "ListenPort",         "Address",   "MTU",          "Table",
    "FwMark",     "SaveConfig",         "DNS",       "PreUp",        "PostUp",
    "PreDown",    "PostDown",           "PublicKey", "PresharedKey", "AllowedIPs",
    "Endpoint",   "PersistentKeepalive"};

typedef struct reading {
    tare_wireguard_file *file;
    /* NULL while counting. */
    uint8_t *private_key;
    tare_wireguard_peer *peers;
    tare_network *addresses, *networks;
    uint32_t network_count;
    tare_wireguard_peer peer;
    uint8_t key[TARE_WIREGUARD_KEY_SIZE];
    uint32_t section_line, given; /* Bit n of `given` is name n, in this section. */
    bool in_peer, has_interface, no_table;
    tare_status status;
} reading;

static void refuse(reading *self, tare_status status, const char *fault) {
    if (self->status == TARE_OK) {
        self->status = status;
        self->file->fault = fault;
    }
}

static void expect(reading *self, bool good, const char *fault) {
    refuse(self, good ? TARE_OK : TARE_ERROR_SYNTAX, good ? NULL : fault);
}

static bool is(tare_slice text, const char *word) {
    return tare_slice_equal_caseless(text, tare_text(word));
}

static void read_key(reading *self, tare_slice value, uint8_t *key) {
    tare_writer bytes = tare_writer_of(key, TARE_WIREGUARD_KEY_SIZE);
    tare_base64_decode(&bytes, value);
    expect(self, bytes.status == TARE_OK && bytes.size == TARE_WIREGUARD_KEY_SIZE,
           "takes a key of 44 base64 characters");
}

static uint16_t read_number(reading *self, tare_slice value, uint16_t least, uint16_t most,
                            const char *fault) {
    tare_reader digits = tare_reader_of(value);
    uint16_t number = (uint16_t)tare_read_decimal(&digits, most);
    expect(self, tare_reader_finish(&digits) == TARE_OK && number >= least, fault);
    return number;
}

static void read_networks(reading *self, tare_slice list, tare_network *table, uint32_t *count) {
    while (list.size && self->status == TARE_OK) {
        size_t size = 0;
        while (size < list.size && !memchr(", \t;", list.data[size], 4)) {
            size++;
        }
        tare_network unused;
        if (size && *count == TARE_WIREGUARD_LIMIT) {
            refuse(self, TARE_ERROR_LIMIT, "makes more than 256 networks");
        } else if (size) {
            tare_status status =
                tare_network_parse(tare_slice_first(list, size), table ? &table[*count] : &unused);
            expect(self, status == TARE_OK, "takes networks such as 10.7.0.0/24, between commas");
            ++*count;
        }
        list = tare_slice_after(list, size + 1);
    }
}

static void read_endpoint(reading *self, tare_slice value) {
    static const char fault[] = "takes HOST:PORT, with an IPv6 address in brackets";
    size_t colon = value.size;
    while (colon && value.data[--colon] != ':') {
    }
    tare_slice host = tare_slice_first(value, colon);
    tare_address literal;
    bool plain = host.size != 0 && host.size < 255;
    for (size_t i = 0; i < host.size; i++) {
        plain &= host.data[i] > ' ' && host.data[i] < 127 && !memchr(":/[]", host.data[i], 4);
    }
    expect(self,
           plain || (tare_slice_starts_with(host, TARE_TEXT("[")) &&
                     tare_address_parse(host, 0, &literal) == TARE_OK),
           fault);
    self->peer.host = host;
    self->peer.port = read_number(self, tare_slice_after(value, colon + 1), 1, UINT16_MAX, fault);
}

static void read_value(reading *self, size_t name, tare_slice value) {
    tare_wireguard_file *file = self->file;
    bool off = is(value, "off") || is(value, "0");
    uint32_t before = self->network_count;
    switch (name) {
    case PRIVATE_KEY:
        read_key(self, value, self->private_key ? self->private_key : self->key);
        break;
    case LISTEN_PORT:
        file->port = read_number(self, value, 0, UINT16_MAX, "takes a port");
        break;
    case ADDRESS:
        read_networks(self, value, self->addresses, &file->address_count);
        break;
    case MTU:
        file->config.mtu = read_number(self, value, 576, 65000, "takes 576 to 65000");
        break;
    case TABLE:
    case MARK:
        self->no_table |= name == TABLE && off;
        if (!off && !(name == TABLE && (is(value, "auto") || is(value, "main")))) {
            refuse(self, TARE_ERROR_DENIED, "would need routing rules; only off is taken");
        }
        break;
    case SAVE_CONFIG:
        expect(self, is(value, "true") || is(value, "false"), "takes true or false");
        break;
    case DNS:
        refuse(self, TARE_ERROR_DENIED, "would change the host's DNS; remove the line");
        break;
    case PUBLIC_KEY:
    case PRESHARED_KEY:
        read_key(self, value,
                 name == PUBLIC_KEY ? self->peer.public_key : self->peer.preshared_key);
        break;
    case ALLOWED:
        read_networks(self, value, self->networks, &self->network_count);
        self->peer.allowed_count += self->network_count - before;
        break;
    case ENDPOINT:
        read_endpoint(self, value);
        break;
    case KEEPALIVE:
        self->peer.keep_alive_s =
            off ? 0 : read_number(self, value, 0, UINT16_MAX, "takes seconds up to 65535, or off");
        break;
    default:
        refuse(self, TARE_ERROR_DENIED, "would run a command; remove the line");
    }
}

static void read_setting(reading *self, tare_slice line) {
    bool assigns = tare_slice_find(line, '=') < line.size;
    tare_slice key = tare_slice_trim(tare_slice_split(&line, '='));
    size_t name = 0;
    while (name < NAMES && !is(key, names[name])) {
        name++;
    }
    self->file->key = assigns && key.size && key.size <= LONGEST_NAME ? key : TARE_TEXT("this");
    expect(self, assigns, "is not of the form Key = Value");
    expect(self, name < NAMES, "is no key of wg or wg-quick");
    expect(self, self->section_line && self->in_peer == (name >= PUBLIC_KEY),
           name >= PUBLIC_KEY ? "belongs under [Peer]" : "belongs under [Interface]");
    expect(self, !(self->given >> name & 1) || name == ADDRESS || name == ALLOWED,
           "is given twice");
    self->given |= (uint32_t)1 << name;
    if (self->status == TARE_OK) {
        read_value(self, name, tare_slice_trim(line));
    }
}

static void end_section(reading *self) {
    size_t needed = self->in_peer ? PUBLIC_KEY : PRIVATE_KEY;
    tare_wireguard_config *config = &self->file->config;
    if (self->section_line && self->status == TARE_OK && !(self->given >> needed & 1)) {
        self->file->line = self->section_line;
        self->file->key = tare_text(names[needed]);
        expect(self, false, "is missing from this section");
    }
    if (self->in_peer && self->peers) {
        self->peers[config->peer_count] = self->peer;
    }
    config->peer_count += self->in_peer;
}

static void begin_section(reading *self, tare_slice line) {
    end_section(self);
    if (self->status != TARE_OK) {
        return;
    }
    self->file->key = line.size <= LONGEST_NAME ? line : TARE_TEXT("this");
    self->in_peer = is(line, "[Peer]");
    expect(self, self->in_peer || is(line, "[Interface]"), "is neither [Interface] nor [Peer]");
    expect(self, self->in_peer || !self->has_interface, "is given twice");
    if (self->in_peer && self->file->config.peer_count == TARE_WIREGUARD_LIMIT) {
        refuse(self, TARE_ERROR_LIMIT, "makes more than 256 peers");
    }
    self->has_interface |= !self->in_peer;
    self->section_line = self->file->line;
    self->given = 0;
    self->peer = (tare_wireguard_peer){
        .allowed = self->networks ? self->networks + self->network_count : NULL};
}

static void read_all(reading *self, tare_slice text) {
    tare_reader input = tare_reader_of(text);
    *self->file = (tare_wireguard_file){0};
    tare_read_if(&input, TARE_TEXT("\xef\xbb\xbf"));
    while (input.rest.size && self->status == TARE_OK) {
        tare_slice line = tare_slice_split(&input.rest, '\n');
        line.size -= line.size && line.data[line.size - 1] == '\r';
        line = tare_slice_trim(tare_slice_split(&line, '#'));
        self->file->line++;
        if (line.size && line.data[0] == '[') {
            begin_section(self, line);
        } else if (line.size && line.data[0] != ';') {
            read_setting(self, line);
        }
    }
    end_section(self);
    if (self->status == TARE_OK) {
        self->file->line = 0;
        self->file->key = TARE_TEXT("[Interface]");
        expect(self, self->has_interface, "is missing");
    }
}

static void refuse_twins(reading *self) {
    const tare_wireguard_peer *end = self->peers + self->file->config.peer_count;
    self->file->key = TARE_TEXT("PublicKey");
    for (const tare_wireguard_peer *peer = self->peers; peer < end; peer++) {
        for (const tare_wireguard_peer *other = self->peers; other < peer; other++) {
            expect(self, memcmp(peer->public_key, other->public_key, TARE_WIREGUARD_KEY_SIZE) != 0,
                   "is the same for two peers");
        }
    }
}

static void fill(reading *self, tare_slice text, uint8_t *room) {
    tare_wireguard_file *file = self->file;
    tare_wireguard_peer *peers = (tare_wireguard_peer *)(void *)(room + TARE_WIREGUARD_KEY_SIZE);
    tare_network *addresses = (tare_network *)(void *)(peers + file->config.peer_count);
    *self = (reading){.file = file,
                      .private_key = room,
                      .peers = peers,
                      .addresses = addresses,
                      .networks = addresses + file->address_count};
    read_all(self, text);
    refuse_twins(self);
    file->config.private_key = room;
    file->config.peers = peers;
    file->addresses = addresses;
    file->routes = file->address_count && !self->no_table;
}

tare_status tare_wireguard_parse(tare_slice text, tare_memory *memory, tare_wireguard_file *file) {
    reading self = {.file = file};
    read_all(&self, text);
    if (self.status == TARE_OK) {
        uint8_t *room = tare_memory_take(
            memory, TARE_WIREGUARD_FILE_SIZE(file->config.peer_count,
                                             file->address_count + self.network_count));
        if (room) {
            fill(&self, text, room);
        } else {
            file->key = TARE_TEXT("the file");
            refuse(&self, TARE_ERROR_MEMORY, "needs more memory");
        }
    }
    tare_status status = self.status;
    tare_wipe(&self, sizeof self);
    return status;
}
