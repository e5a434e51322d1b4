//! Parts of the file format that this version refuses by name, so that none is ever ignored.

use super::node::{Node, Result};

pub(super) struct Unsupported {
    section: &'static str,
    pub key: &'static str,
    accepted: Accepted,
}

/// The one value that describes what this version does anyway.
enum Accepted {
    Nothing,
    Flag(bool),
    Number(u32),
    Word(&'static str),
}

const fn key(section: &'static str, key: &'static str, accepted: Accepted) -> Unsupported {
    Unsupported { section, key, accepted }
}

const KEYS: &[Unsupported] = &[
    key("gateway", "metrics", Accepted::Nothing),
    key("gateway", "overlay", Accepted::Nothing),
    key("port", "allow", Accepted::Nothing),
    key("port", "bfd", Accepted::Nothing),
    key("port", "link-type", Accepted::Word("point-to-point")),
    key("port", "next-hop", Accepted::Nothing),
    key("port", "receive-from", Accepted::Nothing),
    key("port", "segment", Accepted::Nothing),
    key("port", "ssm-map", Accepted::Nothing),
    key("port", "tunnel", Accepted::Nothing),
    key("port", "upstream", Accepted::Nothing),
    key("port", "vni", Accepted::Nothing),
    key("port", "vpc", Accepted::Nothing),
    key("querier", "enabled", Accepted::Flag(true)),
    key("querier", "fast-leave", Accepted::Flag(false)),
    key("isis", "authentication", Accepted::Nothing),
    key("isis", "level", Accepted::Number(2)),
    key("isis", "overload", Accepted::Flag(false)),
    key("codes", "segment", Accepted::Number(103)),
];

/// Values of keys that are otherwise honoured.
const WORDS: &[(&str, &str)] = &[("kind", "controller"), ("kind", "network"), ("role", "underlay")];

pub(super) fn keys(section: &str) -> impl Iterator<Item = &'static Unsupported> {
    KEYS.iter().filter(move |it| it.section == section)
}

impl Unsupported {
    pub fn check(&self, node: &Node) -> Result<()> {
        let key = self.key;
        let (is_accepted, only) = match self.accepted {
            Accepted::Nothing => return refuse(node, &format!("`{key}`"), "remove the key"),
            Accepted::Flag(only) => (node.flag()? == only, only.to_string()),
            Accepted::Number(only) => (node.number(only..=only).is_ok(), only.to_string()),
            Accepted::Word(only) => (node.word(&[(only, ())]).is_ok(), only.to_owned()),
        };
        if is_accepted {
            return Ok(());
        }
        let remedy = format!("write `{key}: {only}` or remove the key");
        refuse(node, &format!("any other `{key}` than {only}"), &remedy)
    }
}

/// As [`Node::word`], for a key that has values which this version refuses.
pub(super) fn word<T: Copy>(node: &Node, key: &str, choices: &[(&str, T)]) -> Result<T> {
    node.word(choices).or_else(|unknown| {
        match WORDS.iter().find(|&&(owner, word)| owner == key && node.word(&[(word, ())]).is_ok())
        {
            Some((_, word)) => {
                let words = Vec::from_iter(choices.iter().map(|choice| choice.0)).join(" or ");
                refuse(node, &format!("`{key}: {word}`"), &format!("use {words}"))
            }
            None => Err(unknown),
        }
    })
}

pub(super) fn refuse<T>(node: &Node, what: &str, remedy: &str) -> Result<T> {
    node.fail(format!("this version does not support {what}"), remedy)
}
