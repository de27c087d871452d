"""Certificates for the tests, made by Python's cryptography package, and the TLS driver."""

import datetime
import functools
import ipaddress
import subprocess
from dataclasses import dataclass

from support import BUILD, missing

try:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
except ImportError:
    x509 = None

DRIVER = BUILD / "check" / "driver_tls"


@functools.lru_cache(None)
def key_of(kind, name):
    if not x509:
        missing("python3-cryptography")
    if kind.startswith("rsa"):
        return rsa.generate_private_key(65537, int(kind[3:]))
    if kind == "ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key({"p256": ec.SECP256R1, "p384": ec.SECP384R1}[kind]())


@dataclass
class Party:
    certificate: object
    key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self):
        return self.key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                                      serialization.NoEncryption())


def general_name(host):
    try:
        return x509.IPAddress((ipaddress.ip_network if "/" in host else ipaddress.ip_address)(host))
    except ValueError:
        return x509.RFC822Name(host) if "@" in host else x509.DNSName(host)


def issue(name, issuer=None, kind="p256", authority=None, limit=None, hosts=(), days=(-1, 30),
          extra=(), digest="SHA256", key=None):
    """With no issuer it signs itself. With no hosts it is an authority."""
    key = key or key_of(kind, name)
    signer = issuer.key if issuer else key
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    start, end = (datetime.datetime.utcnow() + datetime.timedelta(day) for day in days)
    builder = x509.CertificateBuilder(issuer.certificate.subject if issuer else subject, subject,
                                      key.public_key(), x509.random_serial_number(), start, end)
    authority = not hosts if authority is None else authority
    builder = builder.add_extension(x509.BasicConstraints(authority, limit), True)
    if hosts:
        names = x509.SubjectAlternativeName(map(general_name, hosts))
        builder = builder.add_extension(names, False)
    for extension in extra:
        builder = builder.add_extension(extension, True)
    algorithm = None if isinstance(signer, ed25519.Ed25519PrivateKey) else getattr(hashes, digest)()
    return Party(builder.sign(signer, algorithm), key)


def save(path, *parts):
    path.write_bytes(b"".join(part if isinstance(part, bytes) else part.pem for part in parts))
    return path


def driver_command(mode, **options):
    return [DRIVER, mode, *(f"{name}={value}" for name, value in options.items())]


def drive(mode, **options):
    return subprocess.run(driver_command(mode, **options), check=True, capture_output=True,
                          text=True, timeout=120)
