/* The benchmark's Mbed TLS, with its PSA API, RSA and P-384. Its entropy comes from the test. */
#include "../../firmware/peers/mbedtls_settings.h"

#define MBEDTLS_CCM_C
#define MBEDTLS_ECP_DP_SECP384R1_ENABLED
#define MBEDTLS_GENPRIME
#define MBEDTLS_OID_C
#define MBEDTLS_PKCS1_V15
#define MBEDTLS_PKCS1_V21
#define MBEDTLS_PSA_CRYPTO_C
#define MBEDTLS_PSA_CRYPTO_EXTERNAL_RNG
#define MBEDTLS_RSA_C
#define MBEDTLS_SHA384_C
#define MBEDTLS_SHA512_C
