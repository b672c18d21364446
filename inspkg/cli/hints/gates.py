"""Hints for errors about models, images, tables and golden sets."""

from inspkg_gates import errors
from inspkg_packager.base.errors import InspkgError

_ENCODING = "Use --encoding NAME, such as cp949 (Korean), cp932 (Japanese) or cp1252 (Western)."


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    match error:
        case (
            errors.ProviderNotInstalled()
            | errors.ProviderHasNoDevice()
            | errors.ProviderFailed()
            | errors.ProviderNotUsed()
        ):
            return "Use --provider NAME. At a station, run: inspkg station provider NAME"
        case errors.UnreadableText():
            return _ENCODING
        case errors.ErrorInGuessedText(error=original):
            return "\n".join(filter(None, (hint(original), _ENCODING)))
        case errors.NoHeader(required=[("score" | "decision") as column]):  # It is a log.
            return f"Or name the log's column: --column {column}=NAME"
        case errors.AmbiguousWord(word=word):
            return f"Use --defective {word} or --good {word}."
        case errors.UnknownWord():
            return "Use --defective WORD or --good WORD."
        case errors.NoGoodFolder():
            return "Use --good NAME."
        case errors.NoDecisionColumn(has_scores=True):
            return "Use --reject VALUE."
        case errors.UnreadableTime():
            return 'For example: --time-format "%m/%d/%Y %I:%M:%S %p"'
        case errors.PartRepeated():
            return "Use --column view=NAME, or --column part= with nothing after the = sign."
        case errors.TooManyViews():
            return "Use --column part= with nothing after the = sign."
        case errors.EscapesNotAccepted(images=images):
            return f"To give the number, add --escapes {len(images)}."
        case errors.NoEscapesToAccept():
            return "Remove --escapes."
        case errors.DropNotAccepted(images=images):
            return f"To give the number, add --drop {len(images)}."
        case errors.NothingToDrop():
            return "Remove --drop."
        case errors.NoDefectiveItems():
            return "Use --policy cap."
        case errors.NoGoodItemPasses(policy="no-escapes"):
            return "Use --escape-rate RATE."
    return None
