"""The profiles' frames cross a real gateway. TRex's library is replaced by plain records."""

import json
import runpy
import socket
import struct
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from rigs import wire
from rigs.case import Case, Role
from rigs.check import check_copies, is_copy
from rigs.cli import main
from rigs.config import SOCKET
from rigs.gateway import Gateway
from rigs.host import add_veth
from rigs.process import Process, run
from rigs.trex.profile import TO_INPUT, TO_OUTPUT, profile_path

ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA = 3, 263, 8


@pytest.fixture
def streams(monkeypatch):
    """Loads a profile's file as TRex does."""
    records = ["STLStream", "STLPktBuilder", "STLTXCont", "STLFlowLatencyStats"]
    api = SimpleNamespace(STLStreamDstMAC_PKT=1, **dict.fromkeys(records, SimpleNamespace))
    monkeypatch.setitem(sys.modules, "trex.stl.api", api)

    def load(role, direction, *tunables):
        monkeypatch.syspath_prepend(profile_path(role).parent)
        profile = runpy.run_path(profile_path(role))["register"]()
        return profile.get_streams(direction=direction, port_id=direction, tunables=tunables)

    return load


def link_to(interface):
    add_veth(interface, f"to-{interface}")
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    link.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    link.bind((f"to-{interface}", ETH_P_ALL))
    link.settimeout(10)
    return link


def receive_copies(link, count):
    copies = []
    with suppress(TimeoutError):
        while len(copies) < count:
            frame, [(_, _, details)], _, _ = link.recvmsg(2048, 64)
            # Linux takes a VLAN tag off, and reports it beside the frame.
            if vlan := struct.unpack_from("H", details, 16)[0]:
                frame = frame[:12] + struct.pack("!HH", wire.VLAN, vlan) + frame[12:]
            copies += filter(is_copy, [frame])
    return copies


@pytest.mark.parametrize("role", Role)
def test_a_gateway_from_rig_config_forwards_the_profile(
    role, streams, fanwire, folder, private_network, capsys
):
    case, tunables = Case(role, fan_out=5, size=200), ["--fan-out", "5", "--size", "200"]
    devices = ["--input", "interface:in", "--output", "interface:out"]
    assert main(["config", str(folder), "--role", role, "--fan-out", "5", *devices]) == 0
    command = [fanwire, "run", "--config", capsys.readouterr().out.strip()]

    with (
        link_to("in") as way_in,
        link_to("out") as way_out,
        Process(command, folder / "log") as process,
    ):
        gateway = Gateway(fanwire, folder / SOCKET, process)
        process.wait_until("it answers", gateway.answers)
        for stream in streams(role, TO_OUTPUT, *tunables):
            way_out.send(stream.packet.pkt_buffer)
        gateway.wait_for_next_hops()
        load, latency = streams(role, TO_INPUT, *tunables)

        way_in.send(load.packet.pkt_buffer)
        check_copies(case, receive_copies(way_out, 5), packets=1)

        # TRex writes its sequence number and time over a latency packet's last 16 bytes.
        stamp = b"sequence & time."
        way_in.send(latency.packet.pkt_buffer[:-16] + stamp)
        copies = receive_copies(way_out, 5)
        check_copies(case, copies, packets=1, ignore=["inner.data"])
        assert all(copy.endswith(stamp) for copy in copies)

        if role is Role.CROSS_DOMAIN:
            process.wait_until(
                "the rate limit has counted both",
                lambda: [limit["admitted_packets"] for limit in gateway.show("limits")] == [2],
            )


@pytest.mark.parametrize("role", Role)
def test_the_gateway_of_the_largest_fan_out_is_valid(role, fanwire, folder):
    devices = ["--input", "pci:3b:00.0", "--output", "pci:3b:00.1", "--cores", "2", "3"]
    assert main(["config", str(folder), "--role", role, "--fan-out", "128", *devices]) == 0
    checked = json.loads(run([fanwire, "check", "--json", folder / "gateway.json"]))
    assert checked["ports"][-1]["device"] == "pci:0000:3b:00.1"
    if role.in_overlay:
        run([fanwire, "check", folder / "network.json"])


def test_tunables_set_the_streams(streams):
    load, latency = streams(Role.TRANSIT, TO_INPUT, "--pps=5e6", "--latency-pps=20", "--pg-id=0")
    assert (load.mode.pps, load.flow_stats) == (5e6, None)
    assert (latency.mode.pps, latency.flow_stats.pg_id) == (20, 0)
    assert [each.name for each in streams(Role.TRANSIT, TO_INPUT, "--latency-pps=0")] == ["load"]


def test_a_bad_tunable_is_refused(streams, capsys):
    with pytest.raises(SystemExit):
        streams(Role.VXLAN, TO_INPUT, "--size", "9000")
    assert "9000 is not between 46 and 1450" in capsys.readouterr().err
