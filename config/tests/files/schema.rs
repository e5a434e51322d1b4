//! The JSON Schema, held to the reader. Python's `jsonschema` is the validator.

#![expect(clippy::unwrap_used, reason = "a panic in a helper fails the test")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use fanwire_config::{ConfigError, File, json_schema, parse};
use serde_json::{Value, json};

const VALIDATE: &str = "
import json, sys
from jsonschema import Draft7Validator
schema, files = json.load(open(sys.argv[1]))
Draft7Validator.check_schema(schema)
json.dump(list(map(Draft7Validator(schema).is_valid, files)), sys.stdout)
";

/// Each case is a name, a file, and whether the validator must pass it.
fn assert_verdicts(cases: &[(String, Value, bool)]) {
    let input = tempfile::NamedTempFile::new().unwrap();
    let files = Vec::from_iter(cases.iter().map(|case| &case.1));
    fs::write(&input, json!([json_schema(), files]).to_string()).unwrap();
    let output = Command::new("/usr/bin/python3").args(["-c", VALIDATE]).arg(input.path()).output();
    let output = output.expect("`make test` installs python3-jsonschema");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let verdicts: Vec<bool> = serde_json::from_slice(&output.stdout).unwrap();
    let wrong = cases.iter().zip(verdicts).filter(|(case, verdict)| case.2 != *verdict);
    let wrong = Vec::from_iter(wrong.map(|(case, is_valid)| format!("{}: {is_valid}", case.0)));
    assert!(wrong.is_empty(), "the validator differs from the reader: {wrong:#?}");
}

fn from_yaml(text: &str) -> Value {
    let mut tree: serde_yaml::Value = serde_yaml::from_str(text).unwrap();
    tree.apply_merge().unwrap();
    serde_json::to_value(tree).unwrap()
}

fn read(file: &Value) -> Result<File, ConfigError> {
    parse("test.json", &file.to_string())
}

/// A value in one of the files of `every_key.yaml`, and the part of the schema that describes it.
struct Place {
    file: Value,
    pointer: String,
    schema: Value,
}

impl Place {
    fn all() -> Vec<Self> {
        let (schema, mut places) = (json_schema(), Vec::new());
        for file in from_yaml(include_str!("every_key.yaml")).as_array().unwrap() {
            read(file).unwrap_or_else(|error| panic!("{error}"));
            let mut kinds = schema["allOf"].as_array().unwrap().iter().map(|it| &it["then"]);
            let schema = kinds.find(|it| it["title"] == file["kind"]).unwrap().clone();
            Self { file: file.clone(), pointer: String::new(), schema }.walk(&mut places);
        }
        places
    }

    fn walk(self, places: &mut Vec<Self>) {
        let children = match self.value() {
            Value::Object(keys) => Vec::from_iter(
                keys.keys().map(|key| (key.clone(), &self.schema["properties"][key])),
            ),
            Value::Array(items) => {
                (0..items.len()).map(|index| (index.to_string(), &self.schema["items"])).collect()
            }
            _ => Vec::new(),
        };
        for (step, schema) in children {
            let pointer = format!("{}/{step}", self.pointer);
            assert!(schema.is_object(), "the schema lacks {pointer}");
            Self { file: self.file.clone(), pointer, schema: schema.clone() }.walk(places);
        }
        places.push(self);
    }

    fn value(&self) -> &Value {
        self.file.pointer(&self.pointer).unwrap()
    }

    fn changed(&self, change: impl FnOnce(&mut Value)) -> Value {
        let mut file = self.file.clone();
        change(file.pointer_mut(&self.pointer).unwrap());
        file
    }

    fn with(&self, value: impl Into<Value>) -> Value {
        self.changed(|old| *old = value.into())
    }

    fn without(&self, key: &str) -> Value {
        self.changed(|section| drop(section.as_object_mut().unwrap().shift_remove(key)))
    }

    fn keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"]
            .as_object()
            .filter(|_| self.value().is_object())
            .into_iter()
            .flatten()
    }
}

/// The keys or words that a refusal offers.
fn offered(file: &Value) -> BTreeSet<String> {
    let remedy = read(file).unwrap_err().remedy;
    let (_, list) = remedy.split_once("use one of ").unwrap_or_else(|| panic!("{remedy}"));
    list.split(", ").map(str::to_owned).collect()
}

fn titles(schema: &Value) -> Vec<String> {
    let children = match schema {
        Value::Object(keys) => Vec::from_iter(keys.values()),
        Value::Array(items) => Vec::from_iter(items),
        _ => Vec::new(),
    };
    let own = schema["title"].as_str().map(str::to_owned);
    children.into_iter().flat_map(titles).chain(own).collect()
}

#[test]
fn the_examples_are_valid_as_written_and_with_their_defaults_filled_in() {
    let mut cases = Vec::new();
    for folder in ["examples", "../lab/topologies"] {
        for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let file = from_yaml(&fs::read_to_string(&path).unwrap());
            cases.push((format!("{path:?}, filled in"), json!(read(&file).unwrap()), true));
            cases.push((format!("{path:?}"), file, true));
        }
    }
    assert!(cases.len() >= 20);
    assert_verdicts(&cases);
}

#[test]
fn every_section_has_the_readers_keys() {
    let mut unvisited = BTreeSet::from_iter(titles(&json_schema()["allOf"]));
    for place in Place::all().iter().filter(|place| place.value().is_object()) {
        unvisited.remove(place.schema["title"].as_str().unwrap());
        // A refusal does not offer the keys that have one value only, and no type.
        let settable = place.keys().filter(|(_, schema)| schema.get("type").is_some());
        let in_schema = BTreeSet::from_iter(settable.map(|(key, _)| key.clone()));
        let in_reader = offered(&place.changed(|section| section["zzzz"] = 1.into()));
        assert_eq!(in_schema, in_reader, "at {}", place.pointer);
    }
    assert!(unvisited.is_empty(), "add {unvisited:?} to every_key.yaml");
}

#[test]
fn choices_ranges_and_defaults_are_the_readers() {
    for place in Place::all() {
        let Place { pointer, schema, .. } = &place;
        let words = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words = BTreeSet::from_iter(words.map(str::to_owned));
        if words.len() > 1 {
            assert_eq!(words, offered(&place.with("zzzz")), "at {pointer}");
        }
        if let Some((least, most)) = schema["minimum"].as_i64().zip(schema["maximum"].as_i64()) {
            let is_refused = |number| {
                read(&place.with(number)).is_err_and(|error| {
                    error.fault == "out of range" || error.fault.starts_with("not a BFR-id")
                })
            };
            assert!(is_refused(least - 1) && is_refused(most + 1), "at {pointer}");
            // A port's role narrows its MTU.
            let is_narrowed = pointer.contains("/ports/") && pointer.ends_with("/mtu");
            assert!(is_narrowed || !is_refused(least) && !is_refused(most), "at {pointer}");
        }
        for (key, schema) in place.keys().filter(|(key, _)| place.value().get(key).is_some()) {
            if let Some(default) = schema.get("default") {
                let spelt_out = place.changed(|section| section[key] = default.clone());
                assert_eq!(
                    read(&spelt_out).ok(),
                    read(&place.without(key)).ok(),
                    "{pointer}/{key}"
                );
            }
        }
    }
}

#[test]
fn the_validator_agrees_with_the_reader_on_spoilt_files() {
    let mut cases = Vec::new();
    for place in Place::all() {
        let mut add = |change: &str, file: Value| {
            let name = format!("{} {} {change}", place.file["name"], place.pointer);
            cases.push((name, file.clone(), read(&file).is_ok()));
        };
        match place.value() {
            Value::Object(keys) => {
                add("with an unknown key", place.changed(|section| section["zzzz"] = 1.into()));
                for key in keys.keys() {
                    // Other refusals come from the rules among keys, which the schema leaves out.
                    let is_missing = |error: ConfigError| {
                        error.fault == "this key is missing" && error.key.ends_with(key.as_str())
                    };
                    if read(&place.without(key)).map_or_else(is_missing, |_| true) {
                        add(&format!("without {key}"), place.without(key));
                    }
                }
            }
            Value::Array(items) if items.len() == 1 => add("alone", place.with(items[0].clone())),
            Value::Array(_) => {}
            _ => add("as nonsense", place.with("~?")),
        }
    }
    let passing = cases.iter().filter(|case| case.2).count();
    assert!(passing > 100 && cases.len() - passing > 100);
    assert_verdicts(&cases);
}
