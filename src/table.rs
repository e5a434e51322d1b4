//! Aligned tables for people.

use std::io;

use comfy_table::{Table, presets};

use crate::output;

pub fn print(headers: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    output::line(render(headers, rows))
}

/// A cell for a value that may be absent.
pub fn optional(value: Option<impl ToString>) -> String {
    list(value)
}

/// A cell for any number of values.
pub fn list(values: impl IntoIterator<Item: ToString>) -> String {
    let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
    if values.is_empty() { "-".to_owned() } else { values.join(",") }
}

fn render(headers: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(headers);
    for row in rows {
        table.add_row(row.iter().map(|cell| harmless(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Spells out whatever could steer a terminal or forge a row. Hostnames come from the network.
pub fn harmless(text: &str) -> String {
    output::printable(&text.replace('\\', r"\\"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(rows: &[[&str; 2]]) -> String {
        render(&["NAME", "ID"], rows.iter().map(|row| row.map(String::from).to_vec()))
    }

    #[test]
    fn columns_line_up_by_display_width() {
        assert_eq!(
            rendered(&[["zürich", "1"], ["東京", "22"]]),
            "NAME    ID\nzürich  1\n東京    22"
        );
    }

    #[test]
    fn hostile_text_stays_in_its_cell() {
        let table = rendered(&[["it's\n\x1b[2J\u{9b}\u{202e}", "1"]]);
        assert_eq!(table.lines().last(), Some(r"it's\n\u{1b}[2J\u{9b}\u{202e}  1"));
    }
}
