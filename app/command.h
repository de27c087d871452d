/* What the commands of the tare program share. */
#ifndef APP_COMMAND_H
#define APP_COMMAND_H

#include <tare/bytes.h>
#include <tare/version.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct command {
    const char *name;
    const char *summary;
    void (*help)(void);
    /* `arguments` follow the command's name and end with NULL. Returns the exit status. */
    int (*run)(char **arguments);
} command;

/* Ends with NULL. The build lists each `const command NAME_command` of app/command_*.c. */
extern const command *const commands[];

/* Prints "tare: " and the message on one line of standard error, with control characters escaped.
 * Returns `exit_status`. */
int complain(int exit_status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* If `**arguments` is "--NAME VALUE" or "--NAME=VALUE", moves to its last word, sets `*value`
 * (NULL if it is missing) and returns true. */
bool option_is(char ***arguments, const char *name, const char **value);

/* Reads a whole number for the option `name`, or complains and returns false. */
bool option_number(const char *name, const char *value, uint64_t minimum, uint64_t maximum,
                   uint64_t *number);

/* The monotonic clock, for measuring. */
uint64_t now_ns(void);

#endif
