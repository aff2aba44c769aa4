"""Clean builds of a product, and their sizes as LLVM's own tools read them."""

import dataclasses
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from benchmarks import debian, harness, projects
from benchmarks.products import catalog, self_tests, systems
from compiler_opt.policy import location
from compiler_opt.support import storage
from compiler_opt.toolchain import process


@dataclasses.dataclass(frozen=True)
class Built:
    """A product's build folder."""

    bench: harness.Bench
    product: catalog.Product
    folder: Path

    @property
    def artifact(self) -> Path:
        """The file that is measured."""
        return (self.folder / self.product.artifact).resolve()

    @property
    def is_lto(self) -> bool:
        """Whether it is built with full LTO."""
        return self.folder.parent.name.endswith("-lto")

    @property
    def tuned_policy(self) -> Path:
        """Where `tune` leaves its policy."""
        return self.folder.with_name("tuning") / "tuned.json"

    def arguments(self) -> list[object]:
        """Returns what tells a compiler-opt command of this build."""
        only = [] if self.artifact.is_dir() else ["--artifact", self.artifact.name]
        return [self.folder, *only, "--jobs", self.bench.jobs]

    def tune(self) -> harness.Outcome:
        """Tunes this build afresh."""
        shutil.rmtree(self.tuned_policy.parent, ignore_errors=True)
        self.tuned_policy.parent.mkdir()
        minutes = self.bench.minutes if self.product.kind == "firmware" else 1
        budget = ["--minutes", minutes * self.product.patience]
        return self.bench.run("tune", *self.arguments(), "--out", self.tuned_policy, *budget)

    def size(self) -> int:
        """Returns the artifact's linked size."""
        return linked_size(self.bench, self.artifact)

    def own_code(self) -> int:
        """Returns the bytes of the functions that the build compiles, and takes from no library."""
        nm = [str(self.bench.clang.home / "llvm-nm"), "--defined-only", "--format=posix"]
        objects = [*self.folder.rglob("*.o"), *self.folder.rglob("*.obj")]
        ours = set(re.findall(r"(?m)^(\S+) [TtWw] ", process.run([*nm, *objects]).stdout))
        listing = process.run([*nm, self.artifact]).stdout
        sizes = {
            address: int(size, 16)
            for name, address, size in re.findall(r"(?m)^([^. ]+)\S* [TtWw] (\w+) (\w+)", listing)
            if name in ours or name.startswith("OUTLINED_")
        }
        return sum(sizes.values())

    def change_in_own_code(self, other: "Built") -> str:
        """Returns what another build of an image saves, as a part of this one's `own_code`."""
        if self.product.kind != "firmware":
            return ""
        return harness.percent(1 + (other.size() - self.size()) / self.own_code())

    def self_test(self, count: bool = False, artifact: Path | None = None) -> self_tests.Trial:
        """Runs the artifact, or another in its place, and fails unless it works."""
        scratch = self.bench.fresh(f"self-test/{self.folder.parent.name}-{self.folder.name}")
        scratch.mkdir()
        trial = self_tests.Trial(
            artifact or self.artifact, self.folder, self.bench.work / "sources", scratch, count
        )
        self.product.self_test(trial)
        return trial

    def size_after_wasm_opt(self) -> int:
        """Returns the size of a WebAssembly program after `wasm-opt -Oz`, which must work too."""
        smaller = self.bench.fresh("optimised.wasm")
        features = "bulk-memory mutable-globals nontrapping-float-to-int reference-types sign-ext"
        options = [f"--enable-{feature}" for feature in features.split()]
        process.run(["wasm-opt", "-Oz", *options, self.artifact, "-o", smaller])
        self.self_test(artifact=smaller)
        return linked_size(self.bench, smaller)


def chosen(bench: harness.Bench, products: Iterable[catalog.Product]) -> list[catalog.Product]:
    """Returns those of `products` that were asked for, or all."""
    return [one for one in products if not bench.products or one.name in bench.products]


def linked_size(bench: harness.Bench, file: Path) -> int:
    """Returns `text + data` of llvm-size, or the code and data sections of WebAssembly."""
    if file.suffix == ".wasm":
        listing = process.run([bench.clang.home / "llvm-objdump", "-h", file]).stdout
        return sum(int(size, 16) for size in re.findall(r"\d (?:CODE|DATA) +(\w+)", listing))
    listing = process.run([bench.clang.home / "llvm-size", file]).stdout
    return sum(map(int, listing.splitlines()[1].split()[:2]))


def _amalgamate(source: Path) -> None:
    """Has SQLite's own Makefile join its sources into one, once."""
    folder = source.with_name("sqlite3-amalgamation")
    if not folder.is_dir():
        with storage.replacing(folder) as draft:
            draft.mkdir()
            process.run([source / "configure"], cwd=draft)
            process.run(["make", "sqlite3.c", "shell.c"], cwd=draft)


def _environment(bench: harness.Bench, folder: Path, cflags: str, ldflags: str) -> dict[str, str]:
    """Returns the variables of a build for size, whose output does not depend on its folder."""
    places = (bench.work / "sources", systems.HERE, folder)
    maps = " ".join(f"-ffile-prefix-map={place}=." for place in places)
    cflags = f"-Oz -ffunction-sections -fdata-sections {maps} {cflags}".strip()
    return projects.compilers(bench.clang) | {
        "AR": str(bench.clang.home / "llvm-ar"),
        "CFLAGS": cflags,
        "CXXFLAGS": cflags,
        "LDFLAGS": f"-Oz -fuse-ld=lld -Wl,--gc-sections {ldflags}".strip(),
    }


def _folder(bench: harness.Bench, product: catalog.Product, lto: bool, name: str) -> Path:
    return bench.work / f"products-{bench.clang.major}" / f"{product.name}{'-lto' * lto}" / name


def _for_gcc(env: dict[str, str], gcc: str) -> dict[str, str]:
    flags = {
        name: env[name].replace("-Oz", "-Os").replace("-fuse-ld=lld", "")
        for name in ("CFLAGS", "CXXFLAGS", "LDFLAGS")
    }
    return {**flags, "CC": gcc, "CXX": gcc.replace("gcc", "g++"), "AR": f"{gcc}-ar"}


def _build(built: Built, lto: bool, cflag: str, ldflag: str, gcc: str = "") -> Built:
    bench, mode = built.bench, "-flto" * lto
    for package in built.product.packages:
        source = debian.fetch(package, bench.work)
        if package == "sqlite3":
            _amalgamate(source)
    shutil.rmtree(built.folder, ignore_errors=True)
    built.folder.mkdir(parents=True)
    env = _environment(bench, built.folder, f"{mode} {cflag}", f"{mode} {ldflag}")
    env = _for_gcc(env, gcc) if gcc else env
    is_read = built.folder.name == "stock"
    built.product.recipe(
        systems.Site(bench.work / "sources", built.folder, env, bench.jobs, is_read)
    )
    return built


def stock(bench: harness.Bench, product: catalog.Product, lto: bool, gcc: str = "") -> Built:
    """Returns the build by stock clang, or by `gcc` with -Os, which is made once and kept."""
    built = Built(bench, product, _folder(bench, product, lto, "gcc" if gcc else "stock"))
    done = built.folder.with_suffix(".done")
    if not done.exists():
        _build(built, lto, "", "", gcc)
        done.touch()
    return built


def advised(
    bench: harness.Bench,
    product: catalog.Product,
    lto: bool,
    policy: Path | None = None,
    name: str = "shipped",
) -> Built:
    """Builds from clean with a policy's flags; for None, the shipped policy's, under `name`."""
    built = Built(bench, product, _folder(bench, product, lto, policy.stem if policy else name))
    at_link = ["--link", *["--wasm"] * (product.kind == "WebAssembly")]
    links = lto or (policy and location.options_for_lld(policy))
    return _build(built, lto, bench.flag(policy), bench.flag(policy, *at_link) if links else "")
