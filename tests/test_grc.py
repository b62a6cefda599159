"""The block files against the Python that they call, and the examples as GRC compiles them."""

import ast
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pmt
import pytest
import yaml
from gnuradio import gr
from gnuradio.grc.core.platform import Platform
from PyQt5 import QtWidgets

import relaychart.blocks
from relaychart.cli import grc

BLOCK_FOLDER, EXAMPLE_FOLDER = grc.data_folders()
BLOCKS = {
    path.name.removesuffix(".block.yml"): yaml.safe_load(path.read_text())
    for path in BLOCK_FOLDER.glob("*.yml")
}
every_block = pytest.mark.parametrize("name", sorted(BLOCKS))


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("GRC_BLOCKS_PATH", str(BLOCK_FOLDER))
        patch.setenv("XDG_CACHE_HOME", os.environ["HOME"])
        # GRC 3.10.5 fixes the place of its cache as it is imported.
        patch.setattr("gnuradio.grc.core.Constants.CACHE_FILE", f"{os.environ['HOME']}/cache", raising=False)
        newer = (
            {"install_prefix": gr.prefix()}
            if "install_prefix" in inspect.signature(Platform.Config).parameters
            else {}
        )
        platform = Platform(version=gr.version(), prefs=gr.prefs(), **newer)
        platform.build_library()
    return platform


def dropped(platform, name):
    """The block as it is when dropped on an empty canvas."""
    graph = platform.make_flow_graph()
    graph.import_data(
        platform.parse_flow_graph(str(EXAMPLE_FOLDER / "1_relay_symbols.grc"))
        | {"blocks": [], "connections": []}
    )
    block = graph.new_block(name)
    block.params["id"].set_value("block")
    graph.rewrite()
    graph.validate()
    return block


def constructor_call(block):
    calls = [
        node
        for node in ast.walk(ast.parse(block.templates.render("var_make" if block.is_variable else "make")))
        if isinstance(node, ast.Call)
    ]
    return next(call for call in calls if ast.unparse(call.func).startswith("relaychart."))


def target(call):
    module, _, name = ast.unparse(call.func).rpartition(".")
    return getattr(importlib.import_module(module), name)


def test_every_block_has_a_file():
    assert {f"relaychart_{name}" for name in relaychart.blocks.__all__} <= set(BLOCKS)


@every_block
def test_a_block_file_is_documented(name):
    block = BLOCKS[name]
    assert block["id"] == name
    assert block["category"].startswith("[Relaychart]/")
    assert re.search(r"\S.*Input:.*Output:.*Parameters:", block["documentation"], re.S)


@every_block
def test_a_block_file_passes_every_python_parameter(platform, name):
    call = constructor_call(dropped(platform, name))
    parameters = set(inspect.signature(target(call)).parameters)
    assert not call.args
    assert {keyword.arg for keyword in call.keywords} == parameters
    assert {parameter["id"] for parameter in BLOCKS[name]["parameters"]} - {"gui_hint"} == parameters
    for callback in BLOCKS[name]["templates"].get("callbacks", []):
        assert callable(getattr(target(call), re.match(r"(self\.\$\{id\}\.)?(\w+)", callback)[2]))


NEEDS_A_CHOICE = {"relaychart_csi_file_source"}  # which file


@pytest.mark.parametrize("name", sorted(set(BLOCKS) - NEEDS_A_CHOICE))
def test_the_defaults_build_a_block_with_the_ports_that_grc_draws(platform, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
    drawn = dropped(platform, name)
    assert [text for item, text in drawn.iter_error_messages() if not item.is_port] == []
    assert drawn.params.get("radio") is None or drawn.params["radio"].get_evaluated() == "sim"  # never a USRP
    built = eval(ast.unparse(constructor_call(drawn)), {"relaychart": relaychart, "application": application})
    if drawn.is_variable:
        return
    sides = [
        (drawn.sinks, built.input_signature(), built.message_ports_in()),
        (drawn.sources, built.output_signature(), built.message_ports_out()),
    ]
    for ports, signature, messages in sides:
        streams = [port for port in ports if port.domain == "stream" and not port.hidden]
        assert signature.min_streams() <= sum(not port.optional for port in streams)
        for index, port in enumerate(streams):
            assert port.item_size == signature.sizeof_stream_item(index)
        names = {str(pmt.vector_ref(messages, i)) for i in range(pmt.length(messages))} - {"system"}
        assert {port.key for port in ports if port.domain == "message"} == names


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Every example's script, made from an empty home folder."""
    folder, examples = tmp_path_factory.mktemp("examples"), sorted(EXAMPLE_FOLDER.glob("*.grc"))
    environment = grc.environment() | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
    subprocess.run([*grc.gnuradio_command("grcc"), "-o", folder, *examples], env=environment, check=True)
    return {
        path.stem: folder / f"{yaml.safe_load(path.read_text())['options']['parameters']['id']}.py"
        for path in examples
    }, environment


def run_example(compiled, name, condition, result, *arguments):
    scripts, environment = compiled
    command = [
        sys.executable,
        Path(__file__).parent / "support/run_generated.py",
        scripts[name],
        condition,
        result,
    ]
    done = subprocess.run(
        [*command, *arguments],
        env=environment,
        cwd=scripts[name].parent,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(re.search("RESULT (.*)", done.stdout)[1])


def test_every_example_compiles(compiled):
    assert len(compiled[0]) >= 6
    for script in compiled[0].values():
        assert "relaychart." in ast.unparse(ast.parse(script.read_text()))


def test_the_relay_example_demaps_and_draws(compiled):
    condition = (
        "tb.counter.tally.bursts > 100 and len(tb.display.loss.points) > 1 and tb.display.rival_rate.points"
    )
    rate, drawn = run_example(
        compiled, "1_relay_symbols", condition, "tb.counter.tally.error_rate, len(tb.display.symbols.data)"
    )
    assert 1e-4 < rate < 1e-3
    assert drawn == 500


def test_the_stock_block_example_decodes_both_messages_xor(compiled):
    result = "tb.counter.tally.error_rate, tb.demapper.receiver.damaged_bursts"
    rate, damaged = run_example(compiled, "8_relay_stock_blocks", "tb.counter.tally.bursts > 60", result)
    assert rate < 0.01 and damaged <= 1  # The stop may cut the last burst short.


def test_the_chart_example_learns_and_draws(compiled):
    condition = (
        "tb.set_speed(1000) or tb.sink.received > 600 and len(tb.display.maps[0].shades[-1].data) > 10"
    )
    atoms, drawn = run_example(
        compiled,
        "5_chart_walk",
        condition,
        "tb.sink.status()['atoms'], len(tb.display.maps[1].markers[''].trail.xData)",
    )
    assert atoms > 20
    assert drawn == 50


def test_the_indoor_example_tracks_and_scores_a_later_walk(compiled):
    learnt = "tb.setVisible(tb.sink.updates > 6) or tb.isVisible()"  # Painting would slow the learning.
    condition = f"({learnt}) and (tb.set_speed(300) or tb.display.mean_error < 2)"
    assert (
        run_example(
            compiled,
            "9_chart_indoors",
            condition,
            "tb.display.draw() or len(tb.display.maps[0].markers[''].trail.xData)",
        )
        > 0
    )


def test_the_link_example_sends_its_files_and_plots_the_goodput(compiled):
    condition = "min(tb.node_a.transfer.received_bytes, tb.node_b.transfer.received_bytes) > 30_000"
    result = "tb.display.draw() or (tb.display.modes, tb.display.curves['b'][0].yData[-1])"
    modes, goodput = run_example(compiled, "2_link_sim", condition, result)
    assert modes.startswith("joint qpsk") and 120 < goodput < 220


@pytest.mark.parametrize("name", [path.stem for path in sorted(EXAMPLE_FOLDER.glob("*_usrp.grc"))])
def test_a_usrp_example_opens_its_radio_through_our_switch_and_names_no_frequency(compiled, name):
    script = ast.unparse(ast.parse(compiled[0][name].read_text()))
    assert "relaychart.radio.radio_source(radio='uhd'" in script and "uhd.usrp_" not in script
    assert re.search(r"def __init__\(self.*frequency=0[,)]", script)
