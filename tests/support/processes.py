"""Python in a fresh process."""

import subprocess
import sys


def imported_by(code):
    """The names of the modules that are loaded once `code` has run."""
    script = f"import sys; {code}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.split())
