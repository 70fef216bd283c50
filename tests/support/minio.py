"""A MinIO server on a loopback port, for as long as a test needs it."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from uuid import uuid4

import httpx

from support.receivers import free_port

USER, PASSWORD = "crossfoot", "test-password"


class ObjectStore:
    """`environment` leads a process to it, and `filesystem` is a client."""

    def __init__(self, address):
        from s3fs import S3FileSystem

        self.environment = {
            "AWS_ENDPOINT_URL": address,
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.filesystem = S3FileSystem(
            endpoint_url=address, key=USER, secret=PASSWORD, use_listings_cache=False
        )

    def new_bucket(self):
        """The URL of an empty bucket."""
        self.filesystem.mkdir(name := uuid4().hex)
        return f"s3://{name}"


@contextmanager
def minio():
    program = shutil.which("minio")
    assert program, "this test needs MinIO installed"
    address = f"127.0.0.1:{free_port()}"
    environment = os.environ | {
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "server", "data", "--quiet", "--address", address, "--certs-dir", "tls"]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        try:
            while not _is_ready(address):
                assert server.poll() is None, "MinIO did not start"
                time.sleep(0.1)
            yield ObjectStore(f"http://{address}")
        finally:
            server.kill()
            server.wait()


def _is_ready(address):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success
    return False
