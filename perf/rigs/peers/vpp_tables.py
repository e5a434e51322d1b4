"""Gives a running VPP the interfaces and tables for a case."""

from collections.abc import Callable
from typing import Any

from rigs import wire
from rigs.case import (
    EGRESS_ID,
    GROUP,
    INGRESS_ID,
    INPUT_ADDRESS,
    INPUT_MAC,
    LABEL,
    OUTPUT_ADDRESS,
    OUTPUT_MAC,
    PREFIX_LENGTH,
    SENDER_ADDRESS,
    SENDER_MAC,
    SOURCE,
    VNI,
    Case,
    Role,
)
from rigs.peers.links import INPUT, OUTPUT, Links

# Sends a message of the binary API by its name and fields, and returns the reply.
Call = Callable[..., Any]

# VPP counts its codes from 0, where RFC 8296 §2.1.2 counts from 1.
LENGTH_CODE = wire.LENGTH_CODE - 1

# Interfaces are numbered in the order of their making.
_IN, _OUT = 1, 2
_IN_NAME, _OUT_NAME = f"memif{_IN}/0", f"memif{_OUT}/0"
_SET = f"sd 0 set 0 bsl {wire.BITS}"
_SET_ID = {"bt_sub_domain": 0, "bt_set": 0, "bt_hdr_len_id": LENGTH_CODE}
_DISPOSITION_TABLE, _RPF_ID = 1, 1

# From fib_types.api and mfib_types.api.
_NO_INTERFACE, _PROTO_BIER, _TYPE_IMPOSITION = 0xFFFFFFFF, 4, 4
_ACCEPT, _FORWARD = 2, 4


def add_interfaces(call: Call, links: Links) -> None:
    for n, name, link, mac, address in (
        (_IN, _IN_NAME, INPUT, INPUT_MAC, INPUT_ADDRESS),
        (_OUT, _OUT_NAME, OUTPUT, OUTPUT_MAC, OUTPUT_ADDRESS),
    ):
        commands = [
            f"create memif socket id {n} filename {links.socket(link)}",
            f"create interface memif socket-id {n} id 0 hw-addr {mac} master",
            f"set interface ip address {name} {address}/{PREFIX_LENGTH}",
            f"set interface state {name} up",
        ]
        _execute(call, commands)


def add_tables(call: Call, case: Case) -> None:
    """Only once the links are up: a BIER route that is added before then forwards nothing."""
    neighbors = [(_IN_NAME, SENDER_ADDRESS, SENDER_MAC)]
    neighbors += [(_OUT_NAME, each.address, each.mac) for each in case.receivers]
    _execute(call, ["set ip neighbor {} {} {} static".format(*each) for each in neighbors])
    _execute(call, _flood(case) if case.role.in_overlay else _bift(case))
    if case.role is Role.INGRESS:
        _impose(call)
    if case.role is Role.EGRESS:
        _dispose(call)


def _execute(call: Call, commands: list[str]) -> None:
    for command in commands:
        call("cli_inband", cmd=command)


def _flood(case: Case) -> list[str]:
    # The bypass spares arriving VXLAN the IP look-up.
    commands = ["create bridge-domain 1 learn 0", f"set interface ip vxlan-bypass {_IN_NAME}"]
    for n, address in enumerate([SENDER_ADDRESS, *(each.address for each in case.receivers)]):
        commands += [
            f"create vxlan tunnel instance {n} vni {VNI} src {INPUT_ADDRESS} dst {address}",
            f"set interface l2 bridge vxlan_tunnel{n} 1",
        ]
    return commands


def _bift(case: Case) -> list[str]:
    commands = ["mpls table add 0"]
    commands += [f"set interface mpls {name} enable" for name in (_IN_NAME, _OUT_NAME)]
    commands += [f"bier table add {_SET} mpls {LABEL}"]
    return commands + [
        f"bier route add {_SET} bp {bfr_id} via {each.address} {_OUT_NAME} out-labels {each.label}"
        for each in ([] if case.role is Role.EGRESS else case.receivers)
        for bfr_id in each.bfr_ids
    ]


def _impose(call: Call) -> None:
    bits = b"\xff" * (wire.BITS // 8)
    added = call(
        "bier_imp_add", bi_tbl_id=_SET_ID, bi_src=INGRESS_ID, bi_n_bytes=len(bits), bi_bytes=bits
    )
    imposition = _path(type=_TYPE_IMPOSITION, proto=_PROTO_BIER, nh={"obj_id": added.bi_index})
    _add_to_channel(call, {"itf_flags": _ACCEPT, "path": _path(sw_if_index=_IN)})
    _add_to_channel(call, {"itf_flags": _FORWARD, "path": imposition})


def _dispose(call: Call) -> None:
    call("bier_disp_table_add_del", bdt_is_add=True, bdt_tbl_id=_DISPOSITION_TABLE)
    to_table = _path(proto=_PROTO_BIER, table_id=_DISPOSITION_TABLE)
    route = {"br_tbl_id": _SET_ID, "br_bp": EGRESS_ID, "br_n_paths": 1, "br_paths": [to_table]}
    call("bier_route_add_del", br_is_add=True, br_route=route)
    call(
        "bier_disp_entry_add_del",
        bde_is_add=True,
        bde_tbl_id=_DISPOSITION_TABLE,
        bde_bp=INGRESS_ID,
        bde_payload_proto=wire.BIER_PROTO_IPV4,
        bde_n_paths=1,
        bde_paths=[_path(rpf_id=_RPF_ID)],
    )
    _add_to_channel(call, {"itf_flags": _FORWARD, "path": _path(sw_if_index=_OUT)})
    # VPP takes the RPF id only from a message without paths.
    _add_to_channel(call, rpf_id=_RPF_ID)


def _add_to_channel(call: Call, *paths: dict[str, object], rpf_id: int = 0) -> None:
    channel = {
        "src_address": {"ip4": str(SOURCE)},
        "grp_address": {"ip4": str(GROUP)},
        "grp_address_length": 64,
    }
    route = {"prefix": channel, "rpf_id": rpf_id, "n_paths": len(paths), "paths": list(paths)}
    call("ip_mroute_add_del", is_add=True, is_multipath=True, route=route)


def _path(**fields: object) -> dict[str, object]:
    return {"sw_if_index": _NO_INTERFACE, "weight": 1, "label_stack": [{}] * 16} | fields
