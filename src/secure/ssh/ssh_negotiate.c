/* Algorithm negotiation (RFC 4253 section 7.1), and the extensions of RFC 8308. */
#include "ssh_connection.h"

#include "../../core/endian.h"

/* The lists of a KEXINIT, in order. Two of languages follow. */
enum { EXCHANGES, HOST_KEYS, CIPHERS, MACS = CIPHERS + 2, COMPRESSIONS = MACS + 2, LISTS = 8 };
#define USER_KEYS LISTS

/* They bound the work of one step. OpenSSH's longest list has about 20 names in 500 bytes. */
#define MOST_NAMES 128
#define LONGEST_LIST 4096
#define HASHED_PER_STEP 768

const tare_signing_key *tare_ssh_host_key(const tare_ssh_config *config,
                                          const tare_ssh_signature *signature) {
    for (size_t i = 0; i < TARE_COUNT(config->host_keys); i++) {
        if (config->host_keys[i] && config->host_keys[i]->kind == signature->verifier->kind) {
            return config->host_keys[i];
        }
    }
    return NULL;
}

/* Every kind of entry begins with its name. Gives the next that is on offer, or NULL. */
static const char *const *next_entry(const tare_ssh_config *config, int list, size_t *index) {
    static const char *const compressions[] = {"none", NULL};
    const tare_ssh_algorithms *ours = config->algorithms;
    for (;;) {
        size_t i = (*index)++;
        const char *const *entry = list == EXCHANGES ? &ours->exchanges[i].name
                                   : list == HOST_KEYS || list == USER_KEYS
                                       ? &ours->signatures[i].name
                                   : list < MACS         ? &ours->ciphers[i].name
                                   : list < COMPRESSIONS ? &ours->macs[i].name
                                                         : &compressions[i];
        if (!*entry || list != HOST_KEYS || tare_ssh_host_key(config, &ours->signatures[i])) {
            return *entry ? entry : NULL;
        }
    }
}

static void write_list(ssh_connection *connection, int list) {
    tare_writer *out = &connection->draft;
    size_t mark = tare_write_open(out, 4), start = out->size, index = 0;
    for (const char *const *entry;
         (entry = next_entry(&connection->server->config, list, &index));) {
        tare_write_text(out, out->size > start ? "," : "");
        tare_write_text(out, *entry);
    }
    if (list == EXCHANGES && !connection->has_session) {
        tare_write_text(out, ",kex-strict-s-v00@openssh.com");
    }
    tare_write_close(out, mark, 4);
}

/* It is made again for the exchange hash, where it follows the client's, and so need not be kept.
 */
static void draft_offer(ssh_connection *connection) {
    tare_writer *out = tare_ssh_draft(connection, SSH_KEXINIT);
    tare_write_bytes(out, tare_slice_of(connection->cookie, sizeof connection->cookie));
    for (int list = 0; list < LISTS; list++) {
        write_list(connection, list);
    }
    /* No languages, no guess, and the reserved number. */
    tare_ssh_write_padded(out, tare_text(NULL), 4 + 4 + 1 + 4);
}

tare_status tare_ssh_send_offer(ssh_connection *connection) {
    connection->exchanging = true;
    if (!connection->offered) {
        SSH_TRY(tare_ssh_flush(connection));
        SSH_TRY(tare_random_fill(tare_loop_random(connection->server->loop), connection->cookie,
                                 sizeof connection->cookie));
        draft_offer(connection);
        SSH_TRY(tare_ssh_send_draft(connection));
        connection->offered = true;
        if (connection->phase == SSH_AT_CHANNELS) {
            connection->deadline = tare_task_now(&connection->task) +
                                   TARE_MILLISECONDS(connection->server->config.login_timeout_ms);
        }
    }
    return tare_ssh_flush(connection);
}

tare_status tare_ssh_send_extensions(ssh_connection *connection) {
    tare_writer *out = tare_ssh_draft(connection, SSH_EXT_INFO);
    tare_ssh_write_number(out, 1);
    tare_ssh_write_text(out, "server-sig-algs");
    write_list(connection, USER_KEYS);
    return tare_ssh_send_draft(connection);
}

static void hash_length(ssh_connection *connection, size_t size) {
    uint8_t length[4];
    tare_store_be32(length, (uint32_t)size);
    tare_hash_add(&connection->transcript, tare_slice_of(length, sizeof length));
}

tare_status tare_ssh_absorb(ssh_connection *connection, tare_slice string) {
    do {
        SSH_TRY(tare_ssh_take_turn(connection));
        if (connection->progress == 0) {
            hash_length(connection, string.size);
        }
        tare_hash_add(
            &connection->transcript,
            tare_slice_first(tare_slice_after(string, connection->progress), HASHED_PER_STEP));
        connection->progress += HASHED_PER_STEP;
    } while (connection->progress < string.size);
    connection->progress = 0;
    return TARE_OK;
}

static const void *choose(const tare_ssh_config *config, int list, tare_slice names) {
    for (int count = 0; names.size && count < MOST_NAMES; count++) {
        tare_slice name = tare_slice_split(&names, ',');
        size_t index = 0;
        for (const char *const *entry; name.size && (entry = next_entry(config, list, &index));) {
            if ((uint8_t) * *entry == name.data[0] && tare_ssh_is(name, *entry)) {
                return entry;
            }
        }
    }
    return NULL;
}

static tare_status agree(ssh_connection *connection, uint8_t list, tare_slice names) {
    const tare_ssh_config *config = &connection->server->config;
    ssh_direction *direction = list % 2 ? &connection->out : &connection->in;
    const void *chosen = choose(config, list, names);
    if (list < CIPHERS) {
        size_t first = 0;
        tare_slice rest = names;
        connection->skips_guess |=
            !tare_ssh_is(tare_slice_split(&rest, ','), *next_entry(config, list, &first));
    }
    if (list == EXCHANGES) {
        connection->method = chosen;
    } else if (list == HOST_KEYS) {
        connection->signature = chosen;
    } else if (list < MACS) {
        direction->next_cipher = chosen;
    } else if (list < COMPRESSIONS) {
        direction->next_mac = chosen;
        chosen = direction->next_cipher->aead ? direction : chosen;
    }
    return chosen ? TARE_OK
                  : tare_ssh_fail(connection, TARE_ERROR_HANDSHAKE,
                                  list == EXCHANGES     ? "no key exchange method in common"
                                  : list == HOST_KEYS   ? "no host key algorithm in common"
                                  : list < MACS         ? "no cipher in common"
                                  : list < COMPRESSIONS ? "no MAC in common"
                                                        : "no compression in common");
}

/* OpenSSH's strict key exchange: nothing may come before the first KEXINIT or within that exchange,
 * and sequence numbers start again with each new key, so no packet can be slipped in or cut out. */
static tare_status read_markers(ssh_connection *connection, tare_slice methods) {
    while (methods.size && !connection->has_session) {
        tare_slice name = tare_slice_split(&methods, ',');
        connection->strict |= tare_slice_equal(name, TARE_TEXT("kex-strict-c-v00@openssh.com"));
        connection->wants_extensions |= tare_slice_equal(name, TARE_TEXT("ext-info-c"));
    }
    return connection->strict && !connection->has_session && connection->in.sequence != 1
               ? tare_ssh_fail(connection, TARE_ERROR_PROTOCOL,
                               "strict key exchange: KEXINIT was not the first packet")
               : TARE_OK;
}

tare_status tare_ssh_on_offer(ssh_connection *connection, tare_reader *message,
                              tare_slice payload) {
    enum { MARKERS = LISTS, CLIENT_VERSION, SERVER_VERSION, CLIENT_OFFER, SERVER_OFFER };
    tare_slice lists[LISTS + 2];
    tare_read_bytes(message, sizeof connection->cookie);
    for (size_t i = 0; i < TARE_COUNT(lists); i++) {
        lists[i] = tare_ssh_read_string(message);
        if (lists[i].size > LONGEST_LIST) {
            return tare_ssh_fail(connection, TARE_ERROR_LIMIT, "a list of algorithms is too long");
        }
    }
    bool guesses = tare_read_u8(message);
    tare_ssh_read_number(message);
    SSH_TRY(message->status);
    SSH_TRY(tare_ssh_send_offer(connection));
    for (; connection->stage <= SERVER_OFFER; connection->stage++) {
        uint8_t stage = connection->stage;
        if (stage <= MARKERS) {
            SSH_TRY(tare_ssh_take_turn(connection));
            SSH_TRY(stage < MARKERS ? agree(connection, stage, lists[stage])
                                    : read_markers(connection, lists[EXCHANGES]));
            tare_hash_start(&connection->transcript, connection->server->config.algorithms->sha256);
            continue;
        }
        SSH_TRY(tare_ssh_absorb(connection,
                                stage == CLIENT_VERSION
                                    ? tare_slice_of(connection->version, connection->version_size)
                                : stage == SERVER_VERSION ? TARE_TEXT(SSH_VERSION)
                                : stage == CLIENT_OFFER   ? payload
                                                          : tare_written(&connection->draft)));
        if (stage == SERVER_VERSION) {
            draft_offer(connection);
        }
    }
    connection->skips_guess &= guesses;
    connection->exchange = SSH_AT_SHARE;
    return TARE_OK;
}
