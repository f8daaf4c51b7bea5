"""The files that no engine runs here are at least valid, and safe as they are shipped."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import texseg
from texseg.cli import application

pytestmark = pytest.mark.servers

VALUES = "--set=image=texseg:1,input=s3://a/in,store=s3://a/out,options={--classes,3}"


@pytest.fixture(scope="module")
def manifests(tool, deploy):
    return subprocess.check_output(
        [tool("helm"), "template", "t", deploy / "chart", VALUES], text=True
    )


def test_compose_publishes_on_the_loopback_only_and_never_the_scheduler(compose):
    ports = [port for service in compose.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert 8786 not in {port["target"] for port in ports}


def test_compose_has_no_default_password(tool, deploy, tmp_path):
    names = re.findall(
        r"(\w+)=", subprocess.check_output(["sh", deploy / "passwords.sh"], text=True)
    )
    assert len(names) == 4
    for missing in names:
        (tmp_path / "env").write_text("".join(f"{name}=x\n" for name in names if name != missing))
        command = [tool("docker-compose"), "--env-file", tmp_path / "env", "config", "-q"]
        ended = subprocess.run(command, cwd=deploy, env={}, capture_output=True, text=True)
        assert ended.returncode and missing in ended.stderr


def test_the_image_is_pinned_and_not_root(deploy):
    dockerfile = (deploy / "Dockerfile").read_text("utf-8")
    assert all(re.search(r":\d+\.\d+\.\d+", line) for line in re.findall("FROM .*", dockerfile))
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["10001"]
    sent = (deploy / "Dockerfile.dockerignore").read_text("utf-8").split()
    for sources in re.findall(r"^COPY ([^-].*) \S+$", dockerfile, re.MULTILINE):
        assert all((deploy.parent / s).exists() and f"!{s}" in sent for s in sources.split())
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (deploy / "requirements.txt").read_text(), re.M))
    project = tomllib.loads((deploy.parent / "pyproject.toml").read_text("utf-8"))["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_versions_are_the_packages(compose, deploy):
    chart = yaml.safe_load((deploy / "chart" / "Chart.yaml").read_text("utf-8"))
    assert chart["appVersion"] == texseg.__version__
    assert compose["dask-worker"]["image"] == f"texseg:{texseg.__version__}"


def test_the_chart_is_valid(tool, deploy, manifests, tmp_path):
    subprocess.run([tool("helm"), "lint", "--strict", deploy / "chart", VALUES], check=True)
    (tmp_path / "all.yaml").write_text(manifests)
    subprocess.run([tool("kubernetes-validate"), "--strict", tmp_path / "all.yaml"], check=True)


def test_the_charts_pods_are_confined_and_their_commands_parse(manifests):
    from distributed.cli import dask_scheduler, dask_worker
    from typer.main import get_command

    objects = list(yaml.safe_load_all(manifests))
    specs = [each["spec"].get("jobTemplate", each)["spec"] for each in objects]
    pods = [spec["template"] for spec in specs if "template" in spec]
    (policy,) = (each["spec"] for each in objects if each["kind"] == "NetworkPolicy")
    assert policy["ingress"] == [{"from": [{"podSelector": policy["podSelector"]}]}]
    assert len(pods) == 4 and not any("type" in spec for spec in specs)  # no outside address
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert pod["spec"]["securityContext"]["runAsNonRoot"] and container["resources"]["limits"]
        assert "livenessProbe" in container or pod["spec"]["restartPolicy"] == "Never"
        _, name, *arguments = container["command"]
        commands = get_command(application([name])).commands
        commands |= {"scheduler": dask_scheduler.main, "worker": dask_worker.main}
        parsed = commands[name].make_context(name, arguments).params
        assert not parsed.get("preload_argv")  # where Dask puts options that it does not know
        if name == "worker":
            (limit,) = container["env"]
            assert parsed["memory_limit"] == f"$({limit['name']})"
            assert limit["valueFrom"] == {"resourceFieldRef": {"resource": "limits.memory"}}


def test_the_operators_pods_start_with_the_images_configuration(deploy, archive, store, until):
    """Its commands run on loopback, with what the image and the operator put in the environment."""
    spec = yaml.safe_load((deploy / "dask-operator.yaml").read_text("utf-8"))["spec"]
    address_file = store.parent / "scheduler.json"

    def start(part, *more, **variables):
        (container,) = spec[part]["spec"]["containers"]
        variables |= {each["name"]: each["value"] for each in container["env"]}
        variables |= {"DASK_CONFIG": str(deploy / "dask.yaml")}
        command = [sys.executable, "-m", *container["args"], "--host", "127.0.0.1", *more]
        command += ["--dashboard-address", "127.0.0.1:0"]
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | variables))
        stack.callback(process.terminate)
        return process

    with ExitStack() as stack:
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", address_file)
        until(lambda: scheduler.poll() or (address_file.exists() and address_file.read_text()))
        address = json.loads(address_file.read_text())["address"]
        start("worker", DASK_SCHEDULER_ADDRESS=address)
        assert address.startswith("tcp://127.0.0.1:")
        assert texseg.segment_archive(archive, store, scheduler=address, method="hmt").done == 3
