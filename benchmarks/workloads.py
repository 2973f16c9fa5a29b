"""Seeded synthetic tables for the benchmarks, written once to a temporary folder.

Predictors are normal, with correlation 0.5 between neighbours. A quarter of them have coefficients from
U(0.1, 1), and the noise has a standard deviation of 2.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(tempfile.gettempdir()) / "mlrlang-benchmarks"


@dataclass(frozen=True)
class Workload:
    rows: int
    numbers: int
    levels: tuple[int, ...] = ()
    """Of the factors f and g."""
    twist: str = "plain"
    suffix: str = "csv"

    @property
    def path(self) -> Path:
        """The file. Another process writes it, since a child's peak memory starts at its parent's."""
        name = "-".join(map(str, (self.rows, self.numbers, *self.levels, self.twist)))
        path = FOLDER / f"{name}.{self.suffix}"
        if not path.exists():
            FOLDER.mkdir(exist_ok=True)
            subprocess.run([sys.executable, __file__, str(path)], check=True)
        return path

    @property
    def xs(self) -> str:
        return " + ".join(f"x{at + 1}" for at in range(self.numbers))

    def frame(self, part: int = 0, rows: int | None = None) -> Any:
        import numpy as np
        import pandas as pd

        truth, random, rows = np.random.default_rng(0), np.random.default_rng([1, part]), rows or self.rows
        x = random.normal(size=(self.numbers, rows))
        for at in range(1, self.numbers):
            x[at] = 0.5 * x[at - 1] + 0.75**0.5 * x[at]
        slopes = truth.uniform(0.1, 1, self.numbers) * (truth.permutation(self.numbers) < self.numbers / 4)
        y = slopes @ x + random.normal(0, 2, rows)
        columns = {f"x{at + 1}": column.round(6) for at, column in enumerate(x)}
        for name, count in zip("fg", self.levels, strict=False):
            codes = random.permutation(rows) % count
            y += truth.normal(size=count)[codes]
            columns[name] = np.array([f"{name}{level:05d}" for level in range(count)], object)[codes]
        if self.twist == "gaps":
            for name in ("x2", "x5", "x9")[: 2 + (self.numbers >= 9)]:
                columns[name][random.random(rows) < 0.03] = np.nan
        elif self.twist == "trap":
            columns["yes"] = (x[0] + random.normal(size=rows) > 0) * 1
            columns["no"] = 1 - columns["yes"]
        elif self.twist == "collinear":
            columns["near"] = columns["x2"] + columns["x3"] + 2e-5 * random.normal(size=rows)
        return pd.DataFrame({"y": y.round(6), **columns})


def write(path: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    *sizes, twist = path.stem.split("-")
    rows, numbers, *levels = map(int, sizes)
    workload, draft = Workload(rows, numbers, tuple(levels), twist), path.with_stem("draft")
    if path.suffix == ".xlsx":
        workload.frame().to_excel(draft, index=False, engine="xlsxwriter")
    elif path.suffix == ".parquet":
        workload.frame().to_parquet(draft)
    elif twist == "commas":
        workload.frame().to_csv(draft, sep=";", decimal=",", index=False)
    else:
        with draft.open("wb") as file:
            for part, start in enumerate(range(0, rows, 1_000_000)):
                frame = workload.frame(part, min(1_000_000, rows - start))
                file.write(b"" if part else ",".join(frame).encode() + b"\n")
                plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
                pyarrow.csv.write_csv(pa.Table.from_pandas(frame), file, plain)
    draft.replace(path)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
