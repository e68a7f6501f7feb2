"""What kind of graphics driver is drawing."""

from panda3d.core import GraphicsStateGuardian

_SOFTWARE_NAMES = ("llvmpipe", "softpipe", "swiftshader", "software", "gdi generic")


def is_panda3d_software(gsg: GraphicsStateGuardian) -> bool:
    """Whether it is p3tinydisplay, which uses no OpenGL."""
    return gsg.get_pipe().get_interface_name() == "TinyPanda"


def has_fixed_function(gsg: GraphicsStateGuardian) -> bool:
    """Whether it is OpenGL with clip planes, fog and an alpha test. A core profile has none of them."""
    return gsg.max_clip_planes > 0


def is_software(gsg: GraphicsStateGuardian) -> bool:
    """Whether pixels are drawn by the CPU, where multisampling and anisotropy cost dearly."""
    return is_panda3d_software(gsg) or any(name in gsg.driver_renderer.lower() for name in _SOFTWARE_NAMES)
