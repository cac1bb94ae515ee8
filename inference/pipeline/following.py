"""Following people through a video's samples with as little of the model as will do.

Between detections people are followed by their pixels. The detector runs when somebody is lost,
when a change is not explained by those who are followed, and every few samples, on the parts that
changed. Somebody keeps their embedding while there is no doubt who they are, and until another view
is worth having. Doubts are left to `tracking.link`, which gets a new embedding to judge by.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inference.bundle import Preprocessing
from inference.media.images import Box, boxes_of
from inference.media.shots import Shot
from inference.pipeline.changes import Cells, Changes
from inference.pipeline.matching import Template
from inference.pipeline.people import Floats, People, overlaps
from inference.pipeline.preparation import fitting_scale
from inference.pipeline.regions import Mosaic, grown, touch, windows_around
from inference.pipeline.tiles import LARGE_PERSON, Window, are_small

LOOK_SAMPLES, LOOK_SECONDS = 3, 1.5  # between detections while anything moves, whichever is less
SKIP_SAMPLES, SKIP_SECONDS = 4, 2.0  # the same for `patience`: cameras' usual key frames
WHOLE_SECONDS = 20.0  # between detections in the whole picture, for whoever was missed and stands
LONGEST_SCENE = 60.0  # seconds that a frame stands for, unless nothing at all changes
VIEW_SECONDS = 4.0, 30.0  # between embeddings of somebody who moves: at first, and in the end
BETTER_VIEW = 1.6  # times the area
SHADOW = 0.3  # of their height: changes so near to somebody are theirs
SAME, UNMOVED, HIDING = 0.4, 0.75, 0.15  # overlaps of boxes
MOST_CHANGED, LARGEST_MOSAIC = 0.35, 0.75  # of the picture; beyond, all of it is searched


class Model(Protocol):
    def detect(self, image: Image.Image, once: bool = False) -> People: ...

    def describe(self, image: Image.Image, boxes: Sequence[Box]) -> Floats: ...


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _shifted(box: Box, x: float, y: float) -> Box:
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


def _with_shadow(box: Box) -> Box:
    return grown(box, SHADOW * (box[3] - box[1]))


def _near(some: Sequence[Box], others: Sequence[Box]) -> NDArray[np.bool_]:
    """For each pair, whether they are close enough to be mistaken for each other."""
    return overlaps([*map(_with_shadow, some)], others) > 0


@dataclass(eq=False)
class _Track:
    box: Box
    since: float
    score: float = 0
    pace: tuple[float, float] = 0, 0  # pixels a second
    view: tuple[float, Box, Floats] | None = None  # when and where they were embedded

    def detected(self, box: Box, score: float, template: Template) -> None:
        self.box = self.detected_box = box
        self.score, self.template = score, template
        self.is_in_doubt = self.is_lost = False

    def follow(self, sketch: Image.Image, background: Image.Image, seconds: float) -> None:
        """Somebody who is lost is taken to walk on."""
        self.box = _shifted(self.box, self.pace[0] * seconds, self.pace[1] * seconds)
        shift = self.template.find(sketch, background, self.box, seconds)
        self.is_lost = shift is None
        if shift:
            self.box = _shifted(self.box, *shift)
            self.pace = self.pace[0] + shift[0] / seconds, self.pace[1] + shift[1] / seconds

    def needs_view(self, time: float) -> bool:
        if not self.view:
            return True
        then, box, _ = self.view
        is_due = time - then >= np.clip(then - self.since, *VIEW_SECONDS)
        has_moved = overlaps(box, self.box)[0, 0] < UNMOVED
        return bool(is_due and has_moved) or _area(self.box) > BETTER_VIEW * _area(box)


class Follower:
    """With `thorough`, every sample that changed is searched whole, embedded and handed out."""

    def __init__(
        self,
        model: Model,
        settings: Preprocessing,
        rate: float,
        longest_still: float,
        thorough: bool = False,
    ) -> None:
        self.model, self.settings, self.thorough = model, settings, thorough
        self.longest_still, self.patience = longest_still, min(SKIP_SAMPLES / rate, SKIP_SECONDS)
        self.look_seconds = min(LOOK_SAMPLES / rate, LOOK_SECONDS)
        self.tracks: list[_Track] = []
        self.changes: Changes | None = None
        self.sampled_at = self.looked_at = self.whole_at = self.shown_at = 0.0
        self.stirs, self.is_stirring = 0, False

    @property
    def boxes(self) -> list[Box]:
        """Where the people who were last handed out are now, in their order."""
        return boxes_of(np.array([track.box for track in self.tracks]))

    @property
    def are_guessed(self) -> list[bool]:
        """Whether each of those boxes rests on pixels alone."""
        return [track.box != track.detected_box for track in self.tracks]

    def is_calm(self, shot: Shot) -> bool:
        if not self.changes or self.changes.size != shot.size:
            return False
        return not (self.changes.cells(shot) & ~self.changes.restless(self.sampled_at)).any()

    def sample(self, time: float, shot: Shot, follows_gap: bool) -> People | None:
        """Everybody in view, if this frame is one to keep: they are others, or seen anew."""
        seconds, self.sampled_at = time - self.sampled_at, time
        is_stale = time > self.shown_at + self.longest_still
        if follows_gap or is_stale or not self.changes or self.changes.size != shot.size:
            self.changes, self.tracks, self.is_stirring = Changes(shot), [], False
            return self._look(time, shot, None, must_show=True)
        changes = self.changes
        changed = changes.cells(shot)
        stirring = changed & ~changes.restless(time)
        self.is_stirring = bool(stirring.any())
        self.stirs += self.is_stirring
        if self.thorough and changed.any():
            self.tracks = []
            return self._look(time, shot, None, must_show=True)
        wait = self.look_seconds / (1 if self._follow(shot, changed, seconds) else 2)
        is_due = time - self.looked_at > wait - seconds / 4
        if not changed.any() or not (is_due or self._finds_newcomer(time, shot, stirring)):
            return None
        is_whole = self.is_stirring and time >= self.whole_at + WHOLE_SECONDS
        is_long = self.is_stirring and time >= self.shown_at + LONGEST_SCENE
        return self._look(time, shot, None if is_whole else changed, is_long and bool(self.tracks))

    def _follow(self, shot: Shot, changed: Cells, seconds: float) -> bool:
        """False if somebody is lost, and not just behind somebody else."""
        assert self.changes
        for track in self.tracks:
            if (changed & self.changes.under([track.detected_box])).any():
                track.follow(shot.sketch, self.changes.background, seconds)
            else:
                track.box, track.pace, track.is_lost = track.detected_box, (0, 0), False
        meets = _near(self.boxes, self.boxes).sum(1) > 1
        for track, is_met in zip(self.tracks, meets.tolist(), strict=True):
            track.is_in_doubt |= is_met or track.is_lost
        lost = [track.box for track in self.tracks if track.is_lost]
        return bool(((overlaps(lost, self.boxes) > HIDING).sum(1) > 1).all())

    def _explained(self, boxes: Sequence[Box] = ()) -> Cells:
        assert self.changes
        known = (box for track in self.tracks for box in (track.box, track.detected_box))
        return self.changes.under(map(_with_shadow, (*known, *boxes)))

    def _finds_newcomer(self, time: float, shot: Shot, stirring: Cells) -> bool:
        assert self.changes
        if not (unexplained := stirring & ~self._explained()).any():
            return False
        if not self.tracks or unexplained.mean() > MOST_CHANGED / 4:
            return True  # a proper look costs no more
        seen = self._detect_within(shot, unexplained)
        if not seen or (overlaps(seen[0].boxes, self.boxes).max(1) < SAME).any():
            return True
        self.changes.accept(shot, self.changes.boxes(unexplained), unexplained, time)
        return False

    def _detect_within(
        self, shot: Shot, cells: Cells, moved: Sequence[_Track] = ()
    ) -> tuple[People, Sequence[Window]] | None:
        """The people around those cells, and where that is. None: it takes the whole picture."""
        assert self.changes
        image, scale = shot.image, fitting_scale(shot.image, self.settings)
        if cells.mean() > MOST_CHANGED or self.settings.enlarge:
            return None
        parts = [*self.changes.boxes(cells), *(track.box for track in moved)]
        if not (windows := windows_around(parts, self.boxes, image.size, scale)):
            nobody = np.empty((0, 4), np.float32)
            return People(nobody, nobody[:, 0], nobody), []
        mosaic = Mosaic.of(windows, scale, min(self.settings.scene_size))
        if not mosaic or np.prod(mosaic.size) > LARGEST_MOSAIC * np.prod(image.size) * scale**2:
            return None
        once = all(y2 - y1 <= LARGE_PERSON for _, y1, _, y2 in mosaic.places)
        found = mosaic.people(self.model.detect(mosaic.picture(image), once), image.size)
        return (found, windows) if found and not (scale < 1 and are_small(found, scale)) else None

    def _continued(self, boxes: Sequence[Box], asked: list[_Track]) -> list[_Track | None]:
        """For each detection, the track that it continues beyond doubt."""
        now = overlaps(boxes, [track.box for track in asked])
        before = overlaps(boxes, [track.detected_box for track in asked])
        is_clear = np.array([not track.is_in_doubt for track in asked], np.bool_)
        near = _near(boxes, [track.box for track in asked])
        company = _near(boxes, boxes)
        is_only = (near.sum(0) == 1) & ((near.sum(1) == 1) & (company.sum(1) == 1))[:, None]
        has_stayed = before >= UNMOVED
        has_stayed &= ~(company & ~has_stayed.any(1)).any(1, keepdims=True)  # their company too
        is_sure = (now >= SAME) & (is_only & is_clear | has_stayed)
        is_sure &= (is_sure.sum(0) == 1) & (is_sure.sum(1, keepdims=True) == 1)
        return [asked[row.argmax()] if row.any() else None for row in is_sure]

    def _paces(self, boxes: Sequence[Box]) -> list[tuple[float, float]]:
        """Of whoever was followed to each."""
        shared = overlaps(boxes, self.boxes)
        return [self.tracks[row.argmax()].pace if (row >= SAME).any() else (0, 0) for row in shared]

    def _look(self, time: float, shot: Shot, cells: Cells | None, must_show: bool) -> People | None:
        assert self.changes
        seen, moved = None, self.tracks
        if cells is not None:  # where the background shows again, nobody need be looked for
            moved = [t for t in moved if (cells & self.changes.under([t.detected_box])).any()]
            seen = self._detect_within(shot, cells & self.changes.foreground(shot), moved)
        if not seen:
            seen, self.whole_at = (self.model.detect(shot.image), [(0, 0, *shot.size)]), time
        found, windows = seen
        boxes, self.looked_at = boxes_of(found.boxes), time
        changed = self.changes.cells(shot)
        settled = [*windows, *self.changes.boxes(changed)] if cells is not None else windows
        self.changes.accept(shot, settled, changed & ~self._explained(boxes), time)
        asked = [t for t in self.tracks if t in moved or any(touch(t.box, w) for w in windows)]
        tracks = [track for track in self.tracks if track not in asked]
        self.changes.learn_background(shot, [*boxes, *(track.box for track in tracks)])
        pictures = shot.sketch, self.changes.background, self.changes.scale
        continued, paces = self._continued(boxes, asked), self._paces(boxes)
        for box, score, known, pace in zip(boxes, found.scores, continued, paces, strict=True):
            tracks.append(track := known or _Track(box, time, pace=pace))
            track.detected(box, score, Template(*pictures, box))
        new = [track for track in tracks if track.needs_view(time)]
        if not (must_show or new or len(tracks) != len(self.tracks)):
            return None
        vectors = self.model.describe(shot.image, [track.box for track in new])
        for track, vector in zip(new, vectors, strict=True):
            track.view = time, track.box, vector
        self.tracks, self.shown_at = sorted(tracks, key=lambda track: -track.score), time
        views = [track.view[2] for track in self.tracks if track.view]
        return People(
            np.array(self.boxes, np.float32).reshape(-1, 4),
            np.array([track.score for track in self.tracks], np.float32),
            np.array(views, np.float32).reshape(-1, vectors.shape[1]),
        )
