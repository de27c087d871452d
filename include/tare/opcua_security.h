/** @file
 * The policy Basic256Sha256 for an OPC UA server, with Sign and SignAndEncrypt, a trust list and
 * login by user name.
 *
 * RSA runs as sliced jobs in one workspace, for which clients wait in order. A client's certificate
 * is judged before any work with the private key. Passwords are taken only encrypted, also on a
 * channel without security.
 * @ingroup industrial/opcua
 */
#ifndef TARE_OPCUA_SECURITY_H
#define TARE_OPCUA_SECURITY_H

#include <tare/login.h>
#include <tare/opcua.h>
#include <tare/rsa.h>
#include <tare/x509.h>

TARE_BEGIN_DECLARATIONS

/** Nothing that it points to is copied. */
typedef struct tare_opcua_security_config {
    /** The server's own, in DER, with its application's URI among the alternative names:
     * `tare_x509_write_application_certificate` makes one. */
    tare_slice certificate;
    const tare_rsa_key *key;
    /** Clients' own certificates, or their authorities. With no `algorithms`, RSA with SHA-256. */
    tare_trust trust;
    /** May be NULL. A user needs `TARE_MAY_READ`, and `TARE_MAY_WRITE` to write or call. A
     * change of rights holds for open sessions too; a change of password does not end them. */
    tare_login *login;
    uint32_t sessions; /**< As in the server's configuration. */
    /** Optional. Shown a well-formed certificate that was refused, so that someone may trust it. */
    void (*refused)(tare_slice certificate, tare_status cause, void *user);
    void *user;
} tare_opcua_security_config;

#define TARE_OPCUA_CHANNEL_SIZE (1856 + 16 * sizeof(void *))
#define TARE_OPCUA_SECURITY_SIZE(sessions)                                             \
    TARE_TAKE_SIZE(768 + 64 * sizeof(void *) + TARE_RSA_PRIVATE_WORKSPACE_SIZE(4096) + \
                   (TARE_DEFAULT(sessions, 2) + 1) * TARE_OPCUA_CHANNEL_SIZE)
size_t tare_opcua_security_size(const tare_opcua_security_config *config);

/** The result is for the configuration of one server; there is nothing to stop. Fails with
 * `TARE_ERROR_CERTIFICATE`, `TARE_ERROR_KEY_MISMATCH`, or `TARE_ERROR_CERTIFICATE_NAME` if the
 * certificate has no URI. */
TARE_MUST_USE tare_status tare_opcua_security_start(const tare_opcua_security_config *config,
                                                    tare_memory *memory,
                                                    tare_opcua_security **security);

TARE_END_DECLARATIONS
#endif
