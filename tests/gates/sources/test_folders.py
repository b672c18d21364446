"""Labeled folders, in the layouts of plants and public datasets."""

from pathlib import Path

import pytest

from inspkg import BadInput
from inspkg_gates.sources.reader import read_source
from inspkg_gates.tables.vocabulary import Vocabulary

pytestmark = pytest.mark.usefixtures("own_folder")


def folder(names):
    for name in names.split():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).touch()


def listed(path="set", use="evaluation", **words):
    """Each image with its label, and with its masks."""
    return {
        item.sample.image: " ".join([item.sample.label, *(mask.name for mask in item.masks)])
        for item in read_source(Path(path), Vocabulary(**words), use=use).items
    }


def test_clutter_is_skipped_and_documents_are_named():
    folder("OK/1.png crack/2.BMP NG/dent/3.png crack/._2.png .thumbs/4.png OK/Thumbs.db")
    folder("OK/desktop.ini notes.docx OK/5.ima")
    source = read_source(Path("set"), Vocabulary())
    assert [(i.sample.image, i.sample.label, i.sample.defect) for i in source.items] == [
        ("NG/dent/3.png", "defective", "dent"),
        ("OK/1.png", "good", None),
        ("OK/5.ima", "good", None),
        ("crack/2.BMP", "defective", "crack"),
    ]
    assert source.finder.unused(source.documents) == [Path("set/notes.docx").absolute()]


LAYOUTS = {
    "MVTec AD": (
        "train/good/0.png test/good/0.png test/cut/0.png ground_truth/cut/0_mask.png license.txt",
        {"test/cut/0.png": "defective 0_mask.png", "test/good/0.png": "good"},
    ),
    "MVTec AD 2": (
        "train/good/1.png validation/good/1.png test_private/1.png test_public/good/1.png "
        "test_public/bad/1.png test_public/ground_truth/bad/1_mask.png",
        {"test_public/bad/1.png": "defective 1_mask.png", "test_public/good/1.png": "good"},
    ),
    "LOCO": (
        "test/good/7.png test/logical/7.png ground_truth/logical/7/0.png "
        "ground_truth/logical/7/1.png",
        {"test/good/7.png": "good", "test/logical/7.png": "defective 0.png 1.png"},
    ),
    "anomalib": (
        "normal/1.jpg normal_test/1.jpg abnormal/1.jpg mask/1.bmp",
        {"abnormal/1.jpg": "defective 1.bmp", "normal_test/1.jpg": "good"},
    ),
    "masks for each split": (
        "images/train/ok/1.png images/val/ok/1.png images/val/cut/1.png masks/train/cut/1.png "
        "masks/val/cut/1.tif",
        {"images/val/cut/1.png": "defective 1.tif", "images/val/ok/1.png": "good"},
    ),
    "splits below labels": (
        "ok/train/1.png ok/test/2.png cut/test/1.png",
        {"cut/test/1.png": "defective", "ok/test/2.png": "good"},
    ),
    "lots above labels": (
        "0301/OK/1.png 0301/cut/1.png 0302/cam1/NG/1.png",
        {"0301/OK/1.png": "good", "0301/cut/1.png": "defective", "0302/cam1/NG/1.png": "defective"},
    ),
    "masks beside images": (
        "ok/1.png cut/1.png cut/1_GT.png",
        {"cut/1.png": "defective 1_GT.png", "ok/1.png": "good"},
    ),
    "masks inside a defect": (
        "ok/1.png cut/images/1.png cut/Masks/1.bmp",
        {"cut/images/1.png": "defective 1.bmp", "ok/1.png": "good"},
    ),
    "masks beside a defect": (
        "ok/1.png cut/1.png cut_masks/1.bmp",
        {"cut/1.png": "defective 1.bmp", "ok/1.png": "good"},
    ),
}


@pytest.mark.parametrize(("names", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_gives_its_test_images_with_their_masks(names, expected):
    folder(names)
    assert listed() == expected
    assert listed(defective=["ground_truth", "mask", "masks"]) == expected


def test_the_use_chooses_the_split():
    folder("train/ok/1.png val/ok/2.png test/ok/3.png test/cut/3.png ground_truth/cut/3.png")
    assert list(listed(use="training")) == ["train/ok/1.png"]
    assert "test/cut/3.png" in listed(use="tuning")  # Only good images cannot tune.
    folder("val/cut/3.png")
    assert listed(use="tuning") == {"val/cut/3.png": "defective", "val/ok/2.png": "good"}
    assert listed("set/test") == {"cut/3.png": "defective 3.png", "ok/3.png": "good"}


def test_visa_is_read_from_its_table_or_from_a_products_folder():
    normal, anomaly = "pcb/Data/Images/Normal", "pcb/Data/Images/Anomaly"
    folder(f"{normal}/1.JPG {normal}/2.JPG {anomaly}/1.JPG pcb/Data/Masks/Anomaly/1.png")
    folder("split_csv/1cls.csv")
    Path("set/split_csv/1cls.csv").write_text(
        f"object,split,label,image,mask\npcb,train,normal,{normal}/1.JPG,\n"
        f"pcb,test,anomaly,{anomaly}/1.JPG,pcb/Data/Masks/Anomaly/1.png\n"
        f"pcb,test,normal,{normal}/2.JPG,\n"
    )
    for source in ("set/split_csv/1cls.csv", "set/pcb"):
        assert list(listed(source).values()) == ["defective 1.png", "good"]
        assert [Path(name).name for name in listed(source, use="training")] == ["1.JPG"]


@pytest.mark.parametrize(
    "name",
    [
        *("unknown", "Unlabeled", "to_review", "未分類", "NotLabeled", "no_defect", "defect-free"),
        *("good_old", "1", "masks", "lot/ok", "false_rejects", "solder_mask", "labels", "."),
        *("no_label", "un-labeled", "to_check", "unreviewed", "未分類画像", "good/Unlabeled"),
        *("NG/unsorted", "hold", "thumbnails"),
        *("nodefects", "OK品", "良品サンプル", "train/good", "segmentation"),
    ],
)
def test_a_folder_whose_label_is_in_doubt_is_refused(name):
    folder(f"good/1.png {name}/2.png")
    with pytest.raises(BadInput, match=r"2\.png"):
        listed()


@pytest.mark.parametrize(
    "name",
    ["no_cap", "broken large", "찍힘", "other", "label_misprint", "不良品サンプル", "unsoldered"],
)
def test_any_other_name_is_a_defect(name):
    folder("good/1.png")
    Path("set", name).mkdir()
    Path("set", name, "2.png").touch()
    assert listed()[f"{name}/2.png"] == "defective"


@pytest.mark.parametrize(
    ("names", "cause"),
    [("lot1/OK/1.png lot2/2.png", "2.png has no label"), ("cap/test/good/1.png", "one product")],
)
def test_folders_above_the_labels_are_no_defects(names, cause):
    folder(names)
    with pytest.raises(BadInput, match=cause):
        listed()


def test_a_mask_that_fits_two_images_is_refused():
    folder("good/1.png cut/1.png dent/1.png masks/1.png")
    with pytest.raises(BadInput, match="each of these images"):
        listed()
