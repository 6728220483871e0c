"""Whole numbers of any size in as few bytes as they need (LEB128), and a cursor to read them."""

from pcodec.errors import FormatError

LONGEST = 10  # bytes


def unsigned(*values: int) -> bytes:
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def signed(*values: int) -> bytes:
    """Zigzag: 0, -1, 1, -2 are written as 0, 1, 2, 3."""
    return unsigned(*(2 * value if value >= 0 else -2 * value - 1 for value in values))


def sized(data: bytes) -> bytes:
    return unsigned(len(data)) + data


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> bytes:
        if self.position + count > len(self.data):
            raise FormatError("the file is damaged: a part of it ends early")
        self.position += count
        return self.data[self.position - count : self.position]

    def unsigned(self) -> int:
        value = 0
        for shift in range(0, 7 * LONGEST, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise FormatError("the file is damaged: a number in it is too long")

    def sized(self) -> bytes:
        return self.take(self.unsigned())

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.position)

    def below(self, limit: int) -> int:
        value = self.unsigned()
        if value >= limit:
            raise FormatError("the file is damaged: a number in it is impossible")
        return value

    def signed(self) -> int:
        value = self.unsigned()
        return value >> 1 ^ -(value & 1)

    def expect_end(self) -> None:
        if self.position != len(self.data):
            raise FormatError("the file is damaged: a part of it has bytes left over")
