//! Other ways to write the same file.

use fanwire_config::load_gateway;

use super::*;

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let utf16 = format!("\u{feff}{ROUTER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", ROUTER.replace('\n', "\r\n"));
    assert_eq!(gateway(&windows), gateway(ROUTER));
    for bytes in [utf16, windows.into_bytes()] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(load_gateway(file.path()), Ok(gateway(ROUTER)));
    }
}

#[test]
fn document_markers_do_not_matter() {
    for text in [format!("%YAML 1.2\n---\n{ROUTER}...\n"), format!("{ROUTER}---\n# end\n")] {
        assert_eq!(gateway(&text), gateway(ROUTER));
    }
}

#[test]
fn own_keys_win_a_merge_and_then_the_earlier_anchor() {
    let ports =
        |list: &str| gateway(&format!("{{version: 1, kind: gateway, name: a, ports: {list}}}"));
    let merged = "[&a {name: a, role: access, device: &d 'tap:x', vlan: 1, mtu: 1400},
                   &b {<<: *a, name: b, vlan: 2, mtu: 1300, ttl: preserve},
                   {name: c, <<: [*a, *b], device: *d, vlan: null}]";
    let plain = "[{name: a, role: access, device: 'tap:x', vlan: 1, mtu: 1400},
                  {name: b, role: access, device: 'tap:x', vlan: 2, mtu: 1300, ttl: preserve},
                  {name: c, role: access, device: 'tap:x', mtu: 1400, ttl: preserve}]";
    assert_eq!(ports(merged), ports(plain));
}

#[test]
fn values_read_as_the_writer_meant() {
    for (written, clean) in [
        ("mac: 02:00:00:00:0B:0A", "mac: '02:00:00:00:0b:0a'"),
        ("mac: 0200.0000.0b0a", "mac: '02:00:00:00:0b:0a'"),
        ("mac: 520000000010", "mac: '52:00:00:00:00:10'"),
        ("mac: 020000000e10", "mac: '02:00:00:00:0e:10'"),
        ("vlan: 010", "vlan: 10"),
        ("vlan: '10'", "vlan: 10"),
        ("vlan: 0x10", "vlan: 16"),
        ("ttl: Preserve", "ttl: preserve"),
        ("members: 239.1.1.1", "members: [{group: [239.1.1.1], source: any}]"),
        ("members: 239.1.1.0/30", "members: [239.1.1.0 - 239.1.1.3]"),
        ("querier: {interval: 2m 5s, last-member: 0.5s}", "querier: {last-member: 500ms}"),
        ("querier: {enabled: yes, fast-leave: No}", ""),
        ("querier:\n    members:\n    vlan: ~", ""),
    ] {
        assert_eq!(gateway(&with_access(written)), gateway(&with_access(clean)), "{written}");
    }
    for (from, to) in [
        ("49.0001.0000.0000.0001.00", "49000100000000000100"),
        ("49.0001.0000.0000.0001.00", "49.000100000000000100"),
        ("203.0.113.1", "203.0.113.1/32"),
        ("version: 1", "version: '1.0'"),
        ("mtu: 1600", "mtu: 1600\n    link-type: point-to-point"),
        ("isis:", "isis:\n  level: 2\n  overload: off"),
    ] {
        assert_eq!(gateway(&edit(ROUTER, from, to)), gateway(ROUTER), "{to}");
    }
}

#[test]
fn a_name_keeps_its_spelling() {
    for name in ["22", "007", "1.10", "1e3", "0x1F", "no", "True", "null"] {
        assert_eq!(gateway(&edit(ROUTER, "r1", name)).name, name);
    }
}
