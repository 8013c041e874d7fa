"""Following the faces in a clip, and choosing the speaker among them."""

import math
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from impressions.features.face import face_mesh
from impressions.features.landmarks import detectors
from impressions.features.landmarks.alignment import LEFT_EYE, RIGHT_EYE, Square, cut, eye_angle

SEARCH_SECONDS = 0.5  # between looks for new faces, while all is well
EAGER_SECONDS = 0.5  # of looking in every frame, after a face is lost
MOST_FACES = 3
FEWEST_FRAMES = 5
SMALLEST_RIVAL = 0.6  # of the largest face; smaller ones are noted but not followed
MARGIN = 1.5  # the mesh model expects this much room around a face
STEEPEST = math.radians(70)  # the mesh can cling to scenery, and then it spins
UPPER_LIP, LOWER_LIP = 13, 14
TALKING = 0.02  # deviation of the lips' gap, in eye spans, from which someone counts as talking


@dataclass(eq=False)
class Track:
    """One face over consecutive frames."""

    first: int
    meshes: list[np.ndarray] = field(default_factory=list)
    squares: list[Square] = field(default_factory=list)

    @property
    def frames(self) -> range:
        return range(self.first, self.first + len(self.meshes))

    def prominence(self) -> float:
        """Area times time on screen, doubled for someone who talks."""
        lips_and_eyes = np.array([mesh[[UPPER_LIP, LOWER_LIP, RIGHT_EYE, LEFT_EYE]] for mesh in self.meshes])
        gap, span = np.linalg.norm(lips_and_eyes[:, ::2] - lips_and_eyes[:, 1::2], axis=-1).T
        return sum(square.side**2 for square in self.squares) * (1 + min(1.0, float(np.std(gap / span)) / TALKING))

    def place(self) -> Square:
        return Square(*np.median(self.squares, axis=0))


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.passed_over: list[tuple[int, Square]] = []
        self._active: list[Track] = []
        self._frame = -1
        self._searched = self._lost = -math.inf

    def update(self, time: float, rgb: np.ndarray) -> list[Track]:
        """Take the next frame, and return the tracks that have a face in it."""
        self._frame += 1
        before, self._active = self._active, []
        for track in before:
            if not self._extend(track, rgb, track.squares[-1]):
                self._lost = time
        due = time - self._searched >= SEARCH_SECONDS
        if due or not self._active or time - self._lost < EAGER_SECONDS:
            self._searched = time if due else self._searched
            self._search(rgb, thorough=not self._active and (due or time == self._lost))
        return self._active

    def _extend(self, track: Track, rgb: np.ndarray, guess: Square) -> bool:
        mesh = _settled_mesh(rgb, guess)
        if mesh is None or self._is_followed(square := _square_around(mesh)) or abs(square.angle) > STEEPEST:
            return False
        track.meshes.append(mesh)
        track.squares.append(square)
        self._active.append(track)
        return True

    def _is_followed(self, square: Square) -> bool:
        return any(track.squares[-1].holds(square) for track in self._active)

    def _search(self, rgb: np.ndarray, thorough: bool) -> None:
        for square in sorted(_detect(rgb, thorough), key=lambda square: -square.side):
            if self._is_followed(square):
                continue
            sides = sorted(track.squares[-1].side for track in self._active)
            small = sides and square.side < SMALLEST_RIVAL * sides[-1]
            if small or (len(sides) >= MOST_FACES and square.side < sides[-1]):
                self.passed_over.append((self._frame, square))
            elif self._extend(track := Track(self._frame), rgb, square):
                self.tracks.append(track)

    def speaker(self) -> list[Track]:
        """The most prominent track, and those that continue it across cuts and gaps."""
        chosen: list[Track] = []
        taken: set[int] = set()
        elsewhere = [square for _, square in self.passed_over]
        ranked = sorted(self.tracks, key=Track.prominence, reverse=True)
        seat = ranked[0].place() if ranked else Square(0, 0, 0, 0)
        for track in sorted(ranked, key=lambda track: not track.place().holds(seat)):
            if taken.isdisjoint(track.frames):
                chosen.append(track)
                taken.update(track.frames)
            else:
                elsewhere.append(track.place())
        return [track for track in chosen if track.place().holds(seat) or not _is_doubtful(track, elsewhere)]

    def others(self, speaker: list[Track]) -> list[tuple[int, Square]]:
        """Each frame and place in which another face was seen."""
        rest = (track for track in self.tracks if track not in speaker)
        return self.passed_over + [pair for track in rest for pair in zip(track.frames, track.squares, strict=True)]


def _is_doubtful(track: Track, elsewhere: list[Square]) -> bool:
    """A face seen alone is still not the speaker if it is a flicker, or like another face in place and size."""
    place = track.place()
    return len(track.frames) < FEWEST_FRAMES or any(
        place.holds(other) and SMALLEST_RIVAL < place.side / other.side < 1 / SMALLEST_RIVAL for other in elsewhere
    )


def _detect(rgb: np.ndarray, thorough: bool) -> list[Square]:
    faces = detectors.detect_faces(rgb)
    if thorough and not faces:
        faces = detectors.detect_faces(rgb, close_up=True) or _detect_distant(rgb)
    return [
        Square((left + right) / 2, (top + bottom) / 2, MARGIN * max(right - left, bottom - top), eye_angle(*eyes))
        for (left, top), (right, bottom), *eyes in faces
    ]


def _detect_distant(rgb: np.ndarray) -> list[np.ndarray]:
    """The detector sees 192 pixels a side, so a distant face needs a closer look: overlapping tiles."""
    height, width = rgb.shape[:2]
    side = max(height, width, 3) // 3
    tops, lefts = (np.linspace(0, max(0, n - side), math.ceil(1.5 * n / side), dtype=int) for n in (height, width))
    return [
        face + np.array([left, top])
        for top, left in product(tops, lefts)
        for face in detectors.detect_faces(rgb[top : top + side, left : left + side])
        if max(face[1] - face[0]) < side / 3  # a larger face would have been found already, so this is a false alarm
    ]


def _settled_mesh(rgb: np.ndarray, guess: Square) -> np.ndarray | None:
    """The mesh, fitted again while the face is not where we cut: an off-centre patch distorts it."""
    for _ in range(3):
        mesh = face_mesh.fit(cut(rgb, guess, face_mesh.SIDE, cv2.BORDER_REPLICATE))
        if mesh is None:
            return None
        to_image = guess.to_image(face_mesh.SIDE).astype(np.float32)
        mesh[:, :2] = mesh[:, :2] @ to_image[:, :2].T + to_image[:, 2]
        mesh[:, 2] *= guess.side / face_mesh.SIDE
        found = _square_around(mesh)
        if math.dist(found[:3], guess[:3]) < 0.06 * found.side:
            break
        guess = found
    return mesh


def _square_around(mesh: np.ndarray) -> Square:
    x, y = mesh[:, 0], mesh[:, 1]
    left, right, top, bottom = float(x.min()), float(x.max()), float(y.min()), float(y.max())
    side = MARGIN * max(right - left, bottom - top)
    return Square((left + right) / 2, (top + bottom) / 2, side, eye_angle(mesh[RIGHT_EYE], mesh[LEFT_EYE]))
