import json
import shutil
from functools import partial

import numpy as np
import pytest
from scipy.io import savemat

from service import samples
from service.search.offline import OfflineSearch
from training import datasets
from training.datasets import cuhk_sysu, mot, prw
from training.datasets.records import LabelError, Person
from training.evaluation.protocols import Variant, evaluate

SERVE = partial(OfflineSearch, None)

BLUE = [(616, 276, 42, 118), (501, 253, 51, 106), (400, 236, 32, 92)]  # in the first three frames
OTHER = (200, 150, 30, 80)


def put_frames(folder, names):
    folder.mkdir(parents=True)
    for name, frame in zip(names, samples.SCENES, strict=False):
        shutil.copy(frame, folder / f"{name}.jpg")


def cells(values):
    column = np.empty((len(values), 1), object)
    for row, value in enumerate(values):
        column[row, 0] = value
    return column


def structs(fields, rows):
    return np.array([rows], [(field, object) for field in fields.split()])


@pytest.fixture
def prw_root(tmp_path):
    names = ["c1s1_000001", "c1s1_000002", "c2s1_000003", "c3s1_000004"]
    put_frames(tmp_path / "frames", names)
    (tmp_path / "annotations").mkdir()
    labels = [[(7, *box), (-2, *OTHER)] for box in BLUE] + [[(932, -3.5, 10, 40, 90)]]
    for name, key, rows in zip(names, [*prw.BOX_KEYS, "box_new"], labels, strict=True):
        savemat(tmp_path / f"annotations/{name}.jpg.mat", {key: np.array(rows)})
    savemat(tmp_path / "frame_test.mat", {"img_index_test": cells(names[:3])})
    savemat(tmp_path / "frame_train.mat", {"img_index_train": cells(names[3:])})
    (tmp_path / "query_info.txt").write_bytes(b"7 616.2 276 42 118 c1s1_000001\r\n")
    return tmp_path


@pytest.fixture
def sysu_root(tmp_path):
    put_frames(tmp_path / "Image/SSM", "abcd")
    (folder := tmp_path / "annotation/test/train_test").mkdir(parents=True)
    tiny = np.array([[200, 100, 100, 200]], np.uint8)  # its corner does not fit its type
    boxes = [[np.array([box]), np.array([OTHER])] for box in BLUE] + [[tiny, tiny * 0]]
    images = [
        (f"{name}.jpg", 2, structs("idlocate ishard", [(box, 0) for box in pair]))
        for name, pair in zip("abcd", boxes, strict=True)
    ]
    savemat(tmp_path / "annotation/Images.mat", {"Img": structs("imname nAppear box", images)})
    savemat(tmp_path / "annotation/pool.mat", {"pool": cells(["a.jpg", "b.jpg", "c.jpg"])})
    seen = structs("imname idlocate ishard", [("d.jpg", tiny, 0)])
    savemat(
        folder / "Train.mat", {"Train": cells([structs("idname nAppear scene", [("p1", 1, seen)])])}
    )
    query = structs("imname idlocate ishard idname", [("a.jpg", boxes[0][0], 0, "p7")])
    gallery = structs(
        "imname idlocate ishard", [("b.jpg", boxes[1][0], 0), ("c.jpg", np.empty((1, 0)), 0)]
    )
    savemat(folder / "TestG50.mat", {"TestG50": structs("Query Gallery", [(query, gallery)])})
    return tmp_path


def test_prw(prw_root, engine):
    assert datasets.load("prw", prw_root).scenes[0].people == [Person((0, 10, 40, 100), "932")]
    galleries = [prw.load_test(prw_root, cross)[1][0].gallery for cross in (False, True)]
    assert [len(gallery) for gallery in galleries] == [2, 1]
    for variant in (Variant(), Variant(cross_camera=True, true_boxes=True, crop_queries=True)):
        assert evaluate(engine, SERVE, "prw", prw_root, variant)["mAP"] == 100


def test_cuhk_sysu(sysu_root, engine):
    (scene,) = datasets.load("cuhk-sysu", sysu_root).scenes
    assert scene.people == [Person((200, 100, 300, 300), "0")]
    (query,) = cuhk_sysu.load_queries(sysu_root, 50)
    assert [box for _, box in query.gallery] == [(501, 253, 552, 359), None]
    assert (
        evaluate(engine, SERVE, "cuhk-sysu", sysu_root, Variant(50, true_boxes=True))["top-5"]
        == 100
    )


@pytest.mark.parametrize(("name", "queries"), [("PETS09-S2L1", 84), ("MOT16-09", 46)])
def test_the_footage_protocol_has_its_known_queries(footage, name, queries):
    assert len(mot.load_test(footage / name)[1]) == queries


def test_mot_rows(tmp_path):
    put_frames(tmp_path / "img1", ["000001"])
    (tmp_path / "gt").mkdir()
    rows = "1,4,10,10,30,80,1,1,0.9\r\n\r\n1,5,50,10,30,80,1,1,0.1\r\n1,6,90,10,30,80,0,3,1\r\n"
    (tmp_path / "gt/gt.txt").write_text(rows, encoding="utf-8-sig")
    (scene,) = datasets.load("mot", tmp_path).scenes
    assert [person.box for person in scene.people] == [(10, 10, 40, 90)]
    assert scene.ignored == [(50, 10, 80, 90)]
    (tmp_path / "gt/gt.txt").write_text(rows + "1,7,ten,10,30,80")
    with pytest.raises(LabelError, match=r"gt\.txt, line 5"):
        datasets.load("mot", tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "\ufeff1,7,10.5,20,30,80,1,1,0.5\r\n\r\n",
        "1;7;10,5;20;30;80;1;1;0,5\n;;;;;;;;\n",
        "1\t7\t10.5\t20\t30\t80\t1\t1\t0.5",
        '"1","7","10.5","20","30","80","1","1","0.5",,',
    ],
)
def test_mot_rows_as_spreadsheets_save_them(tmp_path, line):
    put_frames(tmp_path / "site/img1", ["000001"])
    (labels := tmp_path / "site/gt/gt.txt").parent.mkdir()
    labels.write_bytes(line.encode())
    (scene,) = mot.load(tmp_path).scenes
    assert scene.people == [Person((10.5, 20, 40.5, 100), "site/7", 0.5)]
    labels.write_bytes(line.replace("20", "nan").encode())
    with pytest.raises(LabelError, match="line 1: a number is not finite"):
        mot.load(tmp_path)


def test_names_in_another_encoding_are_not_merged(tmp_path):
    (tmp_path / "labels.json").write_text('{"person_id": "Müller"}', "cp1252")
    with pytest.raises(LabelError, match="not saved as UTF-8"):
        datasets.load("coco", tmp_path / "labels.json")


def test_folders_of_crops(tmp_path):
    put_frames(tmp_path / "anna/door", ["one"])
    (tmp_path / "anna/._one.jpg").write_text("left by a desktop")
    (crop,) = datasets.load("folders", tmp_path).crops
    assert (crop.identity, crop.camera) == ("anna", "door")
    (tmp_path / "anna/cut.jpg").write_bytes(samples.SCENES[0].read_bytes()[:9000])
    with pytest.raises(LabelError, match=r"cut\.jpg: cannot be read"):
        datasets.load("folders", tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [900, 0, 10, 10]}, r"0\.jpg: the box .* lies outside the 768x576 image"),
        ({"bbox": [9, 9, 0, 10]}, r"0\.jpg: the box .* has no area"),
        ({"bbox": [1, 2, 3]}, r"labels\.json: annotations\.0\.bbox"),
        ({"image_id": 99}, r"labels\.json: annotations\.0: no image has id 99"),
    ],
)
def test_a_bad_label_is_named(site, change, message):
    labels = json.loads((site / "labels.json").read_text())
    labels["annotations"][0] |= change
    (site / "labels.json").write_text(json.dumps(labels))
    with pytest.raises(LabelError, match=message):
        datasets.load("coco", site / "labels.json")
