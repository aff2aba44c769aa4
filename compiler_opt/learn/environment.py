"""One module's inlining decisions as a TF-Agents environment."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tf_agents.environments import py_environment
from tf_agents.specs import array_spec
from tf_agents.trajectories import time_step

from compiler_opt.advisor import channel, channel_route
from compiler_opt.binary import readers
from compiler_opt.builds import episodes
from compiler_opt.corpus import store
from compiler_opt.inlining import features
from compiler_opt.toolchain import llvm, process

_EPISODE_SECONDS = 24 * 3600.0  # A person may be taking the steps.


class InliningEnvironment(py_environment.PyEnvironment):
    """Steps through a module while clang waits for each answer.

    An observation has one int64 for each of LLVM's features, and the action 1 inlines. The only
    reward comes with the last step: the object bytes saved against clang's heuristic.
    """

    def __init__(self, module: store.Module, clang: str | None = None) -> None:
        super().__init__(handle_auto_reset=True)
        self._clang, self._module = llvm.find(clang), module
        compiler = episodes.Compiler(self._clang, channel_route.ChannelAdvisor(self._clang.major))
        self._baseline = compiler.run(module, None).contents.size
        self._stack = contextlib.ExitStack()
        self._observation = {name: np.zeros((), np.int64) for name in features.names()}
        self._has_question = False

    def observation_spec(self) -> dict[str, Any]:
        """See `PyEnvironment`."""
        return {name: array_spec.ArraySpec((), np.int64, name) for name in features.names()}

    def action_spec(self) -> Any:
        """See `PyEnvironment`."""
        return array_spec.BoundedArraySpec((), np.int64, 0, 1, features.DECISION)

    def close(self) -> None:
        """Stops clang, if it is still waiting."""
        self._stack.close()

    def _reset(self) -> time_step.TimeStep:
        self.close()
        folder = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="compiler-opt-"))
        )
        self._output, self._log = folder / "module.o", folder / "log"
        self._command = self._module.command(self._clang.path, self._output)
        log = self._stack.enter_context(self._log.open("wb"))
        self._channel = self._stack.enter_context(
            channel.connect(self._command, _EPISODE_SECONDS, log)
        )
        self._listen()
        return time_step.restart(self._observation)

    def _step(self, action: Any) -> time_step.TimeStep:
        if self._has_question:  # A module without decisions is an episode of one idle step.
            self._channel.answer(bool(action))
            self._listen()
        if self._has_question:
            return time_step.transition(self._observation, reward=0.0)
        with self._stack:
            if self._channel.status:
                raise process.failure(self._command, self._channel.status, self._log.read_bytes())
            saved = self._baseline - readers.read(self._output.read_bytes()).size
        return time_step.termination(self._observation, reward=float(saved))

    def _listen(self) -> None:
        seen = self._channel.next()
        self._has_question = seen is not None
        if seen is not None:
            self._observation = {name: np.array(seen.column(name)[0]) for name in features.names()}
