"""The login of `tare serve`, against curl, PyJWT and Chromium."""

import base64
import hashlib
import json
import stat
import subprocess
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from browser import chromium
from serving import curl, free_port, listening, run_tare, serve
from support import BUILD, missing, need

SECRET = "a shared secret of thirty-two bytes"
PASSWORD = "pässword: with a colon"
ADMIN = ("-u", f"admin:{PASSWORD}")
KEY = ec.generate_private_key(ec.SECP256R1())
PUBLIC = KEY.public_key().public_bytes(serialization.Encoding.PEM,
                                       serialization.PublicFormat.SubjectPublicKeyInfo)


@pytest.fixture(scope="module")
def users():
    return (run_tare("user", "vic", given="vic's\r\n").stdout
            + run_tare("user", "olga", "--role", "Operator", "--digest", given="olga's").stdout)


@pytest.fixture(scope="module")
def server(tmp_path_factory, users):
    folder = tmp_path_factory.mktemp("login")
    lines = "# Staff\n\n" + users.replace("viewer", " VIEWER ")
    (folder / "users").write_bytes(lines.replace("\n", "\r\n").encode("utf-8-sig"))
    (folder / "key.pem").write_bytes(PUBLIC.replace(b"\n", b"\r\n"))
    with serve("--http.port", 0, "--https.port", 0, "--server.state", folder, "--auth.users",
               folder / "users", "--auth.jwt_key", folder / "key.pem", "--auth.digest", "on",
               program=BUILD / "check" / "tare", TARE_AUTH_PASSWORD=PASSWORD,
               TARE_AUTH_JWT_SECRET=SECRET) as running:
        running.who = running.url + "/api/login"
        running.ca = folder / "tls-cert.pem"
        yield running


def test_the_first_run_prints_a_password_once_and_stores_its_hash(tmp_path):
    flags = "--http.port", 0, "--server.state", tmp_path
    with serve(*flags) as first:
        assert len(first.password) == 24
        assert curl(first.url + "/api/bench_x25519?iters=1").code == 401
    path = tmp_path / "password-hash"
    _, scheme, version, count, salt, stored = path.read_text().split("$")
    assert (scheme, version, stat.S_IMODE(path.stat().st_mode)) == ("pbkdf2-sha256", "v=1", 0o600)
    assert base64.b64decode(stored + "=") == hashlib.pbkdf2_hmac(
        "sha256", first.password.encode(), base64.b64decode(salt + "=="), int(count[2:]))
    with serve(*flags) as second:
        assert second.password is None and first.password not in second.banner
        assert curl(second.url + "/api/login", "-u", f"admin:{first.password}").code == 200
    path.write_text("damaged")
    done = run_tare("serve", *flags)
    assert done.returncode == 1 and "password-hash" in done.stderr and "delete" in done.stderr


@pytest.mark.parametrize("way", ["--basic", "--digest", "--anyauth"])
def test_curl_logs_in(server, way):
    secure = server.urls["https"] + "/api//login?x=%20"
    for url in [server.who], [secure, "--http2", "--cacert", server.ca]:
        assert json.loads(curl(*url, way, *ADMIN).body) == {"user": "admin", "role": "admin"}
    assert json.loads(curl(server.who, way, "-u", "olga:olga's").body)["role"] == "operator"


def test_basic_in_latin_1_is_the_same_password(server):
    """As Python's requests sends it."""
    credentials = base64.b64encode(f"admin:{PASSWORD}".encode("latin-1")).decode()
    assert curl(server.who, "-H", f"Authorization: Basic {credentials}").code == 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_piped_password_is_text_however_it_was_saved(encoding):
    line = subprocess.check_output([BUILD / "tare", "user", "ada", "--digest"],
                                   input=f"{PASSWORD}\r\n".encode(encoding))
    expected = hashlib.sha256(f"ada:tare:{PASSWORD}".encode()).hexdigest()
    assert line.decode().split(":")[3] == expected + "\n"


def test_wrong_passwords_are_throttled_and_digest_is_opt_in(tmp_path, users):
    (tmp_path / "users").write_text(users)
    with serve("--http.port", 0, "--auth.users", tmp_path / "users") as own:
        who = own.url + "/api/login"
        assert curl(who, "--basic", "-u", "vic:vic's").code == 200
        assert curl(who, "--digest", "-u", "vic:vic's").code == 401
        codes = [curl(who, "-u", f"admin:{guess}").code for guess in range(6)]
        assert codes[:4] == [401] * 4 and 429 in codes[4:]


def test_others_are_served_while_a_password_is_hashed(tmp_path):
    endless = "$pbkdf2-sha256$v=1$i=4000000000$" + "A" * 22 + "$" + "A" * 43
    (tmp_path / "users").write_text(f"slow:viewer:{endless}")
    with serve("--http.port", 0, "--http.diagnostics", "on", "--auth.users",
               tmp_path / "users") as own, own.connect() as slow:
        slow.sendall(b"GET /api/login HTTP/1.1\r\nHost: h\r\nAuthorization: Basic c2xvdzp4\r\n\r\n")
        assert [curl(own.url + "/hello").code for _ in range(3)] == [200] * 3
        slow.setblocking(False)
        with pytest.raises(BlockingIOError):
            slow.recv(1)


@pytest.mark.parametrize("algorithm, key, other", [
    ("HS256", SECRET, SECRET + "x"), ("ES256", KEY, ec.generate_private_key(ec.SECP256R1()))],
    ids=["HS256", "ES256"])
def test_pyjwt_tokens(server, algorithm, key, other):
    def ask(claims, key=key, algorithm=algorithm):
        return curl(server.who, "--oauth2-bearer", jwt.encode(claims, key, algorithm))

    now = time.time()
    good = {"sub": "admin", "exp": now + 600, "iat": now, "groups": ["x" * 50] * 40}
    for refused, cause in [(ask(good, other), b"signature"),
                           (ask(good, None, "none"), b"algorithm"),
                           (ask(good, SECRET, "HS512"), b"algorithm"),
                           (ask({**good, "exp": now - 1}), b"expired"),
                           (ask({**good, "nbf": now + 500}), b"not valid yet"),
                           (ask({"sub": "admin"}), b"no expiry"),
                           (ask({**good, "role": "guest"}), b"role has no rights"),
                           (ask({**good, "aud": "elsewhere"}), b"audience")]:
        assert refused.code == 401 and cause in refused.body
    for claims, role in [({}, "admin"), ({"role": "operator"}, "operator"),
                         ({"sub": '<"é">', "role": "admin"}, "viewer")]:
        sent = {**good, **claims}
        assert json.loads(ask(sent).body) == {"user": sent["sub"], "role": role}


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_session_is_found_among_six_kilobytes_of_cookies(server, scheme):
    url, trust = server.urls[scheme], ("--cacert", server.ca)
    head = curl(url + "/api/login", *trust, "-i", "--json",
                json.dumps({"user": "admin", "password": PASSWORD})).body.decode()
    cookie, *attributes = head[head.lower().index("set-cookie: ") + 12:].splitlines()[0].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} < set(attributes)
    assert ("Secure" in attributes) == cookie.startswith("__Host-") == (scheme == "https")
    others = "; ".join(f"other{i}={'x' * 150}" for i in range(20))
    crowd = (*trust, "-H", f"Cookie: {others}; {cookie}; {others}")
    assert curl(url + "/api/login", *crowd).code == 200
    assert curl(url + "/api/login", *crowd, "-H", "Origin: http://127.0.0.1:1").code == 403
    assert curl(url + "/api/logout", *crowd, "-X", "POST", "-H", f"Origin: {url}").code == 204
    assert curl(url + "/api/login", *crowd).code == 401


def test_chromium_logs_in_and_out_without_a_prompt(server):
    ask = "fetch('/api/login').then(r => [r.status, r.headers.get('WWW-Authenticate')])"
    with chromium() as browser:
        browser.open(server.url)
        assert browser.evaluate(ask) == [401, 'Bearer realm="tare"']
        browser.type("#user", "admin")
        browser.type("#password", "wrong\n")
        browser.wait_for("document.getElementById('fault').textContent.includes('wrong')")
        seen = len(browser.events)
        browser.type("#password", PASSWORD + "\n")
        while not any(e["method"] == "Page.domContentEventFired" for e in browser.events[seen:]):
            browser.receive()
        assert browser.evaluate("document.getElementById('fault')") is None
        assert browser.evaluate(ask)[0] == 200 and browser.evaluate("document.cookie") == ""
        browser.evaluate("fetch('/api/logout', {method: 'POST'}).then(r => r.status)")
        assert browser.evaluate(ask)[0] == 401


@pytest.mark.parametrize("allowed, code", [("off", 403), ("on", 200)])
def test_a_password_from_afar_needs_tls_or_leave(allowed, code):
    setup = "ip link set lo up && ip address add 192.0.2.1/32 dev lo"
    alone = [need("unshare"), "-Urn", "sh", "-c", f'{setup} && exec "$@"', "sh"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        missing("a network namespace")
    with serve("--http.port", 0, "--https.port", 0, "--server.bind", "192.0.2.1", "--auth.digest",
               "on", "--auth.allow_plain", allowed, wrapper=alone,
               TARE_AUTH_PASSWORD=PASSWORD) as own:
        inside = [need("nsenter"), "-t", own.process.pid, "-U", "-n", "--preserve-credentials"]
        who = own.url + "/api/login"
        assert curl(who, *ADMIN, wrapper=inside).code == code
        assert curl(who, "-d", "user=admin", "--data-urlencode", f"password={PASSWORD}",
                    wrapper=inside).code == code
        assert curl(who, *ADMIN, "--digest", wrapper=inside).code == 200
        secure = own.urls["https"] + "/api/login", "-k"
        assert curl(*secure, *ADMIN, wrapper=inside).code == 200
        head = curl(*secure, "-i", "--json", json.dumps({"user": "admin", "password": PASSWORD}),
                    wrapper=inside).body.decode()
        cookie = head.split("__Host-")[1].split(";")[0]
        assert curl(who, "-b", cookie, wrapper=inside).code == (200 if allowed == "on" else 401)


def test_bad_settings_name_their_cause(tmp_path, users):
    def refusal(*words, given=None):
        done = run_tare(*words, given=given)
        assert done.returncode == 2 and done.stderr.count("\n") == 1
        return done.stderr

    path = tmp_path / "file"
    for text, cause in [("a:boss:x", "line 1: a role"), ("\na:admin:secret", "line 2: the third"),
                        (users + users, "line 3: there is already a user vic"),
                        (users.replace("v=1", "v=2"), "newer"), (users[:-2], "64 hex")]:
        path.write_text(text)
        assert cause in refusal("check", "--auth.users", path)
    assert "no P-256 public key" in refusal("check", "--auth.jwt_key", path)
    assert "32 bytes" in refusal("check", "--auth.jwt_secret", "short")
    assert "needs auth.password" in refusal("check", "--auth.digest", "on")
    for untypable in "word\r", "w\udcf6rd":
        assert "UTF-8" in refusal("check", "--auth.password", untypable)
    for origins in "*", "app.example", "https://a.example, https://b.example/":
        assert "auth.origins takes" in refusal("check", "--auth.origins", origins)
    path.write_text("ada:hunter2")
    assert "hunter2" not in refusal("check", "--auth.users", path)
    assert "colon" in refusal("user", "a:b", given="x")
    assert "1 to 128" in refusal("user", "a", given="x" * 129)


def test_the_example_takes_basic_and_a_cookie(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with listening([BUILD / "examples" / "login", url], port, env={"LOGIN_PASSWORD": "word"}):
        assert curl(url + "/api/who").code == 401
        assert curl(url + "/api/who", "-u", "admin:word").code == 200
        curl(url + "/login", "-c", tmp_path / "jar", "-d", "user=admin&password=word")
        assert curl(url + "/api/who", "-b", tmp_path / "jar").code == 200


def test_private_routes_are_guarded_however_they_are_spelt(server):
    for path in "/", "/api/login", "/api/bench_x25519?iters=1", "//api/./bench_x25519":
        assert curl(server.url + path, "--path-as-is").code == 401
        assert curl(server.url + path, "--path-as-is", "-I").code == 401
        assert curl(server.url + path, "--path-as-is", "-u", "vic:vic's").code == 200


def test_one_session_serves_rest_events_websocket_and_webdav_in_chromium():
    script = """(async () => {
        const post = (path, body) => fetch(path, {method: 'POST', body});
        const opens = source => new Promise(done => {
            source.onopen = () => done(source);
            source.onerror = () => done(source.close());
        });
        const links = () => Promise.all([opens(new EventSource('/events')),
                                         opens(new WebSocket(`ws://${location.host}/ws/points`))]);
        const all = async () => [(await fetch('/api/points')).status, (await fetch('/dav/')).status,
                                 ...(await links()).map(Boolean)];
        const before = await all();
        await post('/api/login', JSON.stringify({user: 'admin', password: 'word'}));
        const during = await all(), [events] = await links();
        const cut = new Promise(done => events.onerror = () => done(true));
        await post('/api/logout');
        return [before, during, await cut, await all()];
    })()"""
    with serve("--http.port", 0, "--http.diagnostics", "on", TARE_AUTH_PASSWORD="word") as own, \
            chromium() as browser:
        browser.open(own.url + "/hello")
        refused = [401, 401, False, False]
        assert browser.evaluate(script) == [refused, [200, 200, True, True], True, refused]


def test_a_websocket_from_another_site_is_refused(server):
    upgrade = [word for header in ("Connection: Upgrade", "Upgrade: websocket",
                                   "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}==")
               for word in ("-H", header)]
    reply = curl(server.url + "/ws/points", *ADMIN, *upgrade, "-H", "Origin: http://127.0.0.1:1")
    assert reply.code == 403 and b"another site" in reply.body
