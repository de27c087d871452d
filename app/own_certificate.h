/* The self-signed certificate that the gateway makes when it is given none. */
#ifndef APP_OWN_CERTIFICATE_H
#define APP_OWN_CERTIFICATE_H

#include "state_folder.h"
#include <tare/loop.h>

/* Makes what is missing of a key and a certificate for this machine and `address`, and renews a
 * certificate that is near its end or lacks the address. The key stays. Complains on a failure. */
bool own_certificate_prepare(tare_loop *loop, const state_path *key, const state_path *certificate,
                             const tare_address *address);

#endif
