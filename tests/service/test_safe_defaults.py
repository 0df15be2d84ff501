"""Settings, other sites' pages and proxies, none of which may open the service or see its callers' texts."""

import select
import socket

import httpx
import pytest

import whyword
from tests.serving import serve
from whyword.hosts import is_local
from whyword_client import Client
from whyword_service.settings import ServiceSettings

BODY = {"texts": ["good"]}


@pytest.mark.parametrize("name", ["WHYWORD_API_KEY", "whyword_api_key", "WHYWORD_TLS_CERT", "WHYWORD_TLS_KEY"])
@pytest.mark.parametrize("value", ["", " \n"])
def test_a_safeguard_that_is_set_but_empty_stops_the_start(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(whyword.InvalidInput, match=f"{name.upper()} is set but empty"):
        ServiceSettings.read()


def test_other_empty_settings_keep_their_defaults_so_an_empty_host_is_loopback(monkeypatch):
    for name in "MODELS", "PORT", "ALLOWED_HOSTS":
        monkeypatch.setenv(f"WHYWORD_{name}", "")

    settings = ServiceSettings.read(host="")

    assert (settings.host, settings.port, settings.models) == ("127.0.0.1", 3000, [whyword.DEFAULT_MODEL])
    assert settings.allowed_hosts == []


@pytest.mark.parametrize("key", ["nøgle", "two\nlines", "a\ttab", "\ufeffsesame"])
def test_a_key_that_no_header_can_hold_stops_the_start_and_is_not_shown(monkeypatch, key):
    monkeypatch.setenv("WHYWORD_API_KEY", key)

    with pytest.raises(whyword.InvalidInput, match=r"WHYWORD_API_KEY.*printable ASCII") as refusal:
        ServiceSettings.read()

    assert key not in refusal.value.message


def test_a_key_that_ends_in_a_line_break_works_from_any_client_and_any_host(checkpoints):
    with serve(checkpoints(), api_key="open sesame\r\n") as server:
        headers = {"authorization": "Bearer open sesame", "host": "explain.example.com"}

        assert httpx.post(f"{server.url}/v1/predict", json=BODY, headers=headers).status_code == 200
        assert httpx.post(f"{server.url}/v1/predict", json=BODY).status_code == 401
        for url in server.url, server.grpc_url:
            with Client(url, api_key="open sesame\n") as client:
                assert client.predict("good")


@pytest.fixture(scope="module")
def keyless(checkpoints):
    with serve(checkpoints(), allowed_hosts="Explain.Example.com, app.example.com") as server:
        yield server


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "evil.example:3000"},
        {"host": "localhost.evil.example"},
        {"host": "127.0.0.1.evil.example"},
        {"host": "[::1"},
        {"host": "evil.example", "origin": "http://evil.example", "sec-fetch-site": "same-origin"},
        {"origin": "https://evil.example"},
        {"origin": "http://localhost:1", "sec-fetch-site": "same-site"},
        {"origin": "null"},
    ],
)
def test_another_sites_page_is_refused(keyless, headers):
    replies = [httpx.get(keyless.url + path, headers=headers) for path in ("/", "/metrics", "/livez", "/v1/models")]
    replies.append(httpx.post(f"{keyless.url}/v1/predict", json=BODY, headers=headers))

    assert {(reply.status_code, reply.json()["error"]["code"]) for reply in replies} == {(403, "foreign_site")}


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "localhost:8080", "origin": "http://localhost:8080"},
        {"host": "[::1]:3000"},
        {"host": "explain.example.com:443"},
        {"origin": "https://app.example.com"},
        {"origin": "https://behind-a-proxy.example", "sec-fetch-site": "same-origin"},
    ],
)
def test_the_services_own_page_and_the_allowed_hosts_are_answered(keyless, headers):
    assert httpx.post(f"{keyless.url}/v1/predict", json=BODY, headers=headers).status_code == 200


def test_an_allowed_host_is_a_bare_name():
    with pytest.raises(whyword.InvalidInput, match="no host's name"):
        ServiceSettings.read(allowed_hosts="https://app.example.com")


def test_which_hosts_are_this_machine():
    own = ["localhost", "LOCALHOST.", "app.localhost", "127.0.0.1", "127.9.9.9", "127.1", "::1", "::ffff:127.0.0.1"]
    others = ["", "example.com", "localhost.example.com", "128.0.0.1", "192.0.2.1", "2001:db8::1", "a" * 300, "ø\0"]

    assert [host for host in own if not is_local(host)] == []
    assert [host for host in others if is_local(host)] == []


@pytest.mark.parametrize("protocol", ["url", "grpc_url"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_call_to_this_machine_does_not_go_through_the_proxy(server, monkeypatch, protocol, host):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "http_proxy", "https_proxy", "all_proxy", "grpc_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in "no_proxy", "NO_PROXY", "no_grpc_proxy":
            monkeypatch.delenv(name, raising=False)

        with Client(getattr(server, protocol).replace("127.0.0.1", host), timeout=5, retries=0) as client:
            assert client.predict("good")

        assert select.select([proxy], [], [], 0)[0] == []
