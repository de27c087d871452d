/* The gateway's settings: flags win, then the environment, then the INI file. */
#ifndef APP_SETTINGS_H
#define APP_SETTINGS_H

#include <tare/address.h>

/* The gateway's own settings come first, and those of its services follow. */
typedef unsigned setting_key;
enum {
    SERVER_BIND,
    SERVER_STATE,
    HTTP_PORT,
    HTTP_CONNECTIONS,
    HTTP_EXCHANGES,
    HTTP_DIAGNOSTICS,
    HTTP_BODY_LIMIT,
    HTTP_TIMEOUT,
    HTTP_IDLE_TIMEOUT,
    HTTP_CORS,
    HTTPS_PORT,
    HTTPS_HSTS,
    TLS_CERT,
    TLS_KEY,
    TLS_CLIENT_CA,
    TLS_GROUPS,
    OWN_SETTINGS,
    NO_SETTING = 512 /* Also more than there are. */
};

typedef enum setting_kind {
    KIND_TEXT,
    KIND_PATH,
    KIND_ADDRESS,
    KIND_NUMBER,
    KIND_PORT, /* One that is listened on, at server.bind. This kind is TCP's. */
    KIND_UDP_PORT,
    KIND_TCP_AND_UDP_PORT,
    KIND_SWITCH
} setting_kind;

typedef struct setting_rule {
    const char *name;
    setting_kind kind;
    const char *fallback; /* NULL for none. */
    uint64_t minimum, maximum;
    const char *meaning;
} setting_rule;

/* NULL after the last. */
const setting_rule *setting_rule_of(setting_key key);

typedef struct setting {
    char *text;      /* NULL if it has no value. */
    char *origin;    /* Such as "tare.ini line 3"; NULL if nobody named it. */
    uint64_t number; /* For numbers, ports and switches. */
    tare_address address;
} setting;

typedef struct settings {
    setting of[NO_SETTING];
    bool demo; /* No port is named. */
} settings;

/* Complains and returns false on a fault. Free the settings either way. */
bool settings_read(settings *all, char **arguments);
/* The first setting that listens on this TCP or UDP port, or NO_SETTING. */
setting_key settings_listener(const settings *all, uint16_t port, bool udp);
void settings_free(settings *all);
void settings_print_help(void);

/* For the readers of each source. A later call replaces an earlier one. `origin` is copied. */
bool settings_put(settings *all, const char *name, const char *value, const char *origin);
/* NO_SETTING if there is none. Case does not matter, and a dash is an underscore. */
setting_key settings_find(const char *name);
bool settings_read_file(settings *all, const char *path);

#endif
