//! `fanwire man`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::{Cli, examples, output};

const EXIT_STATUSES: [(&str, &str); 3] = [
    ("0", "Done. Output cut short by a closed pipe counts as done."),
    ("1", "Failed."),
    ("2", "Bad arguments, or a bad or unreadable file."),
];

#[derive(clap::Args)]
pub struct Args {
    /// The command whose page to print [default: fanwire itself]
    command: Vec<String>,
    /// Write every page into this folder instead
    #[arg(long, value_name = "FOLDER", conflicts_with = "command")]
    write: Option<PathBuf>,
}

pub fn main(Args { command: path, write }: Args) -> Result<()> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    if let Some(folder) = write {
        let written = fs::create_dir_all(&folder).and_then(|()| write_all(&root, &[], &folder));
        return written.with_context(|| format!("cannot write into {}", folder.display()));
    }
    let Some(command) = path.iter().try_fold(&root, Command::find_subcommand) else {
        let message = format!("there is no command {:?}; see `fanwire --help`\n", path.join(" "));
        clap::Error::raw(ErrorKind::InvalidValue, message).exit()
    };
    Ok(output::bytes(&page(command, &path)?)?)
}

fn write_all(command: &Command, path: &[String], folder: &Path) -> io::Result<()> {
    fs::write(folder.join(Man::new(command.clone()).get_filename()), page(command, path)?)?;
    command.get_subcommands().filter(|child| !child.is_hide_set()).try_for_each(|child| {
        write_all(child, &[path, &[child.get_name().to_owned()]].concat(), folder)
    })
}

fn page(command: &Command, path: &[String]) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let source = concat!("Fanwire ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).render(&mut page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["EXAMPLES"]);
    for example in examples::of(path) {
        roff.control("TP", []).text([roman(example.purpose)]).text([bold(example.line)]);
    }
    roff.control("SH", ["EXIT STATUS"]);
    for (status, meaning) in EXIT_STATUSES {
        roff.control("TP", []).text([bold(status)]).text([roman(meaning)]);
    }
    roff.to_writer(&mut page)?;
    Ok(page)
}
