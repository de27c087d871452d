/* The same work as Tare's cases of these names, by http-parser and snprintf.
 * Usage: text_peers NAME ITERATIONS. Prints nanoseconds for each operation. */
#include "http_sample.h"
#include <http_parser.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char text[256];
static volatile int number = 1234567;

static int on_data(http_parser *parser, const char *at, size_t size) {
    (void)parser;
    (void)at;
    return size == 0;
}

static int http_parse(void) {
    static const http_parser_settings settings = {
        .on_url = on_data, .on_header_field = on_data, .on_header_value = on_data};
    http_parser parser;
    http_parser_init(&parser, HTTP_REQUEST);
    return (int)http_parser_execute(&parser, &settings, HTTP_SAMPLE, sizeof HTTP_SAMPLE - 1);
}

static int format_decimal(void) {
    return snprintf(text, sizeof text, "%d", number);
}

static int format_hex(void) {
    return snprintf(text, sizeof text, "%08x", 0xbeef42);
}

static int format_fixed(void) {
    return snprintf(text, sizeof text, "%.2f", 1013.2468);
}

static int http_response_head(void) {
    return snprintf(text, sizeof text,
                    "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", 200, "OK",
                    "application/json", 1234);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        int (*run)(void);
        int size;
    } cases[] = {{"http_parse", http_parse, 217},
                 {"format_decimal", format_decimal, 7},
                 {"format_hex", format_hex, 8},
                 {"format_fixed", format_fixed, 7},
                 {"http_response_head", http_response_head, 73}};
    for (size_t i = 0; count == 3 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(words[1], cases[i].name) == 0 && cases[i].run() == cases[i].size) {
            long iterations = strtol(words[2], NULL, 10);
            struct timespec start;
            struct timespec end;
            clock_gettime(CLOCK_MONOTONIC, &start);
            for (long done = 0; done < iterations; done++) {
                cases[i].run();
            }
            clock_gettime(CLOCK_MONOTONIC, &end);
            printf("%f\n", ((double)(end.tv_sec - start.tv_sec) * 1e9 +
                            (double)(end.tv_nsec - start.tv_nsec)) /
                               (double)iterations);
            return 0;
        }
    }
    return 1;
}
