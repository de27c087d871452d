"""Chains are judged as `openssl verify` judges them; keys load as OpenSSL writes them."""

import hashlib
import subprocess

import pytest

import pki
from pki import drive, general_name, issue, key_of, save
from support import need

HOST = "a.site.test"
PAST, FUTURE = (-9, -2), (2, 9)


def openssl(*words, **options):
    return subprocess.run([need("openssl"), *map(str, words)], capture_output=True, **options)


def usage(sign=False, certify=False):
    return pki.x509.KeyUsage(sign, False, False, False, False, certify, True, False, False)


def purposes(*arcs):
    return pki.x509.ExtendedKeyUsage(
        [pki.x509.ObjectIdentifier(f"1.3.6.1.5.5.7.3.{arc}") for arc in arcs])


def constraints(permitted=(), excluded=()):
    return pki.x509.NameConstraints(*(
        [general_name(name) if isinstance(name, str) else name for name in names] or None
        for names in (permitted, excluded)))


def directory(name):
    return pki.x509.DirectoryName(pki.x509.Name.from_rfc4514_string(name))


def unknown():
    return pki.x509.UnrecognizedExtension(pki.x509.ObjectIdentifier("1.2.3.4"), b"\5\0")


def three(root=(), middle=(), leaf=()):
    top = issue("root", **dict(root))
    centre = issue("middle", top, **dict(middle))
    return [issue("leaf", centre, **{"hosts": [HOST], **dict(leaf)}), centre], [top]


def cross_signed():
    """The chain goes on past a trusted root, to an expired one."""
    old = issue("old root", days=PAST)
    chain, anchors = three()
    return [*chain, issue("root", old), old], [old, *anchors]


def shuffled():
    top = issue("root")
    upper = issue("upper", top)
    lower = issue("lower", upper)
    return [issue("leaf", lower, hosts=[HOST]), issue("stranger"), top, upper, lower], [top]


def renewed():
    chain, anchors = three()
    return [chain[0], issue("middle", anchors[0], days=PAST), chain[1]], anchors


def forged():
    chain, anchors = three()
    return [chain[0], issue("middle", issue("root", key=key_of("p256", "other")))], anchors


def circular():
    first = issue("first", issue("second"))
    return [issue("leaf", first, hosts=[HOST]), first, issue("second", first)], [issue("root")]


def own():
    party = issue("own", hosts=[HOST])
    return [party], [party]


def version_1(folder, name, signer):
    """With no extensions it cannot say whether it is an authority."""
    party = issue(name)
    key = save(folder / "key", party.key_pem)
    request = openssl("req", "-new", "-key", key, "-subj", f"/CN={name}", check=True).stdout
    by = ["-CA", save(folder / "ca", signer, signer.key_pem)] if signer else ["-key", key]
    pem = openssl("x509", "-req", *by, input=request, check=True).stdout
    return pki.Party(pki.x509.load_pem_x509_certificate(pem), party.key)


GOOD = "done"
CASES = {
    "plain": (three, GOOD), "cross-signed": (cross_signed, GOOD), "shuffled": (shuffled, GOOD),
    "renewed": (renewed, GOOD), "own": (own, GOOD),
    "mixed keys": (lambda: three({"kind": "rsa4096"}, {"kind": "p384", "digest": "SHA512"},
                                 {"kind": "ed25519", "digest": "SHA384"}), GOOD),
    "ed25519": (lambda: three({"kind": "ed25519"}, {"kind": "rsa2048"}), GOOD),
    "trusted middle": (lambda: (three()[0][:1], three()[0][1:]), GOOD),
    "wildcard": (lambda: three(leaf={"hosts": ["b.test", "*.SITE.test"]}), GOOD),
    "wide wildcard": (lambda: three(leaf={"hosts": ["*.test", "*.a.site.test"]}), "another name"),
    "other name": (lambda: three(leaf={"hosts": ["site.test"]}), "another name"),
    "forged": (forged, "signature is wrong"), "circular": (circular, "unknown issuer"),
    "no middle": (lambda: (three()[0][:1], three()[1]), "unknown issuer"),
    "own root": (lambda: (sum(three(), []), [issue("other")]), "unknown issuer"),
    "expired": (lambda: three(leaf={"days": PAST}), "expired"),
    "expired middle": (lambda: three(middle={"days": PAST}), "expired"),
    "expired root": (lambda: three(root={"days": PAST}), "expired"),
    "early": (lambda: three(leaf={"days": FUTURE}), "clock is behind"),
    "no authority": (lambda: three(middle={"authority": False}), "this use"),
    "cannot certify": (lambda: three(middle={"extra": [usage(sign=True)]}), "this use"),
    "usages": (lambda: three((), {"extra": [usage(certify=True), purposes(1, 2)]},
                             {"extra": [usage(sign=True), purposes(1)]}), GOOD),
    "cannot sign": (lambda: three(leaf={"extra": [usage()]}), "this use"),
    "for clients": (lambda: three(leaf={"extra": [purposes(2)]}), "this use"),
    "middle for clients": (lambda: three(middle={"extra": [purposes(2)]}), "this use"),
    "path at limit": (lambda: three({"limit": 1}, {"limit": 0}), GOOD),
    "path too long": (lambda: three({"limit": 0}), "constraints"),
    "critical": (lambda: three(leaf={"extra": [unknown()]}), "critical"),
    "critical middle": (lambda: three(middle={"extra": [unknown()]}), "critical"),
    "sha-1": (lambda: three(leaf={"digest": "SHA1"}), "weak"),
    "small key": (lambda: three(middle={"kind": "rsa1024"}), "weak"),
    **{f"constraint {index}": (
        lambda rule=rule, hosts=hosts: three(middle={"extra": [constraints(*rule())]},
                                             leaf={"hosts": [HOST, *hosts]}),
        GOOD if good else "constraints")
       for index, (rule, hosts, good) in enumerate([
           (lambda: [["site.test"]], ["10.0.0.1"], True),
           (lambda: [["ite.test"]], [], False),
           (lambda: [["site.test"]], ["other.test"], False),
           (lambda: [["test"], ["site.test"]], [], False),
           (lambda: [["10.0.0.0/8"]], ["10.1.2.3"], True),
           (lambda: [["10.0.0.0/8"]], ["::1"], False),
           (lambda: [[], ["10.0.0.0/8"]], ["10.1.2.3"], False),
           (lambda: [["me@site.test"]], ["you@site.test"], False),
           (lambda: [[directory("CN=LEAF")]], [], True),
           (lambda: [[directory("CN=other")]], [], False)])},
}


@pytest.mark.parametrize("name", CASES)
def test_a_chain_is_judged_as_openssl_judges_it(tmp_path, name):
    make, verdict = CASES[name]
    chain, anchors = make()
    cert, ca = save(tmp_path / "chain", *chain), save(tmp_path / "anchors", *anchors)
    assert verdict in drive("verify", cert=cert, ca=ca, host=HOST).stdout
    theirs = openssl("verify", "-no-CApath", "-no-CAstore", "-CAfile", ca, "-untrusted", cert,
                     "-partial_chain", "-auth_level", 2, "-purpose", "sslserver",
                     "-verify_hostname", HOST, cert)
    assert (theirs.returncode == 0) == (verdict == GOOD), theirs.stderr


@pytest.mark.parametrize("is_root", [True, False])
def test_an_anchor_of_version_1_may_issue_only_if_it_is_a_root(tmp_path, is_root):
    anchor = version_1(tmp_path, "old", None if is_root else issue("root"))
    if anchor.certificate.version != pki.x509.Version.v1:
        pytest.skip("this OpenSSL writes no certificates of version 1")
    cert = save(tmp_path / "cert", issue("leaf", anchor, hosts=[HOST]))
    ca = save(tmp_path / "anchors", anchor)
    assert (GOOD if is_root else "this use") in drive("verify", cert=cert, ca=ca, host=HOST).stdout
    assert is_root == (openssl("verify", "-partial_chain", "-CAfile", ca, cert).returncode == 0)


def test_only_32_certificates_of_a_chain_are_looked_at(tmp_path):
    (leaf, middle), anchors = three()
    ca = save(tmp_path / "anchors", *anchors)
    for strangers, verdict in (30, GOOD), (31, "unknown issuer"):
        cert = save(tmp_path / "chain", leaf, *[issue("stranger")] * strangers, middle)
        assert verdict in drive("verify", cert=cert, ca=ca, host=HOST).stdout


def test_addresses_and_pins(tmp_path):
    chain, anchors = three(leaf={"hosts": ["10.0.0.1", "::1"]})
    cert, ca = save(tmp_path / "chain", *chain), save(tmp_path / "anchors", *anchors)
    verdicts = {"10.0.0.1": GOOD, "[::1]": GOOD, "10.0.0.2": "name", "leaf": "name"}
    for host, verdict in verdicts.items():
        assert verdict in drive("verify", cert=cert, ca=ca, host=host).stdout
    leaf, root = (hashlib.sha256(openssl("pkey", "-pubout", "-outform", "DER",
                                         input=party.key_pem).stdout).hexdigest()
                  for party in (chain[0], anchors[0]))
    assert GOOD in drive("verify", cert=cert, pin=root + leaf).stdout
    assert "pinned" in drive("verify", cert=cert, pin=root).stdout
    assert GOOD in drive("verify", cert=cert, ca=ca, pin=root).stdout
    assert "pinned" in drive("verify", cert=cert, ca=ca, pin="00" * 32).stdout
    assert "unknown issuer" in drive("verify", cert=cert).stdout


def test_a_pss_signature_and_a_signing_request(tmp_path):
    root = issue("root", kind="rsa2048")
    ca, ca_key = save(tmp_path / "ca", root), save(tmp_path / "ca.key", root.key_pem)
    request = drive("request", key=save(tmp_path / "key", issue("x").key_pem)).stdout
    signed = openssl("x509", "-req", "-CA", ca, "-CAkey", ca_key, "-copy_extensions", "copy",
                     "-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest",
                     input=request.encode(), check=True)
    cert = save(tmp_path / "cert", signed.stdout)
    assert GOOD in drive("verify", cert=cert, ca=ca, host="pump.test").stdout


@pytest.mark.parametrize("kind", ["p256", "ed25519", "rsa2048"])
@pytest.mark.parametrize("form", [["pkey"], ["pkey", "-outform", "DER"], ["pkey", "-text"], ["own"],
                                  ["pkcs8", "-topk8", "-nocrypt", "-outform", "DER"]], ids=" ".join)
def test_every_form_of_key_signs_a_certificate_that_openssl_accepts(tmp_path, kind, form):
    if form == ["own"]:
        form = ["pkey"] if kind == "ed25519" else ["pkey", "-traditional"]
    saved = openssl(*form, input=issue("x", kind=kind).key_pem, check=True).stdout
    if saved.startswith(b"-"):
        saved = b"\xef\xbb\xbfA note\r\n" + issue("y").pem + saved.replace(b"\n", b" \r\n")
    own_signed = drive("self-signed", key=save(tmp_path / "key", saved)).stdout
    cert = save(tmp_path / "cert", own_signed.encode())
    openssl("verify", "-check_ss_sig", "-CAfile", cert, "-verify_ip", "10.0.0.7", cert, check=True)


@pytest.mark.parametrize("kind, form, cause", [
    ("p256", ["pkey", "-aes128", "-passout", "pass:word"], "encrypted"),
    ("p256", ["pkey", "-traditional", "-aes128", "-passout", "pass:word"], "encrypted"),
    ("p256", ["pkcs8", "-topk8", "-outform", "DER", "-passout", "pass:word"], "encrypted"),
    ("p256", ["pkey", "-pubout"], "not found"), ("p384", ["pkey"], "not P-256"),
    ("p384", ["pkey", "-traditional"], "not P-256"), ("rsa1024", ["pkey"], "size")])
def test_a_key_that_cannot_be_used_says_why(tmp_path, kind, form, cause):
    saved = openssl(*form, input=issue("x", kind=kind).key_pem, check=True).stdout
    assert cause in drive("self-signed", key=save(tmp_path / "key", saved)).stdout
