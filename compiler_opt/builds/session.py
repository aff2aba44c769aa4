"""From a command's inputs to a builder."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.advisor import Route, routes
from compiler_opt.builds import building, episodes, memory, pool, real_link
from compiler_opt.corpus import extract, inputs, store
from compiler_opt.support import errors, parallel
from compiler_opt.toolchain import process


@dataclasses.dataclass(frozen=True)
class Setup:
    """What to compile, and with what.

    Attributes:
        inputs: Compile databases, corpora, sources, bitcode or objects.
        clang: The clang to use; None finds one.
        route: "plugin" or "channel"; None takes the best that works.
        jobs: Compiles at a time; None is one a core.
        scheduler: The address of a Dask scheduler, if compiles are to run on a cluster.
        extraction: How sources become modules.
        link_command: The user's own link, with `{objects}` and `{output}` in it.
        records_frames: Whether objects record the size of each function's stack frame.
        timeout: The seconds that a compile may take.
        kept_in: A folder that keeps compiles from one use to the next.
        measures: Whether the measuring inliner runs after the policy.
    """

    inputs: Sequence[Path]
    clang: str | None = None
    route: Route | None = None
    jobs: int | None = None
    scheduler: str | None = None
    extraction: extract.Options = dataclasses.field(default_factory=extract.Options)
    link_command: Sequence[str] = ()
    records_frames: bool = False
    timeout: float = process.DEFAULT_TIMEOUT
    kept_in: Path | None = None
    measures: bool = False


@contextlib.contextmanager
def start(setup: Setup, folder: Path | None = None) -> Iterator[building.Builder]:
    """Tries the toolchain, then opens the corpus, extracting it to `folder` or a scratch one."""
    real_link.check_given(setup.link_command)
    given = inputs.Inputs(setup.inputs)
    clang, route = given.clang(setup.clang), setup.route
    if given.has_thinlto_indexes:
        if route == "plugin":
            raise errors.InputError(
                "This needs the plugin, which clang does not load for a corpus with ThinLTO "
                "indexes. Give the build's compile_commands.json instead."
            )
        route = "channel"
    advisor = routes.best(clang, route, setup.measures)
    local = episodes.Compiler(clang, advisor, setup.timeout, setup.kept_in)
    if setup.kept_in:
        memory.prune(setup.kept_in)
    with contextlib.ExitStack() as stack:
        compiler, executor = stack.enter_context(pool.open_pool(local, setup.jobs, setup.scheduler))
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory("-compiler-opt")))
        here = parallel.LocalExecutor(None if setup.scheduler else setup.jobs)
        options = dataclasses.replace(setup.extraction, is_link_given=bool(setup.link_command))
        corpus = given.open(folder, clang, here, options)
        if setup.records_frames:
            corpus = corpus.with_flag(store.STACK_SIZES)
        yield building.Builder(corpus, compiler, executor, setup.link_command)
