/* An identity from its files. */
#include <tare/tls.h>
#include <tare/x509_files.h>

tare_status tare_tls_identity_load(tare_tls_identity *identity, tare_private_key *key,
                                   tare_slice certificates, tare_slice key_file, tare_span room) {
    tare_writer chain = tare_writer_of(room.data, room.size);
    tare_status status;
    if ((status = tare_private_key_load(key, key_file, room)) ||
        (status = tare_certificates_load(&chain, certificates)) ||
        (status = tare_certificates_order(tare_span_of(chain.data, chain.size), &key->key))) {
        tare_wipe(key, sizeof *key);
        return status;
    }
    *identity = (tare_tls_identity){tare_written(&chain), &key->key};
    return TARE_OK;
}
