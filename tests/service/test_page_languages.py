"""The catalogs of the operator's page."""

import json
import re

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from inspkg.line.service.page.languages import BROWSER, CATALOGS, chosen_language, page_in
from inspkg.line.service.page.review import queue
from inspkg.line.service.page.switches import StationChanged
from inspkg_packager.base.locks import LockHeld
from inspkg_packager.station import errors


def placeholders(text):
    return sorted(re.findall(r"\{.*?\}", text))


@pytest.mark.parametrize("language", ["de", "ja", "ko"])
def test_a_catalog_is_complete_and_keeps_its_placeholders(language):
    english = {found[2] for found in extract_from_dir(BROWSER, [("**.html", "jinja2")])}
    catalog = read_po(CATALOGS[language].read_text(encoding="utf-8").splitlines())
    messages = [message for message in catalog if message.id]
    assert {message.id for message in messages} == english
    for message in messages:
        assert message.string and not message.fuzzy, message.id
        assert placeholders(message.string) == placeholders(message.id)
    assert "An AI model made" in catalog.header_comment
    assert catalog["READY"].string != "READY"
    assert catalog["Roll back"].string in page_in(language)


def test_the_scripts_and_the_sentences_agree():
    sentences = json.loads(re.search(r'id="sentences">(.*?)</script>', page_in("en"), re.DOTALL)[1])
    scripts = "".join(path.read_text(encoding="utf-8") for path in BROWSER.glob("*.js"))
    assert set(re.findall(r'say\("(\w+)"', scripts)) <= sentences.keys()
    error_types = {*vars(errors), *vars(queue), StationChanged.__name__, LockHeld.__name__}
    assert [key for key in sentences if f'"{key}"' not in scripts and key not in error_types] == []


@pytest.mark.parametrize(
    ("choice", "browser", "language"),
    [
        (None, "fr-CH, ja-JP;q=0.9, en;q=0.8", "ja"),
        ("en", "ko", "en"),
        ("../de", "KO-kr", "ko"),
        (None, "", "en"),
    ],
)
def test_a_choice_comes_before_the_browsers_language(choice, browser, language):
    assert chosen_language([choice], browser) == language
