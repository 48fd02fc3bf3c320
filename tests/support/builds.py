"""Builds the Go and Java test applications."""

import hashlib
import json
import os
import re
import shutil
import subprocess

from tests.support.waiting import file_lock

GO_MODULE = "github.com/dbos-inc/dbos-transact-golang"
GO_TOOLCHAIN = "1.26.8"
# The JVM lives for seconds and does little, so starting is all that counts.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
# Before JDK 21 the SDK runs workflows on 50 threads for each processor, and a waiting one holds its thread.
MANY_THREADS = "-XX:ActiveProcessorCount=16"


def digest(sources):
    """Return a short hash of an application's sources, so that an edit leads to a new build folder."""
    files = sorted(path for path in sources.iterdir() if path.suffix in (".go", ".mod", ".java", ".xml"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()[:12]


def go_program(cache):
    """Return the system's `go` if it is new enough, and otherwise the path of a newer one that it
    fetches.

    A toolchain is a Go module, so any go can fetch and verify one. GOTOOLCHAIN would need Go 1.21.
    """
    minor, system, processor = re.search(r"go1\.(\d+).* (\w+)/(\w+)", _go(cache, "version")).groups()
    if int(minor) >= int(GO_TOOLCHAIN.split(".")[1]):
        return "go"
    root = cache / f"go{GO_TOOLCHAIN}"
    with file_lock(cache / "toolchain.lock"):
        if not root.exists():
            module = f"golang.org/toolchain@v0.0.1-go{GO_TOOLCHAIN}.{system}-{processor}"
            _unpack_toolchain(json.loads(_go(cache, "mod", "download", "-json", module))["Dir"], root)
    return str(root / "bin" / "go")


def _go(folder, *arguments):
    done = subprocess.run(["go", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, (
        f"Install Go {GO_TOOLCHAIN} or newer. This one said: {done.stdout}{done.stderr}"
    )
    return done.stdout


def _unpack_toolchain(module_folder, root):
    """Copy a toolchain module to `root`, restoring the executable bits and go.mod files that modules lack."""
    draft = root.with_name("toolchain.draft")
    shutil.copytree(module_folder, draft, dirs_exist_ok=True)
    for path in [draft, *draft.rglob("*")]:
        path.chmod(0o755)
    for path in list(draft.rglob("_go.mod")):
        path.replace(path.with_name("go.mod"))
    draft.rename(root)


def go_build(sdk, sources):
    """Copy the Go sources into the SDK's folder, and return the commands that build them."""
    shutil.copytree(sources, sdk.folder, dirs_exist_ok=True)
    tags = "partition_limits" if sdk.has("partition_limits") else ""
    go = ["env", "-u", "GOROOT", "CGO_ENABLED=0", "GOWORK=off", go_program(sdk.folder.parent)]
    return [
        [*go, "mod", "edit", f"-require={GO_MODULE}@v{sdk.version}"],
        [*go, "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", f"-tags={tags}", "-o", "shop"],
    ]


def java_build(sdk, sources):
    """Copy the Java sources into the SDK's folder, and return the commands that build them."""
    shutil.copytree(sources, sdk.folder, dirs_exist_ok=True)
    fetch = ["dependency:copy-dependencies", "-DoutputDirectory=lib", f"-Dsdk.version={sdk.version}"]
    files = [path.name for path in sources.glob("*.java")]
    return [
        ["mvn", "--quiet", "--batch-mode", *fetch],
        ["javac", "-encoding", "UTF-8", "-proc:none", "-cp", "lib/*", "-d", "classes", *files],
    ]


def java_command():
    return ["java", *QUICK_JVM, MANY_THREADS, "-cp", os.pathsep.join(["classes", "lib/*"]), "shop.Main"]
