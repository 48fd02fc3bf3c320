"""The compiled test applications. Each function gives the commands that build one in an empty folder."""

import hashlib
import os
import shutil

GO_MODULE = "github.com/dbos-inc/dbos-transact-golang"
# The JVM lives for seconds and does little, so starting is all that counts.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
# Before JDK 21 the SDK runs workflows on 50 threads for each processor, and a waiting one holds its thread.
MANY_THREADS = "-XX:ActiveProcessorCount=16"


def digest(sources):
    """Names a build, so that an edit to the application brings a new one."""
    files = sorted(path for path in sources.iterdir() if path.suffix in (".go", ".mod", ".java", ".xml"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()[:12]


def go_build(sdk, sources):
    shutil.copytree(sources, sdk.folder, dirs_exist_ok=True)
    tags = "partition_limits" if sdk.has("partition_limits") else ""
    go = ["env", "CGO_ENABLED=0", "GOWORK=off", "go"]
    return [
        [*go, "mod", "edit", f"-require={GO_MODULE}@v{sdk.version}"],
        [*go, "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", f"-tags={tags}", "-o", "shop"],
    ]


def java_build(sdk, sources):
    shutil.copytree(sources, sdk.folder, dirs_exist_ok=True)
    fetch = ["dependency:copy-dependencies", "-DoutputDirectory=lib", f"-Dsdk.version={sdk.version}"]
    files = [path.name for path in sources.glob("*.java")]
    return [
        ["mvn", "--quiet", "--batch-mode", *fetch],
        ["javac", "-encoding", "UTF-8", "-proc:none", "-cp", "lib/*", "-d", "classes", *files],
    ]


def java_command():
    return ["java", *QUICK_JVM, MANY_THREADS, "-cp", os.pathsep.join(["classes", "lib/*"]), "shop.Main"]
