"""Reading gin files and bindings, with errors that a user can act on."""

import ast
import logging
import re
import tokenize
from collections.abc import Sequence
from pathlib import Path

import gin

from compiler_opt.support import errors, storage

_PACKAGE = Path(__file__).parent.parent
# A wheel has the gin files inside the package; a checkout has them beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
OPERATIVE_CONFIG = "operative_config.gin"

# Where the classes of the settings were once defined. Each is known without an import.
_OLD_MODULES = r"compiler_opt\.(?:collect|rewards|runs)\.(?:probe_credit|module_reward|settings)"
_OF_MLGO = re.compile(
    r"^\s*(import|from|include)\W+compiler_opt[./](rl|es|tools|distributed)\b", re.MULTILINE
)

gin.add_config_file_search_path(str(FOLDER))


def parse(files: Sequence[str], bindings: Sequence[str], first: str = "") -> None:
    """Makes gin's configuration anew: the text `first`, then the files, then the bindings."""
    gin.clear_config()
    add("the stored configuration", first)
    extend(files, bindings)


def extend(files: Sequence[str], bindings: Sequence[str]) -> None:
    """Puts files, and then bindings, on top of gin's configuration."""
    for name in files:
        add(name, read(name))
    for binding in bindings:
        add(f"--gin_param {binding}", binding)


def read(name: str) -> str:
    """Returns the text of the gin file at the path `name`, or else of the shipped one."""
    path = Path(name) if Path(name).exists() or "/" in name else FOLDER / name
    if not path.exists():
        shipped = ", ".join(sorted(file.name for file in FOLDER.glob("*.gin")))
        raise errors.InputError(f"{name}: no such gin file. Give a path, or one of {shipped}.")
    text = storage.decode(path, storage.read_bytes(path, 1 << 20))
    return upgraded(text) if path.name == OPERATIVE_CONFIG else text


def upgraded(text: str) -> str:
    """Returns a configuration that a run stored, in today's names."""

    def roles(found: re.Match[str]) -> str:
        return f"Training.roles = {dict.fromkeys(ast.literal_eval(found[1]), 'heuristic')}"

    text = re.sub(rf"^import {_OLD_MODULES}$|{_OLD_MODULES}\.", "", text, flags=re.MULTILINE)
    text = re.sub(r"Training\.heuristic_stages = (?:\\\s+)?([\[(][-\w\s,']*[])])", roles, text)
    if "Training.algorithm = @Evolution()" in text:  # It never used the reward.
        text = text.replace("Training.reward = @ProbeCredit()", "")
    return text


def add(origin: str, text: str) -> None:
    """Puts some text on top of gin's configuration. `origin` names it in an error."""
    if _OF_MLGO.search(text):
        raise errors.InputError(
            f"{origin}: this gin file is for Google's ml-compiler-opt, whose classes compiler-opt "
            "does not have. Start from module_reward.gin for its ppo_nn_agent.gin, from bc.gin for "
            "behavioral_cloning_nn_agent.gin, or from es.gin for blackbox_learner.gin. With no "
            "gin file at all, a run learns far faster."
        )
    logging.disable()  # Gin logs an error for each place where an included file is not.
    try:
        gin.parse_config("\n".join(map(str.rstrip, text.splitlines())))
    except (
        ValueError,
        SyntaxError,
        OSError,
        ImportError,
        RecursionError,
        tokenize.TokenError,
    ) as error:
        raise errors.InputError(
            f"{origin}: {gist(error)}\nWrite Name.parameter=value, with strings in quotes. "
            "docs/training.md and docs/analyses.md list the names."
        ) from None
    finally:
        logging.disable(logging.NOTSET)


def gist(error: Exception) -> str:
    """Returns the start of one of gin's long messages, on one line."""
    return " ".join(str(error).split()[:60])
