//! `fanwire schema`.

use crate::output;

pub fn main() -> anyhow::Result<()> {
    Ok(output::json(&fanwire_config::json_schema())?)
}
