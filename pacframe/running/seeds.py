"""Independent seeds, each a function of its purpose alone, so that no order of events changes one."""

import hashlib


def derive_seed(*purpose: int | str) -> int:
    return int.from_bytes(hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest()) >> 1
