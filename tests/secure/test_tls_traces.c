/* The example handshakes of RFC 8448, read from the RFC's own text, over real records. */
/* Links: crypto */
#include "testing.h"

#include "secure/tls/tls_connection.h"
#include "tls_pair.h"
#include <openssl/rsa.h>
#include <openssl/x509.h>

static const char *section;
static world place;
static sim_client raw, secure;

/* The octets of the first `field` after the n-th `step` of the section. */
static tare_slice traced(const char *step, int skipped, const char *field) {
    const char *at = strstr(section, step);
    for (; at && skipped; skipped--) {
        at = strstr(at + 1, step);
    }
    assert_non_null(at);
    at = strstr(at, field);
    size_t size = strtoul(strchr(at, '(') + 1, NULL, 10);
    char hex[4096] = "";
    size_t digits = 0;
    /* Lines of values are indented, and those of page breaks are not. */
    for (at = strchr(at, ':') + 1; digits < 2 * size; at++) {
        while (at[0] == '\n' && at[1] != ' ') {
            at = strchr(at + 1, '\n');
        }
        hex[digits] = *at;
        digits += *at > ' ';
    }
    hex[digits] = '\0';
    return test_hex(hex);
}

#define RECORD(who, kind, index) traced("{" who "}  send " kind " record", index, "complete record")

static int prepare(void **state) {
    (void)state;
    world_start(&place, 1, 0);
    pair_prepare(&place);
    return 0;
}

static int conclude(void **state) {
    (void)state;
    world_end(&place);
    return 0;
}

static void choose(const char *title) {
    test_need_vectors();
    section = strstr((const char *)test_file(TEST_VECTORS "/../specs/rfc8448.txt").data, title);
    assert_non_null(section);
}

/* Sends from the raw end, and returns what comes back. */
static tare_slice exchange(tare_slice bytes) {
    size_t before = raw.received.size;
    client_queue(&raw, bytes);
    tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    return tare_slice_after(tare_written(&raw.received), before);
}

static tare_tls_connection *connect_pair(bool client_is_secure) {
    tare_listener *listener;
    sim_client *near = client_is_secure ? &secure : &raw;
    sim_client *far = client_is_secure ? &raw : &secure;
    assert_ok(tare_listen(place.loop, &(tare_address){.port = 1}, NULL, &listener));
    client_open(near, &place, 1, client_is_secure ? tare_tls_layer(pair.client) : NULL);
    *far = *near;
    far->received.data = (uint8_t *)far->text;
    tare_task_init(&far->task, tare_loop_scheduler(place.loop), near->task.run);
    assert_ok(tare_listener_accept(listener, &far->task, &far->stream));
    if (!client_is_secure) {
        assert_ok(
            tare_tls_layer(pair.server)
                ->wrap(tare_tls_layer(pair.server), far->stream, tare_text(NULL), &far->stream));
    }
    exchange(tare_text(NULL));
    return TARE_CONTAINER(secure.stream, tare_tls_connection, stream);
}

static tare_status succeed(tare_job *job) {
    (void)job;
    return TARE_OK;
}

/* The traces' key has 1,024 bits, which the library refuses, so OpenSSL is the provider. */
static tare_status verify_small_rsa(const tare_verifier *verifier, void *workspace,
                                    tare_slice public_key, const tare_signed_message *message,
                                    tare_slice signature) {
    (void)verifier;
    EVP_PKEY *key = d2i_PublicKey(EVP_PKEY_RSA, NULL, &public_key.data, (long)public_key.size);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *options;
    bool good = message->pss &&
                EVP_DigestVerifyInit(context, &options, EVP_sha256(), NULL, key) == 1 &&
                EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1 &&
                EVP_DigestVerify(context, signature.data, signature.size, message->bytes.data,
                                 message->bytes.size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ((tare_job *)workspace)->step = succeed;
    return good ? TARE_OK : TARE_ERROR_SIGNATURE;
}

/* Makes the client believe that it sent the trace's first hello. */
static tare_tls_handshake *start_client(const char *title) {
    static const tare_verifier small_rsa = {"small", TARE_KEY_RSA, 64, verify_small_rsa, NULL};
    static const tare_verifier *const verifiers[] = {&small_rsa, NULL};
    static const tare_key_exchange *const groups[] = {&tare_x25519_exchange, &tare_p256_exchange,
                                                      NULL};
    static tare_x509_algorithms checks;
    static tare_tls_algorithms algorithms;
    static uint8_t pin[32];
    choose(title);
    tare_certificate certificate;
    tare_slice list =
        tare_slice_after(traced("construct a Certificate handshake", 0, "Certificate ("), 11);
    assert_ok(tare_certificate_next(&list, &certificate));
    assert_ok(tare_hash_compute(&tare_sha256, certificate.key_info, pin));
    checks = (tare_x509_algorithms){verifiers, tare_x509_all_algorithms.hashes};
    algorithms = (tare_tls_algorithms){tare_tls_default_algorithms.suites, groups, &tare_sha256};
    pair.trust = (tare_trust){.algorithms = &checks, .pins = {pin, 32}};
    pair.client_config.algorithms = &algorithms;
    pair_start(&place);
    tare_tls_handshake *handshake = connect_pair(true)->handshake;
    handshake->out.size = 0;
    handshake->session_id_size = 0;
    tare_write_bytes(&handshake->out, traced("construct a ClientHello", 0, "ClientHello ("));
    memcpy(handshake->live_secrets[0],
           traced("{client}  create an ephemeral", 0, "private key").data, 32);
    return handshake;
}

static void close_as_traced(void) {
    tare_stream_finish(secure.stream);
    assert_slice(exchange(RECORD("server", "alert", 0)), RECORD("client", "alert", 0));
    assert_status(secure.outcome, TARE_END);
}

TEST(the_client_sends_the_bytes_of_the_simple_handshake) {
    static tare_tls_ticket store;
    start_client("\n3.  Simple 1-RTT Handshake");
    tare_tls_use_ticket_store(pair.client, &store, 1);
    exchange(RECORD("server", "handshake", 0));
    assert_slice(exchange(RECORD("server", "handshake", 1)), RECORD("client", "handshake", 1));
    exchange(RECORD("server", "handshake", 2));
    assert_slice(tare_slice_of(store.secret, 32),
                 traced("generate resumption secret", 0, "expanded"));
    tare_slice data = traced("{client}  send application_data", 0, "payload");
    client_queue(&secure, data);
    assert_slice(exchange(RECORD("server", "application_data", 0)),
                 RECORD("client", "application_data", 0));
    assert_slice(tare_written(&secure.received), data);
    close_as_traced();
}

TEST(the_client_follows_the_retry) {
    tare_tls_handshake *handshake = start_client("\n5.  HelloRetryRequest");
    tare_slice first = traced("construct a ClientHello", 0, "ClientHello (");
    tare_slice retry = RECORD("server", "handshake", 0);
    exchange(retry);
    assert_int_equal(handshake->live[0]->group, TARE_GROUP_P256);
    memcpy(handshake->live_secrets[0],
           traced("{client}  create an ephemeral", 1, "private key").data, 32);
    tare_hash_start(&handshake->transcript, &tare_sha256);
    tare_hash_add(&handshake->transcript, first);
    assert_ok(tare_tls_fold_transcript(handshake));
    tare_hash_add(&handshake->transcript, tare_slice_after(retry, 5));
    tare_hash_add(&handshake->transcript, traced("construct a ClientHello", 1, "ClientHello ("));
    exchange(RECORD("server", "handshake", 1));
    assert_slice(exchange(RECORD("server", "handshake", 2)), RECORD("client", "handshake", 2));
    close_as_traced();
}

static tare_reader script;

static tare_status scripted_entropy(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    memset(output, 1, size);
    memcpy(output, script.rest.data, script.rest.size < size ? 0 : size);
    tare_read_bytes(&script, size);
    return TARE_OK;
}

static bool open_traced_ticket(tare_tls_handshake *handshake, tare_slice ticket, uint8_t *secret) {
    (void)handshake;
    (void)ticket;
    memcpy(secret, traced("{client}  extract secret \"early\"", 0, "IKM").data, 32);
    return true;
}

static void check_server(const char *title, bool resumes) {
    static const tare_tls_ticket_feature tickets = {.open = open_traced_ticket};
    static uint8_t entropy[64];
    choose(title);
    tare_slice hello = RECORD("server", "handshake", 0);
    memcpy(entropy, hello.data + 11, 32);
    memcpy(entropy + 32, traced("{server}  create an ephemeral", 0, "private key").data, 32);
    script = tare_reader_of(tare_slice_of(entropy, sizeof entropy));
    tare_loop_random(place.loop)->fill = scripted_entropy;
    pair_start(&place);
    if (resumes) {
        tare_tls_use_tickets(pair.server, 0);
        pair.server->context.tickets = &tickets;
    }
    tare_tls_connection *connection = connect_pair(false);
    assert_slice(tare_slice_first(exchange(RECORD("client", "handshake", 0)), hello.size), hello);
    if (resumes) {
        exchange(RECORD("client", "application_data", 0));
    }
    assert_ok(connection->failure);
    assert_slice(tare_slice_of(connection->session.secrets[TARE_TLS_READ], 32),
                 traced("derive secret \"tls13 c hs traffic\"", 0, "expanded"));
}

TEST(the_server_sends_the_hello_of_the_simple_handshake) {
    check_server("\n3.  Simple 1-RTT Handshake", false);
}

TEST(the_server_takes_the_binder_and_skips_the_early_data) {
    check_server("\n4.  Resumed 0-RTT Handshake", true);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, prepare, conclude)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_client_sends_the_bytes_of_the_simple_handshake),
        CASE(the_client_follows_the_retry),
        CASE(the_server_sends_the_hello_of_the_simple_handshake),
        CASE(the_server_takes_the_binder_and_skips_the_early_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
