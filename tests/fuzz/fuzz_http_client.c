/* Whatever a server says, and however it is split, a fetch ends the same way and leaves no socket.
 */
#include "fuzzing.h"

#include "scripted_fetch.c" /* NOLINT(bugprone-suspicious-include): fuzz targets link only the library. */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static scripted runs[2];
    tare_status outcomes[2];
    script_step steps[] = {{tare_slice_of(data, size), NULL, true},
                           {TARE_TEXT("HTTP/1.1 200 OK\r\n\r\nend"), NULL, true}};
    tare_http_fetch_config config = {.url = TARE_TEXT("http://me:secret@10.0.0.1/a/b?c"),
                                     .offset = size % 2 * 2,
                                     .validator = TARE_TEXT("\"1\"")};
    for (size_t i = 0; i < 2; i++) {
        scripted_start(&runs[i], i ? 1 + (uint32_t)size % 19 : 0, steps, 2);
        outcomes[i] = scripted_fetch(&runs[i], &config);
        require(outcomes[i] != TARE_AGAIN && scripted_stop(&runs[i]) == 0);
    }
    require((outcomes[0] == TARE_END) == (outcomes[1] == TARE_END));
    require(outcomes[0] != TARE_END ||
            tare_slice_equal(tare_written(&runs[0].body), tare_written(&runs[1].body)));
    return 0;
}
