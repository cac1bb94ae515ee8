"""Erasing. What these routes acknowledge is out of every search and off the disk."""

from typing import Annotated

from fastapi import APIRouter, Query

from service import pictures
from service.access import needs
from service.replies import Erased, ErasedPersons
from service.requests import Erasure, Id
from service.routes import Recorder, Service

router = APIRouter(tags=["erasure"], dependencies=[needs()])


@router.delete("/gallery/{scene_id}")
def erase_scene(scene_id: Id, core: Service, record: Recorder) -> Erased:
    record("erase", scene_id=scene_id)
    core.gallery.erase_scene(scene_id)
    return Erased(scenes=1)


@router.delete("/gallery")
def erase_scenes(query: Annotated[Erasure, Query()], core: Service, record: Recorder) -> Erased:
    """Erase every scene that passes the filters, and cancel the videos that would add more."""
    record("erase", filters=query.for_audit())
    return Erased(scenes=core.gallery.erase(query.as_filter(core.settings)))


@router.delete("/persons/{person_id}")
async def erase_person(
    person_id: Id,
    core: Service,
    record: Recorder,
    appearance: Annotated[bool, Query(description="In every frame of their appearance.")] = False,
) -> ErasedPersons:
    """Erase one detection, and paint the person out of the stored scene."""
    record("erase", person_id=person_id, appearance=appearance)
    erase = core.gallery.erase_appearance if appearance else core.gallery.erase_person
    return ErasedPersons(persons=await core.run(erase, person_id, pictures.blank))


@router.delete("/videos/{video_id}")
def erase_video(video_id: Id, core: Service, record: Recorder) -> Erased:
    """Erase a video with all its scenes."""
    record("erase", video_id=video_id)
    return Erased(scenes=core.gallery.erase_video(video_id))
