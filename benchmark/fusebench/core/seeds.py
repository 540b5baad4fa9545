"""Seeds come from names, never from the order in which work happens to run."""

from hashlib import blake2b


def derive(*names: object) -> int:
    """A 31-bit seed that depends on `names` alone."""
    digest = blake2b("\0".join(map(str, names)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1
