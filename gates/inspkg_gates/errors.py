"""The errors of the gates. Every command loads this module, so it imports nothing heavy."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import counted, listing

_MOST_LISTED = 30  # images that someone must name or count
_LONGEST_SHOWN_NAME = 40
_GIVE_ENCODING = "Give the encoding of the file, or save the table as CSV UTF-8 or xlsx."


# Images and models


class NoResult(BadInput):
    """An image has no valid score, so its decision is ERROR."""


class PatternTooSlow(NoResult):
    """The recipe's pattern for parts does not finish with a file name."""

    def __init__(self, file_name: str) -> None:
        super().__init__(
            f"The recipe's [part] pattern needs too much time for the file name {file_name}.",
            "An engineer must simplify the pattern. Do not repeat a group that has + or * inside.",
        )
        self.file_name = file_name


class InvalidModel(BadInput):
    """A model file is damaged, or the model is not safe to use for inspection."""


class ModelDoesNotFit(BadInput):
    """The inputs or outputs of a model are not what its recipe says."""

    def __init__(self, difference: str, next_step: str = "") -> None:
        super().__init__(f"The model does not fit its recipe. {difference}", next_step)


class UnusableIgnoreMask(BadInput):
    """The image that a recipe names as `ignore` does not clearly say which places to ignore."""

    def __init__(self, path: Path, why: str) -> None:
        super().__init__(
            f"{path} cannot be used as the ignore mask. {why}",
            "Save a PNG with the size of the camera's image. Make it black, with white only where "
            "nothing must be inspected.",
        )
        self.path = path


class CropDependsOnSize(BadInput):
    """A model crops its input, and the recipe does not give that input a fixed size."""

    def __init__(self, model: Path) -> None:
        super().__init__(
            f"{model} crops its input, and the part that it keeps depends on the image size. "
            "So inspkg cannot tell where a defect is.",
            "Add a resize step with `width` and `height` to the recipe. To keep the scores as they "
            "are, use the size of the camera's image.",
        )
        self.model = model


class ThresholdBelowModelLimit(BadInput):
    """A threshold has no effect, because the model itself drops boxes of that confidence."""

    def __init__(self, name: str, value: float, limit: float) -> None:
        super().__init__(
            f"{name}={value} is below {limit}, the confidence limit in the model's graph. "
            "The model itself drops boxes below this limit, even if min_confidence is lower.",
            f"Use thresholds of {limit} or more. Or export the model again with a lower limit "
            f"(in ultralytics: nms=False, or conf={value}), and set min_confidence to that limit.",
        )
        self.name = name
        self.value = value
        self.limit = limit


class ProviderNotInstalled(EnvironmentFailure):
    """Neither the installed onnxruntime nor a plugin has the chosen provider."""

    def __init__(self, provider: str, available: Sequence[str]) -> None:
        super().__init__(
            f"This onnxruntime has no provider {provider}. It has: {listing(available)}.",
            "Install the provider's plugin, such as onnxruntime-ep-openvino, or a build of "
            "onnxruntime that has the provider, such as onnxruntime-gpu. "
            "Or choose another provider.",
        )
        self.provider = provider
        self.available = available


class ProviderHasNoDevice(EnvironmentFailure):
    """A plugin provider is installed, but it supports no processor or GPU of this PC."""

    def __init__(self, provider: str) -> None:
        super().__init__(
            f"The provider {provider} is installed, but it finds no device that it supports "
            "on this PC.",
            f"Check which hardware and drivers {provider} needs, or choose another provider.",
        )
        self.provider = provider


class ProviderFailed(EnvironmentFailure):
    """A provider is installed, but it does not start, or it cannot load the model."""

    def __init__(self, provider: str, onnxruntime: str, detail: str) -> None:
        super().__init__(
            f"onnxruntime {onnxruntime} cannot load the model with the provider {provider}: "
            f"{detail}",
            f"Check the drivers and libraries of {provider}, and that it supports this model. "
            "Or choose another provider.",
        )
        self.provider = provider


class ProviderNotUsed(EnvironmentFailure):
    """A provider is installed, but onnxruntime runs the whole model without it."""

    def __init__(self, provider: str, used: Sequence[str]) -> None:
        super().__init__(
            f"The provider {provider} runs no part of the model. "
            f"onnxruntime used {listing(used)} instead.",
            f"Check the drivers and libraries of {provider}, or choose another provider.",
        )
        self.provider = provider
        self.used = used


class SelfTestFailed(Refused):
    """A package does not give the results of its gate on this machine."""

    def __init__(self, release: Release, problem: str, next_step: str = "") -> None:
        super().__init__(f"{release} failed its self-test on this machine. {problem}", next_step)
        self.release = release


# Tables, folders and logs


class UnreadableText(BadInput):
    """The bytes of a file are not text in the encoding that was given or assumed."""

    def __init__(self, path: Path, encoding: str | None, detail: str = "") -> None:
        if encoding:
            cause = f"{path} cannot be read in the encoding {encoding}: {detail}."
        else:
            cause = f"{path} is not text in UTF-8 or in another known encoding."
        super().__init__(cause, _GIVE_ENCODING)
        self.path = path
        self.encoding = encoding


class NoHeader(BadInput):
    """No row at the top of a file has the required columns."""

    def __init__(self, path: Path, required: Sequence[str], nearest: Sequence[str]) -> None:
        shown = listing(cell.strip()[:_LONGEST_SHOWN_NAME] for cell in nearest if cell.strip())
        advice = f"The most similar row is: {shown}. If it is the header, rename its columns."
        super().__init__(
            f"{path} has no header row with the columns {listing(required)}.",
            advice if shown else "",
        )
        self.path = path
        self.required = tuple(required)


class ErrorInGuessedText(BadInput):
    """A table has an error, and the reason may be a wrong guess of its encoding."""

    def __init__(self, error: BadInput, encoding: str) -> None:
        guess = (
            f"The file is not UTF-8, so its encoding was guessed as {encoding}. If the guess is "
            "wrong, give the correct encoding, or save the table as CSV UTF-8 or xlsx."
        )
        super().__init__(error.cause, f"{error.next_step} {guess}".strip())
        self.error = error
        self.encoding = encoding


class AmbiguousWord(BadInput):
    """A word such as 1 or yes can mean good or defective."""

    def __init__(self, place: str, what: str, word: str) -> None:
        super().__init__(
            f"{place}: the {what} {word!r} is ambiguous. It means good in some factories and "
            "defective in others.",
            "Say whether the word means good or defective.",
        )
        self.word = word


class UnknownWord(BadInput):
    """A label or a decision is not a known word for good or defective."""

    def __init__(self, place: str, what: str, word: str) -> None:
        super().__init__(
            f"{place}: the {what} {word!r} is not a known word for good or defective.",
            "Correct the word, or say whether it means good or defective.",
        )
        self.word = word


class NoGoodFolder(BadInput):
    """A folder of labeled images has no subfolder with good images."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} has no folder of good images.",
            "Put the good images in good/, or say which folder contains them.",
        )
        self.folder = folder


class NoDecisionColumn(BadInput):
    """A table of results has no decisions, and no threshold was given."""

    def __init__(self, path: Path, *, has_scores: bool) -> None:
        advice = "Give a reject threshold, so that the scores decide." if has_scores else ""
        super().__init__(f"{path} has no decision column.", advice)
        self.path = path
        self.has_scores = has_scores


class UnreadableTime(BadInput):
    """A time in a log is ambiguous, or does not have the given format."""

    def __init__(self, place: str, text: str, time_format: str | None) -> None:
        if time_format:
            problem = f"does not have the format {time_format}"
        else:
            problem = "has an unknown format, or can be read in more than one way"
        super().__init__(
            f"{place}: the time {text!r} {problem}.", "Give the format of the times in the log."
        )
        self.text = text
        self.time_format = time_format


class PartRepeated(BadInput):
    """A part name appears again in a log that has no views, so the parts cannot be counted."""

    def __init__(self, place: str, part: str) -> None:
        super().__init__(
            f"{place}: the part {part} appears again after other parts, and the row has no view. "
            "It may be the same part, or a new part with the same number on its tray.",
            "Say which column names the camera. Or leave out the part column to count images.",
        )
        self.part = part


class TooManyViews(BadInput):
    """So many rows of a log have the same part name that they cannot be one part."""

    def __init__(self, place: str, part: str, most: int) -> None:
        super().__init__(
            f"{place}: more than {most:,} rows have the part {part}, so this name cannot belong "
            "to a single part.",
            "Leave out the part column to count images.",
        )
        self.part = part


# Changes to a golden set


class LineDefectsNotNamed(Refused):
    """A change lets defects from the line pass, and does not name each of them."""

    def __init__(self, images: Sequence[str]) -> None:
        super().__init__(
            "These defects came from the line, and the gate would no longer require that they "
            f"are caught: {listing(images, _MOST_LISTED)}.",
            "To accept this, name each of these images. A number is not enough.",
        )
        self.images = images


class EscapesNotAccepted(Refused):
    """A change lets caught defects pass, and gives neither their names nor their number."""

    def __init__(self, images: Sequence[str], fate: str) -> None:
        super().__init__(
            f"{counted(len(images), 'more defective image')} {fate}: "
            f"{listing(images, _MOST_LISTED)}.",
            "To accept this, list each of these images, or say exactly how many there are.",
        )
        self.images = images


class NoEscapesToAccept(Refused):
    """A number of new escapes was given, but the change causes none."""

    def __init__(self, count: int | None) -> None:
        super().__init__(
            f"You gave {count} as the number of new escapes, but there are none.",
            "Try again without this number.",
        )
        self.count = count


class DropNotAccepted(Refused):
    """A change removes good images from the golden set, and does not give their number."""

    def __init__(self, images: Sequence[str]) -> None:
        super().__init__(
            f"{counted(len(images), 'good image')} that the reference passes would be dropped or "
            f"relabeled: {listing(images)}.",
            "Check that the table or folder is complete. To accept the change, give the exact "
            "number of these images.",
        )
        self.images = images


class NothingToDrop(Refused):
    """A number of good images to drop was given, but the change drops none."""

    def __init__(self, count: int | None) -> None:
        super().__init__(
            f"You gave {count} as the number of good images to drop, but no good image leaves "
            "the set.",
            "Try again without this number.",
        )
        self.count = count


# Tuning


class CannotTune(Refused):
    """The data cannot support a threshold for the chosen policy."""


class NoDefectiveItems(CannotTune):
    """A policy needs defective items, and the data has only good items."""

    def __init__(self) -> None:
        super().__init__(
            "There are no defective items.", "With good items alone, only the policy cap works."
        )


class NoGoodItemPasses(CannotTune):
    """The best threshold for a policy would reject every good item."""

    def __init__(self, policy: str) -> None:
        advice = "Allow some escapes." if policy == "no-escapes" else ""
        super().__init__("With these scores, no good item would pass.", advice)
        self.policy = policy
