"""Run a command in new namespaces that have only loopback, and count its attempts to reach anything.

    unshare --map-root-user --net --mount python no_network.py REPORT COMMAND...

The kernel does the counting, so C libraries and child processes are covered too. A command that prints
an address on loopback is a server: it gets one request, and then Ctrl-C.
"""

import fcntl
import http.client
import json
import re
import signal
import socket
import ssl
import struct
import subprocess
import sys
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
# An address outside has no route. A name is looked up by a datagram, and a local proxy refuses.
COUNTERS = ("IpOutNoRoutes", "Ip6OutNoRoutes", "UdpOutDatagrams", "Udp6OutDatagrams", "TcpAttemptFails")


def isolate():
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        sys.exit("This namespace has a network.")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # nscd and systemd-resolved would look names up outside. With no resolv.conf, glibc asks loopback.
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "none", "/run"], check=True)
    if Path("/etc/resolv.conf").exists():
        subprocess.run(["mount", "--no-mtab", "--bind", "/dev/null", "/etc/resolv.conf"], check=True)


def attempts():
    rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counts = {
        names[0].rstrip(":") + name: value
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }
    if (six := Path("/proc/net/snmp6")).exists():
        counts |= dict(line.split() for line in six.read_text().splitlines())
    return {name: int(counts[name]) for name in COUNTERS if int(counts.get(name, 0))}


def visit(secure, port):
    options = {"context": ssl._create_unverified_context()} if secure else {}
    connection = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    server = connection("127.0.0.1", port, timeout=60, **options)
    server.request("GET", "/")
    assert server.getresponse().read()
    server.close()


def main(report, *command):
    isolate()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    served = False
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout:
            print(line, end="")
            if not served and (address := re.search(r"http(s?)://127\.0\.0\.1:(\d+)", line)):
                served = True
                try:
                    visit(address[1], int(address[2]))
                finally:
                    process.send_signal(signal.SIGINT)
    Path(report).write_text(json.dumps(attempts()))
    return 0 if served else process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
