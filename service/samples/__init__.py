"""A few frames of real footage, which the model was never trained on. README.md has the credit."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

FOLDER = Path(__file__).parent
SCENES, QUERY = sorted(FOLDER.glob("frame*.jpg")), FOLDER / "query.jpg"
CREDIT = "PETS 2009 footage (Ferryman and Shahrokni)"
FRAME_RATE = 10


def origin(scene: Path) -> dict[str, str]:
    """The footage has no clock, so its start is made up."""
    offset = timedelta(seconds=int(scene.stem.removeprefix("frame")) / FRAME_RATE)
    time = datetime(2009, 1, 1, 12, tzinfo=UTC) + offset
    return {"collection": "demo", "camera": "campus", "captured_at": time.isoformat()}
