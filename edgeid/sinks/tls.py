"""Whom the network sinks trust."""

import ssl
from pathlib import Path


def client_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trust the system's authorities, or only `ca_file`, alike on every version of Python.

    From 3.13, Python refuses an authority that lacks the optional extensions of RFC 5280, as most
    home-made ones do. The signature, the dates and the host's name are checked either way.
    """
    context = ssl.create_default_context(cafile=ca_file)
    if ca_file:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as 3.13 does: it need not be a root
    return context
