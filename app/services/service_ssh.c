/* ssh.*: the console, SFTP and scp on the state folder's subfolder "files", and forwarding. */
#include "login.h"
#include "service_points.h"

#include "../console.h"
#include "../reach.h"
#include "../ssh_credentials.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/posix_storage.h>
#include <tare/reader.h>
#include <tare/ssh_files.h>
#include <tare/ssh_forward.h>
#include <unistd.h>

#define HOST_KEYS 3
#define MOST_TARGETS 32
#define CHANNELS 4
#define PATH_LIMIT 1000
#define HANDLES 16
#define LINE_LIMIT (TARE_POINT_NAME_LIMIT + TARE_POINT_TEXT_LIMIT + 16)
#define HISTORY_SIZE 4096
#define STATE_SIZE TARE_SSH_FILES_STATE_SIZE(PATH_LIMIT, HANDLES)

_Static_assert(TARE_SSH_SHELL_STATE_SIZE(LINE_LIMIT, HISTORY_SIZE) <= STATE_SIZE, "the shell fits");

typedef struct ssh_state {
    gateway *all;
    tare_address address;
    tare_ssh_config config;
    tare_ssh_route routes[4];
    tare_private_key keys[HOST_KEYS];
    size_t key_count;
    int own_kinds[HOST_KEYS]; /* Of the keys in the state folder. */
    authorized_keys authorized;
    tare_metrics metrics;
    console commands;
    tare_ssh_files files;
    tare_posix_files *folder;
    tare_ssh_forwarding forwarding;
    tare_ssh_target targets[MOST_TARGETS];
    char hosts[MOST_TARGETS][256];
    reach network;
    bool shares, has_names;
    tare_ssh *server;
} ssh_state;

static tare_slice next_item(tare_slice *list) {
    return tare_slice_trim(tare_slice_split(list, ','));
}

static bool refuse(const gateway *all, const char *name, tare_slice item, const char *why) {
    return !complain(EXIT_USAGE, "%s: %s: \"%.*s\" %s", gateway_setting(all, name)->origin, name,
                     (int)item.size, item.size ? (const char *)item.data : "", why);
}

static bool add_key(ssh_state *self, const char *path) {
    if (self->key_count < HOST_KEYS && !host_key_load(path, &self->keys[self->key_count])) {
        return false;
    }
    for (size_t i = 0; i < self->key_count; i++) {
        if (self->key_count == HOST_KEYS ||
            self->keys[i].key.kind == self->keys[self->key_count].key.kind) {
            return !complain(EXIT_USAGE, "%s: there is a host key of that type already", path);
        }
    }
    self->config.host_keys[self->key_count] = &self->keys[self->key_count].key;
    self->key_count++;
    return true;
}

static bool plan_keys(gateway *all, ssh_state *self) {
    tare_slice paths = tare_text(gateway_setting(all, "ssh.host_keys")->text);
    tare_slice types = tare_text(paths.size ? NULL : gateway_setting(all, "ssh.key_types")->text);
    if (!paths.size && !types.size) {
        return refuse(all, "ssh.key_types", types, "names no type of key");
    }
    while (paths.size) {
        char path[PATH_MAX];
        tare_slice item = next_item(&paths);
        snprintf(path, sizeof path, "%.*s", (int)item.size, (const char *)item.data);
        if (!add_key(self, path)) {
            return false;
        }
    }
    while (types.size) {
        tare_slice item = next_item(&types);
        int kind = host_key_kind(item), *place = self->own_kinds;
        if (!kind) {
            return refuse(all, "ssh.key_types", item, "is not ed25519, ecdsa or rsa");
        }
        while (*place && *place != kind) {
            place++;
        }
        *place = kind;
    }
    return true;
}

static bool plan_forwarding(gateway *all, ssh_state *self) {
    size_t count = 0;
    for (tare_slice list = tare_text(gateway_setting(all, "ssh.forward")->text); list.size;
         count++) {
        tare_slice item = next_item(&list), rest = item;
        bool bracketed = tare_slice_starts_with(item, TARE_TEXT("["));
        tare_slice host =
            tare_slice_after(tare_slice_split(&rest, bracketed ? ']' : ':'), bracketed);
        tare_reader digits = tare_reader_of(rest);
        tare_read_expect(&digits, tare_slice_of(":", bracketed));
        uint16_t port = (uint16_t)tare_read_decimal(&digits, UINT16_MAX);
        tare_address address;
        if (tare_reader_finish(&digits) != TARE_OK || !port || !host.size || host.size > 255) {
            return refuse(all, "ssh.forward", item, "is not HOST:PORT");
        }
        if (count == MOST_TARGETS) {
            return refuse(all, "ssh.forward", item, "is past the 32 places that the list may have");
        }
        memcpy(self->hosts[count], host.data, host.size);
        self->targets[count] = (tare_ssh_target){self->hosts[count], port};
        self->has_names |= tare_address_parse(host, port, &address) != TARE_OK;
    }
    self->forwarding = (tare_ssh_forwarding){.targets = self->targets, .target_count = count};
    return !self->has_names || reach_load(&self->network);
}

static bool plan_login(gateway *all, ssh_state *self) {
    self->authorized.pattern = gateway_setting(all, "ssh.authorized_keys")->text;
    self->authorized.owner = gateway_setting(all, "auth.user")->text;
    self->config.keys_only = !gateway_setting(all, "ssh.passwords")->number;
    if (!self->authorized.pattern) {
        return !self->config.keys_only ||
               refuse(all, "ssh.passwords", TARE_TEXT("off"), "needs ssh.authorized_keys");
    }
    self->config.authorized_keys = authorized_keys_of;
    self->config.user = &self->authorized;
    return authorized_keys_check(&self->authorized);
}

static void add_route(ssh_state *self, tare_ssh_route route) {
    self->routes[self->config.route_count++] = route;
}

static int plan(gateway *all, void *state) {
    ssh_state *self = state;
    self->address = gateway_address(all, "ssh.port");
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->all = all;
    self->shares = gateway_setting(all, "ssh.files")->number;
    self->config = (tare_ssh_config){
        .algorithms = gateway_setting(all, "ssh.older_algorithms")->number
                          ? &tare_ssh_all_algorithms
                          : &tare_ssh_default_algorithms,
        .routes = self->routes,
        .connections = (uint32_t)gateway_setting(all, "ssh.connections")->number,
        .channels = CHANNELS,
        .packet_size = 32768,
        .window = 262144,
        .state_size = STATE_SIZE,
        .login_timeout_ms = 1000 * (uint32_t)gateway_setting(all, "ssh.login_timeout")->number,
        .rekey_bytes = (uint32_t)gateway_setting(all, "ssh.rekey_bytes")->number};
    if (!plan_keys(all, self) || !plan_login(all, self) || !plan_forwarding(all, self)) {
        return EXIT_USAGE;
    }
    if (self->shares) {
        add_route(self,
                  (tare_ssh_route){TARE_SSH_SUBSYSTEM, "sftp", tare_ssh_run_sftp, &self->files, 0});
        add_route(self, (tare_ssh_route){TARE_SSH_EXEC, "scp", tare_ssh_run_scp, &self->files, 0});
    }
    add_route(self, (tare_ssh_route){TARE_SSH_SHELL | TARE_SSH_EXEC, NULL, tare_ssh_run_shell,
                                     &self->commands.shell, 0});
    add_route(self, (tare_ssh_route){TARE_SSH_FORWARD, NULL, tare_ssh_run_forward,
                                     &self->forwarding, TARE_MAY_WRITE});
    uint32_t connections = self->config.connections;
    gateway_budget(all, "ssh",
                   tare_ssh_size(&self->config) + (self->shares ? TARE_POSIX_FILES_SIZE : 0) +
                       (self->has_names ? reach_size(&self->network) : 0),
                   "%u connections, each with %u channels of %u", connections, CHANNELS,
                   self->config.window);
    gateway_budget_sockets(all, 1 + connections *
                                        (1 + (self->forwarding.target_count ? 2U * CHANNELS : 0U)));
    return EXIT_DONE;
}

/* Until the wanted pool is found, `used` counts down to it. */
static void note_pool(const char *owner, const char *name, const tare_usage *usage, void *wanted) {
    tare_metrics_pool *pool = wanted;
    if (!pool->name && pool->usage.used-- == 0) {
        *pool = (tare_metrics_pool){owner, name, *usage};
    }
}

static bool pool_at(uint32_t index, tare_metrics_pool *pool, void *state) {
    *pool = (tare_metrics_pool){.usage.used = index};
    gateway_measure(((ssh_state *)state)->all, note_pool, pool);
    return pool->name != NULL;
}

static bool figure_at(uint32_t index, tare_metrics_figure *figure, void *state) {
    const ssh_state *self = state;
    const tare_ssh_counters *ssh = tare_ssh_count(self->server);
    const tare_metrics_figure counts[] = {
        {"requests", "http", tare_http_count(gateway_http(self->all))->requests},
        {"logins", "ssh", ssh->logins},
        {"refused_logins", "ssh", ssh->refused_logins},
        {"key_exchanges", "ssh", ssh->exchanges},
        {"malformed", "ssh", ssh->malformed + ssh->bad_macs + ssh->too_large},
        {"timeouts", "ssh", ssh->timeouts}};
    size_t known = sizeof counts / sizeof counts[0], count;
    const budget_line *lines = gateway_budget_lines(self->all, &count);
    if (index < known + count) {
        *figure = index < known
                      ? counts[index]
                      : (tare_metrics_figure){CONSOLE_BUDGET_FIGURE, lines[index - known].name,
                                              lines[index - known].bytes};
    }
    return index < known + count;
}

static bool open_own_files(gateway *all, ssh_state *self) {
    state_path path;
    for (size_t i = 0; i < HOST_KEYS && self->own_kinds[i]; i++) {
        int kind = self->own_kinds[i];
        if (!gateway_state_path(all, host_key_file_name(kind), &path) ||
            (access(path.text, F_OK) != 0 &&
             !host_key_make(&path, kind, tare_loop_random(gateway_loop(all)))) ||
            !add_key(self, path.text)) {
            return false;
        }
    }
    if (!self->shares || !gateway_state_path(all, "files/", &path)) {
        return !self->shares;
    }
    if (tare_posix_files_open(gateway_loop(all), path.text, gateway_memory(all), &self->folder) !=
        TARE_OK) {
        self->folder = NULL;
        return !complain(EXIT_FAILED, "cannot open the folder %s: %s", path.text, strerror(errno));
    }
    self->files = (tare_ssh_files){tare_posix_files_seam(self->folder), PATH_LIMIT, HANDLES};
    return true;
}

static int start(gateway *all, void *state) {
    ssh_state *self = state;
    tare_loop *loop = gateway_loop(all);
    if (!self->all || !open_own_files(all, self)) {
        return self->all ? EXIT_FAILED : EXIT_DONE;
    }
    self->metrics = (tare_metrics){NULL, pool_at, figure_at, self};
    console_init(&self->commands, loop, gateway_points(all), &self->metrics);
    self->commands.shell.line_limit = LINE_LIMIT;
    self->commands.shell.history_size = HISTORY_SIZE;
    self->config.login = gateway_login(all);
    tare_status status =
        self->has_names ? reach_join(&self->network, loop, gateway_memory(all)) : TARE_OK;
    self->forwarding.dialer = self->network.dialer;
    if (status == TARE_OK) {
        status =
            tare_ssh_start(loop, &self->config, &self->address, gateway_memory(all), &self->server);
    }
    return status == TARE_OK ? EXIT_DONE
                             : complain(EXIT_FAILED, "ssh.port %u: %s", self->address.port,
                                        tare_status_text(status));
}

static void describe(gateway *all, void *state, bool checking) {
    const ssh_state *self = state;
    char bytes[512];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    (void)all, (void)checking;
    if (!self->all) {
        return;
    }
    tare_write_address(&text, &self->address);
    tare_write_text(&text, "/\n");
    for (size_t i = 0; i < self->key_count; i++) {
        tare_write_text(&text, "  host key: ");
        tare_ssh_write_fingerprint(&text, &self->keys[i].key, &tare_sha256);
        tare_write_u8(&text, '\n');
    }
    printf("ssh://%.*s", (int)text.size, bytes);
}

static void measure(void *state, usage_report *report, void *user) {
    const ssh_state *self = state;
    if (self->server) {
        report("connections", &tare_ssh_count(self->server)->connections, user);
        report("channels", &tare_ssh_count(self->server)->channels, user);
    }
}

static void end(gateway *all, void *state) {
    ssh_state *self = state;
    (void)all;
    if (self->server) {
        tare_ssh_stop(self->server);
    }
    if (self->folder) {
        tare_posix_files_close(self->folder);
    }
    reach_stop(&self->network);
    authorized_keys_free(&self->authorized);
    tare_wipe(self->keys, sizeof self->keys);
}

static const setting_rule rules[] = {
    {"ssh.port", KIND_PORT, NULL, 0, 65535, "The console, SFTP and scp"},
    {"ssh.authorized_keys", KIND_PATH, NULL, 0, 0,
     "The administrator's keys; with %u, each user's"},
    {"ssh.passwords", KIND_SWITCH, "on", 0, 0, "Takes passwords as well as keys"},
    {"ssh.host_keys", KIND_TEXT, NULL, 0, 0, "Files of private keys, with commas"},
    {"ssh.key_types", KIND_TEXT, "ed25519", 0, 0, "Or the keys to make: ed25519, ecdsa, rsa"},
    {"ssh.older_algorithms", KIND_SWITCH, "off", 0, 0, "Adds nistp256, group14 and plain HMACs"},
    {"ssh.files", KIND_SWITCH, "on", 0, 0, "Serves the state folder's files/ by SFTP and scp"},
    {"ssh.forward", KIND_TEXT, NULL, 0, 0, "Each HOST:PORT that operators may forward to"},
    {"ssh.connections", KIND_NUMBER, "4", 1, 256, "SSH connections at once"},
    {"ssh.login_timeout", KIND_NUMBER, "60", 1, 3600, "Seconds to log in"},
    {"ssh.rekey_bytes", KIND_NUMBER, "1073741824", 4096, 1073741824, "Bytes under one key"},
    {0},
};

/* It needs the login, which starts last of the others. */
const service ssh_service = {.name = "ssh",
                             .order = ORDER_GUARD + 1,
                             .rules = rules,
                             .state_size = sizeof(ssh_state),
                             .plan = plan,
                             .start = start,
                             .describe = describe,
                             .measure = measure,
                             .end = end};
