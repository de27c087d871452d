/* auth.*: the users, and a guard on every private route. */
#include "login.h"

#include "../dashboard_files.h"
#include "../public_key.h"
#include "../text_file.h"
#include "../users.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/url.h>
#include <unistd.h>

#define PASSWORD_FILE "password-hash"
#define MADE_PASSWORD_BYTES 12
/* Stretching is for guessable passwords at rest. A made one has 96 random bits, and the hash of a
 * configured one is never stored. */
#define ITERATIONS 10000

typedef struct login_state {
    user_list users;
    char hash[TARE_PASSWORD_HASH_SIZE], digest[DIGEST_TEXT_SIZE];
    char made_password[2 * MADE_PASSWORD_BYTES + 1];
    state_path password_path;
    tare_jwt_key keys[2];
    tare_login_config login_config;
    tare_auth_config auth_config;
    tare_auth_rule usual, with_page, for_admin;
    const char *admin_paths[8];
    size_t admin_count;
    tare_auth *auth;
} login_state;

extern const service login_service;

void gateway_add_admin_route(gateway *all, tare_http_route route) {
    login_state *self = gateway_state_of(all, &login_service);
    assert(self->admin_count < sizeof self->admin_paths / sizeof self->admin_paths[0]);
    self->admin_paths[self->admin_count++] = route.path;
    gateway_add_private_route(all, route);
}

tare_auth *gateway_auth(gateway *all) {
    return ((login_state *)gateway_state_of(all, &login_service))->auth;
}

tare_login *gateway_login(gateway *all) {
    return ((login_state *)gateway_state_of(all, &login_service))->auth_config.login;
}

static bool is_needed(const gateway *all) {
    return gateway_serves_http(all) || gateway_address(all, "ssh.port").family ||
           gateway_address(all, "opcua.port").family;
}

static const char *text_of(const gateway *all, const char *name) {
    return gateway_setting(all, name)->text;
}

/* For a complaint. It lasts until the next call. */
static const char *origin_of(const gateway *all, const char *name) {
    static char text[PATH_MAX];
    const char *origin = gateway_setting(all, name)->origin;
    snprintf(text, sizeof text, "%s: %s", origin ? origin : "default", name);
    return text;
}

static void wipe_setting(const gateway *all, const char *name) {
    char *text = gateway_setting(all, name)->text;
    tare_wipe(text, text ? strlen(text) : 0);
}

static bool plan_users(gateway *all, login_state *self) {
    const char *name = text_of(all, "auth.user"), *password = text_of(all, "auth.password");
    const char *file = text_of(all, "auth.users");
    bool digest = gateway_setting(all, "auth.digest")->number;
    self->users.of[self->users.count++] =
        (tare_user){name, TARE_ROLE_ADMIN, self->hash, digest ? self->digest : NULL};
    if (digest && !password) {
        return !complain(EXIT_USAGE, "%s needs auth.password", origin_of(all, "auth.digest"));
    }
    return user_name_check(origin_of(all, "auth.user"), name ? name : "") &&
           (!password || user_password_check(origin_of(all, "auth.password"), password)) &&
           (!file || users_read(&self->users, file));
}

static bool plan_keys(gateway *all, login_state *self) {
    const char *secret = text_of(all, "auth.jwt_secret"), *file = text_of(all, "auth.jwt_key");
    tare_login_config *config = &self->login_config;
    uint8_t bytes[TARE_P256_PUBLIC_KEY_SIZE];
    tare_writer point = tare_writer_of(bytes, sizeof bytes);
    if (secret && tare_jwt_key_hs256(&self->keys[config->key_count++], tare_text(secret))) {
        return !complain(EXIT_USAGE, "%s needs at least 32 bytes; try \"openssl rand -hex 32\"",
                         origin_of(all, "auth.jwt_secret"));
    }
    if (file && !load_public_key(file, TARE_KEY_P256, &point)) {
        return false;
    }
    if (file && tare_jwt_key_es256(&self->keys[config->key_count++], &tare_p256_verifier,
                                   tare_written(&point))) {
        return !complain(EXIT_USAGE, "%s: the key is no uncompressed point", file);
    }
    for (size_t i = 0; i < config->key_count; i++) {
        self->keys[i].issuer = text_of(all, "auth.jwt_issuer");
        self->keys[i].audience = text_of(all, "auth.jwt_audience");
    }
    const char *role = text_of(all, "auth.jwt_role");
    return tare_slice_equal_caseless(tare_text(role), TARE_TEXT("none")) ||
           user_role_parse(origin_of(all, "auth.jwt_role"), role, &config->token_rights);
}

/* A browser sends a scheme, a host and a port, and nothing else would ever match. */
static bool check_origins(const gateway *all) {
    for (tare_slice rest = tare_text(text_of(all, "auth.origins")); rest.size;) {
        tare_slice site = tare_slice_trim(tare_slice_split(&rest, ','));
        tare_url url;
        if (tare_url_parse(site, &url) != TARE_OK || !url.host.size ||
            url.authority.data + url.authority.size != site.data + site.size) {
            return !complain(
                EXIT_USAGE, "%s takes origins such as https://app.example, not \"%.*s\"",
                origin_of(all, "auth.origins"), (int)site.size, (const char *)site.data);
        }
    }
    return true;
}

/* The routes are made before the instance is, so they hold where it will be. */
static tare_status log_in(const tare_http_event *event, void *auth) {
    return tare_auth_log_in(event, *(tare_auth **)auth);
}

static tare_status log_out(const tare_http_event *event, void *auth) {
    return tare_auth_log_out(event, *(tare_auth **)auth);
}

static tare_status who(const tare_http_event *event, void *auth) {
    return tare_auth_who(event, *(tare_auth **)auth);
}

static tare_auth_rule *rule_for(login_state *self, const char *path) {
    for (size_t i = 0; i < self->admin_count; i++) {
        if (self->admin_paths[i] == path) {
            return &self->for_admin;
        }
    }
    return &self->usual;
}

static void plan_routes(gateway *all, login_state *self) {
    size_t count;
    gateway_add_route(all, (tare_http_route){"POST", "/api/login", log_in, &self->auth});
    gateway_add_route(all, (tare_http_route){"POST", "/api/logout", log_out, &self->auth});
    gateway_add_private_route(all, (tare_http_route){"GET", "/api/login", who, &self->auth});
    gateway_add_middleware(all, (tare_http_route){"GET", "/", tare_auth_guard, &self->with_page});
    const tare_http_route *routes = gateway_private_routes(all, &count);
    for (const tare_http_route *route = routes; route < routes + count; route++) {
        gateway_add_middleware(all, (tare_http_route){route->methods, route->path, tare_auth_guard,
                                                      rule_for(self, route->path)});
    }
    gateway_keep(all, TARE_AUTH_HEADERS, TARE_AUTH_COOKIES);
}

static int plan(gateway *all, void *state) {
    login_state *self = state;
    self->login_config = (tare_login_config){
        .users = self->users.of, .keys = self->keys, .token_size = 8192, .peers = 256};
    if (!plan_users(all, self) || !plan_keys(all, self) || !check_origins(all)) {
        return EXIT_USAGE;
    }
    if (!is_needed(all)) {
        return EXIT_DONE;
    }
    self->login_config.user_count = self->users.count;
    self->auth_config = (tare_auth_config){
        .origins = text_of(all, "auth.origins"),
        .sessions = (uint32_t)gateway_setting(all, "auth.sessions")->number,
        .idle_timeout_s = (uint32_t)gateway_setting(all, "auth.idle_timeout")->number,
        .nonces = 64,
        .allow_plain = gateway_setting(all, "auth.allow_plain")->number};
    plan_routes(all, self);
    gateway_budget(all, "login",
                   tare_login_size(&self->login_config) + tare_auth_size(&self->auth_config),
                   "%zu user%s, %u sessions", self->users.count, self->users.count == 1 ? "" : "s",
                   self->auth_config.sessions);
    return EXIT_DONE;
}

static bool load_password(login_state *self) {
    const char *path = self->password_path.text;
    char *text = read_text_file(path, 4096);
    if (!text) {
        return false;
    }
    text[strcspn(text, "\n")] = '\0';
    tare_status status = strlen(text) < sizeof self->hash ? tare_password_validate(tare_text(text))
                                                          : TARE_ERROR_SYNTAX;
    snprintf(self->hash, sizeof self->hash, "%.*s", TARE_PASSWORD_HASH_SIZE - 1, text);
    free(text);
    return status == TARE_OK ||
           !complain(EXIT_FAILED, "%s: %s; delete it for a new password", path,
                     tare_status_text(status == TARE_ERROR_NEWER ? status : TARE_ERROR_CORRUPT));
}

static bool make_password(gateway *all, login_state *self) {
    uint8_t bytes[MADE_PASSWORD_BYTES];
    tare_writer text = tare_writer_of(self->made_password, sizeof self->made_password);
    if (tare_random_fill(tare_loop_random(gateway_loop(all)), bytes, sizeof bytes) != TARE_OK) {
        return !complain(EXIT_FAILED, "cannot make a password: no entropy");
    }
    tare_hex_encode(&text, tare_slice_of(bytes, sizeof bytes));
    tare_wipe(bytes, sizeof bytes);
    return user_password_hash(NULL, self->made_password, ITERATIONS, self->hash, NULL) &&
           state_file_write(&self->password_path, tare_text(self->hash));
}

static bool find_password(gateway *all, login_state *self) {
    const tare_user *admin = &self->users.of[0];
    const char *password = text_of(all, "auth.password");
    if (password) {
        return user_password_hash(admin->name, password, ITERATIONS, self->hash,
                                  admin->digest ? self->digest : NULL);
    }
    return gateway_state_path(all, PASSWORD_FILE, &self->password_path) &&
           (access(self->password_path.text, F_OK) == 0 ? load_password(self)
                                                        : make_password(all, self));
}

static int start(gateway *all, void *state) {
    login_state *self = state;
    if (!is_needed(all)) {
        return EXIT_DONE;
    }
    if (!find_password(all, self)) {
        return EXIT_FAILED;
    }
    wipe_setting(all, "auth.password");
    wipe_setting(all, "auth.jwt_secret");
    tare_status status = tare_login_start(gateway_loop(all), &self->login_config,
                                          gateway_memory(all), &self->auth_config.login);
    if (status == TARE_OK) {
        status = tare_auth_start(gateway_loop(all), &self->auth_config, gateway_memory(all),
                                 &self->auth);
    }
    self->usual = (tare_auth_rule){.auth = self->auth};
    self->with_page = (tare_auth_rule){.auth = self->auth, .page = dashboard_login_page()};
    self->for_admin = (tare_auth_rule){
        .auth = self->auth, .to_read = TARE_MAY_ADMINISTER, .to_write = TARE_MAY_ADMINISTER};
    return status == TARE_OK
               ? EXIT_DONE
               : complain(EXIT_FAILED, "cannot start the login: %s", tare_status_text(status));
}

static void describe(gateway *all, void *state, bool checking) {
    login_state *self = state;
    if (checking || !is_needed(all)) {
        return;
    }
    printf("user: %s\n", self->users.of[0].name);
    if (*self->made_password) {
        printf("password: %s\n  It is shown only this once.", self->made_password);
        tare_wipe(self->made_password, sizeof self->made_password);
    } else if (*self->password_path.text) {
        printf("  Its password was shown by the first run.");
    }
    if (*self->password_path.text) {
        printf(" For a new one, delete %s\n", self->password_path.text);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const login_state *self = state;
    if (self->auth) {
        report("sessions", &tare_auth_count(self->auth)->sessions, user);
    }
}

static void end(gateway *all, void *state) {
    login_state *self = state;
    (void)all;
    if (self->auth) {
        tare_auth_stop(self->auth);
    }
    if (self->auth_config.login) {
        tare_login_stop(self->auth_config.login);
    }
    users_free(&self->users);
    tare_wipe(self, sizeof *self);
}

static const setting_rule rules[] = {
    {"auth.user", KIND_TEXT, "admin", 0, 0, "The administrator's name"},
    {"auth.password", KIND_TEXT, NULL, 0, 0, "Without one, the first run makes one and prints it"},
    {"auth.digest", KIND_SWITCH, "off", 0, 0, "Lets the administrator use HTTP Digest"},
    {"auth.users", KIND_PATH, NULL, 0, 0, "A file of further users, made with \"tare user\""},
    {"auth.jwt_secret", KIND_TEXT, NULL, 0, 0, "Takes HS256 bearer tokens; at least 32 bytes"},
    {"auth.jwt_key", KIND_PATH, NULL, 0, 0, "Takes ES256 bearer tokens; a public key's file"},
    {"auth.jwt_issuer", KIND_TEXT, NULL, 0, 0, "What a token's iss must be"},
    {"auth.jwt_audience", KIND_TEXT, NULL, 0, 0, "What a token's aud must list"},
    {"auth.jwt_role", KIND_TEXT, "viewer", 0, 0, "For a token whose sub is no user; or none"},
    {"auth.allow_plain", KIND_SWITCH, "off", 0, 0, "Takes passwords over plain HTTP from anywhere"},
    {"auth.origins", KIND_TEXT, NULL, 0, 0, "Other sites whose pages may act as the user"},
    {"auth.sessions", KIND_NUMBER, "64", 1, 4096, "Browsers logged in at once"},
    {"auth.idle_timeout", KIND_NUMBER, "1800", 1, 43200, "Seconds until an unused session ends"},
    {0},
};

const service login_service = {.name = "login",
                               .order = ORDER_GUARD,
                               .rules = rules,
                               .state_size = sizeof(login_state),
                               .plan = plan,
                               .start = start,
                               .describe = describe,
                               .measure = measure,
                               .end = end};
