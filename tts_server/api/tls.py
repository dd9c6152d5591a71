"""TLS, with which the server speaks HTTPS and WSS."""

import logging
import ssl
from typing import NoReturn

import uvicorn

from tts_server.config.settings import Settings
from tts_server.errors import InvalidSettings
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)


def use_tls(config: uvicorn.Config, service: Service) -> None:
    """Serve the certificate of the settings if they have one, and read it again at each reload."""
    if (context := _context_for(service.settings)) is None:
        return

    def renew() -> None:
        try:
            renewed = _context_for(service.settings)
        except InvalidSettings as error:
            logger.error("Kept the old certificate. %s", error)
        else:
            # The listener keeps its first context. This is called in every handshake, with or without a server name.
            context.sni_callback = lambda connection, _name, _first: setattr(connection, "context", renewed)

    config.ssl_context_factory = lambda _config, _default: context
    service.on_reload.append(renew)


def _context_for(settings: Settings) -> ssl.SSLContext | None:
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


def _refuse_passphrase() -> NoReturn:
    """OpenSSL would otherwise ask for it on the terminal."""
    raise InvalidSettings("The private key of tls_cert is encrypted. Make a plain copy with 'openssl pkey -in FILE'.")
