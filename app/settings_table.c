#include "service.h"

static const setting_rule own_rules[OWN_SETTINGS] = {
    [SERVER_BIND] = {"server.bind", KIND_ADDRESS, "127.0.0.1", 0, 0,
                     "The address to listen on; :: is all, IPv4 too"},
    [SERVER_STATE] = {"server.state", KIND_PATH, NULL, 0, 0,
                      "A private folder for keys; by default tare in the XDG state folder"},
    [HTTP_PORT] = {"http.port", KIND_PORT, "8080", 0, 65535, "Plain HTTP; 0 picks a free port"},
    [HTTP_CONNECTIONS] = {"http.connections", KIND_NUMBER, "512", 1, 1000000,
                          "Connections held at once"},
    [HTTP_EXCHANGES] = {"http.exchanges", KIND_NUMBER, "256", 1, 65536,
                        "Requests in progress at once"},
    [HTTP_DIAGNOSTICS] = {"http.diagnostics", KIND_SWITCH, NULL, 0, 0,
                          "/hello and the routes for testing under /api; on only in the demo"},
    [HTTP_BODY_LIMIT] = {"http.body_limit", KIND_NUMBER, "0", 0, INT64_MAX,
                         "Bytes in a request's body; 0 is no limit"},
    [HTTP_TIMEOUT] = {"http.timeout", KIND_NUMBER, "10", 1, 86400,
                      "Seconds for a request's head; a stalled body gets 3 times that"},
    [HTTP_IDLE_TIMEOUT] = {"http.idle_timeout", KIND_NUMBER, "60", 1, 86400,
                           "Seconds between requests"},
    [HTTP_CORS] = {"http.cors", KIND_TEXT, NULL, 0, 0,
                   "Origins whose pages may read replies, with commas, or *"},
    [HTTPS_PORT] = {"https.port", KIND_TCP_AND_UDP_PORT, "8443", 0, 65535,
                    "HTTP over TLS; 0 picks a free port"},
    [HTTPS_HSTS] = {"https.hsts", KIND_NUMBER, "0", 0, 63072000,
                    "Seconds for which browsers are to refuse plain HTTP to this host"},
    [TLS_CERT] = {"tls.cert", KIND_PATH, NULL, 0, 0,
                  "The certificate chain, PEM or DER; with none, the first run makes one"},
    [TLS_KEY] = {"tls.key", KIND_PATH, NULL, 0, 0, "Its key, unless that is in the same file"},
    [TLS_CLIENT_CA] = {"tls.client_ca", KIND_PATH, NULL, 0, 0,
                       "Demand client certificates that these have signed"},
    [TLS_GROUPS] = {"tls.groups", KIND_TEXT, "X25519MLKEM768,X25519,P-256", 0, 0,
                    "Key exchanges by preference; P-384 may be added"},
};

const setting_rule *setting_rule_of(setting_key key) {
    if (key < OWN_SETTINGS) {
        return &own_rules[key];
    }
    key -= OWN_SETTINGS;
    for (const service *const *entry = services; *entry; entry++) {
        for (const setting_rule *rule = (*entry)->rules; rule && rule->name; rule++) {
            if (key-- == 0) {
                return rule;
            }
        }
    }
    return NULL;
}
