/* What a resolver knows without asking: its hosts table and its cache. */
#include "lookup.h"

#include <string.h>
#include <tare/reader.h>

static tare_slice next_word(tare_slice *line) {
    size_t start = 0;
    while (start < line->size && line->data[start] <= ' ') {
        start++;
    }
    size_t end = start;
    while (end < line->size && line->data[end] > ' ') {
        end++;
    }
    tare_slice word = tare_slice_after(tare_slice_first(*line, end), start);
    *line = tare_slice_after(*line, end);
    return word;
}

static void search_hosts(tare_slice table, tare_slice host, tare_found_addresses *found) {
    tare_reader text = tare_reader_of(table);
    tare_read_if(&text, TARE_TEXT("\xef\xbb\xbf"));
    while (text.rest.size) {
        tare_slice line = tare_slice_split(&text.rest, '\n');
        line = tare_slice_split(&line, '#');
        tare_slice first = next_word(&line);
        for (tare_slice name = next_word(&line); name.size; name = next_word(&line)) {
            tare_address address;
            if (tare_slice_equal_caseless(tare_without_final_dot(name), host) &&
                tare_address_parse(first, 0, &address) == TARE_OK) {
                tare_found_add_address(found, &address);
            }
        }
    }
}

static bool holds(const tare_cached_name *entry, tare_slice host) {
    return tare_slice_equal_caseless(tare_slice_of(entry->text, entry->size), host);
}

bool tare_resolver_recall(const tare_resolver *resolver, tare_slice host, tare_time now,
                          tare_found_addresses *found) {
    search_hosts(resolver->config.hosts, tare_without_final_dot(host), found);
    for (size_t i = 0; i < resolver->config.cache && !tare_found_any(found); i++) {
        if (resolver->cache[i].expires > now && holds(&resolver->cache[i], host)) {
            *found = resolver->cache[i].found;
        }
    }
    return tare_found_any(found);
}

/* Replaces the same name, or else the entry that expires first. */
void tare_resolver_remember(tare_resolver *resolver, tare_slice host, tare_time expires,
                            const tare_found_addresses *found) {
    tare_cached_name *entry = resolver->cache;
    if (host.size > sizeof entry->text) {
        return;
    }
    for (size_t i = 1; i < resolver->config.cache && !holds(entry, host); i++) {
        tare_cached_name *other = &resolver->cache[i];
        entry = other->expires < entry->expires || holds(other, host) ? other : entry;
    }
    entry->expires = expires;
    entry->found = *found;
    entry->size = (uint8_t)host.size;
    memcpy(entry->text, host.data, host.size);
}

void tare_resolver_forget(tare_resolver *resolver) {
    memset(resolver->cache, 0, resolver->config.cache * sizeof *resolver->cache);
}
