"""Writes zips, with ZipCrypto if asked, which Python's zipfile can read but not write."""

import struct
import zlib


def encrypted(data, key):
    state = [0x12345678, 0x23456789, 0x34567890]

    def absorb(byte):
        state[0] = ~zlib.crc32(bytes([byte]), ~state[0]) & 0xFFFFFFFF
        state[1] = ((state[1] + (state[0] & 0xFF)) * 134775813 + 1) & 0xFFFFFFFF
        state[2] = ~zlib.crc32(bytes([state[1] >> 24]), ~state[2]) & 0xFFFFFFFF

    for byte in key.encode():
        absorb(byte)
    result = bytearray()
    for byte in data:
        mask = state[2] | 2
        result.append(byte ^ ((mask * (mask ^ 1)) >> 8) & 0xFF)
        absorb(byte)
    return bytes(result)


def zipped(files, key=None, deflate=True):
    body = directory = b""
    for name, content in files.items():
        crc, data = zlib.crc32(content), zlib.compress(content, wbits=-15) if deflate else content
        data = encrypted(bytes(11) + bytes([crc >> 24]) + data, key) if key else data
        fields = struct.pack("<5H3I2H", 20, bool(key), 8 * deflate, 0, 33, crc, len(data), len(content), len(name), 0)
        directory += b"PK\1\2\x14\0" + fields + struct.pack("<3H2I", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + fields + name.encode() + data
    return (
        body + directory + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, len(files), len(files), len(directory), len(body), 0)
    )
