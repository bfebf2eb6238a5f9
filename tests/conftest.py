import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No client may look for a metadata service or report usage.
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    HF_DATASETS_DISABLE_PROGRESS_BARS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    RAY_USAGE_STATS_ENABLED="0",
    TF_CPP_MIN_LOG_LEVEL="3",
)
os.environ.pop("RECORDKIT_DEBUG", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Hundreds of tests start the command, which need not be compiled anew.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts background jobs with Ctrl-C ignored.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["RECORDKIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("RECORDKIT_CORPUS"):
        pytest.skip("RECORDKIT_CORPUS does not name a folder of public datasets")
    return Path(os.environ["RECORDKIT_CORPUS"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
