"""Regenerates tests/fixtures/agents by running the real agent frameworks: `make agent-fixtures`."""

import base64
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from tests.agents.recorded import FOLDER, FRAMEWORKS, OUTAGES
from tests.support.run import Run
from tests.support.sdks import ROOT

WRITERS = Path(__file__).with_name("writers")
CACHE = ROOT / ".cache" / "agents"
PYTHON_PACKAGES = [
    "dbos==3.9.0",
    "pydantic-ai-slim[dbos]==2.84.0",
    "dbos-openai-agents==0.3.0",
    "openai-agents==0.30.0",
    "dbos-google-adk==0.1.0",
    "google-adk==2.17.1",
]
# These two fail on dbos 3.
DBOS_2_PACKAGES = [
    "dbos==2.31.1",
    "dbosify==0.4.0",
    "llama-agents-dbos==0.7.0",
    "llama-index-workflows==2.26.1",
]
ENVIRONMENTS = {
    "dbosify": ("dbos2", DBOS_2_PACKAGES),
    "llama": ("dbos2", DBOS_2_PACKAGES),
    "approvals": ("pydantic", ["dbos==3.9.0", "pydantic-ai-slim[dbos]==2.85.0"]),
}
NODE_PACKAGES = ["@dbos-inc/dbos-sdk@4.27.6", "@dbos-inc/vercel-ai@0.1.5", "ai@7.1.5", "zod@4"]
OFFLINE = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}
TABLES = ("workflow_status", "workflow_input", "workflow_output", "operation_outputs")


def run(*command):
    path = os.pathsep.join([str(CACHE / "node" / "bin"), os.environ["PATH"]])
    subprocess.run(command, check=True, env={**os.environ, **OFFLINE, "PATH": path}, timeout=600)


def act_in_python(framework, url):
    folder, packages = ENVIRONMENTS.get(framework, ("python", PYTHON_PACKAGES))
    home, uv = CACHE / folder, (sys.executable, "-m", "uv")
    if not home.exists():
        run(*uv, "venv", "--python", sys.executable, home)
    run(*uv, "pip", "install", "--quiet", "--python", home, *packages)
    run(home / "bin" / "python", WRITERS / f"with_{framework}.py", url)


def act_in_node(url):
    home = CACHE / "vercel"
    if not (CACHE / "node").exists():
        run("micromamba", "create", "-y", "-p", CACHE / "node", "-c", "conda-forge", "nodejs=22")
    run("npm", "install", "--prefix", home, "--no-audit", "--no-fund", "--ignore-scripts", *NODE_PACKAGES)
    run("node", shutil.copy(WRITERS / "vercel.mjs", home), url)


def without_root(value):
    """Replace the checkout's path in a string with /app, since dbosify stores stack traces as text."""
    return value.replace(str(ROOT), "/app") if isinstance(value, str) else value


def refuse_local_paths(row):
    for text in filter(lambda value: isinstance(value, str), row.values()):
        with suppress(ValueError):
            text += base64.b64decode(text, validate=True).decode("latin-1")
        assert str(ROOT) not in text, f"a path of this machine is in {row['workflow_uuid']}"


def save(framework, database):
    lines = []
    for table in filter(database.tables().__contains__, TABLES):
        for row in database.rows(f"SELECT * FROM {table} ORDER BY workflow_uuid"):
            row = {key: without_root(value) for key, value in row.items()}
            refuse_local_paths(row)
            lines.append(json.dumps([table, {key: value for key, value in row.items() if value is not None}]))
    (FOLDER / f"{framework}.jsonl").write_text("\n".join([*lines, ""]), encoding="utf-8")


def main(frameworks):
    with closing(Run()) as servers:
        for framework in frameworks:
            dialect = "postgres" if framework in ("vercel", *OUTAGES) else "sqlite"
            database = servers.databases().blank(
                dialect, "dbosify_default" if framework == "dbosify" else "dbos"
            )
            if framework == "vercel":
                act_in_node(database.url)
            else:
                act_in_python(framework, database.url)
            save(framework, database)


if __name__ == "__main__":
    main(sys.argv[1:] or (*FRAMEWORKS, *OUTAGES))
