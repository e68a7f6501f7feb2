import json
import os
import subprocess
import sys

import pytest

from tests.support.graphics import missing
from tests.support.processes import ROOT


@pytest.mark.slow
def test_drawing_streaming_and_the_mouse_follow_the_games_windows(x_display):
    command = [sys.executable, "-m", "tests.support.changing_windows"]
    environment = {**os.environ, "DISPLAY": x_display}
    played = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=240)
    assert played.returncode == 0, played.stderr
    seen = json.loads(played.stdout.splitlines()[-1])
    if "OpenGL" not in seen["pipe"]:
        missing("the X server has no OpenGL")
    assert len(seen["stages"]) == 6
    for stage, found in seen["stages"].items():
        assert found.pop("renderer").startswith("glsl"), stage
        assert found == {"viewer": True, "grass": True, "shadow": True, "near": 0.1}, stage
    assert seen["mouse"] == dict.fromkeys(("hidden", "turns", "given back", "flies"), True)
