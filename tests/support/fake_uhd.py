"""The simulated radio in place of gr-uhd's two blocks. Each call is held against the installed bindings."""

import re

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


class Device:
    """Records calls as (name, arguments), and answers as a USRP with these `readings` would."""

    def open(self, side, calls, readings, args):
        self.real, self.calls, self.readings = REAL[side], calls, readings
        assert accepts(self.real.__init__, args), args
        calls.append((side, args))
        for name in dir(uhd.usrp_block):
            if name not in dir(REAL[side].__mro__[2]):
                setattr(self, name, self._method(name))
        return self

    def _method(self, name):
        def call(*args):
            assert accepts(getattr(self.real, name), args), (name, args)
            self.calls.append((name, args))
            if name.startswith("get_"):
                return (
                    self.readings[name] if name in self.readings else self._last(name.replace("get", "set"))
                )

        return call

    def _last(self, setter):
        return next(args[0] for name, args in reversed(self.calls) if name == setter)


class Source(simulated_source, Device):
    pass


class Sink(simulated_sink, Device):
    pass


def install(monkeypatch, air, **readings):
    """Device arguments "serial=a", "serial=b" and "serial=relay" then open that node's simulated radio."""
    calls = []
    readings = {"get_num_mboards": 1, "get_time_now": uhd.time_spec(5.0), **readings}
    for side, block in (("source", Source), ("sink", Sink)):

        def make(*args, side=side, block=block):
            if not args[0].startswith("serial="):
                raise RuntimeError("LookupError: KeyError: No devices found for ----->\nEmpty Device Address")
            return block(air, args[0].removeprefix("serial=")).open(side, calls, readings, args)

        monkeypatch.setattr(uhd, f"usrp_{side}", make)
    return calls
