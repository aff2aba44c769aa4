"""A policy as plain arrays, and inference in NumPy."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np
import numpy.typing as npt

from compiler_opt.inlining import features, stages
from compiler_opt.inlining.features import FeatureSet
from compiler_opt.passes import KINDS, Kind, choices
from compiler_opt.policy.options import Options
from compiler_opt.policy.roles import IDLE, Key, Row, Table, everywhere, row
from compiler_opt.policy.tuning import Body, Pick, Tuning
from compiler_opt.support import errors, validation

Floats = npt.NDArray[np.float32]
Integers = npt.NDArray[np.int64]
Booleans = npt.NDArray[np.bool_]

# The code in which a policy decides: that built with -Os or -Oz, that built otherwise, or both.
Level = Literal["size", "speed", "any"]

INPUT_LIMIT = 6.0  # Normalised inputs are clipped to this many standard deviations.


@dataclasses.dataclass(frozen=True, eq=False)
class Observations:
    """Feature values: a row for each decision, and a column for each of `names`."""

    names: tuple[str, ...]
    values: Integers

    def __len__(self) -> int:
        return len(self.values)

    def column(self, name: str) -> Integers:
        """Returns the values of one feature."""
        return self.select([name])[:, 0]

    def select(self, names: Sequence[str]) -> Integers:
        """Returns the columns called `names`, in that order."""
        if not len(self):
            return np.zeros((0, len(names)), np.int64)
        if missing := [name for name in names if name not in self.names]:
            raise errors.InputError(
                f"The policy reads features that are not supplied here: {', '.join(missing[:5])}. "
                "Features beyond LLVM's own need the plugin route."
            )
        if tuple(names) == self.names:
            return self.values
        return self.values[:, [self.names.index(name) for name in names]]


class Decider(Protocol):
    """Anything that can answer the inliner: a `Policy` of ours, or someone else's model."""

    @property
    def features(self) -> tuple[str, ...]:
        """The features that its decisions rest on."""

    def logits(self, observations: Observations) -> Floats:
        """Returns the log-odds of inlining, which are infinite where there is no doubt."""


def compress(values: Integers) -> Floats:
    """Takes a signed logarithm, as features span many orders of magnitude."""
    floats = values.astype(np.float32)
    compressed: Floats = np.copysign(np.log(np.float32(1) + np.abs(floats)), floats)
    return compressed


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """A multi-layer perceptron that gives the log-odds of a yes, such as of inlining.

    Attributes:
        features: Its inputs.
        mean: Subtracted from each compressed input.
        scale: Multiplies each input after that; 0 for one that the network ignores.
        layers: Weights (inputs by outputs) and bias of each. All but the last have a ReLU.
    """

    features: tuple[str, ...]
    mean: Floats
    scale: Floats
    layers: tuple[tuple[Floats, Floats], ...]

    def logits(self, observations: Observations) -> Floats:
        """Returns the log-odds of inlining for each observation."""
        x = (compress(observations.select(self.features)) - self.mean) * self.scale
        x = np.clip(x, -INPUT_LIMIT, INPUT_LIMIT)
        for weights, bias in self.layers:
            # Unlike `@`, einsum starts no BLAS threads to compete with the compiles.
            output: Floats = np.einsum("ni,io->no", x, weights) + bias
            x = np.maximum(output, 0)
        return output[:, 0]

    def leaning(self, odds: float) -> "Network":
        """Returns the network with `odds` added to its output."""
        *hidden, (weights, bias) = self.layers
        return dataclasses.replace(self, layers=(*hidden, (weights, bias + np.float32(odds))))


@dataclasses.dataclass(frozen=True)
class Guard:
    """Refuses to copy a large callee into many callers, which is how rare disasters start.

    Attributes:
        max_cost: Calls with a `cost_estimate` up to this are exempt from `max_growth`.
        max_growth: The most that `cost_estimate * (callee_users - 2)` may otherwise be.
        max_callee_cost: The most that `cost_estimate` may be even for a callee's only call. That
            saves some 45 bytes, and loses the whole body if another module needs it too. The last
            call of a static function is exempt, as LLVM's bonus for it makes the cost negative.
        max_soft_float_growth: The most bytes that inlining a callee everywhere may be guessed to
            add, if it does floating-point arithmetic by library calls. LLVM's costs miss most of
            those calls, and a network from another target has seen none. It needs the plugin.
        max_frame_growth: The most bytes of local variables that may move into a caller's frame
            where clang would not put them. It binds overrides too. Only the plugin sees frames;
            `fit.frame_note` says what stands in elsewhere.
        max_bare_metal_frame_growth: Takes its place for a target with no operating system.
    """

    max_cost: validation.Count = 25
    max_growth: validation.Count = 200
    max_callee_cost: validation.Count | None = None
    max_soft_float_growth: validation.Count | None = None
    max_frame_growth: validation.Count | None = None
    max_bare_metal_frame_growth: validation.Count | None = None

    @property
    def needs_plugin(self) -> bool:
        """Whether it has a limit that LLVM's own features cannot check."""
        return self.max_soft_float_growth is not None

    def within(self, stack_growth: int) -> "Guard":
        """Returns the guard with no limit on one frame above a limit on the whole stack."""
        hosted = self.max_frame_growth
        hosted = stack_growth if hosted is None else min(hosted, stack_growth)
        bare = self.max_bare_metal_frame_growth
        bare = bare if bare is None else min(bare, stack_growth)
        return dataclasses.replace(self, max_frame_growth=hosted, max_bare_metal_frame_growth=bare)

    def refuses(self, cost_estimate: Any, callee_users: Any) -> Any:
        """Returns which calls the cost limits refuse. Takes NumPy arrays or TensorFlow tensors."""
        growth = cost_estimate * (callee_users - 2)
        refused = (cost_estimate > self.max_cost) & (growth > self.max_growth)
        if self.max_callee_cost is None:
            return refused
        return refused | (cost_estimate > self.max_callee_cost)


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a policy was trained with, and how it did there.

    Attributes:
        llvm: The LLVM release, or 0 if unknown.
        triple: The target, or "" if unknown.
        lto: The kind of build.
        beat_heuristic: Whether its run found it smaller than clang's heuristic.
        level: The code that it was made for. All other code is left to clang.
        train_step: The steps that the optimiser had taken when it made the network; 0 if unknown.
    """

    llvm: int = 0
    triple: str = ""
    lto: stages.LtoMode = "none"
    beat_heuristic: bool = True
    level: Level = "size"
    train_step: int = 0


@dataclasses.dataclass(frozen=True)
class Exclusions:
    """Shell patterns for code that is left to clang.

    Attributes:
        functions: Each is matched against a symbol, and against a name such as `aes::round`.
        files: Each is matched against every end of a source's path, and of its folders' paths.
    """

    functions: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.functions or self.files)

    def __or__(self, other: "Exclusions") -> "Exclusions":
        return Exclusions(
            tuple(dict.fromkeys(self.functions + other.functions)),
            tuple(dict.fromkeys(self.files + other.files)),
        )


@dataclasses.dataclass(frozen=True)
class LinkFacts:
    """What a project's links do that a compile cannot see. Such code is left to clang.

    Code is *placed* if the link puts it in another memory than most code.

    Attributes:
        redirected: The symbols whose calls a link sends elsewhere.
        not_redirected: `tuning.checksums` of the strong, external functions whose calls no link
            sends elsewhere. Any other such function may be redirected.
        placed_functions: Symbols.
        placed_files: Patterns for sources, as in `Exclusions`.
        placed_sections: Shell patterns for the names that -ffunction-sections gives.
        places_shared: Whether any inline function or template may be placed, since a placed file
            may hold the copy that the linker keeps.
    """

    redirected: tuple[str, ...] = ()
    not_redirected: str = ""
    placed_functions: tuple[str, ...] = ()
    placed_files: tuple[str, ...] = ()
    placed_sections: tuple[str, ...] = ()
    places_shared: bool = False

    def restricted_by(self, other: "LinkFacts") -> "LinkFacts":
        """Returns the facts with all that `other` redirects or places too."""

        def both(name: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(getattr(self, name) + getattr(other, name)))

        return LinkFacts(
            both("redirected"),
            self.not_redirected,
            both("placed_functions"),
            both("placed_files"),
            both("placed_sections"),
            self.places_shared or other.places_shared,
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Passes:
    """Decides which passes each function gets.

    Attributes:
        networks: By family of processors, or else under "default". Without one, a function gets
            clang's own passes.
        overrides: Take the network's place for one project's functions.
        is_alone: Whether inlining is left to clang even under `--measure`.
    """

    networks: Mapping[Key, Network] = dataclasses.field(default_factory=dict)
    overrides: Mapping[Body, Pick] = dataclasses.field(default_factory=dict)
    is_alone: bool = False

    def network(self, triple: str) -> Network | None:
        """Returns the network for a target."""
        return self.networks.get(stages.family(triple)) or self.networks.get("default")

    def guide(self, triple: str) -> Network | None:
        """Returns the network that ranks choices for a search. A family's may be a constant."""
        return self.networks.get("default") or self.network(triple)


@dataclasses.dataclass(frozen=True, eq=False)
class Policy:
    """Decides which calls to inline, and which passes each function gets.

    Attributes:
        network: Without one, it follows clang's heuristic.
        guard: Can overrule the network.
        origin: What it was trained with.
        roles: Who decides, for each family of processors and each stage of a compile.
        tuning: Fixed answers for one project, which only the plugin applies.
        vocabulary: The text of the IR2Vec vocabulary, if the network reads embeddings.
        profile: The instruction mix of the code that it was trained on.
        exclude: The functions and files that it leaves to clang, which only the plugin can see.
        link: What is known of the links of the project that it was made for.
        passes: Without these, every function gets clang's own. All else above is of inlining.
        options: For the whole build. They go only with both kinds of decision.
    """

    network: Network | None = None
    guard: Guard | None = None
    origin: Origin = Origin()
    roles: Table = dataclasses.field(default_factory=everywhere)
    tuning: Tuning | None = None
    vocabulary: str = ""
    profile: Mapping[str, float] = dataclasses.field(default_factory=dict)
    exclude: Exclusions = Exclusions()
    link: LinkFacts = LinkFacts()
    passes: Passes | None = None
    options: Options = dataclasses.field(default_factory=Options)

    def only(self, kinds: Collection[Kind] | None) -> "Policy":
        """Returns the policy with all other kinds of decision left to clang. None keeps all."""
        if kinds is None or set(kinds) == set(KINDS):
            return self
        plain = dataclasses.replace(self, options=Options())
        if "inlining" in kinds:
            return dataclasses.replace(plain, passes=None)
        files = self.tuning and Tuning(self.tuning.files)  # They name the static functions.
        passes = dataclasses.replace(self.passes or Passes(), is_alone=True)
        return dataclasses.replace(plain.with_row(IDLE), network=None, tuning=files, passes=passes)

    def row(self, triple: str) -> Row:
        """Returns who decides for a target."""
        return row(self.roles, triple)

    def acts_in(self, triple: str, stage: stages.Stage | None) -> bool:
        """Returns whether the network has a say in a stage of LTO, or for None without LTO."""
        here = self.row(triple)
        return (here.cannot_wait if here.at(stage) == "link" else here.at(stage)) != "heuristic"

    def with_row(self, only: Row) -> "Policy":
        """Returns the policy with the same roles for every processor."""
        return dataclasses.replace(self, roles={"default": only})

    @property
    def names_families(self) -> bool:
        """Whether its roles differ by processor, as they do once it has been measured on each."""
        return len(self.roles) > 1

    @property
    def features(self) -> tuple[str, ...]:
        """See `Decider.features`. The guard's are not among them."""
        return self.network.features if self.network else (features.DEFAULT_DECISION,)

    @property
    def feature_set(self) -> FeatureSet:
        """Is "llvm" if LLVM's own features are enough, and otherwise "extended"."""
        known = features.names()
        is_plain = all(name in known or features.is_embedding(name) for name in self.features)
        needs_plugin = self.exclude or self.passes or (self.guard and self.guard.needs_plugin)
        return "llvm" if is_plain and not needs_plugin and not self.options.chosen else "extended"

    def refuses(self, observations: Observations) -> Booleans:
        """Returns where the guard forbids inlining."""
        if not self.guard or not self.network:
            return np.zeros(len(observations), bool)
        cost, users = observations.select(["cost_estimate", "callee_users"]).T
        refused: Booleans = self.guard.refuses(cost, users)
        if (limit := self.guard.max_soft_float_growth) is not None:
            refused |= observations.column(features.SOFT_FLOAT_GROWTH) > limit
        return refused

    def logits(self, observations: Observations) -> Floats:
        """See `Decider.logits`. Tuning is not applied, as it goes by names."""
        if self.network:
            logits = self.network.logits(observations)
        else:
            logits = np.where(observations.column(features.DEFAULT_DECISION), np.inf, -np.inf)
        return np.where(self.refuses(observations), -np.inf, logits).astype(np.float32)


HEURISTIC = Policy(origin=Origin(level="any"))


def probabilities(logits: Floats) -> Floats:
    """Turns log-odds into probabilities, without overflow."""
    result: Floats = (1 + np.tanh(logits / 2)) / 2
    return result


def constant(inline: bool) -> Policy:
    """Returns the policy that always gives one answer."""
    zero, odds = np.zeros(1, np.float32), np.full(1, 1 if inline else -1, np.float32)
    return Policy(Network(("cost_estimate",), zero, zero, ((zero[np.newaxis], odds),)))


def always(chosen: int) -> Network:
    """Returns the network that makes the same choices of passes for every function."""
    names = tuple(choices.FEATURES[index] for index in choices.members(chosen))
    zeros = np.zeros(len(names), np.float32)
    return Network(names, zeros, zeros, ((zeros[:, np.newaxis], np.ones(1, np.float32)),))
