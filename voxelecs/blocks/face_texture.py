"""What one face of a block shows: a picture, an animation or random variants, and a glow mask."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import SupportsIndex

import numpy as np

from voxelecs import checks
from voxelecs.blocks.images import Pixels, read_animated, read_pixels

MAX_PICTURES = 256  # of one animation or one set of variants: the layers that every driver has
DEFAULT_FPS = 8.0
_MAX_STRIP_HEIGHT = 65536
_MIN_FPS, _MAX_FPS = 0.01, 100.0

# A later key overrides an earlier one.
_FACES_BY_KEY = {
    "all": (0, 1, 2, 3, 4, 5),
    "side": (0, 1, 2, 3),
    "top": (4,),
    "bottom": (5,),
    **{key: (face,) for face, key in enumerate(("+x", "-x", "+y", "-y", "+z", "-z"))},
}


class Pictures:
    """One picture, an animation's frames, or variants. Immutable, and equal by content.

    Attributes:
        images: Read-only RGBA, top row first.
        durations: The seconds of each frame. It is empty unless they are an animation.
        digests: For each image, bytes that only an equal image has.
    """

    __slots__ = ("_faces", "digests", "durations", "images", "key")

    def __init__(self, images: Iterable[Pixels], durations: Iterable[float] = ()) -> None:
        self.images = tuple(map(np.ascontiguousarray, images))
        for image in self.images:
            image.flags.writeable = False
        self.durations = tuple(durations) if len(self.images) > 1 else ()
        self.digests = tuple(_digest(repr(image.shape).encode(), image.data) for image in self.images)
        self.key = _digest(repr(self.durations).encode(), *self.digests)
        self._faces: dict[tuple[bytes, bool], FaceTexture] = {}  # for `shared_face`

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pictures) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.images)} pictures>"


class Animation(Pictures):
    """A texture or glow mask that plays in a loop. It can stand wherever one face's image can.

    Args:
        source: A list of images; an animated GIF, PNG or WebP file; or one image that holds the frames
            from top to bottom. An image is a path, a numpy array, a Pillow image or a Panda3D ``Texture``.
        fps: Frames a second, from 0.01 to 100. By default a file's own frame times, else 8.
        frames: How many frames a strip holds. By default they are square.

    Raises:
        ValueError: It cannot be read, a strip does not divide into frames, or there are more than 256.
        TypeError: An argument has the wrong type.
    """

    __slots__ = ()

    def __init__(
        self, source: object, fps: float | None = None, *, frames: SupportsIndex | None = None
    ) -> None:
        rate = DEFAULT_FPS if fps is None else checks.number(fps, "fps", _MIN_FPS, _MAX_FPS)
        count = None if frames is None else checks.integer(frames, "frames", 1, MAX_PICTURES)
        with _errors_about("source"):
            timed = read_animated(source, MAX_PICTURES)
            if timed or isinstance(source, list | tuple):
                if count is not None:
                    raise ValueError("frames is for a strip, and this has frames of its own")
                images = [image for image, _ in timed] or _read_list(source)
            else:
                images = _cut_strip(read_pixels(source, _MAX_STRIP_HEIGHT), count)
        own_times = [seconds for _, seconds in timed] if fps is None else []
        super().__init__(images, own_times or [1 / rate] * len(images))


class RandomTexture(Pictures):
    """Variants of a texture, of which each voxel shows one, chosen by its position in the world.

    It can stand wherever one face's image can. Sets of the same length choose alike at one voxel.

    Args:
        images: A list of up to 256 images. Repeat one to make it more common.

    Raises:
        ValueError: The list is empty or too long, or an image cannot be read.
        TypeError: It is not a list of images.
    """

    __slots__ = ()

    def __init__(self, images: Sequence[object]) -> None:
        with _errors_about("images"):
            super().__init__(_read_list(images))


class FaceTexture:
    """All that one face shows. Immutable, and equal by content.

    Attributes:
        pictures: Its colours.
        glow: Grey masks, which are white where the face is drawn unlit; or ``None``.
    """

    __slots__ = ("_key", "_transformed", "glow", "pictures")

    def __init__(self, pictures: Pictures, glow: Pictures | None = None) -> None:
        self.pictures, self.glow = pictures, glow
        self._key = pictures.key + (b"" if glow is None else glow.key)
        self._transformed: dict[tuple[bool, bool, bool], FaceTexture] = {}

    @property
    def image(self) -> Pixels:
        """Its first picture."""
        return self.pictures.images[0]

    def transformed(self, transpose: bool, flip_columns: bool, flip_rows: bool) -> FaceTexture:
        """The same with every picture transposed, then flipped left to right, then top to bottom."""
        key = transpose, flip_columns, flip_rows
        if not any(key):
            return self

        def change(image: Pixels) -> Pixels:
            image = image.swapaxes(0, 1) if transpose else image
            return image[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]

        if key not in self._transformed:
            glow = None if self.glow is None else _mapped(self.glow, change)
            self._transformed[key] = FaceTexture(_mapped(self.pictures, change), glow)
        return self._transformed[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FaceTexture) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def shared_face(pictures: Pictures, mask: Pictures | None) -> FaceTexture:
    """The same object for the same two, so that all the states that show it share its turned copies."""
    faces, key = (mask or pictures)._faces, (pictures.key, mask is None)  # noqa: SLF001
    if key not in faces:
        faces[key] = FaceTexture(pictures, mask)
    return faces[key]


def read_faces(texture: object, glow: object, block_name: str) -> list[FaceTexture]:
    """A block's six faces. `texture` and `glow` are each one source, three, six, a mapping, or ``None``.

    A source that is a `FaceTexture` keeps its own mask if `glow` is ``None``.

    Raises:
        TypeError: A source is of no known type.
        ValueError: A source cannot be read, or a face is left without a texture.
    """
    with _errors_about(f"texture of block {block_name!r}"):
        sources = _sources_by_face(UNTEXTURED_FACE if texture is None else texture)
        if isinstance(texture, Mapping) and any(source is None for source in sources):
            raise ValueError("every face needs an image: give top, side and bottom, or all")
        distinct = {id(source): source for source in sources}
        read = {key: _read_face(source) for key, source in distinct.items()}
    faces = [read[id(source)] for source in sources]
    return faces if glow is None else with_glow(faces, glow, block_name)


def with_glow(faces: Sequence[FaceTexture], glow: object, block_name: str) -> list[FaceTexture]:
    """The six faces with other glow masks. A face for which `glow` has ``None``, or nothing, gets none.

    It raises what `read_faces` does.
    """
    with _errors_about(f"glow of block {block_name!r}"):
        sources = _sources_by_face(glow)
        distinct = {id(source): source for source in sources if source is not None}
        masks = {key: _mapped(_read_face(source).pictures, _as_mask) for key, source in distinct.items()}
    return [
        FaceTexture(face.pictures, masks.get(id(source))) for face, source in zip(faces, sources, strict=True)
    ]


@contextlib.contextmanager
def _errors_about(subject: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{subject}: {error}") from error.__cause__


def _sources_by_face(texture: object) -> list[object]:
    """Six sources, with ``None`` for each face that a mapping leaves out."""
    if isinstance(texture, Mapping):
        unknown = [key for key in texture if key not in _FACES_BY_KEY]
        if unknown:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(_FACES_BY_KEY)}")
        chosen = {f: texture[key] for key, faces in _FACES_BY_KEY.items() if key in texture for f in faces}
        return [chosen.get(face) for face in range(6)]
    if not isinstance(texture, (tuple, list)):
        return [texture] * 6
    if len(texture) == 3:
        top, side, bottom = texture
        return [side, side, side, side, top, bottom]
    if len(texture) != 6:
        raise ValueError(f"give 3 images (top, side, bottom) or 6, not {len(texture)}")
    return list(texture)


def _read_face(source: object) -> FaceTexture:
    if isinstance(source, FaceTexture):
        return source
    return FaceTexture(source if isinstance(source, Pictures) else Pictures([read_pixels(source)]))


def _read_list(sources: object) -> list[Pixels]:
    if not isinstance(sources, list | tuple):
        raise TypeError(f"expected a list of images, not {type(sources).__name__}")
    if not 1 <= len(sources) <= MAX_PICTURES:
        raise ValueError(f"give 1 to {MAX_PICTURES} images, not {len(sources)}")
    return [read_pixels(source) for source in sources]


def _cut_strip(strip: Pixels, count: int | None) -> list[Pixels]:
    height, width = strip.shape[:2]
    if height % (count or width):
        frames = (
            f"{count} frames" if count else "square frames from top to bottom; give their number as frames"
        )
        raise ValueError(f"a strip {width} pixels wide and {height} high does not divide into {frames}")
    return _read_list(np.split(strip, count or height // width))


def _mapped(pictures: Pictures, change: Callable[[Pixels], Pixels]) -> Pictures:
    return Pictures(map(change, pictures.images), pictures.durations)


def _as_mask(image: Pixels) -> Pixels:
    """Opaque grey: each pixel's brightest channel times its alpha."""
    mask = np.full(image.shape, 255, np.uint8)
    mask[..., :3] = image[..., :3].max(axis=2, keepdims=True).astype(np.uint16) * image[..., 3:] // 255
    return mask


def _digest(*parts: bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


UNTEXTURED_FACE = FaceTexture(Pictures([np.full((1, 1, 4), 255, np.uint8)]))
