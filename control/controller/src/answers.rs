//! Bounds on a gateway's answers, which the controller copies for every path that they bear on.

use fanwire_api::explain::{self, Answer, Branch, Finding, Hop, MAX_ANSWERS_BYTES, MAX_ROWS};

/// A gateway lists no more than these of its own accord. A list of names may end with a count.
const MAX_NAMES: usize = explain::MAX_NAMES + 1;
const MAX_FAULTS: usize = 16;
const MAX_NAME_BYTES: usize = 256;
const MAX_TEXT_BYTES: usize = 1024;
/// Real objects are longer than this on average, while `{}` takes a hundred times its size once parsed.
const LEAST_OBJECT_BYTES: usize = 32;

/// Whether a poll's body is safe to parse.
pub fn has_few_objects(body: &[u8]) -> bool {
    body.iter().filter(|byte| **byte == b'{').count() <= MAX_ANSWERS_BYTES / LEAST_OBJECT_BYTES
}

/// `lookups` is how many the question had.
pub fn trim(answer: &mut Answer, lookups: usize) {
    list(&mut answer.hops, lookups, hop);
    list(&mut answer.alarms, MAX_ROWS, |alarm| {
        name(&mut alarm.name);
        text(&mut alarm.detail);
    });
}

fn hop(hop: &mut Hop) {
    [&mut hop.gateway, &mut hop.role].into_iter().for_each(name);
    hop.port.iter_mut().chain(&mut hop.entry).for_each(name);
    hop.note.iter_mut().for_each(text);
    let left_out = hop.branches.len().saturating_sub(MAX_ROWS);
    hop.more_branches = hop.more_branches.saturating_add(left_out);
    list(&mut hop.branches, MAX_ROWS, branch);
    // Only the fabric has them.
    hop.routers = Vec::new();
    list(&mut hop.drops, MAX_ROWS, |row| {
        [&mut row.port, &mut row.reason].into_iter().for_each(name)
    });
    list(&mut hop.faults, MAX_FAULTS, finding);
}

fn branch(branch: &mut Branch) {
    [&mut branch.kind, &mut branch.to].into_iter().chain(&mut branch.port).for_each(name);
    list(&mut branch.asked_by, MAX_NAMES, name);
    list(&mut branch.members, MAX_NAMES, |member| name(&mut member.asked_by));
    branch.fault.iter_mut().for_each(finding);
}

fn finding(finding: &mut Finding) {
    finding.gateway.iter_mut().chain([&mut finding.name]).for_each(name);
    [&mut finding.detail, &mut finding.remedy].into_iter().for_each(text);
}

fn list<T>(items: &mut Vec<T>, most: usize, trim: impl FnMut(&mut T)) {
    items.truncate(most);
    items.shrink_to_fit();
    items.iter_mut().for_each(trim);
}

fn name(name: &mut String) {
    cut(name, MAX_NAME_BYTES);
}

fn text(text: &mut String) {
    cut(text, MAX_TEXT_BYTES);
}

fn cut(text: &mut String, bytes: usize) {
    let end = (0..=bytes.min(text.len())).rfind(|end| text.is_char_boundary(*end));
    text.truncate(end.unwrap_or_default());
    text.shrink_to_fit();
}
