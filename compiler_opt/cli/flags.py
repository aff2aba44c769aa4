"""`compiler-opt flags`."""

import argparse
from pathlib import Path

from compiler_opt.advisor import deploy, wasm_ld
from compiler_opt.cli import options
from compiler_opt.policy import fit, location, policy_file
from compiler_opt.project.arguments import without_launchers
from compiler_opt.support import console, errors
from compiler_opt.toolchain import llvm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_policy(parser)
    options.add_decisions(parser)
    parser.add_argument("--link", action="store_true", help="print the flag for a link by lld")
    parser.add_argument(
        "--ld", action="store_true", help="as --link, for a build that runs ld.lld itself"
    )
    parser.add_argument("--wasm", action="store_true", help="make the link flag one for wasm-ld")
    options.add_measure(parser)
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help=f"put plugin and policy in DIR, not in the cache, and the flags in DIR/"
        f"{deploy.COMPILE_FILE}, DIR/{deploy.LINK_FILE} and DIR/{deploy.LINKER_FILE}",
    )
    options.add_clang(parser)
    parser.add_argument("--cmake_links", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "compiler",
        nargs="*",
        metavar="-- COMPILER",
        help="in place of --clang: the build's compiler command, such as `ccache clang -m32`",
    )


def run(arguments: argparse.Namespace) -> int:
    """Prints the flag, and nothing else, on standard output."""
    path = location.resolve(arguments.policy)
    policy = policy_file.load(path)
    if arguments.clang and arguments.compiler:
        raise errors.InputError("The compiler is named twice. Give --clang or `-- COMPILER`.")
    if arguments.ld and arguments.wasm:
        raise errors.InputError(
            "wasm-ld has no option that loads a plugin. In its place, run the script that "
            "`compiler-opt flags --link --wasm` names."
        )
    name = without_launchers(arguments.compiler)[0] if arguments.compiler else arguments.clang
    clang = llvm.find(name)
    deployed = path
    if arguments.cmake_links:
        from compiler_opt.builds import cmake_links  # Plain `flags` starts faster without it.

        deployed = cmake_links.policy_for(arguments.cmake_links, policy) or path
    library = deploy.deploy(clang, deployed, arguments.out, arguments.measure, arguments.decisions)
    flag = deploy.compile_flag(library)
    for_linker = [] if arguments.wasm else deploy.link_options(library)
    if arguments.link or arguments.out:
        linking = wasm_ld.link_flag(clang, library) if arguments.wasm else deploy.link_flag(library)
        flag = linking if arguments.link else flag
        if arguments.out:
            deploy.write_response_files(library, linking, for_linker, arguments.out)
    flag = " ".join(for_linker) if arguments.ld else flag
    # Only the link flag tells of LTO, and nothing here tells the target.
    links = arguments.link or arguments.ld
    has_options = bool(location.options_for_lld(library.with_name(location.FILE_NAME)))
    if has_options and not links and not arguments.out:
        console.note("This policy has options for lld too. Add `flags --link` to the link.")
    is_news = links and policy.origin.lto == "none" and not (arguments.measure or has_options)
    if warning := fit.warning(policy, fit.Use(clang.major, "", "any" if is_news else None)):
        console.note(warning)
    if not policy.origin.beat_heuristic:
        console.note(f"Warning: {path} did not beat clang's heuristic when it was trained.")
    if not arguments.out and any(character.isspace() for character in str(library)):
        cure = "Use --out" if arguments.ld else "Quote it"
        console.note(f"Warning: the flag holds a space. {cure}, or move $COMPILER_OPT_CACHE.")
    print(flag)
    return 0
