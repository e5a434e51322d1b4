//! Faults in the bytes and in the YAML itself.

use fanwire_config::load;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn syntax_errors_quote_their_line() {
    refused(
        &edit(ROUTER, "  net", "\tnet"),
        "14: `\\tnet: 49.0001.0000.0000.0001.00`",
        "tab",
        "spaces",
    );
    refused(&edit(ROUTER, "    mtu", "\tmtu"), "12: `\\tmtu: 1600`", "tab", "spaces");
    refused(
        &edit(ROUTER, "tap:up0", "tap: up0"),
        "11: `device: tap: up0`",
        "not valid YAML",
        "colon",
    );
    refused(&format!("{ROUTER}---\n{ROUTER}"), "19: `version: 1`", "second", "`---`");
    refused(&edit(ROUTER, "1600", "*big"), "12: `mtu: *big`", "no anchor", "`&name`");
    refused(&edit(ROUTER, "1600", "!big 1"), "12: `mtu: !big 1`", "tag", "remove the tag");
    refused(&edit(ROUTER, "1600", "!!int a"), "12: `mtu: !!int a`", "tag", "remove the tag");
    refused(&edit(ROUTER, "1600", "{{ mtu }}"), "12: `mtu: {{ mtu }}`", "key", "placeholder");
    refused(&edit(ROUTER, "1600", "\u{1b}1"), "12: `mtu: \\u{1b}1`", "control", "remove it");
    refused(&edit(ROUTER, "name: r1", "name:r1"), "3: `name:r1`", "not valid YAML", "colon");
    refused(&edit(ROUTER, "r1", "'r1"), "3: `name: 'r1`", "not valid YAML", "unclosed quotes");
    refused(&edit(ROUTER, " 1", "\u{a0}1"), "1: `version:\\u{a0}1`", "no-break", "ordinary");
    refused(&format!("```yaml\n{ROUTER}```"), "1: ````yaml`", "Markdown", "remove the line");
    refused("- a\n", "1: `[a]`", "keys belong here", "`version: ...`");
    for empty in ["", "\n# nothing\n", "---\n"] {
        refused(empty, "1", "the file is empty", "`version: 1`");
    }
}

#[test]
fn duplicate_keys_name_both_lines() {
    refused(
        &with_core("mtu: 1700"),
        "13: ports[1].mtu = 1700",
        "first given on line 12",
        "only one",
    );
    refused(&with_core("<<: {}\n    <<: {}"), "14: ports[1].<< = {}", "duplicate", "[*a, *b]");
    refused(&with_core("<<: lan"), "13: ports[1].<< = lan", "only keys", "`<<: *defaults`");
}

#[test]
fn a_value_from_an_anchor_is_blamed_on_both_lines() {
    let aliased = edit(&edit(ROUTER, "1600", "&big 9600"), "bfr-id: 1", "sub-domain: *big");
    refused(&aliased, "16: bier.sub-domain = 9600", "anchor on line 12", "0 to 255");
    let merged = edit(ROUTER, "- name: lan", "- &lan\n    name: lan");
    let merged = edit(&merged, "isis:", "  - <<: *lan\n    name: lan2\n    address: []\nisis:");
    refused(&merged, "8: ports[2].device = tap:lan0", "line 14 takes this from an anchor", "vlan");
}

#[test]
fn lines_are_counted_alike_after_a_bom_and_with_crlf() {
    let bad = edit(ROUTER, "1600", "1");
    assert_eq!(error(&format!("\u{feff}{}", bad.replace('\n', "\r\n"))), error(&bad));
}

#[test]
fn aliases_cannot_expand_without_bound() {
    let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let level = |n: usize| format!("a{n}: &a{n} {}\n", list(&format!("*a{}", n - 1), 9));
    let exponential = "a0: &a0 x\n".to_owned() + &String::from_iter((1..12).map(level));
    let wide = format!("a: &a {}\nb: {}", list("x", 1000), list("*a", 1000));
    let long = format!("a: &a {}\nb: {}", "x".repeat(100_000), list("*a", 1000));
    for text in [exponential, wide, long] {
        assert!(error(&text).fault.contains("too large once its aliases are expanded"));
    }
    refused("a: &a [*a]", "1: `a: &a [*a]`", "nested too deeply", "inside its own anchor");
}

#[test]
fn unreadable_files_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.yaml");
    let message = || load(&path).unwrap_err().to_string();
    assert!(message().starts_with(&format!("{}: cannot be read: No such file", path.display())));
    std::fs::write(&path, b"version: 1\n# caf\xe9\n").unwrap();
    assert!(
        message().contains(":2: `# caf\u{fffd}`: this is not UTF-8 text; save"),
        "{}",
        message()
    );
    std::fs::File::create(&path).unwrap().set_len(1 << 32).unwrap();
    assert!(message().contains("larger than 8 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn a_damaged_file_is_read_or_refused_on_one_line(
        text in prop::sample::select(&[ROUTER, STATIC, super::lab::LAB]),
        at: prop::sample::Index,
        removed in 0..4_usize,
        inserted in "[-0-9a.,:/&*!'\\[\\]{}\t\n é]{0,3}",
    ) {
        let mut text = text.to_owned();
        let at = at.index(text.len() - removed);
        text.replace_range(at..at + removed, &inserted);
        match parse("test.yaml", &text) {
            Ok(file) => assert_json_reads_back(&file),
            Err(error) => prop_assert!(error.line.is_some() && !error.to_string().contains('\n')),
        }
    }
}
