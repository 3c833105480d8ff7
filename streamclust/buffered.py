"""Updates of a few points, which cost far less than the call of a kernel."""

import threading

import numpy as np

from streamclust.arrays import NO_FLOATS, Floats, Points
from streamclust.phased import PhasedSketch
from streamclust.summary import Tags

_FEW_BYTES, _MOST_BYTES = 1024, 4096
_SETTLING = threading.Lock()
"""Several readers may find the same points waiting. A lock in each sketch would keep it from being copied."""


class BufferedSketch(PhasedSketch):
    """Small batches without weights or tags wait until there are more, or the sketch is read.

    No caller can tell, since the sketch does not depend on how its stream is cut into batches.
    """

    _waiting = b""

    def _take(self, inputs: Points, weights: Floats, tags: Tags | None) -> None:
        if inputs.nbytes <= _FEW_BYTES and tags is None and weights is NO_FLOATS and not self.metric.fallible:
            self._waiting += inputs.tobytes()
            if len(self._waiting) > _MOST_BYTES:
                self._settle()
        else:
            self._settle()
            super()._take(inputs, weights, tags)

    def _settle(self) -> None:
        if not self._waiting:
            return
        with _SETTLING:
            try:
                super()._take(np.frombuffer(self._waiting).reshape(-1, self.dim or 1).copy(), NO_FLOATS, None)
            finally:
                self._waiting = b""
