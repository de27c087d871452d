#include "command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static void print_overview(void) {
    puts("Usage: tare COMMAND [OPTION]...\n\nCommands:");
    for (const command *const *entry = commands; *entry; entry++) {
        printf("  %-8s  %s\n", (*entry)->name, (*entry)->summary);
    }
    puts("\nEach command has --help.\n\nExample:\n  tare serve --http.port 8080 --server.root www");
}

static int dispatch(char **words) {
    if (!words[0]) {
        return complain(EXIT_USAGE, "no command given; try \"tare --help\"");
    }
    if (asks_for_help(words[0]) || strcmp(words[0], "help") == 0) {
        print_overview();
        return EXIT_DONE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("tare " TARE_VERSION);
        return EXIT_DONE;
    }
    for (const command *const *entry = commands; *entry; entry++) {
        if (strcmp(words[0], (*entry)->name) != 0) {
            continue;
        }
        for (char **word = words + 1; *word && strcmp(*word, "--") != 0; word++) {
            if (asks_for_help(*word)) {
                (*entry)->help();
                return EXIT_DONE;
            }
        }
        return (*entry)->run(words + 1);
    }
    return complain(EXIT_USAGE, "unknown command \"%s\"; try \"tare --help\"", words[0]);
}

int main(int count, char **words) {
    int exit_status = dispatch(words + (count > 0));
    if ((fflush(stdout) != 0 || ferror(stdout)) && exit_status == EXIT_DONE) {
        return complain(EXIT_FAILED, "cannot write to standard output: %s", strerror(errno));
    }
    return exit_status;
}
