"""What the compose files promise, and the image's install steps, without a container engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tapeline.compiled import ROOT
from tests.deployment.compose import BASE, FAILOVER, is_tapeline, read_services

DOCKERFILE = (ROOT / "Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SERVICES = read_services(FAILOVER)
either_way = pytest.mark.parametrize("files", [BASE, FAILOVER], ids=["base", "failover"])


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_pinned_confined_and_checked(name):
    service = SERVICES[name]
    assert re.fullmatch(r"(\w+/)?[\w-]+:v?\d+(\.\d+){2,}", service["image"])
    assert int(service["user"].partition(":")[0]) > 0
    assert service["cap_drop"] == ["ALL"]
    assert "no-new-privileges:true" in service["security_opt"]
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert "healthcheck" in service or service["restart"] == "no"
    for source, mode in service["volumes"].values():
        assert not source.startswith(".") or (mode == "ro" and (ROOT / source).exists())


def test_a_secret_is_mounted_only_where_it_is_used_and_written_only_by_init():
    readers = {}
    for name, service in SERVICES.items():
        for target, (source, mode) in service["volumes"].items():
            if target.startswith("/secrets/"):
                assert (mode == "rw") == (name == "init")
                assert target in str(service["environment"])
                assert service["user"].startswith("101:")
                readers.setdefault(source, set()).add(re.sub("-2|-standby", "", name))
    assert readers == {
        "master-key": {
            "init",
            "gateway",
            "sequencer",
            "risk",
            "reconciler",
            "feed",
            "venue",
            "wallet",
        },
        "writer-password": {"init", "clickhouse", "audit"},
        "auditor-password": {"init", "clickhouse", "gateway", "reconciler"},
        "grafana-password": {"init", "grafana"},
    }


def test_each_writable_volume_has_one_writer_and_a_folder_in_the_image_that_gives_its_owner():
    owned = re.search(r"install -d -o 101 -g 101 -m 700 (.*)", DOCKERFILE)[1].split()
    written = []
    for service in SERVICES.values():
        for target, (source, mode) in service["volumes"].items():
            if mode == "rw":
                written.append(source)
                assert target in owned or not is_tapeline(service)
    assert len(written) == len(set(written))


def test_every_broker_syncs_reports_nothing_and_is_reached_only_by_tapeline():
    brokers = {name: each for name, each in SERVICES.items() if "redpanda" in each["image"]}
    assert len(brokers) == 3
    for name, broker in brokers.items():
        assert {
            "--unsafe-bypass-fsync=false",
            "redpanda.developer_mode=false",
            "redpanda.write_caching_default=disabled",
            "redpanda.enable_metrics_reporter=false",
        } <= set(broker["command"].split())
        settings = broker["environment"]
        assert settings["REDPANDA_ADVERTISE_KAFKA_ADDRESS"] == f"{name}:9092"
        assert settings["REDPANDA_ADVERTISE_RPC_ADDRESS"] in settings["REDPANDA_SEEDS"].split(",")
        assert broker["networks"] == ["broker"]
    for name, service in SERVICES.items():
        assert ("broker" in service.get("networks", [])) == (
            is_tapeline(service) or name in brokers
        )


@either_way
@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_compose_accepts_the_files_and_reads_them_as_these_tests_do(files):
    command = [
        "docker-compose",
        *(f"--file={file}" for file in files),
        "--profile=feed",
        "--profile=desk",
        "--profile=custody",
    ]
    command += ["config", "--format=json"]
    plain = {"PATH": os.environ["PATH"]}
    theirs = json.loads(subprocess.check_output(command, cwd=ROOT, env=plain))["services"]
    ours = read_services(files)
    assert ours.keys() == theirs.keys()
    for name, service in theirs.items():
        words = ours[name].get("command")
        assert service["command"] == (shlex.split(words) if isinstance(words, str) else words)
        assert service.get("environment") == ours[name].get("environment")
        assert len(service.get("ports", [])) == len(ours[name].get("ports", []))
        assert {
            mount["target"]: (mount["source"].replace(str(ROOT), "."), "read_only" in mount)
            for mount in service["volumes"]
        } == {to: (source, mode == "ro") for to, (source, mode) in ours[name]["volumes"].items()}


def test_the_image_is_built_from_every_package_and_from_nothing_else():
    first, *rules = re.findall(r"^[^#\n]+", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    packages = {name[:-1] for name in PROJECT["tool"]["setuptools"]["packages"]["find"]["include"]}
    files = {"constraints.txt", "pyproject.toml", "setup.py", PROJECT["project"]["readme"]}
    assert first == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == packages | files
    assert SERVICES["init"]["image"] == f"tapeline:{PROJECT['project']['version']}"


def test_both_stages_have_one_supported_python_and_every_dependency_is_pinned():
    [python] = set(re.findall(r"^FROM python:([\d.]+)-", DOCKERFILE, re.MULTILINE))
    assert python in Requirement(f"python{PROJECT['project']['requires-python']}").specifier
    pins = re.findall(r"^([\w.-]+)==", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    wanted = [Requirement(each).name for each in PROJECT["project"]["dependencies"]]
    assert set(map(canonicalize_name, wanted)) <= set(map(canonicalize_name, pins))
