"""Chooses the operator's language, and writes the page in that language."""

import io
from collections.abc import Iterable
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

from babel import Locale
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from jinja2 import Environment, FileSystemLoader, StrictUndefined

BROWSER = Path(__file__).with_name("browser")
CATALOGS = {path.stem: path for path in sorted(Path(__file__).with_name("locales").glob("*.po"))}
ENGLISH = "en"
LANGUAGES = (ENGLISH, *CATALOGS)


def chosen_language(choices: Iterable[str | None], accept_language: str) -> str:
    """Return the first choice that exists, or else the first language that the browser asks for."""
    # Browsers list their languages in the order of preference, as in "ko-KR,ko;q=0.9,en;q=0.8".
    tags = (tag.partition(";")[0].strip().lower() for tag in accept_language.split(","))
    wanted = (*choices, *(tag.partition("-")[0] for tag in tags))
    return next((each for each in wanted if each and each in LANGUAGES), ENGLISH)


def page_in(language: str) -> str:
    """Return the page's HTML. It has all sentences, so the scripts contain no text for people."""
    environment = Environment(
        loader=FileSystemLoader(BROWSER),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.i18n"],
    )
    return environment.get_template("page.html").render(
        gettext=_translations(language).gettext,
        language=language,
        languages={each: Locale(each).display_name for each in LANGUAGES},
    )


def _translations(language: str) -> NullTranslations:
    if language == ENGLISH:
        return NullTranslations()
    compiled = io.BytesIO()
    with CATALOGS[language].open("rb") as file:
        write_mo(compiled, read_po(file))
    compiled.seek(0)
    return GNUTranslations(compiled)
