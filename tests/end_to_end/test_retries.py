"""Both clients, against a server of the test's own that is unavailable at first."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import costd
from costd._rpc import api
from harness import Costctl
from rpc import SERVICE


class Flaky(grpc.GenericRpcHandler):
    """It fails each method's first two calls, and keeps their requests."""

    def __init__(self):
        self.requests = defaultdict(list)

    def service(self, call):
        method = SERVICE.methods_by_name[call.method.rpartition("/")[2]]

        def answer(requests, context):
            seen = self.requests[method.name]
            seen.append(b"".join(requests))
            if len(seen) <= 2:
                context.abort(grpc.StatusCode.UNAVAILABLE, "not yet")
            yield b""

        return grpc.stream_stream_rpc_method_handler(answer)


@pytest.fixture
def flaky():
    handler = Flaky()
    server = grpc.server(ThreadPoolExecutor(2), [handler])
    handler.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield handler
    server.stop(None)


@pytest.mark.parametrize("client", ["C++", "Python"])
def test_only_what_is_safe_is_tried_again(client, flaky, tmp_path):
    if client == "C++":
        costctl = Costctl(tmp_path, "--server", flaky.address)
        costctl("list")
        costctl("jobs", "submit", "demo")
        costctl.error("measure", "demo", status=3)
    else:
        with costd.connect(flaky.address):
            costd.list_measurements()
            costd.submit("demo")
            with pytest.raises(costd.UnavailableError):
                costd.measure("demo")
    counts = {method: len(seen) for method, seen in flaky.requests.items()}
    assert counts == {
        "ListMeasurements": 3,
        "UploadProgram": 4,
        "SubmitMeasurement": 3,
        "Measure": 1,
    }
    (submitted,) = set(flaky.requests["SubmitMeasurement"])
    assert api.SubmitMeasurementRequest.FromString(submitted).request_id
