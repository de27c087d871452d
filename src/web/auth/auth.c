/* The instance, and what the guard and the log-in routes share. */
#include "auth_state.h"

#include <string.h>

_Static_assert(TARE_ALIGN(sizeof(tare_auth)) <= 112 + 12 * sizeof(void *) &&
                   sizeof(tare_auth_record) == 48 && sizeof(tare_auth_nonce) == 16,
               "TARE_AUTH_SIZE covers an instance");

static bool is_realm(tare_slice realm) {
    for (size_t i = 0; i < realm.size; i++) {
        uint8_t byte = realm.data[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') {
            return false;
        }
    }
    return realm.size <= TARE_AUTH_REALM_LIMIT;
}

size_t tare_auth_size(const tare_auth_config *config) {
    return TARE_AUTH_SIZE(config->sessions, config->nonces);
}

tare_status tare_auth_start(tare_loop *loop, const tare_auth_config *config, tare_memory *memory,
                            tare_auth **auth) {
    if (!config->login || !is_realm(tare_text(config->realm)) ||
        tare_too_large(config->sessions, sizeof(tare_auth_record)) ||
        tare_too_large(config->nonces, sizeof(tare_auth_nonce))) {
        return TARE_ERROR_ARGUMENT;
    }
    size_t size = tare_auth_size(config);
    tare_auth *self = tare_memory_take(memory, size);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, size - TARE_ALIGNMENT);
    self->config = *config;
    self->config.realm = config->realm ? config->realm : TARE_AUTH_DEFAULT_REALM;
    self->config.sessions = (uint32_t)TARE_DEFAULT(config->sessions, 8);
    self->config.idle_timeout_s = (uint32_t)TARE_DEFAULT(config->idle_timeout_s, 1800);
    self->config.lifetime_s = (uint32_t)TARE_DEFAULT(config->lifetime_s, 43200);
    self->config.nonces = (uint32_t)TARE_DEFAULT(config->nonces, 8);
    self->counters.sessions.limit = self->config.sessions;
    self->scheduler = tare_loop_scheduler(loop);
    self->random = tare_loop_random(loop);
    self->sessions = (void *)((uint8_t *)self + TARE_ALIGN(sizeof *self));
    self->nonces = (tare_auth_nonce *)(self->sessions + self->config.sessions);
    tare_list_init(&self->admitted);
    tare_status status = tare_random_fill(self->random, self->secret, sizeof self->secret);
    *auth = status == TARE_OK ? self : NULL;
    return status;
}

void tare_auth_stop(tare_auth *auth) {
    tare_wipe(auth, tare_auth_size(&auth->config) - TARE_ALIGNMENT);
}

const tare_auth_counters *tare_auth_count(const tare_auth *auth) {
    return &auth->counters;
}

tare_auth_visit *tare_auth_visit_of(const tare_auth *auth, const tare_http_event *event) {
    tare_auth_visit *visit = tare_http_state(event, sizeof *visit);
    if (visit && !visit->exchange.server) {
        tare_stream_info link;
        tare_stream_describe(event->body, &link);
        tare_list_init(&visit->link);
        visit->exchange = event->exchange;
        visit->secure = link.secure != NULL;
        visit->confidential =
            visit->secure || auth->config.allow_plain || tare_address_is_loopback(&link.peer);
        visit->attempt.task = event->body->owner;
        visit->attempt.peer = link.peer;
    }
    return visit;
}

void tare_auth_leave(tare_auth *auth, const tare_http_event *event) {
    tare_auth_visit *visit = tare_http_state(event, 0);
    if (visit) {
        tare_login_cancel(auth->config.login, &visit->attempt);
        tare_list_remove(&visit->link);
        for (size_t i = 0; visit->session && i < auth->config.sessions; i++) {
            if (auth->sessions[i].number == visit->session) {
                auth->sessions[i].used = auth->scheduler->now;
            }
        }
    }
    tare_auth_wipe(tare_auth_header(event, "authorization"));
}

void tare_auth_wipe(tare_slice kept) {
    if (kept.size) {
        tare_wipe((void *)(uintptr_t)kept.data, kept.size);
    }
}

tare_auth_visit *tare_auth_admitted(const tare_auth *auth, tare_http_exchange exchange) {
    /* From the newest, which is usually the one that asks. */
    for (tare_link *link = auth->admitted.previous; link != &auth->admitted;
         link = link->previous) {
        tare_auth_visit *visit = (tare_auth_visit *)link;
        if (visit->exchange.generation == exchange.generation &&
            visit->exchange.server == exchange.server) {
            return visit;
        }
    }
    return NULL;
}

const tare_identity *tare_auth_identity(const tare_auth *auth, tare_http_exchange exchange) {
    const tare_auth_visit *visit = tare_auth_admitted(auth, exchange);
    return visit ? &visit->attempt.identity : NULL;
}

uint32_t tare_auth_session(const tare_auth *auth, tare_http_exchange exchange) {
    const tare_auth_visit *visit = tare_auth_admitted(auth, exchange);
    return visit ? visit->session : 0;
}

void tare_auth_identify(tare_login_attempt *attempt, const tare_user *user) {
    attempt->identity = (tare_identity){.rights = user->rights};
    memcpy(attempt->identity.name, user->name, tare_min(strlen(user->name), TARE_LOGIN_NAME_LIMIT));
}

tare_slice tare_auth_header(const tare_http_event *event, const char *name) {
    tare_slice value;
    return tare_http_header(event->request, name, &value) == TARE_OK ? value : tare_text(NULL);
}

/* A browser names the page's origin on every request that could change something or be read from
 * another site, and no script can stop it. An https origin on a plain link is a proxy's doing. */
bool tare_auth_is_cross_site(const tare_auth *auth, const tare_http_event *event,
                             const tare_auth_visit *visit) {
    tare_slice origin;
    if (tare_http_header(event->request, "origin", &origin) != TARE_OK) {
        return false;
    }
    tare_reader host = tare_reader_of(origin);
    bool own = (tare_read_if(&host, TARE_TEXT("https://")) ||
                (!visit->secure && tare_read_if(&host, TARE_TEXT("http://")))) &&
               tare_slice_equal_caseless(host.rest, event->request->host);
    return !own && !(origin.size && tare_list_has(tare_text(auth->config.origins), origin));
}
