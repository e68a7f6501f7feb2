"""The compiled rasteriser, against rays cast through each sample."""

import numpy as np
import pytest

from voxelecs.formats import picture
from voxelecs.formats.picture_camera import (
    BACKGROUND,
    FILL_LIGHT,
    KEY_LIGHT,
    TO_KEY_LIGHT,
    framing,
    framing_all_round,
)
from voxelecs.formats.picture_kernels import CUTOFF, SAMPLE_X, SAMPLE_Y
from voxelecs.formats.surfaces import Style, Surface

SIZE, SAMPLES = (20, 16), 3


def random_surface(rng, blended=False, two_sided=False, cut_out=False, glow=0, textured=True, emits=False):
    """Six triangles that cross each other, with their texture repeating."""

    def image(channels):
        return rng.integers(0, 256, (3, 5, channels), np.uint8)

    normals = rng.normal(size=(18, 3))
    return Surface(
        "random",
        Style(int(textured), (255,) * 4, blended, two_sided, glow, cut_out, None),
        image(4) if textured else None,
        rng.uniform(0, 8, (18, 3)).astype(np.float32),
        (normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32),
        rng.uniform(-2, 2, (18, 2)).astype(np.float32),
        rng.integers(128, 256, (6, 4), np.uint8).repeat(3, axis=0),
        rng.uniform(0.5, 1, 18).astype(np.float32),
        image(3) if emits else None,
        np.arange(18, dtype=np.uint32).reshape(6, 3),
    )


def texel(image, u, v):
    return image[::-1][int(v % 1 * image.shape[0]), int(u % 1 * image.shape[1])]


def hits(surface, camera, ray):
    """The distance, colour and opacity of each place where a ray from the eye meets a surface."""
    style, eye, to_light = surface.style, camera["eye"], camera["to_light"]
    for corners in surface.triangles:
        a, b, c = surface.positions[corners].astype(float)
        distance, s, t = np.linalg.solve(np.array([-ray, b - a, c - a]).T, eye - a)
        weights = np.array([1 - s - t, s, t])
        if weights.min() < 0 or (np.cross(b - a, c - a) @ ray > 0 and not style.two_sided):
            continue
        color, uv = surface.colors[corners[0]].astype(float), weights @ surface.uvs[corners]
        if surface.image is not None:
            color *= texel(surface.image, *uv) / 255
        if style.cut_out and color[3] / 255 < CUTOFF:
            continue
        lights = FILL_LIGHT + KEY_LIGHT * np.maximum(surface.normals[corners] @ to_light, 0)
        rgb = color[:3] * (1 if style.glow else weights @ (lights * surface.brightness[corners]))
        if surface.emission is not None:
            rgb += texel(surface.emission, *uv)
        if not style.blended:
            yield distance, np.minimum(rgb, 255), None
        elif color[3]:
            yield distance, np.minimum(rgb, 255), color[3] / 255


def seen(found):
    """The nearest blended layer, over the average of the others, over the nearest opaque colour."""
    color, layers = np.array(BACKGROUND, float), []
    for _, rgb, alpha in sorted(found, key=lambda hit: hit[0]):
        if alpha is None:
            color = rgb
            break
        layers.append((rgb, alpha))
    if layers[1:]:
        colors, alphas = map(np.array, zip(*layers[1:], strict=True))
        color += (np.average(colors, axis=0, weights=alphas) - color) * (1 - np.prod(1 - alphas))
    for rgb, alpha in layers[:1]:
        color += (rgb - color) * alpha
    return color


def slow_draw(surfaces, camera):
    width, height = SIZE[0] * SAMPLES, SIZE[1] * SAMPLES
    (right, forward, up), step = camera.axes, 2 * camera.spread / min(width, height)
    known = {"eye": camera.eye, "to_light": TO_KEY_LIGHT @ camera.axes}
    samples = np.zeros((height, width, 3))
    for y, x in np.ndindex(height, width):
        ray = forward + step * ((x + SAMPLE_X - width / 2) * right - (y + SAMPLE_Y - height / 2) * up)
        samples[y, x] = seen([hit for surface in surfaces for hit in hits(surface, known, ray)])
    return samples.reshape(SIZE[1], SAMPLES, SIZE[0], SAMPLES, 3).mean(axis=(1, 3))


@pytest.mark.parametrize(
    ("zoom", "styles"),
    [
        (1, [{"textured": False}, {"cut_out": True, "two_sided": True}, {"glow": 9}]),
        (3, [{"blended": True, "two_sided": True}, {"emits": True}, {"blended": True, "textured": False}]),
    ],
)
def test_it_draws_what_rays_meet(zoom, styles):
    rng = np.random.default_rng(zoom)
    surfaces = [random_surface(rng, **style) for style in styles]
    camera = framing(surfaces, (rng.uniform(0, 360), rng.uniform(-60, 60)), SIZE).zoomed(zoom)
    drawn = picture.draw(surfaces, camera, SIZE)
    assert (drawn != BACKGROUND).any(axis=2).mean() > 0.2
    assert np.abs(drawn - slow_draw(surfaces, camera)).max() <= 1


def test_long_thin_faces_lose_no_sample():
    rng = np.random.default_rng(0)
    surface = random_surface(rng, two_sided=True, textured=False)
    surface.positions[2::3] = surface.positions[1::3] + rng.uniform(-0.3, 0.3, (6, 3))
    camera = framing([surface], (35, 28), SIZE).zoomed(1.5)
    drawn = picture.draw([surface], camera, SIZE)
    assert (drawn != BACKGROUND).any(axis=2).sum() > 20
    assert np.abs(drawn - slow_draw([surface], camera)).max() <= 1


def on_film(surface, camera, size):
    """Each vertex's place in the picture, from -1 to 1."""
    x, depth, y = ((surface.positions - camera.eye) @ camera.axes.T).T
    assert depth.min() > 0
    return np.column_stack([x, y]) / depth[:, np.newaxis] / (camera.spread * np.divide(size, min(size)))


@pytest.mark.parametrize("stretch", [(1, 1, 1), (50, 1, 1), (1, 1, 50)])
@pytest.mark.parametrize("size", [(400, 100), (100, 300)])
def test_the_camera_frames_any_shape_tightly_and_a_windows_keeps_it_in_view(stretch, size):
    surface = random_surface(np.random.default_rng(0))
    surface = surface._replace(positions=surface.positions * np.float32(stretch))
    places = on_film(surface, framing([surface], (35, 28), size), size)
    assert np.abs(places).max() < 0.93
    assert np.ptp(places, axis=0).max() > 1.8
    camera = framing_all_round([surface], (35, 28), size)
    for azimuth in range(0, 360, 7):
        assert np.abs(on_film(surface, camera._replace(angle=(azimuth, 28)), size)).max() < 1
