"""What the sandbox adds on a server: the other players, news of the connection, and joining again."""

from __future__ import annotations

import logging
import math
from concurrent.futures import Future
from typing import Any

from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import TextNode

from voxelecs import net
from voxelecs.samples._figures import Figures, plain

TIMEOUT = 20  # a server speaks at least every 5 seconds
FIRST_WAIT, LONGEST_WAIT = 2, 30  # seconds before joining again; each failure doubles them
NEWS_SECONDS = 4


def connect(url: str, name: str, password: str, view_distance: int) -> net.Client:
    joining = net.connect(url, name=name, password=password, view_distance=view_distance, timeout=TIMEOUT)
    logging.getLogger("voxelecs").info("joining the server")
    return joining.result()


class Online:
    def __init__(self, base: ShowBase, client: net.Client) -> None:
        self.base, self.client, self.figures = base, client, Figures(base, client)
        self.news, self.news_until = "", 0.0
        self.failure, self.wait, self.retry_at = "", FIRST_WAIT, 0.0
        self.joining: Future[net.Client] | None = None
        self.status = OnscreenText(
            parent=base.a2dBottomCenter,
            pos=(0, 0.55),
            scale=0.055,
            fg=(1, 0.87, 0.5, 1),
            bg=(0.04, 0.06, 0.1, 0.7),
            align=TextNode.A_center,
            wordwrap=36,
            mayChange=True,
        )
        client.on_refused.connect(lambda refusal: self.tell(f"Taken back: {refusal.reason}"))
        client.on_disconnect.connect(lambda reason: self.plan_rejoin())
        base.accept("r", self.rejoin)
        base.task_mgr.add(self.update, "sandbox-online", sort=49)

    @property
    def now(self) -> float:
        return self.base.clock.get_frame_time()

    def tell(self, news: str) -> None:
        self.news, self.news_until = plain(news[:200]), self.now + NEWS_SECONDS

    def plan_rejoin(self, error: BaseException | None = None) -> None:
        self.failure = f"\nThe last try: {plain(str(error)[:200])}" if error else ""
        self.retry_at = self.now + self.wait
        self.wait = min(2 * self.wait, LONGEST_WAIT)

    def rejoin(self) -> None:
        if not (self.client.connected or self.client.world.closed or self.joining):
            self.joining = self.client.reconnect()

    def update(self, task: Any) -> Any:
        if self.client.world.closed:
            self.status.destroy()
            return task.done
        if self.joining and self.joining.done():
            error, self.joining = self.joining.exception(), None
            if error:
                self.plan_rejoin(error)
            else:
                self.wait = FIRST_WAIT
                self.tell("Joined again")
        if self.client.connected:
            text = self.news if self.now < self.news_until else ""
        else:
            if self.now >= self.retry_at:
                self.rejoin()
            left = math.ceil(self.retry_at - self.now)
            plan = "Joining again" if self.joining else f"Joining again in {left} s, or press R"
            text = f"Not connected: {plain(str(self.client.reason)[:200])}{self.failure}\n{plan}"
        if text != self.status.text:
            self.status.text = text
        return task.cont
