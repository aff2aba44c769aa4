"""Exported models inside a real clang: ours, and those that LLVM's own build makes."""

import dataclasses
import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import harness, llvm_source, sizes
from compiler_opt.advisor import advice, routes
from compiler_opt.builds import episodes
from compiler_opt.collect import training_log
from compiler_opt.corpus import store
from compiler_opt.export import rules
from compiler_opt.policy import loading, location, model, policy_file
from compiler_opt.support import errors, parallel
from compiler_opt.toolchain import llvm, process

_RELEASE = ("-mllvm", "-enable-ml-inliner=release")
_SMALL = ("tinyxml", "cjson")

_Maker = Callable[[store.Module], bytes]


def _by_clang(clang: Path, *flags: str) -> _Maker:
    def make(module: store.Module) -> bytes:
        command = [*module.command(clang, Path("-")), *flags]
        return os.fsencode(process.run(command).stdout)

    return make


def _by_plugin(clang: llvm.Clang, policy: model.Decider) -> _Maker:
    compiler = episodes.Compiler(clang, routes.open_route(clang, "plugin"))
    return lambda module: compiler.compile(module, advice.Request(policy)).data


def _by_channel(clang: llvm.Clang) -> _Maker:
    compiler = episodes.Compiler(clang, routes.open_route(clang, "channel"))
    request = advice.Request(_graph())
    return lambda module: compiler.compile(module, request).data


def _graph() -> rules.Graph:
    return rules.Graph(policy_file.load(location.shipped("llvm")))


def _objects(bench: harness.Bench, make: _Maker, modules: Sequence[store.Module]) -> list[bytes]:
    objects = []
    for result in parallel.LocalExecutor(bench.jobs).map(make, modules):
        if isinstance(result, errors.CommandError):
            raise result
        objects.append(result)
    return objects


def _same(these: Sequence[bytes], those: Sequence[bytes]) -> int:
    return sum(this == that for this, that in zip(these, those, strict=True))


def _small_modules(bench: harness.Bench) -> list[store.Module]:
    older = dataclasses.replace(bench, clang=llvm_source.stock())
    return [
        m for project in bench.chosen(_SMALL) for m in store.load(older.corpus(project)).modules
    ]


def embedded(bench: harness.Bench) -> None:
    """Exports a clang, and compares its objects with the plugin's and with the stock ones."""
    out, clang = bench.fresh(f"embedded-{bench.clang.major}"), bench.clang
    cost = bench.run("export", "--format", "clang", "--out", out, "--clang", clang.path)
    makers = [_by_clang(clang.path), _by_plugin(clang, loading.load(None))]
    makers += [_by_clang(out / "bin/clang"), _by_clang(out / "bin/clang", *_RELEASE)]
    heading = ["Project", "Objects", "Changed by the policy", "With the flag: as the plugin's"]
    rows: list[Sequence[object]] = [[*heading, "Without: as stock clang's"]]
    for project in bench.test_projects():
        modules = store.load(bench.corpus(project)).modules
        stock, plugin, plain, flagged = (_objects(bench, make, modules) for make in makers)
        changed = len(modules) - _same(stock, plugin)
        rows.append(
            [project.name, len(modules), changed, _same(plugin, flagged), _same(stock, plain)]
        )
    bench.show(f"The exported clang {clang.major}", rows)
    megabytes = sum(path.lstat().st_size for path in out.rglob("*")) / 1e6
    figures = [f"{cost.seconds:.0f}", f"{cost.core_minutes * 60:.0f}", f"{megabytes:.0f}"]
    bench.show(
        f"Exporting clang {clang.major}", [["Seconds", "Core-seconds", "Megabytes"], figures]
    )


def saved_model(bench: harness.Bench) -> None:
    """The test projects with the SavedModel's answers, and with its network's in the plugin."""
    graph = _graph()
    named: dict[str, model.Decider] = {"SavedModel": graph, "Plugin": graph.policy}
    sizes.show(bench, "The SavedModel", sizes.measure(bench, named))


def llvm_build(bench: harness.Bench) -> None:
    """Builds LLVM's source with the options that `export` prints, and runs the model in it.

    The channel, like such a build, has only those rules that are in the model.
    """
    stock, modules = llvm_source.stock(), _small_modules(bench)
    others = [_by_channel(stock), _by_plugin(stock, _graph().policy), _by_clang(stock.path)]
    expected = [_objects(bench, make, modules) for make in others]
    rows: list[Sequence[object]] = [
        ["Format", "Objects", "As the channel's", "As the plugin's", "As stock clang's"]
    ]
    for kind in ("savedmodel", "aot"):
        options = ["--format", kind, "--out", bench.fresh(kind), "--clang", stock.path]
        printed = shlex.split(" ".join(bench.run("export", *options).value["arguments"]))
        clang = llvm_source.release_clang(bench, kind, printed)
        made = _objects(bench, _by_clang(clang, *_RELEASE), modules)
        rows.append([kind, len(modules), *(_same(made, objects) for objects in expected)])
    bench.show("LLVM's own build with our model", rows)


def development(bench: harness.Bench) -> None:
    """Builds a clang with TensorFlow Lite, runs the `tflite` export in it, and reads its logs."""
    clang, out = llvm_source.development_clang(bench), bench.fresh("tflite")
    printed = bench.run("export", "--format", "tflite", "--out", out).value["arguments"]
    flags, log = shlex.split(" ".join(printed)), out / "log"
    graph, modules = _graph(), _small_modules(bench)
    made, logged, agreed = [], 0, 0
    for module in modules:
        made.append(_by_clang(clang, *flags, "-mllvm", f"-training-log={log}")(module))
        seen, inlined = training_log.read(log)
        logged += len(inlined)
        agreed += np.count_nonzero((graph.logits(seen) > 0) == inlined)
    same = _same(made, _objects(bench, _by_channel(llvm_source.stock()), modules))
    heading = ["Objects", "As the channel's", "Decisions in the logs", "As the policy answers"]
    bench.show("Development mode", [heading, [len(modules), same, logged, agreed]])
