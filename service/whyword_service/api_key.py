"""The check of a caller's API key."""

import hashlib
import hmac

from pydantic import SecretStr

from whyword.errors import Unauthenticated


def require_key(authorization: str | None, api_key: SecretStr | None) -> None:
    """Refuse an Authorization header that does not hold the service's key, if the service has one."""
    if api_key is None:
        return
    scheme, _, token = (authorization or "").partition(" ")
    # Digests all have one length, so the time that the comparison takes does not tell the key's length either.
    is_right_key = hmac.compare_digest(_digest(token.strip()), _digest(api_key.get_secret_value()))
    if not is_right_key or scheme.lower() != "bearer":
        cause = "the API key is missing or wrong; send `Authorization: Bearer KEY`"
        raise Unauthenticated(cause, field="authorization")


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
