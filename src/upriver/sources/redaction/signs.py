"""What the name of a secret looks like, and a quick test that clears most events of holding any."""

import re
from collections.abc import Iterator
from functools import lru_cache

MASK = "***"

_KEY_KINDS = (
    *("access", "account", "api", "auth", "client", "encryption", "fernet", "hash", "hashing", "hmac"),
    *("license", "master", "private", "secret", "signing", "storage", "symmetric"),
)
# The word ends the name: `password_file` and `token_count` hold no secret.
_SECRET_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])pass|pwd|secret|token|credentials?|authorization|(?<!ba)salt|pepper"
    rf"|(?:{'|'.join(_KEY_KINDS)})[_.-]?key(?:[_.-]?id)?)"
    r"(?:[_.-]?(?:\d+|value|string|json|data|b64|base64))?$|account\.key\.",
    re.IGNORECASE,
)
_KEY_VARIABLE = re.compile(r"[A-Z0-9_]+_KEY")
_KEYS_OF_TABLES = re.compile(r"(?:UNIQUE|PRIMARY|FOREIGN|PARTITION|SORT|DIST|CLUSTER|MERGE|JOIN|S3|OBJECT)_KEY$")
_HARMLESS_VALUES = frozenset({"", "true", "false", "none", "null", MASK})

# Every secret shows one of these signs in lower case. Each has a search of its own that begins with a plain letter,
# as the regex engine finds that twenty times faster than it tries a choice of words at every position.
_AFTER_A_KIND_OF_KEY = "|".join(f"(?<={kind}key)|(?<={kind}[ _.-]key)" for kind in _KEY_KINDS)
_ENDS_A_VARIABLE = r'(?<=_key)(?<!unique_key)(?<!primary_key)"\s*(?::|,\s*"value")'
_SIGNS = tuple(
    re.compile(sign.encode()).search
    for sign in (
        r"""p(?:wd|epper|ass(?:w|phrase|(?<=[_.-]pass)(?![a-z])|[\\"'`]*\s*[:=]|",\s*"value"))""",
        r"cre(?:t|dential)",
        rf'k(?:en(?<=token)(?!i)|ey(?<!"key)(?:{_ENDS_A_VARIABLE}|{_AFTER_A_KIND_OF_KEY}))',
        r"identified",
        r"lt(?<=salt)",
    )
)
_PARAMETERS = (b"sig", b"signature", *(mark + name for mark in (b"?", b"&", b"u0026") for name in (b"key", b"code")))
_USER_IN_A_URI = re.compile(rb"/\\?/(?:[^\s/:]*:|[\w-]{20,}$)|jdbc:oracle:")
_LONGEST_USER_INFO = 2000

_SEAM = b'"}]'
"""It ends a list of columns, and no sign reaches across it. A job's events repeat most of what lies between two."""
_LONGEST_REMEMBERED, _MOST_CLEARED = 1 << 20, 150_000
_cleared: set[int] = set()


def may_hold_a_secret(text: bytes) -> bool:
    """Never false where redaction would change the text. What has been cleared before is not searched again."""
    pieces = text.split(_SEAM) if len(text) < _LONGEST_REMEMBERED else ()
    if len(pieces) < 2:
        return _shows_a_sign(text)
    new = [piece for piece in pieces if hash(piece) not in _cleared]
    if _shows_a_sign(_SEAM.join(new)):
        return True
    if len(_cleared) > _MOST_CLEARED:
        _cleared.clear()
    _cleared.update(map(hash, new))
    return False


def _shows_a_sign(text: bytes) -> bool:
    text = text.lower()
    for sign in _SIGNS:
        if sign(text):
            return True
    # For a rare byte, visiting each one is quicker still.
    return (
        any(text.endswith(b"authori", 0, at) for at in _places(text, b"z"))
        or any(text.endswith(_PARAMETERS, 0, at) for at in _places(text, b"="))
        or any(_USER_IN_A_URI.search(_string_before(text, at)) for at in _places(text, b"@"))
    )


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None and name not in ("PWD", "OLDPWD")


def is_secret_variable(name: str) -> bool:
    """Among environment variables, any `_KEY` counts as well."""
    return is_secret_name(name) or bool(_KEY_VARIABLE.fullmatch(name) and not _KEYS_OF_TABLES.search(name))


def is_harmless(value: str) -> bool:
    return value.strip().lower() in _HARMLESS_VALUES


def _places(text: bytes, byte: bytes) -> Iterator[int]:
    at = -1
    while (at := text.find(byte, at + 1)) >= 0:
        yield at


def _string_before(text: bytes, at: int) -> bytes:
    return text[max(0, at - _LONGEST_USER_INFO) : at].rpartition(b'"')[2]
