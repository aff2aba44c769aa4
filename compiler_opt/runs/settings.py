"""The settings of a run, and reading them from gin."""

import dataclasses
import logging
import tokenize
from collections.abc import Sequence
from pathlib import Path

import gin

from compiler_opt import errors, storage
from compiler_opt.collect import credit
from compiler_opt.learn import base as learn_base
from compiler_opt.learn import cloning, networks, ppo  # noqa: F401  (Gin must know PPO.)
from compiler_opt.policy import model
from compiler_opt.runs import validation

_PACKAGE = Path(__file__).parent.parent
# A wheel has the gin files inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

gin.add_config_file_search_path(str(CONFIGS))
gin.register(model.Guard)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Training:
    """What a run learns, and from what.

    Attributes:
        warm_start: "heuristic" clones clang's heuristic, "random" starts from nothing, and
            "shipped", or the path of a policy, starts from that policy's weights. Someone
            else's SavedModel or TFLite model is cloned.
        algorithm: Goes on from the warm start; None stops after it.
        reward: How decisions are valued.
        guard: The policy's growth guard, or None.
        held_out_fraction: The part of the modules that is never learned from.
        validation_projects: If given, these are held out instead, and alone judge candidates.
        steps_from: Another run, whose measured steps are learned from before any are collected.
        updates_on_given_steps: How many iterations' worth of learning those steps get.
    """

    warm_start: str = "heuristic"
    algorithm: learn_base.Algorithm | None = None
    reward: credit.Reward = dataclasses.field(default_factory=credit.ProbeCredit)
    guard: model.Guard | None = None
    held_out_fraction: float = 0.15
    validation_projects: Sequence[str] = ()
    steps_from: str | None = None
    updates_on_given_steps: int = 20


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Schedule:
    """How a run spends its compiles. Work is in megabytes of bitcode, about 2 core-seconds each.

    Attributes:
        iterations: Stop after this many in all, if the time has not run out first.
        compiles: Or after this many training compiles, to compare learners at equal cost.
        iteration_megabytes: The modules that an iteration learns from.
        survey_megabytes: The modules that are compiled first, to clone the heuristic from, and to
            see which code they share.
        judging_megabytes: The modules that are linked to judge a candidate.
        judging_fraction: Candidates are judged rarely enough to take about this part of the work.
        max_module_megabytes: Larger modules are left out, as one would stall an iteration.
        compile_timeout: Seconds after which a compile is killed and its module set aside.
    """

    iterations: int | None = None
    compiles: int | None = None
    iteration_megabytes: float = 3.0
    survey_megabytes: float = 8.0
    judging_megabytes: float = 8.0
    judging_fraction: float = 0.25
    max_module_megabytes: float = 4.0
    compile_timeout: float = 60.0


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that gin sets."""

    training: Training
    schedule: Schedule
    architecture: networks.Architecture
    cloning: cloning.Cloning


def parse(files: Sequence[str], bindings: Sequence[str], earlier: str = "") -> Settings:
    """Makes gin's configuration: the default or `earlier`, then the files, then the bindings."""
    gin.clear_config()
    _parse("the stored configuration", earlier or (CONFIGS / "default.gin").read_text())
    for name in files:
        path = Path(name) if Path(name).exists() or "/" in name else CONFIGS / name
        if not path.exists():
            shipped = ", ".join(sorted(file.name for file in CONFIGS.glob("*.gin")))
            raise errors.InputError(f"{name}: no such gin file. Give a path, or one of {shipped}.")
        _parse(name, storage.decode(path, storage.read_bytes(path, 1 << 20)))
    for binding in bindings:
        _parse(f"--gin_param {binding}", binding)
    try:
        settings = Settings(Training(), Schedule(), networks.Architecture(), cloning.Cloning())
    except (TypeError, ValueError) as error:
        raise errors.InputError(f"The gin configuration is wrong: {_gist(error)}") from None
    validation.check(settings)
    return settings


def _parse(origin: str, text: str) -> None:
    logging.disable()  # Gin logs an error for each place where an included file is not.
    try:
        gin.parse_config(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (
        ValueError,
        SyntaxError,
        OSError,
        ImportError,
        RecursionError,
        tokenize.TokenError,
    ) as error:
        raise errors.InputError(
            f"{origin}: {_gist(error)}\nWrite Name.parameter=value, with strings in quotes. "
            "The names are listed in docs/training.md."
        ) from None
    finally:
        logging.disable(logging.NOTSET)


def _gist(error: Exception) -> str:
    return " ".join(str(error).split()[:60])
