"""WiFi captures, as each card's tool writes them. A row is [antennas, subcarriers] of whole numbers."""

import struct

import numpy as np

SENDER = bytes([2, 0, 0, 0, 0, 1])


def whole_csi(shape, seed=0):
    return np.random.default_rng(seed).integers(-100, 100, (*shape, 2)) @ [1, 1j]


def frame(number, sender=SENDER):
    return b"\x08\0\0\0" + bytes(6) + sender + bytes(6) + struct.pack("<H", number % 4096 << 4)


def _packed(fields):
    """(value, bits) from the lowest bit on."""
    number = position = 0
    for value, bits in fields:
        number, position = number | (int(value) % 2**bits) << position, position + bits
    return number.to_bytes(-(-position // 8), "little")


def intel(row, tick, header=b"", wide=False, order=(0, 1, 2)):
    """The card logs its chains in the `order` of their strength."""
    fields = []
    for tone in row[list(order[: len(row)])].T:
        fields += [(0, 3), *((part, 8) for value in tone for part in (value.real, value.imag))]
    bits, permutation = _packed(fields), order[0] | order[1] << 2 | order[2] << 4
    status = (
        tick % 2**32,
        0,
        0,
        len(row),
        1,
        40,
        40,
        40,
        -127,
        30,
        permutation,
        len(bits),
        0x900 if wide else 0x100,
    )
    bodies = [b"\xc1" + header] * bool(header) + [b"\xbb" + struct.pack("<IHHBBBBBbBBHH", *status) + bits]
    return b"".join(struct.pack(">H", len(body)) + body for body in bodies)


def atheros(row, tick, header, rssi=(30, 30, 30), order="<"):
    bits = _packed((part, 10) for value in row.T.ravel() for part in (value.imag, value.real))
    status = (
        tick % 2**32,
        len(bits),
        2437,
        0,
        0,
        0,
        row.shape[1] > 56,
        row.shape[1],
        len(row),
        1,
        max(rssi),
        *rssi,
    )
    body = struct.pack(f"{order}QHH11BH", *status, len(header)) + bits + header
    return struct.pack(f"{order}H", len(body)) + body


PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)


def nexmon(row, tick, number, rssi=-50, chip=0x65):
    """A packet for each core."""
    records = b""
    for core, values in enumerate(np.fft.ifftshift(row, axes=1)):
        body = b"\xff" * 6 + b"NEXMON" + bytes(30) + struct.pack("<HbB", 0x1111, rssi, 8) + SENDER
        body += struct.pack("<HBBHH", number % 4096 << 4, 0, core, 0xD024, chip)
        body += np.c_[values.real, values.imag].astype("<i2").tobytes()
        records += struct.pack("<IIII", *divmod(tick, 10**6), len(body), len(body)) + body
    return records


def esp32(row, tick, secondary=0, rssi=-50, gap=" "):
    values = row[0] if secondary else np.fft.ifftshift(row[0])
    numbers = gap.join(str(int(part)) for value in values for part in (value.imag, value.real))
    about = [
        "CSI_DATA",
        "STA",
        SENDER.hex(":"),
        rssi,
        *[0] * 12,
        6,
        secondary,
        (tick + 2**31) % 2**32 - 2**31,
    ]
    return f"{','.join(map(str, about))},0,38,0,0,0.0,128,[{numbers} ]\n"


def picoscenes(row, tick, header, numbers):
    """As from a USRP, whose CSI is a matrix of float64."""

    def segment(name, content):
        body = bytes([len(name) + 1]) + name + b"\0" + struct.pack("<H", 1) + content
        return struct.pack("<I", len(body)) + body

    antennas, tones = row.shape
    matrix = b"BBv1\x03" + struct.pack("<3I", tones, antennas, 1) + b"CD@C" + row.T.astype("<c16").tobytes()
    payload = np.array(numbers, "<i2").tobytes() + matrix
    basic = struct.pack("<HQhBHHBBBB5b", 0x1234, tick, 5200, 1, 20, 800, 0, 1, 0, antennas, -92, -62, 0, 0, 0)
    about = struct.pack(
        "<HbHQQIH4BI",
        0x1234,
        1,
        20,
        5200_000_000,
        20_000_000,
        312_500,
        tones,
        1,
        antennas,
        0,
        0,
        len(payload),
    )
    body = (
        struct.pack("<IHB", 0x20150315, 1, 2) + segment(b"RxSBasic", basic) + segment(b"CSI", about + payload)
    )
    body += header + bytes(16)
    return struct.pack("<I", len(body)) + body
