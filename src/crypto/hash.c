#include <tare/hash.h>

void tare_hash_start(tare_hash *hash, const tare_hash_algorithm *algorithm) {
    hash->algorithm = algorithm;
    algorithm->start(hash);
}

void tare_hash_add(tare_hash *hash, tare_slice data) {
    if (data.size) {
        hash->algorithm->add(hash, data.data, data.size);
    }
}

tare_status tare_hash_finish(tare_hash *hash, uint8_t *digest) {
    tare_status status = hash->algorithm->finish(hash, digest);
    tare_wipe(&hash->state, sizeof hash->state);
    return status;
}

tare_status tare_hash_peek(const tare_hash *hash, uint8_t *digest) {
    tare_hash copy = *hash;
    return tare_hash_finish(&copy, digest);
}

tare_status tare_hash_compute(const tare_hash_algorithm *algorithm, tare_slice data,
                              uint8_t *digest) {
    tare_hash hash;
    tare_hash_start(&hash, algorithm);
    tare_hash_add(&hash, data);
    return tare_hash_finish(&hash, digest);
}
