"""The file that `HAMW_CAMERAS` names. No error here repeats its text, which holds passwords."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from inference.media.streams import SCHEMES

Name = Annotated[str, Field(pattern=r"^\w([\w .-]*\w)?$", max_length=200)]
NAME_RULE = "a name has letters and digits, and between them spaces, dots or hyphens"


class Camera(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: SecretStr
    collection: Name = "default"
    rate: Annotated[float, Field(ge=0.001, le=60)] | None = None

    @field_validator("url")
    @classmethod
    def _is_rtsp(cls, url: SecretStr) -> SecretStr:
        with suppress(ValueError):
            if (parts := urlsplit(url.get_secret_value())).scheme in SCHEMES and parts.hostname:
                return url
        raise ValueError("expected rtsp://[user:password@]host/path")


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cameras: dict[Name, Camera] = {}


def load_cameras(path: Path | None) -> dict[str, Camera]:
    if not path:
        return {}
    try:
        return _File.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).cameras
    except OSError as error:
        cause = str(error.strerror)
    except UnicodeDecodeError:
        cause = "it is not saved as UTF-8"
    except tomllib.TOMLDecodeError as error:
        cause = f"it is not valid TOML ({str(error).rpartition('(')[2]}"
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join("?" if "/" in str(part) else str(part) for part in first["loc"])
        message = NAME_RULE if first["type"] == "string_pattern_mismatch" else first["msg"]
        cause = f"{place}: {message.removeprefix('Value error, ')}"
    raise ValueError(f"HAMW_CAMERAS: {path}: {cause}")
