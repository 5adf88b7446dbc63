import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests import tiny

# Mirrors of the hub advise a far longer wait, which overflows its client's timer.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache_home")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ACTION_MLP_DATA"):
        pytest.skip("needs real videos: set ACTION_MLP_DATA")
    return Path(os.environ["ACTION_MLP_DATA"]).resolve()


@pytest.fixture(scope="session")
def reference(real_data):
    """The outputs of the public programs."""
    return real_data.parent / "reference"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """Three classes by three people. Copy it before changing it."""
    return tiny.write_folder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def mds_model(tiny_folder):
    return tiny.fitted(tiny_folder)
