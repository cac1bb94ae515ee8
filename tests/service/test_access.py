import json
import os
import re
import socket
import ssl
import subprocess
import sys

import httpx
import pytest

from service.api import local_users
from service.settings import Settings, load_settings, scratch_settings
from tests.support.media import QUERY, add, search

KEYS = {"api_key": "admin", "index_key": "index", "search_key": "search"}
INDEXERS = {"POST /gallery", "POST /videos", "POST /videos/1/cancel"}
BOTH = {"GET /videos", "GET /videos/1", "GET /metrics", "GET /me", "GET /cameras"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_every_route_with_data_needs_its_role(serve):
    http = serve(**KEYS)
    for path in ("/", "/health", "/docs", "/web/main.js"):
        assert http.get(path).status_code == 200
    paths = http.get("/openapi.json").json()["paths"]
    routes = [
        (m.upper(), re.sub("{.*?}", "1", path))
        for path in paths
        for m in paths[path]
        if path != "/health"
    ]
    assert len(routes) > 15
    for method, path in routes:
        name = f"{method} {path}"
        changes = method in ("DELETE", "PATCH") and not path.startswith(("/cases", "/watches"))
        for_admin = changes or path == "/erasure"
        others = {"index"} if name in INDEXERS else set() if for_admin else {"search"}
        allowed = {"admin", *others, *["index"] * (name in BOTH)}
        assert http.request(method, path).status_code == 401, name
        assert http.request(method, path, headers=bearer("wrong")).status_code == 401, name
        for key in KEYS.values():
            with http.stream(method, path, headers=bearer(key)) as response:  # events never end
                status = response.status_code
            assert status == 403 if key not in allowed else status not in (401, 403), (name, key)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "[broken"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_on_loopback_another_page_is_refused(http, headers):
    assert http.get("/gallery", headers=headers).status_code == 403
    assert (
        http.get("/gallery", headers={"Origin": str(http.base_url).rstrip("/")}).status_code == 200
    )


def test_a_key_is_generated_once_when_others_can_reach_the_server(serve, tmp_path):
    assert Settings(host="0.0.0.0").needs_key
    assert not Settings().needs_key
    proxied = {"Host": "search.example", "Origin": "https://search.example"}
    assert serve(allowed_hosts="search.example").get("/gallery", headers=proxied).status_code == 401
    path = tmp_path / "data/api-key"
    headers = proxied | bearer(path.read_text().strip())
    assert serve(allowed_hosts="search.example").get("/gallery", headers=headers).status_code == 200
    assert path.stat().st_mode & 0o777 == 0o600


def test_tls(serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hamw"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    url = serve(tls_certificate=certificate, tls_key=key).base_url
    trust = ssl.create_default_context(cafile=certificate)
    assert url.scheme == "https"
    assert httpx.get(url.join("/health"), verify=trust, trust_env=False).status_code == 200
    assert is_healthy(HAMW_PORT=str(url.port), HAMW_TLS_CERTIFICATE=str(certificate))


def is_healthy(**settings):
    check = [sys.executable, "-m", "service.healthcheck"]
    return not subprocess.run(check, env=os.environ | settings, capture_output=True).returncode


def test_the_images_health_check(serve):
    port = str(serve().base_url.port)
    assert is_healthy(HAMW_PORT=port)
    serve.stop()
    assert not is_healthy(HAMW_PORT=port)


@pytest.mark.skipif(not local_users.can_tell(), reason="this system does not say who connects")
def test_other_users_of_the_machine_need_a_key(serve, monkeypatch):
    http = serve()
    assert http.get("/gallery", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 200
    monkeypatch.setattr(local_users, "owner", lambda *_: os.geteuid() + 1)
    refused = http.get("/gallery")
    assert (refused.status_code, "hamw keys add" in refused.text) == (403, True)
    assert http.get("/health").status_code == 200
    assert serve(**KEYS).get("/gallery", headers=bearer("search")).status_code == 200


@pytest.mark.skipif(not local_users.can_tell(), reason="this system does not say who connects")
def test_a_client_that_has_left_does_not_pass_for_root():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), server.getsockname()
            assert local_users.owner(*ends) == os.geteuid()
        assert local_users.is_another_user(*ends)


def test_searches_exports_and_erasures_are_audited(serve, tmp_path):
    http = serve(**KEYS)
    http.headers.update(bearer("admin"))
    (scene,) = add(http, QUERY, camera="door")
    (match,) = search(http, QUERY, camera="door")
    http.post("/export", json={"format": "csv", "matches": [{"person_id": match["person_id"]}]})
    response = http.delete(f"/gallery/{scene['id']}")
    entries = list(map(json.loads, (tmp_path / "data/audit.jsonl").read_text().splitlines()))
    assert [entry["message"] for entry in entries] == ["search", "export", "erase"]
    assert (entries[0]["role"], entries[0]["filters"]) == ("admin", {"camera": "door"})
    assert entries[0]["best"] == [[match["person_id"]]]
    assert entries[2]["request_id"] == response.headers["X-Request-ID"]


def test_the_audit_log_stays_private_through_rotation(http, tmp_path):
    log = tmp_path / "data/audit.jsonl"
    for begun_by_the_rotator in (False, True):
        log.rename(log.with_suffix(f".{begun_by_the_rotator}"))
        if begun_by_the_rotator:
            log.touch(0o644)
        search(http, QUERY)
        assert (log.stat().st_mode & 0o777, log.read_text().count("\n")) == (0o600, 1)


def test_the_pages_load_nothing_from_elsewhere(http):
    for path in ("/", "/docs"):
        assert not re.search(r"https?://", http.get(path).text)


def test_a_bad_setting_is_named_without_showing_a_key(monkeypatch):
    monkeypatch.setenv("HAMW_API_KEY", "hidden")
    monkeypatch.setenv("HAMW_TIMEZONE", "Mars/Olympus")
    with pytest.raises(ValueError, match="HAMW_TIMEZONE") as error:
        load_settings()
    assert "hidden" not in str(error.value)


def test_the_demo_keeps_away_from_the_real_gallery(monkeypatch, tmp_path):
    for name in ("DATABASE_URL", "IMAGES_URL", "MILVUS_URL", "HOST", "API_KEY", "DATA_DIR"):
        monkeypatch.setenv(f"HAMW_{name}", "production")
    settings = scratch_settings(tmp_path)
    assert (settings.database_url, settings.host, settings.data_dir) == (
        None,
        "127.0.0.1",
        tmp_path,
    )
