"""An identity provider on loopback, with real keys."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support.waiting import PATIENCE

AUDIENCE = "https://tools.example.com/mcp"


class Key:
    def __init__(self, algorithm="ES256", *, bits=2048):
        self.id, self.algorithm = secrets.token_hex(4), algorithm
        if algorithm == "ES256":
            self.private = ec.generate_private_key(ec.SECP256R1())
        elif algorithm == "EdDSA":
            self.private = ed25519.Ed25519PrivateKey.generate()
        else:
            self.private = rsa.generate_private_key(65537, bits)
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.private.public_key(), as_dict=True)
        self.public = public | {"kid": self.id, "use": "sig", "alg": algorithm}
        self.signer = jwt.PyJWK(jwt.get_algorithm_by_name(algorithm).to_jwk(self.private, as_dict=True), algorithm)


class Provider:
    """A context manager. `path` is what the issuer has after its port.

    Set `is_down` for an outage, clear `answering` to make requests wait, and put a `(status, body, headers)` in
    `replies` to change what a path gives. `requests` lists the paths that were asked for.
    """

    def __init__(self, path=""):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.issuer, self.jwks, self.audience = self.origin + path, f"{self.origin}/keys", AUDIENCE
        self.metadata_path = f"{path.rstrip('/')}/.well-known/openid-configuration"
        self.metadata = {"issuer": self.issuer, "jwks_uri": self.jwks}
        self.keys = [Key()]
        self.is_down, self.replies, self.requests = False, {}, []
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def section(self, **keys):
        """The `identity` of a policy that trusts this provider."""
        return {"issuer": self.issuer, "audience": self.audience, "claims": {"roles": "roles"}} | keys

    def mint(self, sub="c1", *, lasts=86400, key=None, headers=None, **claims):
        """Signed with the newest key. A claim or header that is given as None is left out."""
        key = key or self.keys[-1]
        claims = {"iss": self.issuer, "aud": self.audience, "sub": sub, "exp": int(time.time() + lasts)} | claims
        payload, headers = json.dumps(_present(claims)).encode(), _present({"kid": key.id} | (headers or {}))
        return jwt.api_jws.encode(payload, key.signer, key.algorithm, headers)

    def rotate(self, algorithm="ES256", *, keep_old=False):
        self.keys = [*(self.keys if keep_old else ()), Key(algorithm)]

    @property
    def fetches(self):
        return self.requests.count("/keys")

    def reply(self, path):
        self.requests.append(path)
        self.answering.wait(PATIENCE)
        documents = {self.metadata_path: self.metadata, "/keys": {"keys": [key.public for key in self.keys]}}
        if self.is_down or path in self.replies:
            return (503, "", {}) if self.is_down else self.replies[path]
        return (200, json.dumps(documents[path]), {}) if path in documents else (404, "", {})


def _present(values):
    return {name: value for name, value in values.items() if value is not None}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, headers = self.server.provider.reply(self.path)
        try:
            self.send_response(status)
            for name, value in ({"content-type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())
        except ConnectionError:
            pass  # The client gave up, as some tests make it.

    def log_message(self, *_):
        pass
