"""Builds `.vox` files byte by byte, sharing no code with the product's writer."""

import struct
import zlib


def ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def chunk(tag, content=b"", children=b""):
    return tag.encode() + ints(len(content), len(children)) + content + children


def attributes(**pairs):
    texts = [str(text).encode() for key, value in pairs.items() for text in (f"_{key}", value)]
    return ints(len(pairs)) + b"".join(ints(len(text)) + text for text in texts)


def vox(*chunks, version=150):
    return b"VOX " + ints(version) + chunk("MAIN", children=b"".join(chunks))


def model(size, voxels):
    return chunk("SIZE", ints(*size)) + chunk("XYZI", ints(len(voxels)) + b"".join(map(bytes, voxels)))


def compressed_model(size, colors, ended=False):
    """`colors` has a byte for each position. Teardown's own tools do not end the stream."""
    stream = zlib.compressobj()
    packed = stream.compress(colors) + stream.flush(zlib.Z_FINISH if ended else zlib.Z_SYNC_FLUSH)
    return chunk("SIZE", ints(*size)) + chunk("TDCZ", ints(*size) + packed)


def dot(color):
    return model((1, 1, 1), [(0, 0, 0, color)])


def transform(node, child, *frames, layer=-1, **own):
    keys = [attributes(**frame) for frame in frames or [{}]]
    return chunk("nTRN", ints(node) + attributes(**own) + ints(child, -1, layer, len(keys)) + b"".join(keys))


def group(node, children, **own):
    return chunk("nGRP", ints(node) + attributes(**own) + ints(len(children), *children))


def shape(node, *models, frames=None, **own):
    keys = [attributes(f=frame) for frame in frames] if frames else [attributes()] * len(models)
    entries = b"".join(ints(number) + key for number, key in zip(models, keys, strict=True))
    return chunk("nSHP", ints(node) + attributes(**own) + ints(len(models)) + entries)


def layer(number, **own):
    return chunk("LAYR", ints(number) + attributes(**own) + ints(-1))


def palette(*colors):
    return chunk("RGBA", b"".join(map(bytes, colors)).ljust(1024, b"\0"))


def material(slot, **settings):
    return chunk("MATL", ints(slot) + attributes(**settings))


def rich_scene():
    """A small file that uses every chunk that the reader understands."""
    return vox(
        model((3, 2, 4), [(0, 0, 0, 1), (2, 1, 3, 2), (1, 1, 0, 3)]),
        dot(2),
        transform(0, 1, voxelecs_box="-50 -50 -50 50 50 50"),
        group(1, [2, 4, 6]),
        transform(2, 3, {"t": "5 -3 2", "r": 17, "f": 0}, {"t": "9 0 2", "f": 4}, layer=0, loop=1),
        shape(3, 0, 1, frames=[0, 2]),
        transform(4, 5, {"r": 20}),
        group(5, [2, 3]),
        transform(6, 3, layer=1),
        layer(0, hidden=0),
        layer(1, hidden=1),
        palette((255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255)),
        material(1, type="_glass", trans=0.5),
        material(2, type="_emit", emit=0.4, flux=1),
        chunk("MATT", ints(3, 2) + struct.pack("<f", 0.25) + ints(0)),
    )
