"""One slate on several threads, each of which takes a share of the slots through every step.

A share's numbers stay in its core's cache, and the threads meet only at self-attention. ONNX Runtime's own
threads meet after every operator, which for layers of this size often costs more than it saves.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from threading import BrokenBarrierError
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from dmsg.inference.paper.pieces import Pieces
from dmsg.inference.runtime.sampler import BY_SLOT, Feed
from dmsg_catalog.space import Floats

LEAST_SHARE = 2  # slots; a single row takes another matrix kernel, whose sums differ in the last bit

Tensors = dict[str, NDArray[Any]]


class Meeting:
    """A barrier with one wake-up for each thread that waits. `threading.Barrier` is slower."""

    def __init__(self, threads: int) -> None:
        self._inboxes: list[SimpleQueue[bool]] = [SimpleQueue() for _ in range(threads)]

    def attend(self, number: int) -> None:
        """Word of the next meeting may count for this one: its sender has seen every thread arrive here."""
        own = self._inboxes[number]
        for inbox in self._inboxes:
            if inbox is not own:
                inbox.put(True)
        for _ in range(len(self._inboxes) - 1):
            if not own.get():
                raise BrokenBarrierError

    @contextmanager
    def called_off_by_errors(self) -> Iterator[None]:
        """A thread that fails lets the others go, and its error is the one that is raised."""
        try:
            yield
        except BrokenBarrierError:
            pass
        except BaseException:
            for inbox in self._inboxes:
                inbox.put(False)
            raise


class Share:
    """Some of a slate's slots, with the pieces of a step bound to its buffers."""

    def __init__(self, pieces: Pieces, slots: slice, feed: Feed, attended: Tensors) -> None:
        """One trial step on `feed` shows the shapes. All shares use one `attended`, which the first fills."""
        self._pieces, self._slots, self._attended = pieces, slots, attended
        values = self._opened(feed)
        values |= {row: values[table][0] for row, table in pieces.tables.items()}
        for piece in pieces.step:
            values |= _run(piece, values)
        self._buffers = {name: array.copy() for name, array in values.items()}
        for name in pieces.attended - attended.keys():
            attended[name] = np.zeros((*feed["x"].shape[:2], values[name].shape[2]), np.float32)
        read = self._buffers | attended
        written = self._buffers | {name: whole[:, slots] for name, whole in attended.items()}
        self._bound = [(piece, _bind(piece, read, written)) for piece in pieces.step]
        self._read = {entry.name for piece in pieces.step for entry in piece.get_inputs()}

    def sample(self, feed: Feed, meet: Callable[[], None], latents: Floats) -> None:
        values = self._opened(feed)
        for name in self._read & values.keys():
            self._buffers[name][...] = values[name]
        rows = [(self._buffers[row], values[table]) for row, table in self._pieces.tables.items()]
        before, after = (self._buffers[name] for name in self._pieces.latents)
        for step in range(len(feed["keep"])):
            for row, table in rows:
                row[...] = table[step]
            for number, (piece, binding) in enumerate(self._bound):
                if number:
                    meet()
                piece.run_with_iobinding(binding)
            before[...] = after
        latents[:, self._slots] = after

    def _opened(self, feed: Feed) -> Tensors:
        """All that is known before the first step."""
        values = feed | {name: feed[name][..., self._slots, :] for name in BY_SLOT}
        return values | _run(self._pieces.opening, values) | {self._pieces.latents[0]: values["x"]}


class SharedSlate:
    """Samples a batch of one slate, for one caller at a time."""

    def __init__(self, pieces: Pieces, threads: int) -> None:
        self._pieces, self._threads = pieces, threads
        self._shares: dict[int, list[Share]] = {}  # by slot count

    def __call__(self, feed: Feed) -> Floats:
        shares = self._shares_for(feed)
        meeting, latents = Meeting(len(shares)), np.empty_like(feed["x"])
        *others, own = range(len(shares))  # the caller starts first, and the last share is the largest

        def sample(number: int) -> None:
            with meeting.called_off_by_errors():
                shares[number].sample(feed, partial(meeting.attend, number), latents)

        # New threads, so that they take the caller's priority.
        with ThreadPoolExecutor(self._threads, "dmsg-share") as pool, meeting.called_off_by_errors():
            results = pool.map(sample, others)
            sample(own)
        list(results)  # raises what they raised
        return latents

    def _shares_for(self, feed: Feed) -> list[Share]:
        slots = feed["x"].shape[1]
        if slots not in self._shares:
            count = max(1, min(self._threads, slots // LEAST_SHARE))
            edges = pairwise(slots * i // count for i in range(count + 1))
            attended: Tensors = {}
            self._shares[slots] = [Share(self._pieces, slice(*ends), feed, attended) for ends in edges]
        return self._shares[slots]


def _run(piece: ort.InferenceSession, values: Tensors) -> Tensors:
    outputs = piece.run(None, {entry.name: values[entry.name] for entry in piece.get_inputs()})
    return {entry.name: output for entry, output in zip(piece.get_outputs(), outputs, strict=True)}


def _bind(piece: ort.InferenceSession, read: Tensors, written: Tensors) -> ort.IOBinding:
    """To the arrays' own memory, which the caller must keep."""
    binding = piece.io_binding()
    for entry in piece.get_inputs():
        binding.bind_ortvalue_input(entry.name, ort.OrtValue.ortvalue_from_numpy(read[entry.name]))
    for entry in piece.get_outputs():
        binding.bind_ortvalue_output(entry.name, ort.OrtValue.ortvalue_from_numpy(written[entry.name]))
    return binding
