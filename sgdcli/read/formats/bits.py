"""Masks with one bit for each byte of text, on which NumPy works 64 bytes at a time."""

import numpy as np


def mask_of(codes: np.ndarray, wanted: bytes) -> np.ndarray:
    """A bit for each byte, set where the byte is one of those wanted, packed into integers of 64 bits."""
    bits = np.zeros(len(codes) // 64 + 1, "<u8")
    for code in wanted:
        packed = np.packbits(codes == code, bitorder="little")
        bits.view(np.uint8)[: len(packed)] |= packed
    return bits


def odd_so_far(bits: np.ndarray) -> np.ndarray:
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits ^ (bits << shift)
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> 63)
    return bits


def after(bits: np.ndarray) -> np.ndarray:
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def places(bits: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool))
