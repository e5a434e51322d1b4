//! Fanwire's YAML files: types and validation.
//!
//! `yaml` turns text into a tree, `read` turns the tree into the types of `model`, and `validate`
//! checks the rules that span several keys. The last two report a [`Problem`] by key path, and
//! `yaml` finds its line. `schema` describes the files to editors.

mod changes;
mod error;
mod json;
mod model;
mod read;
mod schema;
mod secrets;
mod validate;
mod yaml;

use std::io::Read;
use std::path::Path;

pub use changes::Changes;
pub use error::{ConfigError, KeyPath, Problem};
pub use model::*;
pub use schema::json_schema;

use read::Node;
use yaml::{Document, MAX_BYTES};

/// Reads and validates a file of any kind.
pub fn load(path: &Path) -> Result<File, ConfigError> {
    load_with(path, read::file)
}

pub fn load_gateway(path: &Path) -> Result<Gateway, ConfigError> {
    load_with(path, read::gateway_file)
}

pub fn load_lab(path: &Path) -> Result<Lab, ConfigError> {
    load_with(path, read::lab_file)
}

pub fn load_controller(path: &Path) -> Result<Controller, ConfigError> {
    load_with(path, read::controller_file)
}

pub fn load_network(path: &Path) -> Result<Network, ConfigError> {
    load_with(path, read::network_file)
}

/// As [`load`], for text in memory. `file_name` is only for messages.
pub fn parse(file_name: &str, text: &str) -> Result<File, ConfigError> {
    parse_with(file_name, text, read::file)
}

pub fn parse_gateway(file_name: &str, text: &str) -> Result<Gateway, ConfigError> {
    parse_with(file_name, text, read::gateway_file)
}

pub fn parse_lab(file_name: &str, text: &str) -> Result<Lab, ConfigError> {
    parse_with(file_name, text, read::lab_file)
}

pub fn parse_network(file_name: &str, text: &str) -> Result<Network, ConfigError> {
    parse_with(file_name, text, read::network_file)
}

type Reader<T> = fn(&Node) -> Result<T, Problem>;

fn parse_with<T>(file_name: &str, text: &str, read: Reader<T>) -> Result<T, ConfigError> {
    let document = Document::parse(file_name, text)?;
    read(&Node::root(document.root())).map_err(|problem| document.locate(problem))
}

fn load_with<T>(path: &Path, read: Reader<T>) -> Result<T, ConfigError> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            let fault = format!("cannot be read: {error}");
            ConfigError::new(&name, fault, "check the path and its permissions")
        })?;
    yaml::check_size(&name, bytes.len())?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let error = ConfigError::new(&name, "this is not UTF-8 text", "save the file as UTF-8");
        return Err(error.at_offset(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0)));
    }
    parse_with(&name, &text, read)
}
