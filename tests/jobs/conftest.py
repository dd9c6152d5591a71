import pytest

from tests.jobs.support import copy_of, job_client


@pytest.fixture
async def client(tmp_path):
    async with job_client(tmp_path) as client:
        yield client


@pytest.fixture
def version_1(tmp_path):
    return copy_of("version_1", tmp_path)
