"""Self-signed certificates for loopback."""

import subprocess

REQUEST = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -addext subjectAltName=IP:127.0.0.1"


def make_certificate(folder, name="test", passphrase=None):
    """The settings that name a new certificate and its key."""
    certificate, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    protection = ["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]
    arguments = [*REQUEST.split(), *protection, "-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    subprocess.run(arguments, check=True, capture_output=True)
    return {"tls_cert": certificate, "tls_key": key}
