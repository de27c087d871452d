/* tare decode: the industrial messages of a capture, as JSON lines. */
#include "command.h"
#include "decode/traffic.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tare/reader.h>

static void help(void) {
    puts("Usage: tare decode FILE [--port PROTOCOL:NUMBER]...\n\n"
         "Prints one JSON object a line for each industrial message in a pcap or pcapng file.\n"
         "With - as FILE, it reads standard input.\n\n"
         "  --port PROTOCOL:NUMBER   Also look for this protocol on this port\n");
    fputs("Protocols:", stdout);
    for (const decoder *const *each = decoders; *each; each++) {
        printf(" %s", (*each)->name);
    }
    puts("\n\nExample:\n  tare decode plant.pcapng --port modbus:5020");
}

static const decoder *decoder_named(tare_slice name) {
    const decoder *const *each = decoders;
    while (*each && !tare_slice_equal_caseless(name, tare_text((*each)->name))) {
        each++;
    }
    return *each;
}

static bool name_port(traffic *all, const char *value) {
    tare_reader number = tare_reader_of(tare_text(value));
    const decoder *named = decoder_named(tare_slice_split(&number.rest, ':'));
    uint64_t port = tare_read_decimal(&number, UINT16_MAX);
    if (named && named->claims_iso) {
        named = decoder_named(TARE_TEXT("cotp"));
    }
    if (!named || named->ethernet_type || !port || tare_reader_finish(&number) != TARE_OK) {
        return false;
    }
    all->named_ports[port] = named;
    return true;
}

static void note(const char *path, const loss *tally, const char *what) {
    if (tally->count) {
        complain(EXIT_DONE, "%s: %s: %" PRIu64 ", first at frame %" PRIu64, path, what,
                 tally->count, tally->frame);
    }
}

static int report(const char *path, const traffic *all, const capture *reading) {
    const char *cause = all->totals.is_out_of_memory ? "not enough memory" : reading->cause;
    fflush(stdout);
    if (cause && reading->frames) {
        return complain(EXIT_FAILED, "%s: after frame %" PRIu64 ": %s", path, reading->frames,
                        cause);
    }
    if (cause) {
        return complain(EXIT_FAILED, "%s: %s", path, cause);
    }
    if (reading->frames && all->unknown_links.count == reading->frames) {
        return complain(EXIT_FAILED, "%s: link type %u is not supported", path, all->unknown_link);
    }
    note(path, &all->unknown_links, "packets of an unsupported link type");
    note(path, &all->fragments, "IP fragments, which are not joined");
    note(path, &all->totals.missing, "bytes of TCP that the capture lacks");
    note(path, &all->totals.skipped, "bytes that are in no whole message");
    return EXIT_DONE;
}

static int decode_file(const char *path, traffic *all) {
    bool is_input = strcmp(path, "-") == 0;
    capture reading = {.file = is_input ? stdin : fopen(path, "rb")};
    if (!reading.file) {
        return complain(EXIT_FAILED, "%s: %s", path, strerror(errno));
    }
    struct stat facts;
    bool is_live = fstat(fileno(reading.file), &facts) == 0 && !S_ISREG(facts.st_mode);
    all->lines.file = stdout;
    all->hash_key = now_ns() ^ (uintptr_t)all;
    captured frame;
    while (!ferror(stdout) && !all->totals.is_out_of_memory && capture_next(&reading, &frame)) {
        traffic_add(all, &frame);
        if (is_live) {
            fflush(stdout);
        }
    }
    traffic_finish(all);
    int exit_status = report(is_input ? "standard input" : path, all, &reading);
    capture_free(&reading);
    fclose(reading.file);
    return exit_status;
}

static int decode_as_asked(char **arguments, traffic *all) {
    const char *path = NULL;
    for (bool options = true; *arguments; arguments++) {
        const char *value;
        if (options && strcmp(*arguments, "--") == 0) {
            options = false;
        } else if (options && option_is(&arguments, "--port", &value)) {
            if (!name_port(all, value)) {
                return complain(EXIT_USAGE, "--port takes a protocol on TCP or UDP and a number, "
                                            "as in modbus:5020; try \"tare decode --help\"");
            }
        } else if (path || (options && strncmp(*arguments, "--", 2) == 0)) {
            return complain(EXIT_USAGE, "unexpected \"%s\"; try \"tare decode --help\"",
                            *arguments);
        } else {
            path = *arguments;
        }
    }
    return path ? decode_file(path, all)
                : complain(EXIT_USAGE, "decode needs a FILE; try \"tare decode --help\"");
}

static int run(char **arguments) {
    traffic *all = calloc(1, sizeof *all);
    int exit_status =
        all ? decode_as_asked(arguments, all) : complain(EXIT_FAILED, "not enough memory");
    free(all);
    return exit_status;
}

extern const command decode_command;
const command decode_command = {"decode", "Print the industrial messages of a capture", help, run};
