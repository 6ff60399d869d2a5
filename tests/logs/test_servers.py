"""Awkward requests to the real Apache, nginx, HAProxy and Caddy, on loopback."""

import base64
import os
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from helpers import BROWSER, views

import timeclust

pytestmark = pytest.mark.end_to_end

APACHE_FORMAT = r'"%{X-Forwarded-For}i %v:%p %h %u %{sec}t.%{msec_frac}t \"%r\" %>s \"%{User-Agent}i\""'
APACHE = rf"""
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule alias_module /usr/lib/apache2/modules/mod_alias.so
ServerName example.com
ServerRoot FOLDER
DefaultRuntimeDir FOLDER
PidFile FOLDER/pid
ErrorLog FOLDER/errors
Listen 127.0.0.1:PORT
User nobody
Group nogroup
AliasMatch .* /dev/null
CustomLog FOLDER/plain.log "%h %l %u %t \"%r\" %>s %b \"%{{Referer}}i\" \"%{{User-Agent}}i\" \"%{{X-Forwarded-For}}i\""
CustomLog FOLDER/custom.log {APACHE_FORMAT}
"""
NGINX_FORMAT = """log_format custom '$msec $request_time $remote_addr "$request" '
    '$status "$http_user_agent" $http_x_forwarded_for';"""
_JSON = (
    """'{"time_iso8601":"$time_iso8601","remote_addr":"$remote_addr","request":"$request","status":$status,'"""
    """ '"http_user_agent":"$http_user_agent","http_x_forwarded_for":"$http_x_forwarded_for"}'"""
)
NGINX = f"""
pid FOLDER/pid;
events {{}}
http {{
  {" ".join(f"{kind}_temp_path FOLDER/temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))}
  log_format main '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                  '"$http_referer" "$http_user_agent" "$http_x_forwarded_for"';
  log_format json escape=json {_JSON};
  log_format loose {_JSON};
  {NGINX_FORMAT}
  access_log FOLDER/plain.log main;
  access_log FOLDER/json.log json;
  access_log FOLDER/loose.log loose;
  access_log FOLDER/custom.log custom;
  server {{ listen 127.0.0.1:PORT; return 200; }}
}}
"""
HAPROXY = """
defaults
  mode http
  timeout client 10s
  timeout connect 10s
  timeout server 10s
frontend web
  bind 127.0.0.1:PORT
  log stdout len 8192 format STYLE local0
  option LOG
  option accept-invalid-http-request
  capture request header Host len 64
  capture request header Referer len 128
  capture request header User-Agent len 256
  capture request header X-Forwarded-For len 128
  http-request return status 200
"""
CADDY = """
{
  admin off
  auto_https off
}
http://:PORT {
  bind 127.0.0.1
  respond 200
  log {
    output file FOLDER/custom.log
    format STYLE
  }
}
"""


def request(target, headers=b"", agent=BROWSER, method=b"GET"):
    return b"%b %b HTTP/1.1\r\nHost: example.com\r\nUser-Agent: %b\r\n%bConnection: close\r\n\r\n" % (
        *(method, target, agent.encode(), headers),
    )


# Each request, and the user and page that it should count as.
REQUESTS = [
    (request(b"/a//b/index.html?x=%22"), ("127.0.0.1", "/a/b/")),
    (request(b'/say"hi"', agent='Mozilla/5.0 "Kiosk" back\\'), ("127.0.0.1", '/say"hi"')),
    (request(b"/caf\xc3\xa9"), ("127.0.0.1", "/café")),
    (request(b"/caf\xe9"), ("127.0.0.1", "/caf%E9")),
    (request(b"/back\\x41"), ("127.0.0.1", "/back\\x41")),
    (request(b"http://example.com/absolute"), ("127.0.0.1", "/absolute")),
    (request(b"/long?" + b"q" * 7000), ("127.0.0.1", "/long")),
    (request(b"/via", b"X-Forwarded-For: 203.0.113.9, 192.0.2.1, 10.0.0.1\r\n"), ("192.0.2.1", "/via")),
    (request(b"/login", b"Authorization: Basic %b\r\n" % base64.b64encode(b'a [b] "c:x')), ("127.0.0.1", "/login")),
    (request(b"/hidden", b'Referer: http://a/" "x\r\n', agent="Googlebot/2.1"), None),
    (request(b"/head", method=b"HEAD"), None),
    (request(b"/site.css?v=1"), None),
    (request(b"*", method=b"OPTIONS"), None),
    (b"\x16\x03\x01\x02\x01\x01\r\n\r\n", None),
]


def serve(command, config, folder, n_lines=None, **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "config").write_text(config.replace("FOLDER", str(folder)).replace("PORT", str(port)))
    with subprocess.Popen(command, **options) as server:
        try:
            for raw, _ in REQUESTS:
                with connect(port) as connection, suppress(ConnectionResetError):
                    connection.sendall(raw)
                    while connection.recv(4096):
                        pass
            for _ in range(100):
                if (folder / "custom.log").read_bytes().count(b"\n") < (n_lines or len(REQUESTS)):
                    time.sleep(0.05)
        finally:
            server.terminate()


def connect(port):
    for _ in range(200):
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=10)
        time.sleep(0.05)
    pytest.fail("the server did not start")


def check(log, n_lines=None, expected=None, **options):
    events = timeclust.parse(log, **options)
    assert sorted(view[::3] for view in views(events)) == sorted(expected or (view for _, view in REQUESTS if view))
    assert (events.lines, events.malformed) == (n_lines or len(REQUESTS), 0)
    assert abs(events.views.time - time.time()).max() < 600


def test_apache(program, tmp_path):
    serve([program("apache2"), "-X", "-f", tmp_path / "config"], APACHE, tmp_path)
    check(tmp_path / "plain.log")
    check(tmp_path / "custom.log", log_format=f"LogFormat {APACHE_FORMAT} custom")


def test_nginx(program, tmp_path):
    foreground = "daemon off; master_process off;"
    serve([program("nginx"), "-e", tmp_path / "errors", "-c", tmp_path / "config", "-g", foreground], NGINX, tmp_path)
    for name in ("plain.log", "json.log", "loose.log"):
        check(tmp_path / name)
    check(tmp_path / "custom.log", log_format=NGINX_FORMAT)


@pytest.mark.parametrize(("log", "style"), [("httplog", "raw"), ("httplog", "rfc3164"), ("httpslog", "rfc5424")])
def test_haproxy(program, tmp_path, log, style):
    command = [program("haproxy"), "-db", "-f", tmp_path / "config"]
    config = HAPROXY.replace("LOG", log).replace("STYLE", style)
    with open(tmp_path / "custom.log", "wb") as output:
        # It logs the local time, without its zone.
        serve(command, config, tmp_path, stdout=output, env=os.environ | {"TZ": "JST-9"})
    check(tmp_path / "custom.log", log_tz="+09:00")


@pytest.mark.parametrize(
    "style",
    [
        "json",
        "console",
        "json {\ntime_format unix_milli_float\n}",
        "console {\ntime_format unix_seconds_float\n}",
    ],
    ids=lambda style: "-".join(style.split()[::3]),
)
def test_caddy(program, tmp_path, style):
    command = [program("caddy"), "run", "--adapter", "caddyfile", "--config", tmp_path / "config"]
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
    # Go answers `OPTIONS *` and the TLS bytes before Caddy sees them.
    n_lines = len(REQUESTS) - 2
    serve(command, CADDY.replace("STYLE", style), tmp_path, n_lines, env=homes)
    # Its JSON cannot hold a byte that is not UTF-8.
    expected = [(view[0], view[1].replace("%E9", "\ufffd")) for _, view in REQUESTS if view]
    check(tmp_path / "custom.log", n_lines, expected)
