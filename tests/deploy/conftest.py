"""Hosts in namespaces of their own, and the compose file's services as plain processes on them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
NAMES = ["laptop", "s3", "postgres", "prefect-server", "dask-scheduler"]  # have fixed addresses
# What the postgres image's entry point does.
POSTGRES = """
mkdir -p "$PGDATA" && echo "$POSTGRES_PASSWORD" > /srv/password && chown -R nobody /srv/postgres
cd /srv && exec setpriv --reuid=nobody sh -ec '
initdb --no-sync --username="$POSTGRES_USER" --pwfile=/srv/password --auth=scram-sha-256 -E UTF8
echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
exec postgres -h "*" -k "" -F'
"""


@pytest.fixture(scope="session")
def deploy():
    return DEPLOY


@pytest.fixture(scope="session")
def tool():
    """The path of a program. Skips the test if there is none."""
    return lambda name: shutil.which(name, path=PATH) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def compose(tool, tmp_path_factory):
    """The services, as Docker Compose itself resolves them with new passwords."""
    tool("openssl")
    passwords = tmp_path_factory.mktemp("compose") / "env"
    passwords.write_bytes(subprocess.check_output(["sh", DEPLOY / "passwords.sh"]))
    command = [tool("docker-compose"), "--env-file", passwords, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=DEPLOY, env={}))["services"]


class Host:
    """Its own network, processes, name and /srv. All on it end when this process lets go of it."""

    def __init__(self, setup, environment, log):
        self.environment, self.log = environment, log
        spaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
        self._holder = psutil.Popen(
            ["unshare", *spaces, "sh", "-ec", "; ".join([*setup, "echo ready", "exec cat"])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        self.pid = self._holder.children()[0].pid
        self._started = []

    def path(self, inside):
        return Path(f"/proc/{self.pid}/root{inside}")

    def start(self, *command, **options):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--pid"]
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [*enter, "env", "--chdir=/srv/deploy", *map(str, command)],
                **{"stdout": log, "stderr": subprocess.STDOUT} | options,
                stdin=subprocess.DEVNULL,
                env=self.environment,
                text=True,
            )
        self._started.append(process)
        return process

    def run(self, *command):
        """Its exit status, and all that it printed."""
        process = self.start(*command, stdout=subprocess.PIPE)
        output = process.communicate(timeout=300)[0]
        return process.returncode, output

    def check(self, *command):
        status, output = self.run(*command)
        assert status == 0, output
        return output

    def kill(self):
        if self._holder.returncode is None:
            self._holder.communicate()
        for process in self._started:
            process.wait()


class Network(ExitStack):
    """Hosts on one bridge, with no route to anywhere else. Only `laptop` sees the test's files."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self._count = folder, 0
        dockerfile = (DEPLOY / "Dockerfile").read_text("utf-8")
        self._environment = {
            **dict(re.findall(r"^ENV (\w+)=(\S+)$", dockerfile, re.MULTILINE)),
            **{k: v for k, v in os.environ.items() if k.startswith(("OPENBLAS", "OMP", "PYTHON"))},
            "PATH": PATH,
            "HOME": "/srv/home",
            "TMPDIR": "/srv/home",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._switch = None
        self._switch = self.host("switch")
        self._switch.check("sh", "-ec", "ip link add hub type bridge; ip link set hub up")

    def host(self, name, environment=(), mounts=(), private=()):
        self._count += 1
        own = f"10.0.0.{NAMES.index(name) + 1 if name in NAMES else 100 + self._count}"
        known = [f"10.0.0.{k} {each}" for k, each in enumerate(NAMES, 1)]
        hosts = "\n".join(["127.0.0.1 localhost", f"{own} {name}", *known])
        setup = [f"hostname {name}", "ip link set lo up", "mount -t tmpfs none /srv"]
        setup += [
            "mkdir /srv/home",
            f"echo '{hosts}' > /srv/hosts",
            "mount -B /srv/hosts /etc/hosts",
        ]
        for source, target, mode in [(DEPLOY, "/srv/deploy", "ro"), *mounts]:
            setup += [f"mkdir {target}", f"mount -B -o {mode} {shlex.quote(str(source))} {target}"]
        hidden = [] if name == "laptop" else [self.folder.parent, *private]
        setup += [f"mount -t tmpfs none {shlex.quote(str(each))}" for each in hidden]
        log = self.folder / f"{name}-{self._count}.log"
        host = Host(setup, self._environment | dict(environment), log)
        self.callback(host.kill)
        if self._switch:
            # A process's number is the machine's, so this command runs outside the switch's own.
            link = (
                f"ip link add port{self._count} master hub up type veth peer eth0 netns {host.pid}"
            )
            subprocess.run(
                ["nsenter", f"--target={self._switch.pid}", "--net", *link.split()], check=True
            )
            host.check("sh", "-ec", f"ip address add {own}/24 dev eth0; ip link set eth0 up")
        return host


class Stack:
    """Does for the compose file what a container engine would."""

    def __init__(self, services, network, tool, until):
        self.services, self.network, self._tool, self._until = services, network, tool, until
        self.running = {}

    def host_like(self, service, name, **variables):
        """A host with a service's environment and volumes."""
        spec, mounts, private = self.services[service], [], []
        for volume in spec.get("volumes", ()):
            (source := self.network.folder / volume["source"]).mkdir(exist_ok=True)
            mounts.append((source, volume["target"], "ro" if volume.get("read_only") else "rw"))
        if service == "s3":  # it leaves sockets in /tmp
            self._tool("wget")
            mounts.append((Path(self._tool("weed")).resolve().parent, "/srv/bin", "ro"))
            private, variables = ["/tmp"], {"PATH": f"/srv/bin:{PATH}"}
        if service == "postgres":
            found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
            initdb = found[-1] if found else pytest.skip("Debian's postgresql is not installed")
            variables = {"PATH": f"{initdb.parent}:{PATH}"}
        return self.network.host(name, spec.get("environment", {}) | variables, mounts, private)

    def start(self, service, **variables):
        """Start one more copy of a service, after all that it depends on."""
        spec = self.services[service]
        for other in spec.get("depends_on", ()):
            self.up(other)
        host = self.host_like(service, service, **variables)
        command = [*(spec["entrypoint"] or ()), *(spec["command"] or ("sh", "-ec", POSTGRES))]
        self.running[service] = host, host.start(*command)
        return host

    def up(self, service):
        """Start a service unless it runs, and wait until it is healthy or has done its job."""
        if service not in self.running:
            self.start(service)
        spec, (host, process) = self.services[service], self.running[service]
        if spec["restart"] == "no":
            assert process.wait(300) == 0, host.log.read_text()
        elif "healthcheck" in spec:
            probe = spec["healthcheck"]["test"][1:]
            self._until(lambda: process.poll() is not None or host.run(*probe)[0] == 0)
            assert process.poll() is None, host.log.read_text()
        return host


@pytest.fixture(scope="module")
def network(tool, tmp_path_factory):
    tool("ip"), tool("nsenter")
    if subprocess.run([tool("unshare"), "--net", "--mount", "true"]).returncode:
        pytest.skip("making namespaces needs root")
    with Network(tmp_path_factory.mktemp("network")) as network:
        yield network


@pytest.fixture(scope="module")
def stack(compose, network, tool, until):
    return Stack(compose, network, tool, until)
