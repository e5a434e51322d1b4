//! The manual's table of drop reasons is the code's.

use fanwire_packet::DropReason;

#[test]
fn the_manual_lists_every_drop_reason() {
    let row = |reason: &DropReason| format!("| `{reason}` | {} |\n", reason.help());
    let table: String = DropReason::ALL.iter().map(row).collect();
    let manual = include_str!("../../../docs/troubleshooting.md");
    assert!(
        manual.contains(&format!("|---|---|\n{table}\n")),
        "docs/troubleshooting.md should have:\n{table}"
    );
}
