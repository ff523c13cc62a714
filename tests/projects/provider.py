"""A small OpenID Connect provider on loopback, which signs on whoever `claims` describes."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "backtrail", "client-secret"


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.published_key = self.signing_key = ECKey.generate_key(parameters={"kid": "one"})
        self.claims, self.userinfo, self.authorization = {}, {}, {}
        # What a path answers instead, and the ids that Microsoft Graph lists, if it allows that.
        self.broken, self.graph_groups = {}, None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def id_token(self):
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60, "nonce": self.authorization["nonce"]}
        return jwt.encode({"alg": "ES256", "kid": "one"}, claims | self.claims, self.signing_key)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            provider.authorization = asked = dict(parse_qsl(address.query))
            back = f"{asked['redirect_uri']}?{urlencode({'code': 'code', 'state': asked['state']})}"
            return self.answer({}, 302, Location=back)
        documents = {
            "/.well-known/openid-configuration": {
                "issuer": provider.url,
                "authorization_endpoint": f"{provider.url}/authorize",
                "token_endpoint": f"{provider.url}/token",
                "userinfo_endpoint": f"{provider.url}/userinfo",
                "jwks_uri": f"{provider.url}/keys",
                "id_token_signing_alg_values_supported": ["ES256"],
                "msgraph_host": "127.0.0.1",
            },
            "/keys": {"keys": [provider.published_key.as_dict(private=False)]},
            "/userinfo": {"sub": provider.claims.get("sub")} | provider.userinfo,
        }
        return self.answer(documents.get(address.path, {}), 200 if address.path in documents else 404)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/v1.0/me/getMemberObjects":
            may_read = self.server.graph_groups is not None and self.headers["Authorization"] == "Bearer access"
            return self.answer({"value": self.server.graph_groups}) if may_read else self.answer({"error": {}}, 403)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if (client, challenge.decode()) != (
            f"{CLIENT_ID}:{CLIENT_SECRET}",
            self.server.authorization["code_challenge"],
        ):
            return self.answer({"error": "invalid_client"}, 401)
        return self.answer({"access_token": "access", "token_type": "Bearer", "id_token": self.server.id_token()})

    def answer(self, document, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.broken.get(self.path) or json.dumps(document).encode())

    def log_message(self, *_):
        pass
