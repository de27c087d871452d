/* wolfSSL at its fastest, with its default cache resistance kept. */
#define WOLFCRYPT_ONLY
#define SINGLE_THREADED
#define NO_FILESYSTEM
#define NO_WRITEV
#define WOLFSSL_NO_SOCK
#define NO_ASN_TIME
#define NO_RSA
#define NO_DH
#define NO_DSA
#define NO_DES3
#define NO_MD4
#define NO_MD5
#define NO_SHA
#define NO_RC4
#define NO_PWDBASED

#define HAVE_CURVE25519
#define HAVE_ED25519
#define WOLFSSL_SHA512
#define HAVE_CHACHA
#define HAVE_POLY1305
#define HAVE_AESGCM
#define GCM_TABLE_4BIT
#define HAVE_ECC
#define ECC_USER_CURVES
#define ECC_TIMING_RESISTANT
#define WOLFSSL_HAVE_SP_ECC
#define WOLFSSL_SP_MATH
#define WOLFSSL_SP_NO_MALLOC
#define SP_WORD_SIZE 32

/* Nonces cost it next to nothing, where Tare's come from RFC 6979. */
#define WC_NO_HASHDRBG
#define CUSTOM_RAND_GENERATE_BLOCK peer_entropy
#ifndef __ASSEMBLER__
int peer_entropy(unsigned char *output, unsigned size);
#endif

#ifdef PEER_ASSEMBLY
#define WOLFSSL_SP_ASM
#define WOLFSSL_SP_ARM_CORTEX_M_ASM
#define WOLFSSL_ARMASM
#define WOLFSSL_ARMASM_NO_NEON
#define WOLFSSL_ARMASM_NO_HW_CRYPTO
#define WOLFSSL_ARM_ARCH 7
#endif
