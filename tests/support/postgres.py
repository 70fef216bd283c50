"""A PostgreSQL server on a loopback port, for as long as a test needs it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from glob import glob

from support.receivers import free_port


@contextmanager
def postgres():
    """Gives the connection URL for Prefect."""
    places = [os.environ["PATH"], *glob("/usr/lib/postgresql/*/bin")]  # Debian's is not on PATH
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join(places))
    assert pg_ctl, "this test needs PostgreSQL installed"
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root

    with tempfile.TemporaryDirectory() as folder:

        def control(*arguments):
            command = [pg_ctl, *arguments, "--silent", "--pgdata", "data"]
            subprocess.run(command, cwd=folder, user=user, check=True)

        if user:
            shutil.chown(folder, user)
        control("init", "-o", "--username prefect --auth trust --encoding UTF8 --no-sync")
        control("start", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "--mode", "immediate")
