/** @file
 * ML-KEM-768 (FIPS 203), the post-quantum half of the hybrid key exchanges of TLS and SSH.
 * @ingroup crypto
 */
#ifndef TARE_MLKEM_H
#define TARE_MLKEM_H

#include <tare/key_exchange.h>

TARE_BEGIN_DECLARATIONS

/** The initiator's secret: the standard's decapsulation key. */
#define TARE_MLKEM768_SECRET_SIZE 2400
/** The initiator's share: the encapsulation key. */
#define TARE_MLKEM768_PUBLIC_KEY_SIZE 1184
/** The responder's share. */
#define TARE_MLKEM768_CIPHERTEXT_SIZE 1088
#define TARE_MLKEM768_SHARED_SIZE 32
#define TARE_MLKEM768_WORKSPACE_SIZE 3520

/** Initiating draws 64 random bytes (d, then z) and responding draws 32 (m). Both kinds of key get
 * the checks of sections 7.2 and 7.3. A forged ciphertext of the right size is no error: as the
 * standard requires, it gives a shared secret that nobody else knows. No output may overlap an
 * input. */
extern const tare_key_exchange tare_mlkem768_exchange;

TARE_END_DECLARATIONS
#endif
