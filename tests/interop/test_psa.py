"""The PSA providers against Mbed TLS 3.6, built from Debian's source."""

import os
from concurrent.futures import ThreadPoolExecutor

from boards import JOBS, WARNINGS, execute, is_fresh
from sources import Unavailable, fetch
from support import BUILD, ROOT, missing, need

MODULES = ("aes asn1parse asn1write bignum bignum_core ccm chacha20 chachapoly cipher cipher_wrap "
           "constant_time ecdh ecdsa ecp ecp_curves gcm hmac_drbg md oid platform_util poly1305 "
           "psa_crypto psa_crypto_aead psa_crypto_cipher psa_crypto_client "
           "psa_crypto_driver_wrappers_no_static psa_crypto_ecp psa_crypto_hash psa_crypto_mac "
           "psa_crypto_rsa psa_crypto_slot_management psa_util rsa rsa_alt_helpers sha256 sha512")
SETTINGS = [ROOT / "tests/psa/psa_settings.h", ROOT / "firmware/peers/mbedtls_settings.h"]


def test_psa_providers_on_mbed_tls(tmp_path):
    compiler = need("gcc")
    try:
        source = fetch("mbedtls")
    except Unavailable as cause:
        missing(f"the source of Mbed TLS ({cause})")
    flags = ["-isystem", source / "include", f'-DMBEDTLS_CONFIG_FILE="{SETTINGS[0]}"']
    folder = BUILD / "psa"
    os.makedirs(folder, exist_ok=True)

    def compile_module(name):
        path, output = source / "library" / f"{name}.c", folder / f"{name}.o"
        if not is_fresh(output, [path, *SETTINGS]):
            execute([compiler, "-Og", "-w", *flags, "-c", path, "-o", output])
        return output

    with ThreadPoolExecutor(JOBS) as workers:
        objects = list(workers.map(compile_module, MODULES.split()))
    program = tmp_path / "check_psa"
    execute([compiler, "-std=c11", "-D_GNU_SOURCE", *WARNINGS, "-fsanitize=address,undefined",
             "-fno-sanitize-recover=all", *flags, "-Iinclude", "-Isrc", "-Ibench",
             "-Itests/support", '-DTEST_VECTORS="../shared/vectors"', "tests/psa/check_psa.c",
             "tests/support/testing.c", *sorted(ROOT.glob("src/port/psa/*.c")), *objects,
             BUILD / "libtare.a", "-lcmocka", "-o", program])
    assert execute([program], 120).count("[       OK ]") == 7
