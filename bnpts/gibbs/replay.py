"""Sweeps replayed as CUDA graphs, which launch their thousands of small kernels in one call."""

import gc
import warnings
from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.utils._pytree import tree_map

from bnpts.gibbs.scheduler import Sweep, Swept
from bnpts.gibbs.step import State

Recorder = Callable[[Callable[[], Swept]], tuple[Swept, Callable[[], None]]]
"""Records a call. It returns the call's outputs, and a function that fills them again."""


class Replay:
    """A sweep that runs as it is once, and is then recorded and replayed on fixed buffers."""

    def __init__(self, sweep: Sweep, record: Recorder) -> None:
        self.sweep, self.record = sweep, record
        self._calls = 0
        self._replay: Callable[[], None] | None = None

    def __call__(self, state: State, scales: State, done: Tensor) -> Swept:
        inputs = state, scales, done
        self._calls += 1
        if self._calls == 2:  # libraries set themselves up on a first call, which can't be recorded
            self._inputs = tree_map(torch.clone, inputs)
            try:
                self._outputs, self._replay = self.record(lambda: self.sweep(*self._inputs))
            except RuntimeError as error:
                message = f"A sweep cannot be replayed as a CUDA graph, so it is slower: {error}"
                warnings.warn(message, stacklevel=2)
        if self._replay is None:
            return self.sweep(*inputs)
        tree_map(Tensor.copy_, self._inputs, inputs)
        self._replay()
        return tree_map(torch.clone, self._outputs)


class CudaGraphs:
    """A scheduler's `capture`. Outputs are copied at once, so all its graphs share their memory."""

    def __init__(self, generator: Generator) -> None:
        self.generator, self.pool = generator, torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(generator.device)
        self.failure: RuntimeError | None = None

    def __call__(self, sweep: Sweep) -> Sweep:
        return Replay(sweep, self._record)

    def _record(self, call: Callable[[], Swept]) -> tuple[Swept, Callable[[], None]]:
        if self.failure is not None:
            raise self.failure
        gc.collect()  # an old graph that was destroyed while recording would spoil this one
        graph = self._new_graph()
        try:
            # The outer context restores the stream even if the recording cannot be ended.
            with torch.cuda.stream(self.stream), torch.cuda.graph(graph, self.pool, self.stream):
                return call(), graph.replay
        except RuntimeError as error:
            self.failure = error
            if torch.__version__ < "2.13":
                self._release_generators()
            raise

    def _new_graph(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # later ones register a generator when it is first used
            graph.register_generator_state(self.generator)
        return graph

    def _release_generators(self) -> None:
        """A failed recording leaves this generator and the default one unable to draw outside it.

        Only a recording that ends well releases them, so make a trivial one.
        """
        graph, scratch = self._new_graph(), torch.empty(1, device=self.generator.device)
        with torch.cuda.stream(self.stream):
            graph.capture_begin()
            scratch.zero_()
            graph.capture_end()
