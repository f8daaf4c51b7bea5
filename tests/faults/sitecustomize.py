"""Scripted faults, in every process of a command that the `shell` fixture starts.

FAULT_KILL_AT=n     SIGKILL the whole session at a process's n-th put or delete.
FAULT_KILL_ON=text  The same, at the first put whose key holds the text.
FAULT_DIE_ON=text   The first process to put such a key dies, alone. It leaves FAULT_FLAG.
FAULT_HOLD_ON=text  A put of such a key creates FAULT_FLAG, and waits until that is removed.
FAULT_POISON=name   Any process that opens this image dies.
FAULT_HOST=name     The host's name.
"""

import os
import signal
import socket
import time
from itertools import count
from pathlib import Path

import obstore

FAULTS = {name[6:].lower(): value for name, value in os.environ.items() if name[:6] == "FAULT_"}
FLAG = Path(FAULTS.get("flag", ""))
writes = count(1)


def scripted(action):
    def write(store, key, *arguments, **options):
        if "locks/" not in key:  # heartbeats come by the clock
            if str(next(writes)) == FAULTS.get("kill_at") or FAULTS.get("kill_on", "\0") in key:
                os.killpg(0, signal.SIGKILL)
            if FAULTS.get("die_on", "\0") in key and not FLAG.exists():
                FLAG.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            if FAULTS.get("hold_on", "\0") in key:
                del FAULTS["hold_on"]
                FLAG.touch()
                while FLAG.exists():
                    time.sleep(0.05)
        return action(store, key, *arguments, **options)

    return write


obstore.put, obstore.delete = scripted(obstore.put), scripted(obstore.delete)

if "poison" in FAULTS:
    from texseg.tasks.image import process

    def open_or_die(file, *arguments, opener=process.open_for):
        if file.name == FAULTS["poison"]:
            os.kill(os.getpid(), signal.SIGKILL)
        return opener(file, *arguments)

    process.open_for = open_or_die

if "host" in FAULTS:
    socket.gethostname = lambda: FAULTS["host"]
