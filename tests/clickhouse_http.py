"""A stand-in for a ClickHouse server: its HTTP interface on loopback, over chdb's real engine.

    deploy/clickhouse/start.sh python -m tests.clickhouse_http FOLDER PORT [CERTIFICATE_AND_KEY]

`HttpClickHouse` runs that. Users, password hashes and profiles come from users.xml there.
It imitates logins and the rule of one running query for each id. It does not imitate grants.
POST /faults takes a list of what to do to the next inserts of rows, each one of `FAULTS` or "".
"""

import json
import os
import re
import secrets
import socket
import ssl
import subprocess
import sys
from base64 import b64decode
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Lock
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import urlopen
from xml.etree import ElementTree

from sinks.clickhouse.remote import ClickHouseServer

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy" / "clickhouse"
FAULTS = {
    "drop_request": "hang up, and insert nothing",
    "drop_reply": "insert, and hang up",
    "late": "hang up, and insert just after the table's next insert",
    "twice": "insert, insert again as a proxy that retries would, and give the second reply",
}
_NOT_SETTINGS = {"database", "default_format", "query", "query_id", "wait_end_of_query"}
_NOT_SETTINGS |= {"client_protocol_version", "session_id"}
_INSERT = re.compile(rb"(INSERT INTO .*?) FORMAT (Arrow|Native)\n(.*)", re.DOTALL)


class HttpClickHouse:
    """The process. `server` is how Tapeline reaches it."""

    def __init__(self, folder, port=None, password_files=None, certificate=None):
        folder.mkdir(parents=True, exist_ok=True)
        if not password_files:
            password_files = folder / "writer", folder / "auditor"
            for file in password_files:
                file.write_text(f"{secrets.token_hex()}\n")
        if not port:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
        writer, auditor = password_files
        url = f"{'https' if certificate else 'http'}://127.0.0.1:{port}"
        self.server = ClickHouseServer(
            url, writer_password_file=writer, reader_password_file=auditor, ca_file=certificate
        )
        self._command = [DEPLOY / "start.sh", sys.executable, "-m", "tests.clickhouse_http"]
        self._command += [folder, str(port), *filter(None, [certificate])]
        self._environment = os.environ | {
            "CLICKHOUSE_WRITER_PASSWORD_FILE": str(writer),
            "CLICKHOUSE_AUDITOR_PASSWORD_FILE": str(auditor),
        }
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self._command, cwd=ROOT, env=self._environment, stdout=subprocess.PIPE
        )
        assert self.process.stdout.readline() == b"ready\n"

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def add_faults(self, *faults):
        """Gives how many are still to come."""
        with urlopen(f"{self.server.url}/faults", json.dumps(faults).encode()) as response:
            return int(response.read())


def _format_of(options, body):
    named = re.search(rb"\sFORMAT (\w+)\s*$", body)
    return named[1].decode() if named else options.get("default_format", "TabSeparated")


class _Engine:
    def __init__(self, folder):
        import chdb

        config = ROOT / "sinks" / "clickhouse" / "engine.xml"
        self._address = f"{folder.resolve() / 'database'}?{urlencode({'config-file': config})}"
        self._connect = chdb.connect
        self._first = chdb.connect(self._address)  # The engine stops with its last connection.
        self._idle, self._running, self._lock = {}, set(), Lock()
        self.faults, self.late = [], {}
        self.users = {}
        config = ElementTree.parse(DEPLOY / "users.xml")
        for user in config.iterfind("users/*[profile]"):
            profile = config.iterfind(f"profiles/{user.findtext('profile')}/*")
            password_hash = os.environ[user.find("password_sha256_hex").get("from_env")]
            self.users[user.tag] = password_hash, {each.tag: each.text for each in profile}

    def run(self, user, options, body):
        parameters = {k.removeprefix("param_"): v for k, v in options.items() if k[:6] == "param_"}
        with self._one_at_a_time(options.get("query_id")), self._session(user, options) as session:
            if not (insert := _INSERT.match(body)):
                output_format = _format_of(options, body)
                return session.query(body.decode(), output_format, params=parameters).bytes()
            # chdb reads rows only from a file.
            with NamedTemporaryFile() as file:
                file.write(insert[3])
                file.flush()
                target, select, rest = insert[1].decode().partition(" SELECT ")
                source = f"FROM INFILE '{file.name}'{select}{rest} FORMAT {insert[2].decode()}"
                return session.query(f"{target} {source}").bytes()

    @contextmanager
    def _one_at_a_time(self, query_id):
        query_id = query_id or object()
        with self._lock:
            if query_id in self._running:
                raise RuntimeError(f"Code: 216. Query with id = {query_id} is already running.")
            self._running.add(query_id)
        try:
            yield
        finally:
            self._running.remove(query_id)

    @contextmanager
    def _session(self, user, options):
        """A connection is used again only with the same database and settings."""
        profile = self.users[user][1]
        asked = [(k, v) for k, v in options.items() if k not in _NOT_SETTINGS and k[:6] != "param_"]
        setup = [f"USE {options.get('database', 'default')}"]
        setup += [f"SET {name} = '{value}'" for name, value in [*profile.items(), *asked]]
        idle = self._idle.setdefault((user, *setup), [])
        try:
            session = idle.pop()
        except IndexError:
            closed = "&restrict_local_filesystem_access=1" * ("readonly" in profile)
            session = self._connect(self._address + closed)
            for statement in setup:
                session.query(statement)
        try:
            yield session
        finally:
            idle.append(session)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        engine, url, body = self.server.engine, urlsplit(self.path), self._body()
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        if url.path == "/ping":
            return self._reply(200, b"Ok.\n")
        if url.path == "/faults":
            engine.faults += json.loads(body)
            return self._reply(200, b"%d" % len(engine.faults))
        login = b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        user, _, password = login.decode().partition(":")
        if engine.users.get(user, [None])[0] != sha256(password.encode()).hexdigest():
            return self._refuse(403, f"Code: 516. DB::Exception: {user}: Authentication failed")
        if "query" in options:
            body = f"{options['query']}\n".encode() + body
        try:
            data = self._run(engine, user, options, body)
        except Exception as error:
            return self._refuse(500, str(error))
        if data is None:
            self.close_connection = True
            return None
        return self._reply(200, data, output_format=_format_of(options, body))

    do_GET = do_POST  # noqa: N815

    def _run(self, engine, user, options, body):
        if not (insert := _INSERT.match(body)) or insert[2] != b"Arrow":
            return engine.run(user, options, body)
        table, fault = body.split(maxsplit=3)[2], engine.faults.pop(0) if engine.faults else ""
        if fault == "late":
            engine.late[table] = options, body
        if fault in ("drop_request", "late"):
            return None
        data = engine.run(user, options, body)
        if table in engine.late:
            with suppress(Exception):
                engine.run(user, *engine.late.pop(table))
        if fault == "twice":
            return engine.run(user, options, body)
        return None if fault == "drop_reply" else data

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)

    def _refuse(self, status, message):
        code = re.search(r"Code: (\d+)", message)
        self._reply(status, message.encode(), code[1] if code else "1001")

    def _reply(self, status, data, error_code=None, output_format=None):
        self.send_response(status)
        if output_format:
            self.send_header("X-ClickHouse-Format", output_format)
        if error_code:
            self.send_header("X-ClickHouse-Exception-Code", error_code)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write((b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + b"0\r\n\r\n")

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def log_message(self, *_):
        pass


def main(folder, port, certificate=None):
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", int(port)), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.engine = _Engine(Path(folder))
        print("ready", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
