"""COCO-style JSON whose annotations may carry a `person_id`."""

from pathlib import Path

from pydantic import BaseModel, FiniteFloat, ValidationError

from training.datasets.records import Dataset, LabelError, LabelledScene, Person, corners


class _Image(BaseModel):
    id: int | str
    file_name: str
    camera: int | str = ""


class _Category(BaseModel):
    id: int
    name: str


class _Annotation(BaseModel):
    image_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    category_id: int | None = None
    iscrowd: bool = False
    person_id: int | str | None = None


class _Labels(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def load(labels: Path, images: Path | None = None) -> Dataset:
    """File names are relative to `images`, else to the folder of the JSON file."""
    try:
        parsed = _Labels.model_validate_json(labels.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise LabelError(f"{labels}: it is not saved as UTF-8") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise LabelError(f"{labels}: {where}: {first['msg']}") from error
    people = {kind.id for kind in parsed.categories if kind.name.lower() == "person"}
    if len(parsed.categories) > 1 and not people:
        raise LabelError(f"{labels}: none of its categories is named 'person'")
    scenes: dict[str, LabelledScene] = {}
    for image in parsed.images:
        if str(image.id) in scenes:
            raise LabelError(f"{labels}: two images have the id {image.id}")
        path = (images or labels.parent) / image.file_name
        scenes[str(image.id)] = LabelledScene(path, camera=str(image.camera))
    for number, entry in enumerate(parsed.annotations):
        if (scene := scenes.get(str(entry.image_id))) is None:
            raise LabelError(f"{labels}: annotations.{number}: no image has id {entry.image_id}")
        if people and entry.category_id not in {*people, None}:
            continue
        if entry.iscrowd:
            scene.ignored.append(corners(*entry.bbox))
        else:
            name = "" if entry.person_id is None else str(entry.person_id)
            unknown = not name or name.startswith("-")
            scene.people.append(Person(corners(*entry.bbox), None if unknown else name))
    return Dataset(list(scenes.values()))
