/* Cookie sessions (RFC 6265), and the routes that begin and end them. */
#include "auth_state.h"

#include <string.h>
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/url.h>

static const char *cookie_name(const tare_auth_visit *visit) {
    return visit->secure ? "__Host-tare_session" : "tare_session";
}

static const tare_user *users_of(const tare_auth *auth) {
    return tare_login_configuration(auth->config.login)->users;
}

/* Such as an event stream, which would otherwise go on for ever. */
static void cut_off(const tare_auth_visit *visit) {
    tare_stream *body;
    if (!visit->spared && tare_http_body(visit->exchange, &body) == TARE_OK) {
        tare_stream_abort(body);
    }
}

static void end_session(tare_auth *auth, tare_auth_record *session) {
    for (tare_link *link = auth->admitted.next; link != &auth->admitted; link = link->next) {
        if (session->number && ((tare_auth_visit *)link)->session == session->number) {
            cut_off((tare_auth_visit *)link);
        }
    }
    auth->counters.sessions.used -= session->number != 0;
    tare_wipe(session, sizeof *session);
}

static bool is_in_use(const tare_auth *auth, const tare_auth_record *session) {
    for (const tare_link *link = auth->admitted.next; link != &auth->admitted; link = link->next) {
        if (((const tare_auth_visit *)link)->session == session->number) {
            return true;
        }
    }
    return false;
}

/* Ends a session whose time is up. One with an exchange in progress is not idle. */
static bool lasts(tare_auth *auth, tare_auth_record *session) {
    tare_time now = auth->scheduler->now;
    if (session->number && (now >= session->ends ||
                            (now - session->used >= TARE_SECONDS(auth->config.idle_timeout_s) &&
                             !is_in_use(auth, session)))) {
        end_session(auth, session);
    }
    return session->number != 0;
}

static tare_status find_session(tare_auth *auth, const tare_http_event *event,
                                const tare_auth_visit *visit, tare_auth_record **found) {
    tare_slice cookie;
    uint8_t token[sizeof auth->sessions->token];
    tare_writer writer = tare_writer_of(token, sizeof token);
    tare_status status = tare_http_cookie(event->request, cookie_name(visit), &cookie);
    if (status != TARE_OK) {
        return status;
    }
    tare_base64url_decode(&writer, cookie);
    status = TARE_ERROR_NOT_FOUND;
    bool formed = writer.status == TARE_OK && writer.size == sizeof token && visit->confidential;
    for (size_t i = 0; formed && i < auth->config.sessions && status != TARE_OK; i++) {
        *found = &auth->sessions[i];
        if ((*found)->number && tare_secret_equal(token, (*found)->token, sizeof token) &&
            lasts(auth, *found)) {
            status = TARE_OK;
        }
    }
    tare_wipe(token, sizeof token);
    return status;
}

tare_status tare_auth_by_cookie(tare_auth *auth, const tare_http_event *event,
                                tare_auth_visit *visit) {
    tare_auth_record *session;
    tare_status status = find_session(auth, event, visit, &session);
    if (status == TARE_OK) {
        session->used = auth->scheduler->now;
        visit->session = session->number;
        tare_auth_identify(&visit->attempt, &users_of(auth)[session->user]);
    }
    return status;
}

bool tare_auth_session_lasts(tare_auth *auth, uint32_t session) {
    for (size_t i = 0; i < auth->config.sessions; i++) {
        if (auth->sessions[i].number == session && lasts(auth, &auth->sessions[i])) {
            auth->sessions[i].used = auth->scheduler->now;
            return true;
        }
    }
    return false;
}

void tare_auth_spare(tare_auth *auth, tare_http_exchange exchange) {
    tare_auth_visit *visit = tare_auth_admitted(auth, exchange);
    if (visit) {
        visit->spared = true;
    }
}

void tare_auth_end_sessions(tare_auth *auth, const tare_user *user) {
    for (size_t i = 0; i < auth->config.sessions; i++) {
        if (&users_of(auth)[auth->sessions[i].user] == user) {
            end_session(auth, &auth->sessions[i]);
        }
    }
}

/* A user's own goes first, so that logging in again and again does not throw others out. */
static tare_auth_record *make_room(tare_auth *auth, uint32_t user) {
    tare_auth_record *stalest = auth->sessions;
    tare_time oldest = TARE_NEVER;
    for (size_t i = 0; i < auth->config.sessions; i++) {
        tare_auth_record *session = &auth->sessions[i];
        if (!lasts(auth, session)) {
            return session;
        }
        bool own = session->user == user;
        tare_time used = is_in_use(auth, session) ? TARE_NEVER : session->used;
        if (own == (stalest->user == user) ? used < oldest : own) {
            stalest = session;
            oldest = used;
        }
    }
    auth->counters.sessions.refusals++;
    end_session(auth, stalest);
    return stalest;
}

/* An empty `token` removes the cookie. */
static tare_status set_cookie(const tare_http_event *event, const tare_auth_visit *visit,
                              tare_slice token) {
    uint8_t bytes[112];
    tare_writer value = tare_writer_of(bytes, sizeof bytes);
    tare_write_text(&value, cookie_name(visit));
    tare_write_u8(&value, '=');
    tare_base64url_encode(&value, token);
    tare_write_text(&value, "; Path=/; HttpOnly; SameSite=Strict");
    tare_write_text(&value, visit->secure ? "; Secure" : "");
    tare_write_text(&value, token.size ? "" : "; Max-Age=0");
    tare_status status = tare_http_add_header(event->exchange, "Set-Cookie", tare_written(&value));
    tare_wipe(bytes, sizeof bytes);
    return status;
}

static void end_own_session(tare_auth *auth, const tare_http_event *event,
                            const tare_auth_visit *visit) {
    tare_auth_record *session;
    if (find_session(auth, event, visit, &session) == TARE_OK) {
        end_session(auth, session);
    }
}

static tare_status begin_session(tare_auth *auth, const tare_http_event *event,
                                 const tare_auth_visit *visit) {
    const tare_user *user =
        tare_login_user(auth->config.login, tare_text(visit->attempt.identity.name));
    uint32_t index = (uint32_t)(user - users_of(auth));
    tare_time now = auth->scheduler->now;
    end_own_session(auth, event, visit);
    tare_auth_record *session = make_room(auth, index);
    tare_status status = tare_random_fill(auth->random, session->token, sizeof session->token);
    if (status == TARE_OK) {
        status = set_cookie(event, visit, tare_slice_of(session->token, sizeof session->token));
    }
    if (status == TARE_OK) {
        auth->last_session += auth->last_session == UINT32_MAX ? 2 : 1;
        session->number = auth->last_session;
        tare_usage *usage = &auth->counters.sessions;
        usage->used++;
        usage->peak = usage->used > usage->peak ? usage->used : usage->peak;
        session->user = index;
        session->used = now;
        session->ends = now + TARE_SECONDS(auth->config.lifetime_s);
    }
    return status;
}

TARE_NOINLINE static tare_status describe(const tare_http_event *event,
                                          const tare_identity *identity) {
    uint8_t bytes[6 * TARE_LOGIN_NAME_LIMIT + 32];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_json_writer json = tare_json_writer_of(&text);
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("user"));
    tare_json_string(&json, tare_text(identity->name));
    tare_json_key(&json, TARE_TEXT("role"));
    tare_json_string(&json, tare_text(tare_role_name(identity->rights)));
    tare_json_end(&json);
    tare_writer_fail(&text,
                     tare_http_add_header(event->exchange, "Cache-Control", TARE_TEXT("no-store")));
    return text.status != TARE_OK
               ? text.status
               : tare_http_reply(event->exchange, 200, "application/json", tare_written(&text));
}

static tare_status read_json(tare_slice body, tare_writer *name, tare_writer *password) {
    tare_json_reader json = tare_json_reader_of(body);
    tare_json_token key, value;
    tare_status status = tare_json_next(&json, &key);
    while (status == TARE_OK && (status = tare_json_next(&json, &key)) == TARE_OK &&
           (status = tare_json_next(&json, &value)) == TARE_OK) {
        tare_writer *field =
            tare_json_is(&key, TARE_TEXT("password")) ? password
            : tare_json_is(&key, TARE_TEXT("user")) || tare_json_is(&key, TARE_TEXT("username"))
                ? name
                : NULL;
        status = !field        ? tare_json_skip(&json, &value)
                 : field->size ? TARE_ERROR_SYNTAX
                               : tare_json_to_text(&value, field);
    }
    return status == TARE_END ? TARE_OK : status;
}

static tare_status read_form(tare_slice body, tare_writer *name, tare_writer *password) {
    tare_status status = tare_form_value(body, "user", name);
    status = status == TARE_ERROR_NOT_FOUND ? tare_form_value(body, "username", name) : status;
    return status != TARE_OK ? status : tare_form_value(body, "password", password);
}

/* The body's own form decides, since `curl -d` labels JSON as a form too. */
TARE_NOINLINE static tare_status by_body(tare_auth *auth, tare_slice body,
                                         tare_login_attempt *attempt) {
    uint8_t bytes[TARE_LOGIN_NAME_LIMIT + TARE_LOGIN_PASSWORD_LIMIT];
    tare_writer name = tare_writer_of(bytes, TARE_LOGIN_NAME_LIMIT);
    tare_writer password = tare_writer_of(bytes + name.capacity, TARE_LOGIN_PASSWORD_LIMIT);
    tare_json_reader json = tare_json_reader_of(body);
    tare_json_token first;
    tare_status status = tare_json_next(&json, &first) == TARE_OK && first.type == TARE_JSON_OBJECT
                             ? read_json(body, &name, &password)
                             : read_form(body, &name, &password);
    if (status == TARE_OK && name.size) {
        status = tare_login_by_password(auth->config.login, attempt, tare_written(&name),
                                        tare_written(&password));
    } else {
        status = status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT : TARE_ERROR_SYNTAX;
    }
    tare_wipe(bytes, sizeof bytes);
    return status;
}

tare_status tare_auth_log_in(const tare_http_event *event, void *user) {
    static const tare_auth_refusal malformed = {
        .code = 400, .text = "send user and password, as a JSON object or as a form\n"};
    tare_auth *auth = user;
    tare_slice body = {0};
    if (event->type == TARE_HTTP_DONE) {
        tare_auth_leave(auth, event);
        return TARE_OK;
    }
    tare_auth_visit *visit = tare_auth_visit_of(auth, event);
    if (!visit) {
        return TARE_ERROR_LIMIT;
    }
    if (!visit->confidential || tare_auth_is_cross_site(auth, event, visit)) {
        return tare_auth_refuse(auth, event, visit,
                                visit->confidential ? &tare_auth_refusal_cross_site
                                                    : &tare_auth_refusal_plain);
    }
    tare_status status = tare_http_read_body(event->exchange, &body);
    if (status != TARE_OK) {
        return status;
    }
    status = by_body(auth, body, &visit->attempt);
    if (status == TARE_AGAIN) {
        return status;
    }
    tare_auth_wipe(body);
    if (status != TARE_OK) {
        tare_auth_refusal refusal =
            status == TARE_ERROR_SYNTAX ? malformed : tare_auth_refusal_for(status);
        return tare_auth_refuse(auth, event, visit, &refusal);
    }
    status = begin_session(auth, event, visit);
    return status != TARE_OK ? status : describe(event, &visit->attempt.identity);
}

tare_status tare_auth_log_out(const tare_http_event *event, void *user) {
    tare_auth *auth = user;
    if (event->type == TARE_HTTP_DONE) {
        tare_auth_leave(auth, event);
    }
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    tare_auth_visit *visit = tare_auth_visit_of(auth, event);
    if (!visit) {
        return TARE_ERROR_LIMIT;
    }
    if (tare_auth_is_cross_site(auth, event, visit)) {
        return tare_auth_refuse(auth, event, visit, &tare_auth_refusal_cross_site);
    }
    tare_auth_spare(auth, event->exchange);
    end_own_session(auth, event, visit);
    tare_status status = set_cookie(event, visit, tare_text(NULL));
    return status != TARE_OK ? status
                             : tare_http_reply(event->exchange, 204, NULL, tare_text(NULL));
}

tare_status tare_auth_who(const tare_http_event *event, void *auth) {
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    const tare_identity *identity = tare_auth_identity(auth, event->exchange);
    return identity ? describe(event, identity) : TARE_ERROR_DENIED;
}
