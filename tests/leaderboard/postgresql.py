"""A real PostgreSQL server on loopback, which the test run starts and removes."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests import requirements
from tests.leaderboard.servers import find_free_port

# Debian keeps the server's programs off the PATH.
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])


class PostgreSQL:
    def __init__(self, fsync="on"):
        self.fsync = fsync
        self.bin_directory = Path(requirements.require_program("initdb", SEARCH_PATH)).parent
        self.directory = Path(tempfile.mkdtemp(prefix="podium-postgresql-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
        if self.user:
            shutil.chown(self.directory, self.user)
        self.port = find_free_port()
        self._run_program(
            "initdb", "--username=podium", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )
        self.start()

    def _run_program(self, program, *arguments):
        command = [self.bin_directory / program, "-D", self.directory / "data", *arguments]
        subprocess.run(command, check=True, user=self.user, cwd=self.directory, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c fsync={self.fsync} -k {self.directory}"
        self._run_program("pg_ctl", "start", "--wait", "-l", self.directory / "log", "-o", options)

    def stop(self):
        self._run_program("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.directory)

    def get_url(self, database):
        return f"postgresql://podium@127.0.0.1:{self.port}/{database}"

    def create_database(self, template="template1", prefix="site"):
        name = f"{prefix}_{uuid.uuid4().hex}"
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.get_url(name)

    def drop_site_databases(self):
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            rows = connection.execute("SELECT datname FROM pg_database WHERE datname ^@ 'site_'").fetchall()
            for (name,) in rows:
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
