import pytest

from rigs import RigError, wire
from rigs.case import Case, Role
from rigs.check import check_copies


def copies(case):
    return [case.copy(receiver) for receiver in case.receivers]


def flipped(frame, at):
    changed = bytearray(frame)
    changed[at] ^= 1
    return bytes(changed)


def test_the_bier_header_is_rfc_8296s():
    # Label 77, bottom of stack, TTL 64; nibble 5, version 0, length code 3; IPv4; BFIR-id 333.
    header = bytes.fromhex("0004d140 50300000 0004014d")
    assert Case(Role.TRANSIT).frame()[14:58] == header + b"\xff" * 32
    assert Case(Role.EGRESS).frame()[14:58] == header + bytes(31) + b"\x01"


def test_the_bits_are_dealt_to_the_receivers_in_turn():
    bit_strings = [frame[26:58] for frame in copies(Case(Role.TRANSIT, fan_out=2))]
    assert bit_strings == [b"\x55" * 32, b"\xaa" * 32]


@pytest.mark.parametrize(
    ("role", "free_bytes"),
    [
        # The entropy.
        (Role.TRANSIT, {19, 20, 21}),
        (Role.INGRESS, {19, 20, 21}),
        (Role.EGRESS, set()),
        # The outer source port and UDP checksum.
        (Role.VXLAN, {34, 35, 40, 41}),
        (Role.CROSS_DOMAIN, {34, 35, 40, 41}),
    ],
)
def test_a_change_to_any_byte_is_noticed_unless_the_sender_may_choose_it(role, free_bytes):
    case = Case(role, fan_out=2)
    first, second = copies(case)
    unnoticed = set()
    for at in range(len(first)):
        try:
            check_copies(case, [flipped(first, at), second], packets=1)
            unnoticed.add(at)
        except RigError:
            pass
    assert unnoticed == free_bytes


def test_a_wrong_field_is_named_and_can_be_ignored():
    case = Case(Role.TRANSIT)
    frames = [flipped(copies(case)[0], 17)]
    with pytest.raises(RigError, match=r"bier\.ttl is 0x3e, not 0x3f"):
        check_copies(case, frames)
    check_copies(case, frames, ignore=["bier.ttl"])


def test_missing_surplus_and_short_copies_are_noticed():
    case = Case(Role.VXLAN, fan_out=2)
    first, second = copies(case)
    check_copies(case, [first, *case.arp_replies(), second], packets=1)
    with pytest.raises(RigError, match="receiver 2 got 0"):
        check_copies(case, [first, first])
    with pytest.raises(RigError, match="receiver 1 got 2, not 1"):
        check_copies(case, [first, first, second], packets=1)
    with pytest.raises(RigError, match="127 bytes, not 128"):
        check_copies(case, [first[:-1], second])


def test_a_pcap_file_that_is_still_being_written_gives_its_whole_frames(folder):
    path = folder / "frames.pcap"
    wire.write_pcap(path, [b"first", b"second"])
    path.write_bytes(path.read_bytes()[:-1])
    assert wire.read_pcap(path) == [b"first"]
