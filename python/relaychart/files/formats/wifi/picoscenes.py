"""PicoScenes' .csi files (Jiang and others), whose frames describe themselves."""

from typing import Any

import numpy as np

from relaychart.files.csi import Band, mac_addresses
from relaychart.files.formats.wifi import packets
from relaychart.files.time_units import unwrapped

NAME = "PicoScenes"
_MAGIC = (0x20150315).to_bytes(4, "little")
_QCA9300 = 0x9300  # whose chains each have their own gain control
_FORM = ["NumTones", "NumRx", "CarrierFreq", "SubcarrierBandwidth"]


def recognises(start: bytes) -> bool:
    return start[4:8] == _MAGIC


def read(data: bytes) -> packets.Packets:
    found = packets.records(
        data, 0, 8, lambda head: (4 + int.from_bytes(head[:4], "little")) * recognises(head)
    )
    about = np.concatenate([raw["CSI"]["Info"] for raw in _decoded(found, (0, 0, 0))])
    if not about["NumTones"].any():
        raise ValueError(
            "csiread knows neither its card nor its version: export it with PicoScenes' own toolbox"
        )
    forms = [form if form[0] else None for form in about[_FORM].tolist()]
    (tones, antennas, carrier, spacing), kept, others = packets.usual_form(forms)
    streams = int((about["NumTx"] + about["NumESS"])[kept].max())
    csi, ticks, headers = [], [], []
    for raw in _decoded([found[number] for number in kept], (tones, antennas, streams)):
        basic, numbers = raw["RxSBasic"], raw["CSI"]["SubcarrierIndex"][0]
        each_chain = np.column_stack([basic[f"RSSI{chain}"] for chain in (1, 2, 3)])[:, :antennas]
        dbm = each_chain if basic["DeviceType"][0] == _QCA9300 else basic["RSSI"]
        csi.append(packets.at_level(packets.by_antenna(raw["CSI"]["CSI"]), dbm.astype(float)))
        ticks.append(basic["Timestamp"].copy())
        headers.append(raw["StandardHeader"].copy())
    header = np.concatenate(headers)
    return packets.Packets(
        np.concatenate(csi),
        1e-6 * unwrapped(np.concatenate(ticks)),
        mac_addresses(header["Addr2"]),
        header["Sequence"].astype(int),
        Band(float(carrier) or None, float(spacing) * numbers),
        notes=(others, packets.unread(data, 0, found)),
    )


def _decoded(chosen: list[bytes], room: tuple[int, int, int]) -> Any:
    """Each batch's frames. Only CSI that fits the `room` of (tones, antennas, streams) is decoded."""
    import csiread

    for name, count in packets.batches(chosen):
        log = csiread.Picoscenes(name, {"CSI": room}, if_report=False, bufsize=count)
        log.read()
        yield log.raw
