"""The hierarchical block around one of ours that must know when its input has ended."""

from typing import Any

from gnuradio import blocks, gr

from relaychart.blocks.messages import Pmt


class Enclosure(gr.hier_block2_pb):
    """Has the stream ports of the block `inner`, with a stock Copy before each input.

    Python can't ask a buffer whether more will come, but it can ask a block of its own whether that is done.
    """

    def __init__(self, inner: Any) -> None:
        inputs, outputs = inner.input_signature(), inner.output_signature()
        super().__init__(f"{inner.name()}_enclosure", inputs, outputs)
        self._inner = inner
        self.inlets = [blocks.copy(size) for size in inputs.sizeof_stream_items()]
        for port, inlet in enumerate(self.inlets):
            self.primitive_connect(self, port, inlet, 0)
            self.primitive_connect(inlet, 0, inner, port)
        for port in range(outputs.max_streams()):
            self.primitive_connect(inner, port, self, port)

    def _post(self, port: Pmt, message: Pmt) -> None:
        """GNU Radio's way to send a message from Python, which a hierarchical block doesn't pass on."""
        self._inner._post(port, message)
