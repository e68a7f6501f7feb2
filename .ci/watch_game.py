"""`watch_game.py PICTURE COMMAND...` runs a game until the X display shows terrain, and saves that picture.

It fails if the game ends first. The display must be the size of the game's window, with nothing else on it.
"""

import subprocess
import sys
import time

from check_picture import LEAST_DETAIL, detail
from PIL import ImageGrab

TIMEOUT_SECONDS = 400


def main(path: str, *command: str) -> None:
    start = time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as game:
        try:
            while detail(picture := ImageGrab.grab()) < LEAST_DETAIL:
                if game.poll() is not None:
                    sys.exit(f"the game ended with status {game.returncode}, before it showed terrain")
                if time.monotonic() - start > TIMEOUT_SECONDS:
                    sys.exit(f"the game showed no terrain in {TIMEOUT_SECONDS} s")
                time.sleep(0.1)
            print(f"the game showed terrain after {time.monotonic() - start:.1f} s")
            picture.save(path)
        finally:
            game.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
