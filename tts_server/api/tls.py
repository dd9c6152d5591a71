"""The TLS context with which the server speaks HTTPS and WSS."""

import ssl
from typing import NoReturn

from tts_server.config.settings import Settings
from tts_server.errors import InvalidSettings


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """A context with the certificate of the settings, or None if they have none. Raises InvalidSettings."""
    if settings.tls_cert is None:
        return None
    for name, path in (("tls_cert", settings.tls_cert), ("tls_key", settings.tls_key or settings.tls_cert)):
        try:  # OpenSSL's own error does not say which file it is.
            path.open("rb").close()
        except OSError as error:
            raise InvalidSettings(f"Cannot read the file that {name} names: {error.strerror}. Check it.") from None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password=_refuse_passphrase)
    except ssl.SSLError as error:
        raise InvalidSettings(
            f"The certificate {settings.tls_cert} cannot be used ({error.reason or 'no certificate or key found'}). "
            "Set tls_cert to a PEM certificate, and tls_key to the PEM private key that belongs to it."
        ) from None
    return context


def renew(context: ssl.SSLContext, renewed: ssl.SSLContext) -> None:
    """Make the connections that `context` accepts from now on show the certificate of `renewed`."""
    context.sni_callback = lambda connection, _name, _context: setattr(connection, "context", renewed)


def _refuse_passphrase() -> NoReturn:
    """OpenSSL would otherwise ask for it on the terminal."""
    raise InvalidSettings("The private key of tls_cert is encrypted. Make a plain copy with 'openssl pkey -in FILE'.")
