"""Reads the compose files as Compose does, as far as ours use it. A test compares the two."""

import re

import yaml

from tapeline.compiled import ROOT

BASE = ("docker-compose.yml",)
FAILOVER = (*BASE, "docker-compose.failover.yml")


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!override", lambda loader, node: tuple(loader.construct_sequence(node)))


def read_services(files):
    """By name, with each variable at its default, and `volumes` as `{target: (source, mode)}`."""
    services = {}
    for file in files:
        for name, service in _declared(file).items():
            if parent := service.pop("extends", None):
                service = _merged(_declared(parent["file"])[parent["service"]], service)
            services[name] = _merged(services.get(name, {}), service)
    return services


def is_tapeline(service):
    return service["image"].startswith("tapeline:")


def _declared(file):
    text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", (ROOT / file).read_text()).replace("$$", "$")
    services = yaml.load(text, _Loader)["services"]
    for service in services.values():
        mounts = (f"{mount}:rw".split(":") for mount in service.get("volumes", []))
        service["volumes"] = {target: (source, mode) for source, target, mode, *_ in mounts}
    return services


def _merged(old, new):
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, dict):
            value = _merged(old.get(key, {}), value)
        elif isinstance(value, list) and key != "command":
            value = [*old.get(key, []), *value]
        merged[key] = value
    return merged
