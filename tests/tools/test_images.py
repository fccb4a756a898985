"""Images against Pillow, through a model that returns its input."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

BILINEAR = Image.Resampling.BILINEAR
MEAN = np.array([0.485, 0.456, 0.406])
STD = np.array([0.229, 0.224, 0.225])


def noise(height=45, width=70):
    return Image.fromarray(np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8))


def planes(image):
    return np.asarray(image.convert("RGB")).transpose(2, 0, 1)[None]


@pytest.fixture
def echo(model):
    def of_shape(shape="1, 3, 14, 14", element="float"):
        return model(f"({element}[{shape}] x) => ({element}[{shape}] y) {{ y = Identity(x) }}")

    return of_shape


def results(infer, *arguments):
    """Each sample's output, by its file's name."""
    return {
        Path(line["sample"]).name: np.reshape(line["outputs"][0]["values"], line["outputs"][0]["shape"])
        for line in infer.lines(*arguments, "--values")
    }


def test_formats_and_modes(infer, echo):
    Path("in").mkdir()
    for name in [
        "RGB.jpg",
        "L.JPEG",
        "CMYK.jpg",
        "RGB.png",
        "RGBA.png",
        "P.png",
        "LA.png",
        "1.png",
        "RGB.bmp",
        "P.bmp",
        *["P.gif", "L.gif", "RGB.webp", "RGBA.webp"],
        *[f"{mode}.tif" for mode in ["RGB", "RGBA", "L", "P", "1", "CMYK"]],
    ]:
        noise().convert(name.split(".")[0]).save(f"in/{name}")
    noise().save("in/colour.ppm")
    noise().convert("L").save("in/grey.pgm")
    noise().save("in/progressive.jpg", progressive=True)
    noise().save("in/misnamed.png", format="JPEG")
    noise(5, 3).save("in/small.png")
    noise().save("in/photo.jfif", format="JPEG")
    noise().save("in/no extension", format="PNG")
    noise().save("in/lzw.tiff", compression="tiff_lzw")
    for extension in ["gif", "webp"]:
        noise().save(f"in/animated.{extension}", save_all=True, append_images=[noise().rotate(90)])
    Image.merge("RGBA", [*noise().split(), noise().split()[0]]).save("in/translucent.tif")
    outputs = results(infer, echo(), "in")
    assert len(outputs) == 31
    for name, output in outputs.items():
        expected = planes(Image.open(f"in/{name}").convert("RGB").resize((14, 14), BILINEAR))
        assert_allclose(output, expected, rtol=0, atol=int(name.startswith("CMYK")), err_msg=name)


def test_other_depths(infer, echo):
    Path("in").mkdir()
    grey = noise(14, 14).convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    deep.save("in/deep.png")
    deep.save("in/deep.pgm")
    Path("in/text.pgm").write_text("P2\n# a comment\n14 14\n510\n" + " ".join(str(2 * int(x)) for x in np.ravel(grey)))
    outputs = results(infer, echo(), "in")
    assert len(outputs) == 3
    for name, output in outputs.items():
        assert_array_equal(output, planes(grey), name)


def test_sixteen_bits_are_kept(infer, echo):
    Path("in").mkdir()
    deep = np.random.default_rng(2).integers(0, 2**16, (20, 35, 3), np.uint16)
    Image.fromarray(deep[..., 0]).save("in/grey.png")
    Image.fromarray(deep[..., 0]).save("in/grey.pgm")
    tifffile.imwrite("in/grey.tif", ~deep[..., 0], photometric="miniswhite")
    tifffile.imwrite("in/strips.tif", deep, rowsperstrip=7, byteorder=">")
    tifffile.imwrite("in/tiles.tif", deep, tile=(16, 16), compression="zlib")
    tifffile.imwrite("in/planes.tif", deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    outputs = results(infer, echo("1, 3, 20, 35"), "in")
    assert len(outputs) == 6
    for name, output in outputs.items():
        expected = deep[..., [0, 0, 0]] if name.startswith("grey") else deep
        assert_allclose(output[0].transpose(1, 2, 0), expected / 257, rtol=1e-6, err_msg=name)

    resized = Image.fromarray(deep[..., 0].astype(np.float32) / 257).resize((14, 14), BILINEAR)
    assert_allclose(infer.values(echo("1, 1, 14, 14"), "in/grey.png")[0, 0], resized, atol=1 / 257)
    tifffile.imwrite("floats.tif", deep[..., 0].astype(np.float32))
    assert ".npy" in infer.error(echo(), "floats.tif")


def test_exif_orientation(infer, echo):
    Path("in").mkdir()
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        for extension in ["jpg", "png", "webp", "tif"]:
            noise().save(f"in/{orientation}.{extension}", exif=exif)
        noise().convert("P").save(f"in/{orientation}.palette.tif", exif=exif, compression="tiff_lzw")
    turned = Path("in/6.jpg").read_bytes()
    Path("in/comment.jpg").write_bytes(turned[:2] + b"\xff\xfe\0\4hi\xff\xff\xe1\0\6http" + turned[2:])
    outputs = results(infer, echo(), "in")
    assert len(outputs) == 41
    for name, output in outputs.items():
        upright = ImageOps.exif_transpose(Image.open(f"in/{name}"))
        assert_array_equal(output, planes(upright.convert("RGB").resize((14, 14), BILINEAR)), name)


def test_the_image_decoder_operator_does_not_turn_a_photo(infer):
    graph = "(uint8[n] x) => (uint8[h, w, 3] y) { y = ImageDecoder(x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> model {graph}'), "model.onnx")
    exif = Image.Exif()
    exif[0x0112] = 6
    noise(6, 7).save("photo.jpg", exif=exif)
    assert_array_equal(infer.values("model.onnx", "photo.jpg"), Image.open("photo.jpg"))


@pytest.mark.parametrize("extension", ["jpg", "png", "bmp", "ppm", "gif", "webp", "tif"])
def test_a_file_that_is_cut_short_is_refused(infer, echo, extension):
    file = Path(f"photo.{extension}")
    noise().save(file)
    file.write_bytes(file.read_bytes()[:-400])
    assert f"cannot read {file} as an image" in infer.error(echo(), file)


def test_imagenet_preset(infer, echo):
    noise().save("photo.png")
    # torchvision rounds 70 * 16 / 45 down.
    expected = planes(noise().resize((24, 16), BILINEAR).crop((5, 1, 19, 15))) / 255
    mean, std = MEAN[:, None, None], STD[:, None, None]
    arguments = [echo(), "photo.png", "--preset", "imagenet"]
    assert_allclose(infer.values(*arguments), (expected - mean) / std, atol=1e-5)
    assert_allclose(infer.values(*arguments, "--bgr"), ((expected - mean) / std)[:, ::-1], atol=1e-5)
    assert_allclose(infer.values(*arguments, "--mean", 0, "--std", "1/2"), 2 * expected, atol=1e-5)


def test_geometry(infer, echo):
    noise().save("photo.png")
    path = echo()
    assert_array_equal(infer.values(path, "photo.png", "--crop", 14), planes(noise().crop((28, 16, 42, 30))))
    expected = noise().resize((30, 20), BILINEAR).crop((8, 3, 22, 17))
    assert_array_equal(infer.values(path, "photo.png", "--resize", "20x30"), planes(expected))

    report = infer.json(path, "photo.png", "--letterbox", "--values")
    expected = Image.new("RGB", (14, 14), (114, 114, 114))
    expected.paste(noise().resize((14, 9), BILINEAR), (0, 2))
    assert report["outputs"][0]["values"] == planes(expected).ravel().tolist()
    assert report["transform"] == {"scale": [5, 5], "offset": [0, -10]}


def test_layouts(infer, echo):
    noise(6, 7).save("photo.png")
    grey = np.asarray(noise(6, 7).convert("L"))
    assert_array_equal(infer.values(echo("n, h, w, 3", "uint8"), "photo.png"), np.asarray(noise(6, 7))[None])
    assert_array_equal(infer.values(echo("1, 1, 6, 7"), "photo.png"), grey[None, None])
    assert_array_equal(infer.values(echo("2, 3, 6, 7"), "photo.png"), planes(noise(6, 7)))
    assert "an image cannot fill" in infer.error(echo("1, 42"), "photo.png")


def test_mean_image(infer, echo):
    photo = noise(14, 14)
    photo.save("photo.png")
    mean = photo.rotate(90)
    mean.save("mean.png")
    np.save("mean.npy", planes(mean)[0])
    planes(mean).astype(np.float32).tofile("mean.bin")
    planes(photo).astype(np.float32).tofile("photo.bin")
    expected = planes(photo).astype(int) - planes(mean)
    for source, file in [("photo.png", "mean.png"), ("photo.png", "mean.npy"), ("photo.bin", "mean.bin")]:
        assert_array_equal(infer.values(echo(), source, "--mean", file), expected)
    assert "--mean holds 2 values" in infer.error(echo(), "photo.png", "--mean", "1,2")
    assert "--std cannot be 0" in infer.error(echo(), "photo.png", "--std", "0")


def test_png_undoes_the_preprocessing(infer, echo):
    noise(14, 14).save("photo.png")
    infer(echo(), "photo.png", "--scale", "1/255", "--mean", "0.1,0.2,0.3", "--bgr", "-o", "out.png")
    assert_array_equal(Image.open("out.png"), noise(14, 14))
