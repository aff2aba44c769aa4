"""`compiler-opt flags`."""

import argparse

from compiler_opt.advisor import deploy
from compiler_opt.cli import options
from compiler_opt.policy import fit, location, policy_file
from compiler_opt.support import console
from compiler_opt.toolchain import llvm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_policy(parser)
    parser.add_argument("--link", action="store_true", help="print lld's flag, for an LTO link")
    options.add_clang(parser)


def run(arguments: argparse.Namespace) -> int:
    """Prints the flag, and nothing else, on standard output."""
    path = location.resolve(arguments.policy)
    policy = policy_file.load(path)
    clang = llvm.find(arguments.clang)
    library = deploy.deploy(clang, path)
    # Only the link flag tells of LTO, and nothing here tells the target.
    is_news = arguments.link and policy.origin.lto == "none"
    if warning := fit.warning(policy, fit.Use(clang.major, "", "any" if is_news else None)):
        console.note(warning)
    if not policy.origin.beat_heuristic:
        console.note(f"Warning: {path} did not beat clang's heuristic when it was trained.")
    if any(character.isspace() for character in str(library)):
        console.note("Warning: the flag holds a space. Quote it, or move $COMPILER_OPT_CACHE.")
    print(deploy.link_flag(library) if arguments.link else deploy.compile_flag(library))
    return 0
