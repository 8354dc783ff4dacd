"""Raw HTTP requests, for tests that control how much of a request is sent, and when."""

import http.client
import socket

RUNS_PATH = "/api/v1/competitions/cup/tasks/toy/runs"
MULTIPART_TYPE = "multipart/form-data; boundary=edge"


def build_multipart_body(content):
    part_headers = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="run.csv"\r\n\r\n'
    return part_headers + content + b"\r\n--edge--\r\n"


def build_upload_headers(length, token=None, path=RUNS_PATH, **extra_headers):
    """A `length` of None declares a chunked body."""
    headers = {"Host": "localhost", "Content-Type": MULTIPART_TYPE}
    headers |= {"Transfer-Encoding": "chunked"} if length is None else {"Content-Length": length}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    lines = [
        f"POST {path} HTTP/1.1",
        *(f"{name}: {value}" for name, value in (headers | extra_headers).items()),
    ]
    return "\r\n".join([*lines, "", ""]).encode()


def open_connection(port, data):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.sendall(data)
    return connection


def read_response(connection):
    with connection, http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read().decode()
