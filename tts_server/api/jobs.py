from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

router = APIRouter()


@asynccontextmanager
async def running_jobs(app: FastAPI) -> AsyncIterator[None]:
    yield
