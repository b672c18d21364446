"""Reads and writes NAME.toml, with errors in the words of the person who typed it."""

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
from inspkg_packager.recipe.schema import Recipe

FILL_IN = "FILL IN"  # what `inspkg new` writes where the model does not tell


@dataclass(frozen=True)
class RecipeFile:
    path: Path
    recipe: Recipe

    @property
    def model_path(self) -> Path:
        return self.path.parent / self.recipe.model.replace("\\", "/")


def read_recipe(path: Path) -> RecipeFile:
    tables = _read_toml(path)
    if blanks := left_to_fill_in(tables):
        raise BadInput(
            f"{path} is still a draft.",
            f"Replace {FILL_IN!r}, or remove the unused key, at: {listing(blanks, 20)}.",
        )
    try:
        recipe = msgspec.convert(tables, Recipe)
    except msgspec.ValidationError as error:
        raise _explained(path, str(error)) from error
    inspection_name(recipe.name)
    # As a package will hold it: a date or a NaN in [metadata] is text from here on.
    metadata = json.loads(json.dumps(recipe.metadata, default=str), parse_constant=str)
    return RecipeFile(path, msgspec.structs.replace(recipe, metadata=metadata))


def left_to_fill_in(tables: dict[str, Any]) -> list[str]:
    return [key for key, value in leaves(tables) if value == FILL_IN]


def recipe_text(recipe: Recipe) -> bytes:
    return msgspec.toml.encode(_without_unset(msgspec.to_builtins(recipe)))


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value of nested tables, under its dotted key."""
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
        raise BadInput(f"{path} is too large for a recipe: over {limits.RECIPE_BYTES:,} bytes.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", _toml_advice(text)) from error
    if not str(tables.get("model", "")).isprintable():  # "models\new.onnx" holds a line break
        raise BadInput(f"{path}: `model` holds a backslash escape.", _toml_advice("\\"))
    return tables


def _toml_advice(text: str) -> str:
    if re.search("[\u2018\u2019\u201c\u201d]", text):
        return 'It has curly quotes; TOML needs straight ones (").'
    if re.search("[\u00a0\u3000\u200b]", text):
        return "It has a no-break or wide space, as pasted text often does; type that line again."
    if "\\" in text:
        return "Write a Windows path with forward slashes, or between 'single quotes'."
    return "Text needs quotes, and decimals a point."


def _explained(path: Path, error: str) -> BadInput:
    cause, _, place = error.partition(" - at `$.")
    place, choices = place.rstrip("`"), _choices()
    next_step = ""
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause, re.DOTALL):
        cause = f"unknown key `{unknown[1]}`"
        if unknown[1] in ("reject", "review", "threshold", "thresholds"):
            next_step = "Thresholds are kept in the registry: inspkg threshold set NAME reject=0.5"
        elif unknown[1] not in choices and (
            close := get_close_matches(unknown[1].lower(), choices)
        ):
            next_step = f"Did you mean {close[0]}?"
    elif missing := re.fullmatch("Object missing required field `(.*)`", cause):
        cause = f"the key `{missing[1]}` is missing"
        next_step = suggestion("", _values_at(missing[1], choices))
    elif invalid := re.fullmatch("Invalid (?:enum )?value '(.*)'", cause, re.DOTALL):
        cause = f"{invalid[1]!r} is not a known value"
        next_step = suggestion(invalid[1].lower(), _values_at(place, choices))
    where = f" at {place}" if place else ""
    return BadInput(f"{path}: {cause}{where}.", next_step or "docs/recipe.md lists every key.")


def _choices() -> dict[str, set[str]]:
    """Every key of a recipe, with its values if there is a fixed set of them."""
    choices: dict[str, set[str]] = {}
    for table in msgspec.json.schema(Recipe)["$defs"].values():
        for key, kind in table["properties"].items():
            choices.setdefault(key, set()).update(kind.get("enum", ()))
    return choices


def _values_at(place: str, choices: dict[str, set[str]]) -> set[str]:
    """The values of one key. `color` has other values under [frames] than under [image]."""
    table, _, key = place.rpartition(".")
    of_frames = choices["levels"]
    return of_frames if table == "frames" else choices[key] - of_frames


def _without_unset(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_unset(inner) for key, inner in value.items() if inner is not None}
    return value
