"""A Pyroscope that fails in one way after another, and counts what it has accepted."""

import time

from delivery.fakes import Answer, HttpFake, Request

PUSH_TIMEOUT = 3
MOODS = ["well", "broken", "silent", "well", "hanging up", "throttling", "well", "rejecting"]


class FailingBackend:
    def __init__(self, mood_seconds: float) -> None:
        self.mood_seconds = mood_seconds
        self.started = time.monotonic()
        self.has_recovered = False
        self.samples_by_push: dict[int, int] = {}
        self.fake = HttpFake()
        self.fake.intercept = self.answer
        self.fake.server.handle_error = lambda *connection: None
        self.url = self.fake.url

    def answer(self, request: Request) -> Answer | None:
        turn = int((time.monotonic() - self.started) / self.mood_seconds)
        mood = "well" if self.has_recovered else MOODS[turn % len(MOODS)]
        if mood == "silent":
            time.sleep(PUSH_TIMEOUT + 1)
        if mood in ("silent", "hanging up"):
            raise ConnectionResetError
        status = {"broken": 500, "throttling": 429, "rejecting": 400}.get(mood)
        return Answer(status, mood) if status else None

    def samples(self) -> int:
        """A push whose answer came too late is sent again, and counts once."""
        with self.fake.lock:
            for profile in self.fake.profiles:
                push = hash((frozenset(profile.labels.items()), profile.time_ns))
                self.samples_by_push[push] = profile.stacks.total()
            self.fake.profiles.clear()
            self.fake.requests.clear()
        return sum(self.samples_by_push.values())
