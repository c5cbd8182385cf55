"""Shopify's Admin API on a free loopback port: its official schema, its costs, and its ways of failing."""

import contextlib
import functools
import gzip
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import graphql

SCHEMA_FILE = Path(__file__).parents[2] / "build" / "shopify" / "admin_2026-10.json.gz"
TOKEN, CLIENT_ID, CLIENT_SECRET = "shpat_secret_0", "client-1", "shpss_secret"
MAX_COST = 1000


@functools.cache
def schema():
    with gzip.open(SCHEMA_FILE) as file:
        return graphql.build_client_schema(json.load(file)["data"], assume_valid=True)


class _NoDeprecated(graphql.NoDeprecatedCustomRule):
    def enter_argument(self, node, *rest):
        """The library's own needs the schema's source, which one built from introspection lacks."""
        if (argument := self.context.get_argument()) and argument.deprecation_reason:
            self.report_error(graphql.GraphQLError(f"The argument {node.name.value} is deprecated.", node))


@functools.cache
def checked(operation):
    """The document, and what is invalid or deprecated in it."""
    document = graphql.parse(operation)
    rules = [*graphql.specified_rules, _NoDeprecated]
    return document, [error.message for error in graphql.validate(schema(), document, rules)]


def cost(selections, variables):
    """By Shopify's rules: an object is 1, and a connection is 2 and `first` of its nodes."""
    total = 0
    for field in selections.selections:
        if field.selection_set and getattr(getattr(field, "name", None), "value", "") != "pageInfo":
            inner = cost(field.selection_set, variables)
            first = [
                each.value for each in getattr(field, "arguments", None) or () if each.name.value == "first"
            ]
            if first:
                size = variables[first[0].name.value] if first[0].kind == "variable" else int(first[0].value)
                total += 2 + size * inner
            else:
                total += inner + (field.kind == "field")
    return total


def deprecated_inputs(kind, value):
    """Validation cannot see into variables."""
    kind = graphql.get_named_type(kind)
    if isinstance(value, list):
        return [name for each in value for name in deprecated_inputs(kind, each)]
    if not isinstance(value, dict):
        return [value] if graphql.is_enum_type(kind) and kind.values[value].deprecation_reason else []
    own = [name for name in value if kind.fields[name].deprecation_reason]
    return own + [name for key in value for name in deprecated_inputs(kind.fields[key].type, value[key])]


class MockApi(HTTPServer):
    """`trouble(operation, is_mutation)` may name a mishap for a request. `faults` are the client's."""

    def __init__(self, shop):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.shop, self.url = shop, f"http://127.0.0.1:{self.server_port}"
        self.tokens, self.grants, self.same_organisation = {TOKEN}, 0, True
        self.requests, self.mutations, self.faults = [], [], []
        self.trouble = lambda operation, is_mutation: None
        self.restore_rate, self.throttled = 1e9, 0
        self._budget, self._since = 2 * MAX_COST, time.monotonic()

    def handle_error(self, request, client_address):
        self.faults.append("the mock crashed")
        super().handle_error(request, client_address)

    def answer(self, operation, variables):
        document, problems = checked(operation)
        definition = document.definitions[0]
        for each in definition.variable_definitions or ():
            kind = graphql.type_from_ast(schema(), each.type)
            problems = problems + deprecated_inputs(kind, variables.get(each.variable.name.value))
        if problems:
            self.faults += problems
            return {"errors": [{"message": each} for each in problems]}
        asked = 10 if operation.startswith("mutation") else cost(definition.selection_set, variables)
        if asked > MAX_COST:
            details = {"code": "MAX_COST_EXCEEDED", "cost": asked, "maxCost": MAX_COST}
            return {"errors": [{"message": f"Query cost is {asked}", "extensions": details}]}
        now = time.monotonic()
        self._budget, self._since = (
            min(self._budget + (now - self._since) * self.restore_rate, 2 * MAX_COST),
            now,
        )
        if asked > self._budget:
            return self.throttle(asked)
        self._budget -= asked
        result = graphql.execute_sync(schema(), document, self.shop.root(), variable_values=variables)
        self.faults += [repr(error) for error in result.errors or () if not error.extensions]
        return result.formatted

    def throttle(self, asked=10):
        self.throttled += 1
        budget = {"currentlyAvailable": min(int(self._budget), asked - 1), "restoreRate": self.restore_rate}
        return {
            "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}],
            "extensions": {"cost": {"requestedQueryCost": asked, "throttleStatus": budget}},
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        api, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        api.requests.append(body)
        if self.path == "/admin/oauth/access_token":
            return self._grant(dict(parse_qsl(body)))
        if self.path != "/admin/api/2026-10/graphql.json":
            return self._send(404, {"errors": "Not Found"})
        operation, variables = json.loads(body).values()
        if is_mutation := operation.startswith("mutation"):
            api.mutations.append(operation)
        trouble, token = api.trouble(operation, is_mutation), self.headers["X-Shopify-Access-Token"]
        if trouble == "expiry":
            api.tokens.clear()
        if token not in api.tokens:
            return self._send(401, {"errors": f"Invalid API key or access token {token}"})
        if isinstance(trouble, tuple):
            return self._send(*trouble)
        reply = api.throttle() if trouble == "throttle" else api.answer(operation, variables)
        if callable(trouble):
            return trouble()
        if trouble == "502 after":
            return self._send(502, "Bad gateway")
        return None if trouble == "lost" else self._send(200, reply)

    def _grant(self, form):
        if form != {
            "grant_type": "client_credentials",
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
        }:
            return self._send(400, {"error_description": f"Unknown secret {form.get('client_secret')}"})
        if not self.server.same_organisation:
            return self._send(400, "<html><title>400 - Oauth error shop_not_permitted</title></html>")
        self.server.grants += 1
        self.server.tokens.add(token := f"shpat_secret_{self.server.grants}")
        return self._send(200, {"access_token": token, "expires_in": 86399})

    def _send(self, status, content, headers=()):
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for header in (("Content-Length", str(len(body))), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


@contextlib.contextmanager
def serving(shop):
    with MockApi(shop) as api:
        threading.Thread(target=api.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield api
        finally:
            api.shutdown()
    assert api.faults == []
