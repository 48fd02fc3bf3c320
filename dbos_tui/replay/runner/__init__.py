"""The program that replays workflows inside the user's own Python.

It imports only the standard library and the user's DBOS SDK, never dbos_tui. It runs on Python 3.10 too.

    start        is the script that is run
    loading      loads the user's code up to `DBOS.launch()`, with the SDK disconnected by `sdk`
    supervisor   takes over in a forked process, which has none of the code's threads or connections
    worker       is forked from that, and runs one workflow body at a time under the `guards`
"""
