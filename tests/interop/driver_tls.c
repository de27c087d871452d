/* driver_tls server|client|verify|request [NAME=VALUE]...
 *
 * A server echoes, and a client sends a line and reads to the end. Both print a line for each
 * connection, with what was negotiated and an exported key, or with the cause of its failure. */
#include "testing.h"

#include <tare/encoding.h>
#include <tare/posix.h>
#include <tare/tls.h>
#include <tare/x509_files.h>
#include <time.h>

static char **words;
static tare_loop *loop;
static tare_tls *tls;
static tare_listener *listener;
static tare_stream *stream;
static tare_task task;
static tare_slice unsent;
static bool described;
static long rounds;

static const char *option(const char *name, const char *fallback) {
    for (char **word = words; *word; word++) {
        if (strncmp(*word, name, strlen(name)) == 0 && (*word)[strlen(name)] == '=') {
            return *word + strlen(name) + 1;
        }
    }
    return fallback;
}

static long number(const char *name, const char *fallback) {
    return strtol(option(name, fallback), NULL, 10);
}

static void require(tare_status status) {
    if (status != TARE_OK) {
        printf("error: %s\n", tare_status_text(status));
        exit(0);
    }
}

static tare_slice certificates(const char *name) {
    static uint8_t bytes[1 << 20];
    static size_t used;
    tare_writer list = tare_writer_of(bytes + used, sizeof bytes - used);
    require(option(name, NULL) ? tare_certificates_load(&list, test_file(option(name, NULL)))
                               : TARE_OK);
    used += list.size;
    return tare_written(&list);
}

static const tare_signing_key *key(void) {
    static tare_private_key loaded;
    uint8_t scratch[4096];
    require(tare_private_key_load(&loaded, test_file(option("key", "")),
                                  tare_span_of(scratch, sizeof scratch)));
    return &loaded.key;
}

static const tare_trust *trust(void) {
    static tare_trust made;
    made = (tare_trust){.algorithms = &tare_x509_all_algorithms,
                        .anchors = certificates("ca"),
                        .pins = test_hex(option("pin", ""))};
    return &made;
}

static void describe(void) {
    tare_tls_info info;
    tare_stream_info link;
    uint8_t exported[20];
    char hex[41] = "";
    if (described || tare_tls_describe(stream, &info) != TARE_OK) {
        return;
    }
    described = true;
    tare_stream_describe(stream, &link);
    require(tare_tls_export(stream, "EXPERIMENTAL-tare", tare_text(NULL),
                            tare_span_of(exported, sizeof exported)));
    tare_writer writer = tare_writer_of(hex, sizeof hex);
    tare_hex_encode(&writer, tare_slice_of(exported, sizeof exported));
    printf("version=%d suite=%04x group=%04x resumed=%d peer=%.*s alpn=%.*s pre_shared=%d key=%s\n",
           info.version, info.suite, info.group, info.resumed, (int)info.peer.size,
           (const char *)info.peer.data, (int)link.protocol.size,
           link.protocol.size ? (const char *)link.protocol.data : "", info.pre_shared, hex);
    require(option("update", NULL) ? tare_tls_update_keys(stream) : TARE_OK);
}

static void open_next(void) {
    tare_stream *below;
    tare_address address;
    require(tare_address_parse(TARE_TEXT("127.0.0.1"), (uint16_t)number("port", "0"), &address));
    if (listener ? tare_listener_accept(listener, &task, &below) == TARE_OK
                 : tare_connect(loop, &address, &task, &below) == TARE_OK) {
        require(tare_tls_layer(tls)->wrap(tare_tls_layer(tls), below,
                                          tare_text(option("host", "localhost")), &stream));
        unsent = tare_text(option("send", "GET / HTTP/1.0\r\n\r\n"));
        described = false;
    }
}

static tare_status converse(void) {
    tare_slice input;
    tare_status status = tare_stream_write(stream, &unsent);
    while (status == TARE_OK && (status = tare_stream_peek(stream, &input)) == TARE_OK) {
        fwrite(input.data, 1, input.size, stderr);
        tare_stream_consume(stream, input.size);
    }
    return status;
}

static void pump(tare_task *self) {
    if (!stream) {
        open_next();
        return;
    }
    describe();
    tare_status status = listener ? tare_stream_copy(stream, stream) : converse();
    if (status != TARE_AGAIN) {
        printf("end: %s\n", tare_status_text(status));
        tare_stream_close(stream);
        stream = NULL;
        tare_task_wake(--rounds ? self : NULL);
    }
}

static tare_slice find_key(tare_slice identity, void *user) {
    (void)user;
    return tare_slice_equal(identity, TARE_TEXT("sensor")) ? test_hex(option("psk", ""))
                                                           : tare_text(NULL);
}

static void start_tls(bool is_server, tare_memory *memory) {
    static const tare_key_exchange *const groups[] = {&tare_x25519_mlkem768_exchange,
                                                      &tare_x25519_exchange, &tare_p256_exchange,
                                                      &tare_p384_exchange, NULL};
    static tare_tls_algorithms algorithms;
    static tare_tls_identity identity;
    static tare_tls_ticket store[1];
    algorithms = tare_tls_default_algorithms;
    algorithms.groups = groups + number("skip_groups", "0");
    identity = (tare_tls_identity){certificates("cert"), option("cert", NULL) ? key() : NULL};
    tare_tls_config config = {.algorithms = &algorithms,
                              .identity = identity.key ? &identity : NULL,
                              .protocols = option("alpn", NULL),
                              .message_limit = (uint32_t)number("message_limit", "0"),
                              .handshake_timeout_ms = 60000};
    require(
        (is_server ? tare_tls_server_start : tare_tls_client_start)(loop, &config, memory, &tls));
    (is_server ? tare_tls_server_use_1_2 : tare_tls_client_use_1_2)(tls);
    require(option("ca", NULL) ? tare_tls_use_trust(tls, trust(), false) : TARE_OK);
    if (is_server) {
        tare_tls_use_tickets(tls, 0);
        tare_tls_use_key_lookup(tls, find_key);
    } else {
        tare_tls_use_ticket_store(tls, store, 1);
        require(option("psk", NULL) ? tare_tls_use_key(tls, TARE_TEXT("sensor"),
                                                       find_key(TARE_TEXT("sensor"), NULL))
                                    : TARE_OK);
    }
}

static void write_own(bool request, void *workspace) {
    uint8_t bytes[2][4096];
    tare_writer der = tare_writer_of(bytes[0], sizeof bytes[0]);
    tare_writer pem = tare_writer_of(bytes[1], sizeof bytes[1]);
    tare_certificate_plan plan = {
        "Pump 7",  "pump.test, 10.0.0.7,::1", time(NULL) - 60, 4102444800, key(), &tare_sha256,
        workspace, tare_loop_random(loop)};
    (request ? tare_x509_write_signing_request : tare_x509_write_self_signed)(&der, &plan);
    require(der.status);
    tare_x509_write_pem(&pem, request ? "CERTIFICATE REQUEST" : "CERTIFICATE", tare_written(&der));
    fwrite(pem.data, 1, pem.size, stdout);
}

int main(int count, char **given) {
    static _Alignas(8) uint8_t bytes[1 << 19];
    static _Alignas(8) uint8_t workspace[8192];
    tare_memory memory = TARE_MEMORY(bytes);
    const char *mode = count > 1 ? given[1] : "";
    words = given;
    setvbuf(stdout, NULL, _IOLBF, 0);
    require(tare_posix_start(NULL, &memory, &loop));
    if (strcmp(mode, "verify") == 0) {
        tare_x509_question question = {certificates("cert"), tare_text(option("host", "")),
                                       time(NULL), TARE_PURPOSE_SERVER};
        puts(tare_status_text(
            tare_job_finish(tare_x509_start_check(workspace, trust(), &question))));
        return 0;
    }
    if (strcmp(mode, "request") == 0 || strcmp(mode, "self-signed") == 0) {
        write_own(*mode == 'r', workspace);
        return 0;
    }
    start_tls(*mode == 's', &memory);
    tare_task_init(&task, tare_loop_scheduler(loop), pump);
    if (*mode == 's') {
        require(
            tare_listen(loop, &(tare_address){{127, 0, 0, 1}, 0, 0, TARE_IPV4}, &task, &listener));
        printf("%d\n", listener->address.port);
    }
    tare_task_wake(&task);
    for (rounds = number("rounds", "1"); rounds;) {
        tare_loop_poll(loop, TARE_NEVER);
    }
    tare_loop_poll(loop, 0);
    return 0;
}
