"""Times each feature from the command line, at the REPL and from Python, on a small and a large panel.

python benchmarks/interfaces.py            everything, the longest wait first
python benchmarks/interfaces.py select     the statements that hold any of these texts

The command line's time is the whole process, from the file on. The other two are those of the last statement
alone, run once, as a person would. "silent" is the longest that the REPL showed nothing new.
"""

from __future__ import annotations

import os
import sys
import time
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pexpect
from measure import run
from workloads import FOLDER

import mlrlang

SIZES = (600, 300_000)
PATIENCE = 120
TERMS = "x1 * plan + x2 + x3 + x4 + x5 + x6 + x7 + x8 + region"
FIT = f"fit y ~ {TERMS}"
PANEL = "index group=worker time=year"
EFFECTS = "fit y ~ x1 * plan + x2 + x3 + x4 | worker + year"
LOGISTIC, POISSON = f"fit won ~ {TERMS} method=logistic", f"fit visits ~ {TERMS} method=poisson"
ROBUST, QUANTILE, LASSO = (f"{FIT} method={method}" for method in ("robust", "quantile", "lasso"))

JOBS = [
    # What comes before, and the statement that is timed.
    ("", "summarise n = count(), middle = median(y) by=c(firm, year)"),
    ("summarise usual = mean(x1) by=firm as firms; use rows", "join firms on=firm"),
    ("", "sort region, -y"),
    ("", "describe y, x1 by=region"),
    ("", "let above = y - mean(y, by=worker)"),
    ("", PANEL),
    (PANEL, "fit y ~ lag(y) + x1"),
    (f"{PANEL}; fit y ~ lag(y) + year", "predict next=3"),
    (f"{PANEL}; {FIT}", "validate"),
    (f"{PANEL}; {FIT} se=HAC", "diagnose"),
    ("", f"{FIT} cluster=firm + year"),
    ("", f"{FIT} cluster=region"),
    ("", EFFECTS),
    (EFFECTS, "diagnose"),
    (EFFECTS, "validate"),
    (EFFECTS, "select backward"),
    ("", "fit y ~ x1 | firm | d ~ z"),
    ("", "fit y ~ x1 + x2 by=firm"),
    ("fit y ~ x1 + x2 by=firm", "validate"),
    ("", LOGISTIC),
    (LOGISTIC, "validate"),
    (LOGISTIC, "slopes x1 by=plan"),
    (LOGISTIC, "select backward"),
    ("", POISSON),
    (POISSON, "anova"),
    ("", "fit visits ~ x1 + x2 | firm + year method=poisson"),
    ("", ROBUST),
    (ROBUST, "validate"),
    ("", QUANTILE),
    (QUANTILE, "validate"),
    ("", LASSO),
    (LASSO, "validate"),
    (FIT, "select backward"),
    (FIT, "select best"),
    (f"{FIT} se=HC3", "select backward"),
    (f"{FIT} cluster=firm", "select stepwise"),
    (f"{FIT}; select backward", "stability"),
    (FIT, "means region by=plan"),
    (FIT, "anova type=3"),
    (FIT, "explain"),
    (f"fit price ~ {TERMS}", "boxcox"),
    (FIT, "plot effects to='out.png'"),
    (FIT, "plot predictions"),
    (f"{FIT} as a; {EFFECTS} as b; compare a, b", "export models 'out.docx'"),
    (FIT, "report 'out.html'"),
    (FIT, "report 'out.docx'"),
    (FIT, "export model 'out.sql'"),
    (EFFECTS, "save 'out.json'"),
]


def panel(rows: int) -> Path:
    """Write a synthetic panel of workers over six years, unless it is there already."""
    path = FOLDER / f"interfaces-{rows}.csv"
    if not path.exists():
        random, worker = np.random.default_rng(rows), np.arange(rows) // 6
        table = pd.DataFrame({f"x{at}": random.standard_t(8, rows) for at in range(1, 9)})
        table["worker"], table["year"], table["firm"] = worker, 2015 + np.arange(rows) % 6, worker // 10
        table["region"] = random.choice([f"region {at}" for at in range(12)], rows)
        table["plan"] = random.choice(["basic", "plus", "full"], rows)
        table["z"] = random.normal(size=rows)
        table["d"] = table.z + random.normal(size=rows)
        signal = 0.5 * table.x1 - 0.3 * table.x2 + 0.1 * table.x3 + 0.4 * (table.plan == "plus")
        table["y"] = signal + table.d + random.normal(size=rows)[worker] + random.standard_t(5, rows)
        table["price"], table["visits"] = np.exp(table.y / 4), random.poisson(np.exp(signal / 2))
        table["won"] = (signal > random.logistic(size=rows)).astype(int)
        FOLDER.mkdir(exist_ok=True)
        table.round(5).to_csv(path, index=False)
    return path


def from_python(before: str, statement: str) -> float:
    interpreter = mlrlang.Interpreter()
    interpreter.run(before)
    start = time.perf_counter()
    str(interpreter.run(statement)[-1])
    return time.perf_counter() - start


def at_the_repl(before: str, statement: str) -> tuple[float, float]:
    """Return the seconds from Enter until the statement is done, and the longest silence in between."""
    settings = os.environ | {"HOME": str(FOLDER), "PROMPT_TOOLKIT_NO_CPR": "1", "TERM": "xterm"}
    repl = pexpect.spawn(sys.executable, ["-m", "mlrlang"], env=settings, dimensions=(50, 120))
    repl.delaybeforesend = None
    # The prompt turns the terminal's bracketed paste on when it is ready, and off when it has a line.
    ready, busy = b"\x1b[?2004h", b"\x1b[?2004l"
    repl.expect_exact(ready, PATIENCE)
    for line in (before, statement):
        repl.send(f"{line}\r")
        repl.expect_exact(busy, PATIENCE)
        shown, times = repl.buffer, [time.perf_counter()]
        while ready not in shown:
            shown += repl.read_nonblocking(65_536, PATIENCE)
            times.append(time.perf_counter())
        repl.buffer = b""
    repl.close()
    return times[-1] - times[0], max(np.diff(times), default=0)


def main(wanted: list[str]) -> None:
    warnings.simplefilter("ignore", mlrlang.MlrWarning)
    found = []
    for before, statement in JOBS:
        name = "; ".join(filter(None, [before, statement])).replace(TERMS, "…")
        if wanted and not any(text in name for text in wanted):
            continue
        cells = []
        for rows in SIZES:
            setup = f"load '{panel(rows)}' as rows; {before}"
            with chdir(FOLDER):
                cells.append(
                    run([sys.executable, "-m", "mlrlang", "-c", f"{setup}; {statement}"], PATIENCE)[0]
                )
                seconds, silent = at_the_repl(setup, statement)
                cells += [seconds, from_python(setup, statement)]
        figures = " | ".join(f"{cell:.2f}" for cell in [*cells, silent])
        found.append((seconds, "| `" + name.replace("|", r"\|") + f"` | {figures} |"))
        print(found[-1][1], file=sys.stderr)
    sizes = " | ".join(f"{rows:,} rows: command line | REPL | Python" for rows in SIZES)
    print(f"| seconds | {sizes} | silent |", "|---" * 8 + "|", sep="\n")
    print(*(row for _, row in sorted(found, reverse=True)), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
