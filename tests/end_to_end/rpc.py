"""Calls the API as a user's own gRPC client would, with no retries."""

import grpc

from costd._rpc import api

SERVICE = api.Workload.DESCRIPTOR.file.pool.FindServiceByName("costd.v1.CostService")


class Rpc:
    def __init__(self, address, token=None, credentials=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self.channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def start(self, method, *requests, timeout=300):
        """The reply, or an iterator of them. A request is a message, or its bytes."""
        about = SERVICE.methods_by_name[method]
        sides = (about.client_streaming, about.server_streaming)
        call = getattr(self.channel, "_".join("stream" if side else "unary" for side in sides))(
            f"/{SERVICE.full_name}/{method}",
            request_serializer=lambda it: it if isinstance(it, bytes) else it.SerializeToString(),
            response_deserializer=getattr(api, about.output_type.name).FromString,
        )
        sent = iter(requests) if about.client_streaming else requests[0]
        return call(sent, metadata=self.metadata, timeout=timeout)

    def __call__(self, method, /, timeout=300, **fields):
        about = SERVICE.methods_by_name[method]
        reply = self.start(method, getattr(api, about.input_type.name)(**fields), timeout=timeout)
        return list(reply) if about.server_streaming else reply

    def status(self, method, /, **fields):
        """The code's name, and the message."""
        try:
            self(method, **fields)
        except grpc.RpcError as error:
            return error.code().name, error.details()
        return "OK", ""

    def upload(self, builtin):
        fields = {"format": api.PROGRAM_FORMAT_BUILTIN, "chunk": builtin.encode()}
        return self("UploadProgram", **fields).program_id
