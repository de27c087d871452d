/* Entropy and the date from the emulator's host, so that no image holds a seed. */
#include "semihosting.h"

#include "devices.h"

bool board_entropy(uint8_t *output, size_t size) {
    static const char path[] = "/dev/urandom";
    static int32_t file = -1;
    if (file < 0) {
        const uintptr_t open[] = {(uintptr_t)path, 1 /* "rb" */, sizeof path - 1};
        file = board_semihost(SEMIHOSTING_OPEN, open);
    }
    /* The answer is the number of bytes that were not read. */
    const uintptr_t read[] = {(uintptr_t)file, (uintptr_t)output, size};
    return file >= 0 && board_semihost(SEMIHOSTING_READ, read) == 0;
}

bool board_unix_seconds(uint32_t *seconds) {
    *seconds = (uint32_t)board_semihost(SEMIHOSTING_TIME, NULL);
    return *seconds != UINT32_MAX;
}
