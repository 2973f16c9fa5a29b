"""The table of tests/oracle/explore.R, on which statements run unless a test brings its own."""

import numpy as np

from support import sessions
from support.oracle import oracle

R = oracle("explore")
TABLE = {**R["table"], "b": np.array(R["table"]["b"])}


def last(script, columns=TABLE, blocks=False):
    return sessions.last(script, columns, blocks)
