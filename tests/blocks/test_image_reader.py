import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.support.image_files import exif, png_chunk, write_deep_png, write_tiff
from voxelecs.blocks.image_reader import read_image
from voxelecs.errors import FormatError

DEEP = np.random.default_rng(0).integers(0, 65536, (5, 7, 4), np.uint16)
BYTES = (DEEP >> 8).astype(np.uint8)


def read(source):
    return read_image(source, lambda width, height: None).samples


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_16_bit_png_keeps_every_bit(tmp_path, channels):
    gamma = png_chunk(b"gAMA", struct.pack(">I", 100_000))
    path = write_deep_png(tmp_path / "named wrongly.jpg", DEEP[..., :channels], gamma)
    assert np.array_equal(read(path), DEEP[..., :channels])
    with Image.open(path) as unread:
        assert np.array_equal(read(unread), DEEP[..., :channels])


@pytest.mark.parametrize("channels", [1, 3])
def test_a_16_bit_pngs_clear_colour_is_matched_in_all_its_bits(tmp_path, channels):
    samples = DEEP[..., :channels].copy()
    samples[0, 1] = samples[0, 0] ^ 1
    clear = png_chunk(b"tRNS", samples[0, 0].astype(">u2").tobytes())
    alpha = read(write_deep_png(tmp_path / "a.png", samples, clear))[..., -1]
    assert alpha.ravel().tolist() == [0] + [65535] * 34


@pytest.mark.parametrize(("mode", "bits"), [("1", 1), ("P", 2), ("P", 8), ("L", 8), ("RGB", 8)])
def test_a_shallow_png_with_a_clear_colour_reads_as_in_pillow(tmp_path, mode, bits):
    image = Image.fromarray(BYTES[..., :3])
    image = image.quantize(4) if mode == "P" else image.convert(mode)
    image.save(tmp_path / "a.png", bits=bits, transparency=0 if mode == "1" else image.getpixel((0, 0)))
    with Image.open(tmp_path / "a.png") as saved:
        expected = np.asarray(saved.convert("LA" if mode in "1L" else "RGBA"))
    assert expected[..., -1].min() == 0
    assert np.array_equal(read(tmp_path / "a.png"), expected)


def test_a_wrong_checksum_matters_only_on_a_chunk_that_decides_pixels(tmp_path, caplog, capfd):
    profile = png_chunk(b"iCCP", b"p\0\0" + zlib.compress(bytes(132)), checksum=1)
    assert np.array_equal(read(write_deep_png(tmp_path / "a.png", DEEP, profile)), DEEP)
    assert (caplog.text, capfd.readouterr().err) == ("", "")
    with pytest.raises(FormatError, match=r"b\.png.*tRNS.*checksum"):
        read(write_deep_png(tmp_path / "b.png", DEEP[..., :1], png_chunk(b"tRNS", b"\0\0", checksum=1)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_format_is_turned_upright(tmp_path, orientation):
    marked = Image.fromarray(BYTES[..., :3])
    marked.info["exif"] = exif(orientation).tobytes()
    expected = np.asarray(ImageOps.exif_transpose(marked))
    deep, block = BYTES[..., :3].astype(np.uint16), png_chunk(b"eXIf", marked.info["exif"][6:])
    marked.save(tmp_path / "a.webp", lossless=True, exif=exif(orientation))
    byte_tiff = write_tiff(tmp_path / "bytes.tif", BYTES[..., :3], orientation)
    for source in [
        marked,
        tmp_path / "a.webp",
        write_deep_png(tmp_path / "before.png", deep, before=block),
        write_deep_png(tmp_path / "after.png", deep, after=block),
        write_tiff(tmp_path / "deep.tif", deep, orientation),
        byte_tiff,
        Image.open(io.BytesIO(byte_tiff.read_bytes())),
    ]:
        assert np.array_equal(read(source)[..., :3], expected), source


@pytest.mark.parametrize("block", [b"rubbish", b"MM\0*", b"MM\0*\0\0\0\x08\0\x09\x01"])
@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated)")
def test_exif_that_cannot_be_parsed_turns_nothing(tmp_path, block):
    assert np.array_equal(read(write_deep_png(tmp_path / "a.png", DEEP, png_chunk(b"eXIf", block))), DEEP)
    Image.fromarray(BYTES[..., :3]).save(tmp_path / "a.jpg", exif=b"Exif\0\0" + block)
    assert read(tmp_path / "a.jpg").shape[:2] == (5, 7)


@pytest.mark.parametrize("dtype", ["i1", "i2", "u2", "i4", "u4", "i8", "f2", "f4", "f8"])
def test_a_tiff_keeps_its_numbers_in_either_byte_order_however_it_is_packed(tmp_path, dtype):
    samples = (BYTES[..., 0].astype(int) - 128).astype(dtype)
    packings = (
        {},
        {"compression": "lzw"},
        {"compression": "zlib", "predictor": dtype != "i8", "tile": (16, 16)},
    )
    for order in "<>":
        for packing in packings:
            got = read(write_tiff(tmp_path / "a.tif", samples, byteorder=order, **packing))
            assert got.dtype == dtype
            assert np.array_equal(got[..., 0], samples)


def test_a_deep_tiff_may_be_planar_premultiplied_inverted_or_of_12_bits(tmp_path):
    path = tmp_path / "a.tif"
    planes = DEEP.transpose(2, 0, 1)
    assert np.array_equal(read(write_tiff(path, planes, planarconfig="separate")), DEEP)
    dimmed = np.array([[(1000, 2000, 0, 13107), (0, 0, 0, 0)]], np.uint16)
    straight = read(write_tiff(path, dimmed, extrasamples=["assocalpha"]))
    assert straight.tolist() == [[[5000, 10000, 0, 13107], [0, 0, 0, 0]]]
    grey = np.array([[0, 4095]], np.uint16)
    assert read(write_tiff(path, grey, photometric="miniswhite")).ravel().tolist() == [65535, 61440]
    write_tiff(path, np.array([[0x00, 0x0F, 0xFF]], np.uint8))  # an older imagecodecs cannot pack bits
    with tifffile.TiffFile(path, mode="r+b") as file:
        for tag, value in {"ImageWidth": 2, "BitsPerSample": 12}.items():
            file.pages[0].tags[tag].overwrite(value)
    assert read(path).ravel().tolist() == [0, 65535]


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        ("i2", -32768, "-32768"),
        ("u1", 255, "255"),
        ("f4", np.nan, "nan"),
        ("f4", -9999.9, "-9999.9"),
        ("f4", np.finfo("f4").min, "-3.40282346639e+038"),
    ],
)
def test_a_geotiffs_no_data_value_is_masked(tmp_path, dtype, value, text):
    samples = read(write_tiff(tmp_path / "a.tif", np.array([[3, value]], dtype), no_data=text))
    assert samples[..., 0].tolist() == [[3, None]]


def test_bands_that_are_not_colours_are_refused(tmp_path):
    path = write_tiff(tmp_path / "a.tif", DEEP[..., :3], photometric="minisblack", planarconfig="contig")
    with pytest.raises(FormatError, match="3 bands"):
        read(path)


def test_pillows_mode_i_is_16_bits_unless_it_came_from_a_tiff(tmp_path):
    assert read(Image.new("I", (1, 1), 400)).dtype == np.uint16
    with Image.open(write_tiff(tmp_path / "a.tif", np.full((2, 2), -400, np.int32))) as image:
        assert read(image.crop((0, 0, 1, 1))).tolist() == [[[-400]]]
    with pytest.raises(FormatError, match="65535"):
        read(Image.new("I", (1, 1), -400))


@pytest.mark.filterwarnings("ignore:Truncated")
def test_a_file_that_is_cut_short_is_refused_or_read_whole(tmp_path):
    for path in (
        write_deep_png(tmp_path / "a.png", DEEP),
        write_tiff(tmp_path / "a.tif", DEEP),
        write_tiff(tmp_path / "b.tif", DEEP, compression="lzw"),
    ):
        whole = path.read_bytes()
        for length in range(0, len(whole), 7):
            path.write_bytes(whole[:length])
            try:
                samples = read(path)
            except FormatError:
                continue
            assert np.array_equal(samples, DEEP), (path, length)
