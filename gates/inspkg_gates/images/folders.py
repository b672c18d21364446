"""Lists the files in a folder. Any file that may show a part counts, so that it gets a result."""

import os
from dataclasses import dataclass
from pathlib import Path

from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.text import counted, listing

_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
_CLUTTER |= {"thumbs.db", "ehthumbs.db", "desktop.ini"}
# Labels, logs, settings and notes. No camera saves a picture under such a name.
_DOCUMENTS = {
    *(".txt", ".log", ".md", ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".docx", ".pptx", ".pdf"),
    *(".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".names", ".cache"),
    *(".html", ".htm", ".svg", ".lnk", ".url", ".py", ".ipynb", ".bat", ".sh", ".ps1"),
    *(".onnx", ".inspkg", ".sha256", ".md5"),
}
_DOCUMENT_NAMES = {"readme", "license", "obj.data"}
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


@dataclass(frozen=True)
class FolderFiles:
    """The files in a folder and its subfolders, sorted by path."""

    images: list[Path]  # Formats that inspkg cannot read count too. They give ERROR.
    documents: list[Path]


def is_clutter(name: str) -> bool:
    """Return whether a file or folder was added by an operating system or an editor."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def files_under(folder: Path) -> list[Path]:
    """Return all files in a folder and its subfolders except clutter, sorted by path."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not is_clutter(name)]
        found += [Path(parent, name) for name in files if not is_clutter(name)]
    return in_name_order(found)


def images_under(folder: Path) -> FolderFiles:
    """Divide the files in a folder and its subfolders into images and documents."""
    found = FolderFiles(images=[], documents=[])
    for path in files_under(folder):
        (found.documents if is_document(path) else found.images).append(path)
    return found


def not_images(documents: list[Path]) -> str:
    """Return a sentence that names the documents that were left out."""
    names = listing((path.name for path in documents), 5)
    return f"Left out {counted(len(documents), 'file')} with text or other data: {names}."


def is_document(path: Path) -> bool:
    """Return whether a file cannot be a picture of a part."""
    if not path.is_file():  # A broken link may have been a part. Reading a pipe would never end.
        return path.exists()
    if path.suffix.lower() not in _DOCUMENTS and path.name.lower() not in _DOCUMENT_NAMES:
        return False
    with path.open("rb") as file:
        return not file.read(4).startswith(_SIGNATURES)


def _raise(error: OSError) -> None:
    raise error
