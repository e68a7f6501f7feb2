"""In a real window of 240 x 180. `pixel2d` has its origin at the top left, and z upwards."""

from tests.support.watched_game import watch

WIDGETS = """
from direct.gui.DirectGui import *
def at(x, y, kind=DirectFrame, parent=base.pixel2d, **options):
    return kind(parent=parent, pos=(x, 0, -y), **{"frameSize": (-15, 15, -15, 15), **options})
clicks, presses = [], []
at(0, 0, frameSize=(0, 240, -180, 0), frameColor=(0, 0, 0, 0))
at(20, 20, DirectButton, command=lambda: clicks.append(1), pressEffect=False)
at(60, 20)
at(100, 20, DirectButton, state=DGG.DISABLED)
at(140, 20, DirectButton, suppressMouse=False)
at(180, 20, DirectLabel, relief=None, text="MM", text_scale=30, text_pos=(0, -10))
DirectFrame(parent=base.a2dBottomRight, frameSize=(-0.3, 0, 0, 0.3))
at(20, 100).hide()
scrolled = at(60, 100, DirectScrolledFrame, canvasSize=(0, 200, -30, 0), scrollBarWidth=2)
at(55, 15, parent=scrolled.getCanvas())
for button in ("mouse1", "mouse2", "mouse3"):
    player.on(button, lambda: presses.append(1))
player.bind("capture", ("mouse1", "mouse2", "mouse3", "tab"))
keys = []
base.accept("x", keys.append, [1])
"""
ON_WIDGETS = [(20, 20), (60, 20), (100, 20), (140, 20), (180, 20), (230, 170), (60, 100)]
BESIDE = [(20, 100), (100, 100), (40, 20)]  # a hidden frame, one that is scrolled out of view, and a gap


def test_a_click_on_the_games_gui_leaves_the_mouse_free_and_one_beside_it_does_not(x_display):
    with watch(x_display, "flat") as session:

        def is_captured_after(command, x, y):
            session.run("player.captured = False; keys.clear()")
            session.until("(now := base.win.get_properties()).mouse_mode == 0 and not now.cursor_hidden")
            session.send(f"mousemove {x} {y}")
            session.until(f"(pointer := base.win.get_pointer(0)).x == {x} and pointer.y == {y}")
            session.send(f"{command} key x")
            return session.until("keys and [player.captured]")[0]  # events come in order

        session.run(WIDGETS)
        for place in ON_WIDGETS:
            assert not is_captured_after("click --delay 0 1 click --delay 0 2 click --delay 0 3", *place), (
                place
            )
        assert session.until("[clicks]") == [[1]]
        for button, place in enumerate(BESIDE, 1):
            assert is_captured_after(f"click --delay 0 {button}", *place), place
        assert is_captured_after("key Tab", 60, 20)
        assert session.until("[presses]") == [[]]
