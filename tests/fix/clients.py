"""Two FIX clients that share no code with the gateway: QuickFIX, and a bare socket."""

import hmac
import queue
import re
import socket
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import quickfix

from tests.running import Running, eventually

STANDARD_DICTIONARY = Path(sys.prefix, "share", "quickfix", "FIX44.xml")
TIMEOUT_S = 30


class FixExchange(Running):
    """The first start takes a free FIX port, and later ones keep it."""

    fix_port = 0

    def start(self):
        flags, self.flags = self.flags, (*self.flags, "--fix-port", self.fix_port)
        super().start()
        self.flags = flags
        self.fix_port = int(re.search(r"FIX on port (\d+)", self.output)[1])
        return self


class Fields(dict):
    """A message's values by integer tag. `all` gives those of a repeating group."""

    def __init__(self, text):
        fields = (field.split("=", 1) for field in text.split("\x01")[:-1])
        self.pairs = [(int(tag), value) for tag, value in fields]
        super().__init__(self.pairs)

    def all(self, tag):
        return [value for each, value in self.pairs if each == tag]


def stamp(offset_s=0):
    return datetime.fromtimestamp(time.time() + offset_s, UTC).strftime("%Y%m%d-%H:%M:%S.%f")[:-3]


def signature(secret, *signed):
    return hmac.new(secret.encode(), "\x01".join(map(str, signed)).encode(), "sha256").hexdigest()


def framed(pairs, begin="FIX.4.4"):
    body = "".join(f"{tag}={value}\x01" for tag, value in pairs if value is not None)
    data = f"8={begin}\x019={len(body)}\x01{body}".encode("latin-1")
    return data + b"10=%03d\x01" % (sum(data) % 256)


def pairs_of(body):
    """A body is a dictionary, or a list of pairs if tags repeat."""
    return list(body.items() if isinstance(body, dict) else body)


class RawClient:
    """Sends what it is told to, and answers nothing by itself."""

    def __init__(self, port, account, comp_id, number=1, tls=None):
        self.account, self.comp_id, self.number = account, comp_id, number
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self._unread = b""

    def encode(self, kind, body=(), header=None):
        """Uses up a number, unless `header` has one. None leaves a field out."""
        usual = {35: kind, 49: self.comp_id, 56: "TAPELINE", 34: self.number, 52: stamp()}
        self.number += 34 not in (header or {})
        return framed([*(usual | (header or {})).items(), *pairs_of(body)])

    def send(self, kind, body=(), header=None):
        self.socket.sendall(self.encode(kind, body, header))

    def encode_logon(self, body=None, header=None):
        time.sleep(0.002)  # Each Logon needs a later SendingTime than the last.
        header = {52: stamp()} | (header or {})
        signed = {35: "A", 34: self.number, 49: self.comp_id, 56: "TAPELINE"} | header
        proof = signature(self.account.secret, *(signed[tag] for tag in (52, 35, 34, 49, 56)))
        usual = {98: 0, 108: 30, 95: 64, 96: proof, 553: self.account.api_key}
        return self.encode("A", usual | (body or {}), header)

    def log_on(self, body=None, header=None):
        """The answer, or None if the connection was closed."""
        self.socket.sendall(self.encode_logon(body, header))
        return self.receive()

    def receive(self):
        """The next message, or None at the connection's end."""
        while not (found := re.match(rb"(?s)(.*?\x01)10=(\d{3})\x01", self._unread)):
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._unread += data
        self._unread = self._unread[found.end() :]
        message = Fields(found[0].decode("latin-1"))
        assert framed(message.pairs[2:-1]) == found[0]
        return message

    def expect(self, kind):
        message = self.receive()
        assert message, "the connection was closed"
        assert message[35] == kind, message
        return message

    def drain(self):
        """All that comes before the answer to a TestRequest."""
        self.send("1", {112: (mark := f"drain-{self.number}")})
        messages = []
        while (message := self.receive()).get(112) != mark:
            messages.append(message)
        return messages

    def close(self):
        self.socket.close()


class QuickFix(quickfix.Application):
    """An initiator that validates what it gets, keeps its numbers in files, and reconnects."""

    def __init__(self, port, account, comp_id, folder, dictionary, logon=None, **settings):
        super().__init__()
        self.account, self.logon_fields = account, logon or {}
        self.received = []  # Every application message and Reject.
        self.complaints = []  # The Rejects that QuickFIX sent.
        self.logon_count = 0
        self.is_logged_on = threading.Event()
        self._inbox = queue.Queue()
        self._id = quickfix.SessionID("FIX.4.4", comp_id, "TAPELINE")
        settings = {
            "ConnectionType": "initiator",
            "SocketConnectHost": "127.0.0.1",
            "SocketConnectPort": port,
            "SocketNodelay": "Y",
            "StartTime": "00:00:00",
            "EndTime": "00:00:00",
            "HeartBtInt": 30,
            "ReconnectInterval": 1,
            "FileStorePath": folder,
            "DataDictionary": dictionary,
        } | settings
        lines = ["[DEFAULT]", *(f"{name}={value}" for name, value in settings.items()), "[SESSION]"]
        lines += ["BeginString=FIX.4.4", f"SenderCompID={comp_id}", "TargetCompID=TAPELINE"]
        (path := folder / f"{comp_id}.cfg").write_text("\n".join(lines) + "\n")
        self._settings = quickfix.SessionSettings(str(path))
        self._store = quickfix.FileStoreFactory(self._settings)
        self._initiator = quickfix.SocketInitiator(self, self._store, self._settings)
        self._initiator.start()

    def wait_for_logon(self, count=1):
        eventually(lambda: self.logon_count >= count and self.is_logged_on.is_set(), TIMEOUT_S)
        return self

    def send(self, kind, body=(), groups=None):
        """`groups` has a list of entries, each a dictionary, for each count tag."""
        message = quickfix.Message()
        message.getHeader().setField(35, kind)
        for tag, value in pairs_of(body):
            message.setField(tag, str(value))
        for count_tag, entries in (groups or {}).items():
            for entry in entries:
                group = quickfix.Group(count_tag, next(iter(entry)))
                for tag, value in entry.items():
                    group.setField(tag, str(value))
                message.addGroup(group)
        quickfix.Session.sendToTarget(message, self._id)

    def receive(self):
        message = self._inbox.get(timeout=TIMEOUT_S)
        assert not self.complaints
        return message

    def expect(self, kind):
        message = self.receive()
        assert message[35] == kind, message
        return message

    def close(self):
        if self._initiator:
            self._initiator.stop(True)
            self._initiator = None

    def onCreate(self, _):  # noqa: N802
        pass

    def onLogon(self, _):  # noqa: N802
        self.logon_count += 1
        self.is_logged_on.set()

    def onLogout(self, _):  # noqa: N802
        self.is_logged_on.clear()

    def toAdmin(self, message, _):  # noqa: N802
        sent = Fields(message.toString())
        if sent[35] == "A":
            proof = signature(self.account.secret, *(sent[tag] for tag in (52, 35, 34, 49, 56)))
            own = {553: self.account.api_key, 95: len(proof), 96: proof}
            for tag, value in (own | self.logon_fields).items():
                message.setField(tag, str(value))
        elif sent[35] == "3":
            self.complaints.append(sent)
            self._inbox.put(sent)

    def toApp(self, message, _):  # noqa: N802
        pass

    def fromAdmin(self, message, session):  # noqa: N802
        if Fields(message.toString())[35] == "3":
            self.fromApp(message, session)

    def fromApp(self, message, _):  # noqa: N802
        self.received.append(fields := Fields(message.toString()))
        self._inbox.put(fields)
