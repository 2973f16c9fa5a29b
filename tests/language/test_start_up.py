import subprocess
import sys
from pathlib import Path

CODE = """
import sys
import mlrlang.stats.special
from mlrlang.stats.special import special
mlrlang.stats.special.own_process = True
early = [special("stdtr")(5, -2.0), special("fdtrc")(2, 7, 3.0), special("ndtri")(0.9)]
assert not {"scipy.special", "scipy.linalg", "numpy.testing"} & set(sys.modules)
import scipy.special as real, scipy.stats
assert early == [real.stdtr(5, -2.0), real.fdtrc(2, 7, 3.0), real.ndtri(0.9)]
assert scipy.stats.t.cdf(-2.0, 5) == early[0] and real.comb(5, 2) == 10
import scipy.linalg.cython_lapack
assert scipy.linalg.cython_lapack.__pyx_capi__
assert scipy.linalg.solve([[2.0]], [4.0]) == 2 and real.ellip_harm(5, 8, 1, 1, 2.5) == 2.5
"""


def test_special_functions_load_alone_and_leave_scipy_whole():
    subprocess.run([sys.executable, "-c", CODE], check=True)


SMALL_SCRIPT = """
import sys
from mlrlang import cli
from mlrlang.stats import special
special.own_process = True
assert cli.run(["-q", "-c", 'load "d.csv"; fit y ~ .']) == 0
print(*sys.modules)
"""


def test_a_small_script_imports_nothing_heavy_that_it_does_not_use():
    Path("d.csv").write_text("x,y\n1,1\n2,3\n4,4\n")
    done = subprocess.run([sys.executable, "-c", SMALL_SCRIPT], check=True, capture_output=True, text=True)
    imported = set(done.stdout.split())
    assert "mlrlang.model.fit" in imported
    libraries = "pandas matplotlib numba chardet prompt_toolkit scipy.linalg scipy.sparse scipy.special"
    ours = "api analysis.inference analysis.selection model.prediction estimators.effects stats.search"
    assert not imported & {*libraries.split(), *(f"mlrlang.{name}" for name in ours.split())}
