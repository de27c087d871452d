#include "field.h"

#include "command.h"
#include <stdio.h>
#include <string.h>
#include <tare/encoding.h>

static const field_scheme *const schemes[] = {&modbus_scheme, &s7_scheme, &enip_scheme, &mms_scheme,
                                              NULL};

const field_scheme *field_scheme_of(tare_slice url) {
    tare_slice name = tare_slice_split(&url, ':');
    for (const field_scheme *const *scheme = schemes; *scheme; scheme++) {
        if (tare_list_has(tare_text((*scheme)->names), name) &&
            tare_slice_starts_with(url, TARE_TEXT("//"))) {
            return *scheme;
        }
    }
    return NULL;
}

void field_print_value(tare_value value) {
    char buffer[40];
    tare_writer number = tare_writer_of(buffer, sizeof buffer);
    if (value.type != TARE_TYPE_TEXT) {
        tare_write_value(
            &number, value.type == TARE_TYPE_BOOL ? tare_value_integer(value.as.integer) : value);
    }
    tare_slice text = value.type == TARE_TYPE_TEXT ? value.as.text : tare_written(&number);
    for (size_t size; text.size; text = tare_slice_after(text, size)) {
        size = tare_utf8_size(text);
        /* A terminal obeys U+0080 to U+009F too. */
        if (!size || text.data[0] < ' ' || text.data[0] == 0x7f ||
            (text.data[0] == 0xc2 && text.data[1] < 0xa0)) {
            printf("\\x%02x", text.data[0]);
            size = 1;
        } else {
            fwrite(text.data, 1, size, stdout);
        }
    }
    putchar('\n');
}

bool field_refuse_value(tare_slice text, int type, bool is_byte) {
    bool has_comma = tare_slice_find(text, ',') < text.size && type != TARE_TYPE_TEXT;
    return !complain(EXIT_USAGE, "\"%.*s\" does not fit the type %s%s%s", (int)text.size, text.data,
                     tare_type_name(type), is_byte ? " in one byte" : "",
                     has_comma ? "; use a decimal point, and a space between values" : "");
}

void field_print_help(void) {
    for (const field_scheme *const *scheme = schemes; *scheme; scheme++) {
        puts((*scheme)->help);
    }
    puts("Options:\n"
         "  --timeout SECONDS        The longest wait to connect, and for a reply\n"
         "  --resolver ADDRESS:PORT  Ask this DNS server, not those of /etc/resolv.conf\n"
         "  --hosts FILE             Look names up in this table, not in /etc/hosts\n");
}

int field_run(char **arguments, bool writes) {
    const char *name = writes ? "write" : "read";
    field_job job = {0};
    char **words = arguments;
    size_t count = 0;
    bool good = true;
    /* The words that are no options move to the front. A negative number is no option. */
    for (bool options = true; *arguments && good; arguments++) {
        if (!options || strncmp(*arguments, "--", 2) != 0) {
            words[count++] = *arguments;
        } else if (strcmp(*arguments, "--") == 0) {
            options = false;
        } else if (!reach_option(&job.network, &arguments, &good)) {
            good = !complain(EXIT_USAGE, "unknown option \"%s\"; try \"tare %s --help\"",
                             *arguments, name);
        }
    }
    if (!good) {
        return EXIT_USAGE;
    }
    if (writes ? count < 2 : count != 1) {
        return complain(EXIT_USAGE, "%s takes a URL%s; try \"tare %s --help\"", name,
                        writes ? " and a value" : " and nothing else", name);
    }
    words[count] = NULL;
    job.url = words[0];
    job.values = writes ? words + 1 : NULL;
    const field_scheme *scheme = field_scheme_of(tare_text(job.url));
    if (!scheme) {
        return complain(EXIT_USAGE, "\"%s\" does not start with " FIELD_SCHEMES, job.url);
    }
    int exit_status = scheme->run(&job);
    reach_stop(&job.network);
    return exit_status;
}
