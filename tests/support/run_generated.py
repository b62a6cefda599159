"""Runs a script from grcc until a condition holds, then closes its window as a user would.

python run_generated.py SCRIPT CONDITION RESULT [ARGUMENT...]
CONDITION and RESULT are expressions of `tb`, the flowgraph. RESULT is printed as JSON.
"""

import json
import runpy
import sys

from gnuradio import gr
from PyQt5 import QtCore, QtWidgets

script, condition, result, *arguments = sys.argv[1:]
event_loop = QtWidgets.QApplication.exec_


def watched_loop(application):
    (graph,) = (window for window in application.topLevelWidgets() if isinstance(window, gr.top_block))

    def look():
        if eval(condition, {"tb": graph}):
            timer.stop()
            graph.close()
            print("RESULT", json.dumps(eval(result, {"tb": graph})), flush=True)

    timer = QtCore.QTimer(timeout=look)
    timer.start(50)
    return event_loop()


QtWidgets.QApplication.exec_ = watched_loop
sys.argv = [script, *arguments]
runpy.run_path(script, run_name="__main__")
