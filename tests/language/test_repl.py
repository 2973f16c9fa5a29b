"""The REPL in a pseudo-terminal, read through a terminal emulator."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

if os.name == "nt":
    pytest.skip("needs a pseudo-terminal", allow_module_level=True)

import pexpect
import pyte

# The child runs another program at once, so no lock of another thread can matter to it.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of forkpty:DeprecationWarning")


class Terminal:
    def __init__(self, *arguments, **environment):
        self.screen = pyte.Screen(90, 70)
        self.stream = pyte.Stream(self.screen)
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "mlrlang", *arguments],
            env={**os.environ, "TERM": "xterm", **environment},
            dimensions=(70, 90),
            encoding="utf-8",
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.screen.write_process_input = self.child.send
        self.ready()

    def until(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, self.text
            with suppress(pexpect.TIMEOUT):
                self.stream.feed(self.child.read_nonblocking(65_536, 0.1))

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    def type(self, keys, shows):
        self.child.send(keys)
        self.until(lambda: shows in self.text)

    def ready(self):
        self.until(lambda: self.line == "mlr>" and "table" in self.screen.display[-1])

    def enter(self, keys, shows):
        self.type(keys + "\r", shows)
        self.ready()

    def leave(self, keys):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        return self.child.wait()


@pytest.fixture
def terminal():
    opened = []
    yield lambda *arguments, **environment: opened.append(Terminal(*arguments, **environment)) or opened[-1]
    for each in opened:
        each.child.close(force=True)


def test_a_first_sitting(terminal):
    repl = terminal()
    assert "load example deliveries" in repl.text
    repl.enter("load example deliveries as trips", "table trips: 10 rows, 4 columns")
    repl.type("fit trav", "travelTime")
    repl.type("\t", "fit travelTime")
    row = repl.screen.buffer[repl.screen.cursor.y]
    assert (row[5].data, row[5].fg, row[9].fg) == ("f", "blue", "default")
    repl.type(" ~ miles +\r", "...")
    repl.enter("deliveries", "model: travelTime ~ miles + deliveries")
    assert "travelTime = 3.732" in repl.text
    repl.enter("fit travelTime ~ mils", "did you mean miles?")
    repl.enter("summary(m)", "use m; summary")
    repl.type("fit half typed", "half typed")
    repl.child.sendintr()
    repl.ready()
    assert "model: travelTime ~ miles + deliveries" in repl.screen.display[-1]
    assert repl.leave("quit\r") == 0


def test_history_lasts_and_is_searched_and_suggested(terminal):
    first = terminal()
    first.enter("help cooks", "Cook's distance")
    first.enter("list", "no tables")
    assert first.leave("\x04") == 0
    second = terminal()
    second.type("he", "mlr> help cooks")
    second.child.send("\x15")
    second.ready()
    second.type("\x12cook", "mlr> help cooks")
    second.type("\r", "mlr> help cooks")
    second.enter("", "Cook's distance")


def test_ctrl_c_stops_a_long_command_and_keeps_everything(terminal):
    Path("s.mlr").write_text("load example startups\nfit profit ~ .\nselect backward as chosen\nfit oops ~ .")
    repl = terminal("-i", "s.mlr", NO_COLOR="1")
    assert "no column named oops" in repl.text
    repl.type("stability samples=1000000\r", "···")
    repl.child.sendintr()
    repl.until(lambda: "Stopped" in repl.text)
    repl.ready()
    assert "···" not in repl.text
    assert "model chosen: profit ~" in repl.screen.display[-1]
    assert {cell.fg for row in repl.screen.buffer.values() for cell in row.values()} == {"default"}
