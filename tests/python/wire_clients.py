"""Clients of the PostgreSQL port: psycopg, and a bare one that sends whatever it is told."""

import base64
import hashlib
import hmac
import socket
import struct
from pathlib import Path

import psycopg
from serving import ADMIN_PASSWORD

ENDLESS = "SELECT sum(hash(range)) FROM range(100000000000000)"


def connect(server, **options):
    defaults = {"user": "admin", "password": ADMIN_PASSWORD, "dbname": "home", "autocommit": True}
    return psycopg.connect(host="127.0.0.1", port=server.port, **(defaults | options))


def one(connection, sql, parameters=None, **options):
    ((value,),) = connection.execute(sql, parameters, **options).fetchall()
    return value


def memory_bytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def text(*parts):
    return b"".join(part.encode() + b"\0" for part in parts)


def message(kind, body=b""):
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def counted(code, items):
    return struct.pack(f"!H{len(items)}{code}", len(items), *items)


def query(sql):
    return message("Q", text(sql))


def parse(sql, name="", oids=()):
    return message("P", text(name, sql) + counted("I", oids))


def bind(*values, portal="", statement="", formats=(), results=()):
    fields = b"".join(struct.pack("!i", len(value)) + value for value in values)
    body = counted("h", formats) + struct.pack("!H", len(values)) + fields + counted("h", results)
    return message("B", text(portal, statement) + body)


def execute(portal="", rows=0):
    return message("E", text(portal) + struct.pack("!i", rows))


def describe(kind, name=""):
    return message("D", text(kind + name))


SYNC = message("S")


def report_fields(body):
    return {part[:1].decode(): part[1:].decode() for part in body.split(b"\0") if part}


def _cells(body):
    cells, at = [], 2
    while at < len(body):
        (size,) = struct.unpack_from("!i", body, at)
        cells.append(None if size < 0 else body[at + 4 : at + 4 + size])
        at += 4 + max(size, 0)
    return cells


def _column_types(body):
    types, rest = [], body[2:]
    while rest:
        rest = rest.partition(b"\0")[2]
        types.append(struct.unpack_from("!I", rest, 6)[0])
        rest = rest[18:]
    return types


def _summary(kind, body):
    """A row becomes a list, and any other message a short text."""
    if kind == "D":
        return _cells(body)
    if kind in "EN":
        fields = report_fields(body)
        return f"{fields['S']} {fields['C']}"
    if kind == "C":
        return body[:-1].decode()
    if kind == "T":
        return f"columns {_column_types(body)}"
    if kind == "t":
        return f"parameters {list(struct.unpack(f'!{len(body) // 4}I', body[2:]))}"
    if kind == "Z":
        return f"ready {body.decode()}"
    names = {"1": "parsed", "2": "bound", "3": "closed", "n": "no data", "s": "suspended"}
    return (names | {"I": "empty", "S": "status", "K": "key", "R": "login"})[kind]


class Bare:
    def __init__(self, server, log_in=True):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        self._input = self.socket.makefile("rb")
        if log_in:
            assert self.prove(self.challenge("admin"), ADMIN_PASSWORD)[0] == "R"
            while (received := self.receive())[0] != "Z":
                if received[0] == "K":
                    self.key = received[1]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._input.close()
        self.socket.close()

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def receive(self):
        """Returns a message's kind and body, or None once the server has closed."""
        if not (head := self._input.read(5)):
            return None
        return head[:1].decode(), self._input.read(struct.unpack("!i", head[1:])[0] - 4)

    def ask(self, *messages):
        """Sends the messages, and sums up the replies until the server is ready or closes."""
        self.send(*messages)
        replies = []
        while received := self.receive():
            replies.append(_summary(*received))
            if received[0] == "Z":
                break
        return replies

    def greet(self, user, version=3 << 16):
        self.send(message("", struct.pack("!i", version) + text("user", user, "")))

    def challenge(self, user):
        self.greet(user)
        assert self.receive() == ("R", struct.pack("!i", 10) + text("SCRAM-SHA-256", ""))
        self.send(message("p", text("SCRAM-SHA-256") + struct.pack("!i", 11) + b"n,,n=,r=abc"))
        return dict(part.split("=", 1) for part in self.receive()[1][4:].decode().split(","))

    def prove(self, challenge, password):
        salt, rounds = base64.b64decode(challenge["s"]), int(challenge["i"])
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, rounds)
        key = hmac.digest(salted, b"Client Key", "sha256")
        answer = f"c=biws,r={challenge['r']}"
        said = ",".join(["n=,r=abc", *map("=".join, challenge.items()), answer])
        signature = hmac.digest(hashlib.sha256(key).digest(), said.encode(), "sha256")
        proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))
        self.send(message("p", answer.encode() + b",p=" + proof))
        return self.receive()
