/* The console over SSH, on the web's login and with its key. `ssh.keys` is an authorized_keys file
 * for the administrator. */
#include "board_gateway.h"

#include "../../../app/console.h"

static tare_slice keys_of(const tare_user *who, void *keys) {
    (void)who;
    return *(const tare_slice *)keys;
}

void gateway_start_shell(board_gateway *self) {
    static const tare_ssh_exchange exchanges[] = {
        {"mlkem768x25519-sha256", &tare_x25519_compact_exchange, &tare_mlkem768_exchange},
        {"curve25519-sha256", &tare_x25519_compact_exchange, NULL},
        {0}};
    static const tare_ssh_signature signatures[] = {
        {"ecdsa-sha2-nistp256", &tare_p256_compact_verifier, &tare_sha256_compact},
        {"ssh-ed25519", &tare_ed25519_verifier, NULL},
        {0}};
    static tare_ssh_algorithms algorithms;
    static console commands;
    static const tare_ssh_route route = {TARE_SSH_SHELL | TARE_SSH_EXEC, NULL, tare_ssh_run_shell,
                                         &commands.shell, 0};
    static uint8_t text[256];
    static tare_slice keys;
    size_t used = self->memory.used;
    keys = gateway_setting(self, "ssh.keys", tare_span_of(text, sizeof text));
    algorithms = tare_ssh_compact_algorithms;
    algorithms.exchanges = exchanges;
    algorithms.signatures = signatures;
    console_init(&commands, self->loop, self->points, self->metrics);
    tare_ssh_config config = {.algorithms = &algorithms,
                              .host_keys = {self->identity.key},
                              .login = self->login,
                              .routes = &route,
                              .route_count = 1,
                              .authorized_keys = keys_of,
                              .user = &keys,
                              .channels = 1,
                              .window = SHELL_WINDOW,
                              .job_size = TARE_MLKEM768_WORKSPACE_SIZE,
                              .large_quota = tare_tls_large_buffers(self->tls_client),
                              .stall_timeout_ms = GRACE_MS};
    require(tare_ssh_start(self->loop, &config, &ANY_ADDRESS(22), &self->memory, &self->ssh));
    gateway_note(self, "ssh", used);
}
