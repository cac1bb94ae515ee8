import pytest

from tests.support.scenes import opened


@pytest.fixture(params=["embedded", "shared"])
def stores(request, tmp_path):
    """The settings of an empty gallery of each kind."""
    shared = request.getfixturevalue("cluster").new_gallery() if request.param == "shared" else {}
    return {"data_dir": tmp_path, **shared}


@pytest.fixture
def gallery(stores):
    with opened(**stores) as gallery:
        yield gallery
