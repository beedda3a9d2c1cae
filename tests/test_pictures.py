"""Products with pictures."""

import base64
import io
import json
import shutil
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw

import querybag
from benchmarks.serving import serving
from querybag import EncoderError, InputError
from querybag.encoders import pictures
from tests import shop
from tests.test_tuning import without_torch

COLOURS, SHAPES = ["red", "green", "blue", "yellow", "purple", "black"], ["ball", "box", "cone"]


def drawing(colour, shape, number=0):
    picture = Image.new("RGB", (60, 80), "white")
    pen, left, top = ImageDraw.Draw(picture), 4 + 3 * number, 10 + 2 * number
    if shape == "cone":
        pen.polygon([(30, top), (left, 66), (60 - left, 66)], colour)
    else:
        (pen.ellipse if shape == "ball" else pen.rectangle)([left, top, 60 - left, 80 - top], colour)
    return picture


def encoded(picture, kind="PNG", **options):
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


# The text of number 0 names no colour.
CATALOG = [
    {
        "id": f"{colour}-{shape}-{n}",
        "title": f"{colour * bool(n)} {shape}",
        "image": f"photos/{colour}-{shape}-{n}.png",
        "price": n,
    }
    for colour, shape, n in product(COLOURS, SHAPES, range(4))
]
FAULTY = [
    {"id": name, "title": f"{name} teapot", "image": image}
    for name, image in {
        "missing": "photos/none.png",
        "broken": "photos/broken.png",
        "remote": "https://shop.example/a.png",
    }.items()
]
BARE = {"price": {"lte": 0}}


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("studio") / "photos").mkdir()
    for row in CATALOG:
        colour, shape, number = row["id"].split("-")
        drawing(colour, shape, int(number)).save(folder.parent / row["image"])
    (folder / "broken.png").write_bytes(encoded(drawing("red", "box"))[:90])
    return shop.write_csv(folder.parent / "catalog.csv", CATALOG + FAULTY).parent


@pytest.fixture(scope="module")
def seeing(studio, config):
    return querybag.build(studio / "index", studio / "catalog.csv", config=config)


@pytest.fixture
def copy(seeing, studio, tmp_path):
    return shutil.copytree(studio / "index", tmp_path / "copy")


def found_by_colour(index):
    firsts = [
        index.search(f"{colour} {shape}", filter=BARE).hits[0].id == f"{colour}-{shape}-0"
        for colour, shape in product(COLOURS, SHAPES)
    ]
    return np.mean(firsts)


def test_a_picture_tells_what_the_text_does_not(seeing, build, studio):
    assert found_by_colour(seeing) > 0.9
    blind = build(studio / "catalog.csv", pictures=False)
    assert found_by_colour(blind) < 0.3
    with pytest.raises(InputError, match="without pictures"):
        blind.search(image=studio / CATALOG[0]["image"])


def test_a_missing_or_broken_picture_is_counted_and_its_product_found(seeing):
    (report,) = [own for own in seeing.training.inputs if own.kind == "pictures"]
    assert (report.rows, report.used, [problem.rows for problem in report.skipped]) == (75, 72, [2, 1])
    assert set(shop.ids(seeing.search("teapot", 3))) == {"missing", "broken", "remote"}


def test_search_by_picture_with_a_filter_and_with_words(seeing):
    photo = encoded(drawing("blue", "cone", 5).resize((600, 800)), "JPEG")
    assert seeing.search(image=photo).hits[0].id.startswith("blue-cone")
    assert shop.ids(seeing.search(image=photo, filter=BARE, k=1)) == ["blue-cone-0"]
    assert sum(id_.startswith("blue-box") for id_ in shop.ids(seeing.search("box", image=photo))) >= 2


def test_similar_leaves_out_the_document_and_hidden_ones(copy):
    index = querybag.open(copy)
    assert set(shop.ids(index.similar("green-ball-3", 2))) == {"green-ball-1", "green-ball-2"}
    index.set_rules({"rule": [{"hide": ["green-ball-1"]}]})
    assert not {"green-ball-3", "green-ball-1"} & set(shop.ids(index.similar("green-ball-3", 100)))
    assert shop.ids(index.similar("green-ball-3", 4))[2:] == shop.ids(index.similar("green-ball-3", 2, 2))
    with pytest.raises(InputError, match="No document has the id"):
        index.similar("nothing")


def test_similar_needs_no_pictures_and_passes_over_variants(build):
    catalog = [row | {"group": row["id"].rpartition("-")[0]} for row in shop.CATALOG[:36]]
    index, own = build(catalog), shop.id_of("cordless drill", "red", "Ryobi")
    assert all("drill" in id_ and "red" not in id_ for id_ in shop.ids(index.similar(own, 5)))
    assert "cordless-drill-red-makita" in shop.ids(index.similar(own, 17, collapse=False))


def test_upserts_and_searches_by_picture_need_no_pytorch(copy, studio):
    drawing("green", "cone", 4).save(studio / "photos" / "new.png")
    program = (
        "index = querybag.open(sys.argv[1])\n"
        "print(index.upsert({'id': 'new', 'title': 'cone', 'image': 'photos/new.png', 'price': -1}).unread_pictures)\n"
        "print('new' in [hit.id for hit in index.search(image=sys.argv[2], k=5).hits])"
    )
    assert without_torch(program, copy, studio / "photos" / "new.png").stdout.split() == ["0", "True"]
    assert querybag.open(copy).upsert({"id": "new", "price": 7}).embedded == 0


def test_an_upsert_reads_no_file_outside_the_pictures_folder(copy, tmp_path):
    drawing("green", "cone").save(tmp_path / "private.png")
    index = querybag.open(copy)
    rows = [{"id": "out", "title": "hat", "image": str(tmp_path / "private.png")}, {"id": "none", "title": "hat"}]
    assert index.upsert(rows).unread_pictures == 1
    assert index.similar("out").hits[0].score > 0.999


def test_a_rebuild_looks_only_at_changed_files(copy, studio, config, monkeypatch, tmp_path):
    moved, looked, features = (
        shutil.copytree(studio / "photos", tmp_path / "photos"),
        [],
        pictures.PictureEncoder.features,
    )
    drawing("orange", "box").save(moved / "red-box-0.png")
    monkeypatch.setattr(
        pictures.PictureEncoder, "features", lambda self, data: looked.append(data) or features(self, data)
    )
    querybag.build(copy, CATALOG, config=config, pictures=tmp_path)
    assert sorted(looked) == sorted((moved / name).read_bytes() for name in ("red-box-0.png", "broken.png"))


def test_a_relisted_product_inherits_its_clicks(copy, studio, config):
    relisted = [row | {"id": "relisted"} if row["id"] == "red-box-0" else row for row in CATALOG]
    index = querybag.build(copy, relisted, config=config, pictures=studio)
    index.train(clicks=[{"query": "present", "id": "red-box-0"}])
    assert "relisted" in index.bag("present").documents


def test_without_the_extra_the_text_is_built_and_the_pictures_are_counted(studio, encoder_folder, tmp_path):
    program = "print(querybag.build(*sys.argv[1:3], encoder=sys.argv[3]).training.inputs[-1].skipped[-1])"
    assert "finetune extra', rows=73" in without_torch(program, tmp_path, studio / "catalog.csv", encoder_folder).stdout


def test_resnet_with_its_last_layer_tuned(build, studio):
    stages = []
    settings = {"encoder": "microsoft/resnet-50", "tuned_layers": 1, "size": 64}
    index = build(
        studio / "catalog.csv", pictures=settings, progress=lambda stage, done, _: stages.append((stage, done))
    )
    assert stages.index(("Tuning the picture encoder", 0)) < len(stages) - stages[::-1].index(("Embedding pictures", 0))
    assert found_by_colour(index) > 0.9


def test_a_clip_by_its_folder(build, studio, tmp_path):
    from transformers import CLIPConfig, CLIPModel

    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = CLIPConfig(text_config=small, vision_config=small | {"image_size": 32, "patch_size": 8}, projection_dim=24)
    CLIPModel(config).save_pretrained(tmp_path / "clip")
    index = build(studio / "catalog.csv", pictures={"encoder": tmp_path / "clip"})
    assert index._searcher().snapshot.encoder._pictures.widths[:2] == [24, 32]
    assert index.search(image=encoded(drawing("purple", "box"))).hits[0].id.startswith("purple")


def test_vectors_in_place_of_pictures(build):
    vectors = {row["id"]: np.eye(6)[COLOURS.index(row["id"].split("-")[0])] for row in CATALOG}
    index = build(CATALOG, picture_vectors=vectors)
    assert found_by_colour(index) > 0.9
    index.upsert({"id": "blue-box-0", "title": "crate", "price": 0})
    assert "blue-box-0" in shop.ids(index.search(image=np.eye(6)[2].tolist(), filter=BARE, k=3))
    with pytest.raises(InputError, match="vector of 6 numbers"):
        index.search(image=encoded(drawing("red", "box")))


def test_bad_pictures_and_settings_are_explained(seeing, build, studio):
    huge = encoded(Image.new("1", (9000, 9000)))
    for image, message in (
        (b"<svg/>", "not one of"),
        (huge, "Scale it down"),
        (studio / "no.png", "cannot read"),
        ({}, "give a"),
    ):
        with pytest.raises(InputError, match=message):
            seeing.search(image=image)
    with pytest.raises(InputError, match="is a file in"):
        build(CATALOG, pictures=studio / "photos")
    with pytest.raises(EncoderError, match="not a model of pictures"):
        build(studio / "catalog.csv", pictures={"encoder": "sentence-transformers/all-MiniLM-L6-v2"})


def test_a_picture_is_turned_upright_and_put_on_white():
    upright, exif = drawing("red", "cone"), Image.Exif()
    exif[0x0112] = 6
    turned = encoded(upright.transpose(Image.Transpose.ROTATE_90), exif=exif)
    assert np.array_equal(pictures.pixels_of(turned, 40), pictures.pixels_of(encoded(upright), 40))
    assert (pictures.pixels_of(encoded(Image.new("RGBA", (3000, 1))), 40) == 255).all()


def test_the_command_line_and_the_service(seeing, studio, command):
    file = studio / "photos" / "red-cone-2.png"
    said = json.loads(command("search", studio / "index", "--image", file, "--json").stdout)
    assert [hit["id"] for hit in said["hits"]] == shop.ids(seeing.search(image=file))
    assert "red-cone-1" in command("similar", studio / "index", "red-cone-2").stdout
    with serving(studio / "index", "--workers", 1) as service, service.client() as client:
        assert (
            client.post("/search", json={"image": base64.b64encode(file.read_bytes()).decode()}).json()["hits"]
            == said["hits"]
        )
        assert client.post("/search", json={"image": str(file)}).status_code in (400, 422)  # never a path
        hits = client.post("/similar", json={"id": "red-cone-2", "k": 3}).json()["hits"]
        assert [hit["id"] for hit in hits] == shop.ids(seeing.similar("red-cone-2", 3))
