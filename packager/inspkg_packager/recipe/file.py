"""Reads and writes a recipe file, NAME.toml, and explains the mistakes in it."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import inspection_name
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.recipe.errors import RecipeIsDraft, ThresholdInRecipe
from inspkg_packager.recipe.finding_limits import is_finding_limit
from inspkg_packager.recipe.schema import Recipe

FILL_IN = "FILL IN"  # marks a value in a draft that could not be read from the model

_THRESHOLD_WORDS = ("reject", "review", "threshold", "thresholds")
_PLACES = {"ignore": "at the top of the file, below `model`", "mm_per_pixel": "under [image]"}
# tomllib needs minutes and gigabytes for a key with very many dots, so such a key is found first.
_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(
    rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY}[ \t]*+\.[ \t]*+){{{limits.RECIPE_LEVELS}}}", re.MULTILINE
)
_PATH_ADVICE = "Write a Windows path with forward slashes, or between 'single quotes'."


@dataclass(frozen=True)
class RecipeFile:
    """A recipe, and the file that it was read from."""

    path: Path
    recipe: Recipe

    @property
    def model_path(self) -> Path:
        """Return the path of the model."""
        return self.path_of(self.recipe.model)

    def path_of(self, name: str) -> Path:
        """Return the path of a file that the recipe gives relative to its own folder."""
        return self.path.parent / name.replace("\\", "/")


def read_recipe(path: Path) -> RecipeFile:
    """Read and check a recipe file."""
    tables = _read_toml(path)
    if blanks := left_to_fill_in(tables):
        raise RecipeIsDraft(
            f"{path} is still a draft.",
            f"These keys still have the value {FILL_IN!r}: {listing(blanks, 20)}. "
            "Fill in each value, or remove the key if you do not need it.",
        )
    if "model_crop" in tables:
        raise BadInput(f"{path}: inspkg finds `model_crop` by itself.", "Remove this key.")
    try:
        recipe = msgspec.convert(tables, Recipe)
    except msgspec.ValidationError as error:
        raise _explained(path, str(error)) from error
    inspection_name(recipe.name)
    # A package stores the recipe as JSON, so a date or a NaN in [metadata] becomes text here.
    metadata = json.loads(json.dumps(recipe.metadata, default=str), parse_constant=str)
    return RecipeFile(path, msgspec.structs.replace(recipe, metadata=metadata))


def left_to_fill_in(tables: dict[str, Any]) -> list[str]:
    """Return the dotted keys that still have the value FILL_IN."""
    return [key for key, value in leaves(tables) if value == FILL_IN]


def recipe_text(recipe: Recipe) -> bytes:
    """Return a recipe as the content of a TOML file."""
    return msgspec.toml.encode(_without_unset(msgspec.to_builtins(recipe)))


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each plain value in nested tables, with its dotted key."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list | tuple) and any(isinstance(inner, dict) for inner in value):
        for index, inner in enumerate(value):
            yield from leaves(inner, f"{key}[{index}]")
    else:
        yield key, value


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > limits.RECIPE_BYTES:
        raise BadInput(
            f"{path} is too large for a recipe. The limit is {limits.RECIPE_BYTES:,} bytes."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _DEEP_KEY.search(text):
            raise _too_deep(path)
        tables = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from error
    except RecursionError as error:
        raise _too_deep(path) from error
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", _toml_advice(text)) from error
    if _is_deeper(tables, limits.RECIPE_LEVELS):
        raise _too_deep(path)
    for key in ("model", "ignore"):
        if not str(tables.get(key, "")).isprintable():  # "models\new.onnx" has a line break
            raise BadInput(f"{path}: `{key}` has a backslash escape, such as \\n.", _PATH_ADVICE)
    return tables


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inner)


def _too_deep(path: Path) -> BadInput:
    return BadInput(
        f"{path} has more than {limits.RECIPE_LEVELS} levels of keys or lists, the limit for a "
        "recipe."
    )


def _toml_advice(text: str) -> str:
    if re.search("[\u2018\u2019\u201c\u201d]", text):
        return 'The file contains curly quotes. Replace them with straight quotes (").'
    if re.search("[\u00a0\u3000\u200b]", text):
        return (
            "The file contains a no-break space or a wide space, which often comes from pasted "
            "text. Type that line again."
        )
    if "\\" in text:
        return _PATH_ADVICE
    return "Put text between quotes, and write decimal numbers with a point, as in 0.5."


def _explained(path: Path, error: str) -> BadInput:
    """Turn msgspec's message about a wrong key or value into an error with advice."""
    cause, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    choices = _choices()
    next_step = ""
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause, re.DOTALL):
        key = unknown[1]
        if key in _THRESHOLD_WORDS or is_finding_limit(key):
            return ThresholdInRecipe(path, key, place)
        cause = f"unknown key `{key}`"
        if key in _PLACES:
            next_step = f"Put this key {_PLACES[key]}."
        elif key not in choices and (close := get_close_matches(key.lower(), choices)):
            next_step = f"Did you mean {close[0]}?"
    elif missing := re.fullmatch("Object missing required field `(.*)`", cause):
        cause = f"the key `{missing[1]}` is missing"
        next_step = suggestion("", _values_at(missing[1], choices))
    elif invalid := re.fullmatch("Invalid (?:enum )?value '(.*)'", cause, re.DOTALL):
        cause = f"{invalid[1]!r} is not a known value"
        next_step = suggestion(invalid[1].lower(), _values_at(place, choices))
    elif place == "regions" and "`object`" in cause:
        next_step = "Write [[regions]], with two brackets on each side."
    elif re.match("Expected `(float|int).*got `str`", cause):
        next_step = "Write a plain number, with no quotes and no unit."
    where = f" at {place}" if place else ""
    return BadInput(f"{path}: {cause}{where}.", next_step or "See docs/reference/recipe.md.")


def _choices() -> dict[str, set[str]]:
    """Return every key of a recipe, with its allowed values if there is a fixed list."""
    choices: dict[str, set[str]] = {}
    for table in msgspec.json.schema(Recipe)["$defs"].values():
        for key, kind in table["properties"].items():
            choices.setdefault(key, set()).update(kind.get("enum", ()))
    return choices


def _values_at(place: str, choices: dict[str, set[str]]) -> set[str]:
    """Return one key's allowed values. `color` has different values in [frames] and [image]."""
    table, _, key = place.rpartition(".")
    of_frames = choices["levels"]
    return of_frames if table == "frames" else choices[key] - of_frames


def _without_unset(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_unset(inner) for key, inner in value.items() if inner is not None}
    return value
