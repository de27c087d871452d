#include <tare/allow_list.h>

static bool separates(char character) {
    return character == ',' || character == ';' || character == ' ' || character == '\t';
}

/* Empty after the last. */
static tare_slice next_item(const char **list) {
    while (separates(**list)) {
        ++*list;
    }
    const char *start = *list;
    while (**list && !separates(**list)) {
        ++*list;
    }
    return tare_slice_of(start, (size_t)(*list - start));
}

static bool is_any(tare_slice item) {
    return tare_slice_equal_caseless(item, TARE_TEXT("any"));
}

tare_status tare_allow_list_check(const char *list, tare_slice *culprit) {
    tare_network found;
    for (tare_slice item; list && (item = next_item(&list)).size;) {
        if (!is_any(item) && tare_network_parse(item, &found) != TARE_OK) {
            if (culprit) {
                *culprit = item;
            }
            return TARE_ERROR_ADDRESS;
        }
    }
    return TARE_OK;
}

bool tare_allow_list_has(const char *list, const tare_address *peer) {
    tare_network found;
    if (!list) {
        return tare_address_is_loopback(peer);
    }
    for (tare_slice item; (item = next_item(&list)).size;) {
        if (is_any(item) ||
            (tare_network_parse(item, &found) == TARE_OK && tare_network_has(&found, peer))) {
            return true;
        }
    }
    return false;
}
