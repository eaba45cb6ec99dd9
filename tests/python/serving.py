"""Runs `upwell serve` for a test, on ports of its own."""

import base64
import http.client
import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = os.environ.get("UPWELL_COMMAND") or Path(sys.executable).parent / "upwell"
ADMIN_PASSWORD = "the admin's password"


def eventually(read, seconds=30):
    """Returns the first true value that `read` gives."""
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def environment(admin_password=ADMIN_PASSWORD):
    variables = {k: v for k, v in os.environ.items() if k != "UPWELL_ADMIN_PASSWORD"}
    if admin_password is not None:
        variables["UPWELL_ADMIN_PASSWORD"] = admin_password
    return variables


def make_certificate(folder):
    """Returns the paths of a self-signed certificate for this machine, and of its key."""
    certificate, key = folder / "server.crt", folder / "server.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-addext", names, "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    return certificate, key


def basic(user="admin", password=ADMIN_PASSWORD):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


class Server:
    """Starts at once. Leaving its `with` block stops it, and requires a clean exit."""

    def __init__(self, directory, *flags, admin_password=ADMIN_PASSWORD):
        self.directory = directory
        self._flags = [str(flag) for flag in flags]
        self._folder = tempfile.TemporaryDirectory()
        self._stdout, self._stderr = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [PROGRAM, "serve", directory, "--port", "0", "--http-port", "0", *self._flags],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environment(admin_password),
            )
        self.pid = self.process.pid
        try:
            listening = eventually(self._listening)[0]
        except BaseException:
            self.process.kill()
            raise
        self.port, self.http_port = listening["port"], listening["http_port"]
        self.url = listening["console"]

    def _listening(self):
        assert self.process.poll() is None, self.log_text()
        return self.log("listening")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        assert self.stop() == 0, self.log_text()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def output(self):
        return self._stdout.read_text()

    def log_text(self):
        return self._stderr.read_text()

    def log(self, event=None):
        """The whole lines that have been logged, or those of one event."""
        lines = [json.loads(line) for line in self.log_text().split("\n")[:-1] if line[:1] == "{"]
        return [line for line in lines if event in (None, line["event"])]

    def request(self, path, body=None, headers=None):
        """A GET, or a POST of `body`. The response's body is in its `text`."""
        if self.url.startswith("https"):
            trusted = self._flags[self._flags.index("--tls-certificate") + 1]
            context = ssl.create_default_context(cafile=trusted)
            client = http.client.HTTPSConnection(
                "127.0.0.1", self.http_port, timeout=30, context=context
            )
        else:
            client = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=30)
        try:
            client.request("GET" if body is None else "POST", path, body, headers or {})
            response = client.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            client.close()
