"""Random streams. A rollout's noise depends on the seed and its stream, never on who ran it.

A stream is one integer that packs the batch, the size of the simulator call, and the row in the
batch. Calls start at a multiple of their size rounded up to a power of two, so the stream alone
says which call a rollout was part of, and where in it.
"""

import hashlib

ROW_BITS, SIZE_BITS = 26, 15
MOST_ROWS = 1 << ROW_BITS
LARGEST_CALL = 1 << SIZE_BITS


def stream_of(batch: int, row: int, call_size: int = 1) -> int:
    return (batch << SIZE_BITS | call_size - 1) << ROW_BITS | row


def row_of(stream: int) -> int:
    return stream % MOST_ROWS


def call_of(stream: int) -> tuple[int, int, int]:
    """The batch, the first row and the size of the call that a rollout was part of."""
    batch, size_less_one = divmod(stream >> ROW_BITS, LARGEST_CALL)
    row = row_of(stream)
    return batch, row - row % power_of_two_above(size_less_one + 1), size_less_one + 1


def power_of_two_above(size: int) -> int:
    return 1 << (size - 1).bit_length()


def key_of(*parts: object) -> int:
    """A 64-bit seed that is the same in every process, as `hash` is not."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())
