#include "settings.h"

#include "command.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_NAME 64
#define PREFIX "TARE_"

static int fold(char letter) {
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

/* The edits that turn one into the other. Only the start of a long `name` counts. */
static size_t distance(const char *name, const char *known) {
    size_t row[LONGEST_NAME + 1];
    size_t size = strnlen(name, LONGEST_NAME);
    for (size_t i = 0; i <= size; i++) {
        row[i] = i;
    }
    for (; *known; known++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= size; i++) {
            size_t replaced = diagonal + (fold(name[i - 1]) != *known);
            size_t moved = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = replaced < moved ? replaced : moved;
        }
    }
    return row[size];
}

static setting_key nearest(const char *name) {
    setting_key best = 0;
    for (setting_key key = 0; setting_rule_of(key); key++) {
        if (distance(name, setting_rule_of(key)->name) <
            distance(name, setting_rule_of(best)->name)) {
            best = key;
        }
    }
    return best;
}

setting_key settings_find(const char *name) {
    const setting_rule *rule;
    for (setting_key key = 0; (rule = setting_rule_of(key)) != NULL; key++) {
        size_t same = 0;
        while (name[same] && fold(name[same]) == rule->name[same]) {
            same++;
        }
        if (!name[same] && !rule->name[same]) {
            return key;
        }
    }
    return NO_SETTING;
}

static bool interpret(const setting_rule *rule, setting *value, const char *label) {
    tare_slice text = tare_text(value->text);
    switch (rule->kind) {
    case KIND_NUMBER:
    case KIND_PORT:
    case KIND_UDP_PORT:
    case KIND_TCP_AND_UDP_PORT:
        return option_number(label, value->text, rule->minimum, rule->maximum, &value->number);
    case KIND_SWITCH:
        value->number = tare_list_has(TARE_TEXT("on,true,yes,1"), text);
        return value->number || tare_list_has(TARE_TEXT("off,false,no,0"), text) ||
               !complain(EXIT_USAGE, "%s takes on or off, not \"%s\"", label, value->text);
    case KIND_ADDRESS:
        return tare_address_parse(text, 0, &value->address) == TARE_OK ||
               !complain(EXIT_USAGE, "%s takes an IPv4 or IPv6 address, not \"%s\"", label,
                         value->text);
    default:
        /* An empty value undoes one from a weaker source. */
        if (text.size == 0) {
            free(value->text);
            value->text = NULL;
        }
        return true;
    }
}

bool settings_put(settings *all, const char *name, const char *value, const char *origin) {
    setting_key key = settings_find(name);
    if (key == NO_SETTING) {
        return !complain(EXIT_USAGE, "%s: unknown setting \"%.64s\"; the nearest is %s", origin,
                         name, setting_rule_of(nearest(name))->name);
    }
    char label[1024];
    snprintf(label, sizeof label, "%s: %s", origin ? origin : "default",
             setting_rule_of(key)->name);
    if (!value) {
        return !complain(EXIT_USAGE, "%s needs a value", label);
    }
    setting *slot = &all->of[key];
    free(slot->text);
    free(slot->origin);
    *slot = (setting){.text = strdup(value), .origin = origin ? strdup(origin) : NULL};
    if (!slot->text || (origin && !slot->origin)) {
        return !complain(EXIT_USAGE, "out of memory");
    }
    return interpret(setting_rule_of(key), slot, label);
}

static bool is_in_known_section(const char *name) {
    size_t size = strcspn(name, ".") + 1;
    for (setting_key key = 0; setting_rule_of(key); key++) {
        if (strncmp(name, setting_rule_of(key)->name, size) == 0) {
            return true;
        }
    }
    return false;
}

/* Variables outside the known sections may be another program's. */
static bool read_environment(settings *all) {
    for (char **entry = environ; *entry; entry++) {
        size_t size = strcspn(*entry, "=");
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0 || size > LONGEST_NAME ||
            !(*entry)[size]) {
            continue;
        }
        char variable[LONGEST_NAME + 1] = {0};
        char name[LONGEST_NAME + 1] = {0};
        memcpy(variable, *entry, size);
        for (size_t i = strlen(PREFIX); i < size; i++) {
            name[i - strlen(PREFIX)] = (char)fold(variable[i]);
        }
        char *underscore = strchr(name, '_');
        const char *value = *entry + size + 1;
        if (underscore && *value) {
            *underscore = '.';
            if (is_in_known_section(name) && !settings_put(all, name, value, variable)) {
                return false;
            }
        }
    }
    return true;
}

/* The first pass reads only the file, and the second only the rest. */
static bool read_flags(settings *all, char **arguments, bool file_pass) {
    bool good = true;
    for (; good && *arguments; arguments++) {
        char flag[LONGEST_NAME + 3];
        const char *value = NULL;
        snprintf(flag, sizeof flag, "%.*s", (int)strcspn(*arguments, "="), *arguments);
        if (strncmp(flag, "--", 2) != 0 || !option_is(&arguments, flag, &value)) {
            return !complain(EXIT_USAGE, "unexpected \"%s\"; settings look like --http.port 8080",
                             *arguments);
        }
        if (strcmp(flag, "--config") != 0) {
            good = file_pass || settings_put(all, flag + 2, value, "command line");
        } else if (file_pass) {
            good = value ? settings_read_file(all, value)
                         : !complain(EXIT_USAGE, "--config needs a file");
        }
    }
    return good;
}

static bool listens(const setting_rule *rule, bool udp) {
    return rule->kind == (udp ? KIND_UDP_PORT : KIND_PORT) || rule->kind == KIND_TCP_AND_UDP_PORT;
}

static bool is_port(const setting_rule *rule) {
    return listens(rule, false) || listens(rule, true);
}

setting_key settings_listener(const settings *all, uint16_t port, bool udp) {
    for (setting_key key = 0; port && setting_rule_of(key); key++) {
        if (listens(setting_rule_of(key), udp) && all->of[key].number == port) {
            return key;
        }
    }
    return NO_SETTING;
}

static bool has_port_alone(const settings *all, setting_key key, bool udp) {
    const setting *own = &all->of[key];
    setting_key first = listens(setting_rule_of(key), udp)
                            ? settings_listener(all, (uint16_t)own->number, udp)
                            : NO_SETTING;
    return first == NO_SETTING || first == key ||
           !complain(EXIT_USAGE, "%s (%s) and %s (%s) are both %s port %u; give each its own",
                     setting_rule_of(first)->name, all->of[first].origin,
                     setting_rule_of(key)->name, own->origin, udp ? "UDP" : "TCP",
                     (unsigned)own->number);
}

bool settings_read(settings *all, char **arguments) {
    *all = (settings){.demo = true};
    bool good = read_flags(all, arguments, true) && read_environment(all) &&
                read_flags(all, arguments, false);
    for (setting_key key = 0; setting_rule_of(key); key++) {
        all->demo &= !is_port(setting_rule_of(key)) || !all->of[key].origin;
    }
    for (setting_key key = 0; good && setting_rule_of(key); key++) {
        const setting_rule *rule = setting_rule_of(key);
        if (!all->of[key].origin && rule->fallback && (all->demo || !is_port(rule))) {
            good = settings_put(all, rule->name, rule->fallback, NULL);
        }
    }
    for (setting_key key = 0; good && setting_rule_of(key); key++) {
        good = has_port_alone(all, key, false) && has_port_alone(all, key, true);
    }
    if (!all->of[HTTP_DIAGNOSTICS].origin) {
        all->of[HTTP_DIAGNOSTICS].number = all->demo;
    }
    return good;
}

void settings_free(settings *all) {
    for (setting_key key = 0; setting_rule_of(key); key++) {
        free(all->of[key].text);
        free(all->of[key].origin);
    }
}

void settings_print_help(void) {
    puts("Each setting is a flag (--http.port 80), a variable (TARE_HTTP_PORT) and a key of the "
         "INI\n"
         "file (port under [http]); they win in that order. With no port named, this is the demo.\n"
         "Once any is named, only the named listeners start.\n");
    for (setting_key key = 0; setting_rule_of(key); key++) {
        const setting_rule *rule = setting_rule_of(key);
        printf("  --%-20s %s", rule->name, rule->meaning);
        if (rule->fallback) {
            printf(" (%s)", rule->fallback);
        }
        putchar('\n');
    }
}
