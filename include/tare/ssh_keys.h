/** @file
 * SSH keys as OpenSSH keeps and shows them. These calls do not yield, so they are for start-up.
 * @ingroup secure/ssh
 */
#ifndef TARE_SSH_KEYS_H
#define TARE_SSH_KEYS_H

#include <tare/x509_files.h>

TARE_BEGIN_DECLARATIONS

/** Loads a private key in OpenSSH's own format, or in any that `tare_private_key_load` reads, and
 * fails as that does. `scratch` must be twice as long as the file, and is wiped. */
TARE_MUST_USE tare_status tare_ssh_key_load(tare_private_key *key, tare_slice file,
                                            tare_span scratch);

/** The file of the Ed25519 key with that seed, in OpenSSH's format and not encrypted. */
void tare_ssh_write_ed25519_key(tare_writer *writer, const uint8_t seed[TARE_ED25519_SEED_SIZE]);

/** The type and the base64, as in `known_hosts`. */
void tare_ssh_write_public_key(tare_writer *writer, const tare_signing_key *key);

/** `SHA256:` and 43 characters, as a client shows it. */
void tare_ssh_write_fingerprint(tare_writer *writer, const tare_signing_key *key,
                                const tare_hash_algorithm *sha256);

TARE_END_DECLARATIONS
#endif
