/** @file
 * A login for HTTP routes: cookie sessions, Basic, Digest and bearer tokens.
 *
 * `tare_auth_guard` is middleware, so it covers pages, REST, events and WebSocket upgrades alike.
 * The server's `kept` must name `TARE_AUTH_COOKIES` and `TARE_AUTH_HEADERS`.
 * @ingroup web/auth
 */
#ifndef TARE_AUTH_H
#define TARE_AUTH_H

#include <tare/http.h>
#include <tare/login.h>

TARE_BEGIN_DECLARATIONS

/** The session cookie has the second name over TLS, where browsers then shield it from plain HTTP
 * and from other hosts of the domain. */
#define TARE_AUTH_COOKIES "tare_session, __Host-tare_session"
/** These tell a script's request from a person's. */
#define TARE_AUTH_HEADERS "Sec-Fetch-Mode, X-Requested-With"

/** Zero means the default. The strings are not copied. */
typedef struct tare_auth_config {
    tare_login *login;
    /** Default "tare". At most 64 printable ASCII characters, with no quote or backslash. */
    const char *realm;
    /** Other sites whose pages may act as the user, such as "https://app.example", with commas. */
    const char *origins;
    /** Default 8. When all are taken, a login ends that user's stalest, or else anyone's. */
    uint32_t sessions;
    uint32_t idle_timeout_s; /**< A session ends after this long unused. Default 30 minutes. */
    uint32_t lifetime_s;     /**< And after this long in any case. Default 12 hours. */
    /** Digest nonces in use. A client whose nonce was displaced is given a new one. Default 8. */
    uint32_t nonces;
    /** Takes passwords and cookies over plain HTTP from any peer, and not only from loopback. */
    bool allow_plain;
} tare_auth_config;

typedef struct tare_auth tare_auth;

#define TARE_AUTH_SIZE(sessions, nonces)                                        \
    TARE_TAKE_SIZE(112 + 12 * sizeof(void *) + TARE_DEFAULT(sessions, 8) * 48 + \
                   TARE_DEFAULT(nonces, 8) * 16)
size_t tare_auth_size(const tare_auth_config *config);

/** `config` is copied. */
TARE_MUST_USE tare_status tare_auth_start(tare_loop *loop, const tare_auth_config *config,
                                          tare_memory *memory, tare_auth **auth);

/** Wipes the sessions. Stop the HTTP server first. */
void tare_auth_stop(tare_auth *auth);

/** What a guard asks for. Zero means the default. */
typedef struct tare_auth_rule {
    tare_auth *auth;
    /** All of these for GET, HEAD, OPTIONS and PROPFIND. Default `TARE_MAY_READ`. */
    uint32_t to_read;
    uint32_t to_write; /**< For other methods. Default `TARE_MAY_WRITE`. */
    /** HTML that a browser shows with the 401, in place of its own password prompt. */
    tare_slice page;
} tare_auth_rule;

/** Middleware whose `user` is a `tare_auth_rule`. It takes about 200 bytes of the exchange. It
 * answers 401 without good credentials, 429 to a throttled peer, and 403 for too few rights, for a
 * password over plain HTTP, and for another site's Origin. Guards may be stacked. */
tare_status tare_auth_guard(const tare_http_event *event, void *rule);

/** Handlers whose `user` is the `tare_auth`. The first is for POST, on a route with no guard.
 * It takes `user` and `password` as JSON or as a form, sets the cookie, and answers
 * `{"user", "role"}`. A refusal never makes a browser prompt. The second, for POST too, ends the
 * cookie's session and answers 204. */
tare_status tare_auth_log_in(const tare_http_event *event, void *auth);
tare_status tare_auth_log_out(const tare_http_event *event, void *auth);

/** A handler for a guarded route, whose `user` is the `tare_auth`. It answers `{"user", "role"}`.
 */
tare_status tare_auth_who(const tare_http_event *event, void *auth);

/** Whom a guard let in, until the exchange is done; otherwise NULL. */
const tare_identity *tare_auth_identity(const tare_auth *auth, tare_http_exchange exchange);

/** The number of the cookie session that a guard let in, or zero for other credentials. The end of
 * a session cuts off its exchanges. A connection that was upgraded is no exchange any more: keep
 * the number, and ask before each use whether the session lasts, which counts as using it. */
uint32_t tare_auth_session(const tare_auth *auth, tare_http_exchange exchange);
bool tare_auth_session_lasts(tare_auth *auth, uint32_t session);

/** Ends a user's sessions, as after a change of password. A handler that may end its own calls
 * `tare_auth_spare` first, so that its exchange is not cut off before the reply. */
void tare_auth_end_sessions(tare_auth *auth, const tare_user *user);
void tare_auth_spare(tare_auth *auth, tare_http_exchange exchange);

/** Writes 64 hex digits for `tare_user.digest`. A NULL `realm` is the default one. */
void tare_auth_write_digest(tare_writer *writer, const char *realm, tare_slice name,
                            tare_slice password);

typedef struct tare_auth_counters {
    uint32_t admitted;
    uint32_t challenged; /**< Answered with 401. */
    uint32_t forbidden;  /**< Answered with 403. */
    tare_usage sessions; /**< Its refusals are those that were ended to make room. */
} tare_auth_counters;

/** They wrap. */
const tare_auth_counters *tare_auth_count(const tare_auth *auth);

TARE_END_DECLARATIONS
#endif
