"""The web page: plain files, with no build step."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Read once, so that no request names a path.
FILES = {
    path.name: (path.read_bytes(), MEDIA_TYPES[path.suffix])
    for path in Path(__file__).with_name("static").iterdir()
    if path.suffix in MEDIA_TYPES
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def page() -> Response:
    return await page_file("index.html")


@router.get("/web/{name}")
async def page_file(name: str) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    content, media_type = FILES[name]
    return Response(content, headers=HEADERS, media_type=media_type)
