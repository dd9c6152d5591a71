"""The page's files."""

from pathlib import Path

import pytest

from tts_server.api import web


def test_the_page_and_its_files_are_served_with_a_strict_policy(server):
    for path in ["/", *(f"/web/{file.name}" for file in Path(web.__file__).with_name("static").iterdir())]:
        reply = server.http.get(path)
        assert reply.status_code == 200, path
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


@pytest.mark.parametrize("path", ["/web/nothing.js", "/web/..%2F__init__.py", "/web/%2e%2e", "/web/%00"])
def test_no_other_file_is_served(server, path):
    assert server.http.get(path).status_code == 404
