#include <tare/key_exchange.h>

tare_status tare_key_exchange_initiate(const tare_key_exchange *exchange, void *workspace,
                                       tare_random *random, uint8_t *secret, uint8_t *share) {
    tare_status status = exchange->start_initiate(exchange, workspace, random, secret, share);
    return status ? status : tare_job_finish(workspace);
}

tare_status tare_key_exchange_respond(const tare_key_exchange *exchange, void *workspace,
                                      tare_random *random, tare_slice peer_share, uint8_t *share,
                                      uint8_t *shared) {
    tare_status status =
        exchange->start_respond(exchange, workspace, random, peer_share, share, shared);
    return status ? status : tare_job_finish(workspace);
}

tare_status tare_key_exchange_finish(const tare_key_exchange *exchange, void *workspace,
                                     const uint8_t *secret, tare_slice peer_share,
                                     uint8_t *shared) {
    tare_status status = exchange->start_finish(exchange, workspace, secret, peer_share, shared);
    return status ? status : tare_job_finish(workspace);
}

void tare_key_exchange_discard(const tare_key_exchange *exchange, uint8_t *secret) {
    if (exchange->release) {
        exchange->release(exchange, secret);
    }
    tare_wipe(secret, exchange->secret_size);
}
