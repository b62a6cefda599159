"""Simulated radios in place of gr-uhd's two blocks. Each call is held against the installed bindings.

A `Board` answers as UHD 4.3's source says that one does: it takes the nearest value that it can, in silence.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from gnuradio import uhd

from relaychart.radio.simulated import simulated_sink, simulated_source

REAL = {"source": uhd.usrp_source, "sink": uhd.usrp_sink}


def accepts(method, args):
    """Whether one of the signatures in a pybind11 docstring takes these positional arguments."""
    for parameters in re.findall(r"\w+\(self: [\w.]+(.*?)\) -> ", method.__doc__):
        declared = re.findall(r", \w+: ([^,=]+)(=)?", parameters)
        required = sum(not default for _, default in declared)
        kinds = [kind.lower() for kind, _ in declared]
        if required <= len(args) <= len(declared) and all(map(_is_a, args, kinds)):
            return True
    return False


def _is_a(value, kind):
    return type(value).__name__ in kind or (isinstance(value, int) and "float" in kind)


@dataclass
class Board:
    """What the source and the sink of one USRP share. The defaults are a B210's."""

    model: str = "B210"
    boards: int = 1
    clock_rate: float = 16e6
    antennas: tuple = ("TX/RX", "RX2")
    bandwidths: tuple = (200e3, 56e6)
    gains: tuple = (0, 76)
    frequencies: tuple = (70e6, 6e9)
    sensors: dict = field(default_factory=lambda: {"ref_locked": [True]})  # readings; the last one stays
    sources: dict = field(default_factory=lambda: defaultdict(lambda: "internal"))
    automatic_clock: bool = True
    calls: list = field(default_factory=list)  # (name, arguments)

    def named(self, *names):
        return [args for name, args in self.calls if name in names]


def twinrx(**changes):
    fixed = {"clock_rate": 200e6, "automatic_clock": False, "bandwidths": (80e6, 80e6)}
    return Board("X310", antennas=("RX1", "RX2"), **fixed | changes)


class Side:
    """The receiving or the sending half of a board."""

    def __init__(self, board):
        self.board, self.rate = board, 1e6
        self.taken = {"antenna": {}, "gain": {}, "center_freq": {}, "bandwidth": {}}

    def __getattr__(self, name):
        verb, _, setting = name.partition("_")
        if verb == "get":
            untouched = {"antenna": self.board.antennas[0], "bandwidth": self.board.bandwidths[1]}
            return lambda channel: self.taken[setting].get(channel, untouched.get(setting))
        return lambda *args: None

    def get_usrp_info(self, channel):
        return {"mboard_id": self.board.model}

    def get_num_mboards(self):
        return self.board.boards

    def get_time_now(self):
        return uhd.time_spec(5.0)

    def get_mboard_sensor_names(self, board):
        return list(self.board.sensors)

    def get_mboard_sensor(self, name, board):
        readings = self.board.sensors[name]
        return uhd.sensor_value_t(name, readings.pop(0) if len(readings) > 1 else readings[0], "yes", "no")

    def set_clock_source(self, name, board):
        self.board.sources["clock", board] = name

    def get_clock_source(self, board):
        return self.board.sources["clock", board]

    def set_time_source(self, name, board):
        self.board.sources["time", board] = name

    def get_time_source(self, board):
        return self.board.sources["time", board]

    def set_clock_rate(self, rate, board):
        self.board.clock_rate, self.board.automatic_clock = rate, False

    def get_clock_rate(self, board):
        return self.board.clock_rate

    def set_samp_rate(self, rate):
        if self.board.automatic_clock:
            self.board.clock_rate = rate * 2 ** int(np.log2(61.44e6 / rate))
        self.rate = self.board.clock_rate / np.clip(round(self.board.clock_rate / rate), 1, 512)

    def get_samp_rate(self):
        return float(self.rate)

    def set_center_freq(self, request, channel):
        self.taken["center_freq"][channel] = float(np.clip(request.target_freq, *self.board.frequencies))
        result = uhd.tune_result_t()
        result.actual_dsp_freq = request.rf_freq - request.target_freq + 7.0
        return result

    def set_gain(self, gain, channel):
        self.taken["gain"][channel] = float(np.clip(gain, *self.board.gains))

    def get_gain_range(self, channel):
        return uhd.meta_range_t(*self.board.gains, 1)

    def set_bandwidth(self, bandwidth, channel):
        self.taken["bandwidth"][channel] = bandwidth

    def get_bandwidth_range(self, channel):
        return uhd.meta_range_t(*self.board.bandwidths, 0)

    def set_antenna(self, name, channel):
        self.taken["antenna"][channel] = name

    def get_antennas(self, channel):
        return list(self.board.antennas)


def install(monkeypatch, board, make_block):
    """`make_block(side, serial, channels)` gives the block that streams. Returns those opened, by side."""
    opened = {}
    for side, real in REAL.items():

        def make(*args, side=side, real=real):
            assert accepts(real.__init__, args), args
            board.calls.append((side, args))
            settings = dict(each.split("=") for each in args[0].split(",") if each)
            if "serial" not in settings:
                raise RuntimeError("LookupError: KeyError: No devices found for ----->\nEmpty Device Address")
            if "master_clock_rate" in settings:
                board.clock_rate, board.automatic_clock = (
                    min(float(settings["master_clock_rate"]), 61.44e6),
                    False,
                )
            block = opened[side] = make_block(side, settings["serial"], len(args[1].channels))
            block.side = Side(board)
            for name in set(dir(real)) - set(dir(real.__mro__[2])):
                setattr(block, name, _checked(getattr(real, name), name, block.side))
            return block

        monkeypatch.setattr(uhd, f"usrp_{side}", make)
    return opened


def on_the_air(air):
    """For `install`: "serial=a", "serial=b" and "serial=relay" open that node's simulated radio."""
    return lambda side, serial, channels: (simulated_source if side == "source" else simulated_sink)(
        air, serial
    )


def _checked(real, name, side):
    def call(*args):
        assert accepts(real, args), (name, args)
        side.board.calls.append((name, args))
        return getattr(side, name)(*args)

    return call
