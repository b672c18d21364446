"""Real servers for tests and benchmarks, each on loopback with a folder of its own."""

import datetime
import itertools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import boto3
import psycopg
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PASSWORD = "pass-w0rd"
_offsets = itertools.count()


def until(condition, seconds=90):
    """The deadline only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return value


def free_ports(count):
    """Below those that the system hands out, which a client might take before the server does."""
    start, found = 20_000 + os.getpid() % 100 * 100, []
    while len(found) < count:
        with suppress(OSError), socket.create_server(("127.0.0.1", start + next(_offsets))) as free:
            found.append(free.getsockname()[1])
    return found


def postgres_programs():
    found = [shutil.which("pg_ctl"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))]
    return next((Path(path).resolve().parent for path in found if path), None)


def weed_program():
    installed = Path(__file__).parents[2] / ".tools/seaweedfs/bin/weed"
    return shutil.which("weed") or shutil.which(installed)


class Postgres:
    def __init__(self, durable=False):
        self._folder, (self.port,) = Path(tempfile.mkdtemp(prefix="postgres-")), free_ports(1)
        self._user = "postgres" if os.name == "posix" and os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:  # It will not run as root.
            shutil.chown(self._folder, self._user)
        options = "-U inspkg -E UTF8 --no-locale --no-sync -A password --pwfile password"
        self._run("initdb", *options.split(), "data")
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\n")
            settings.write(f"unix_socket_directories = ''\nfsync = {durable}\n")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "-D", "data", "-l", "log")

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    @contextmanager
    def frozen(self):
        """Its processes stop, but the system still accepts connections and data for them."""
        with psycopg.connect(self.url("postgres")) as connection:
            query = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
            pids = [pid for (pid,) in connection.execute(query)]
        pids.append(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        try:
            self._signal(pids, signal.SIGSTOP)
            yield
        finally:
            self._signal(pids, signal.SIGCONT)

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self._folder)

    def url(self, name):
        return f"postgresql://inspkg:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self, options=""):
        name = f"plant_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _signal(self, pids, number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _run(self, program, *words):
        command = [postgres_programs() / program, *words]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


class SeaweedFS:
    def __init__(self):
        self._folder, ports = Path(tempfile.mkdtemp(prefix="weed-")), free_ports(8)
        key = {"accessKey": "inspkg", "secretKey": PASSWORD}
        identity = {"name": "inspkg", "credentials": [key], "actions": ["Admin", "Read", "Write"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = [f"{p}.port{g}" for p in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
        options = (
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 "
            "-s3.config=s3.json -s3.port.iceberg=0 -master.volumeSizeLimitMB=256 -volume.max=16 "
            "-master.peers=none -volume.minFreeSpace=50MiB "
            "-filer.localSocket=filer.sock -s3.localSocket=s3.sock"
        )
        listening = [f"-{part}={port}" for part, port in zip(parts, ports, strict=True)]
        with (self._folder / "log").open("wb") as log:
            command = [weed_program(), *options.split(), *listening]
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}",
            "AWS_ACCESS_KEY_ID": "inspkg",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.client = boto3.Session("inspkg", PASSWORD).client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            config=Config(retries={"total_max_attempts": 1}),
        )

    def new_store(self):
        """It takes no file in its first 15 seconds, so start it early."""
        until(self._takes_files)
        return f"s3://plant/{secrets.token_hex(4)}"

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def _takes_files(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(BotoCoreError, ClientError):
            self.client.create_bucket(Bucket="plant")
        with suppress(BotoCoreError, ClientError):
            return self.client.put_object(Bucket="plant", Key="ready", Body=b"x")


def write_certificate(days_left=1):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    end = now + days_left * day
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, end - 2 * day, end)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    Path("tls.pem").write_bytes(certificate.public_bytes(pem))
    Path("tls.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
