#include "contract.h"
#include "login_site.h"
#include "token_maker.h"

#define ADA "Authorization: Basic YWRhOmFkYS1wYXNzd29yZA==\r\n"
#define VIC "Authorization: basic  dmljOnZpYy1wYXNzd29yZA==\r\n"
#define WRONG "Authorization: Basic YWRhOng=\r\n"

static world place;
static login_site site;
static sim_client client;
static const char *reply;

static int plan(void **state) {
    (void)state;
    world_start(&place, 1, 0);
    tare_sim_network(place.sim)->wall_clock = (int64_t)TARE_SECONDS(1000);
    return !login_site_plan(&site, place.loop, 10);
}

static void start(void) {
    assert_true(login_site_start(&site, place.loop, &place.memory));
}

static int end(void **state) {
    (void)state;
    login_site_stop(&site);
    world_end(&place);
    return 0;
}

static int send_body(const char *line, const char *headers, const char *body) {
    static char request[8192];
    snprintf(request, sizeof request,
             "%s HTTP/1.1\r\nHost: device\r\n%sContent-Length: %zu\r\n\r\n%s", line, headers,
             strlen(body), body);
    client_open(&client, &place, CONTRACT_PORT, NULL);
    reply = client_ask(&client, request);
    client_close(&client, true);
    return (int)strtol(reply + strlen("HTTP/1.1"), NULL, 10);
}

#define assert_code(line, headers, code) assert_int_equal(send_body(line, headers, ""), code)
#define assert_says(text) assert_non_null(strstr(reply, text))

typedef struct header {
    char text[7000];
} header;

static header log_in(const char *body) {
    header cookie;
    assert_int_equal(send_body("POST /login", "", body), 200);
    assert_says("; Path=/; HttpOnly; SameSite=Strict\r\n");
    snprintf(cookie.text, sizeof cookie.text, "Cookie: %.45s\r\n", strstr(reply, "tare_session="));
    return cookie;
}

static header with(const header *first, const char *second) {
    header both = *first;
    strncat(both.text, second, 100);
    return both;
}

TEST(roles_decide_by_method_and_guards_stack) {
    start();
    assert_code("GET /who", "", 401);
    assert_says("WWW-Authenticate: Basic realm=\"tare\", charset=\"UTF-8\"\r\n");
    assert_code("GET /who", VIC, 200);
    assert_says("{\"user\":\"vic\",\"role\":\"viewer\"}");
    assert_code("PROPFIND /who", VIC, 200);
    assert_code("PUT /who", VIC, 403);
    assert_code("GET /admin", VIC, 403);
    assert_code("PUT /who", ADA, 200);
    assert_code("GET /admin", ADA, 200);
    assert_code("GET /who", "Authorization: Basic !\r\n", 401);
    assert_code("GET /who", "Authorization: Basic\r\n", 401);
    assert_int_equal(tare_login_count(site.login)->hashed, 2);
}

TEST(a_throttled_peer_is_told_how_long_to_wait) {
    start();
    for (int i = 0; i < 5; i++) {
        assert_code("GET /who", WRONG, 401);
    }
    assert_code("GET /who", ADA, 429);
    assert_says("Retry-After: 1\r\n");
    assert_int_equal(send_body("POST /login", "", "user=ada&password=ada-password"), 429);
    tare_sim_run(place.sim, TARE_SECONDS(1));
    assert_code("GET /who", ADA, 200);
}

TEST(scripts_and_the_page_cause_no_prompt) {
    static const char *const quiet[] = {"Sec-Fetch-Mode: cors\r\n", "X-Requested-With: fetch\r\n",
                                        "Origin: http://device\r\n",
                                        "Sec-Fetch-Mode: navigate\r\n"};
    start();
    for (size_t i = 0; i < COUNT(quiet); i++) {
        assert_code("GET /who", quiet[i], 401);
        assert_null(strstr(reply, "Basic"));
        assert_null(strstr(reply, "Digest"));
        assert_says(i == 3 ? "\r\n\r\n<form>" : "log in first");
    }
    assert_int_equal(send_body("POST /login", "", "user=ada&password=x"), 401);
    assert_null(strstr(reply, "Basic"));
}

TEST(the_login_route_takes_json_and_forms) {
    static const char *const malformed[] = {
        "",  "user=ada", "{\"user\":1}", "{\"user\":\"ada\"", "{\"user\":\"a\",\"user\":\"da\"}",
        "[]"};
    start();
    log_in("password=ada%2Dpassword&username=ada");
    log_in("\xef\xbb\xbf {\"x\":[{}],\"user\":\"vic\",\"password\":\"vic\\u002dpassword\"}\r\n");
    assert_says("\"role\":\"viewer\"");
    for (size_t i = 0; i < COUNT(malformed); i++) {
        assert_int_equal(send_body("POST /login", "", malformed[i]), 400);
    }
}

TEST(other_sites_are_refused_unless_listed) {
    static const char *const foreign[] = {
        "Origin: http://evil.example\r\n",
        "Origin: null\r\n",
        "Origin: http://device:81\r\n",
        "Origin: http://device.evil.example\r\n",
        "Origin: \r\n",
        "Origin: http://evil.example\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"};
    start();
    header cookie = log_in("user=ada&password=ada-password"), basic = {ADA};
    for (size_t i = 0; i < COUNT(foreign); i++) {
        assert_code("GET /who", with(&cookie, foreign[i]).text, 403);
        assert_code("POST /who", with(&basic, foreign[i]).text, 403);
        assert_code("POST /logout", with(&cookie, foreign[i]).text, 403);
        assert_int_equal(send_body("POST /login", foreign[i], "user=ada&password=ada-password"),
                         403);
    }
    assert_code("POST /who", with(&cookie, "Origin: http://DEVICE\r\n").text, 200);
    assert_code("POST /who", with(&cookie, "Origin: https://app.example\r\n").text, 200);
}

TEST(the_cookie_is_found_among_six_kilobytes_of_others) {
    start();
    header cookie = log_in("user=ada&password=ada-password"), crowd;
    snprintf(crowd.text, sizeof crowd.text, "Cookie: a=%03000d; %.45s; xtare_session=%03000d\r\n",
             0, cookie.text + strlen("Cookie: "), 0);
    assert_code("GET /who", crowd.text, 200);
    cookie.text[30] ^= 1;
    assert_code("GET /who", cookie.text, 401);
    assert_code("GET /who", "Cookie: tare_session=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\r\n", 401);
}

TEST(sessions_end_when_idle_old_or_displaced) {
    site.auth_config.sessions = 2;
    site.auth_config.lifetime_s = 4000;
    start();
    header ada = log_in("user=ada&password=ada-password");
    header first = log_in("user=vic&password=vic-password");
    header second = log_in("user=vic&password=vic-password");
    assert_code("GET /who", first.text, 401);
    assert_code("GET /who", second.text, 200);
    for (int i = 0; i < 3; i++) {
        assert_code("GET /who", ada.text, 200);
        tare_sim_run(place.sim, TARE_SECONDS(1700));
        if (i == 1) {
            assert_code("GET /who", second.text, 401);
        }
    }
    assert_code("GET /who", ada.text, 401);
    const tare_usage *sessions = &tare_auth_count(site.auth)->sessions;
    assert_int_equal(sessions->refusals, 1);
    assert_int_equal(sessions->used, 0);
    assert_int_equal(sessions->peak, sessions->limit);
    ada = log_in("user=ada&password=ada-password");
    site.users[0].rights = TARE_ROLE_VIEWER;
    assert_code("PUT /who", ada.text, 403);
    tare_auth_end_sessions(site.auth, &site.users[0]);
    assert_code("GET /who", ada.text, 401);
}

static void watch(sim_client *viewer, const header *cookie) {
    char request[200];
    snprintf(request, sizeof request, "GET /stream HTTP/1.1\r\nHost: device\r\n%.60s\r\n",
             cookie->text);
    client_open(viewer, &place, CONTRACT_PORT, NULL);
    client_ask(viewer, request);
}

TEST(logging_out_cuts_the_sessions_streams) {
    static sim_client viewer;
    start();
    header cookie = log_in("user=ada&password=ada-password");
    watch(&viewer, &cookie);
    tare_sim_run(place.sim, TARE_SECONDS(2000));
    assert_true(tare_auth_session_lasts(site.auth, site.stream_session));
    assert_status(viewer.outcome, TARE_AGAIN);
    assert_code("POST /logout", cookie.text, 204);
    assert_says("Max-Age=0");
    assert_status(viewer.outcome, TARE_ERROR_RESET);
    assert_false(tare_auth_session_lasts(site.auth, site.stream_session));
    assert_false(tare_auth_session_lasts(site.auth, 0));
    assert_code("GET /who", cookie.text, 401);
    client_close(&viewer, true);
}

/* As when a page that has shown events for an hour is loaded again. */
TEST(a_session_is_idle_from_the_end_of_its_last_exchange) {
    static sim_client viewer;
    start();
    header cookie = log_in("user=ada&password=ada-password");
    watch(&viewer, &cookie);
    tare_sim_run(place.sim, TARE_SECONDS(3600));
    client_close(&viewer, true);
    tare_sim_run(place.sim, TARE_SECONDS(1700));
    assert_code("GET /who", cookie.text, 200);
}

TEST(a_session_in_use_is_not_the_stalest) {
    static sim_client viewer;
    site.auth_config.sessions = 2;
    start();
    header watching = log_in("user=ada&password=ada-password");
    watch(&viewer, &watching);
    header left = log_in("user=ada&password=ada-password");
    log_in("user=ada&password=ada-password");
    assert_status(viewer.outcome, TARE_AGAIN);
    assert_code("GET /who", left.text, 401);
    client_close(&viewer, true);
}

static header nonce(void) {
    header value;
    assert_code("GET /who", "", 401);
    snprintf(value.text, sizeof value.text, "%.40s", strstr(reply, "nonce=\"") + 7);
    return value;
}

static header hex_hash(const char *text) {
    header hex = {{0}};
    uint8_t digest[TARE_SHA256_SIZE];
    tare_writer writer = tare_writer_of(hex.text, sizeof hex.text);
    assert_ok(tare_hash_compute(&tare_sha256, tare_text(text), digest));
    tare_hex_encode(&writer, tare_slice_of(digest, sizeof digest));
    return hex;
}

static header digest_by(const char *name, const char *credentials, const header *given,
                        unsigned count, const char *uri) {
    char text[400];
    header line, secret = hex_hash(credentials);
    snprintf(text, sizeof text, "GET:%s", uri);
    header target = hex_hash(text);
    snprintf(text, sizeof text, "%.64s:%.40s:%08x:c,d:auth:%.64s", secret.text, given->text, count,
             target.text);
    snprintf(line.text, sizeof line.text,
             "Authorization: Digest username=\"\\%s\", realm=\"tare\", nonce=\"%.40s\", uri=\"%s\","
             "algorithm=SHA-256 , NC = %08x, cnonce=\"c,d\", qop=auth, response=\"%.64s\"\r\n",
             name, given->text, uri, count, hex_hash(text).text);
    return line;
}

static header digest(const char *name, const header *given, unsigned count, const char *uri) {
    char text[100];
    snprintf(text, sizeof text, "%s:tare:%s-password", name, name);
    return digest_by(name, text, given, count, uri);
}

/* To take as long as for others, the server works with the hash of the target as their secret. */
TEST(the_stand_in_secret_admits_nobody) {
    start();
    header given = nonce();
    assert_code("GET /who", digest_by("vic", "GET:/who", &given, 1, "/who").text, 401);
    assert_code("GET /who", digest_by("eve", "GET:/who", &given, 2, "/who").text, 401);
}

static bool server_holds(const char *text) {
    const uint8_t *end = place.memory.data + place.memory.used - strlen(text);
    for (const uint8_t *at = (const uint8_t *)site.server; at <= end; at++) {
        if (memcmp(at, text, strlen(text)) == 0) {
            return true;
        }
    }
    return false;
}

TEST(passwords_are_wiped_from_the_exchange) {
    static const char *const lines[] = {"GET /who", "POST /login", "POST /logout"};
    start();
    log_in("user=ada&password=ada-password");
    assert_false(server_holds("password"));
    for (size_t i = 0; i < COUNT(lines); i++) {
        send_body(lines[i], ADA, "");
        assert_false(server_holds("wYXNzd29yZA"));
    }
}

static tare_status change_password(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    tare_auth_spare(site.auth, event->exchange);
    tare_auth_end_sessions(site.auth, &site.users[0]);
    return tare_http_reply(event->exchange, 204, NULL, tare_text(NULL));
}

TEST(a_guarded_route_may_end_its_own_session_and_still_reply) {
    static tare_http_handler *const handlers[] = {tare_auth_log_out, change_password};
    start();
    for (size_t i = 0; i < COUNT(handlers); i++) {
        header cookie = log_in("user=ada&password=ada-password");
        site.routes[1].handler = handlers[i];
        assert_code("POST /admin", cookie.text, 204);
        assert_code("GET /who", cookie.text, 401);
    }
}

TEST(logging_in_again_ends_the_browsers_session) {
    start();
    header before = log_in("user=ada&password=ada-password");
    assert_int_equal(send_body("POST /login", before.text, "user=vic&password=vic-password"), 200);
    assert_code("GET /who", before.text, 401);
}

TEST(a_digest_counts_once_for_its_own_target) {
    site.auth_config.nonces = 2;
    start();
    header first = nonce();
    assert_code("GET /admin", digest("ada", &first, 3, "/admin").text, 200);
    assert_code("GET /who//a%20b?c", digest("ada", &first, 1, "/who//a%20b?c").text, 200);
    assert_code("GET /who", digest("ada", &first, 1, "/who").text, 401);
    assert_says("stale=true");
    assert_code("GET /admin", digest("ada", &first, 4, "/who").text, 401);
    assert_code("GET /who?x", digest("ada", &first, 4, "/who").text, 401);
    assert_code("PUT /who", digest("ada", &first, 4, "/who").text, 401);
    assert_code("GET /who", digest("vic", &first, 4, "/who").text, 401);
    assert_null(strstr(reply, "stale"));
    assert_code("GET /who", digest("ada", &first, 100, "http://device/who").text, 200);
    assert_code("GET /who", digest("ada", &first, 5, "/who").text, 401);
    header later;
    for (int i = 0; i < 2; i++) {
        later = nonce();
        assert_code("GET /who", digest("ada", &later, 1, "/who").text, 200);
    }
    assert_code("GET /who", digest("ada", &first, 100, "/who").text, 401);
    tare_sim_run(place.sim, TARE_SECONDS(300));
    assert_code("GET /who", digest("ada", &later, 2, "/who").text, 401);
    assert_says("stale=true");
    later = nonce();
    later.text[1] = 'B';
    assert_code("GET /who", digest("ada", &later, 1, "/who").text, 401);
    for (int i = 0; i < 4; i++) {
        assert_code("GET /who", digest("eve", &later, 1, "/who").text, 401);
    }
    assert_code("GET /who", digest("ada", &later, 1, "/who").text, 429);
}

static header with_encoded_name(header line, const char *encoded) {
    header changed;
    snprintf(changed.text, sizeof changed.text, "Authorization: Digest username*=%s%.500s", encoded,
             strchr(line.text, ','));
    return changed;
}

TEST(a_digest_may_name_its_user_in_the_extended_notation) {
    start();
    header given = nonce(), plain = digest("ada", &given, 1, "/who");
    assert_code("GET /who", with_encoded_name(plain, "UTF-8''a%6").text, 401);
    assert_code("GET /who", with_encoded_name(plain, "UTF-16''ada").text, 401);
    assert_code("GET /who", with_encoded_name(plain, "UTF-8''ada, username=ada").text, 401);
    assert_code("GET /who", with_encoded_name(plain, "utf-8'en'a%64a").text, 200);
}

TEST(plain_http_from_afar_takes_only_digests_and_tokens) {
    char bearer[400];
    site.auth_config.allow_plain = false;
    start();
    assert_code("GET /who", ADA, 403);
    assert_says("plain HTTP");
    assert_int_equal(send_body("POST /login", "", "user=ada&password=ada-password"), 403);
    assert_int_equal(tare_login_count(site.login)->hashed, 0);
    header given = nonce();
    assert_null(strstr(reply, "Basic"));
    assert_code("GET /who", digest("ada", &given, 1, "/who").text, 200);
    snprintf(bearer, sizeof bearer, "Origin: http://other\r\nAuthorization: Bearer %.300s\r\n",
             make_token("{\"alg\":\"HS256\"}", "{\"exp\":1010,\"sub\":\"vic\"}",
                        TARE_TEXT(LOGIN_SITE_SECRET), NULL));
    assert_code("GET /who", bearer, 200);
    tare_sim_run(place.sim, TARE_SECONDS(10));
    assert_code("GET /who", bearer, 401);
    assert_says("expired");
}

static tare_layer *start_contract(world *other, bool scarce) {
    assert_true(login_site_plan(&site, other->loop, 2));
    site.login_config.remember_ms = 1;
    site.http_config.exchanges = scarce ? 1 : 0;
    site.http_config.exchange_size = scarce ? 768 : 0;
    assert_true(login_site_start(&site, other->loop, &other->memory));
    return NULL;
}

static bool at_rest(void) {
    return tare_http_count(site.server)->exchanges.used == 0;
}

static void stop(void) {
    login_site_stop(&site);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, plan, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(roles_decide_by_method_and_guards_stack),
        CASE(a_throttled_peer_is_told_how_long_to_wait),
        CASE(scripts_and_the_page_cause_no_prompt),
        CASE(the_login_route_takes_json_and_forms),
        CASE(other_sites_are_refused_unless_listed),
        CASE(the_cookie_is_found_among_six_kilobytes_of_others),
        CASE(sessions_end_when_idle_old_or_displaced),
        CASE(logging_out_cuts_the_sessions_streams),
        CASE(a_session_is_idle_from_the_end_of_its_last_exchange),
        CASE(a_session_in_use_is_not_the_stalest),
        CASE(a_digest_may_name_its_user_in_the_extended_notation),
        CASE(the_stand_in_secret_admits_nobody),
        CASE(passwords_are_wiped_from_the_exchange),
        CASE(a_guarded_route_may_end_its_own_session_and_still_reply),
        CASE(logging_in_again_ends_the_browsers_session),
        CASE(a_digest_counts_once_for_its_own_target),
        CASE(plain_http_from_afar_takes_only_digests_and_tokens),
    };
    const contract subject = {
        .start = start_contract,
        .at_rest = at_rest,
        .stop = stop,
        .request = TARE_TEXT("GET /admin HTTP/1.1\r\nHost: h\r\nConnection: close\r\n" ADA "\r\n"),
        .reply = TARE_TEXT("HTTP/1.1 200 OK\r\nContent-Length: 29\r\n"
                           "Cache-Control: no-store\r\nContent-Type: application/json\r\n"
                           "Connection: close\r\n\r\n"
                           "{\"user\":\"ada\",\"role\":\"admin\"}")};
    return cmocka_run_group_tests(tests, NULL, NULL) + contract_run(&subject);
}
