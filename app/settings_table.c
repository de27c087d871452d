#include "settings.h"

const setting_rule setting_rules[SETTING_COUNT] = {
    [SERVER_BIND] = {"server.bind", KIND_ADDRESS, "127.0.0.1", 0, 0,
                     "The address to listen on; :: is all, IPv4 too"},
    [SERVER_ROOT] = {"server.root", KIND_PATH, NULL, 0, 0, "A folder served to anyone at /files/"},
    [HTTP_PORT] = {"http.port", KIND_PORT, "8080", 0, 65535, "Plain HTTP; 0 picks a free port"},
    [HTTP_CONNECTIONS] = {"http.connections", KIND_NUMBER, "512", 1, 1000000,
                          "Connections held at once"},
    [HTTP_EXCHANGES] = {"http.exchanges", KIND_NUMBER, "256", 1, 65536,
                        "Requests in progress at once"},
    [HTTP_DIAGNOSTICS] = {"http.diagnostics", KIND_SWITCH, NULL, 0, 0,
                          "/hello, /api/echo and /api/parts; on only in the demo"},
    [HTTP_BODY_LIMIT] = {"http.body_limit", KIND_NUMBER, "0", 0, INT64_MAX,
                         "Bytes in a request's body; 0 is no limit"},
    [HTTP_TIMEOUT] = {"http.timeout", KIND_NUMBER, "10", 1, 86400,
                      "Seconds for a request's head; a stalled body gets 3 times that"},
    [HTTP_IDLE_TIMEOUT] = {"http.idle_timeout", KIND_NUMBER, "60", 1, 86400,
                           "Seconds between requests"},
    [HTTP_CORS] = {"http.cors", KIND_TEXT, NULL, 0, 0,
                   "Origins whose pages may read replies, with commas, or *"},
};
