/* Whatever a server says, a fetch ends and leaves no socket; and one reply gives one result however
 * it is split. */
#include "fuzzing.h"

#include "scripted_fetch.c" /* NOLINT(bugprone-suspicious-include): fuzz targets link only the library. */

static bool completes(scripted *run, tare_slice reply, uint32_t segment,
                      tare_http_fetch_config config) {
    script_step steps[] = {{reply, NULL, true},
                           {TARE_TEXT("HTTP/1.1 200 OK\r\n\r\nend"), NULL, true}};
    config.url = TARE_TEXT("http://me:secret@10.0.0.1/a/b?c");
    scripted_start(run, segment, steps, 2);
    tare_status outcome = scripted_fetch(run, &config);
    require(outcome != TARE_AGAIN && scripted_stop(run) == 0);
    return outcome == TARE_END;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static scripted whole, split;
    tare_slice reply = tare_slice_of(data, size);
    uint32_t segment = 1 + (uint32_t)size % 19;
    tare_http_fetch_config single = {.keep_redirect = true};
    bool complete = completes(&whole, reply, 0, single);
    require(complete == completes(&split, reply, segment, single));
    require(!complete || tare_slice_equal(tare_written(&whole.body), tare_written(&split.body)));

    const tare_http_response *response;
    tare_http_fetch_config resumed = {.offset = 2, .validator = TARE_TEXT("\"1\"")};
    if (completes(&split, reply, segment, resumed)) {
        require(tare_http_client_response(split.client, &response) == TARE_OK);
        require(response->offset == 0 ||
                (response->offset == 2 && 2 + split.body.size == response->total));
    }
    return 0;
}
