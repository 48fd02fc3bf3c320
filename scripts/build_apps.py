"""Compile the Go and Java applications ahead of the tests, since a first build outlasts a test's timeout."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.sdks import GO, GO_RELEASES, JAVA, Sdk

if __name__ == "__main__":
    if unbuilt := [sdk for sdk in (*GO_RELEASES, JAVA) if not sdk.is_installed]:
        print(f"Building the test applications for {', '.join(map(str, unbuilt))}", flush=True)
    with ThreadPoolExecutor(2) as builders:
        # The Go releases share most of their packages, so one follows the other.
        list(builders.map(Sdk.install, (GO, JAVA)))
    for sdk in unbuilt:
        sdk.install()
