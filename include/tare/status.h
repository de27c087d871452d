/** @file
 * The result of every call that can fail.
 * @ingroup core
 */
#ifndef TARE_STATUS_H
#define TARE_STATUS_H

#ifdef __cplusplus
#define TARE_BEGIN_DECLARATIONS extern "C" {
#define TARE_END_DECLARATIONS }
#else
#define TARE_BEGIN_DECLARATIONS
#define TARE_END_DECLARATIONS
#endif

#ifdef __GNUC__
#define TARE_MUST_USE __attribute__((warn_unused_result))
#else
#define TARE_MUST_USE
#endif

TARE_BEGIN_DECLARATIONS

/** One of the values below. An `int`, because the size of an enum differs between compilers. */
typedef int tare_status;

/** Numbers never change. Each layer has its own range. */
enum {
    TARE_OK = 0,
    TARE_AGAIN = 1, /**< No failure: nothing changed, so call again when woken. */
    TARE_END = 2,   /**< No failure: the input has ended. */

    TARE_ERROR_ARGUMENT = 3,
    TARE_ERROR_STATE = 4,
    TARE_ERROR_MEMORY = 5, /**< At start-up; `tare_memory.needed` has the number. */
    TARE_ERROR_SPACE = 6,
    TARE_ERROR_TRUNCATED = 7,
    TARE_ERROR_SYNTAX = 8,
    TARE_ERROR_RANGE = 9,
    TARE_ERROR_LIMIT = 10,
    TARE_ERROR_EXHAUSTED = 11,
    TARE_ERROR_STALE = 12,
    TARE_ERROR_NOT_FOUND = 13,
    TARE_ERROR_EXISTS = 14,
    TARE_ERROR_DENIED = 15,
    TARE_ERROR_UNSUPPORTED = 16,
    TARE_ERROR_TIMEOUT = 17,
    TARE_ERROR_CANCELLED = 18,
    TARE_ERROR_IO = 19,
    TARE_ERROR_ENCODING = 20,
    TARE_ERROR_ENTROPY = 21,
    TARE_ERROR_CLOCK = 22,

    /* Cryptography: 40 to 59. */
    TARE_ERROR_AUTHENTICATION = 40,
    TARE_ERROR_KEY_SIZE = 41,
    TARE_ERROR_DECRYPTION = 42,
    TARE_ERROR_PUBLIC_KEY = 50,
    TARE_ERROR_PRIVATE_KEY = 51,
    TARE_ERROR_SIGNATURE = 52,
    TARE_ERROR_PROVIDER = 53,

    /* Network: 60 to 79. */
    TARE_ERROR_ADDRESS = 60,
    TARE_ERROR_ADDRESS_IN_USE = 61,
    TARE_ERROR_ADDRESS_FOREIGN = 62,
    TARE_ERROR_REFUSED = 63,
    TARE_ERROR_UNREACHABLE = 64,
    TARE_ERROR_RESET = 65,
    TARE_ERROR_PROTOCOL = 66,

    /* Storage: 80 to 99. */
    TARE_ERROR_CORRUPT = 80,

    /* Certificates: 100 to 119. */
    TARE_ERROR_CERTIFICATE = 100,

    /* Secure channels: 120 to 139. */
    TARE_ERROR_HANDSHAKE = 120,

    /* Web: 140 to 159. */
    TARE_ERROR_NOT_KEPT = 140
};

/** A short lower-case phrase that names the cause. Never NULL. */
const char *tare_status_text(tare_status status);

TARE_END_DECLARATIONS
#endif
