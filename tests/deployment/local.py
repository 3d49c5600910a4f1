"""The compose files' Tapeline services as local processes, each with its own command and settings.

Volumes become folders, and each `service:port` a free port on loopback. One noida-db stands in for
every Redpanda, and tests/clickhouse_http.py for ClickHouse. Prometheus and Grafana are left out.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from threading import Event, Lock, Thread
from uuid import uuid4

from confluent_kafka.admin import AdminClient

from tapeline.compiled import ROOT
from tests import warm
from tests.brokers import Noida
from tests.clickhouse_http import HttpClickHouse
from tests.deployment.compose import is_tapeline, read_services
from tests.running import TAPELINE, Running, eventually

_PROGRAMS = {"tapeline": TAPELINE, "python": (sys.executable,)}
_CAPTURED = {"capture_output": True, "text": True}
_CONFIG = "./deploy/tapeline.toml"
_RESTART_DELAY_S = 0.1  # As Docker's first.


class Gateway(Running):
    """`Running`'s clients and admin calls, for a gateway that a `Deployment` runs."""

    def __init__(self, folder, port):
        super().__init__(folder)
        self.port = port


class Deployment:
    """`docker compose up --wait`. With `broker_address`, that broker takes noida-db's place.

    `indexes` is added to the configuration file, and turns on the profile of the feed.
    """

    def __init__(self, root, files, broker_address=None, indexes=""):
        self.root = root
        self._config = root / "tapeline.toml"
        self._config.write_text((ROOT / _CONFIG).read_text() + indexes)
        self.services = read_services(files)
        self.roles = [
            name
            for name, service in self.services.items()
            if is_tapeline(service) and name != "init" and "profiles" not in service
        ]
        self.roles += ["feed"] if indexes else []
        self.processes = {}
        self.broker = None if broker_address else Noida(root / "noida")
        self.broker_address = broker_address or self.broker.address
        self.topic_prefix = f"test-{uuid4().hex[:12]}"
        self._ports = {}
        self._wanted = set()  # The services that are started again if they end.
        self._lock, self._ending = Lock(), Event()
        self._cleanup = ExitStack()

    def __enter__(self):
        try:
            self._up()
        except BaseException:
            self.__exit__(*sys.exc_info())
            raise
        return self

    def __exit__(self, failure, *_):
        self._ending.set()
        for name in list(self.processes):
            self.kill(name)
        if failure:
            print(self.all_logs())
        self._cleanup.close()

    def _up(self):
        if self.broker:
            self._cleanup.enter_context(self.broker)
        self.run_init()
        for name in self.roles:
            self.start(name)
        settings = self.environment("clickhouse")
        files = [settings[f"CLICKHOUSE_{user}_PASSWORD_FILE"] for user in ("WRITER", "AUDITOR")]
        self.clickhouse = HttpClickHouse(
            self.root / "clickhouse", self.port("clickhouse", 8123), [*map(Path, files)]
        )
        self._cleanup.callback(self.clickhouse.kill)
        Thread(target=self._restart_the_ended, daemon=True).start()
        self.await_health()

    def run_init(self):
        self.execute("init", "tapeline", *self.services["init"]["command"])

    def start(self, name):
        with self._lock:
            self._launch(name)
            if self.services[name]["restart"] != "no":
                self._wanted.add(name)

    def kill(self, name, how=signal.SIGKILL):
        """It stays down until `start`. Gives its exit status."""
        with self._lock:
            self._wanted.discard(name)
        self.processes[name].send_signal(how)
        return self.processes[name].wait(60)

    @contextmanager
    def paused(self, *names):
        with ExitStack() as waking:
            for process in map(self.processes.get, names):
                process.send_signal(signal.SIGSTOP)
                waking.callback(process.send_signal, signal.SIGCONT)
            yield

    def stop_broker(self):
        """noida-db acknowledges writes after its last save, and loses them. So none is sent."""
        with self.paused(*self.roles):
            settings = {"bootstrap.servers": self.broker_address, "enable.metrics.push": False}
            AdminClient(settings).list_topics(timeout=30)  # It has read what was on its way.
            self.broker.stop()

    def execute(self, name, program, *arguments, check=True):
        """`docker compose exec`. Gives the finished process."""
        command = [*_PROGRAMS[program], *(self.localized(name, word) for word in arguments)]
        run = warm.run if program == "tapeline" else partial(subprocess.run, **_CAPTURED)
        result = run(command, env=self.environment(name), timeout=120)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def is_healthy(self, name):
        _, *command = self.services[name]["healthcheck"]["test"]
        return self.execute(name, *command, check=False).returncode == 0

    def await_health(self):
        for name in self.roles:
            # Asking from here is far cheaper than starting the check again and again.
            eventually(lambda name=name: self.health(name)["state"] in ("active", "standby"))
            eventually(lambda name=name: self.is_healthy(name))

    def health(self, name):
        """The body of the role's own `/health`."""
        with closing(HTTPConnection("127.0.0.1", self.port(name, 9100), timeout=30)) as connection:
            try:
                connection.request("GET", "/health")
                return json.loads(connection.getresponse().read())
            except ConnectionError:
                return {"state": "down", "batch": 0}

    def logs(self, name):
        return (self.root / f"{name}.log").read_text()

    def all_logs(self):
        return "".join(f"--- {name}\n{self.logs(name)}" for name in self.processes)

    def gateway(self, name):
        """As reached through its published port."""
        published = self.services[name]["ports"][0]  # The second is for FIX.
        port = self.port(name, int(published.rpartition(":")[2]))
        return Gateway(Path(self.environment(name)["TAPELINE_DATA"]), port)

    def port(self, name, inner):
        if (name, inner) not in self._ports:
            # Bound but not listening, so that it stays ours while its service is down.
            holder = self._cleanup.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            self._ports[name, inner] = holder.getsockname()[1]
        return self._ports[name, inner]

    def environment(self, name):
        """Nothing is inherited, so a setting that the file lacks is missed here too."""
        settings = {
            key: str(self.port(name, int(value)))
            if key.endswith("_PORT")
            else self.localized(name, value)
            for key, value in self.services[name]["environment"].items()
        }
        ours = {"PYTHONPATH": str(ROOT), "TAPELINE_TOPIC_PREFIX": self.topic_prefix}
        if self.broker:
            ours["TAPELINE_REPLICAS"] = "1"
        return settings | ours | {"PATH": os.defpath}

    def localized(self, name, text):
        """Text from inside one service, with its addresses and paths as they are here."""

        def address(match):
            host = name if match[1] == "127.0.0.1" else match[1]
            if "redpanda" in self.services[host]["image"]:
                return self.broker_address
            return f"127.0.0.1:{self.port(host, int(match[2]))}"

        def path(match):
            for target, (source, _) in self.services[name]["volumes"].items():
                if Path(match[0]).is_relative_to(target):
                    return str(self._source(source) / Path(match[0]).relative_to(target))
            raise AssertionError(f"{name} has nothing mounted at {match[0]}")

        text = re.sub(r"([\w.-]+):(\d+)\b", address, text).replace("0.0.0.0", "127.0.0.1")
        return re.sub(r"(?:^|(?<=:))/[^/:][^:]*", path, text)

    def _source(self, source):
        if source.startswith("."):
            return self._config if source == _CONFIG else ROOT / source
        (self.root / "volumes" / source).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.root / "volumes" / source

    def _launch(self, name):
        command = [*TAPELINE, *self.services[name]["command"]]
        with (self.root / f"{name}.log").open("ab") as log:
            self.processes[name] = warm.Popen(
                command, env=self.environment(name), stdout=log, stderr=log
            )

    def _restart_the_ended(self):
        while not self._ending.wait(_RESTART_DELAY_S):
            with self._lock:
                for name in self._wanted:
                    if self.processes[name].poll() is not None:
                        self._launch(name)
