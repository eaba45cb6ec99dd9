"""Installs and runs PostgreSQL and MinIO on loopback ports of their own."""

import contextlib
import http.client
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import psycopg
from pyarrow import fs
from serving import eventually

MINIO_VERSION = "2025.01.20.14.49.07"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "upwell")
PASSWORD = "catalog-password"
ACCESS_KEY, SECRET_KEY = "storage-access-key", "storage/secret-key"
BUCKET = "lake"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def install(requirement, folder):
    """Returns the folder of a conda-forge package's programs."""
    if not (folder / "complete").exists():
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        assert conda, f"Install micromamba, so that the tests can get {requirement}."
        shutil.rmtree(folder, ignore_errors=True)
        flags = "create --yes --quiet --override-channels --channel conda-forge --prefix"
        subprocess.run([conda, *flags.split(), folder, requirement], check=True)
        (folder / "complete").touch()
    return folder / "bin"


class Service:
    """Starts at once, and keeps its port and its data through restarts."""

    def __init__(self):
        self.port = free_port()
        self._scratch = tempfile.TemporaryDirectory(prefix="upwell-")
        self.folder = Path(self._scratch.name)
        self.process = None

    def _launch(self, command, is_ready, **options):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self.folder, **options
            )

        def has_started():
            assert self.process.poll() is None, log.read_text()
            return is_ready()

        eventually(has_started, seconds=120)

    def crash(self):
        self.process.send_signal(self.CRASH)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.crash()
        self._scratch.cleanup()


class Postgres(Service):
    # Every process exits at once, and the next start replays the log.
    CRASH = signal.SIGQUIT

    def __init__(self):
        super().__init__()
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        self._bin = debian[-1].parent if debian else install("postgresql", self.folder / "programs")
        (self.folder / "password").write_text(PASSWORD)
        flags = "-D data -U upwell -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        subprocess.run(
            [self._bin / "initdb", *flags.split()],
            cwd=self.folder,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        self.start()

    def start(self):
        command = [self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        self._launch([*command, "-p", str(self.port)], self._answers, user=self._user)

    def _answers(self):
        with contextlib.suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def url(self, port=None):
        return f"postgresql://upwell:{PASSWORD}@127.0.0.1:{port or self.port}/postgres"

    def new_catalog(self):
        return f"{self.url()}?schema=test_{secrets.token_hex(6)}"

    def sql(self, query, catalog=""):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            if catalog:
                schema = catalog.partition("schema=")[2].partition("&")[0]
                connection.execute(f"SET search_path = {schema}")
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else []


class Minio(Service):
    CRASH = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self._bin = install(f"minio-server={MINIO_VERSION}", CACHE / f"minio-{MINIO_VERSION}")
        self.endpoint = f"http://127.0.0.1:{self.port}"
        # With these, no client looks anywhere else for an address, a region or keys.
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": "",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.start()

    def start(self):
        settings = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [self._bin / "minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}"]
        self._launch([*command, "data"], self._answers, env=settings)

    def _answers(self):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
        with contextlib.suppress(OSError), contextlib.closing(client):
            client.request("GET", "/minio/health/cluster")
            return client.getresponse().status == 200

    def client(self):
        """Needs `environment` to be in force."""
        return fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region="us-east-1",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def new_storage(self):
        self.client().create_dir(BUCKET)
        return f"s3://{BUCKET}/{secrets.token_hex(6)}"

    def files(self, storage):
        """The keys of the Parquet files under a prefix."""
        everything = fs.FileSelector(storage.removeprefix("s3://"), True, recursive=True)
        found = self.client().get_file_info(everything)
        return sorted(file.path for file in found if file.extension == "parquet")


class Relay:
    """Passes connections on to a server. `on_request` sees what each client sends, and may return
    "drop" to hang up in its place, or "cut" to deliver it and hang up before the answer."""

    def __init__(self, server):
        self.on_request = lambda data: None
        self._server_port = server.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._send, args=(client,), daemon=True).start()

    def _send(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._server_port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._answer, args=(server, client), daemon=True)
            answers.start()
            verdict = None
            while not verdict and (data := client.recv(1 << 20)):
                if verdict := self.on_request(data):
                    client.shutdown(socket.SHUT_RDWR)
                if verdict != "drop":
                    server.sendall(data)
            server.shutdown(socket.SHUT_WR)
            answers.join()

    @staticmethod
    def _answer(server, client):
        with contextlib.suppress(OSError):
            while data := server.recv(1 << 20):
                client.sendall(data)
        # Also after a reset, which is how a server that has a request unread hangs up.
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
