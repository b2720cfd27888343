from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.cluster import contingency_matrix

import franchise
from franchise.images._patches import read_patches
from franchise.images._pixels import open_image
from franchise.pipeline.staging import Readers

QUICK = {"chains": 1, "tune": 30, "draws": 10, "superpixels": 150, "quiet": True}
PAINTS = np.array([[200, 40, 40], [40, 160, 60], [50, 60, 200]])


def stripes(*paints, shape=(60, 90)):
    truth = np.broadcast_to(np.arange(shape[1]) * len(paints) // shape[1], shape)
    noise = np.random.default_rng(0).normal(0, 8, (*shape, 3))
    return np.uint8((PAINTS[list(paints)][truth] + noise).clip(0, 255)), truth


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_regions_are_connected_and_segments_are_shared(cli):
    Path("in").mkdir()
    images = {"a": stripes(0, 1, 0), "b": stripes(1, 2, shape=(700, 120))}
    for name, (pixels, _) in images.items():
        Image.fromarray(pixels).save(f"in/{name}.png")
    assert (
        cli("fit", "images", "in", "--superpixels", 150, "--chains", 2, "-o", "fit.nc").status == 0
    )
    shown = cli("show", "fit.nc").out
    assert "regions in 2 images" in shown
    assert "Two or more images share 1 of those" in shown
    assert cli("export", "fit.nc", "--format", "labels", "-o", "old").status == 0
    assert cli("predict", "fit.nc", "in/b.png", "in/a.png", "-o", "new").status == 0
    for name, (_, truth) in images.items():
        assert ari(truth.ravel(), read(f"new/{name}.png").ravel()) > 0.9
    for path in Path("old").iterdir():
        assert np.array_equal(read(path), read(f"new/{path.name}"))
    a, b = read("new/a_shared.png")[30], read("new/b_shared.png")[30]
    assert a[5] == a[85] != a[45] == b[10] != b[110]
    assert -15 < float(cli("score", "fit.nc", "in").out) < 0
    assert cli("predict", "fit.nc", "in", "-o", "in").refused("a.png", "replace")


@pytest.mark.slow
def test_threads_and_a_cluster_give_one_result_even_for_tiny_images(client):
    images = [stripes(0, 1)[0], stripes(2, 1)[0], np.zeros((1, 1)), np.ones((3, 200), bool)]
    here, there = (
        franchise.images.fit(images, shards=2, client=c, **QUICK) for c in (None, client)
    )
    assert here.tree.identical(there.tree)
    assert here.predict(images[3])["image_0"]["region"].shape == (3, 200)


def test_every_kind_of_file_gives_the_upright_picture(tmp_path):
    color = Image.fromarray(stripes(0, 1, 2)[0])
    gray, turned = color.convert("L"), Image.Exif()
    turned[0x0112] = 6
    cases = {
        "gray.png": (gray, gray, {}),
        "alpha.png": (color.convert("RGBA"), color, {}),
        "clear.png": (Image.new("LA", (4, 3)), Image.new("L", (4, 3), 255), {}),
        "deep.png": (Image.fromarray(np.asarray(gray) * np.uint16(257)), gray, {}),
        "print.tif": (color.convert("CMYK"), color, {}),
        "turned.png": (color.rotate(90, expand=True), color, {"exif": turned}),
    }
    for name, (saved, expected, how) in cases.items():
        saved.save(tmp_path / name, **how)
        assert np.array_equal(open_image(name, tmp_path / name), expected.convert("RGB")), name


def test_broken_and_huge_images_are_refused_by_name(cli):
    Image.fromarray(stripes(0, 1)[0]).save("whole.png")
    Path("cut.png").write_bytes(Path("whole.png").read_bytes()[:2000])
    Path("text.jpg").write_text("not a picture")
    Path("huge.ppm").write_bytes(b"P6 13000 13000 255 ")
    for name, cause in [
        ("cut.png", "cut short"),
        ("text.jpg", "not an image"),
        ("huge.ppm", "pixels"),
    ]:
        assert cli("fit", "images", "whole.png", name, "-o", "fit.nc").refused(name, cause)


@pytest.mark.slow
def test_images_of_one_name_get_labels_of_their_own(tmp_path):
    for name in ("a.png", "A.jpg", "a_shared.png"):
        Image.fromarray(stripes(0, 1)[0]).save(tmp_path / name)
    with pytest.warns(franchise.InputWarning, match="another image has its name"):
        franchise.images.fit(tmp_path, **QUICK).export("labels", tmp_path / "out")
    assert len({path.name.lower() for path in (tmp_path / "out").iterdir()}) == 9


@pytest.mark.slow
def test_words_part_two_textures_of_one_mean_color():
    rows, columns = np.indices((90, 120))
    truth = columns >= 60
    pixels = np.uint8(128 + 20 * np.sin(np.where(truth, rows, columns) * 1.5))

    def found(**options):
        fit = franchise.images.fit(pixels, **QUICK | {"chains": 16} | options)
        return ari(truth.ravel(), fit.predict(pixels)["image_0"]["region"].values.ravel())

    assert found() > 0.8 > 0.3 > found(words=False)


def test_one_image_is_not_said_to_share_segments():
    shown = str(franchise.images.fit(stripes(0, 1)[0], **QUICK))
    assert "regions in 1 image" in shown
    assert "images share" not in shown


def superpixels_of(pixels):
    settings = {"superpixels": 600, "words": True}
    return read_patches(np.uint8(pixels), None, settings, Readers())["image_0"].superpixel


def test_no_superpixel_lies_across_a_sharp_edge():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=(4, 5)).repeat(32, 0).repeat(32, 1)
    pixels = rng.normal(50 + 150 * np.eye(3)[truth], 12).clip(0, 255)
    shared = contingency_matrix(truth.ravel(), superpixels_of(pixels).ravel())
    assert shared.max(0).sum() > 0.997 * truth.size


@pytest.mark.parametrize("width", [1, 2, 3, 4, 6])
def test_fine_stripes_and_checks_are_cut_into_about_as_many_superpixels_as_asked(width):
    rows, columns = np.indices((200, 200)) // width
    for pattern in (rows, rows + columns):
        assert 300 < superpixels_of(pattern % 2 * 255).max() < 1200


def features_of(truth, channels=12):
    rng = np.random.default_rng(0)
    return 500 + rng.normal(size=(3, channels))[truth] + rng.normal(size=(*truth.shape, channels))


@pytest.mark.slow
def test_features_by_pixel_or_by_patch_find_what_the_picture_does_not_show(cli):
    Path("own").mkdir()
    for name, step in (("a", 1), ("b", 4)):
        Image.fromarray(stripes(0)[0]).save(f"{name}.png")
        np.save(f"own/{name}.npy", features_of((truth := stripes(0, 1, 2)[1])[::step, ::step]))
    options = "--superpixels=150", "--chains=2", "--features=own"
    assert cli("fit", "images", "a.png", "b.png", *options, "-o", "fit.nc").status == 0
    assert cli("predict", "fit.nc", "b.png", "a.png", "--features=own", "-o", "new").status == 0
    assert min(ari(truth.ravel(), read(f"new/{name}.png").ravel()) for name in "ab") > 0.75
    assert -15 < float(cli("score", "fit.nc", "a.png").out) < 0
    assert cli("predict", "fit.nc", "a.png", "-o", "x").refused("need theirs")
    np.save("few.npy", features_of(truth, 5))
    ran = cli("predict", "fit.nc", "a.png", "--features=few.npy", "-o", "x")
    assert ran.refused("a: ", "5 channels", "12")


@pytest.mark.parametrize(
    ("features", "words"),
    [
        (np.ones((90, 60, 2)), r"image_0: .*\(60, 90\).*\(90, 60, 2\)"),
        (np.ones((59, 90)), r"\(60, 90\).*\(59, 90\)"),
        (np.ones((4, 60, 90)), r"\(4, 60, 90\)"),
        (np.full((6, 9), np.nan), "finite"),
        (np.ones((6, 9)), "the same in every"),
        ([np.ones((6, 9))] * 2, "2 arrays for 1 image"),
        ({"other": np.ones((6, 9))}, "none for .?image_0"),
        ("none.npy", "none.npy: cannot be read"),
    ],
)
def test_features_that_do_not_suit_their_image_are_refused(features, words):
    with pytest.raises(franchise.InputError, match=words):
        franchise.images.fit(stripes(0, 1)[0], features=features, **QUICK)
