"""Lists the other ways in which this machine could run a model, and stages each of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from inspkg.release.optimizing.calibration import Calibration
from inspkg_gates.engine.providers import installed_providers, short
from inspkg_gates.models.copies import write_float16, write_int8
from inspkg_gates.models.staging import Candidate, stage
from inspkg_packager.base import disk
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.manifest import MODEL
from inspkg_packager.recipe.file import RecipeFile
from inspkg_packager.recipe.schema import RuntimeSpec

_SETTINGS = (RuntimeSpec("all"), RuntimeSpec("extended"), RuntimeSpec("basic"))
_INT8_SHARES = {"int8 in the first half": 0.5, "int8": 1.0}
_REMOTE = "AzureExecutionProvider"  # It is in every build, and runs no ordinary model.


@dataclass(frozen=True)
class Variant:
    """One way to run a model."""

    name: str
    provider: str
    settings: RuntimeSpec
    write_copy: Callable[[Path, Path], None] | None = None
    calibration: Calibration | None = None

    def staged(self, original: Candidate, folder: Path) -> Candidate:
        """Stage this variant of a model in `folder`. Its metadata says where it came from."""
        origin = {"optimized": self.name, "optimized_from": original.model_files[MODEL]}
        if self.calibration:
            origin["calibrated_on"] = str(self.calibration)
        recipe = replace(
            original.recipe,
            runtime=self.settings,
            metadata=original.recipe.metadata | origin,
            model_crop=None,
        )
        with disk.scratch() as scratch:
            if self.write_copy:
                copy = scratch / "copy.onnx"
                self.write_copy(original.folder / MODEL, copy)
                recipe = replace(recipe, model=str(copy))
            candidate = stage(RecipeFile(original.folder / f"{recipe.name}.toml", recipe), folder)
        if candidate.recipe.model_crop != original.recipe.model_crop:
            raise Refused("The crop inside the model cannot be found in the copy.")
        return candidate


def variants_of(
    original: Candidate, provider: str, calibration: Calibration | None
) -> Iterator[Variant]:
    """Yield what may be faster than the original, with the smallest change first."""
    settings = original.recipe.runtime
    others = [each for each in installed_providers() if each not in (provider, _REMOTE)]
    for other in _SETTINGS:
        if other != settings:
            yield Variant(f'optimization = "{other.optimization}"', provider, other)
    for each in others:
        yield Variant(f"on {short(each)}", each, settings)
    for each in (provider, *others):
        place = "" if each == provider else f", on {short(each)}"
        yield Variant(f"float16{place}", each, settings, write_float16)
        if calibration:
            for name, share in _INT8_SHARES.items():
                write = partial(write_int8, feeds=calibration, share=share)
                yield Variant(f"{name}{place}", each, settings, write, calibration)
