"""Certificates for 127.0.0.1, with an authority of their own."""

from types import SimpleNamespace

import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)


def make_certificate(folder, name):
    files = SimpleNamespace(**{part: folder / f"{name}-{part}.pem" for part in ("authority", "cert", "key")})
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(files.authority)
    issued.cert_chain_pems[0].write_to_path(files.cert)
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    # As Kafka needs.
    files.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return files
